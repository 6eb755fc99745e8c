"""Take a snapshot within a deadline, however many reads block.

A read of a wedged GPU's sysfs file can sleep in the kernel, where no signal reaches it. So all reading happens in a
child process that we can leave behind. There, when an answer is slow, its thread is left to wait and a new one goes
through the questions again, past those that are answered or pending. Slow reads and commands thus overlap, and one
that never returns costs no other answer.
"""

from __future__ import annotations

import contextlib
import errno
import marshal
import os
import select
import threading
import time
from typing import Any, Callable

from ..._base import lifeline, process, signals
from ..._base.errors import InputError
from .reader import Reader
from .snapshot import TIMED_OUT, Snapshot

DEFAULT_TIMEOUT = 20.0
PATIENCE_S = 0.02  # how long an answer may take before the other questions go ahead
GRACE_S = 1.0  # after the deadline: for commands to be killed and reported, and again for the last pass
Questions = Callable[[Snapshot], object]


class _Superseded(BaseException):
    """Ends a thread whose answer came late: another has taken over."""


class _Recorder(Snapshot):
    def __init__(self, meta: dict[str, Any], reader: Reader, questions: Questions) -> None:
        super().__init__(meta, {}, {})
        self._reader, self._questions = reader, questions
        self._lock = threading.Lock()
        self._pending: set[str] = set()
        self._waiting_since: float | None = None
        self._thread: threading.Thread | None = None
        self._stale = True  # an answer has arrived that the last pass may not have seen

    def ask(self, kind: str, argument: str = "") -> Any:
        question = f"{kind} {argument}"
        with self._lock:
            if question in self.answers or question in self._pending:
                return self.answers.get(question)
            self._pending.add(question)
            self._waiting_since = time.monotonic()
        answer = self._fetch(kind, argument, question)
        with self._lock:
            self.answers[question] = answer
            self._pending.discard(question)
            if threading.current_thread() is not self._thread:
                self._stale = True
                raise _Superseded
            self._waiting_since = None
        return answer

    def _fetch(self, kind: str, argument: str, question: str) -> Any:
        try:
            return getattr(self._reader, kind)(argument)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                self.errors[question] = errno.errorcode.get(error.errno or 0, "EIO")
        except Exception:  # such as a name with a NUL in it. Left pending, it would look like a hung driver.
            self.errors[question] = "EINVAL"
        return None

    def _one_pass(self) -> None:
        # An error in building facts comes up again in the parent's replay, where it can be reported.
        with contextlib.suppress(_Superseded, Exception):
            self._questions(self)

    def _start_pass(self) -> threading.Thread:
        self._stale, self._waiting_since = False, None
        self._thread = thread = threading.Thread(target=self._one_pass, daemon=True)
        thread.start()
        return thread

    def record(self, deadline: float) -> bytes:
        with self._lock:
            thread = self._start_pass()
        while time.monotonic() < deadline:
            thread.join(PATIENCE_S)
            with self._lock:
                running = thread.is_alive()
                slow = self._waiting_since is not None and time.monotonic() - self._waiting_since >= PATIENCE_S
                if slow or (self._stale and not running):
                    thread = self._start_pass()
                elif not running and not self._pending:
                    break
            if not thread.is_alive():
                time.sleep(PATIENCE_S / 4)
        else:
            if thread.is_alive():  # what was never asked must not look like a missing file
                self.errors["listing ."] = TIMED_OUT
        errors = {**self.errors, **dict.fromkeys(set(self._pending), TIMED_OUT)}
        answers = {question: answer for question, answer in dict(self.answers).items() if answer is not None}
        return marshal.dumps((answers, errors))


def take(root: str, questions: Questions, timeout: float = DEFAULT_TIMEOUT) -> Snapshot:
    """Record all that ``questions`` asks about the node at ``root``."""
    if not 0 < timeout <= 3600:
        raise InputError(f"timeout is {timeout}. Give a number of seconds above 0 and up to 3600.")
    if not os.path.isdir(root):
        raise InputError(f"The root {root!r} is not a folder on this host. Give the folder that holds sys/ and proc/.")
    root = os.path.realpath(root)
    meta = {
        "root": root,
        "source": "live" if root == "/" else "files",
        "simulated": not _is_sysfs(os.path.join(root, "sys")),
        "taken_at": time.time(),
        "utc_offset_s": time.localtime().tm_gmtoff,
        "timeout": timeout,
    }
    deadline = time.monotonic() + timeout
    recorder = _Recorder(meta, Reader(root, deadline), questions)
    try:
        answers, errors = marshal.loads(in_child(lambda: recorder.record(deadline + GRACE_S), timeout + 3 * GRACE_S))
    except (EOFError, ValueError):
        answers, errors = {}, {"listing .": TIMED_OUT}
    return Snapshot(meta, answers, errors)


def in_child(work: Callable[[], bytes], timeout: float) -> bytes:
    """Run ``work`` in a child process, and return its bytes. They are cut short if it fails or takes too long."""
    ours, theirs = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            null = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):  # a stuck child must not hold the SSH session open
                os.dup2(null, descriptor)
            os.close(ours)
            lifeline.when_closed(theirs, _give_up)
            with open(theirs, "wb") as stream:
                stream.write(work())
        finally:
            os._exit(0)
    os.close(theirs)
    chunks, deadline = [], time.monotonic() + timeout
    try:
        while select.select([ours], [], [], max(0, deadline - time.monotonic()))[0]:
            chunks.append(os.read(ours, 1 << 20))
            if not chunks[-1]:
                break
    finally:
        os.close(ours)  # if we were interrupted, that tells the child to end its programs, and then itself
    signals.to_child(pid)
    threading.Thread(target=os.waitpid, args=(pid, 0), daemon=True).start()
    return b"".join(chunks)


def _give_up() -> None:
    process.end_all()
    os._exit(0)


def _is_sysfs(path: str) -> bool:
    try:
        device = os.stat(path).st_dev
        with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
            number = f"{os.major(device)}:{os.minor(device)}"
            return any(line.split()[2] == number and " - sysfs " in line for line in mounts)
    except OSError:
        return False
