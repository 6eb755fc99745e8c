"""The actions of the playbook ledger: accept a machine's changes, or clear its faults."""

from collections.abc import Iterator, Mapping

from ...module_utils._base.errors import InputError
from ...module_utils._base.words import listed, one_line, several
from .._gate.fleet.losses import PARTS
from . import faults, standing
from .identity import Index
from .records import Ledger, Machine, note

REASON_CHARACTERS = 500
NOUNS = {"gpus": "GPU", "ports": "active fabric port"}


def apply(ledger: Ledger, hosts: Mapping[str, str], action: str, reason: str, at: float) -> dict[str, str]:
    """Apply the action, and return for each host a sentence on what changed, or an empty one.

    ``hosts`` maps each name to its inventory.
    """
    if len(reason) > REASON_CHARACTERS:
        raise InputError(f"ledger_reason has {len(reason)} characters. Keep it to {REASON_CHARACTERS}.")
    index, reason, done = Index(ledger), one_line(reason), {}
    for name, source in hosts.items():
        machine = index.named(name, source)
        if not machine:
            raise InputError(
                f"The ledger has no record of {name} from this inventory. Check -i and -l, or validate it."
            )
        changed = list(_accept(machine) if action == "accept" else _clear(machine, reason))
        done[name] = f"{action.capitalize()}ed {listed(changed)}: {reason}" if changed else ""
        if changed:
            note(ledger, machine, at, action, done[name])
            standing.refresh(ledger, machine, at)
    return done


def _accept(machine: Machine) -> Iterator[str]:
    """Make the machine's current GPUs, ports and reboots the expected ones. Yields a phrase for each change."""
    profile, boot = machine["profile"], machine["boot"]
    for part in PARTS:
        now = profile and profile[part]
        if now is not None and (machine["had"].get(part), machine["accepted"].get(part)) != (now, len(now)):
            machine["had"][part], machine["accepted"][part] = now, len(now)
            yield several(len(now), NOUNS[part])
    if boot and (boot["unasked"] or machine["reboots"]):
        count, boot["unasked"], machine["reboots"] = len(machine["reboots"]), None, []
        yield f"its last {count} reboots" if count > 1 else "its last reboot"
    for fault in faults.open_faults(machine):
        if fault["finding"]["check"] == faults.HISTORY:
            faults.close(fault, "cleared", "Its reboots were accepted.")
    if machine["usual"]:
        machine["usual"] = {}
        yield "the speeds of its next runs"


def _clear(machine: Machine, reason: str) -> Iterator[str]:
    """Close the machine's faults without a test. They stay on record. Yields a phrase for each change."""
    passed = [
        fault for fault in machine["faults"] if fault["hardware"] and faults.closed_by(fault) in ("passed", "old")
    ]
    counting = [*faults.open_faults(machine), *passed]
    for fault in counting:
        faults.close(fault, "cleared", f"Cleared: {reason}")
        if fault["finding"]["check"] == "rdma.errors":  # the link may have dropped again while its cable was changed
            faults.end_event(fault, machine)
    if counting:
        yield several(len(counting), "fault")
    if attempts := machine["repair"].pop("attempts", None):
        yield f"{several(len(attempts), 'attempt')} at repair"
    if machine["became_unfit_at"] or machine["reboots"] or any(g["gained"] for g in machine["corrected"].values()):
        machine["became_unfit_at"], machine["reboots"] = [], []
        for growth in machine["corrected"].values():
            growth["gained"] = 0
        yield "its earlier findings"
    machine["findings"] = [finding for finding in machine["findings"] if finding["check"] != faults.HISTORY]
