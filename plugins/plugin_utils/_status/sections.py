"""The tables that the text and the page share."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import several
from .._report.summary import LABELS, short
from . import answer
from .answer import Status
from .trends import CORRECTED, WORDS
from .view import OFFENDER_DAYS


class Section(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]


def headline(status: Status) -> str:
    if not status["nodes"]:
        return "The ledger has no record of these nodes yet"
    if len(status["nodes"]) == 1:
        return answer.state_line(status["nodes"][0], status["made"])
    states, seen = Counter(node["state"] for node in status["nodes"]), sorted(node["seen"] for node in status["nodes"])
    busy = f", {states['busy']} of them in use" if states["busy"] else ""
    span = " to ".join(dict.fromkeys([short(seen[0]), short(seen[-1])]))
    return f"{len(seen) - states['unfit']} of {len(seen)} nodes were fit when last seen{busy} ({span} UTC)"


def notes(status: Status) -> Iterator[str]:
    for label, words in LABELS.items():
        if hosts := [node["name"] for node in status["nodes"] if label in node["labels"]]:
            yield f"{words}: {fold_hosts(hosts)}"
    if status["unseen"]:
        yield f"Never validated from this inventory: {fold_hosts(status['unseen'])}"
    if status["changes_left_out"]:
        yield f"{several(status['changes_left_out'], 'older change')} left out. Use -l, or a later status_since."
    yield from status["problems"]


def unfit(status: Status) -> Section:
    nodes = [node for node in status["nodes"] if node["state"] == "unfit"]
    return Section("Unfit", ("Node", "Since", "Why"), [(n["name"], short(n["since"]), _why(n)) for n in nodes])


def _why(node: Mapping[str, Any]) -> str:
    first, *others = [finding for finding in node["findings"] if finding["makes_unfit"]]
    more = [f"And {several(len(others), 'more finding')}."] if others else []
    return " ".join([f"{first['check']}: {first['summary']}", *more, *answer.repair_notes(node)])


def _changes(status: Status) -> list[tuple[str, ...]]:
    """The rows of changes. A change that many nodes had in the same minute is one row."""
    alike: dict[tuple[str, str], list[str]] = {}
    for change in status["changes"]:
        alike.setdefault((short(change["at"]), change["text"]), []).append(change["host"])
    return [(minute, fold_hosts(dict.fromkeys(hosts)), text) for (minute, text), hosts in alike.items()]


def _trend(name: str, trend: Mapping[str, Any]) -> tuple[str, ...]:
    gpu = f"{trend['gpu']} ({trend['serial']})" if trend["serial"] else trend["gpu"]
    if trend["figure"] == CORRECTED:
        return name, gpu, f"{trend['gained']:,} new corrected errors since {short(trend['gained_since'])}"
    share = f"{trend['unit']} ({trend['last'] / trend['first'] - 1:+.0%})"
    return name, gpu, f"{WORDS[trend['figure']]} went from {trend['first']:g} to {trend['last']:g} {share}"


def _proofs(status: Status) -> list[tuple[str, ...]]:
    """When each node last passed the level standard: oldest first, and nodes of one age in one row."""
    alike: dict[str, list[str]] = {}
    for node in sorted(status["nodes"], key=lambda node: node["proven"] or ""):
        when = "never" if node["proof_age_s"] is None else f"{answer.age(node['proof_age_s'])} ago"
        alike.setdefault(when, []).append(node["name"])
    return [(age, fold_hosts(names)) for age, names in alike.items()]


def history(status: Status) -> list[Section]:
    """The tables that have any row."""
    nodes = status["nodes"]
    offenders = sorted(
        (n for n in nodes if n["repeat_offender"]), key=lambda n: (-n["faulty_boots"], -n["times_unfit"])
    )
    tables = [
        Section("Last proof at the level standard", ("When", "Nodes"), _proofs(status) if len(nodes) > 1 else []),
        Section(
            f"Repeat offenders of the last {OFFENDER_DAYS} days",
            ("Node", "Boots with a fault", "Times unfit", "Unexpected reboots", "Last fault"),
            [
                (
                    n["name"],
                    str(n["faulty_boots"]),
                    str(n["times_unfit"]),
                    str(n["unasked_reboots"]),
                    n["faults"][-1]["summary"] if n["faults"] else "",
                )
                for n in offenders
            ],
        ),
        Section(
            "GPUs that are getting worse",
            ("Node", "GPU", "Trend"),
            [_trend(node["name"], trend) for node in nodes for trend in node["trends"] if trend["worsening"]],
        ),
        Section(f"Changes since {short(status['since'])} UTC", ("When", "Nodes", "What"), _changes(status)),
    ]
    return [table for table in tables if table.rows]
