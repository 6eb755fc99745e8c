"""Signals reach only processes that we started. A call that could hit another process is recorded and not made."""

import asyncio
import os
import signal
import subprocess
import sys
import time
import uuid

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import signals
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import children
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels import launch as kernels
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.workers import Worker
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.request import Request
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.link import Link
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.runs import Run
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.supervisor import Supervisor

from tests.support.ansible import CHECKOUT
from tests.support.processes import marked, wait_for

LEAVES_A_CHILD = "trap '' TERM; sleep 30 >/dev/null 2>&1 & exit 3"
# Its worker is in another session, so it outlives a signal to the group, like one that the driver is slow to release.
SLOW_TO_DIE = """#!/bin/sh
exec 3<&0
setsid sh -c 'echo "$0"; cat >/dev/null; sleep 1; touch "$1"' 'gpuops-kernels {"event": "step"}' "$0.ended" <&3 &
wait
"""


@pytest.fixture
def mark():
    return uuid.uuid4().hex


@pytest.fixture
def recorded(monkeypatch):
    calls = []
    for name in ("kill", "killpg"):
        monkeypatch.setattr(os, name, lambda *arguments: calls.append(arguments))
    return calls


@pytest.fixture
def late_signals(monkeypatch):
    """Records, and does not send, each signal to a group whose leader was reaped. Other signals are sent."""
    late, real = [], os.killpg
    monkeypatch.setattr(
        os, "killpg", lambda pid, number: real(pid, number) if os.path.exists(f"/proc/{pid}") else late.append(pid)
    )
    return late


def test_only_a_child_that_is_not_reaped_is_signalled(recorded):
    reaped = subprocess.Popen(["true"], start_new_session=True)
    reaped.wait(30)
    for pid in (0, -1, 1, os.getpid(), os.getppid(), reaped.pid, -reaped.pid):
        signals.to_child(pid)
        signals.to_group(pid)
    assert recorded == []


def test_a_group_can_be_killed_after_its_leader_has_exited(mark):
    child = subprocess.Popen(["sh", "-c", LEAVES_A_CHILD], env={**os.environ, "MARK": mark}, start_new_session=True)
    wait_for(lambda: signals.exit_code(child.pid) == 3 and marked(mark), 30)
    signals.to_group(child.pid)
    wait_for(lambda: not marked(mark), 10)
    assert child.wait(30) == 3


def test_a_mark_must_match_exactly(mark):
    ours, other = (subprocess.Popen(["sleep", "30"], env={**os.environ, "MARK": each}) for each in (mark, f"{mark}2"))
    wait_for(lambda: len(marked(mark)) == 2, 30)
    signals.kill_marked("MARK", mark)
    signals.to_child(other.pid, signal.SIGTERM)
    wait_for(lambda: signals.exit_code(other.pid) == -signal.SIGTERM, 30)
    assert (ours.wait(30), other.wait(30)) == (-signal.SIGKILL, -signal.SIGTERM)


@pytest.mark.parametrize(("first", "status"), [("signals.lead_group()", "137"), ("", "0")])
def test_a_program_never_kills_the_group_of_whoever_started_it(first, status):
    code = f"import {signals.__name__} as signals\n{first}\nsignals.kill_own_group()"
    argv, env = (
        ["sh", "-c", '"$@"; echo $?', "sh", sys.executable, "-c", code],
        {"PYTHONPATH": CHECKOUT / "collections"},
    )
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60, start_new_session=True)
    assert done.stdout.strip() == status


def test_a_worker_that_was_reaped_is_not_signalled(recorded):
    worker = Worker(time.monotonic() + 30)
    worker.start(os._exit, 0)
    assert worker.reap(time.monotonic() + 30) == "status 0"
    worker.kill()
    assert recorded == []


def test_an_agent_kills_leftover_processes_before_it_reaps_their_leader(late_signals, mark):
    async def run():
        async with children.running(children.Environment({"MARK": mark}), ["sh", "-c", LEAVES_A_CHILD], True) as child:
            await asyncio.wait_for(child.wait(), 30)
            return child.exit_code()

    assert (asyncio.run(run()), late_signals) == (3, [])
    wait_for(lambda: not marked(mark), 10)


def test_an_agent_gives_a_daemon_under_a_shell_time_to_end_its_ranks(tmp_path):
    daemon = f"trap 'sleep 0.3; touch {tmp_path}/ended; exit' TERM; sleep 30 & echo ready; wait"

    async def run():
        async with children.running(children.Environment({}), ["sh", "-c", 'sh -c "$0"; true', daemon]) as child:
            await asyncio.wait_for(child.stdout.readline(), 30)

    asyncio.run(run())
    assert (tmp_path / "ended").exists()


def test_a_jobs_supervisor_kills_leftover_processes_before_it_reaps_their_leader(late_signals, mark, tmp_path):
    run, launch = Run(tmp_path, 1), {"argv": ["sh", "-c", LEAVES_A_CHILD], "env": {"MARK": mark}, "cwd": str(tmp_path)}
    Supervisor(run, launch, {}, Link(["a"], 0, "", 0)).work()
    assert (run.status()["exit"], late_signals) == (3, [])
    wait_for(lambda: not marked(mark), 10)


def test_interrupted_kernels_have_exited_before_the_caller_continues(tmp_path, monkeypatch):
    """As when an idle test gives way to a job."""
    monkeypatch.setattr(kernels, "DYING_S", 60)
    (tmp_path / "python").write_text(SLOW_TO_DIE)
    (tmp_path / "python").chmod(0o755)
    events = kernels.events(Request(python=str(tmp_path / "python")), {"seconds": 60})
    assert next(events) == {"event": "step"}
    events.close()
    assert (tmp_path / "python.ended").exists()
