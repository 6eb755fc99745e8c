"""When a run works without SSH, and what it then reports for the nodes that Slurm did not allocate."""

import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from . import shared
from .hosts import Host

NO_JOB_THERE = "no active jobs on this node"  # as pam_slurm_adopt and pam_slurm refuse a login
NOT_GIVEN = "It was not among the nodes that Slurm gave for the gate."


def _starts(settings: Mapping[str, Any]) -> bool:
    return settings["train_action"] in ("start", "restart")


def _is_possible(settings: Mapping[str, Any]) -> bool:
    is_about_a_job = settings["train_name"] or settings["train_action"] == "list"
    is_other_launcher = _starts(settings) and settings["train_launcher"] != "slurm"
    return bool(is_about_a_job and not is_other_launcher and not shared.folder(settings) and shutil.which("sbatch"))


def is_known(settings: Mapping[str, Any]) -> bool:
    """Whether the job was last started with no SSH, so that no login need be tried."""
    is_named = _is_possible(settings) and settings["train_name"]
    return bool(is_named) and any(record.get("from_login") for record in shared.records(settings))


def is_needed(hosts: Sequence[Host]) -> bool:
    """Whether to go on without SSH, after it was refused.

    Such a cluster still admits users to nodes on which they have a job.
    """
    settings, missed = hosts[0].settings, [host for host in hosts if host.answer.get("unreachable")]
    is_shut_out = len(missed) == len(hosts) or any(NO_JOB_THERE in str(host.answer.get("msg")) for host in missed)
    if not (is_shut_out and _is_possible(settings)):
        return False
    return _starts(settings) or any(record.get("launcher") == "slurm" for record in shared.records(settings))


def left_out(host: Host, why: str) -> dict[str, Any]:
    """The answer of a host that will not run the job."""
    return {"record": None, "status": None, **host.answer, "ready": {"lack": why}}
