"""Under --become, the shared folders are tried as the user who logged in."""

import asyncio
import os
import pwd
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import cluster
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.agent import Agent

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
USER, TEAM = pwd.getpwnam("daemon"), 61234


@pytest.fixture
def folder(monkeypatch):
    """A folder that the user may use only as a member of a team, as is usual on a shared disk."""
    groups = os.getgroups()
    monkeypatch.setenv("SUDO_USER", USER.pw_name)
    monkeypatch.setattr(os, "getgrouplist", lambda _name, gid: [gid, TEAM])
    with tempfile.TemporaryDirectory(dir="/tmp") as path:  # others cannot reach pytest's folders
        os.chown(path, 0, TEAM)
        os.chmod(path, 0o770)
        yield Path(path)
    os.setgroups(groups)


def new_agent():
    return Agent({"me": {"stages": ["shared"]}}, "token")


def test_the_probe_file_belongs_to_the_login_user_and_is_removed(folder):
    request = {"folder": str(folder), "name": "probe", "text": "abc"}

    async def run():
        agent, written = new_agent(), asyncio.Event()
        channel = SimpleNamespace(send=lambda _answer: written.set())
        writing = asyncio.ensure_future(cluster.write_file(agent, request, channel))
        await asyncio.wait_for(written.wait(), 30)
        seen = (folder / "probe").stat().st_uid, await cluster.read_file(agent, request, channel)
        writing.cancel()
        await asyncio.wait([writing], timeout=30)
        return seen

    assert asyncio.run(run()) == (USER.pw_uid, {})
    assert list(folder.iterdir()) == []
    (folder / "ours").touch()
    assert (folder / "ours").stat().st_uid == 0


def test_a_folder_that_only_root_can_read_is_not_shared(folder):
    async def run():
        return await cluster.read_file(new_agent(), {"folder": str(folder)}, None)

    folder.chmod(0o700)
    with pytest.raises(PermissionError):
        asyncio.run(run())
