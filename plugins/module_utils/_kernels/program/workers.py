"""Forked processes that touch the GPUs for the conductor. One that hangs or crashes takes no other with it."""

from __future__ import annotations

import os
import signal
import tempfile
import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Callable

from .keeper import GRACE_S, describe_exit, end_by

# {"value": ...}, or {"trouble": KIND, "detail": text}. The kinds: hung, crashed and error speak against the device;
# unable (no memory, or a torch that lacks something) and late (the run's time was up) prove nothing about it.
Outcome = dict[str, Any]

PARTNER_GRACE_S = 2


class Worker:
    """Runs one function at a time. The parent must not have used a GPU: that state does not survive a fork."""

    def __init__(self, deadline: float) -> None:
        self.pipe, theirs = Pipe()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self.alive = True
        self.pid = os.fork()
        if self.pid == 0:
            try:
                end_by(deadline)
                self.pipe.close()
                os.dup2(self.log.fileno(), 1)
                os.dup2(self.log.fileno(), 2)
                _serve(theirs)
            finally:
                os._exit(1)
        theirs.close()

    def start(self, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            self.pipe.send((function, arguments))
        except OSError:
            self.kill()  # it has died already, which reading its answer will show

    def answer(self) -> Outcome:
        try:
            outcome: Outcome = self.pipe.recv()
        except (EOFError, OSError):
            self.kill()
            how = self.reap(time.monotonic() + 2) or "no status"
            self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - 300))
            said = " ".join(self.log.read().decode("utf-8", "replace").split())
            return {"trouble": "crashed", "detail": f"{how}: {said}" if said else how}
        if outcome.get("trouble") == "error":
            self.kill()  # after a fault the runtime refuses all further work
        return outcome

    def kill(self) -> None:
        if self.alive:
            os.kill(self.pid, signal.SIGKILL)
        self.alive = False

    def reap(self, until: float) -> str | None:
        """How it ended. A process that is stuck in the driver outlasts even SIGKILL, so this may give up."""
        while self.pid:
            found, status = os.waitpid(self.pid, os.WNOHANG)
            if found:
                self.pid = 0
                return describe_exit(status)
            if time.monotonic() > until:
                break
            time.sleep(0.005)
        return None


def _serve(pipe: Connection) -> None:
    while True:
        function, arguments = pipe.recv()
        try:
            outcome = {"value": function(*arguments)}
        except Exception as error:
            outcome = {"trouble": "error" if _is_fault(error) else "unable", "detail": first_line(error)}
        pipe.send(outcome)


def _is_fault(error: Exception) -> bool:
    """The runtimes report faults as RuntimeError. Anything else is a difference between releases of torch."""
    lack = isinstance(error, NotImplementedError) or "out of memory" in str(error).lower()
    return isinstance(error, RuntimeError) and not lack


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:300]


def collect(
    workers: Iterable[Worker], limit: float, deadline: float, together: bool = False
) -> Iterator[tuple[Worker, Outcome]]:
    """Each worker's outcome as it comes. With ``together`` they wait for each other, so one's trouble ends all."""
    waiting: dict[Any, Worker] = {worker.pipe: worker for worker in workers}
    until = time.monotonic() + limit
    silence = {"trouble": "hung", "detail": f"no answer in {limit:.0f} s"}
    if until > deadline:
        until, silence = deadline, {"trouble": "late", "detail": "the time was up"}
    while waiting:
        ready = wait(list(waiting), max(0, until - time.monotonic()))
        if not ready:
            break
        for pipe in ready:
            worker = waiting.pop(pipe)
            outcome = worker.answer()
            if together and "trouble" in outcome:
                until = min(until, time.monotonic() + PARTNER_GRACE_S)
                silence = {"trouble": "late", "detail": "a partner had failed"}
            yield worker, outcome
    for worker in waiting.values():
        worker.kill()
        yield worker, silence


def dismiss(workers: Iterable[Worker]) -> None:
    """End them and wait, so that whatever runs next finds the GPUs' memory free."""
    workers = list(workers)
    for worker in workers:
        worker.kill()
    until = time.monotonic() + GRACE_S / 2
    for worker in workers:
        worker.reap(until)
