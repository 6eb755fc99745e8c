"""What a silent job's processes on this node are doing: their states, their stacks, and what RCCL says of them."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ..._base import process
from ..._parse.rccl_status import laggards
from .runs import Run, stat_fields
from .survey import addresses

RCCL_PORT = 28028
ANSWER_S = 15  # RCCL itself waits 5 s for a rank that does not answer
MAX_BYTES = 1 << 20
SAMPLES, SAMPLE_S = 4, 0.25
SIGNS = {"T": "stopped", "t": "stopped", "D": "blocked"}
# A listener's address in /proc/net/tcp and tcp6: the loopback, or every address.
LOOPBACK = {"0100007F": "127.0.0.1", "0" * 8: "127.0.0.1", "0" * 24 + "01000000": "::1", "0" * 32: "::1"}


class Process(NamedTuple):
    pid: int
    parent: int
    env: Mapping[str, str]  # empty for another user's, as in a container of Docker

    @property
    def rank(self) -> int | None:
        rank = self.env.get("RANK", "")
        return int(rank) if rank.isdecimal() and "LOCAL_RANK" in self.env else None


def examine(run: Run) -> dict[str, Any]:
    """The ``suspects`` that this node can name. The stacks and RCCL's report go into the file ``stacks``."""
    found = of_job(run.record())
    suspects = _stuck(found)
    workers = [each for each in found.values() if each.rank is not None and not _is_helper(each, found)]
    with ThreadPoolExecutor(16) as pool:
        asked = pool.submit(rccl_report, found.values())
        texts = list(pool.map(_stack, workers or found.values()))
    report = asked.result()
    texts += [f"== RCCL's status\n{report}"] if report else []
    saved = None
    with contextlib.suppress(OSError):
        saved = str(run.save("stacks", "\n".join(texts))) if texts else None
    return {
        "suspects": suspects + laggards(report),
        "addresses": list(addresses().values()),
        "ranks": {str(each.pid): each.rank for each in workers},
        "stacks": saved,
    }


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def of_job(record: Mapping[str, Any]) -> dict[int, Process]:
    """The processes that carry the job's ``sign`` or are in its container, and all that they have started."""
    every = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdecimal()):
        if fields := stat_fields(pid):
            every[pid] = int(fields[1])
    environments = {pid: _read(f"/proc/{pid}/environ").split("\0") for pid in every}
    sign, container = record.get("sign"), _container(record)
    ours = {pid for pid, entries in environments.items() if sign in entries or pid == container}
    while more := {pid for pid, parent in every.items() if parent in ours} - ours:
        ours |= more
    return {
        pid: Process(pid, every[pid], dict(entry.partition("=")[::2] for entry in environments[pid]))
        for pid in sorted(ours - {os.getpid()})
    }


def _container(record: Mapping[str, Any]) -> int | None:
    if not record.get("engine"):
        return None
    said = process.run([record["engine"], "inspect", "--format={{.State.Pid}}", record["unique"]], ANSWER_S).stdout
    return int(said) if said.strip().isdecimal() else None


def _is_helper(each: Process, found: Mapping[int, Process]) -> bool:
    """Whether a rank started this process. A data loader, for one, inherits its rank's variables."""
    return each.parent in found and found[each.parent].rank is not None


def _stuck(found: Mapping[int, Process]) -> list[dict[str, Any]]:
    """The processes that are stopped, or in an uninterruptible wait, in every sample."""
    signs: dict[int, set[str | None]] = {pid: set() for pid in found}
    for _sample in range(SAMPLES):
        time.sleep(SAMPLE_S)
        for pid, seen in signs.items():
            seen.add(SIGNS.get((stat_fields(pid) or "?")[0]))
    return [
        {"sign": sign, "pid": pid, "rank": found[pid].rank}
        for pid, seen in signs.items()
        if len(seen) == 1 and (sign := seen.pop())
    ]


def _stack(each: Process) -> str:
    """Where each thread waits. Root also sees the kernel's stack, and py-spy, where it may attach, Python's."""
    lines = [f"== pid {each.pid}" + ("" if each.rank is None else f", rank {each.rank}")]
    for task in sorted(Path(f"/proc/{each.pid}/task").glob("*")):
        state, name = (stat_fields(int(task.name)) or "?")[0], _read(f"{task}/comm").strip()
        lines.append(f"thread {task.name} ({name}): {state} in {_read(f'{task}/wchan') or '?'}")
        lines += [f"    {line}" for line in _read(f"{task}/stack").splitlines()]
    beside = os.path.dirname(_read(f"/proc/{each.pid}/cmdline").partition("\0")[0])
    if spy := shutil.which("py-spy") or shutil.which("py-spy", path=beside):
        dump = process.run([spy, "dump", "--nonblocking", "--pid", str(each.pid)], ANSWER_S)
        lines.append((dump.stdout + dump.stderr)[:MAX_BYTES])
    return "\n".join([*lines, ""])


def rccl_report(found: Collection[Process]) -> str:
    """RCCL's status report.

    It is empty unless one of this job's processes listens on the port, which another job may have.
    """
    stated = (each.env.get("NCCL_RAS_ADDR", "").rpartition(":")[2] for each in found)
    port = next((int(each) for each in stated if each.isdecimal()), RCCL_PORT)
    for line in (_read("/proc/net/tcp") + _read("/proc/net/tcp6")).splitlines():
        fields = line.split()
        host, _colon, number = fields[1].partition(":")
        listens = fields[3] == "0A" and number == f"{port:04X}" and host in LOOPBACK
        if listens and any(_holds(each.pid, fields[9], int(fields[7])) for each in found):
            return _ask(LOOPBACK[host], port)
    return ""


def _holds(pid: int, inode: str, owner: int) -> bool:
    """Whether the process has this socket open.

    For another user's process, as under Docker, only the owner can be compared.
    """
    folder = f"/proc/{pid}/fd"
    with contextlib.suppress(OSError):
        if not os.access(folder, os.R_OK):
            return os.stat(folder).st_uid == owner
        return any(os.readlink(f"{folder}/{name}") == f"socket:[{inode}]" for name in os.listdir(folder))
    return False


def _ask(host: str, port: int) -> str:
    data, deadline = b"", time.monotonic() + ANSWER_S
    with contextlib.suppress(OSError), socket.create_connection((host, port), ANSWER_S) as server:
        server.sendall(b"verbose status\n")
        while len(data) < MAX_BYTES and time.monotonic() < deadline and (piece := server.recv(1 << 16)):
            data += piece
    return data.decode(errors="replace")
