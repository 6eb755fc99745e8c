"""Check this node, with no controller.

It exits with 0 if the node is fit, 1 if not, and 2 if it could not check. Started by slurmd, it also drains and
resumes the node, where slurm_gpu_drain is set. As a prolog or epilog it fails only once the node is drained.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import sys
import time
from collections.abc import Mapping
from typing import Any

from ..._base import files
from ..._base.errors import InputError
from ..._base.words import one_line
from ..._catalog.gpus import VISIBILITY
from ..._node import metrics
from ..._node.verdict import is_busy
from ..._runner.report import Host
from ..._scheduler import hold, reason
from ..._scheduler.scontrol import Node, Scontrol, SlurmError
from .. import drain, health
from . import idle
from . import settings as stored
from .examine import examine
from .site import Site

NAME = "gpuops-node-check"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LEVELS = ("quick", "standard")
HOOKS = ("prolog_slurmd", "epilog_slurmd")
SCONTROL_S = 8
TRIES = 3
ONLY_LOAD = ("validate", "accept", "train")  # the playbooks that hold a node without changing it


def main() -> int:
    parser = argparse.ArgumentParser(prog=NAME, description=__doc__)
    parser.add_argument("--root", help="where the node's /sys, /proc, /dev and /etc are, such as /host in a pod")
    parser.add_argument("--settings", metavar="FILE", help=f"default: {stored.PATH}, here or under the root")
    parser.add_argument("--metrics", metavar="FILE", help="write this file for node_exporter's textfile collector")
    parser.add_argument(
        "--level",
        choices=LEVELS,
        help="standard also runs the kernels, on ROCm's runtime; default: quick, or slurm_gpu_prolog_level in a prolog",
    )
    parser.add_argument("--json", action="store_true", help="print the result in the format of report.json")
    parser.add_argument("--idle-test", action="store_true", help=argparse.SUPPRESS)  # we are the job of idle.py
    options = parser.parse_args()
    hook = os.environ.get("SLURM_SCRIPT_CONTEXT") in HOOKS
    try:
        return _run(options, hook)
    except Exception as error:  # Slurm drains a node whose prolog fails, and no fault of ours may cause that
        print(f"{NAME}: {error if isinstance(error, (InputError, OSError)) else repr(error)}", file=sys.stderr)
        return 0 if hook else 2


def _run(options: argparse.Namespace, hook: bool) -> int:
    settings, env = stored.load(options.settings, options.root), os.environ
    settings["rocm_root"] = options.root or settings["rocm_root"]
    slurm_name = env.get("SLURMD_NODENAME") if hook or options.idle_test or "SLURM_JOB_ID" not in env else None
    if slurm_name and settings["gpus"] == 0 and not settings["rocm_expect"].get("gpus"):
        return 0  # slurm.conf is the same on nodes without GPUs
    unattended = bool(slurm_name or options.metrics or settings["rocm_root"] != "/")
    prolog = env.get("SLURM_SCRIPT_CONTEXT") == HOOKS[0]
    starting = env.get("SLURM_JOB_GPUS", "").split(",") if prolog else []
    level = options.level or (settings["slurm_gpu_prolog_level"] if prolog and not idle.is_starting() else "quick")
    job = env.get("SLURM_JOB_ID") if prolog else None
    for name in ("SLURM_JOB_ID", *VISIBILITY) if unattended else ():
        env.pop(name, None)  # it is the node that is judged, not a job
    env["PATH"] = env.get("PATH") or SYSTEM_PATH
    slurm = Scontrol(settings["slurm_gpu_scontrol"], env.get("SLURM_CONF") or settings["slurm_conf"], SCONTROL_S)
    site = Site(settings)
    with idle.giving_way(slurm, slurm_name) if options.idle_test and slurm_name else contextlib.nullcontext():
        report = examine(settings, unattended, starting, "standard" if options.idle_test else level, site)
    ((name, host),) = report["hosts"].items()
    print(json.dumps(report) if options.json else _text(name, host, report["level"]), flush=True)
    if options.metrics:
        files.write_new(options.metrics, metrics.render(report), 0o644)
    own = health.of(host, all_devices=not prolog)
    if slurm_name and hook:
        site.hand_in()
        return int(
            bool(own["faults"]) and settings["slurm_gpu_drain"] and _keep_job_off(slurm, slurm_name, settings, own, job)
        )
    if slurm_name and any(
        settings[each] for each in ("slurm_gpu_drain", "slurm_gpu_prove_hours", "validate_history_dir")
    ):
        _act(slurm, slurm.nodes(slurm_name)[slurm_name], settings, host, site)
    return int(not host["fit"])


def _keep_job_off(slurm: Scontrol, name: str, settings: Mapping[str, Any], own: health.Health, job: str | None) -> bool:
    """Drain the node and requeue the job, which Slurm would else hold. Returns whether the node is drained."""
    is_drained = _update_slurm(slurm, slurm.nodes(name)[name], settings, own, hook=True)
    if is_drained and job:
        with contextlib.suppress(SlurmError):  # it is no batch job, or another node was first
            slurm.run("requeue", job)
    return is_drained


def _act(slurm: Scontrol, node: Node, settings: Mapping[str, Any], host: Host, site: Site) -> None:
    """After a health check or an idle test: report to the ledger, drain or resume, and queue the next idle test."""
    holder = reason.of(node).holder or ""
    playbook = holder.partition(" ")[0]
    if holder and playbook not in ONLY_LOAD:
        return  # it is being changed, and that playbook will prove it
    site.hand_in()
    if settings["slurm_gpu_drain"]:
        _update_slurm(slurm, node, settings, health.of(host), hook=False)
    if host["fit"] and playbook == "validate" and hold.is_dead(holder) and not is_busy(host["facts"]):
        hold.give_back(slurm, node.name, holder)
    if host["fit"] and host["level"] == "quick":
        idle.consider(slurm, node, settings, site)


def _text(name: str, host: Mapping[str, Any], level: str) -> str:
    lines = [f"{name} is {'fit' if host['fit'] else 'not fit'} ({', '.join([level, *host['labels']])})"]
    for finding in (finding for finding in host["findings"] if finding["status"] != "pass"):
        status = "waived" if "waiver" in finding else finding["status"].replace("fail", "FAIL")
        lines.append(f"{status:7} {finding['check']:16} {finding['summary']}")
        lines += [f"{'':24} Fix: {finding['fix']}"] if finding["fix"] else []
    return "\n".join(map(one_line, lines))


def _update_slurm(slurm: Scontrol, node: Node, settings: Mapping[str, Any], own: health.Health, hook: bool) -> bool:
    """Drain or resume the node, and return whether it is drained. Only a new drain needs the long list of nodes."""
    share, name, nodes = settings["slurm_gpu_drain_share"], node.name, {node.name: node}
    moves = drain.plan(nodes, {name: own}, 1)
    if not any(move.kind == "drain" for move in moves):
        done = drain.act(slurm, nodes, moves, share)
    else:
        for _each in range(TRIES):
            # Slurm starts all health checks at one moment. Without this pause, all would count the same drains.
            time.sleep(random.uniform(0, min(1 if hook else 8, 0.5 + len(nodes) / 100)))
            nodes = slurm.nodes()
            moves = drain.plan(nodes, {name: own}, share)
            done = drain.act(slurm, nodes, moves, share)
            if done == moves:
                break
    for line in drain.describe(done):
        print(line, file=sys.stderr)
    return any(move.kind == "drain" for move in done) or "drain" in nodes[name].states
