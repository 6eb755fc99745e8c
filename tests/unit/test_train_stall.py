"""When a silent job counts as hung, and which rank is named."""

import os
import signal
import socket
import subprocess
import sys
import uuid

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rccl_status import laggards
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import attempts, ranks, stall
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.runs import Run

from tests.support.captures import capture
from tests.support.processes import wait_for

STEP = b"step: 7 loss: 2.5\n"
# In the wording of NCCL's src/ras/client_support.cc. No capture has one.
MISMATCH = "#0-0 (78db) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n{}\n"
ON = "-- GPU {0} managed by process 10{0} on node 10.0.0.2\n"
# A rank that answers on RCCL's port as RCCL does, with its standard input.
RANK = """
import os, socket, sys
report, server = sys.stdin.buffer.read(), socket.socket(fileno=int(sys.argv[1]))
while True:
    with server.accept()[0] as client:
        client.sendall(report if client.recv(99).lower() == b"verbose status\\n" else b"ERROR: Unknown command\\n")
"""


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(stall.time, "monotonic", lambda: now[0])
    return now


def is_hung(watch, others=()):
    """Whether the job is hung, once the watch has finished examining its own node."""
    before = set(stall.threading.enumerate())
    watch.is_hung(others)
    for thread in set(stall.threading.enumerate()) - before:
        thread.join()
    return watch.is_hung(others)


@pytest.mark.parametrize(
    ("limit", "output", "silence", "reports", "stops"),
    [
        (60, STEP, 59, False, False),
        (60, STEP, 61, True, True),
        (None, STEP, 1799, False, False),
        (None, STEP, 9999, True, False),
        (0, STEP, 9999, False, False),
        (60, b"compiling\n", 1799, False, False),
        (60, b"compiling\n", 1801, True, True),
    ],
)
def test_only_an_explicit_limit_stops_a_job_and_start_up_may_take_longer(clock, limit, output, silence, reports, stops):
    watch = stall.StallWatch(limit, dict)
    watch.hear(output)
    clock[0] = silence
    assert (is_hung(watch), bool(watch.stall)) == (stops, reports)


def test_the_default_limit_grows_after_a_long_checkpoint_and_output_clears_the_stall(clock):
    watch = stall.StallWatch(None, dict)
    watch.hear(STEP)
    for clock[0], is_reported in ((2000, True), (7000, False)):
        is_hung(watch)
        assert bool(watch.stall) == is_reported
        watch.hear(b"saved\n")
        assert not watch.stall


def test_output_on_one_node_counts_for_all_but_exchanged_messages_do_not(clock):
    talker, quiet = stall.StallWatch(60, dict), stall.StallWatch(60, dict)
    for clock[0] in range(1, 200):
        if clock[0] < 100:
            talker.hear(STEP)
        told = talker.news(), quiet.news()
        clock[0] += 0.3  # on the wire
        quiet.merge(told[0])
        talker.merge(told[1])
        if clock[0] < 155:
            assert not is_hung(quiet)
    assert quiet.last[0] == 7
    assert not is_hung(talker, [{"examined": False}])
    assert is_hung(quiet)
    assert is_hung(talker, [quiet.news()])
    clock[0] = 400
    assert is_hung(talker, [{"examined": False}])


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("healthy", []),
        ("degraded", [("192.0.2.77", 3467978, "6")]),
        ("degraded_2node", [("192.0.2.180", 3534512, "3")]),
    ],
)
def test_lagging_ranks_are_read_from_rccls_status_reports(name, found):
    text = capture(f"rccl-status/{name}.txt").read_text()
    assert [(each["address"], each["pid"], each["gpu"]) for each in laggards(text)] == found


@pytest.mark.parametrize(
    ("lines", "pids"),
    [
        (f"  7 ranks have launched up to operation 64\n  Rank 7 has launched up to operation 9 {ON.format(3)}", [103]),
        (f"  7 ranks have launched up to operation 64\n  Rank 7 has launched up to operation 65 {ON.format(3)}", []),
        (f"  6 ranks have launched up to operation 1\n  Rank 0 has not launched any operations {ON.format(0)}", [100]),
        (
            "  6 ranks have launched up to operation 5\n  2 ranks have launched up to operation 4\n"
            f"  Rank 1 {ON.format(1)}  Rank 2 {ON.format(2)}",
            [101, 102],
        ),
    ],
)
def test_the_ranks_with_the_fewest_operations_are_behind(lines, pids):
    assert [each["pid"] for each in laggards(MISMATCH.format(lines))] == pids


def test_a_node_names_its_stopped_rank_and_asks_only_its_own_jobs_port(tmp_path):
    report, mark = capture("rccl-status/degraded_2node.txt").read_bytes(), uuid.uuid4().hex
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {"JOB": mark, "NCCL_RAS_ADDR": f"localhost:{server.getsockname()[1]}", "LOCAL_RANK": "0"}
        run = Run(tmp_path, 1)
        run.claim({"sign": f"JOB={mark}"})
        children = [subprocess.Popen(["/bin/sleep", "60"], env={**env, "RANK": "9"})]
        try:
            assert ranks.examine(run)["suspects"] == []
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
            server.setblocking(True)
            argv, fds = [sys.executable, "-c", RANK, str(server.fileno())], [server.fileno()]
            children.append(subprocess.Popen(argv, env={**env, "RANK": "8"}, stdin=subprocess.PIPE, pass_fds=fds))
            children[1].stdin.write(report)
            children[1].stdin.close()
            os.kill(children[0].pid, signal.SIGSTOP)
            wait_for(lambda: ranks.stat_fields(children[0].pid)[0] == "T", 30)
            found = ranks.examine(run)
        finally:
            for child in children:
                child.kill()
                child.wait()
    assert [(each["sign"], each["pid"], each.get("rank")) for each in found["suspects"]] == [
        ("stopped", children[0].pid, 9),
        ("missing", 3534512, None),
    ]
    stacks = (tmp_path / "1.stacks").read_text()
    assert f"== pid {children[0].pid}, rank 9\nthread {children[0].pid} (sleep): T" in stacks
    assert report.decode() in stacks


def hang(*suspects):
    nodes = {
        f"n{at}": {"suspects": own, "addresses": ["172.17.0.1", f"10.0.0.{at}"], "ranks": {"103": 8 * at + 3}}
        for at, own in enumerate(suspects)
    }
    return attempts.stall_of([{"stall": {"allowed_s": 60, "nodes": nodes}}], len(nodes))


def test_the_most_reliable_sign_blames_its_node_unless_all_nodes_show_it():
    behind = {"sign": "behind", "address": "10.0.0.1", "pid": 103, "gpu": "3"}
    blocked = {"sign": "blocked", "pid": 5, "rank": 0}
    assert hang([behind], [behind]).blamed == {
        "n1": "Rank 11 on n1 (pid 103) has launched fewer collectives than the rest."
    }
    assert list(hang([behind, blocked], []).blamed) == ["n0"]
    assert hang([blocked], [blocked]).blamed == hang([{**behind, "address": "172.17.0.1"}], []).blamed == {}
    assert "No rank stands out" in hang([], []).summary
