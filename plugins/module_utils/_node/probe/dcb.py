"""An interface's priority flow control and DSCP map, which the kernel gives to any user over netlink (dcbnl.h)."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterator
from typing import Any

RTM_GETDCB, NLM_F_REQUEST = 78, 1
DCB_CMD_IEEE_GET, DCB_ATTR_IFNAME, DCB_ATTR_IEEE = 21, 1, 13
DCB_ATTR_IEEE_PFC, DCB_ATTR_IEEE_APP_TABLE, IEEE_8021QAZ_APP_SEL_DSCP = 2, 3, 5
IEEE_8021QAZ_APP_SEL_DGRAM = 3
ROCE_APP = (IEEE_8021QAZ_APP_SEL_DGRAM, 4791)  # a rule for all that goes to the UDP port of RoCE v2
HEADER = "=IHHIIBBH"  # nlmsghdr, then dcbmsg


def request(interface: str) -> bytes:
    name = interface.encode() + b"\0"
    attribute = struct.pack("=HH", 4 + len(name), DCB_ATTR_IFNAME) + name + bytes(-len(name) % 4)
    size = struct.calcsize(HEADER) + len(attribute)
    return struct.pack(HEADER, size, RTM_GETDCB, NLM_F_REQUEST, 1, 0, 0, DCB_CMD_IEEE_GET, 0) + attribute


def read(interface: str) -> dict[str, Any] | None:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.settimeout(2)
        kernel.send(request(interface))
        return parse(kernel.recv(1 << 16))


def parse(reply: bytes) -> dict[str, Any] | None:
    """The settings in the kernel's reply. None if the driver does not report them."""
    if struct.unpack_from("=IH", reply)[1] != RTM_GETDCB:
        return None
    ieee = dict(attributes(dict(attributes(reply[struct.calcsize(HEADER) :])).get(DCB_ATTR_IEEE, b"")))
    if DCB_ATTR_IEEE_PFC not in ieee:
        return None
    apps = [struct.unpack_from("=BBH", app) for _kind, app in attributes(ieee.get(DCB_ATTR_IEEE_APP_TABLE, b""))]
    marks = sorted((mark, priority) for selector, priority, mark in apps if selector == IEEE_8021QAZ_APP_SEL_DSCP)
    roce = [priority for selector, priority, port in apps if (selector, port) == ROCE_APP]
    return {
        "pfc": [priority for priority in range(8) if ieee[DCB_ATTR_IEEE_PFC][1] >> priority & 1],
        "dscp": {str(mark): priority for mark, priority in marks},
        **({"roce": roce[0]} if roce else {}),
    }


def attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    while len(data) >= 4:
        size, kind = struct.unpack_from("=HH", data)
        yield kind & 0x3FFF, data[4:size]
        data = data[max(4, size + -size % 4) :]
