"""Take a node from Slurm before loading or changing it, and give it back.

A hold is a drain whose reason names the holder. It outlives a kill and a reboot, and the next run takes it over.
"""

from __future__ import annotations

import calendar
import contextlib
import os
import re
import time
from collections.abc import Iterator
from typing import Literal, TypedDict

from .._base import process
from . import jobs, reason
from .scontrol import Node, Scontrol, SlurmError

STAMP = "%Y-%m-%dT%H:%MZ"
SETTLE_S = 0.5  # Slurm has no lock: of two runs that write at once, the later one has the node
GIVE_WAY_S = 60  # for our idle test to end
ANSWER_S = 120  # for slurmd to answer after a reboot
POLL_S = 1


class Taken(TypedDict, total=False):
    # idle: drained, with no job. busy: drained, and jobs still run. given: it has jobs, and was left in service.
    # other: another run holds it.
    state: Literal["idle", "busy", "given", "other"]
    holder: str | None  # None where it was out of service already, and so is not ours to give back
    jobs: list[str]
    msg: str


def holder(what: str, pid: int, seconds: float) -> str:
    """The holder's name for a process of this host. Other hosts take it for dead after ``seconds``."""
    until = time.strftime(STAMP, time.gmtime(time.time() + seconds + 60))
    return f"{what} on {os.uname().nodename}, pid {pid}, until {until}"


def is_dead(held_by: str, own_pid: int | None = None) -> bool:
    """Whether the holder's run has ended.

    A holder with no process, such as a detached job, is never dead. An earlier hold of ``own_pid`` counts as dead.
    """
    found = re.match(r"\S+ on (\S+), pid (\d+), until (\d{4}-\d\d-\d\dT\d\d:\d\dZ)", held_by)
    if not found:
        return False
    if found[1] == os.uname().nodename:
        return int(found[2]) == own_pid or not process.is_alive(int(found[2]))
    return time.time() > calendar.timegm(time.strptime(found[3], STAMP))


def _node(slurm: Scontrol, name: str) -> Node:
    return slurm.nodes(name)[name]


def take(slurm: Scontrol, name: str, own: str, waits: bool, dead: str | None = None, seconds: float = 0) -> Taken:
    """Drain the node, and give its jobs ``seconds`` to end.

    Unless the caller ``waits``, a node with jobs stays in service. ``dead`` is a holder whose run has ended.
    """
    node = _node(slurm, name)
    now = reason.of(node)
    if now.holder not in (None, own, dead):
        return Taken(state="other", holder=now.holder, msg=f"The node is held by {now.holder}.")
    is_held_by_another_run = reason.is_out(node) and not str(now)
    if now.holder != own and not is_held_by_another_run:
        if not waits and not now.holder and (theirs := _users_jobs(slurm, node)):
            return Taken(state="given", holder=None, jobs=theirs, msg=jobs.sentence(theirs))
        slurm.drain(name, str(now._replace(holder=own)))
        time.sleep(SETTLE_S)
        return take(slurm, name, own, waits, dead, seconds) if _has_holder(slurm, name) else _lost(name)
    running = jobs.on(slurm, node)
    if running:
        patience = GIVE_WAY_S if all(running.values()) else seconds
        running = process.poll(lambda: jobs.on(slurm, _node(slurm, name)), patience, POLL_S, lambda left: not left)
    if running:
        return Taken(state="busy", holder=now.holder, jobs=list(running), msg=jobs.sentence(list(running)))
    return Taken(state="idle", holder=now.holder)


def _users_jobs(slurm: Scontrol, node: Node) -> list[str]:
    return [job for job, is_ours in jobs.on(slurm, node).items() if not is_ours]


def _has_holder(slurm: Scontrol, name: str) -> bool:
    return bool(reason.of(_node(slurm, name)).holder)


def _lost(name: str) -> Taken:
    return Taken(state="other", holder=None, msg=f"Someone else has just changed the reason of {name}.")


def give_back(slurm: Scontrol, name: str, own: str, is_sound: bool = True) -> str | None:
    """End our hold, and return why the node stays out of service, if it does.

    Without ``is_sound``, the node stays held until a later run proves it fit.
    """
    node = _node(slurm, name)
    if is_sound and "not_responding" in node.states:
        node = process.poll(lambda: _node(slurm, name), ANSWER_S, POLL_S, lambda n: "not_responding" not in n.states)
    now = reason.of(node)
    if now.holder != own:
        return why_out(node)
    if now.checks:
        slurm.drain(name, str(now._replace(holder=None)))
    elif is_sound:
        slurm.resume(node)
    else:
        return "It is not proven fit, and stays drained until `validate` passes at the level standard."
    return why_out(_node(slurm, name))


def why_out(node: Node) -> str | None:
    return f"It is {'+'.join(node.states)} in Slurm: {node.reason}" if reason.is_out(node) else None


@contextlib.contextmanager
def this_node(what: str, seconds: float) -> Iterator[None]:
    """Hold the node that we run on, as root, for the block. The block must still look for jobs.

    A playbook's hold is left in place. If Slurm does not answer, the block runs anyway, since no job can start.
    """
    slurm, own, name = Scontrol(), holder(what, os.getpid(), seconds), None
    with contextlib.suppress(SlurmError):
        name = jobs.own_name(slurm)
        earlier = reason.of(_node(slurm, name)).holder
        take(slurm, name, own, waits=False, dead=earlier if earlier and is_dead(earlier) else None)
    try:
        yield
    finally:
        if name:
            with contextlib.suppress(SlurmError):
                give_back(slurm, name, own)
