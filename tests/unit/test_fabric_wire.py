"""Real agents in this process, on the loopback."""

import asyncio
import contextlib
import os

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import cluster, wire
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.agent import Agent
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.wire import HELLO, Peers

TOKEN = "the token of this run"


def run_with_agents(count, test, idle_s=30):
    async def main():
        members, agent_tasks = [], []
        for name in "abcde"[:count]:
            handle = wire.listener("127.0.0.1")
            members.append({"name": name, "address": "127.0.0.1", "port": handle.getsockname()[1], "stages": []})
            agent_tasks.append(asyncio.ensure_future(Agent({"me": members[-1], "idle_s": idle_s}, TOKEN).run(handle)))
        return await asyncio.wait_for(test(members, agent_tasks), 20)

    return asyncio.run(main())


@pytest.mark.parametrize(("token", "name"), [("that of another run", "a"), (TOKEN, "another node")])
def test_only_this_runs_peers_are_served(token, name):
    async def test(members, agent_tasks):
        with pytest.raises(wire.ERRORS):
            await wire.Caller(token).ask({**members[0], "name": name}, {"do": "quit"}, 5)
        assert await wire.Caller(TOKEN).ask(members[0], HELLO, 5) == {}
        assert not agent_tasks[0].done()

    run_with_agents(1, test)


def test_a_stray_client_is_dropped():
    async def test(members, _agent_tasks):
        with contextlib.closing(await wire.dial("127.0.0.1", members[0]["port"])) as stray:
            stray.writer.write(b"GET /metrics HTTP/1.1\r\nHost: node01\r\nAccept: text/plain\r\n\r\n")
            assert len(await stray.reader.read()) == wire.NONCE

    run_with_agents(1, test)


def test_a_coordinator_that_was_replaced_is_not_obeyed():
    async def test(members, agent_tasks):
        await wire.Caller(TOKEN, 2).ask(members[0], HELLO, 5)
        with pytest.raises(EOFError):
            await wire.Caller(TOKEN, 1).ask(members[0], {"do": "quit"}, 5)
        await wire.Caller(TOKEN, 2).ask(members[0], {"do": "quit"}, 5)
        await agent_tasks[0]

    run_with_agents(1, test)


def test_an_idle_agent_exits_and_frees_its_port():
    async def test(members, agent_tasks):
        await agent_tasks[0]
        wire.listener("127.0.0.1", members[0]["port"]).close()

    run_with_agents(1, test, idle_s=0.1)


def test_an_agent_is_reached_through_another():
    async def test(members, _agent_tasks):
        assert await wire.Caller(TOKEN).ask(members[0], HELLO, 5, via=members[1]) == {}

    run_with_agents(2, test)


@pytest.mark.parametrize("apart", "abd")
def test_the_node_that_lacks_the_mount_is_found_even_if_it_writes_first(tmp_path, monkeypatch, apart):
    class OneApart(Peers):
        def holding(self, name, request, seconds):
            folder = {"folder": str(tmp_path / ("local" if name == apart else "shared"))} if "folder" in request else {}
            return super().holding(name, {**request, **folder}, seconds)

    async def test(members, _agent_tasks):
        peers = OneApart(wire.Caller(TOKEN), members, "")
        await peers.connect()
        tried = await cluster.try_path(peers, list(peers.members), "/shared")
        await peers.stop_all()
        return tried

    monkeypatch.setattr(cluster, "APPEAR_S", 0.1)
    for name in ("local", "shared"):
        (tmp_path / name).mkdir()
    assert list(run_with_agents(4, test)["unread"]) == [apart]
    assert os.listdir(tmp_path / "local") == os.listdir(tmp_path / "shared") == []
