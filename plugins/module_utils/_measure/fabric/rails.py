"""RDMA writes between the matching ports of two nodes, with perftest's ib_write_bw."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._base import process
from ..._catalog.perftest import PROGRAM
from ..._parse.perftest import read_rows
from . import children, wire
from .wire import Channel, Member, Message

if TYPE_CHECKING:
    from .agent import Agent

SECONDS, LIMIT_S = 2, 30
NOTHING_COUNTED = f"the ports connected, but are too slow for {PROGRAM} to count a write in {SECONDS} s"
Rail = Mapping[str, Any]


def of_node(ports: Sequence[Mapping[str, Any]], env: Mapping[str, str]) -> list[Rail]:
    """The fabric's ports in the order of their names, with the GID index and the class that a job would use."""
    found = []
    for port in (port for port in ports if port["fabric"]):
        usable = [gid for gid in port["gids"] or () if gid["version"] == 2]
        usable.sort(key=lambda gid: ("ipv4", "ipv6", "link-local").index(gid["kind"]))
        stated = env.get("NCCL_IB_GID_INDEX", "")
        gid = int(stated) if stated.isdecimal() else usable[0]["slot"] if usable else None
        own = {name: port[name] for name in ("device", "port", "link_layer", "rate_gbit_s")}
        own.update(tclass=_number(env.get("NCCL_IB_TC", ""), 255), sl=_number(env.get("NCCL_IB_SL", ""), 15))
        found.append({**own, "active": port["state"] == "ACTIVE", "gid": gid if port["gids"] else None})
    return sorted(found, key=lambda rail: (re.sub(r"\d+", lambda n: n[0].zfill(9), rail["device"]), rail["port"]))


def _number(text: str, most: int) -> int | None:
    """A number as RCCL reads it, with strtoll, or None if RCCL would not use it."""
    try:
        value = int(text, 8 if re.fullmatch(r"0\d+", text) else 0)
    except ValueError:
        return None
    return value if 0 <= value <= most else None


def match(members: Sequence[Member]) -> list[dict[str, Rail]]:
    """For each rail, each node's port on it.

    The nth ports match if the nodes have as many ports, of one kind and speed.
    """
    rails: dict[tuple[Any, ...], dict[str, Rail]] = {}
    for member in (member for member in members if member["perftest"]):
        top = max((rail["rate_gbit_s"] or 0 for rail in member["rails"]), default=0)
        for place, rail in enumerate(member["rails"]):
            if rail["active"]:
                rails.setdefault((len(member["rails"]), rail["link_layer"], top, place), {})[member["name"]] = rail
    return [ports for ports in rails.values() if len(ports) > 1]


def flags(rail: Rail, port: int) -> list[str]:
    """perftest's flags. It writes in both directions at once, so that a fault in either shows."""
    gid = [] if rail["gid"] is None else ["-x", str(rail["gid"])]
    lane = [f"--{name}={rail[name]}" for name in ("tclass", "sl") if rail.get(name) is not None]
    load = ["-s", str(1 << 20), "-q", "2", "-b", "-D", str(SECONDS), "-F", "--report_gbits"]
    return ["-d", rail["device"], "-i", str(rail["port"]), *gid, *lane, "-p", str(port), *load]


def command(rail: Rail, port: int, program: str = PROGRAM) -> list[str]:
    """The command, pinned to the adapter's CPUs if possible: memory on the other socket would limit the rate."""
    pin: list[str] = []
    with contextlib.suppress(OSError):
        cpus = Path(f"/sys/class/infiniband/{rail['device']}/device/local_cpulist").read_text().strip()
        if cpus and shutil.which("taskset"):
            pin = ["/bin/sh", "-c", 'taskset -pc "$0" $$ >/dev/null 2>&1; exec "$@"', cpus]
    return [*pin, program, *flags(rail, port)]


@functools.cache
def usage(program: str) -> str:
    return process.run([program, "--help"], LIMIT_S).stdout


def server_command(rail: Rail, port: int, program: str = PROGRAM) -> list[str]:
    """The server's command.

    Its client connects over loopback, but before 23.07 perftest always listens on every address.
    """
    bind = ["--bind_source_ip=127.0.0.1"] if "--bind_source_ip" in usage(program) else []
    return [*command(rail, port, program), *bind]


def free_port() -> int:
    with wire.listener("127.0.0.1") as probe:
        return int(probe.getsockname()[1])


def _listens(port: int) -> bool:
    """Whether something listens on the port. It reads /proc, since the server accepts only one connection."""
    tables = "".join(path.read_text() for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists())
    return bool(re.search(rf":{port:04X} 0+:0000 0A ", tables))


async def await_listener(server: children.Child, port: int) -> bool:
    """Wait until the server listens. Returns False if it ends first. The caller sets the deadline."""
    while not _listens(port):
        if server.exit_code() is not None:
            return False
        await asyncio.sleep(0.05)
    return True


async def serve(_agent: Agent, request: Message, channel: Channel) -> Message:
    port = free_port()
    argv = await children.in_thread(server_command, request["rail"], port)
    async with children.running(children.Environment({}), argv) as child:
        if not await await_listener(child, port):
            return {"trouble": child.last_lines()}
        channel.send({"port": port})
        await child.wait()
    return {}


async def measure(agent: Agent, request: Message, _channel: Channel) -> Message:
    peer = request["peer"]
    server = await agent.caller.open(peer, {"do": "perftest_server", "rail": request["peer_rail"]})
    with contextlib.closing(server):
        answer = await asyncio.wait_for(server.receive(), LIMIT_S)
        if "trouble" in answer:
            return {"trouble": f"{peer['name']}: {answer['trouble']}"}
        async with agent.caller.tunnel(peer, answer["port"]) as port:
            client = [*command(request["rail"], port), "127.0.0.1"]
            async with children.running(children.Environment({}), client) as child:
                text = await asyncio.wait_for(child.wait(), LIMIT_S)
                rows = read_rows(text.decode("utf-8", "replace")) if text.strip() else None
                if child.exit_code() or not rows:
                    return {"trouble": f"{agent.me['name']}: {child.last_lines()}"}
                if not rows[-1]["average_gbit_s"]:  # perftest calls that a success, and says nothing
                    return {"trouble": f"{agent.me['name']}: {NOTHING_COUNTED}"}
                return {"gbit_s": rows[-1]["average_gbit_s"] / 2}  # it prints the sum of both directions
