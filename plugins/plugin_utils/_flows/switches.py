"""What only the controller can know of a node's switches: those of InfiniBand, and which neighbours are nodes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._base.words import one_line
from ...module_utils._parse.ibnetdiscover import port_key
from ...module_utils._runner.result import port_name
from .._gate.result import message
from .._run.store import ALL_HOSTS, SETTINGS, Stage, Store
from .task import Task

SCAN_S = 60
MOST_FRUITLESS_SCANS = 2  # scans in one run that show no new switch

LEAF: Stage[dict[str, Any]] = Stage("leaf")  # by its id: its name and uplinks
CABLE: Stage[dict[str, str]] = Stage("cable")  # by an adapter's port: the id and the port of its switch
IN_VAIN: Stage[int] = Stage("in_vain")


def _infiniband(facts: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    ports = (port for port in facts.get("rdma_ports", ()) if port["fabric"] and port["link_layer"] == "InfiniBand")
    return {port_key(port["guid"], port["port"]): port for port in ports if port["guid"]}


def scan(task: Task, facts: Mapping[str, Any]) -> None:
    """Scan from each port that no scan of this run has reached. Separate subnets often have the same prefix."""
    if not facts.get("can_scan_subnet") or facts["job"] or task.is_over_srun:  # each of many jobs would scan
        return
    store, settings = task.store("validate"), task.settings("validate")
    if not settings["fabric_checks"]:
        return
    with store.lock():
        for key, port in _infiniband(facts).items():
            in_vain = store.get(IN_VAIN) or 0
            if port["state"] != "ACTIVE" or store.has(CABLE, key) or in_vain >= MOST_FRUITLESS_SCANS:
                continue
            arguments = {"device": port["device"], "port": port["port"], "timeout": SCAN_S}
            answer = task.call("scan_subnet", arguments, SCAN_S + settings["validate_connect_timeout"])
            if not _keep(store, answer.get("leaves", [])):
                is_late = answer.get("is_late") or "timedout" in answer
                store.put(IN_VAIN, ALL_HOSTS, MOST_FRUITLESS_SCANS if is_late else in_vain + 1)
                if "leaves" not in answer:
                    task.warn(one_line(f"ibnetdiscover failed on {port_name(port)} of {task.host}: {message(answer)}"))
                return  # another node may do better


def _keep(store: Store, leaves: list[dict[str, Any]]) -> bool:
    """Store what a scan found, and return whether any switch was new."""
    is_new = not all(store.has(LEAF, leaf["id"]) for leaf in leaves)
    for leaf in leaves:
        store.put(LEAF, leaf["id"], {"name": leaf["name"], "uplinks": leaf["uplinks"]})
        for key, port in leaf["adapters"].items():
            store.put(CABLE, key, {"id": leaf["id"], "port": port})
    return is_new


def completed(store: Store, facts: dict[str, Any]) -> dict[str, Any]:
    """The facts with the scanned switches added. A neighbour that is itself a node is not counted as a switch."""
    if "switches" not in facts:
        return facts
    found = {
        key: switch
        for key, switch in facts["switches"].items()
        if not any(store.has(SETTINGS, name) for name in (switch["name"], switch["name"].partition(".")[0]))
    }
    for key, port in _infiniband(facts).items() if store.has_any(LEAF) else ():
        if cable := store.get(CABLE, key):
            found[port_name(port)] = {**cable, **(store.get(LEAF, cable["id"]) or {})}
    return {**facts, "switches": found}
