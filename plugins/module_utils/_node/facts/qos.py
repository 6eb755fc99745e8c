"""The traffic classes of the fabric's RoCE ports.

A port's fact ``qos`` has ``pfc``, its lossless priorities, and ``dscp``, the priority of each listed mark. Where they
are known it also has:

by_vlan     whether the VLAN tag decides the priority, and no mark does
strict      the priorities that are sent first
roce        the priority of the adapter's own rule for all RoCE packets
forced      the traffic class that the driver gives every connection, whatever the job asks for
congestion  whether congestion control is on
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._parse import qos_nicctl
from ..probe.snapshot import Snapshot
from . import tools
from .network import NET, RDMA, Port
from .software import FABRIC_ENV, VARIABLE_FILES

POLLARA, THOR, CONNECTX = "ionic", "bnxt_en", "mlx5_core"
TC, FIFO_TC = "NCCL_IB_TC", "NCCL_IB_FIFO_TC"
UNIT = "fabric-qos"
THOR_CONFIG = "sys/kernel/config/bnxt_re"
THOR_DEBUG = "sys/kernel/debug/bnxt_re"
NO_NICCTL = "nicctl is not installed"
Qos = Mapping[str, Any]


class Context(NamedTuple):
    """What the ports' own settings do not tell."""

    site: dict[str, Any] | None = None  # fabric_qos, as the role last set it here
    spared: tuple[str, ...] = ()  # the ports that it left alone
    unread: str | None = None  # why nicctl gave no answer
    set_in: str | None = None  # where NCCL_IB_TC comes from, if not from our file


def roce_ports(ports: Sequence[Port]) -> list[Port]:
    return [port for port in ports if port.fabric and port.link_layer == "Ethernet"]


def wired(snapshot: Snapshot, port: Port) -> str | None:
    """The adapter's own interface, under any VLAN or bond."""
    own = snapshot.names(f"{RDMA}/{port.device}/device/net")
    return port.interface if port.interface in own or not own else own[0]


def is_virtual(snapshot: Snapshot, port: Port) -> bool:
    return bool(snapshot.ask("link_name", f"{RDMA}/{port.device}/device/physfn"))


def card_of(port: Port, cards: Mapping[str, qos_nicctl.Card]) -> qos_nicctl.Card | None:
    addresses = [*port.bridges, *([port.pcie.bdf] if port.pcie else [])]
    return next((cards[address] for address in reversed(addresses) if address in cards), None)


def read(snapshot: Snapshot, ports: list[Port], virtual_machine: bool) -> tuple[list[Port], Context | None]:
    """The ports, with ``qos`` filled in for the fabric's RoCE ports. The context is None if none was read."""
    own = roce_ports(ports)
    if not own or not snapshot.ask("records", "USING_AINIC"):  # an older bundle has too little to judge by
        return ports, None
    cards, unread = _nicctl(snapshot) if any(port.driver == POLLARA for port in own) else ({}, None)
    plan, found, is_missed = _plan(snapshot), {}, False
    for port in own:
        qos = _of_pollara(port, cards) if port.driver == POLLARA else _of_dcb(snapshot, port)
        # The host may keep a lossless class that a virtual function does not show.
        is_guest = (virtual_machine or is_virtual(snapshot, port)) and str(port) not in plan.get("ports", ())
        found[str(port)] = None if is_guest and qos and not qos["pfc"] else qos
        is_missed = is_missed or (port.driver == POLLARA and not qos and not is_guest)
    context = Context(plan.get("site"), tuple(plan.get("spared", ())), unread if is_missed else None, _set_in(snapshot))
    return [port._replace(qos=found.get(str(port), port.qos)) for port in ports], context


def _nicctl(snapshot: Snapshot) -> tuple[dict[str, qos_nicctl.Card], str | None]:
    """The cards that nicctl lists, and the reason to give for a port that is missing. Commands run one at a time."""
    program = snapshot.ask("admin_program", "nicctl")
    if not program:
        return {}, None if program is None else NO_NICCTL
    first = tools.run(snapshot, program, "show", "qos")
    if first.rc is None:
        return {}, "`nicctl show qos` did not end in time"
    if first.rc != 0 or not qos_nicctl.cards(first.stdout.splitlines()):  # it may exit with 0 and list no card
        return {}, f"`nicctl show qos` says: {first.complaint.rstrip('.')}"
    text = first.stdout
    for what in ("port", "dcqcn"):
        output = tools.run(snapshot, program, "show", what)
        if output.rc is None:
            break
        text += f"\n{output.stdout}"
    return qos_nicctl.cards(text.splitlines()), "`nicctl show qos` gives no single answer for them"


def _of_pollara(port: Port, cards: Mapping[str, qos_nicctl.Card]) -> dict[str, Any] | None:
    """A Pollara port's classes. nicctl does not say which port of a split card is which, so they must all match."""
    card = card_of(port, cards)
    shown = list(map(qos_nicctl.qos, card.ports.values())) if card else []
    if not card or not shown or not shown[0] or any(each != shown[0] for each in shown):
        return None
    return {**shown[0], **({"congestion": card.dcqcn[port.device] is not None} if port.device in card.dcqcn else {})}


def _of_dcb(snapshot: Snapshot, port: Port) -> dict[str, Any] | None:
    if not port.qos:
        return None
    more: dict[str, Any] = {}
    if port.driver == CONNECTX:  # the files are those of NVIDIA's own driver
        forced = re.search(
            r"Global tclass=(\d+)", snapshot.text(f"{RDMA}/{port.device}/tc/{port.port}/traffic_class") or ""
        )
        folder = f"{NET}/{wired(snapshot, port)}/ecn/roce_rp/enable"
        reacts = [snapshot.number(f"{folder}/{priority}") for priority in port.qos["pfc"] or [0]]
        more = {
            "by_vlan": not port.qos["dscp"],
            "forced": forced and int(forced[1]),
            "congestion": None if None in reacts else any(reacts),
        }
    elif port.driver == THOR:  # the first folder is there only while somebody has made it; the second is root's
        enabled = snapshot.number(f"{THOR_CONFIG}/{port.device}/ports/{port.port}/cc/ecn_enable")
        if enabled is None and port.pcie:
            enabled = snapshot.number(f"{THOR_DEBUG}/{port.pcie.bdf}/cc_config/enable_cc")
        more = {"congestion": None if enabled is None else bool(enabled)}
    return {**port.qos, **{name: value for name, value in more.items() if value is not None}}


def _plan(snapshot: Snapshot) -> dict[str, Any]:
    try:
        plan = json.loads(snapshot.text(f"etc/gpuops/{UNIT}.json") or "{}")
    except ValueError:
        return {}
    return plan if isinstance(plan, dict) else {}


def _set_in(snapshot: Snapshot) -> str | None:
    """The file that gives NCCL_IB_TC the value in force; our own file copies those of the others."""
    values = {path: own[TC] for path in VARIABLE_FILES if TC in (own := snapshot.ask("variables", path) or {})}
    path = next((path for path, value in values.items() if value == list(values.values())[-1]), FABRIC_ENV)
    return None if path == FABRIC_ENV else f"/{path}" if path.startswith("etc/") else "the environment"


def lossless_marks(qos: Qos) -> set[int]:
    return {int(mark) for mark, priority in qos["dscp"].items() if priority in qos["pfc"]}


def _only_mark(qos: Qos, priorities: Sequence[int]) -> int | None:
    """The mark that has one of these priorities to itself, if just one has."""
    marks = [[int(mark) for mark, to in qos["dscp"].items() if to == priority] for priority in priorities]
    alone = [own[0] for own in marks if len(own) == 1]
    return alone[0] if len(alone) == 1 else None


def job_variables(ports: Sequence[Qos], site: Mapping[str, Any] | None) -> dict[str, str]:
    """RCCL's variables for the class that is lossless on all these ports. Empty unless there is exactly one."""

    def data_mark(qos: Qos) -> int | None:
        if site and site["dscp"] in lossless_marks(qos):
            return int(site["dscp"])
        if "forced" in qos and qos["forced"] // 4 in lossless_marks(qos):
            return int(qos["forced"] // 4)
        return _only_mark(qos, [priority for priority in qos["pfc"] if priority not in qos.get("strict", ())])

    marks = {TC: set(map(data_mark, ports)), FIFO_TC: {_only_mark(qos, qos.get("strict", ())) for qos in ports}}
    found = {name: str(4 * mark) for name, own in marks.items() for mark in own if len(own) == 1 and mark is not None}
    return found if TC in found else {}
