"""What the kernel would do with a RoCE port's packets. Any user may ask over netlink (rtnetlink.h); none is sent.

RoCE finds a peer's MAC address by a route lookup with the GID's address as the source, bound to the GID's interface
(drivers/infiniband/core/addr.c). So this asks the same, and rules, tables and VRFs count as they do for a job.
"""

from __future__ import annotations

import errno
import ipaddress
import itertools
import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Union

from .dcb import attributes

RTM_GETLINK, RTM_GETADDR, RTM_GETROUTE, NLMSG_ERROR, NLMSG_DONE = 18, 22, 26, 2, 3
NLM_F_REQUEST, NLM_F_DUMP, SOL_NETLINK, NETLINK_GET_STRICT_CHK = 1, 0x300, 270, 12
RTA_DST, RTA_SRC, RTA_IIF, RTA_OIF, RTA_GATEWAY, RTA_MULTIPATH, RTA_VIA, RTA_NH_ID = 1, 2, 3, 4, 5, 9, 18, 30
RTN_LOCAL, IFA_ADDRESS, IFA_LOCAL, IFLA_MASTER = 2, 1, 2, 10
NLMSGHDR, RTMSG, IFADDRMSG, IFINFOMSG = "=IHHII", "=8BI", "=4BI", "=BBHiII"
HEAD = struct.calcsize(NLMSGHDR)
# No route, or one of the types unreachable, prohibit and blackhole; rp_filter.
NO_ROUTE = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EACCES, errno.EINVAL, errno.EXDEV)
FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
MOST_ROUTES = 16  # a node that speaks BGP has one for each peer
Address = Union[ipaddress.IPv4Address, ipaddress.IPv6Address]
Network = Union[ipaddress.IPv4Network, ipaddress.IPv6Network]
Message = tuple[tuple[int, ...], dict[int, bytes]]


class Assigned(NamedTuple):
    link: int
    address: Address
    subnet: Network


class Hop(NamedTuple):
    link: int
    has_gateway: bool
    is_local: bool


def read(interface: str, gid: str) -> dict[str, Any] | None:
    """None where the interface or the address is in another network namespace. The answer holds no address."""
    as_ipv6 = ipaddress.IPv6Address(gid)
    source = as_ipv6.ipv4_mapped or as_ipv6
    try:
        link = socket.if_nametoindex(interface)
    except OSError:
        return None
    try:
        assigned = list(_addresses(source.version))
        own = next((each for each in assigned if (each.link, each.address) == (link, source)), None)
        return own and _describe(own, assigned)
    except OSError as error:
        return {"trouble": error.strerror or "no answer"}


def _describe(own: Assigned, assigned: list[Assigned]) -> dict[str, Any]:
    taken = {each.address for each in assigned}
    peer = next((address for address in _samples(own.subnet) if address not in taken), None)
    near = peer and _lookup(own.address, peer, RTA_OIF, own.link)
    targets = [
        address
        for each in itertools.islice(_gateway_routes(own), MOST_ROUTES)
        for address in (*_samples(each), *_next_to(own.subnet))
        if address in each and address not in own.subnet and address not in taken
    ]
    hops = itertools.chain([near], (_lookup(own.address, address, RTA_OIF, own.link) for address in targets))
    sharing = sorted({each.link for each in assigned if own.address in each.subnet} | {own.link})
    answering = [link for link in sharing if _answers(link, own, peer)] if peer and peer.version == 4 else None
    return {
        "point_to_point": own.subnet.num_addresses <= 4,
        "subnet_by": socket.if_indextoname(near.link) if near else None,
        "has_gateway": bool(targets),
        "uses_gateway": any(hop and hop.has_gateway and hop.link == own.link for hop in hops),
        "arp_by": answering and [socket.if_indextoname(link) for link in answering],
    }


def _samples(subnet: Network) -> list[Address]:
    """A few addresses that a host there could have. Those at the ends are the likeliest to have other routes."""
    size = subnet.num_addresses
    places = range(size) if size <= 2 else (size * 5 // 7, size * 2 // 7, size // 2, size - 2, 1)
    return [subnet[place] for place in places]


def _next_to(subnet: Network) -> list[Address]:
    """Where the other rails are likely to be, for a rule that lets only those into a table."""
    first, kind = int(subnet.network_address), type(subnet.network_address)
    numbers = (first - 2, first + subnet.num_addresses + 1)
    return [kind(number) for number in numbers if 0 < number < 1 << subnet.max_prefixlen]


def _answers(link: int, own: Assigned, peer: Address) -> bool:
    """Whether an interface would answer a peer's ARP request for this address, by arp_process in net/ipv4/arp.c."""
    name = socket.if_indextoname(link)
    arrival = _lookup(peer, own.address, RTA_IIF, link)  # this is where rp_filter and VRFs refuse it
    ignore = _setting(name, "arp_ignore")
    if not (arrival and arrival.is_local) or ignore == 8 or (ignore in (1, 2) and link != own.link):
        return False
    if not _setting(name, "arp_filter"):
        return True
    back = _lookup(own.address, peer, RTA_OIF, _master(link))
    return bool(back and back.link == link)


def _setting(interface: str, name: str) -> int:
    """The kernel takes the greater of the interface's and that of "all"."""
    return max(int(Path("/proc/sys/net/ipv4/conf", scope, name).read_text()) for scope in ("all", interface))


def _master(link: int) -> int:
    """The index of the interface's master, or 0. For an interface with an address, that is its VRF."""
    ((_head, fields),) = _ask(RTM_GETLINK, IFINFOMSG, (0, 0, 0, link, 0, 0), {})
    return int.from_bytes(fields.get(IFLA_MASTER, b""), sys.byteorder)


def _addresses(version: int) -> Iterator[Assigned]:
    for head, fields in _ask(RTM_GETADDR, IFADDRMSG, (FAMILIES[version], 0, 0, 0, 0), {}, NLM_F_DUMP):
        subnet = ipaddress.ip_network((fields[IFA_ADDRESS], head[1]), strict=False)
        yield Assigned(head[4], ipaddress.ip_address(fields.get(IFA_LOCAL, fields[IFA_ADDRESS])), subnet)


def _gateway_routes(own: Assigned) -> Iterator[Network]:
    """The networks that the interface has a gateway for, in any table."""
    header, wanted = (FAMILIES[own.address.version], *[0] * 8), {RTA_OIF: struct.pack("=I", own.link)}
    for head, fields in _ask(RTM_GETROUTE, RTMSG, header, wanted, NLM_F_DUMP):
        if fields.keys() & {RTA_GATEWAY, RTA_VIA, RTA_MULTIPATH, RTA_NH_ID}:
            yield ipaddress.ip_network((fields.get(RTA_DST, bytes(len(own.address.packed))), head[1]))


def _lookup(source: Address, target: Address, way: int, link: int) -> Hop | None:
    """As `ip route get TARGET from SOURCE oif LINK`, or iif. None where there is no route."""
    header = (FAMILIES[source.version], target.max_prefixlen, source.max_prefixlen, *[0] * 6)
    wanted = {RTA_DST: target.packed, RTA_SRC: source.packed, way: struct.pack("=I", link)}
    try:
        ((head, fields),) = _ask(RTM_GETROUTE, RTMSG, header, wanted)
    except OSError as error:
        if error.errno in NO_ROUTE:
            return None
        raise
    leaves_by = int.from_bytes(fields.get(RTA_OIF, b""), sys.byteorder)
    return Hop(leaves_by, RTA_GATEWAY in fields or RTA_VIA in fields, head[7] == RTN_LOCAL)


def _ask(
    kind: int, layout: str, header: tuple[int, ...], wanted: dict[int, bytes], flags: int = 0
) -> Iterator[Message]:
    body = struct.pack(layout, *header)
    body += b"".join(struct.pack("=HH", 4 + len(value), key) + value for key, value in wanted.items())
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.settimeout(2)
        kernel.setsockopt(SOL_NETLINK, NETLINK_GET_STRICT_CHK, 1)  # or a dump ignores what is wanted
        kernel.send(struct.pack(NLMSGHDR, HEAD + len(body), kind, NLM_F_REQUEST | flags, 1, 0) + body)
        data = b""
        while True:
            data = data or kernel.recv(1 << 16)
            size, reply = struct.unpack_from("=IH", data)
            payload, data = data[HEAD:size], data[size + -size % 4 :]
            if reply in (NLMSG_ERROR, NLMSG_DONE):
                if number := -struct.unpack_from("=i", payload)[0]:
                    raise OSError(number, os.strerror(number))
                return
            yield struct.unpack_from(layout, payload), dict(attributes(payload[struct.calcsize(layout) :]))
            if not flags:
                return
