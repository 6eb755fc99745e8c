"""Read each port's cable with the tools that the node has. They are slow, and need root."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..._base import process
from ..._parse import cables
from ..._parse.cables import Cable, Corrections
from ..fabric.cabling import way_of

Port = Mapping[str, Any]
LIMIT_S = 30
WATCH_S = 2  # bnxt_en renews its counters once a second


def read(ports: Sequence[Port]) -> dict[str, Cable]:
    """The cables by port. A port about which no tool says anything, as in a virtual machine, is left out."""
    if os.geteuid() != 0:
        return {}
    with ThreadPoolExecutor(max(1, len(ports))) as pool:
        found = list(pool.map(_module, ports))
        unrated = [port for port, cable in zip(ports, found) if cable.raw_ber is None]
        before = _corrections(unrated, pool)
        started = time.monotonic()
        time.sleep(WATCH_S if before else 0)
        after = _corrections(unrated, pool) if before else {}
    seconds, named = time.monotonic() - started, {}
    for port, cable in zip(ports, found):
        name = way_of(port)
        named[name] = cable
        if name in before and name in after:
            bits, blocks = map(_gain, before[name], after[name])
            carried = seconds * (port["rate_gbit_s"] or 0) * 1e9  # an idle link sends and corrects as many bits
            rate = bits / carried if bits is not None and carried else None
            named[name] = cable._replace(raw_ber=rate, lost_blocks=blocks)
    return {name: cable for name, cable in named.items() if cable != Cable()}


def _gain(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else max(0, after - before)


def _output(names: Sequence[str], *arguments: str) -> str:
    """The output of the first of these programs that the node has."""
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    program = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return process.run([program, *arguments], LIMIT_S).stdout if program else ""


def _wired(port: Port) -> str | None:
    """The adapter's own interface. The port's address may be on a VLAN."""
    try:
        own = os.listdir(f"/sys/class/infiniband/{port['device']}/device/net")
    except OSError:
        return None
    return port["interface"] if port["interface"] in own else own[0] if len(own) == 1 else None


def _module(port: Port) -> Cable:
    cable = Cable()
    if port["driver"] == "mlx5_core" and port["pcie"]:
        cable = cables.mlxlink(_output(["mlxlink", "mstlink"], "-d", port["pcie"]["bdf"], "-m", "-c"))
    if cable == Cable() and (interface := _wired(port)):
        cable = cables.ethtool_module(_output(["ethtool"], "-m", interface))
    return cable


def _corrections(ports: Sequence[Port], pool: ThreadPoolExecutor) -> dict[str, Corrections]:
    by_card: dict[str, Corrections] = {}
    if any(port["driver"] == "ionic" for port in ports):  # its driver does not give these to ethtool
        outputs = (_output(["nicctl"], "show", *words, "-j") for words in (["card"], ["port", "statistics"]))
        by_card = cables.nicctl_corrections(*outputs)

    def of_port(port: Port) -> Corrections:
        if port["pcie"] and port["pcie"]["bdf"] in by_card:
            return by_card[port["pcie"]["bdf"]]
        interface = _wired(port)
        return cables.ethtool_corrections(_output(["ethtool"], "-I", "--show-fec", interface) if interface else "")

    return {way_of(port): each for port, each in zip(ports, pool.map(of_port, ports)) if each != (None, None)}
