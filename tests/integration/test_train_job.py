"""The supervisors of a job, through the module alone: real processes that meet on the loopback."""

import json
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.runs import process_identity
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.supervisor import MAX_LINE, Log
from hypothesis import given
from hypothesis import strategies as st

from tests.support.ansible import module
from tests.support.processes import signal_marked, wait_for

# Like torchrun, it has a worker in a session of its own. Both ignore SIGTERM.
STUBBORN = "trap '' TERM; setsid sleep 600 & echo $! > $0.pid; wait"


class Job:
    def __init__(self, folder, *names):
        self.folder, self.names, self.id, self.port = folder, list(names), uuid.uuid4().hex, None

    def call(self, host, **arguments):
        return module("train_job", {"TEST_MARK": self.id}, job="job", directory=self.folder, host=host, **arguments)

    def start(self, host, script=STUBBORN, patience=300, key="the shared key", **more):
        launch = {"argv": ["sh", "-c", script, host], "env": {}, "cwd": self.folder, "mark": f"{self.id}-{host}"}
        launch.update(address="127.0.0.1", patience=patience, **{"grace_s": 0.2, **more})
        record = {"id": self.id, "number": 1, "supervised": self.names}
        result = self.call(host, record=record, launch=launch, key=key, port=self.port)
        self.port = self.port or (result.get("status") or {}).get("port")
        return result

    def worker(self, host):
        path = self.folder / f"{host}.pid"
        wait_for(lambda: path.exists() and path.read_text(), 120)
        return int(path.read_text())

    def end(self, host):
        status = self.call(host, wait=120)["status"]
        return status["state"], status["why"]

    def stop(self, host):
        return self.call(host, stop={"id": None, "state": "stopped", "why": ""})


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path, "a", "b")
    yield job
    for path in tmp_path.glob("job/nodes/*"):
        job.stop(path.name)


def test_one_failure_ends_even_workers_that_would_hang_for_ever(job):
    job.names.append("c")
    job.start("a")
    job.start("b")
    workers = [job.worker("a"), job.worker("b")]
    job.start("c", "exit 3")
    assert [job.end(name) for name in "abc"] == [("halted", "c failed."), ("halted", "c failed."), ("failed", "")]
    wait_for(lambda: not any(map(process_identity, workers)), 60)


def test_neither_a_finished_node_nor_an_unauthenticated_peer_stops_the_job(job):
    job.start("a")
    for words in (b'["halt", "stopped", ""]\n', b'["hello", 1, "guess"]\n["halt", "stopped", ""]\n', b"\xff" * 9000):
        with socket.create_connection(("127.0.0.1", job.port)) as stranger:
            stranger.sendall(words)
    job.start("b", "true")
    assert job.end("b") == ("succeeded", "")
    status = job.call("a", wait=1)["status"]
    assert (status["state"], status.get("ending")) == ("running", None)


def test_a_killed_supervisor_is_noticed_and_stop_clears_what_it_left(job):
    job.start("a")
    pid, worker = job.start("b")["status"]["pid"], job.worker("b")
    signal_marked(pid, signal.SIGKILL, job.id)
    assert job.end("b")[0] == "lost"
    assert job.stop("b")["changed"]
    wait_for(lambda: not process_identity(worker), 60)
    assert job.end("a") == ("halted", "The connection to b broke.")


def test_a_node_that_never_joins_ends_the_job(job):
    job.start("a", patience=0.5)
    assert job.end("a") == ("failed", "b did not join in 0.5 s.")
    assert "b could not reach a at 127.0.0.1" in job.start("b")["status"]["why"]


def test_only_one_of_several_concurrent_starts_runs_the_job(job):
    job.names.remove("b")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: job.start("a", "echo once >> starts"), range(3)))
    assert sorted(bool(result.get("failed")) for result in results) == [False, True, True]
    assert (job.end("a")[0], (job.folder / "starts").read_text()) == ("succeeded", "once\n")
    assert {path.stat().st_mode & 0o077 for path in job.folder.glob("job/nodes/a/*")} == {0}


def test_a_command_that_cannot_start_says_so(job):
    job.names.remove("b")
    job.start("a", argv=["/absent"])
    assert "could not be started on a" in job.end("a")[1]


def test_a_node_whose_peer_is_silent_stops_its_worker_despite_a_long_grace_period(job):
    pid = job.start("a", patience=3)["status"]["pid"]
    job.start("b", patience=3, grace_s=600)
    worker = job.worker("b")
    signal_marked(pid, signal.SIGSTOP, job.id)
    try:
        assert job.end("b") == ("halted", "a was silent for 3 s.")
        wait_for(lambda: not process_identity(worker), 60)
    finally:
        signal_marked(pid, signal.SIGCONT, job.id)


def test_a_stop_between_two_attempts_keeps_the_second_from_starting(job):
    job.names.remove("b")
    record = {"id": job.id, "number": 1, "supervised": ["a"], "restarts": 1}
    job.call("a", record=record, launch={"argv": ["false"], "env": {}, "cwd": "/", "patience": 5}, wait=60)
    assert job.stop("a")["changed"]
    assert "just stopped" in job.call("a", record={**record, "number": 2, "attempts": [{}]})["msg"]


@pytest.mark.parametrize("secret", ["back\\slash", 'it\'s "both"', "pässword\\'"])
def test_a_secret_is_redacted_however_python_prints_it(tmp_path, secret):
    forms = [repr(secret), ascii(secret), repr(secret.encode()), json.dumps(secret), repr([repr(secret)])]
    forms.append(repr(f'"{secret}'))
    assert Log(tmp_path / "log", [secret]).add("\n".join([*forms, ""]).encode()).count(b"[removed]") == len(forms)


@given(st.integers(0, 12), st.sampled_from([0, MAX_LINE - 4, MAX_LINE + 1]))
def test_a_secret_is_redacted_wherever_the_output_is_split(tmp_path_factory, cut, padding):
    path = tmp_path_factory.mktemp("log") / "log"
    log = Log(path, ["hf_a_secret"])
    for piece in (b"x" * padding + b"hf_a_secret!"[:cut], b"hf_a_secret!"[cut:]):
        if piece:
            log.add(piece)
    log.add(b"")
    assert path.read_bytes() == b"x" * padding + b"[removed]!"
