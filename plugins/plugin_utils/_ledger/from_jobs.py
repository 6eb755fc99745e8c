"""Test failures handed in by users who may not write the ledger.

Anyone can leave such a file, so it can only open a fault, under the name of the file's owner. The site's own test then
closes or confirms it. States and events are left to the node's own check, which knows what the site expects.
"""

import contextlib
import gzip
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.findings import fail, no_action
from ...module_utils._base.words import one_line
from ...module_utils._measure.kernels.program.device import SEEDS
from ...module_utils._node.verdict import is_load_check
from ...module_utils._runner.result import KINDS
from ...module_utils._slurm.record import FROM_JOBS
from .._gate.result import HostRun
from . import faults, standing
from .records import Fault, Ledger, Machine, boot_of

MOST_FAULTS = 20  # of one machine in one file
USER_LIMITS = ("validate_severity", "validate_baseline", "fabric_min_gb_s")


def _is_evidence(fault: Fault, run: HostRun) -> bool:
    """Whether a fault is worth handing in. Missing this user's own speed limits is not the node's fault."""
    has_floors = any(name.endswith(("_tflops", "_gb_s")) for name in run.settings["rocm_expect"])
    is_fair = fault["hardware"] or not (has_floors or any(map(run.settings.get, USER_LIMITS)))
    is_new = fault["kind"] == "test" and fault["opened"] == run.at and not fault["shared"]
    return is_new and is_fair and not run.settings["__on_cpu"]


def hand_in(folder: str, judged: list[tuple[HostRun, Machine]]) -> bool:
    """Leave this run's new test failures in the inbox. Returns whether a file was written."""
    found = {
        machine["id"]: own
        for run, machine in judged
        if (own := [fault for fault in standing.blocking(machine, run.at) if _is_evidence(fault, run)])
    }
    with contextlib.suppress(OSError):
        if found:
            path = Path(folder, FROM_JOBS, f"{time.time_ns()}-{os.urandom(4).hex()}.json.gz")
            files.write_new(path, gzip.compress(json.dumps({"format": files.FORMAT, "faults": found}).encode()), 0o644)
            return True
    return False


def take_in(ledger: Ledger, content: Mapping[str, Any], user: str, at: float) -> None:
    for machine in filter(None, map(ledger["machines"].get, content["faults"])):
        for given in content["faults"][machine["id"]][:MOST_FAULTS]:
            fault = _rebuilt(machine, given, user, at)
            if fault and not any(faults.is_alike(old, fault) for old in faults.open_faults(machine)):
                machine["faults"].append(fault)
        faults.trim(machine)
        standing.refresh(ledger, machine, at)


def _rebuilt(machine: Machine, given: Mapping[str, Any], user: str, at: float) -> Fault | None:
    """Build a fault from an untrusted file. Only text and a seed are taken from it, never a fix, role or command."""
    reported = given["finding"]
    subject = reported["subject"] and one_line(reported["subject"])[:200]
    summary = f"A job of {user} found: {one_line(reported['summary'])[: faults.EVIDENCE_CHARACTERS]}"
    fix = no_action("link" if reported["blame"] == "link" else "node", "")
    finding = {**fail(subject, summary, fix=fix), "check": one_line(reported["check"])[:40]}
    if not is_load_check(finding) or given["test"] not in KINDS.keys() - {"vendor"}:
        return None
    if "seed" in reported:
        finding["seed"] = int(reported["seed"]) % SEEDS
    known = [part for had in machine["had"].values() for part in had]
    # Date it so that a test that began before the job's gate cannot close it.
    uptime = at - machine["boot"]["began"] if machine["boot"] else 0
    moment = min(float(given["seen"].get(boot_of(machine), {}).get("moment", 0)), uptime)
    source = faults.Source(given["test"], "standard", boot_of(machine), max(machine["moment"], moment), at)
    fault = faults.new(machine, finding, source, faults.named_parts(subject, given["test"], machine["name"], known), at)
    fault["overrides"] = {"validate_seed": finding["seed"]} if "seed" in finding else {}
    return {**fault, "shows": False, "backend": "native" if given["backend"] == "native" else None}
