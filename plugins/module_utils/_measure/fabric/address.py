"""The address at which the other nodes reach this one."""

from __future__ import annotations

import contextlib
import fcntl
import ipaddress
import re
import socket
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._node.facts.fabric import selects

SIOCGIFADDR = 0x8915
# Loopback, containers' and guests' networks, tunnels, and the link to a server's management controller.
NOT_FOR_JOBS = re.compile(
    r"lo$|docker|br-|virbr|veth|podman|cni|flannel|cali|cilium|lx[cd]|kube|tun|tap|wg|tailscale|zt|usb|idrac|dummy"
)


def live() -> dict[str, str]:
    """An address for each interface that has one, IPv4 if possible."""
    found = {}
    with contextlib.suppress(OSError):
        for digits, name in re.findall(r"(?m)^(?!fe80)(\w{32}) .* (\S+)$", Path("/proc/net/if_inet6").read_text()):
            found[name] = str(ipaddress.IPv6Address(int(digits, 16)))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _index, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                answer = fcntl.ioctl(handle, SIOCGIFADDR, struct.pack("256s", name.encode()))
                found[name] = socket.inet_ntoa(answer[20:24])
    return found


def choose(
    addresses: Mapping[str, str], interfaces: Sequence[Mapping[str, Any]], setting: str | None, stated: str | None
) -> tuple[str | None, str] | None:
    """The interface and its address: as stated, else by NCCL_SOCKET_IFNAME, else by the default route, else any."""
    if stated:
        return next((name for name, address in addresses.items() if address == stated), None), stated
    down = {interface["name"] for interface in interfaces if interface["up"] is False}
    default = {interface["name"] for interface in interfaces if interface["default_route"]}
    working = sorted(set(addresses) - down, key=lambda name: (name not in default, ":" in addresses[name], name))
    names = [name for name in working if setting and name != "lo" and selects(setting, name)]
    names += [name for name in working if not NOT_FOR_JOBS.match(name)]
    return (names[0], addresses[names[0]]) if names else None
