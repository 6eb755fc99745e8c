"""How long a supervisor waits for a silent peer, with a fake clock."""

import select

from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import link


def exchange(end):
    return end.exchange(select.select(end.descriptors(), [], [], 60)[0])


def test_a_silent_peer_halts_the_job_only_after_the_timeout(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(link.time, "monotonic", lambda: clock[0])
    first, second = (link.Link(["a", "b"], rank, "key", 300) for rank in (0, 1))
    second.connect("127.0.0.1", first.listen("127.0.0.1"))
    assert (exchange(first), exchange(first)) == (None, None)
    clock[0] = 200
    assert (second.exchange([]), exchange(first)) == (None, None)
    clock[0] = 499
    assert first.exchange([]) is None
    clock[0] = 501
    assert first.exchange([]) == link.Halt("halted", "b was silent for 300 s.")
    for end in (first, second):
        end.close(None)
