"""A user's word on a machine's record: accept what has changed, or clear its faults."""

from collections.abc import Iterator

from ....module_utils._base.words import several
from ..fleet.losses import PARTS
from . import faults
from .records import Machine

NOUNS = {"gpus": "GPU", "ports": "active fabric port"}


def accept(machine: Machine, _reason: str) -> Iterator[str]:
    """Take the machine as the gate last saw it. Yields what that changes."""
    profile, boot = machine["profile"], machine["boot"]
    for part in PARTS:
        now = profile and profile[part]
        if now is not None and (machine["had"].get(part), machine["accepted"].get(part)) != (now, len(now)):
            machine["had"][part], machine["accepted"][part] = now, len(now)
            yield several(len(now), NOUNS[part])
    if boot and boot["unasked"]:
        boot["unasked"] = None
        yield "its last reboot"
    if machine["usual"]:
        machine["usual"] = {}
        yield "the speeds of its next runs"


def clear(machine: Machine, reason: str) -> Iterator[str]:
    """Its faults stay on record, and count no more. Yields what that changes."""
    if closed := faults.close(machine, f"Cleared: {reason}"):
        yield several(len(closed), "fault")
    if attempts := machine["repair"].pop("attempts", None):
        yield f"{several(len(attempts), 'attempt')} at repair"
    if machine["spells"] or machine["troubles"]:
        machine["spells"], machine["troubles"] = [], {}
        yield "its earlier findings"
