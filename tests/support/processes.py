"""Find, signal and wait for the processes that a test started, by a mark in their environment."""

import os
import time
from pathlib import Path


def marked(mark):
    """The processes that have this mark in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [int(path.parent.name)] if mark.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


def signal_marked(pid, number, mark):
    """Signal a process only if it has the mark. A looked-up id may not be ours: an orphan's parent is init."""
    assert pid in marked(mark), f"process {pid} is not one that this test started"
    os.kill(pid, number)


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {seconds} s"
        time.sleep(0.1)
