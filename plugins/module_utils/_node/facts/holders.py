"""The processes that hold GPUs, and the Slurm job that runs here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..probe.snapshot import Snapshot

PROCESSES = "sys/class/kfd/kfd/proc"
# From Slurm 26.05, a job's cgroup is named by this id, unless cgroup.conf has CgroupJobIdPaths=yes.
SLUID = r"s[0-9A-HJKMNP-TV-Z]{13}"


class Holder(NamedTuple):
    pid: int
    name: str | None  # the program's name only: its arguments may hold secrets
    user: str | None
    container: str | None
    slurm_job: str | None
    vram_bytes: int


def read(snapshot: Snapshot) -> dict[int, list[Holder]]:
    """Holders by KFD's gpu_id. A monitor that has only opened /dev/kfd has no memory or queue, and is left out."""
    found: dict[int, list[Holder]] = {}
    for pid in snapshot.names(PROCESSES, r"\d+"):
        folder = f"{PROCESSES}/{pid}"
        memory: Counter[int] = Counter()
        queues = set()
        for context in (folder, *(f"{folder}/{name}" for name in snapshot.names(folder, r"context_\d+"))):
            for name in snapshot.names(context, r"vram_\d+"):
                memory[int(name[5:])] += snapshot.number(f"{context}/{name}") or 0
            queues |= {snapshot.number(f"{context}/queues/{n}/gpuid") for n in snapshot.names(f"{context}/queues")}
        for gpu_id in {gpu_id for gpu_id, size in memory.items() if size} | queues:
            if gpu_id is not None:
                found.setdefault(gpu_id, []).append(_describe(snapshot, pid, memory.get(gpu_id, 0)))
    return found


def can_see(snapshot: Snapshot) -> bool:
    """Whether we can list the holders. KFD shows them to every user, even in a container, unless a policy forbids."""
    return snapshot.has(PROCESSES) and not any(PROCESSES in question for question in snapshot.errors)


def _describe(snapshot: Snapshot, pid: str, vram_bytes: int) -> Holder:
    uid = snapshot.pairs(f"proc/{pid}/status").get("Uid")
    account = snapshot.ask("account", str(uid)) if uid is not None else None
    cgroup = snapshot.text(f"proc/{pid}/cgroup") or ""
    container = re.search(r"[0-9a-f]{64}", cgroup)
    return Holder(
        pid=int(pid),
        name=snapshot.text(f"proc/{pid}/comm"),
        user=account["name"] if account else None if uid is None else str(uid),
        container=container[0][:12] if container else None,
        slurm_job=_job_of(snapshot, cgroup),
        vram_bytes=vram_bytes,
    )


def _job_of(snapshot: Snapshot, cgroup: str) -> str | None:
    """The number of the job that a cgroup belongs to, or its SLUID where no slurmstepd shows the number."""
    if numbered := re.search(r"/job_(\d+)", cgroup):
        return numbered[1]
    sluid = re.search(rf"/({SLUID})/step_", cgroup)
    if not sluid:
        return None
    jobs = (job for pid, job in _steps(snapshot) if sluid[0] in (snapshot.text(f"proc/{pid}/cgroup") or ""))
    return next(jobs, sluid[1])


def running_job(snapshot: Snapshot) -> str | None:
    """The id of a job that has a step on this node."""
    return next((job for _pid, job in _steps(snapshot)), None)


def _steps(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """The process id and job of each slurmstepd. With cgroup v2, one more runs for ever, outside any job.

    Its title has the job's number, or the SLUID for a step that lacks one (log_build_step_id_str in Slurm's log.c).
    """
    for pid in snapshot.names("proc", r"\d+"):
        if snapshot.text(f"proc/{pid}/comm") == "slurmstepd":
            job = re.match(rf"slurmstepd: \[(\d+|{SLUID})", snapshot.text(f"proc/{pid}/cmdline") or "")
            if job:
                yield pid, job[1]
