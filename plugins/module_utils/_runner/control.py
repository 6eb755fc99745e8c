"""Start, follow, stop and collect a detached run."""

from __future__ import annotations

import base64
import gzip
import os
import shutil
import sys
import time
from pathlib import Path
from urllib.parse import quote

from .._base import files, pack, process
from .._base.errors import InputError
from .._node.facts.node import gather
from .._system import logind
from .._system.background import detach
from . import detached
from .folder import Folder
from .request import ACROSS_NODES, Request
from .result import Results, has_other_gpus, system

KINDS = ("accept", "burn_in")
STOP_S = 60
LOG_BYTES = 8 << 20


def folder_of(directory: str, host: str, kind: str) -> Folder:
    """A run's folder. Its path includes the host, since home folders are often shared."""
    return Folder(Path(os.path.expanduser(directory), quote(host, safe="").replace(".", "%2E"), kind))


def start(folder: Folder, request: Request, repeat: str = "none") -> bool:
    """Start the run, and return whether it was started. A run in progress is left alone, whatever its request.

    ``repeat`` says which finished tests to run again: none, failed or all.
    """
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder.lock() as lock:
        if not lock:
            if repeat == "all":
                raise InputError("A run is under way on this node. End it first, with -e accept_action=stop.")
            return False
        logind.require_survival()
        if repeat == "all" or _is_outdated(folder, request):
            forget(folder)
        if why := folder.why_unwritable():
            raise InputError(why)
        folder.stop.unlink(missing_ok=True)
        folder.put("plan", request)
        state = {key: value for key, value in folder.read("state").items() if key not in ("ended", "why")}
        for test_id in _drop_results(folder, request, repeat == "failed"):
            state.get("crashes", {}).pop(test_id, None)
        folder.put("state", state)
        files.write_new(folder.path / "code.zip", pack.archive(pack.sources(detached)), 0o600)
        os.set_inheritable(lock.fileno(), True)
        argv = [sys.executable, "-I", str(folder.path / "code.zip"), str(folder.path), str(lock.fileno())]
        detach(lambda: os.execv(sys.executable, argv))
    return True


def _is_outdated(folder: Folder, request: Request) -> bool:
    state, keep_s = folder.path / "state.json", request["keep_s"]
    return bool(keep_s and state.exists() and time.time() - state.stat().st_mtime > keep_s)


def _drop_results(folder: Folder, request: Request, failed_too: bool) -> list[str]:
    """Drop the results from before a GPU was replaced, and the failed ones if asked. Returns their ids."""
    now, dropped = system(gather(request.get("root", "/"))), []
    for test in [*request["steps"], ACROSS_NODES]:
        kept = folder.result(test)
        has_failed = any(f["status"] == "fail" for f in [*kept.get("findings", ()), *kept.get("events", ())])
        if has_other_gpus(kept, now) or (failed_too and has_failed):
            folder.drop(test)
            dropped.append(test["id"])
    return dropped


def forget(folder: Folder) -> None:
    for name in ("results", "logs"):
        shutil.rmtree(folder.path / name, ignore_errors=True)
    for name in ("plan.json", "state.json", "code.zip"):
        (folder.path / name).unlink(missing_ok=True)


def stop(folder: Folder) -> bool:
    if not folder.is_running():
        return False
    folder.stop.touch()
    if not wait(folder, STOP_S):
        raise InputError(f"The run has not stopped in {STOP_S} s. A GPU may hang: see `dmesg` on the node.")
    return True


def wait(folder: Folder, seconds: float) -> bool:
    return process.poll(lambda: not folder.is_running(), seconds, 0.2)


def collect(folder: Folder) -> Results:
    """Each finished test's result, with its logs packed. ``age_s`` needs no clock but the node's."""
    found = {test["id"]: folder.result(test) for test in [*folder.tests(), ACROSS_NODES]}
    return {
        test_id: {**result, "age_s": max(0, time.time() - result["ended"]), "logs": _logs(folder.logs(test_id))}
        for test_id, result in found.items()
        if result
    }


def _logs(place: Path) -> dict[str, str]:
    paths = sorted(path for path in place.rglob("*") if path.is_file())
    return {str(path.relative_to(place)): _packed(path, LOG_BYTES // len(paths)) for path in paths}


def _packed(path: Path, most: int) -> str:
    with open(path, "rb") as stream:
        data, size = stream.read(most // 2), path.stat().st_size
        if size > most:
            data += f"\n[{size - most} bytes are left out here. The node has all of {path}]\n".encode()
            stream.seek(-(most // 2), os.SEEK_END)
        return base64.b64encode(gzip.compress(data + stream.read(most))).decode()
