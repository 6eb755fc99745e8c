"""The first switch on each of a node's ways out. A way is an RDMA port, or TCP."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

TCP = "tcp"  # the way through the network interface that jobs use
Switch = Mapping[str, Any]


def of_node(facts: Mapping[str, Any], interface: str | None) -> dict[str, list[Switch]]:
    """The switches by way. A bond may lead to several. A way whose switch is unknown is left out."""
    known = facts.get("switches") or {}
    ports = {way_of(port): port for port in facts["rdma_ports"] if port["fabric"]}
    keys = {name: name for name, port in ports.items() if port["state"] == "ACTIVE"}
    keys[TCP] = next((name for name, port in ports.items() if port.get("interface") == interface), interface or "")
    return {way: [known[key], *known[key].get("also", ())] for way, key in keys.items() if key in known}


def way_of(port: Mapping[str, Any]) -> str:
    return f"{port['device']}:{port['port']}"


def ways_of_all_reduce(member: Mapping[str, Any], on_cpu: bool) -> list[str]:
    return [way_of(rail) for rail in member["rails"] if rail["active"] and not on_cpu] or [TCP]


def leaf(member: Mapping[str, Any], ways: Iterable[str]) -> str | None:
    """The id of the leaf on these ways. Several switches count as one leaf, as when each rail has its own."""
    return ",".join(sorted({each for way in ways for each in member["switches"].get(way, ())})) or None
