"""A repair's progress in the ledger. Each step is recorded before it is taken, so a killed run can be resumed."""

import os
from typing import Any

from ...module_utils._base.process import is_alive
from .records import MOST_ENTRIES, Attempt, Ledger, Machine, boot_of, note

OPEN = ("waiting", "acting")


def _this_run() -> list[Any]:
    """The controller and the process id of ansible-playbook, which is a task's parent."""
    return [os.uname().nodename, os.getppid()]


def _has_live_owner(machine: Machine, now: float) -> bool:
    repair = machine["repair"]
    if not repair.get("owner") or now > repair["until"]:
        return False
    controller, pid = repair["owner"]
    return controller != os.uname().nodename or is_alive(pid)


def is_taken(machine: Machine, now: float) -> bool:
    """Whether another run is repairing the machine."""
    return _has_live_owner(machine, now) and machine["repair"]["owner"] != _this_run()


def claim(machine: Machine, waits: bool, now: float, seconds: float) -> None:
    """Make this run the repair's owner for ``seconds``."""
    repair = machine["repair"]
    if repair.get("state") in (None, "mended"):
        repair.pop("bundle", None)
    if repair.get("state") != "acting" and waits:
        repair["state"] = "waiting"
    repair["owner"], repair["touched"], repair["until"] = _this_run(), now, now + seconds


def begin(ledger: Ledger, machine: Machine, what: str, now: float) -> None:
    """Record a new attempt, unless an interrupted one is being resumed."""
    repair = machine["repair"]
    if repair.get("state") != "acting":
        attempt = Attempt(at=now, what=what, result="It was interrupted.")
        repair["attempts"] = [*repair.get("attempts", ()), attempt][-MOST_ENTRIES:]
        repair["state"], repair["boot"] = "acting", boot_of(machine)
        note(ledger, machine, now, "repair", f"A repair began: {what}.")
    repair["until"] += now - repair["touched"]
    repair["touched"] = now


def end_attempt(machine: Machine, result: str) -> None:
    repair = machine["repair"]
    if repair.get("state") == "acting":
        repair["state"] = "waiting"
        for attempt in repair.get("attempts", [])[-1:]:
            attempt["result"] = result


def settle(ledger: Ledger, machine: Machine, state: str, sentence: str, now: float) -> None:
    machine["repair"]["state"] = state
    note(ledger, machine, now, "repair", sentence)


def note_proven(ledger: Ledger, machine: Machine, now: float) -> None:
    """A node that is fit at the level standard needs no more repair, whichever playbook has found that."""
    if machine["repair"].get("state") in (*OPEN, "ticket") and not _has_live_owner(machine, now):
        end_attempt(machine, "It passed the level standard.")
        settle(ledger, machine, "mended", "Its repair has ended: it passed the level standard.", now)
