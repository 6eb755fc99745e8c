"""Whether work runs on a node that a reboot or a change to its GPUs would end."""

from __future__ import annotations

import re
import time

from .._checks.holders import who
from .._facts import holders
from .._probe.snapshot import Snapshot
from .._probe.take import take

POLL_S = 5


def running(root: str = "/") -> str | None:
    """A sentence that names the work, or None if the node is idle. A driver that does not answer may hide a job."""
    snapshot = take(root, _sentence)
    if snapshot.stalled():
        return "The driver did not say in time whether a job is running."
    return _sentence(snapshot)


def wait(seconds: float, root: str = "/") -> str | None:
    """The same, once the work has ended or the time is up."""
    deadline = time.monotonic() + seconds
    while (work := running(root)) and time.monotonic() < deadline:
        time.sleep(min(POLL_S, max(0, deadline - time.monotonic())))
    return work


def _sentence(snapshot: Snapshot) -> str | None:
    found = {holder.pid: holder for on_gpu in holders.read(snapshot).values() for holder in on_gpu}
    if found:
        more = f" and {len(found) - 1} more" if len(found) > 1 else ""
        return f"The GPUs are in use by {who(found[min(found)])}{more}."
    # A job that is loading its data holds no GPU yet. With cgroup v2, one slurmstepd runs for ever, outside any job.
    for pid in snapshot.names("proc", r"\d+"):
        if snapshot.text(f"proc/{pid}/comm") == "slurmstepd":
            job = re.match(r"slurmstepd: \[(\d+)", snapshot.text(f"proc/{pid}/cmdline") or "")
            if job:
                return f"The Slurm job {job[1]} is running."
    return None
