"""Group the findings that many hosts share, so that each is printed once."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._base.findings import STATUSES
from .fixes import split_fix

_FIGURE = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d|0x[0-9a-f]+|\d+(?:[.,]\d+)*")


def worst_by_check(findings: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    worst: dict[str, str] = {}
    for finding in findings:
        worst[finding["check"]] = max(worst.get(finding["check"], "pass"), finding["status"], key=STATUSES.index)
    return worst


def group_findings(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The findings that did not pass, worst and then most widespread first, and waived ones last.

    Findings are alike when they differ only in host, subject and figures. A group has ``check``, ``status``,
    ``waiver``, ``hosts``, ``subjects``, ``members`` (the findings, each with its ``host``), a ``fix`` whose command
    covers all the hosts, and a ``summary``. Where ``varies`` is true, the summary is one member's, and says so.
    """
    alike: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    for host, result in report["hosts"].items():
        for finding in result["findings"]:
            if finding["status"] != "pass":
                wording = _FIGURE.sub("#", finding["summary"])
                key = (
                    _fix_for(finding, host, []),
                    finding["check"],
                    finding["status"],
                    wording,
                    repr(finding.get("waiver")),
                    _FIGURE.sub("#", finding.get("fault", {}).get("closes", "")),
                )
                alike[key].append({**finding, "host": host})
    groups = [_group(members) for members in alike.values()]
    return sorted(groups, key=lambda g: (bool(g["waiver"]), -STATUSES.index(g["status"]), -len(g["hosts"])))


def _fix_for(finding: Mapping[str, Any], host: str, hosts: list[str]) -> tuple[str, str]:
    """The words of a host's fix, and its command for these hosts. Ansible reads node[01-12] as something else."""
    words, command = split_fix(finding)
    if ("role" in finding or "ledger_reason" in finding) and command:
        before, _limit, after = command.rpartition(f" -l {shlex.quote(host)}")
        command = f"{before} -l {shlex.quote(','.join(hosts))}{after}"
    return words, command


def _group(members: list[dict[str, Any]]) -> dict[str, Any]:
    first = members[0]
    hosts = list(dict.fromkeys(member["host"] for member in members))
    words, command = _fix_for(first, first["host"], hosts)
    varies = any(member["summary"] != first["summary"] for member in members)
    where = " ".join(filter(None, [first["host"] if len(hosts) > 1 else None, first.get("subject")]))
    note = f" (Shown for {where or 'the first'}; the others are similar.)" if varies else ""
    return {
        "check": first["check"],
        "status": first["status"],
        "waiver": first.get("waiver"),
        "hosts": hosts,
        "subjects": list(dict.fromkeys(member["subject"] for member in members if member.get("subject"))),
        "members": members,
        "summary": first["summary"] + note,
        "varies": varies,
        "fix": f"{words} {command}".strip() or None,
        "command": command,
        "closes": first.get("fault", {}).get("closes"),
    }


def ways_back(findings: Iterable[tuple[str, Mapping[str, Any]]]) -> list[tuple[list[str], str]]:
    """From hosts and their findings, the commands that close the open faults, each with the hosts that it is for.

    Hosts share a command, unless it needs a partner node or sets validate_mended.
    """
    alike: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for host, finding in findings:
        if (fault := finding.get("fault")) and "waiver" not in finding:
            before, limit, after = fault["command"].rpartition(f" -l {shlex.quote(host)} ")
            is_shared = bool(limit) and "validate_mended" not in after
            alike[(before, after, True) if is_shared else (fault["command"], "", False)].append(host)
    found = []
    for (before, after, is_shared), names in alike.items():
        hosts = list(dict.fromkeys(names))
        found.append((hosts, f"{before} -l {shlex.quote(','.join(hosts))} {after}" if is_shared else before))
    return found


def ways_back_of(report: Mapping[str, Any]) -> list[tuple[list[str], str]]:
    return ways_back((name, finding) for name, host in report["hosts"].items() for finding in host["findings"])
