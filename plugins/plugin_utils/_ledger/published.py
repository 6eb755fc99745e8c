"""A summary of each machine's record. It is the only part of the ledger that the check on the node reads."""

from collections.abc import Iterator
from typing import Any, cast

from ...module_utils._slurm.record import Standing, key
from . import faults, standing
from .records import Ledger, Machine, boot_of


def of(ledger: Ledger, now: float) -> dict[str, Standing]:
    found = {}
    for machine in ledger["machines"].values():
        own = _standing(machine, now)
        found.update({key(name, inventory): own for inventory, name in machine["names"].items() if own})
    return found


def _standing(machine: Machine, now: float) -> Standing:
    blocking = standing.blocking(machine, now)
    whole = Standing(
        proven=machine["proven"],
        gpus=machine["accepted"].get("gpus"),
        faults=[{**standing.recalled(each, machine, now), "by_node": each.get("by_node", False)} for each in blocking],
        excused=list(_excused(machine, now)),
        settled=standing.settled(machine, now),
    )
    return cast(Standing, {name: value for name, value in whole.items() if value})


def _excused(machine: Machine, now: float) -> Iterator[dict[str, Any]]:
    """The faults that the node's own check may still see, and must not fail for."""
    for fault in machine["faults"]:
        finding, sighting = fault["finding"], fault["seen"].get(boot_of(machine))
        about = {"check": finding["check"], "subject": finding["subject"]}
        if not fault["closed"] and standing.is_excused(fault, now):
            yield about
        elif sighting and faults.has_mark(finding) and faults.closed_by(fault) not in (None, "old"):
            yield {**about, "boot": boot_of(machine), "name": finding["event"]["name"], "mark": sighting["mark"]}
