"""What ``collective_bench`` returns for one host."""

from typing import Any

from ....module_utils._base.findings import verdict
from ....module_utils._measure.rccl.checks import busbw_at
from ....module_utils._runner.result import port_name
from .checks import suite, together
from .rates import reached
from .views import PairTests, View


def result(view: View) -> dict[str, Any]:
    findings = suite.run(view, skip=view.arguments["skip"])
    found = {"verdict": verdict(findings), "findings": findings}
    return {**found, "measurements": _measurements(view), "reached": reached(view)}


def _pairs(tested: PairTests, unit: str) -> list[dict[str, Any]]:
    return [
        {
            "peer": peer,
            unit: pair["rate"] and round(pair["rate"], 4),
            "trouble": pair["trouble"],
            "trials": pair["trials"],
        }
        for peer, pair in tested.pairs.items()
    ]


def _measurements(view: View) -> dict[str, Any]:
    found: dict[str, Any] = {"pairs": []}
    if view.tested and view.group:
        search, run = view.tested.search, together(view)
        found.update(
            pairs=_pairs(view.tested, "gb_s"),
            untried_peers=len(search["nodes"]) - 1 - len(view.tested.pairs),
            rounds=search["rounds"],
            kind=view.group["kind"],
            together=run and {"nodes": len(run["nodes"]), "gb_s": run["rate"] and round(run["rate"], 4)},
        )
    found["rails"] = {port_name(rail): _pairs(own, "gbit_s") for rail, own in view.rails}
    found["rccl_tests"] = {}
    for collective, each in view.rccl_runs.items():
        if each.table and each.table["complete"] and each.table["correct"]:
            size = max(row["size_bytes"] for row in each.table["rows"])
            figures = {"gpus": each.table["ranks"], "size_bytes": size, "busbw_gb_s": busbw_at(each.table, size)}
            found["rccl_tests"][collective] = figures
    return found
