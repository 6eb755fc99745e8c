"""Judge the RoCE traffic classes in pasted output of nicctl, dcb, mlnx_qos and niccli, by the gate's own rules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._base.findings import Finding, by_hand, unknown, warn, with_fix
from ...module_utils._base.words import listed
from ...module_utils._node.checks.qos import STATE_IT, judge
from ...module_utils._node.facts.qos import Context
from ...module_utils._parse import qos_dcb, qos_nicctl
from ...module_utils._parse.text import clean_lines

MARKS = (
    "Classification type",
    "PFC priority bitmap",
    "DCQCN profile",
    "prio-pfc ",
    "Priority trust state",
    "PFC enabled:",
)
_TOOLS = {"dcb": qos_dcb.from_dcb, "mlnx_qos": qos_dcb.from_mlnx_qos, "niccli": qos_dcb.from_niccli}


def findings(text: str, expect: Mapping[str, Any]) -> dict[str, list[Finding]]:
    """The findings by tool. A job's traffic class is used if the text has it, from `env` or NCCL_DEBUG=INFO."""
    if not any(mark in text for mark in MARKS):
        return {}
    lines = list(clean_lines(text))
    setting = r"\b(NCCL_IB_(?:TC|FIFO_TC|SL))(?:=[\"']?| set by environment to )(\d\w{0,9})"
    variables = dict(re.findall(setting, text)) or None
    found = {"nicctl": list(_nicctl_findings(lines, variables, expect))}
    for tool, read in _TOOLS.items():
        ports = {f"port {number}": qos for number, qos in enumerate(read(lines), 1)}
        found[tool] = list(judge(ports, variables, expect, Context()))
    whole = by_hand("setup", "Pass both `dcb pfc show dev NAME` and `dcb app show dev NAME`, for each port.")
    found["dcb"] = [with_fix(each, whole) if each["status"] == "unknown" else each for each in found["dcb"]]
    return {tool: [{**each, "check": "rdma.qos"} for each in own] for tool, own in found.items()}


def _nicctl_findings(
    lines: list[str], variables: Mapping[str, str] | None, expect: Mapping[str, Any]
) -> Iterator[Finding]:
    cards, ports, cut = qos_nicctl.cards(lines), {}, []
    for address, card in cards.items():
        congestion = {"congestion": None not in card.dcqcn.values()} if card.dcqcn else {}
        for number, port in enumerate(card.ports.values(), 1):
            name = address if len(card.ports) == 1 else f"{address} port {number}"
            if qos := qos_nicctl.qos(port):
                ports[name] = {**qos, **congestion}
            elif "classification" in port:
                cut.append(name)
    yield from judge(ports, variables, expect, Context())
    whole = by_hand("setup", "Pass all that `sudo nicctl show qos` prints.")
    off = [device for card in cards.values() for device, flags in card.dcqcn.items() if flags is None]
    if cut:
        yield unknown(None, f"The classes of {listed(cut)} are cut off.", fix=whole)
    if not ports and off:
        yield warn("DCQCN", f"Congestion control (DCQCN) is off on {listed(off)}.", fix=by_hand("setup", STATE_IT))
    elif not ports and not cut and any(card.dcqcn for card in cards.values()):
        yield unknown(None, "Congestion control is on. The text does not show flow control.", fix=whole)
