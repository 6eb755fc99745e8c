"""Apply validate_severity and validate_waivers to a finding."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from .._base.findings import Finding, matches


def apply(finding: Finding, host: str, settings: Mapping[str, Any], today: str) -> Finding:
    if finding["status"] == "pass" or finding["check"] == "host.reachable":
        return finding
    # An id outranks a pattern.
    rules = sorted(settings["validate_severity"].items(), key=lambda rule: rule[0] != finding["check"])
    severity = next((severity for pattern, severity in rules if matches(finding["check"], [pattern])), None)
    if severity and finding["status"] != "unknown":
        finding = {**finding, "status": severity}
    waivers = [waiver for waiver in settings["validate_waivers"] if _covers(waiver, finding, host)]
    if not waivers:
        return finding
    waiver = max(waivers, key=lambda each: each["until"])
    if waiver["until"] < today:
        return {**finding, "summary": f"{finding['summary']} Its waiver ended on {waiver['until']}."}
    note = {"reason": waiver["reason"], "until": waiver["until"], "status": finding["status"]}
    return {**finding, "status": "warn", "waiver": note}


def unwaived(finding: Mapping[str, Any]) -> str:
    """The status that the finding would have with no waiver."""
    return str((finding.get("waiver") or finding)["status"])


def _covers(waiver: Mapping[str, Any], finding: Finding, host: str) -> bool:
    return (
        matches(finding["check"], [waiver["check"]])
        and waiver["subject"] in (None, finding["subject"])
        and (not waiver["hosts"] or any(names_host(name, host) for name in waiver["hosts"]))
    )


def names_host(name_or_glob: str, host: str) -> bool:
    return host == name_or_glob or fnmatchcase(host, name_or_glob)
