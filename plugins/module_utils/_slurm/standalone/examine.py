"""The checks of one level on this node, judged by the same rules as in the gate."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base import files
from ..._base.files import mutex
from ..._base.findings import Finding, for_host, matches, reboot, with_fix
from ..._node import site_checks
from ..._node.checks.quick import suite
from ..._node.facts import counters
from ..._node.facts.holders import running_job
from ..._node.inspect import inspect
from ..._node.probe.take import take
from ..._runner import report, request, result
from ..._runner.result import Results
from ..._scheduler import jobs
from ..._scheduler.scontrol import Scontrol, SlurmError
from ..._system.changes import STATE
from .site import Site

HISTORY = STATE / "node-check-history.json"
MOST_SECONDS = 25  # slurmd kills a health check after 60, and a drain must still fit in
MOST_COMMAND_SECONDS = 20
JOB_SEARCH_S = 3
KERNELS_LOCK = STATE / "node-check-kernels"  # held while a prolog loads GPUs, which no job step yet accounts for
MOST_PROLOG_SECONDS = 120  # a job waits for it
STRAY = reboot("No Slurm job has that GPU. End the process, or reboot.")


def examine(
    settings: Mapping[str, Any],
    unattended: bool,
    starting: Sequence[str] = (),
    level: str = "quick",
    site: Site | None = None,
) -> report.Report:
    """A report with one host. ``starting`` has Slurm's numbers for the GPUs of a job whose prolog we are."""
    site = site or Site(settings)
    started, root, seen = time.time(), settings["rocm_root"], settings["gpus"]
    name = settings["host"] or os.uname().nodename
    # With no fleet to compare with, expect the node's earlier GPU count, if that is a power of two.
    usual = {"gpus": seen} if seen and not seen & (seen - 1) else {}
    usual = {"gpus": site.standing["gpus"]} if site.standing.get("gpus") else usual
    arguments = {
        "root": root,
        "expect": {**usual, **settings["rocm_expect"]},
        "users": settings["rocm_users"] or (["root"] if unattended else []),  # not whoever once started slurmd
        "engine": settings["rocm_container_engine"] if root == "/" else None,
        "skip": [check for check in suite.ids if matches(check, settings["validate_skip"])],
        "timeout": min(settings["validate_read_timeout"], MOST_SECONDS),
        "history": counters.read(HISTORY),
    }
    commands = site_checks.unskipped(settings["validate_commands"], settings["validate_skip"])
    hurry = {"most_command_s": MOST_COMMAND_SECONDS} if unattended else {}
    reading = inspect({**arguments, "commands": commands, **hurry}, daemon=unattended)
    with contextlib.suppress(OSError):  # a user, or a read-only pod, sees each counter for the first time
        files.write(HISTORY, json.dumps(reading["history"]))
    facts = reading["facts"]
    unread = []
    if unattended and any(f["check"] == "gpu.idle" and f["status"] != "pass" for f in reading["findings"]):
        reading["findings"] = _without_jobs(reading["findings"], facts, arguments, starting)
        unread = (
            [] if any(f["check"] == "gpu.idle" and f["status"] == "pass" for f in reading["findings"]) else ["gpu.idle"]
        )
    given = _given_whole(facts, starting) if starting else []
    if starting and not given:
        level = "quick"  # the job has no GPU to itself
    results = {request.READ: result.of_reading(reading), **({} if level == "quick" else _load(settings, given))}
    weighed = report.weighed(results, name, settings, started)
    findings = [for_host(finding, name) for finding in site.judge(report.merged(weighed), facts["host"]["boot_id"])]
    host = report.host(facts, weighed, findings, {**settings, "rocm_level": level})
    site.complete(host, results, reading, unread)
    return report.of_hosts({name: host}, started, settings["validate_strict"])


def _without_jobs(
    findings: list[Finding], facts: Mapping[str, Any], arguments: Mapping[str, Any], starting: Sequence[str]
) -> list[Finding]:
    """A busy GPU is a fault only where Slurm believes it free: on a node with no job, or when a job is to get it."""
    others = [finding for finding in findings if finding["check"] != "gpu.idle"]
    if "slurmd" not in facts["host"]["memlock"]:
        return others
    if not _has_job(arguments["root"]):
        again = inspect({**arguments, "checks": ["gpu.idle"]}, daemon=True)["findings"]  # a job may just have ended
        if not _has_job(arguments["root"]):
            return others + _on_the_node(again)
    given = _given_whole(facts, starting)
    shared = {gpu["bdf"] for gpu in facts["gpus"] if gpu["partitions"]} - set(given)
    return others + _on_the_node([f for f in findings if f["check"] == "gpu.idle" and f["subject"] not in shared])


def _on_the_node(findings: list[Finding]) -> list[Finding]:
    return [with_fix(each, STRAY) if (each["status"], each["blame"]) == ("fail", "job") else each for each in findings]


def _given_whole(facts: Mapping[str, Any], starting: Sequence[str]) -> list[str]:
    """The GPUs of which the job gets every partition. Slurm numbers them in the order of their render nodes."""
    devices = sorted((part["render_minor"], gpu["bdf"]) for gpu in facts["gpus"] for part in gpu["partitions"])
    shared = {bdf for number, (_minor, bdf) in enumerate(devices) if str(number) not in starting}
    return sorted({bdf for _minor, bdf in devices} - shared)


def _has_job(root: str) -> bool:
    """Whether a job may be using the node. True if we cannot tell, so that a job's GPUs are never called a fault."""
    if in_a_prolog():
        return True
    snapshot = take(root, running_job, JOB_SEARCH_S)
    if snapshot.stalled() or running_job(snapshot):
        return True
    with contextlib.suppress(SlurmError):  # one of our playbooks may have taken the node
        return root == "/" and bool(jobs.here(Scontrol(timeout=JOB_SEARCH_S))["holder"])
    return False


def _load(settings: Mapping[str, Any], devices: Sequence[str]) -> Results:
    """Run the kernels. ``devices`` are given only in a prolog."""
    from ..._runner import runner  # slow to import, and the level quick does without it

    arguments = {
        "backend": "native",
        "devices": devices,
        "expect": settings["rocm_expect"],
        "skip": settings["validate_skip"],
        "timeout": settings["validate_kernel_timeout"],
    }
    with contextlib.ExitStack() as held:
        if devices:
            arguments["timeout"] = min(arguments["timeout"], MOST_PROLOG_SECONDS)
            KERNELS_LOCK.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(mutex(KERNELS_LOCK, MOST_PROLOG_SECONDS))
        kernels = request.new_test("standard", "our kernels", "kernels", arguments)
        return runner.run({"steps": [kernels], "root": settings["rocm_root"]})


def in_a_prolog() -> bool:
    """Whether a prolog is running the kernels now."""
    with contextlib.suppress(OSError), mutex(KERNELS_LOCK, 0) as free:
        return not free
    return False
