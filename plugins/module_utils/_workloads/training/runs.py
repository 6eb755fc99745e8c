"""The files that a node keeps for each run of a job: N.json is its record, N.state its state, and N.log its output.

After a failure, N.verdict gives the cause. After a hang, N.stacks has the stacks of its processes.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..._base import files, process
from ..._base.errors import InputError

IF_DAMAGED = "If the job is not running, delete the file."
REBOOT_S = 3600  # a boot this soon after a supervisor was signalled means that a shutdown sent the signal
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}"


def job_folder(directory: str, name: str) -> Path:
    return Path(os.path.expanduser(directory), name)


def node_folder(directory: str, name: str, host: str) -> Path:
    """A node's folder for the job. Each node has its own, since home folders are often shared."""
    return job_folder(directory, name) / "nodes" / quote(host, safe="")


def stat_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the name: state, parent and so on. Empty if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def _boot() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def process_identity(pid: int) -> str | None:
    """The boot id and start time of a live process, which tell it from a later one with the same pid."""
    fields = stat_fields(pid)
    return f"{_boot()} {fields[19]}" if fields and fields[0] not in "ZX" else None


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class Run:
    """One run of a job, read on its own node."""

    is_local = True
    poll_s = 0.1

    def __init__(self, folder: Path, number: int) -> None:
        self.folder, self.number = folder, number
        self.log = self._path("log")

    @classmethod
    def latest(cls, folder: Path) -> Run | None:
        numbers = [int(path.stem) for path in folder.glob("*.json") if re.fullmatch(r"[0-9]+", path.stem)]
        return cls(folder, max(numbers)) if numbers else None

    def _path(self, kind: str) -> Path:
        return self.folder / f"{self.number}.{kind}"

    def _read(self, kind: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads(self._path(kind).read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise InputError(f"{self._path(kind)} is damaged. {IF_DAMAGED}") from None

    def claim(self, record: Mapping[str, Any]) -> None:
        """Write the run's record. If two controllers start this run at once, only one succeeds."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        text = files.dump_json({**record, "number": self.number}, sort_keys=False)
        try:
            files.write_new(self._path("json"), text, 0o600, exclusive=True)
        except FileExistsError:
            raise InputError("Someone else has just started this job. Run again to follow it.") from None

    def record(self) -> dict[str, Any]:
        return files.read_json(self._path("json"), dict, IF_DAMAGED) or {}

    def put(self, kind: str, content: Mapping[str, Any]) -> None:
        self.save(kind, json.dumps(content))

    def save(self, kind: str, text: str) -> Path:
        files.write_new(self._path(kind), text, 0o600)
        return self._path(kind)

    def never_began(self, state: str, why: str) -> None:
        now = time.time()
        self.put("state", {"state": state, "started": now, "working": now, "ended": now, "why": why})

    def verdict(self) -> dict[str, Any] | None:
        return self._read("verdict")

    def request(self) -> dict[str, Any] | None:
        """The ``state`` and ``why`` that someone asks the run to end with."""
        return self._read("stop")

    def status(self) -> dict[str, Any] | None:
        """The state of this node's part; None on a node that has only the run's record."""
        status = self._read("state")
        if status and status["state"] == "running" and not self.is_supervised(status):
            status = self._read("state") or status  # it may have just ended normally
            if status["state"] == "running":
                ended = self.log.stat().st_mtime if self.log.exists() else status["started"]
                why = "Its supervisor is gone: the node restarted, or the process was killed."
                status = {**status, "state": "lost", "ended": ended, "why": why}
                status["rebooted"] = self.is_local and status["birth"].partition(" ")[0] != _boot()
        if status and status.get("signalled") and self.is_local:
            status["rebooted"] = 0 < time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - status["ended"] < REBOOT_S
        return status and {**status, "now": time.time(), "log": str(self.log)}

    def is_supervised(self, status: Mapping[str, Any]) -> bool:
        """Whether the supervisor that wrote this state is still there."""
        return bool(process_identity(status["pid"]) == status["birth"])

    def is_running(self) -> bool:
        return (self.status() or {}).get("state") == "running"

    def is_ending(self) -> bool:
        return bool((self.status() or {}).get("ending"))

    def wait(self, seconds: float) -> None:
        process.poll(lambda: not self.is_running(), seconds, self.poll_s)

    def tail(self, size: int) -> str:
        """The log's last whole lines within this many bytes."""
        try:
            with open(self.log, "rb") as stream:
                start = stream.seek(max(0, stream.seek(0, os.SEEK_END) - size))
                data = stream.read(size)
        except FileNotFoundError:
            return ""
        return (data.partition(b"\n")[2] or data if start else data).decode("utf-8", "replace")
