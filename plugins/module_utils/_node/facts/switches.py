"""The switch at the other end of each cable, by LLDP. The controller adds those of InfiniBand."""

from __future__ import annotations

from typing import Any

from ..probe.snapshot import Snapshot
from .network import NET, RDMA, Port

Switch = dict[str, Any]  # id, name, port and uplinks; for a bond to several switches, the others are under "also"


def read(snapshot: Snapshot, ports: list[Port]) -> dict[str, Switch]:
    """The switch of each fabric port, and of each interface that carries no fabric port."""
    heard: dict[str, list[dict[str, Any]]] = {}
    for neighbour in snapshot.ask("lldp") or ():
        heard.setdefault(neighbour["interface"], []).append(neighbour)
    by_interface = {name: switch for name, neighbours in heard.items() if (switch := _switch_among(neighbours))}
    if not by_interface:
        return {}

    found, carriers = {}, set()
    for port in ports:
        if port.fabric and port.link_layer == "Ethernet" and port.interface:
            below = _down_to_the_cables(snapshot, port.interface)
            carriers |= below
            # A bond may also join adapters that each keep their own RDMA port.
            for other in {other.device for other in ports} - {port.device}:
                below -= set(snapshot.names(f"{RDMA}/{other}/device/net"))
            ends = {by_interface[name]["id"]: by_interface[name] for name in sorted(below) if name in by_interface}
            if ends:
                first, *also = (ends[switch_id] for switch_id in sorted(ends))
                found[str(port)] = {**first, "also": also} if also else first
    return {**found, **{name: switch for name, switch in by_interface.items() if name not in carriers}}


def can_scan(snapshot: Snapshot, ports: list[Port]) -> bool:
    """Whether ibnetdiscover could run here. The devices that it needs are root's, unless the site has opened them."""
    if not any(port.fabric and port.link_layer == "InfiniBand" for port in ports):
        return False
    if not (snapshot.ask("program", "ibnetdiscover") or snapshot.ask("program", "/usr/sbin/ibnetdiscover")):
        return False
    devices = (
        snapshot.ask("device", f"dev/infiniband/{name}") for name in snapshot.names("dev/infiniband", r"umad\d+")
    )
    return any(device and device["mine"] for device in devices)


def _switch_among(neighbours: list[dict[str, Any]]) -> Switch | None:
    """The neighbour that is the switch. None if several could be, as for two minutes after a cable was moved.

    A switch says that it forwards, or says nothing of that and has names for its ports. An adapter's firmware does
    neither. A host with containers forwards too, but gives an address for its port.
    """
    likely = [each for each in neighbours if each["forwards"] or (each["forwards"] is None and each["names_port"])]
    likely = [each for each in likely if each["names_port"]] or likely
    if len({each["id"] for each in likely}) != 1:
        return None
    switch = likely[-1]
    return {"id": switch["id"], "name": switch["name"] or switch["id"], "port": switch["port"], "uplinks": []}


def _down_to_the_cables(snapshot: Snapshot, interface: str) -> set[str]:
    """The interface, and all that it is built on, as a VLAN or a bond is."""
    found, todo = set(), [interface]
    while todo:
        name = todo.pop()
        if name not in found:
            found.add(name)
            todo += [link.removeprefix("lower_") for link in snapshot.names(f"{NET}/{name}", "lower_.+")]
    return found
