"""A node's Slurm jobs. Only Slurm knows of a job that is allocated but runs no process."""

from __future__ import annotations

import os
from typing import Any

from . import reason
from .scontrol import Node, Scontrol

IDLE_TEST = "gpuops-idle-test"  # the name of our own job, which ends as soon as another job waits
HIDDEN = "of another user"  # in place of a job's number, under PrivateData=jobs
GIVEN_AWAY = {"allocated", "mixed", "completing"}


def own_name(slurm: Scontrol) -> str:
    """Slurm's name for the node that we run on."""
    host = os.uname().nodename.partition(".")[0]
    return (slurm.run("show", "aliases", host).split() or [host])[0]


def on(slurm: Scontrol, node: Node) -> dict[str, bool]:
    """Maps each of the node's jobs to whether it is our idle test."""
    if GIVEN_AWAY.isdisjoint(node.states):
        return {}
    rows = slurm.command("squeue", "--all", "--noheader", f"--nodelist={node.name}", "--format=%A %U %j").splitlines()
    found = {row.partition(" ")[0]: row.partition(" ")[2] == f"0 {IDLE_TEST}" for row in rows}
    return found or {HIDDEN: False}


def here(slurm: Scontrol) -> dict[str, Any]:
    name = own_name(slurm)
    node = slurm.nodes(name)[name]
    found = {"name": name, "states": node.states, "reason": node.reason, "holder": reason.of(node).holder}
    return {**found, "jobs": list(on(slurm, node))}


def sentence(jobs: list[str]) -> str:
    more = f" and {len(jobs) - 1} more" if jobs[1:] else ""
    return f"Slurm has given the node to the job {jobs[0]}{more}."
