"""Forked processes that touch the GPUs for the runner. One that hangs or crashes takes no other with it."""

from __future__ import annotations

import math
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Callable

from ...._base import signals
from .supervisor import GRACE_S, describe_exit, set_alarm

# {"value": ...}, or {"trouble": KIND, "detail": text}. The kinds: hung, crashed and error count against the device;
# unable (no memory, or a library that lacks something) and late (the time was up, or a partner failed) prove
# nothing about it.
Outcome = dict[str, Any]

PARTNER_GRACE_S = 2
LOG_CHARACTERS = 240


class UnableError(Exception):
    """The work cannot be done here, for a reason that is not the device's fault."""


class PartnerError(Exception):
    """Another rank has failed, and this one only reports the effect."""


class Worker:
    """Runs one function at a time. The parent must not have used a GPU: that state does not survive a fork."""

    def __init__(self, deadline: float) -> None:
        self.pipe, theirs = Pipe()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self.alive = True
        self._log_start = 0  # how much of its log is from before its present function
        self.pid = os.fork()
        if self.pid == 0:
            try:
                set_alarm(deadline)
                self.pipe.close()
                os.dup2(self.log.fileno(), 1)
                os.dup2(self.log.fileno(), 2)
                _serve(theirs)
            finally:
                os._exit(1)
        theirs.close()

    def start(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._log_start = os.fstat(self.log.fileno()).st_size
        try:
            self.pipe.send((function, arguments))
        except OSError:
            self.kill()  # it has died already, which reading its answer will show

    def answer(self) -> Outcome:
        try:
            outcome: Outcome = self.pipe.recv()
        except (EOFError, OSError):
            self.kill()
            return self.with_log({"trouble": "crashed", "detail": self.reap(time.monotonic() + 2) or "no status"})
        if outcome.get("trouble") == "error":
            self.kill()  # after a fault the runtime refuses all further work
        return self.with_log(outcome) if "trouble" in outcome else outcome

    def with_log(self, outcome: Outcome) -> Outcome:
        """Add what the libraries printed, which is where RCCL gives its reasons."""
        size = os.fstat(self.log.fileno()).st_size
        start = max(self._log_start, size - (16 << 10))
        lines = os.pread(self.log.fileno(), size - start, start).decode("utf-8", "replace").splitlines()
        kept = (re.sub(r".*(?=NCCL (WARN|ERROR))", "", line, count=1) for line in lines if "NCCL INFO" not in line)
        output = " ".join(" ".join(dict.fromkeys(kept)).split())
        if len(output) > 2 * LOG_CHARACTERS:  # RCCL ends with the cause, and rocBLAS begins with it
            output = f"{output[:LOG_CHARACTERS]} ... {output[-LOG_CHARACTERS:]}"
        return {**outcome, "detail": f"{outcome['detail'].rstrip('.')}: {output}"} if output else outcome

    def kill(self) -> None:
        signals.to_child(self.pid)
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
        except PartnerError as error:
            outcome = {"trouble": "late", "detail": str(error)}
        except Exception as error:
            outcome = {"trouble": "error" if _is_fault(error) else "unable", "detail": first_line(error)}
        pipe.send(outcome)


def _is_fault(error: Exception) -> bool:
    """The runtimes report faults as RuntimeError. Anything else is unsupported, or differs between releases."""
    unsupported = isinstance(error, NotImplementedError) or "out of memory" in str(error).lower()
    return isinstance(error, RuntimeError) and not unsupported


def first_line(error: Exception) -> str:
    name = type(error).__name__
    kind = "" if name == "RuntimeError" or isinstance(error, UnableError) else f"{name}: "
    return f"{kind}{str(error).strip()}".splitlines()[0][:300]


def collect(
    workers: Iterable[Worker], limit: float, deadline: float, together: bool = False, starting: bool = False
) -> Iterator[tuple[Worker, Outcome]]:
    """Yield each worker's outcome as it arrives.

    With ``together`` the workers depend on each other, so trouble in one ends them all. With ``starting`` the limit
    counts from the first answer, since a cold start delays them all equally.
    """

    def from_now(seconds: float) -> tuple[float, Outcome]:
        if time.monotonic() + seconds > deadline:
            return deadline, {"trouble": "late", "detail": "the time was up"}
        return time.monotonic() + seconds, {"trouble": "hung", "detail": f"no answer in {seconds:.0f} s"}

    waiting: dict[Any, Worker] = {worker.pipe: worker for worker in workers}
    until, no_answer = from_now(math.inf if starting else limit)
    while waiting:
        ready = wait(list(waiting), max(0, until - time.monotonic()))
        if not ready:
            break
        for pipe in ready:
            worker = waiting.pop(pipe)
            outcome = worker.answer()
            if starting:
                (until, no_answer), starting = from_now(limit), False
            if together and "trouble" in outcome:
                until = min(until, time.monotonic() + PARTNER_GRACE_S)
                no_answer = {"trouble": "late", "detail": "a partner had failed"}
            yield worker, outcome
    for worker in waiting.values():
        worker.kill()
        yield worker, worker.with_log(no_answer)


def stop_all(workers: Iterable[Worker]) -> None:
    """End them and wait, so that whatever runs next finds the GPUs' memory free."""
    workers = list(workers)
    for worker in workers:
        worker.kill()
    until = time.monotonic() + GRACE_S / 2
    for worker in workers:
        worker.reap(until)
