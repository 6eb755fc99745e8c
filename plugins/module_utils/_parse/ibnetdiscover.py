"""What ``ibnetdiscover`` prints."""

from __future__ import annotations

import re
from typing import Any

from .._base.words import one_line

_SWITCH = re.compile(r'Switch\s+\d+\s+"S-([0-9a-f]{16})"\s+# "(.*)" (?:base|enhanced) port 0')
_CABLE = re.compile(r'\[(\d+)\]\s+"([SH])-([0-9a-f]{16})"\[(\d+)\]')


def port_key(node_guid: str, port: object) -> str:
    """Names an adapter's port in the whole subnet. sysfs writes the GUID with colons."""
    return f"{node_guid.replace(':', '')}/{port}"


def leaves(text: str) -> list[dict[str, Any]]:
    """The switches that have adapters. ``adapters`` has the switch's own port for each ``port_key``."""
    switches: dict[str, dict[str, Any]] = {}
    switch = None
    for line in text.split("\n"):
        if head := _SWITCH.match(line):
            guid = f"0x{head[1]}"
            switch = switches[guid] = {"id": guid, "name": one_line(head[2]).strip() or guid}
            switch.update(uplinks=[], adapters={})
        elif not line.startswith("["):
            switch = None
        elif switch and (cable := _CABLE.match(line)):
            if cable[2] == "S":
                switch["uplinks"].append({"port": cable[1], "id": f"0x{cable[3]}"})
            else:
                switch["adapters"][port_key(cable[3], cable[4])] = cable[1]
    for switch in switches.values():
        for uplink in switch["uplinks"]:
            uplink["switch"] = switches.get(uplink["id"], {}).get("name", uplink["id"])
    return [switch for switch in switches.values() if switch["adapters"]]
