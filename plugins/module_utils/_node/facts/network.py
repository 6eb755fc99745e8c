"""RDMA ports and network interfaces."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any, NamedTuple

from ..._catalog.rdma import ADAPTER_ERRORS, LOST_PACKETS, WIRE_ERRORS
from ..probe.snapshot import Snapshot
from . import pci

RDMA, NET = "sys/class/infiniband", "sys/class/net"
HW_COUNTERS = "|".join([*ADAPTER_ERRORS, *LOST_PACKETS])
SYSCTLS = ("rp_filter", "arp_ignore", "arp_announce")
GID_GAP = 8  # a GID table has 256 slots and fills from the start: stop after this many empty ones


class Gid(NamedTuple):
    slot: int
    version: int | None  # of RoCE
    kind: str  # ipv4, ipv6 or link-local
    interface: str | None


class Port(NamedTuple):
    device: str
    port: int
    state: str | None
    physical_state: str | None
    link_layer: str | None
    rate_gbit_s: float | None
    adapter: str | None
    firmware: str | None
    interface: str | None
    bridges: list[str]
    gids: list[Gid] | None
    errors: dict[str, int]
    fabric: bool = False  # whether GPU traffic is meant to use it
    driver: str | None = None
    pcie: pci.AdapterLink | None = None
    qos: dict[str, Any] | None = None  # pfc: the lossless priorities; dscp: the priority of each mark
    guid: str | None = None  # the adapter's node GUID
    board_id: str | None = None  # the maker's name for this kind of board, such as NVIDIA's PSID
    slot: str | None = None

    def __str__(self) -> str:
        return f"{self.device}:{self.port}"

    @property
    def active(self) -> bool:
        return self.state == "ACTIVE"


class Interface(NamedTuple):
    name: str
    up: bool | None
    mtu: int | None
    has_address: bool | None
    default_route: bool
    sysctls: dict[str, int]

    @property
    def works(self) -> bool:
        """True unless the interface is known to be down or to have no address."""
        return self.up is not False and self.has_address is not False


def ports(snapshot: Snapshot, above_gpus: Container[str] = ()) -> list[Port]:
    return [
        _port(snapshot, device, number, above_gpus)
        for device in snapshot.names(RDMA)
        for number in snapshot.names(f"{RDMA}/{device}/ports", r"\d+")
    ]


def _port(snapshot: Snapshot, device: str, number: str, above_gpus: Container[str]) -> Port:
    base, folder = f"{RDMA}/{device}", f"{RDMA}/{device}/ports/{number}"

    def state(name: str) -> str | None:
        return (snapshot.text(f"{folder}/{name}") or "").rpartition(": ")[2] or None

    rate = re.match(r"\d+(\.\d+)?", snapshot.text(f"{folder}/rate") or "")
    link_layer = snapshot.text(f"{folder}/link_layer")
    gids = _gids(snapshot, folder) if link_layer == "Ethernet" else None
    own = snapshot.names(f"{base}/device/net")
    interfaces = [gid.interface for gid in gids or () if gid.interface] + own
    # An address may be on a VLAN or a bond, and the cable is on the adapter's own interface.
    wired = next(iter([name for name in interfaces if name in own] + interfaces), None)
    wired = wired if link_layer == "Ethernet" else None
    guid = snapshot.text(f"{base}/node_guid") or ""
    return Port(
        device=device,
        port=int(number),
        state=state("state"),
        physical_state=state("phys_state"),
        link_layer=link_layer,
        rate_gbit_s=float(rate[0]) if rate else None,
        adapter=snapshot.text(f"{base}/hca_type"),
        firmware=snapshot.text(f"{base}/fw_ver"),
        interface=interfaces[0] if interfaces else None,
        bridges=[bdf for bdf, _folder in pci.chain(snapshot, f"{base}/device")[:-1]],
        gids=gids,
        errors=_errors(snapshot, folder, wired),
        driver=pci.driver(snapshot, f"{base}/device"),
        pcie=pci.adapter_link(snapshot, f"{base}/device", above_gpus),
        qos=snapshot.ask("qos", wired) if wired else None,
        guid=guid if guid.strip("0:") else None,
        board_id=snapshot.text(f"{base}/board_id") or None,
    )


def _errors(snapshot: Snapshot, folder: str, ethernet: str | None) -> dict[str, int]:
    """A port's error counters. On Ethernet, link drops come from the interface: bnxt_re does not count them."""
    paths = [f"{folder}/counters/{name}" for name in ("link_downed", *WIRE_ERRORS) if name != "rx_crc_errors"]
    paths += [f"{folder}/hw_counters/{name}" for name in snapshot.names(f"{folder}/hw_counters", HW_COUNTERS)]
    if ethernet:
        paths += [f"{NET}/{ethernet}/carrier_down_count", f"{NET}/{ethernet}/statistics/rx_crc_errors"]
    return {path.rpartition("/")[2]: count for path in paths if (count := snapshot.number(path)) is not None}


def _gids(snapshot: Snapshot, folder: str) -> list[Gid] | None:
    slots = snapshot.names(f"{folder}/gids", r"\d+")
    found: list[Gid] = []
    empty = 0
    for slot in slots:
        gid = snapshot.text(f"{folder}/gids/{slot}") or ""
        if re.fullmatch(r"(fe80)?[0:]*", gid):
            empty += 1
            if empty == GID_GAP:
                break
            continue
        empty = 0
        version = re.search(r"v(\d)", snapshot.text(f"{folder}/gid_attrs/types/{slot}") or "")
        kind = "link-local" if gid.startswith("fe80") else "ipv4" if gid.startswith("0000:" * 5 + "ffff") else "ipv6"
        interface = snapshot.text(f"{folder}/gid_attrs/ndevs/{slot}")
        found.append(Gid(int(slot), int(version[1]) if version else None, kind, interface))
    return found if slots else None


def interfaces(snapshot: Snapshot, roce: set[str | None]) -> list[Interface]:
    """All interfaces but containers' veth ends. Routing settings are read for the ``roce`` ones."""
    routes = [line.split() for line in (snapshot.text("proc/net/route") or "").splitlines()]
    default = {row[0] for row in routes if len(row) > 7 and row[1] == row[7] == "00000000"}
    ipv6 = set(re.findall(r"(?m)^(?!fe80)[0-9a-f]{32} .* (\S+)$", snapshot.text("proc/net/if_inet6") or ""))
    found = []
    for name in snapshot.names(NET, r"(?!veth[0-9a-f]{6}|cali|lxc|bonding_masters).*"):
        state = snapshot.text(f"{NET}/{name}/operstate")
        found.append(
            Interface(
                name=name,
                up=None if state is None else state in ("up", "unknown"),
                mtu=snapshot.number(f"{NET}/{name}/mtu"),
                has_address=name in ipv6 or snapshot.ask("address", name),
                default_route=name in default,
                sysctls=_sysctls(snapshot, name) if name in roce else {},
            )
        )
    return found


def _sysctls(snapshot: Snapshot, name: str) -> dict[str, int]:
    """The values in force: the kernel takes the greater of the interface's and that of "all"."""
    found = {}
    for key in SYSCTLS:
        values = [snapshot.number(f"proc/sys/net/ipv4/conf/{scope}/{key}") for scope in ("all", name)]
        if any(value is not None for value in values):
            found[key] = max(value or 0 for value in values)
    return found
