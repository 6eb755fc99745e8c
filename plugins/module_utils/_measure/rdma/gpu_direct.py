"""RDMA writes between each GPU and its nearest adapter, as in AMD's acceptance guide. They need only one node."""

from __future__ import annotations

import asyncio
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._catalog.gpus import VISIBILITY
from ..._catalog.perftest import PREFIX
from ..._parse.perftest import read_rows
from ..fabric import children, rails
from ..fabric.cabling import way_of

SLOW_SHARE = 0.75  # of the fastest path; a slower path is measured again, alone


class Path(NamedTuple):
    gpu: str
    ordinal: int  # HIP's number for it
    rail: rails.Rail
    gbit_s: float | None = None  # the sum of both directions
    trouble: str | None = None

    @property
    def port(self) -> str:
        return way_of(self.rail)


def nearest(facts: Mapping[str, Any], ordinals: Mapping[str, int]) -> list[Path]:
    """The port with which each GPU shares most bridges; among equals, the one that is least used."""
    bridges = {(port["device"], port["port"]): set(port["bridges"]) for port in facts["rdma_ports"]}
    active = [rail for rail in rails.of_node(facts["rdma_ports"], facts["variables"]) if rail["active"]]
    used: Counter[str] = Counter()
    paths = []
    for gpu in (gpu for gpu in facts["gpus"] if gpu["partitions"] and gpu["bdf"] in ordinals and active):
        above = {hop["bdf"] for hop in gpu["link"]["hops"]} if gpu["link"] else set()
        near = [(len(above & bridges[rail["device"], rail["port"]]), -used[rail["device"]]) for rail in active]
        rail = active[near.index(max(near))]
        used[rail["device"]] += 1
        paths.append(Path(gpu["bdf"], ordinals[gpu["bdf"]], rail))
    return paths


def find_program() -> str | None:
    """Our build of perftest, or else the one on the PATH, if it can use a GPU. Ours breaks when its ROCm is removed."""
    return next((each for each in (f"{PREFIX}/bin/{rails.PROGRAM}", rails.PROGRAM) if ways(each)), None)


def ways(program: str) -> list[list[str]]:
    """How this perftest can register a GPU's memory: through the driver's peer memory, or as a DMA-BUF."""
    usage = rails.usage(program)
    return [
        flags for word, flags in (("--use_rocm=", []), ("--use_rocm_dmabuf", ["--use_rocm_dmabuf"])) if word in usage
    ]


def measure(paths: Sequence[Path], program: str) -> list[Path]:
    """Measure the paths, those on different adapters at the same time."""

    async def every(flags: list[str]) -> list[Path]:
        turns = {path.rail["device"]: asyncio.Lock() for path in paths}

        async def in_turn(path: Path) -> Path:
            async with turns[path.rail["device"]]:
                return await _try(path, program, flags)

        done = await asyncio.gather(*map(in_turn, paths))
        best = max(path.gbit_s or 0 for path in done)
        return [await _try(path, program, flags) if (path.gbit_s or 0) < SLOW_SHARE * best else path for path in done]

    results = []
    for flags in ways(program):
        results.append(asyncio.run(every(flags)))
        if any(path.gbit_s for path in results[-1]):
            return results[-1]
    return results[0]


async def _try(path: Path, program: str, flags: list[str]) -> Path:
    path = path._replace(gbit_s=None, trouble=None)
    try:
        return await asyncio.wait_for(_write(path, program, flags), rails.LIMIT_S)
    except asyncio.TimeoutError:
        return path._replace(trouble=f"it did not end in {rails.LIMIT_S} s")


async def _write(path: Path, program: str, flags: list[str]) -> Path:
    port = rails.free_port()
    unset = ["env", *(word for name in VISIBILITY if name in os.environ for word in ("-u", name))]
    client = [*unset, *rails.command(path.rail, port, program), f"--use_rocm={path.ordinal}", *flags, "127.0.0.1"]
    async with children.running(children.Environment({}), rails.server_command(path.rail, port, program)) as server:
        if not await rails.await_listener(server, port):
            return path._replace(trouble=server.last_lines())
        async with children.running(children.Environment({}), client) as child:
            text = (await child.wait()).decode("utf-8", "replace")
            rows, bus = read_rows(text), re.search(r"PCI Bus ID: 0x([0-9a-f]+)", text)
            if child.exit_code() or not rows or not rows[-1]["average_gbit_s"]:
                return path._replace(trouble=child.last_lines())
            if bus and int(bus[1], 16) != int(path.gpu.split(":")[1], 16):
                return path._replace(trouble=f"perftest used the GPU on bus {bus[1]} instead")
            return path._replace(gbit_s=rows[-1]["average_gbit_s"])
