"""End a module, and the programs that it runs, once nobody waits for its result, as after Ctrl-C on the controller.

This is for modules that only measure. One that installs should finish: half a package is worse than a late one.
"""

import os
import select
import signal
import threading
from typing import Any, Callable

from . import process


def when_closed(descriptor: int, act: Callable[[], object]) -> None:
    """Call ``act``, in a thread, when the reader of this pipe or socket has gone."""

    def watch() -> None:
        poll = select.poll()
        poll.register(descriptor, 0)
        if not poll.poll()[0][1] & select.POLLNVAL:
            act()

    threading.Thread(target=watch, daemon=True).start()


def end_with_connection() -> None:
    """Exit when the SSH connection closes. Without a terminal, SSH sends no signal: it only closes our output."""

    def leave(number: int, _frame: Any) -> None:
        process.end_all()
        raise SystemExit(128 + number)

    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, leave)
    when_closed(1, lambda: os.kill(os.getpid(), signal.SIGHUP))
