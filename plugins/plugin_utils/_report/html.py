"""report.html: one page that needs no network, and reads well without its script."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...module_utils._base.findings import STATUSES
from ...module_utils._base.hostlist import fold_hosts
from . import drawing, fabric_drawing, plots
from .fixes import split_fix
from .grouping import group_findings, ways_back_of, worst_by_check
from .summary import left_out

TEMPLATES = Path(__file__).parent / "templates"
FULL_DETAIL_HOSTS = 64  # beyond this, nodes are laid out only when opened, and those that passed say less

LABELS = {
    "simulated": "These nodes are simulated, or were read from files and not from a running kernel.",
    "cuda": "The kernels ran on a CUDA GPU, not on an AMD one.",
    "cpu": "The kernels ran on the CPU. No GPU was tested.",
    "bundle": "These results come from support bundles, and show the nodes as they were then.",
}
MARKS = {"pass": "✓", "warn": "!", "unknown": "?", "fail": "✕"}  # so that colour is never the only sign

Hosts = Mapping[str, Mapping[str, Any]]


def templates(*folders: Path) -> Environment:
    """The templates in these folders, and ours."""
    loader = FileSystemLoader([*folders, TEMPLATES])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(report: Mapping[str, Any]) -> str:
    environment = templates()
    environment.filters.update(fold=fold_hosts, figure=plots.figure, split_fix=split_fix)
    environment.globals.update(marks=MARKS)
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    hosts = dict(sorted(report["hosts"].items(), key=lambda item: -STATUSES.index(item[1]["verdict"])))
    anchors = {name: f"node-{number}" for number, name in enumerate(report["hosts"], 1)}
    page = environment.get_template("page.html.j2").render(
        report=report,
        ways_back=ways_back_of(report),
        hosts=hosts,
        anchors=anchors,
        unfit=[name for name, host in report["hosts"].items() if not host["fit"]],
        labels=_labels(hosts),
        pasted=any(map(_is_pasted, hosts.values())),
        groups=group_findings(report),
        map=_map(hosts),
        fabric=fabric_drawing.lay_out(report["hosts"], brief=len(hosts) > FULL_DETAIL_HOSTS),
        fleet=plots.fleet(report["hosts"]),
        pairs=plots.pair_matrix(report["hosts"]),
        nodes=(_node(name, host, brief=len(hosts) > FULL_DETAIL_HOSTS) for name, host in hosts.items()),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode("utf-8", "replace").decode().replace("\0", "\ufffd")


def _is_pasted(host: Mapping[str, Any]) -> bool:
    """A text that diagnose read. It has no facts, and nobody tried to reach it."""
    checks = {finding["check"] for finding in host["findings"]}
    return bool(checks) and not host["facts"] and "host.reachable" not in checks


def _labels(hosts: Hosts) -> list[dict[str, Any]]:
    labelled = defaultdict(list)
    for name, host in hosts.items():
        for label in host.get("labels", ()):
            labelled[label, LABELS.get(label, "")].append(name)
        if _is_pasted(host):
            labelled["text", "A text can show a fault, but not that a node is fit."].append(name)
        if host.get("first_sight"):
            labelled["first sight", "The ledger has no past to compare these nodes with."].append(name)
        for words in left_out(host):
            labelled["not run", f"{words}."].append(name)
        if host.get("skipped"):
            labelled["skipped", f"These checks were left out on request: {', '.join(host['skipped'])}."].append(name)
    return [{"name": label, "meaning": meaning, "hosts": names} for (label, meaning), names in labelled.items()]


def _map(hosts: Hosts) -> dict[str, Any]:
    """Nodes by checks. Nodes with the same results share a row, which is what keeps a large fleet readable."""
    worst = {name: worst_by_check(host["findings"]) for name, host in hosts.items()}
    areas: dict[str, dict[str, None]] = defaultdict(dict)
    for statuses in sorted(worst.values(), key=len, reverse=True):
        for check in statuses:
            areas[check.partition(".")[0]][check] = None
    checks = [check for area in areas.values() for check in area]
    rows = defaultdict(list)
    for name, statuses in worst.items():
        rows[hosts[name]["verdict"], tuple(map(statuses.get, checks))].append(name)
    return {"checks": checks, "rows": [(verdict, cells, names) for (verdict, cells), names in rows.items()]}


def _node(name: str, host: Mapping[str, Any], brief: bool) -> dict[str, Any]:
    troubles = [finding for finding in host["findings"] if finding["status"] != "pass"]
    passed = [finding for finding in host["findings"] if finding["status"] == "pass"]
    measured = host.get("measurements") or {}
    kernels = measured.get("kernels") or {}
    return {
        "name": name,
        "deferred": brief,
        "verdict": host["verdict"],
        "fit": host["fit"],
        "labels": host.get("labels", ()),
        "about": _about(host["facts"]),
        "troubles": sorted(troubles, key=lambda finding: -STATUSES.index(finding["status"])),
        "passed": [] if brief and not troubles else passed,
        "passed_checks": list(dict.fromkeys(finding["check"] for finding in passed)),
        "drawing": drawing.lay_out(host["facts"].get("gpus") or [], troubles),
        "figures": plots.per_gpu(kernels),
        "peers": plots.peer_matrix(kernels),
        "burn_in": plots.burn_in(kernels),
        "collectives": plots.collectives(measured),
    }


def _about(facts: Mapping[str, Any]) -> list[str]:
    models = [gpu.get("model") or gpu.get("device_id") or "GPU" for gpu in facts.get("gpus") or ()]
    parts = [f"{models.count(model)} \N{MULTIPLICATION SIGN} {model}" for model in dict.fromkeys(models)]
    for title, section, key in (
        ("driver", "driver", "version"),
        ("ROCm", "rocm", "version"),
        ("Linux", "host", "kernel"),
    ):
        if version := (facts.get(section) or {}).get(key):
            parts.append(f"{title} {version}")
    return parts
