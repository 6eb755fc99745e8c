"""Flow control and the DSCP map as iproute2's `dcb`, NVIDIA's `mlnx_qos` and Broadcom's `niccli` print them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

ROCE_PORT = "4791"


def table(text: str, name: str) -> dict[str, str]:
    """One of dcb's lines of ``KEY:VALUE`` pairs."""
    return dict(re.findall(r"(\w+):(\w+)", "".join(re.findall(rf"(?m)^{name} (.*)", text))))


def _mark(word: str) -> int | None:
    """Without -N, dcb prints the names of RFC 2474, 2597 and 3246."""
    if named := re.fullmatch(r"CS([0-7])|AF([1-4])([1-3])", word):
        return 8 * int(named[1] or named[2]) + 2 * int(named[3] or 0)
    return int(word) if re.fullmatch(r"\d\d?", word) else {"default": 0, "EF": 46}.get(word)


def from_dcb(lines: Iterable[str]) -> list[dict[str, Any]]:
    """Each port as the fact ``qos``. dcb names no interface, so the nth line of each kind is that of the nth port."""
    rows: dict[str, list[dict[str, str]]] = {"prio-pfc": [], "dscp-prio": [], "dgram-port-prio": []}
    for line in lines:
        name = line.partition(" ")[0]
        if name in rows and (row := table(line, name)):
            rows[name].append(row)
    ports: list[dict[str, Any]] = [
        {"pfc": [priority for priority in range(8) if row.get(str(priority)) == "on"], "dscp": {}}
        for row in rows["prio-pfc"]
        if len(row) == 8
    ]
    for port, row in zip(ports, rows["dscp-prio"]) if len(rows["dscp-prio"]) == len(ports) else ():
        marks = ((_mark(word), priority) for word, priority in row.items())
        port["dscp"] = {str(mark): int(to) for mark, to in marks if mark is not None and re.fullmatch("[0-7]", to)}
    for port, row in zip(ports, rows["dgram-port-prio"]) if len(rows["dgram-port-prio"]) == len(ports) else ():
        if re.fullmatch("[0-7]", row.get(ROCE_PORT, "")):
            port["roce"] = int(row[ROCE_PORT])
    return ports


def from_mlnx_qos(lines: Iterable[str]) -> list[dict[str, Any]]:
    ports: list[dict[str, Any]] = []
    for line in lines:
        if trust := re.fullmatch(r"Priority trust state: (\w+)", line):
            ports.append({"dscp": {}, "by_vlan": trust[1] == "pcp"})
        elif ports and (row := re.fullmatch(r"prio:([0-7]) dscp:([\d,]+)", line)):
            ports[-1]["dscp"].update({str(int(mark)): int(row[1]) for mark in re.findall(r"\d\d?", row[2])})
        elif ports and re.fullmatch(r"enabled( [01]){8}", line):
            ports[-1]["pfc"] = [priority for priority, bit in enumerate(line.split()[1:]) if bit == "1"]
    return [port for port in ports if "pfc" in port]


def from_niccli(lines: Iterable[str]) -> list[dict[str, Any]]:
    ports: list[dict[str, Any]] = []
    priority = 0
    for line in lines:
        if row := re.fullmatch(r"PFC enabled: (none|[0-7][0-7, ]*)", line):
            ports.append({"pfc": [int(each) for each in re.findall("[0-7]", row[1])], "dscp": {}})
        elif row := re.fullmatch(r"Priority: ([0-7])", line):
            priority = int(row[1])
        elif ports and (row := re.fullmatch(r"DSCP: (\d\d?)", line)):
            ports[-1]["dscp"][row[1]] = priority
        elif ports and line == f"UDP or DCCP: {ROCE_PORT}":
            ports[-1]["roce"] = priority
    return ports
