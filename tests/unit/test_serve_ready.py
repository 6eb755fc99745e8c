"""When a vLLM server counts as ready. A stand-in serves real HTTP on loopback, and systemd is mocked."""

import threading
from http.server import ThreadingHTTPServer

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import ready
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm.release import Release

from tests.support.serving.vllm_stand_in import Handler


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    monkeypatch.setattr(ready, "POLL_S", 0.01)
    monkeypatch.setattr(ready, "log", lambda *_: "loading")
    monkeypatch.setattr(ready, "status", lambda _name: {"ActiveState": "active", "MainPID": "7"})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as found:
        found.names, found.generate = ["lab/a"], lambda *_: ("Paris", 5, 1)
        found.release = Release("a", "", None, "127.0.0.1", found.server_port, "lab/a", 1, "", None, None)
        threading.Thread(target=found.serve_forever, args=[0.01], daemon=True).start()
        yield found
        found.shutdown()


def loading(monkeypatch):
    monkeypatch.setattr(Handler, "do_GET", lambda self: self.answer(503, {}))


def test_the_wait_reports_progress_until_there_is_a_completion(server, monkeypatch):
    answer, lines = Handler.do_GET, []
    loading(monkeypatch)

    def report(line):
        lines.append(line)
        monkeypatch.setattr(Handler, "do_GET", answer)

    assert ready.wait(server.release, 0, 600, report) == "Paris"
    assert [line.endswith("s): loading") for line in lines] == [True]


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"served_name": "lab/b"}, "and not lab/b"), ({"api_key": "unchecked"}, "answers without the API key")],
)
def test_a_server_with_another_model_or_no_key_check_is_not_ready(server, changes, words):
    with pytest.raises(ready.NotServingError, match=words):
        ready.wait(server.release._replace(**changes), 0, 600, print)


def test_the_wait_has_a_deadline(server, monkeypatch):
    loading(monkeypatch)
    with pytest.raises(ready.NotServingError, match="raise vllm_start_timeout") as raised:
        ready.wait(server.release, 0, 0.05, print)
    assert raised.value.log == "loading"


def test_a_restart_by_systemd_between_two_polls_counts_as_a_crash(server, monkeypatch):
    pids = iter(["7", "7", "8"])
    loading(monkeypatch)
    monkeypatch.setattr(ready, "status", lambda _name: {"ActiveState": "active", "MainPID": next(pids)})
    with pytest.raises(ready.NotServingError, match="It died after"):
        ready.wait(server.release, 0, 600, print)
