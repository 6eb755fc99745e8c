"""Whether jobs use the lossless class of a RoCE fabric."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..._base.findings import Finding, Fix, by_hand, by_role, fail, ok, unknown, warn
from ..._base.words import listed
from ..facts.qos import FIFO_TC, NO_NICCTL, TC, Context, Qos, job_variables, lossless_marks, roce_ports
from .node import Node, check

STATE_IT = "Set the switches' class in fabric_qos, and run playbooks/cluster.yml."


@check("rdma.qos")
def lossless_class(node: Node) -> Iterator[Finding]:
    """Jobs use the [lossless class](roce.md) of the fabric's RoCE ports, and all ports have the same one.

    A fabric with no lossless class warns, unless `rocm_expect.roce` is `lossy`. So does congestion control that is off.
    Only root can read a Pollara.
    """
    ports, context = [port for port in roce_ports(node.fabric) if port.active], node.evidence.qos
    if not context:
        return
    unread = [port for port in ports if not port.qos]
    is_due = context.site and any(str(port) not in context.spared for port in unread)
    if unread and context.unread:
        advice = "Install AMD's nicctl" if context.unread == NO_NICCTL else "Only root can ask it: run with --become"
        fix = by_hand("setup", f"{advice}, or skip rdma.qos.")
        yield unknown(None, f"The classes of {listed(unread)} could not be read: {context.unread}.", fix=fix)
    elif unread and (node.expect.get("roce") == "LOSSLESS" or (is_due and node.evidence.live)):
        fix = node.fix_if_withheld or by_hand("setup", "See whether `dcb pfc show dev NAME` answers, or skip rdma.qos.")
        yield unknown(None, f"The driver does not show the classes of {listed(unread)}.", fix=fix)
    yield from judge({str(port): port.qos for port in ports if port.qos}, node.facts.variables, node.expect, context)


def judge(
    ports: Mapping[str, Qos], variables: Mapping[str, str] | None, expect: Mapping[str, Any], context: Context
) -> Iterator[Finding]:
    """``variables`` are those of a job, or None where they are not known."""
    if odd := list(_not_as_set(ports, context)) or list(_disagreement(ports, variables or {}, context.spared)):
        yield from odd
        return
    if not ports:
        return
    if any(qos["pfc"] for qos in ports.values()):
        yield _job_priority(ports, variables, context)
        yield from _control_class(ports, variables or {})
    elif expect.get("roce") == "LOSSY":
        yield ok(None, "No priority is lossless, as stated.")
    else:
        summary = f"No priority has flow control on {listed(ports)}, so a busy switch drops the packets of jobs."
        if expect.get("roce") == "LOSSLESS":
            yield fail(None, summary, fix=by_hand("node", STATE_IT))
        else:
            yield warn(
                None,
                summary,
                fix=by_hand("setup", f"{STATE_IT} If it is lossy by design, set rocm_expect.roce to lossy."),
            )
    if off := [name for name, qos in ports.items() if qos.get("congestion") is False]:
        fix = by_hand("setup", f"Unless the fabric has another kind: {STATE_IT}")
        yield warn("DCQCN", f"Congestion control (DCQCN) is off on {listed(off)}.", fix=fix)


def _not_as_set(ports: Mapping[str, Qos], context: Context) -> Iterator[Finding]:
    """An adapter forgets its settings when its driver is reloaded."""
    site = context.site
    for name, qos in ports.items():
        if not site or name in context.spared:
            continue
        marks = (qos["dscp"].get(str(site[key])) for key in ("dscp", "cnp_dscp"))
        is_set = (qos["pfc"], *marks) == ([site["priority"]], site["priority"], site["cnp_priority"])
        if not is_set or (site["congestion_control"] and qos.get("congestion") is False):
            expected = f"DSCP {site['dscp']} on priority {site['priority']}, and CNPs with DSCP {site['cnp_dscp']}"
            summary = f"{name} has lost the settings of fabric_qos ({expected}). It has {_shown(qos)}."
            yield fail(name, summary, fix=by_role("node", "fabric"), observed=_shown(qos), expected=expected)


def _disagreement(ports: Mapping[str, Qos], variables: Mapping[str, str], spared: tuple[str, ...]) -> Iterator[Finding]:
    """A failure for each port that differs from the others. DSCP marks that no job uses may differ."""
    marks = {name: lossless_marks(qos) for name, qos in ports.items()}
    share_a_mark = bool(marks and set.intersection(*marks.values()))
    compares_congestion = all("congestion" in qos for qos in ports.values())
    shapes = {
        name: (
            tuple(qos["pfc"]),
            () if share_a_mark else tuple(sorted(marks[name])),
            _priority(qos, variables) in qos["pfc"],
            compares_congestion and qos["congestion"],
        )
        for name, qos in ports.items()
    }
    sides = Counter(shapes.values())
    # However few they are, the ports that have a lossless class are not the ones that have lost it.
    usual = max(ports, key=lambda name: (bool(ports[name]["pfc"]), sides[shapes[name]], shapes[name][2:]), default="")
    for name, qos in ports.items():
        if shapes[name] != shapes[usual]:
            observed, expected = _shown(qos), _shown(ports[usual])
            how = "fabric_qos has left this one alone." if name in spared else STATE_IT
            fix = by_hand("node", f"Give every port the switches' settings. {how}")
            summary = f"{name} has {observed}; {usual} has {expected}."
            yield fail(name, summary, fix=fix, observed=observed, expected=expected)


def _number(variables: Mapping[str, str], name: str) -> int | None:
    """A variable's number as RCCL reads it, in C's notation. None where RCCL would use its default."""
    found = re.match(r"(0[xX][0-9a-fA-F]+)|(0[0-7]*)|[1-9]\d{0,9}", variables.get(name, ""))
    return int(found[0], 16 if found[1] else 8 if found[2] else 10) & 0xFF if found else None


def _mark(qos: Qos, variables: Mapping[str, str]) -> int:
    return int(qos.get("forced", _number(variables, TC) or 0)) // 4


def _priority(qos: Qos, variables: Mapping[str, str]) -> int | None:
    """The priority of a job's packets. None where the port does not show it."""
    if qos.get("by_vlan"):
        return (_number(variables, "NCCL_IB_SL") or 0) % 8
    mark = _mark(qos, variables)
    # For a mark that it does not list, a ConnectX may still have its firmware's priority: an eighth of the mark.
    is_hidden = not qos["dscp"] or ("by_vlan" in qos and (mark // 8 in qos["pfc"]) != (0 in qos["pfc"]))
    return qos["dscp"].get(str(mark), None if is_hidden else 0)


def _job_priority(ports: Mapping[str, Qos], variables: Mapping[str, str] | None, context: Context) -> Finding:
    """Whether jobs use a lossless priority. The ports are known to agree, so only the first is read."""
    qos, needed = next(iter(ports.values())), job_variables(list(ports.values()), context.site)
    has = f"The ports have {_shown(qos)}."
    unseen = "" if "congestion" in qos else " Their congestion control is not shown."
    if variables is None and (lossless_marks(qos) or qos.get("by_vlan")):
        need = " and ".join(map("=".join, needed.items())) or _choice(qos)
        return ok(None, f"{has} Jobs need {need}; their own setting is not shown.{unseen}")
    variables = variables or {}
    mark, priority = _mark(qos, variables), _priority(qos, variables)
    if priority in qos["pfc"]:
        how = "NCCL_IB_SL" if qos.get("by_vlan") else f"DSCP {mark}"
        return ok(None, f"By {how}, jobs use the lossless priority {priority}.{unseen}", observed=variables.get(TC))
    fix = _fix_for_jobs(qos, needed, variables, context)
    if qos.get("roce") in qos["pfc"] and not mark:
        summary = f"Jobs set no {TC}, so it is left to the driver whether the switches see them as lossless. {has}"
        return warn(None, summary, fix=fix, expected=needed.get(TC))
    if priority is None:
        return unknown(None, f"The driver does not show which priority DSCP {mark} gets. {has}", fix=fix)
    setting = f"{TC}={variables[TC]}" if TC in variables else f"no {TC}"
    cause = f"the driver's class {qos['forced']}" if "forced" in qos else setting
    summary = f"With {cause}, jobs use priority {priority}, which drops packets. {has}"
    return fail(None, summary, fix=fix, observed=variables.get(TC), expected=needed.get(TC))


def _choice(qos: Qos) -> str:
    if qos.get("by_vlan"):
        return f"NCCL_IB_SL={qos['pfc'][0]}, on a VLAN"
    return f"{TC} at 4 times the DSCP that the switches keep lossless"


def _fix_for_jobs(qos: Qos, needed: Mapping[str, str], variables: Mapping[str, str], context: Context) -> Fix:
    """How to get jobs into the lossless class. The role is the fix only where it would write the right class."""
    if "forced" in qos:
        path = "/sys/class/infiniband/DEVICE/tc/1/traffic_class"
        return by_hand("node", f"Write 4 times the lossless DSCP to {path}, and correct what sets that at boot.")
    if not lossless_marks(qos):
        return by_hand(
            "setup", f"{STATE_IT} If the switches go by the VLAN tag, put NCCL_IB_SL={qos['pfc'][0]} in fabric_env."
        )
    if context.set_in:
        right = f"{TC}={needed[TC]}" if needed else _choice(qos)
        return by_hand("setup", f"Set {right} in {context.set_in}, or remove it there. Then run playbooks/cluster.yml.")
    if not needed:
        return by_hand("setup", f"Put {_choice(qos)} in fabric_env, and run playbooks/cluster.yml.")
    stated = f" Remove any {TC} from fabric_env, then:" if TC in variables else ""
    return by_role("setup", "fabric", f"Jobs need {TC}={needed[TC]}.{stated}")


def _control_class(ports: Mapping[str, Qos], variables: Mapping[str, str]) -> Iterator[Finding]:
    qos, *_others = ports.values()
    asked = _number(variables, FIFO_TC)
    priority = None if asked is None else qos["dscp"].get(str(asked // 4))
    if "strict" in qos and priority is not None and priority not in (*qos["strict"], *qos["pfc"]):
        summary = f"{FIFO_TC}={asked} gives control messages priority {priority}, which is neither strict nor lossless."
        fix = by_hand("setup", "Remove it where you set it, and run playbooks/cluster.yml.")
        yield warn(FIFO_TC, summary, fix=fix, observed=asked)


def _shown(qos: Qos) -> str:
    marks = sorted(lossless_marks(qos))
    runs = [
        (mark, next(end for end in marks if end >= mark and end + 1 not in marks))
        for mark in marks
        if mark - 1 not in marks
    ]
    spans = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    flow = f"flow control on priority {listed(qos['pfc'], 8)}" if qos["pfc"] else "no flow control"
    used_by = f" for DSCP {spans}" if marks else " for no listed DSCP" if qos["pfc"] else ""
    forced = f", with the class {qos['forced']} forced" if "forced" in qos else ""
    return flow + used_by + forced + (", and DCQCN off" if qos.get("congestion") is False else "")
