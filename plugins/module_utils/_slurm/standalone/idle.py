"""Prove an idle node again, as a job of the lowest priority that ends as soon as another job waits."""

# pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ..._scheduler import reason
from ..._scheduler.jobs import IDLE_TEST
from ..._scheduler.scontrol import Node, Scontrol, SlurmError
from ..._system.changes import STATE
from .site import Site

SUBMITTED, ENDED, LOG = (STATE / f"idle-test.{end}" for end in ("submitted", "ended", "log"))
MOST_AT_ONCE = 8  # each asks Slurm for its queue
POLL_S = 2
KINDS_OF_NODE = {"cloud", "dynamic", "dynamic_norm", "dynamic_future"}  # flags that say nothing of its state
LOWEST = 2147483645  # the most that --nice takes
# The reasons of pending jobs that could use our node: not those held, over a limit, or bound to a node that is out.
WANTS_NODES = re.compile("None|Resources|Priority|Nodes required|WaitingForScheduling")


def _pending(slurm: Scontrol, node: Node) -> list[list[str]]:
    words = ["--all", "--noheader", "--states=PENDING", f"--partition={','.join(node.partitions)}", "--format=%r|%n|%j"]
    return [row.split("|", 2) for row in slurm.command("squeue", *words).splitlines() if row.count("|") > 1]


def _is_wanted(pending: list[list[str]]) -> bool:
    return any(name != IDLE_TEST and WANTS_NODES.match(why) for why, _nodes, name in pending)


def consider(slurm: Scontrol, node: Node, settings: Mapping[str, Any], site: Site) -> None:
    """For a fit node, from its health check: submit its test if that is due, and its turn has come."""
    hours = settings["slurm_gpu_prove_hours"]
    since = max(site.standing.get("proven") or 0, ENDED.stat().st_mtime if ENDED.exists() else 0)
    if not hours or time.time() - since < 3600 * hours or not node.partitions or not node.gpus:
        return
    if set(node.states) - KINDS_OF_NODE != {"idle"}:
        if site.record:
            site.record.leave_queue(since)
        return
    place, count = site.record.queue(since, 3 * settings["slurm_gpu_interval"]) if site.record else (0, 1)
    if place >= min(MOST_AT_ONCE, math.ceil(count / 2)):
        return
    pending = _pending(slurm, node)
    if not _is_wanted(pending) and not any(row[1:] == [node.name, IDLE_TEST] for row in pending):
        _submit(slurm, node, math.ceil(settings["validate_kernel_timeout"] / 60) + 2)


def _submit(slurm: Scontrol, node: Node, minutes: int) -> None:
    STATE.mkdir(parents=True, exist_ok=True)
    SUBMITTED.touch()
    slurm.command(
        "sbatch", f"--job-name={IDLE_TEST}", f"--nodelist={node.name}", f"--partition={','.join(node.partitions)}",
        "--nodes=1", "--exclusive", "--mem=0", f"--gres=gpu:{sum(node.gpus.values())}", f"--nice={LOWEST}",
        f"--time={minutes}", f"--deadline=now+{minutes + 2}minutes", "--no-requeue", "--chdir=/", f"--output={LOG}",
        f"--wrap=exec {os.path.abspath(sys.argv[0])} --idle-test",
    )  # fmt: skip


def is_starting() -> bool:
    """Whether the job whose prolog we are is the test. Not every Slurm tells a prolog the job's name."""
    is_recent = SUBMITTED.exists() and time.time() - SUBMITTED.stat().st_mtime < 60
    return (
        is_recent and os.environ.get("SLURM_JOB_UID") == "0" and os.environ.get("SLURM_JOB_NAME") in (None, IDLE_TEST)
    )


@contextlib.contextmanager
def giving_way(slurm: Scontrol, name: str) -> Iterator[None]:
    """End this process, and so the kernels, once a job waits, the node is drained, or Slurm does not answer."""
    is_over = threading.Event()

    def watch() -> None:
        with contextlib.suppress(SlurmError):
            while not is_over.is_set():
                node = slurm.nodes(name)[name]
                if reason.is_out(node) or _is_wanted(_pending(slurm, node)):
                    break
                is_over.wait(POLL_S)
        if not is_over.is_set():
            os.kill(os.getpid(), signal.SIGTERM)

    SUBMITTED.unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Thread(target=watch, daemon=True).start()
    yield
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # what it has found must not be lost
    is_over.set()
    ENDED.touch()
