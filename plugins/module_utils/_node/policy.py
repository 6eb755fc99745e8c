"""The user's say over findings: changed severities, and waivers."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from .._base.findings import Finding, matches

LOADS = ("torch.*", "compute.*", "memory.*", "link.*", "collective.*", "rccl.*", "fabric.*", "rdma.gpu_direct")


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


def _covers(waiver: Mapping[str, Any], finding: Finding, host: str) -> bool:
    return (
        matches(finding["check"], [waiver["check"]])
        and waiver["subject"] in (None, finding["subject"])
        and (not waiver["hosts"] or any(names_host(name, host) for name in waiver["hosts"]))
    )


def names_host(name_or_glob: str, host: str) -> bool:
    return host == name_or_glob or fnmatchcase(host, name_or_glob)


def is_fit(verdict: str, findings: list[Finding], strict: bool) -> bool:
    """Under ``strict`` a warning is unfit too, unless it is waived."""
    if verdict == "warn" and strict:
        return all(finding["status"] == "pass" or "waiver" in finding for finding in findings)
    return verdict in ("pass", "warn")


def is_busy(host: Mapping[str, Any]) -> bool:
    """Whether a process holds one of its GPUs. ``host`` is an entry of a report."""
    return any(gpu.get("holders") for gpu in host["facts"].get("gpus", ()))


def is_from_a_job(finding: Mapping[str, Any], busy: bool) -> bool:
    """Whether it says only that the node is working: its GPUs are held, and so could not be measured."""
    return busy and (
        finding.get("blame") == "job" or (finding["status"] == "unknown" and matches(finding["check"], LOADS))
    )
