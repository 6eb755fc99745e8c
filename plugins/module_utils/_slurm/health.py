"""What a host's entry in a report means for Slurm: which findings justify a drain, and which allow a resume."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict

from .._base.findings import Finding
from .._node.checks.quick import suite as quick
from .._node.verdict import is_node_fault

# A drain's reason lists what must pass before the node is resumed: checks, and these.
HISTORY = "host.history"  # the ledger must have closed the fault. So the node's own check cannot resume it.
REPAIR = "repair"  # no repair may be under way, and the level standard must have passed
BURN_IN = "@burn_in"  # a suffix of a check's id: it must pass at that level


class _Optional(TypedDict, total=False):
    takes_over: bool  # whether we may take over a drain that Slurm made by itself


class Health(_Optional):
    faults: dict[str, str]  # by check, the first summary
    cleared: list[str]  # the checks that were measured in full and passed; none unless the host is fit
    settled: list[str]  # the checks whose faults the ledger has closed, or a waiver excuses


def of(host: Mapping[str, Any], all_devices: bool = True) -> Health:
    if not host["facts"] or "bundle" in host["labels"]:  # a bundle says nothing about the node now
        return Health(faults={}, cleared=[], settled=[])
    faults: dict[str, str] = {}
    failed = list(filter(is_node_fault, host["findings"]))
    for finding in failed:
        faults.setdefault(_name(finding, host["level"]), finding["summary"])
    for finding in failed:
        if "fault" in finding and (finding["fault"]["kind"] != "state" or finding["fault"]["held"]):
            faults.setdefault(HISTORY, finding["summary"])
    cleared = _cleared(host, all_devices) if host["fit"] else []
    return Health(faults=faults, cleared=cleared, settled=host.get("settled", []))


def _name(finding: Finding, level: str) -> str:
    fault = finding.get("fault") or {"check": finding["check"], "level": level}
    return str(fault["check"] + BURN_IN * (fault["level"] == "burn_in" and fault["check"] not in quick.ids))


def _cleared(host: Mapping[str, Any], all_devices: bool) -> list[str]:
    if host["facts"]["hidden_kfd_nodes"]:  # the sick GPU may be one that we did not see
        return []
    doubts = {
        finding["check"]
        for finding in host["findings"]
        if "waiver" not in finding
        and (finding["status"] == "unknown" or (finding["status"] == "warn" and finding["check"] == "gpu.count"))
    }
    checks = {finding["check"] for finding in host["findings"]} - doubts
    if not all_devices:
        checks &= set(quick.ids)
    checks |= {check + BURN_IN for check in checks if host["level"] == "burn_in"}
    if "settled" in host:  # the ledger was consulted
        is_proven = host["repair"] == "mended" or (not host["repair"] and host["level"] != "quick")
        checks |= {HISTORY, REPAIR} if is_proven else {HISTORY}
    return sorted(checks)
