"""What `nicctl show qos`, `show port` and `show dcqcn` say of a Pollara's traffic classes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

# The lines of `show dcqcn`, and the flags of `update dcqcn` that set them.
DCQCN_FLAGS = {
    "Token bucket size": "--token-bucket-size",
    "Rate increase in AI phase": "--ai-rate",
    "Rate increase in HAI phase": "--hai-rate",
    "Rate increase byte count": "--rate-increase-byte-count",
    "Rate increase threshold": "--rate-increase-threshold",
    "Rate increase interval": "--rate-increase-interval",
    "Rate reduce monitor period": "--rate-reduce-monitor-period",
    "Initial alpha value": "--initial-alpha-value",
    "Alpha update G value": "--alpha-update-g",
    "Alpha update interval": "--alpha-update-interval",
    "DSCP value used for CNP": "--cnp-dscp",
}


class Card(NamedTuple):
    ports: dict[str, dict[str, Any]]  # by id: classification, dscp, pfc, scheduling and pause, as far as shown
    dcqcn: dict[str, dict[str, str] | None]  # each RDMA device's first profile, by flag; None where it is off


def cards(lines: Iterable[str]) -> dict[str, Card]:
    """By bus address, which may be that of the card's own bridge. The lines may be those of all three commands."""
    found: dict[str, Card] = {}
    card, device, profile = Card({}, {}), "", "1"
    port: dict[str, Any] = {}
    for line in lines:
        name, _colon, value = (part.strip() for part in " ".join(line.split()).partition(":"))
        if name == "NIC" and (address := re.search(r"\(([0-9a-fA-F:.]+)\)", value)):
            card, port, device = found.setdefault(address[1].lower(), Card({}, {})), {}, ""
        elif name == "Port" and value:
            port = card.ports.setdefault(value.split()[0], {})
        elif name == "ROCE device":
            device, profile = value, "1"
        elif name == "DCQCN profile id":
            profile = value
        elif device and profile == "1" and name == "Status" and value:
            card.dcqcn[device] = {} if value == "Enabled" else None
        elif profile == "1" and name in DCQCN_FLAGS and (flags := card.dcqcn.get(device)) is not None:
            flags[DCQCN_FLAGS[name]] = value
        else:
            _read_port(port, name, value)
    return found


def _read_port(port: dict[str, Any], name: str, value: str) -> None:
    if name == "Classification type":
        port["classification"] = value.upper()
    elif name in ("Pause type", "RX pause", "TX pause"):
        port.setdefault("pause", {}).setdefault(name.split()[0 if "X" in name else 1].lower(), value.lower())
    elif name == "PFC priority bitmap" and re.fullmatch(r"0x[0-9a-fA-F]+", value):
        port["pfc"] = [priority for priority in range(8) if int(value, 16) >> priority & 1]
    elif name == "DSCP" and (row := re.fullmatch(r"([\d, -]+)==> priority : ([0-7])", value)):
        for first, last in re.findall(r"(\d\d?)(?:-(\d\d?))?", row[1]):
            marks = range(int(first), int(last or first) + 1)
            port.setdefault("dscp", {}).update({str(mark): int(row[2]) for mark in marks})
    elif row := re.fullmatch(r"(?i)([0-7]) (DWRR|strict|SP) (\d{1,3}|N/A) (\d{1,4}|N/A)", name):
        share, limit = (int(word) if word.isdigit() else 0 for word in row.group(3, 4))
        port.setdefault("scheduling", {})[row[1]] = {"strict": row[2].upper() != "DWRR", "share": share, "limit": limit}


def qos(port: dict[str, Any]) -> dict[str, Any] | None:
    """A port as the fact ``qos``. A no-drop priority counts only while the port sends and heeds PFC frames."""
    by_dscp, pause = port.get("classification") == "DSCP", port.get("pause", {})
    if "pfc" not in port or "classification" not in port or (by_dscp and "dscp" not in port):
        return None
    pauses = pause.get("type", "pfc") == "pfc" and "disabled" not in pause.values()
    return {
        "pfc": port["pfc"] if pauses else [],
        "dscp": dict(sorted(port["dscp"].items(), key=lambda entry: int(entry[0]))) if by_dscp else {},
        "strict": [int(priority) for priority, row in port.get("scheduling", {}).items() if row["strict"]],
        "by_vlan": not by_dscp,
    }
