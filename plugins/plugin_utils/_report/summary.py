"""The end of a run, as the terminal shows it."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import listed, one_line
from ...module_utils._node.verdict import is_busy
from . import fixes
from .grouping import group_findings, ways_back_of

WORDS = {"fail": "FAIL", "unknown": "UNKNOWN", "warn": "warn"}
LABELS = {
    "simulated": "Simulated, or read from files and not from a running kernel",
    "bundle": "Replayed from a bundle",
    "cpu": "Kernels ran on the CPU, which proves nothing about a GPU",
    "cuda": "Kernels ran on a CUDA GPU",
}
TESTS = {"sweep": "The longer sweep", "fabric": "The tests across nodes", "rccl": "rccl-tests"}
MOST_GROUPS = 40
MOST_COMMANDS = 20
HOSTS_WIDTH = 24
TEXT_WIDTH = 100


def short(stamp: str) -> str:
    """A time in ISO format, to the minute and as people write it."""
    return stamp[:16].replace("T", " ")


def headline(report: Mapping[str, Any]) -> str:
    total, fit = len(report["hosts"]), sum(host["fit"] for host in report["hosts"].values())
    levels = " and ".join(dict.fromkeys(host.get("level", report["level"]) for host in report["hosts"].values()))
    mode = f"{levels}, strict" if report["strict"] else levels
    return f"{fit} of {total} nodes are fit ({mode}, {report['duration_s']:.0f} s)"


def render(report: Mapping[str, Any], first_line: str, page: str) -> str:
    lines = [first_line]
    for label, words in LABELS.items():
        hosts = [name for name, host in report["hosts"].items() if label in host["labels"]]
        lines += [f"{words}: {fold_hosts(hosts)}"] if hosts else []
    lines += _notes(report)
    groups = group_findings(report)
    if groups:
        lines += ["", *_table(groups[:MOST_GROUPS])]
    if len(groups) > MOST_GROUPS:
        lines.append(f"The report has {len(groups) - MOST_GROUPS} more kinds of finding.")
    return "\n".join(map(one_line, [*lines, *way_back_lines(ways_back_of(report)), "", f"Report: {page}"]))


def way_back_lines(ways: list[tuple[list[str], str]], most: int | None = MOST_COMMANDS) -> list[str]:
    lines = [f"  {fold_hosts(hosts)}: {command}" for hosts, command in ways[:most]]
    more = [f"  The page has {len(ways) - len(lines)} more."] if len(ways) > len(lines) else []
    return ["", "After the fix, this closes a node's faults:", *map(one_line, lines), *more] if ways else []


def left_out(host: Mapping[str, Any]) -> Iterator[str]:
    """The tests of its level that did not run on a host, each with why."""
    for test_id, why in host.get("not_run", {}).items():
        yield f"{TESTS.get(test_id, 'The rest of the burn-in')} did not run, since {why}"


def _notes(report: Mapping[str, Any]) -> Iterator[str]:
    hosts_by_note: dict[str, list[str]] = {}
    for name, host in report["hosts"].items():
        notes = {
            f"Skipped on request ({', '.join(host.get('skipped', ()))})": host.get("skipped"),
            "First sight, so there is no past to compare with": host.get("first_sight"),
            "In use, and so only read": host["fit"] and host.get("level") == "quick" and is_busy(host["facts"]),
        }
        for words in dict.fromkeys([*filter(notes.get, notes), *left_out(host)]):
            hosts_by_note.setdefault(words, []).append(name)
    yield from (f"{words}: {fold_hosts(names)}" for words, names in hosts_by_note.items())
    if "not_remembered" in report:
        yield f"NOT REMEMBERED. {report['not_remembered']}"


def _new_mark(group: Mapping[str, Any]) -> str:
    """The prefix for findings that the last run did not have."""
    new = list(dict.fromkeys(member["host"] for member in group["members"] if member.get("new")))
    return "" if not new else "NEW: " if new == group["hosts"] else f"NEW on {fold_hosts(new)}: "


def _table(groups: list[dict[str, Any]]) -> Iterator[str]:
    rows = [(fold_hosts(g["hosts"]), "waived" if g["waiver"] else WORDS[g["status"]], g["check"]) for g in groups]
    widths = [max((len(cell) for cell in column if len(cell) <= HOSTS_WIDTH), default=0) for column in zip(*rows)]
    for row, group in zip(rows, groups):
        if len(row[0]) > HOSTS_WIDTH:
            yield row[0]
            row = ("", *row[1:])
        lead = "".join(f"{cell:<{width}}  " for cell, width in zip(row, widths))
        for line in finding_lines(group):
            yield lead + line
            lead = " " * len(lead)


def finding_lines(group: Mapping[str, Any]) -> Iterator[str]:
    """A group of findings as wrapped lines: what is wrong, and its fix or waiver."""

    def wrap(text: str) -> list[str]:
        return fixes.wrap(text, TEXT_WIDTH)

    unnamed = [name for name in group["subjects"] if name not in group["summary"] and name not in group["hosts"]]
    hardware = [name for name in unnamed if ":" in name]  # a GPU or a port
    yield from wrap(_new_mark(group) + group["summary"] + (f" [{listed(hardware, 7)}]" if hardware else ""))
    if "where" in (first := group["members"][0]):  # the finding comes from a line of a pasted log
        yield f"> {first['observed']}"
    if group["waiver"]:
        yield from wrap(f"Waived until {group['waiver']['until']}: {group['waiver']['reason']}")
    elif group["fix"]:
        yield from fixes.lay_out(group, TEXT_WIDTH)
    if group["closes"] and not group["waiver"]:
        yield from wrap(group["closes"])
