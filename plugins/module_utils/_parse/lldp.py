"""What ``lldpcli -f json0 show neighbors`` prints."""

from __future__ import annotations

import json
from typing import Any

from .._base.words import one_line


def neighbours(text: str) -> list[dict[str, Any]]:
    """The LLDP neighbours of each interface, without their addresses and descriptions."""
    try:
        entries = _first(json.loads(text, strict=False), "lldp").get("interface", [])
        found = [_neighbour(entry) for entry in entries if entry["via"] == "LLDP"]
    except (ValueError, LookupError, TypeError, AttributeError):
        return []
    return [each for each in found if each["id"]]


def _neighbour(entry: dict[str, Any]) -> dict[str, Any]:
    chassis, port = _first(entry, "chassis"), _first(entry, "port")
    port_id, names_port = _text(port, "id"), _first(port, "id").get("type") != "mac"
    abilities = {each["type"] for each in chassis.get("capability", []) if each["enabled"]}
    return {
        "interface": entry["name"],
        "id": _text(chassis, "id"),
        "name": _text(chassis, "name"),
        # An address or an index is not what is printed on the switch.
        "port": port_id if names_port and not port_id.isdigit() else _text(port, "descr") or port_id,
        "names_port": names_port,
        "forwards": bool(abilities & {"Bridge", "Router"}) if abilities else None,
    }


def _first(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return (parent.get(key) or [{}])[0]


def _text(parent: dict[str, Any], key: str) -> str:
    return one_line(_first(parent, key).get("value", "")).strip()
