"""What ``collective_bench`` does on a node: leave an agent there, or pass the controller's request to it."""

import asyncio
import contextlib
import os
import re
import resource
import shutil
import socket
from collections.abc import Mapping
from typing import Any, Callable

from ..._base import pack
from ..._base.errors import InputError
from ..._catalog.gpus import VISIBILITY
from ..._catalog.rccl import rccl_variables
from ..._system import logind
from ..._system.background import detach
from ..._system.changes import read
from ..kernels import launch, software
from ..kernels.program import fabric
from ..kernels.program.native import libraries
from ..kernels.verify import make_plan
from . import address, cabling, environment, rails, request, wire
from .agent import Agent

_FOR_RANKS = re.compile(rf"(NCCL|RCCL|GLOO|HSA)_\w+|{'|'.join(VISIBILITY)}")


def run_step(arguments: Mapping[str, Any], gather: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    if not arguments["token"] or not arguments["session"]:
        raise InputError("This module works through its action plugin. Call it as gpuops.rocm.collective_bench.")
    if arguments["step"] == "start":
        return _start(arguments, arguments["facts"] or gather())
    session = arguments["session"]
    caller = wire.Caller(arguments["token"], session["term"])
    try:
        return asyncio.run(caller.ask(session["me"], session["request"], session["seconds"]))
    except wire.ERRORS as error:
        return {"trouble": wire.why(error)}


def _start(arguments: Mapping[str, Any], facts: Mapping[str, Any]) -> dict[str, Any]:
    if why := logind.kills_at_logout():  # an agent that was killed would look like a node that had died
        return {"trouble": why}
    kernels, sizes = request.parse(arguments)
    gpus = [] if kernels.on_cpu else facts["gpus"]
    kernels = software.choose(kernels._replace(python=kernels.python and os.path.expanduser(kernels.python)), len(gpus))
    plan = make_plan(kernels._replace(timeout=arguments["trial_timeout"]), gpus)
    if plan["busy"] and not kernels.devices and not any(name in os.environ for name in VISIBILITY):
        return {"trouble": f"a process is using {', '.join(plan['busy'])}"}
    if kernels.backend == "native":  # the program says so if one of them is missing where it runs
        platform = libraries.platform(bool(gpus))
        plan["missing"] = software.missing_libraries(
            platform, {} if kernels.image else libraries.find(platform), kernels.image
        )
    env = {**rccl_variables(gpus), **environment.entries(read(f"/{environment.FABRIC_ENV}") or "")}
    env.update(
        {name: value for name, value in facts["variables"].items() if name.startswith(("NCCL_", "GLOO_", "HSA_"))}
    )
    env.update({name: value for name, value in os.environ.items() if _FOR_RANKS.fullmatch(name)})
    place = address.choose(address.live(), facts["interfaces"], env.get("NCCL_SOCKET_IFNAME"), arguments["address"])
    if not place:
        return {"trouble": "it has no network interface with an address"}
    if place[0]:
        env.setdefault("GLOO_SOCKET_IFNAME", place[0])  # else gloo takes the host name's address, often 127.0.1.1
    try:
        handle = wire.listener(place[1])
    except OSError as error:
        return {"trouble": f"it cannot listen on {place[1]}: {wire.why(error)}"}
    switches = cabling.of_node(facts, place[0])
    me = {
        "name": arguments["session"]["name"],
        "interface": place[0],
        "address": place[1],
        "port": handle.getsockname()[1],
        "stages": request.stages(arguments),
        "rendezvous_port": arguments["rendezvous_port"],
        "shared_paths": list(dict.fromkeys(map(os.path.normpath, arguments["shared_paths"]))),
        "rails": rails.of_node(facts["rdma_ports"], env),
        "switches": {way: [switch["id"] for switch in ends] for way, ends in switches.items()},
        "perftest": bool(shutil.which(rails.PROGRAM)),
        "gpus": len(kernels.devices or [gpu for gpu in facts["gpus"] if not gpu.get("hidden")]),
        "workstation": {gpu.get("family") for gpu in facts["gpus"]} == {"radeon"},
    }
    own = arguments["rccl_tests"]
    images = [name for name in own["image"] or [kernels.image] if name]
    settings = {
        **arguments,
        "me": me,
        "env": env,
        "plan": plan,
        "sources": pack.sources(fabric),
        "command": launch.command(kernels, "fabric", fabric),
        "image": kernels.image,
        "engine": kernels.engine,
        "idle_s": arguments["session"]["idle_s"],
        "rccl": {**own, "images": images, "flags": sizes.flags(1), "env": sizes.env},
    }
    with handle:
        detach(lambda: asyncio.run(_run_agent(settings, arguments["token"], handle)))
    return {"member": me, "switches": switches}


async def _run_agent(settings: Mapping[str, Any], token: str, handle: socket.socket) -> None:
    with contextlib.suppress(OSError, ValueError):  # a coordinator holds a connection to every node
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))
    await Agent(settings, token).run(handle)
    os._exit(0)  # asyncio would wait for whatever is stuck
