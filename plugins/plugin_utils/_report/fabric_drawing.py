"""The picture of the fabric: for each group of nodes, a row for each leaf and a column for each node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._base.findings import STATUSES, Finding
from ...module_utils._base.words import listed
from .._gate.fleet import leaves

PORT_CHECKS, NODE_CHECKS, SWITCH_CHECK = (
    ("fabric.cabling", "rdma.bandwidth"),
    ("fabric.node", "fabric.link"),
    "fabric.switch",
)
MOST_NOTES = 6

Hosts = Mapping[str, Mapping[str, Any]]


def lay_out(hosts: Hosts, is_large: bool) -> dict[str, Any] | None:
    """In a large fleet, groups with no fault are folded, and their cables are not labelled."""
    known = [name for name, host in hosts.items() if host["facts"].get("switches")]
    faults = {name: _faults(hosts[name]["findings"]) for name in known}
    switch_faults: dict[str, list[Finding]] = defaultdict(list)
    for finding in (finding for own in faults.values() for finding in own if finding["check"] == SWITCH_CHECK):
        part, _space, ids = finding["subject"].partition(" ")
        for key in ids.split(","):
            switch_faults[f"{part} {key}"].append(finding)
    groups = leaves.groups({name: hosts[name]["facts"] for name in known})
    if not groups and switch_faults:  # the tests went over TCP, beside RDMA ports whose switches are not known
        groups = leaves.groups({name: {**hosts[name]["facts"], "rdma_ports": []} for name in known})
    if not groups:
        return None
    placed = {name for group in groups for name in group.nodes}
    cards = [_card(group, hosts, faults, switch_faults, is_large) for group in groups]
    cards.sort(key=lambda card: -STATUSES.index(card["status"] or "pass"))
    return {
        "shown": [card for card in cards if card["status"] or not is_large],
        "folded": [card for card in cards if not card["status"] and is_large],
        "unknown": [name for name in hosts if name not in placed],
    }


def _faults(findings: Iterable[Finding]) -> list[Finding]:
    """The fabric's warnings and failures. One from the ledger counts under the check that first found it."""
    troubles = (each for each in findings if each["status"] in ("warn", "fail"))
    named = ({**each, "check": each.get("fault", each)["check"]} for each in troubles)
    return [each for each in named if each["check"] in (*PORT_CHECKS, *NODE_CHECKS, SWITCH_CHECK)]


def _worst(findings: Iterable[Finding]) -> str:
    return str(max((finding["status"] for finding in findings), key=STATUSES.index, default=""))


def _cables(facts: Mapping[str, Any], blamed: Iterable[str]) -> list[tuple[str, leaves.Switch]]:
    """A node's cables that jobs use, and any other that leads to a switch named by a finding."""
    used, ids = leaves.of_node(facts), {subject.partition(" ")[2] for subject in blamed}
    others = [
        (key, own) for key, own in facts["switches"].items() if key not in used and (own["id"] in ids or not used)
    ]
    return [*((key, switch) for key, ends in used.items() for switch in ends), *others]


def _card(
    group: leaves.Group,
    hosts: Hosts,
    faults: Mapping[str, list[Finding]],
    switch_faults: Mapping[str, list[Finding]],
    is_large: bool,
) -> dict[str, Any]:
    switches: dict[str, leaves.Switch] = {}
    cables: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for name in sorted(group.nodes, key=lambda name: (name not in group.exact, bool(faults[name]))):
        for key, switch in _cables(hosts[name]["facts"], switch_faults):
            switches.setdefault(switch["id"], switch)
            cables[switch["id"], name].append((key, switch["port"]))

    def cell(switch_id: str, name: str) -> dict[str, Any]:
        own = cables.get((switch_id, name), [])
        ports = {key for key, _port in own}
        status = _worst(
            f for f in faults[name] if f["check"] in PORT_CHECKS and (f["subject"] or "").split(" ")[0] in ports
        )
        title = ", ".join(f"{key} on port {port}" for key, port in own) if status or not is_large else ""
        return {"count": len(own), "status": status, "title": title}

    names = [switch["name"] for switch in switches.values()]
    rows = [
        {
            "name": switch["name"],
            "id": key,
            "shares_name": names.count(switch["name"]) > 1,
            "status": _worst(switch_faults.get(f"switch {key}", ())),
            "uplinks": len(switch["uplinks"]),
            "uplinks_title": ", ".join(f"port {each['port']} to {each['switch']}" for each in switch["uplinks"]),
            "uplinks_status": _worst(switch_faults.get(f"uplink {key}", ())),
            "cells": [cell(key, name) for name in group.nodes],
        }
        for key, switch in switches.items()
    ]
    spines = {each["id"]: each["switch"] for switch in switches.values() for each in switch["uplinks"]}
    blamed = [
        f for key in switches for part in ("switch", "uplink") for f in switch_faults.get(f"{part} {key}", ())[:1]
    ]
    notes = [("", finding) for finding in {finding["subject"]: finding for finding in blamed}.values()]
    notes += [(name, finding) for name in group.nodes for finding in faults[name] if finding["check"] != SWITCH_CHECK]
    notes.sort(key=lambda note: -STATUSES.index(note[1]["status"]))
    return {
        "nodes": {name: _worst(f for f in faults[name] if f["check"] in NODE_CHECKS) for name in group.nodes},
        "rows": rows,
        "spines": len(spines),
        "spine_names": listed(sorted(set(spines.values())), 3),
        "has_uplinks": bool(spines) or any(row["uplinks_status"] for row in rows),
        "status": _worst(finding for _name, finding in notes),
        "notes": notes[:MOST_NOTES],
        "more_notes": max(0, len(notes) - MOST_NOTES),
    }
