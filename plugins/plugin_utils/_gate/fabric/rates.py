"""The rate that a bad pair reached, and the rate that it must reach to close its fault.

A pair is only slow compared with other pairs, and a run on two nodes has no others. So a finding keeps its ``least``
rates, and the ledger compares them with those that a later run has ``reached``.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ....module_utils._base.findings import Finding
from ....module_utils._runner.result import link_name

if TYPE_CHECKING:  # status reads this file, and would load all of the fabric's code with these
    from .views import PairTests, View

OTHER_LEAVES = "connections to other leaves"
UNDER_LOAD = "seconds under load"


def measure(tested: PairTests, to: str = "") -> str:
    """The key of a rate in ``least`` and ``reached``: the node's best rate, or its rate ``to`` a peer or leaf."""
    return " ".join(filter(None, [tested.unit, link_name(to, tested.port) if to else tested.port]))


def symptom(pair: Mapping[str, Any], tested: PairTests) -> tuple[str, dict[str, Any]]:
    """What is wrong with a pair, as the rest of a sentence, and the figures."""
    if pair["trouble"] == "wrong":
        return f"gives {pair['detail']}", {}
    if pair["trouble"] == "broken":
        return f"fails ({pair['detail'].rstrip('.')})", {}
    rate, least, others = pair["rate"], tested.search["threshold"], tested.search["reference"]
    beside = f"; the faster pairs reach {others:.3g}" if others and others > least else ""
    figures = {"observed": round(rate, 4), "expected": round(least, 4)}
    return f"reaches {rate:.3g} {tested.unit}, below the minimum of {least:.3g}{beside}", figures


def with_least(finding: Finding, tested: PairTests, to: str = "") -> Finding:
    return {**finding, "least": {measure(tested, to): finding["expected"] or 0}}


def good(tested: PairTests) -> dict[str, float]:
    """The rate of each passing pair, by peer."""
    pairs = tested.pairs.items()
    return {peer: pair["rate"] for peer, pair in pairs if pair["rate"] is not None and not pair["trouble"]}


def reached(view: View) -> dict[str, float]:
    found = {OTHER_LEAVES: float(view.other_leaves)} if view.other_leaves else {}
    if view.group and (run := view.group["loaded"]) and view.name in run["nodes"] and not run["trouble"]:
        found[UNDER_LOAD] = view.arguments["load_seconds"]
    for tested in view.searches:
        if rates := good(tested):
            found.update({measure(tested, peer): rate for peer, rate in rates.items()})
            found[measure(tested)] = max(rates.values())
        if tested.leaf and tested.leaf.across:
            found[measure(tested, "another leaf")] = tested.leaf.across
    return found
