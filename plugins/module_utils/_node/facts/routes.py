"""How the traffic of each RoCE port of the fabric leaves the node, and who answers for its address."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..probe.snapshot import Snapshot
from .network import RDMA, Port


class Routes(NamedTuple):
    interface: str
    trouble: str | None = None  # why the kernel could not be asked
    point_to_point: bool = False  # its subnet has room for no more than a switch
    subnet_by: str | None = None  # the interface by which it reaches a peer in its subnet
    has_gateway: bool = False  # in some table
    uses_gateway: bool = False
    arp_by: list[str] | None = None  # the interfaces that would answer for its address; None where ARP has no part


def read(snapshot: Snapshot, ports: list[Port], variables: Mapping[str, str]) -> dict[str, Routes]:
    """By port, for the address that RCCL would take."""
    index = variables.get("NCCL_IB_GID_INDEX", "")
    family = "ipv6" if variables.get("NCCL_IB_ADDR_FAMILY") == "AF_INET6" else "ipv4"
    found = {}
    for port in (port for port in ports if port.fabric and port.active):
        usable = [gid for gid in port.gids or () if gid.version == 2 and gid.kind != "link-local"]
        gid = min(usable, key=lambda each: (str(each.slot) != index, each.kind != family), default=None)
        if gid and gid.interface:
            address = snapshot.text(f"{RDMA}/{port.device}/ports/{port.port}/gids/{gid.slot}")
            if answer := snapshot.ask("routes", f"{gid.interface} {address}"):
                found[str(port)] = Routes(gid.interface, **answer)
    return found
