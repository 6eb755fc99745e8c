"""A job's rendezvous port and shared folders: what the coordinator asks, and what each agent does."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import os
import pwd
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Callable

from ..._system import accounts
from . import wire
from .children import in_thread
from .wire import Channel, Message, Peers

if TYPE_CHECKING:
    from .agent import Agent

APPEAR_S = 5  # for a new file to show on another node
LIMIT_S = 40
WRITERS = 3


def _troubles(answers: dict[str, Message]) -> dict[str, str]:
    return {name: answer["trouble"] for name, answer in answers.items() if "trouble" in answer}


async def try_port(peers: Peers, names: Sequence[str]) -> Message:
    """Test that the port is free on each node, and that the others reach it on the first node where it is free."""
    answers = await peers.ask_all(names, {"do": "hold_port"}, LIMIT_S)
    taken = _troubles(answers)
    for head in (name for name in answers if name not in taken):
        async with peers.holding(head, {"do": "hold_port", "hold": True}, LIMIT_S) as held:
            if "trouble" not in held:
                request = {"do": "call_port", "head": {**peers.members[head], "port": held["port"]}}
                calls = await peers.ask_all([name for name in peers.alive(names) if name != head], request, LIMIT_S)
                if "trouble" not in await peers.ask(head, {"do": "hello"}, LIMIT_S):
                    return {"nodes": list(answers), "taken": taken, "head": head, "cut": _troubles(calls)}
    return {"nodes": list(answers), "taken": taken, "head": None, "cut": {}}


async def hold_port(agent: Agent, request: Message, channel: Channel) -> Message:
    port = agent.me["rendezvous_port"]
    # A job binds every address, so the port must be free on all of them.
    wire.listener("::" if ":" in agent.me["address"] else "0.0.0.0", port).close()
    if request.get("hold"):
        async with wire.serving(wire.listener(agent.me["address"], port), agent.serve):
            channel.send({"port": port})
            await asyncio.Event().wait()
    return {}


async def call_port(agent: Agent, request: Message, _channel: Channel) -> Message:
    return await agent.caller.ask(request["head"], {"do": "hello"}, wire.CONNECT_S)


async def try_path(peers: Peers, names: Sequence[str], path: str) -> Message:
    """Have one node write a file and all read it, and return the try with most readers.

    Several writers are tried, since the first may be the one that lacks the mount.
    """
    best: Message = {"nodes": list(names), "writer": None, "readers": []}
    best["troubles"] = _troubles(await peers.ask_all(names, {"do": "read_file", "folder": path}, LIMIT_S))
    present = [name for name in names if name not in best["troubles"]]
    tries = 0
    for writer in present:
        if tries == WRITERS or 2 * len(best["readers"]) > len(present):
            break
        if writer in best["readers"] or writer in peers.lost:
            continue
        tries += 1
        file = {"folder": path, "name": f".gpuops-{os.urandom(8).hex()}", "text": os.urandom(16).hex()}
        async with peers.holding(writer, {"do": "write_file", **file}, LIMIT_S) as written:
            if "trouble" in written:
                best["unwritten"] = f"{writer}: {written['trouble']}"
                continue
            answers = await peers.ask_all(peers.alive(present), {"do": "read_file", **file}, LIMIT_S)
        readers = [name for name, answer in answers.items() if "trouble" not in answer]
        if len(readers) > len(best["readers"]):
            best.update(writer=writer, readers=readers, unread=_troubles(answers))
    return best


def login_user() -> accounts.User | None:
    """The user who became root to start us, if any. This process takes that user's groups, since root needs none.

    Call it before any thread starts: setgroups waits for every thread, and one may be stuck on a dead mount.
    """
    try:
        user = pwd.getpwnam(accounts.connecting_user())
    except KeyError:
        return None
    if os.geteuid() != 0 or user.pw_uid == 0:
        return None
    with contextlib.suppress(OSError):  # a user namespace may forbid it
        os.setgroups(accounts.groups_of(user))
    return user


async def _as_login_user(agent: Agent, seconds: float, work: Callable[[], Any]) -> Any:
    """Do file work as the user who logged in. Jobs do not run as root, and an export with root_squash refuses root."""

    def run() -> Any:
        if user := agent.login_user:
            libc = ctypes.CDLL(None)  # unlike os.seteuid, these two change only this thread, which ends with the work
            libc.setfsgid(ctypes.c_uint(user.pw_gid))
            libc.setfsuid(ctypes.c_uint(user.pw_uid))
        return work()

    return await asyncio.wait_for(in_thread(run), seconds)


async def write_file(agent: Agent, request: Message, channel: Channel) -> Message:
    path = os.path.join(request["folder"], request["name"])

    def write() -> None:
        with open(path, "xb") as stream:
            os.fchmod(stream.fileno(), 0o644)
            stream.write(request["text"].encode())
            stream.flush()
            os.fsync(stream.fileno())

    try:
        await _as_login_user(agent, LIMIT_S / 2, write)
        channel.send({})
        await asyncio.Event().wait()
    finally:
        with contextlib.suppress(*wire.ERRORS):
            await _as_login_user(agent, APPEAR_S, lambda: os.unlink(path))
    return {}


async def read_file(agent: Agent, request: Message, _channel: Channel) -> Message:
    """Wait for the file to appear with its text. With no ``name``, only test that the folder exists."""

    def read() -> Message:
        deadline = time.monotonic() + APPEAR_S
        while True:
            os.close(os.open(request["folder"], os.O_DIRECTORY))  # which makes NFS look at the server again
            if "name" not in request:
                return {}
            path = os.path.join(request["folder"], request["name"])
            with contextlib.suppress(FileNotFoundError), open(path, "rb") as stream:
                if stream.read(100) == request["text"].encode():
                    return {}
            if time.monotonic() > deadline:
                return {"trouble": f"it did not appear in {APPEAR_S} s"}
            time.sleep(0.2)

    return dict(await _as_login_user(agent, LIMIT_S / 2, read))
