"""The one place that signals other processes. It can signal only those that we started.

A process id is ours from the fork until we reap the child; after that, the kernel may give it to anyone. So to end
what a child has left in its group, watch it with ``exit_code``, signal the group, and reap it last.
"""

from __future__ import annotations

import contextlib
import os
import signal


def to_child(pid: int, number: int = signal.SIGKILL) -> None:
    """Signal a child. Any other id is ignored, as is that of a child that has been reaped."""
    if _is_child(pid):
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def to_group(pid: int, number: int = signal.SIGKILL) -> None:
    """Signal the group that a child leads, as after ``start_new_session``. The child may have ended, if not reaped."""
    if _is_child(pid):
        with contextlib.suppress(OSError):
            os.killpg(pid, number)


def exit_code(pid: int) -> int | None:
    """Like ``Popen.poll``, but the child is not reaped."""
    try:
        ended = _peek(pid)
    except ChildProcessError:  # our parent ignores SIGCHLD, so the status is lost. Popen says 0 too.
        return 0
    if ended is None:
        return None
    return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status


def lead_group() -> None:
    """Leave the group of whoever started this process, so that ours holds only this process and what it starts."""
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)


def kill_own_group() -> None:
    """Kill this process and all that it has started since ``lead_group``. Does nothing in another's group."""
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)


def kill_marked(variable: str, value: str) -> None:
    """Kill the processes that inherited this variable from us, even if they left their group and their parent."""
    mark = f"{variable}={value}".encode()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
            if mark in environment.read().split(b"\0"):
                os.kill(int(pid), signal.SIGKILL)


def _peek(pid: int) -> os.waitid_result | None:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)


def _is_child(pid: int) -> bool:
    if not hasattr(os, "waitid"):  # a controller on macOS, where process.run signals only what it has not reaped
        return pid > 0
    try:
        _peek(pid)
    except OSError:
        return False
    return True
