"""Whether work runs on a node, and a reboot that waits for it to end."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import Any

from .._base import process
from .._node.checks.node import who
from .._node.facts import holders, slurm
from .._node.facts.holders import running_job
from .._node.probe.reader import Reader
from .._node.probe.snapshot import Snapshot
from .._node.probe.take import take
from .._scheduler import hold
from .changes import Changes

POLL_S = 5


def running(root: str = "/", apart_from: Collection[str] = ()) -> str | None:
    """A sentence that names the work, or None if the node is idle. A driver that does not answer may hide a job.

    ``apart_from`` names programs that do not count.
    """
    snapshot = take(root, lambda snapshot: _sentence(snapshot, apart_from))
    if snapshot.stalled():
        return "The driver did not say in time whether a job is running."
    return _sentence(snapshot, apart_from)


def holding(what: str, seconds: float, root: str = "/") -> contextlib.AbstractContextManager[None]:
    """A context in which Slurm starts no job on this node."""
    is_slurms = root == "/" and Reader(root, 0).processes("slurmd")
    return hold.this_node(what, seconds) if is_slurms else contextlib.nullcontext()


def wait(seconds: float, root: str = "/") -> str | None:
    """Wait up to ``seconds`` for the node to be idle. Returns what ``running`` says then."""
    return process.poll(lambda: running(root), seconds, POLL_S, until=lambda work: not work)


def _sentence(snapshot: Snapshot, apart_from: Collection[str]) -> str | None:
    found = {
        holder.pid: holder
        for on_gpu in holders.read(snapshot).values()
        for holder in on_gpu
        if holder.name not in apart_from
    }
    if found:
        more = f" and {len(found) - 1} more" if len(found) > 1 else ""
        return f"The GPUs are in use by {who(found[min(found)])}{more}."
    # A job that is loading its data holds no GPU yet, and one that is only allocated has no process.
    given = slurm.read(snapshot) if snapshot.ask("processes", "slurmd") else None
    job = running_job(snapshot) or next(iter(given.jobs if given else ()), None)
    return job and f"The Slurm job {job} is running."


def reboot_when_idle(changes: Changes, job_wait: int, timeout: int) -> dict[str, Any]:
    """Wait for jobs to end, and reboot. It is one call, so that no job has time to start in between."""
    work = wait(0 if changes.check_mode else job_wait)
    if work:
        return {"msg": f"{work} Run again when that has ended, or set reboot_job_wait."}
    changes.run("reboot", ["shutdown", "-r", "now", "Reboot by gpuops.rocm"], timeout)
    return {"msg": "A run without --check would reboot it."} if changes.check_mode else {}
