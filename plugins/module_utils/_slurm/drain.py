"""Drain unfit nodes, and resume those that we drained. Our only state is the node's reason in Slurm."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.errors import InputError
from .._scheduler import reason
from .._scheduler.hold import why_out
from .._scheduler.reason import Reason
from .._scheduler.scontrol import Node, Scontrol, SlurmError
from .health import BURN_IN, HISTORY, REPAIR, Health

NEEDS_A_PERSON = {"down", "fail", "invalid_reg", "reboot_requested", "reboot_issued"}


class Move(NamedTuple):
    kind: str  # drain, reword, resume or leave
    node: str
    text: str  # the new reason, or why the node is left. A held node is resumed only when its holder gives it back.


def read_share(value: Any, name: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+)\s*(%?)", str(value).strip())
    share = float(found[1]) / (100 if found[2] else 1) if found else -1
    if not 0 <= share <= 1:
        raise InputError(f"{name} is {value!r}. Give a share from 0 to 1, or a percentage such as 10%.")
    return share


def drained_for(node: Node) -> list[str]:
    """The checks for which we drained the node. Empty if we did not."""
    return reason.of(node).checks


def allowance(nodes: Mapping[str, Node], share: float) -> tuple[int, int]:
    """How many nodes we may keep drained, and the number of GPU nodes."""
    total = sum(bool(node.gpus) for node in nodes.values()) or len(nodes)
    return int(share * total + 1e-9), total


def _slurm_names(nodes: Mapping[str, Node], hosts: Mapping[str, Health]) -> dict[str, str | None]:
    aliases: dict[str, set[str]] = {}
    for node in nodes.values():
        for alias in (node.hostname, node.address):
            aliases.setdefault(alias, set()).add(node.name)
    known = {alias: min(names) for alias, names in aliases.items() if len(names) == 1} | {name: name for name in nodes}
    return {host: known.get(host) or known.get(host.partition(".")[0]) for host in hosts}


def under_repair(nodes: Mapping[str, Node], hosts: Mapping[str, Health]) -> list[str]:
    return [host for host, name in _slurm_names(nodes, hosts).items() if name and REPAIR in drained_for(nodes[name])]


def standing(nodes: Mapping[str, Node], hosts: Mapping[str, Health]) -> dict[str, dict[str, Any]]:
    """The state in Slurm of each host that Slurm knows."""
    known = {host: nodes[name] for host, name in _slurm_names(nodes, hosts).items() if name}
    return {
        host: {"states": node.states, "holder": reason.of(node).holder, "out": why_out(node)}
        for host, node in known.items()
    }


def plan(nodes: Mapping[str, Node], hosts: Mapping[str, Health], share: float) -> list[Move]:
    most, total = allowance(nodes, share)
    moves = []
    for host, name in _slurm_names(nodes, hosts).items():
        if name and (move := _move(nodes[name], hosts[host])):
            moves.append(move)
        elif not name and hosts[host]["faults"]:
            moves.append(Move("leave", host, "Slurm has no node of this name or address."))
    held = sum(bool(drained_for(node)) for node in nodes.values()) - sum(move.kind == "resume" for move in moves)
    too_many = [move for move in moves if move.kind == "drain"][max(0, most - held) :]
    over = {move.node for move in too_many}
    full = f"slurm_gpu_drain_share allows {most} of {total} nodes to be drained."
    moves = [Move("leave", move.node, full) if move.node in over else move for move in moves]
    return sorted(moves, key=lambda move: move.kind != "resume")  # resume first, to make room for drains


def _move(node: Node, own: Health) -> Move | None:
    now, faults = reason.of(node), own["faults"]
    earlier = now.checks
    is_handed_over = own.get("takes_over") and reason.is_slurms_own(node.reason)
    if not str(now) and reason.is_out(node) and not is_handed_over:
        return Move("leave", node.name, "It is out of service for another reason.") if faults else None
    if faults and not set(faults) <= set(earlier):
        text = str(Reason([*faults, *earlier], next(iter(faults.values())), now.holder))
        return Move("reword" if earlier else "drain", node.name, text)
    if not earlier or not own["cleared"]:
        return None
    settled = own["settled"] if HISTORY in earlier else []  # else the node's own check drained it
    if unproven := [
        each for each in earlier if each not in own["cleared"] and each.removesuffix(BURN_IN) not in settled
    ]:
        return Move("leave", node.name, f"It was drained for {', '.join(unproven)}, which this run did not clear.")
    is_rebooted = REPAIR in earlier or now.holder  # our own reboot may leave it down
    if NEEDS_A_PERSON & set(node.states) - ({"down"} if is_rebooted else set()):
        return Move("leave", node.name, f"It passes, but is {'+'.join(node.states)}. Resume it with scontrol.")
    return Move("resume", node.name, str(Reason([], holder=now.holder)))


def act(slurm: Scontrol, nodes: Mapping[str, Node], moves: list[Move], share: float) -> list[Move]:
    """Make the moves, and return what became of each.

    Slurm has no lock, and other runs may be draining too. So we count again afterwards, and undo our own excess drains.
    Whoever counts last sees every drain that stays.
    """
    done = [move if move.kind == "leave" else _make(slurm, nodes[move.node], move) for move in moves]
    drains = [move for move in done if move.kind == "drain"]
    if not drains:
        return done
    now = slurm.nodes()
    excess = sum(bool(drained_for(node)) for node in now.values()) - allowance(now, share)[0]
    for move in drains[::-1][: max(0, excess)]:
        if drained_for(now[move.node]):
            _write(slurm, now[move.node], str(reason.of(now[move.node])._replace(checks=[])))
        done[done.index(move)] = Move("leave", move.node, "Other runs have used up slurm_gpu_drain_share.")
    return done


def _write(slurm: Scontrol, node: Node, text: str) -> None:
    if text:
        slurm.drain(node.name, text)
    else:
        slurm.resume(node)


def _make(slurm: Scontrol, seen: Node, move: Move) -> Move:
    try:
        now = slurm.nodes(move.node)[move.node]
        if now.reason != seen.reason:
            return Move("leave", move.node, "Its reason was changed meanwhile.")
        _write(slurm, now, move.text)
        if not move.text and (why := why_out(slurm.nodes(move.node)[move.node])):
            return Move("leave", move.node, f"Slurm did not resume it. {why}")
    except SlurmError as error:
        if error.is_denied:
            raise SlurmError(f"{error}. Only root and Slurm's operators may drain: see slurm_gpu_drain_host.") from None
        if error.result.timed_out or "Unable to contact" in error.result.stderr + error.result.stdout:
            raise
        return Move("leave", move.node, f"{error}.")
    return move


def describe(moves: list[Move], done: bool = True) -> list[str]:
    verbs = {"drain": "Drained", "reword": "Still drained", "resume": "Resumed", "leave": "Left as it is"}
    verbs.update({} if done else {"drain": "Would drain", "resume": "Would resume"})
    groups: dict[tuple[str, str], list[str]] = {}
    for move in moves:
        text = "" if move.kind == "resume" else re.sub(r",held(?=:)|; by [^;]*$", "", move.text)
        groups.setdefault((move.kind, text.removeprefix(reason.PREFIX)), []).append(move.node)
    return [
        f"{verbs[kind]}: {', '.join(names[:8])}{f' and {len(names) - 8} more' if names[8:] else ''}. {text}".strip()
        for (kind, text), names in groups.items()
    ]
