"""The program's first process. It never loads a back end, so a hung GPU cannot stop it from ending the others."""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import resource
import select
import shutil
import signal
import sys
import tempfile
import time
import traceback
from typing import Any, Callable

from ...._base import signals
from . import backends

MARK = "gpuops-kernels "  # sets our lines apart from what a wrapper or a sitecustomize prints
GRACE_S = 10  # past the deadline, for the driver to take its memory back

Emit = Callable[..., None]


def main(plan: dict[str, Any]) -> None:
    """Run the plan. End every process of ours when it is done, when time is up, or when standard input closes."""
    signals.lead_group()
    deadline = time.monotonic() + plan["seconds"]
    emit = functools.partial(_emit, os.dup(1))
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a GPU's core file can be as large as its memory
    scratch = os.environ["TMPDIR"] = tempfile.mkdtemp(prefix="gpuops-kernels-")  # hiprtc works in files
    ended, alive = os.pipe()
    pid = os.fork()
    if pid == 0:
        _run_plan(plan, deadline, emit)
    os.close(alive)
    try:
        while time.monotonic() < deadline + GRACE_S:
            ready = select.select([0, ended], [], [], 0.5)[0]
            if 0 in ready:
                break
            found, status = os.waitpid(pid, 0 if ready else os.WNOHANG)  # orphaned workers may hold the pipe open
            if found:
                shutil.rmtree(scratch, ignore_errors=True)  # before this event, on which we may be killed
                emit("exit", how=describe_exit(status))
                break
    finally:
        for _each in range(10):  # compilers that still run may write there until it is gone
            shutil.rmtree(scratch, ignore_errors=True)
        signals.kill_own_group()
        os._exit(0)  # reached only as a container's first process, whose exit ends the rest


def _run_plan(plan: dict[str, Any], deadline: float, emit: Emit) -> None:
    status = 1
    try:
        set_alarm(deadline)
        gc.disable()  # collecting only slows the import of torch; tensors are freed without it
        steps, event = backends.load(plan)
        emit(**event)
        if not steps:
            return
        from .runner import Runner

        Runner(steps, plan, deadline, emit).run()
        emit("done")
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError):
            sys.stderr.flush()
        os._exit(status)


def set_alarm(deadline: float) -> None:
    """Have Linux end this process after the deadline, even if the supervisor is killed."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(max(1, int(deadline - time.monotonic()) + GRACE_S + 1))


def describe_exit(status: int) -> str:
    if os.WIFSIGNALED(status):
        return f"signal {os.WTERMSIG(status)} ({signal.strsignal(os.WTERMSIG(status))})"
    return f"status {os.WEXITSTATUS(status)}"


def _emit(fd: int, event: str, **fields: Any) -> None:
    line = f"\n{MARK}{json.dumps({'event': event, **fields})}\n".encode()
    while line:
        line = line[os.write(fd, line) :]
