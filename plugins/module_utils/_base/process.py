"""Run programs and wait for conditions, with deadlines that hold even when a program is stuck in a driver call."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import IO, Callable, NamedTuple, TypeVar

from . import signals

T = TypeVar("T")

MAX_OUTPUT_BYTES = 16 << 20
_running: set[int] = set()


class Result(NamedTuple):
    rc: int | None  # None after a time-out; 127 when the program could not start
    stdout: str
    stderr: str

    @property
    def timed_out(self) -> bool:
        return self.rc is None


def run(
    argv: Sequence[str],
    timeout: float,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    log: str | None = None,
) -> Result:
    """Run ``argv`` with no shell; ``env`` adds to our own. Only the end of a long output is kept.

    The file ``log`` gets all of both streams as they come, and ``stdout`` is then the end of that file.
    """
    # Files, not pipes: a process that cannot be killed, or its orphan, would hold a pipe open for ever.
    with tempfile.TemporaryFile() as given, _output(log) as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        try:
            child = subprocess.Popen(
                argv, stdin=given, stdout=out, stderr=out if log else err, cwd=cwd, start_new_session=True,
                env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
            )  # fmt: skip
        except OSError as error:
            return Result(127, "", f"{argv[0]}: {error.strerror}")
        rc = None
        _running.add(child.pid)
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                rc = child.wait(timeout)
        finally:
            _running.discard(child.pid)
            if rc is None:
                signals.to_group(child.pid)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(0.5)
        return Result(rc, _tail(out), _tail(err))


def poll(attempt: Callable[[], T], timeout: float, interval: float, until: Callable[[T], object] = bool) -> T:
    """Call ``attempt`` until its result satisfies ``until`` or ``timeout`` has passed, and return the last result.

    It is called at least once, and once more at the deadline.
    """
    deadline = time.monotonic() + timeout
    while True:
        result = attempt()
        remaining = deadline - time.monotonic()
        if until(result) or remaining <= 0:
            return result
        time.sleep(min(interval, remaining))


def is_alive(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return False
    return True


def end_all() -> None:
    """End the programs that any thread is waiting for."""
    for pid in _running.copy():
        signals.to_group(pid)


def _output(log: str | None) -> IO[bytes]:
    return open(log, "w+b") if log else tempfile.TemporaryFile()


def _tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
    return stream.read(MAX_OUTPUT_BYTES).decode("utf-8", "replace")
