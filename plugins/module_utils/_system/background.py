"""Work that outlives one module call: a detached process, and a job that the controller polls.

A job stops when nobody has polled it for a while, so an interrupted run leaves nothing behind.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import fcntl
import json
import math
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from .._base import files
from .._base.errors import InputError
from . import logind

ABANDONED_AFTER_S = 120
MAX_INTERVAL_S = 60


def detach(work: Callable[[], object]) -> None:
    """Call ``work`` in a daemon process. It inherits open files and locks, but nothing that SSH would wait for.

    It raises InputError where the process would be killed at logout. A caller that records the start beforehand calls
    ``logind.require_survival`` before it does.
    """
    logind.require_survival()
    _daemonize(work)


def _daemonize(work: Callable[[], object]) -> None:
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if os.fork() == 0:
            os.chdir("/")
            null = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(null, descriptor)
            work()
    finally:
        os._exit(0)


class Worker:
    """The worker process's handle on its job, for reporting progress and the result."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def report(self, progress: str) -> None:
        if self.is_abandoned():
            sys.exit()
        self.put("progress", {"progress": progress})

    def put(self, name: str, content: dict[str, Any]) -> None:
        files.write_new(self.folder / name, json.dumps(content), 0o600)

    def is_abandoned(self) -> bool:
        try:
            return time.time() - (self.folder / "alive").stat().st_mtime > ABANDONED_AFTER_S
        except OSError:
            return True


def _folder(job: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{16}", job):
        raise InputError("job is set by the action plugin. Leave it out.")
    # In memory where that is possible: the folder holds a login, and must take the result when the disk is full.
    base = "/dev/shm" if os.access("/dev/shm", os.W_OK | os.X_OK) else tempfile.gettempdir()
    return Path(base, f"gpuops-pull-{job}")


def start(job: str, work: Callable[[Worker], dict[str, Any]]) -> None:
    folder = _folder(job)
    folder.mkdir(mode=0o700)
    with open(folder / "alive", "wb") as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)  # the child inherits it, and holds it until it ends
        # It need not outlive the login, which the controller's polls keep open.
        _daemonize(lambda: _serve(Worker(folder), work))


def _serve(worker: Worker, work: Callable[[Worker], dict[str, Any]]) -> None:
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            result = work(worker)
        except Exception as error:  # whatever it is, the controller must report it
            result = {"failed": True, "msg": str(error) or repr(error)}
        worker.put("result", result)
        while not worker.is_abandoned():
            time.sleep(0.1)
    finally:
        shutil.rmtree(worker.folder, ignore_errors=True)


def wait(job: str, interval_s: float | None) -> dict[str, Any]:
    """The result; or ``progress``, if there is none after ``interval_s``. With None, the job's own deadlines apply."""
    folder = _folder(job)
    deadline = math.inf if interval_s is None else time.monotonic() + min(max(interval_s, 1), MAX_INTERVAL_S)
    while _is_running(folder) and not (folder / "result").exists():
        (folder / "alive").touch()
        if time.monotonic() > deadline:
            return _read(folder / "progress") or {"progress": "starting"}
        time.sleep(0.05)
    result = _read(folder / "result")
    shutil.rmtree(folder, ignore_errors=True)
    if result:
        return result
    return {"failed": True, "msg": f"The work was ended on the node. {logind.kills_at_logout() or 'Run again.'}"}


def _is_running(folder: Path) -> bool:
    try:
        with open(folder / "alive", "rb") as alive:
            fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _read(path: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError):
        return dict(json.loads(path.read_bytes()))
    return None
