"""Tests may signal only the processes that they started."""

import signal
import subprocess
import uuid

import pytest

from tests.support.processes import marked, signal_marked, wait_for


def test_only_a_process_with_the_mark_gets_the_signal():
    ours, other = uuid.uuid4().hex, uuid.uuid4().hex
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"MARK": ours}) as child:
        wait_for(lambda: marked(ours), 10)
        with pytest.raises(AssertionError, match="not one that this test started"):
            signal_marked(child.pid, signal.SIGKILL, other)
        signal_marked(child.pid, signal.SIGTERM, ours)
        assert child.wait(10) == -signal.SIGTERM
