"""report.html: one page that needs no network, and reads well without its script."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...module_utils._base.findings import STATUSES
from ...module_utils._base.hostlist import fold_hosts
from . import drawing, fabric_drawing, plots
from .fixes import split_fix
from .grouping import group_findings, ways_back_of, worst_by_check
from .summary import left_out, short

TEMPLATES = Path(__file__).parent / "templates"
FULL_DETAIL_HOSTS = 64  # beyond this, nodes are laid out only when opened, and those that passed say less
MOST_TILES = 32

LABELS = {
    "simulated": "These nodes are simulated, or were read from files and not from a running kernel.",
    "cuda": "The kernels ran on a CUDA GPU, not on an AMD one.",
    "cpu": "The kernels ran on the CPU. No GPU was tested.",
    "bundle": "These results come from support bundles, and show the nodes as they were then.",
}
MARKS = {"pass": "✓", "warn": "!", "unknown": "?", "fail": "✕"}  # so that colour is never the only sign

Hosts = Mapping[str, Mapping[str, Any]]


class Tile(NamedTuple):
    """A node, or several like ones, in the fleet at a glance."""

    name: str
    tone: str  # a status
    words: str
    anchor: str
    nodes: int = 1


def templates(*folders: Path) -> Environment:
    """An environment with the templates in these folders, and the parts that all pages share."""
    loader = FileSystemLoader([*folders, TEMPLATES])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        fold=fold_hosts, figure=plots.figure, split_fix=split_fix, short=short, with_code=_with_code
    )
    environment.globals.update(marks=MARKS)
    return environment


def glance(nodes: Iterable[Tile]) -> list[Tile]:
    """The tiles, worst first. In a large fleet, nodes that are alike share one, which leads to the first of them."""
    tiles = sorted(nodes, key=lambda tile: -STATUSES.index(tile.tone))
    if len(tiles) <= MOST_TILES:
        return tiles
    alike = defaultdict(list)
    for tile in tiles:
        alike[tile.tone, tile.words].append(tile)
    return [
        first._replace(name=f"{1 + len(others):,} nodes", nodes=1 + len(others)) if others else first
        for first, *others in alike.values()
    ]


def _with_code(text: str) -> Markup:
    """Set what stands in `backticks` as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


def render(report: Mapping[str, Any]) -> str:
    template = templates().get_template("page.html.j2")
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    hosts = dict(sorted(report["hosts"].items(), key=lambda item: -STATUSES.index(item[1]["verdict"])))
    anchors = {name: f"node-{number}" for number, name in enumerate(report["hosts"], 1)}
    page = template.render(
        report=report,
        ways_back=ways_back_of(report),
        hosts=hosts,
        anchors=anchors,
        unfit=[name for name, host in report["hosts"].items() if not host["fit"]],
        tiles=glance(_tile(name, host, anchors[name]) for name, host in hosts.items()),
        labels=_labels(hosts),
        pasted=any(map(_is_pasted, hosts.values())),
        only_texts=bool(hosts) and all(map(_is_pasted, hosts.values())),
        groups=group_findings(report),
        map=_map(hosts),
        fabric=fabric_drawing.lay_out(report["hosts"], is_large=len(hosts) > FULL_DETAIL_HOSTS),
        fleet=plots.fleet(report["hosts"]),
        pairs=plots.pair_matrix(report["hosts"]),
        nodes=(_node(name, host, is_large=len(hosts) > FULL_DETAIL_HOSTS) for name, host in hosts.items()),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode("utf-8", "replace").decode().replace("\0", "\ufffd")


def _is_pasted(host: Mapping[str, Any]) -> bool:
    """Whether the host is really a text that diagnose read: it has no facts, and nobody tried to reach it."""
    checks = {finding["check"] for finding in host["findings"]}
    return bool(checks) and not host["facts"] and "host.reachable" not in checks


def _tile(name: str, host: Mapping[str, Any], anchor: str) -> Tile:
    """A node's tile. Its colour agrees with the headline: a fit node is never red, and an unfit one never yellow."""
    worst = max(host["findings"], key=lambda finding: STATUSES.index(finding["status"]), default=None)
    check = worst["check"] if worst and worst["status"] != "pass" else None
    if host["fit"]:
        return Tile(name, "warn" if check else "pass", check or ("no finding" if _is_pasted(host) else "fit"), anchor)
    return Tile(name, "unknown" if host["verdict"] == "unknown" else "fail", check or "unfit", anchor)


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


def _node(name: str, host: Mapping[str, Any], is_large: bool) -> dict[str, Any]:
    troubles = [finding for finding in host["findings"] if finding["status"] != "pass"]
    passed = [finding for finding in host["findings"] if finding["status"] == "pass"]
    measured = host.get("measurements") or {}
    kernels = measured.get("kernels") or {}
    return {
        "name": name,
        "deferred": is_large,
        "verdict": host["verdict"],
        "is_unfit": not host["fit"] and not _is_pasted(host),
        "labels": host.get("labels", ()),
        "about": _about(host["facts"]),
        "troubles": sorted(troubles, key=lambda finding: -STATUSES.index(finding["status"])),
        "passed": [] if is_large and not troubles else passed,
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
