"""The runner as a process that outlives the controller. On a restart, it skips the tests that have a result."""

# This runs outside any module.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import functools
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, cast

from .._base import process
from .._base.findings import Fix, fail
from .._node.facts.node import gather
from .._system import busy
from . import result, runner
from .folder import Folder
from .request import Request, Test
from .result import Result

RELEASE_S = 6  # the driver lists the last test's processes until their memory is free
MOST_CRASHES = 2
WENT_DOWN = Fix("node", "replace", "Read the BMC's event log, and send it to the provider with the support bundle.")


class PausedError(Exception):
    """The run cannot go on now. The message says why."""


def main() -> None:
    path, lock = sys.argv[1:]
    os.set_inheritable(int(lock), False)
    os.umask(0o077)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    folder = Folder(Path(path))
    threading.Thread(target=_await_stop, args=[folder], daemon=True).start()
    try:
        run(folder, Path("/proc/sys/kernel/random/boot_id").read_text().strip())
    finally:
        process.end_all()


def _await_stop(folder: Folder) -> None:
    while not folder.stop.exists():
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)


def run(folder: Folder, boot: str) -> None:
    earlier, request = folder.read("state"), cast(Request, folder.read("plan"))
    crashes = earlier.get("crashes", {})
    if earlier.get("step") and earlier["boot"] != boot:
        crashes[earlier["step"]] = crashes.get(earlier["step"], 0) + 1
    state: dict[str, Any] = {"boot": boot, "crashes": crashes, "passed": [], "step": None}
    try:
        runner.run(request, functools.partial(_stored_or_run, folder, request, state))
        state["ended"] = "done"
    except SystemExit:
        if not folder.stop.exists():
            raise  # probably a shutdown: the run counts as lost, and resumes when it is started again
        state["ended"] = "stopped"
    except Exception as error:  # the controller must be able to say why
        state.update(ended="paused", why=folder.why_unwritable() or str(error) or repr(error))
    folder.put("state", {**state, "step": None})


def _stored_or_run(
    folder: Folder, request: Request, state: dict[str, Any], test: Test, run_test: runner.RunTest
) -> Result:
    found = folder.result(test)
    # an unknown result is retried: a missing tool may have been installed since
    if found.get("verdict", "unknown") == "unknown":
        if request["needs_idle"] and (work := busy.wait(RELEASE_S)):
            raise PausedError(work)
        state.update(step=test["id"], since=time.time())
        folder.put("state", state)
        crashes, logs = state["crashes"].get(test["id"], 0), folder.logs(test["id"])
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        found = _went_down(test, crashes) if crashes >= MOST_CRASHES else {**run_test(logs), "reboots": crashes}
        if why := folder.why_unwritable():  # a log that was cut off would read as a failure
            raise PausedError(why)
        folder.keep(test, {**found, "started": state["since"], "ended": time.time(), "boot_id": state["boot"]})
    state.update(passed=[*state["passed"], test["id"]], step=None)
    return found


def _went_down(test: Test, crashes: int) -> Result:
    finding = fail(None, f"The node went down {crashes} times in the step {test['title']}.", fix=WENT_DOWN)
    answer = {"verdict": "fail", "findings": [{**finding, "check": result.check_of(test)}]}
    return result.of_test(test, answer, gather(), time.monotonic())
