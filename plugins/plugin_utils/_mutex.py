"""Take turns with other processes on the controller."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def mutex(folder: Path, wait_s: float) -> Iterator[bool]:
    """Hold ``folder`` for the block, which is told False if someone else still had it after ``wait_s``."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield _acquire(descriptor, time.monotonic() + wait_s)
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, deadline: float) -> bool:
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
            continue
        except OSError:
            pass  # a file system without locks, such as Lustre mounted noflock: there is no turn to wait for
        return True
