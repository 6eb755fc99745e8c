"""What a host's facts change in its record before it is judged: which machine it is, its GPUs, and its boot."""

import copy

from ...module_utils._base.findings import Finding
from .._gate.fleet import usual
from .._gate.result import HostRun
from . import faults
from .counters import Counters
from .identity import Identity, Index, identity
from .records import MOST_ENTRIES, Boot, Fault, Ledger, Machine, boot_of, note

GONE = ("replaced", "removed")  # a fault closed for these reasons reopens wherever its GPU turns up


def arrive(ledger: Ledger, index: Index, runs: list[HostRun]) -> dict[str, Machine]:
    """Identify each host's machine, record its reboots and GPU swaps, and return the machines by host name."""
    seen = {run.name: identity(run.name, run.settings["__inventory"], run.facts) for run in runs}
    machines = index.identify(list(seen.values()), max(run.at for run in runs))
    in_place = {(machines[name]["id"], serial) for name, each in seen.items() for serial in each.serials.values()}
    current = [run for run in runs if run.facts and not is_outdated(machines[run.name], run)]
    for run in current:
        _record_boot(ledger, machines[run.name], run, seen[run.name])
        _record_removed_gpus(ledger, machines[run.name], seen[run.name], run.at)
    for run in current:
        _record_added_gpus(ledger, index, machines[run.name], seen[run.name], in_place, run.at)
    return machines


def is_outdated(machine: Machine, run: HostRun) -> bool:
    """Whether a concurrent run has seen the machine in another boot since this run read it.

    This goes by state numbers, since clocks may be wrong.
    """
    has_newer_write = machine["written"] > run.reading.get("ledger_number", machine["written"])
    return (
        has_newer_write
        and bool(run.facts and machine["boot"])
        and boot_of(machine) != (run.facts["host"]["boot_id"] or "")
    )


def _record_removed_gpus(ledger: Ledger, machine: Machine, seen: Identity, at: float) -> None:
    """Record the replaced GPUs. A missing GPU only counts as replaced once another one has its address."""
    for bdf, serial in seen.serials.items():
        if (old := machine["serials"].get(bdf)) and old not in seen.serials.values():
            note(ledger, machine, at, "gpu", f"The GPU at {bdf} was replaced: its serial was {old}, and is {serial}.")
            _hand_over_faults(machine, old, "replaced", "The GPU was replaced.", at)
            usual.forget(machine["usual"], bdf)
            machine["proven"] = None


def _hand_over_faults(machine: Machine, serial: str, by: str, why: str, at: float) -> None:
    """Close the faults of a GPU that has left, and open a copy of each, which its replacement must pass."""
    own = [fault for fault in faults.open_faults(machine) if fault["serial"] == serial]
    for fault in own:
        faults.close(fault, by, why)
        summary = f"The GPU that has replaced {serial} at {fault['parts'][0]} is not yet proven."
        finding: Finding = {
            key: fault["finding"][key] for key in ("check", "subject", "blame", "event") if key in fault["finding"]
        }
        finding.update(summary=summary, action="none", advice="", observed=None)
        successor: Fault = {**copy.deepcopy(fault), "finding": finding, "serial": None, "hardware": False, "seen": {}}
        successor.update(
            {"opened": at, "first": at, "held": None, "ticket": None, "shared": 0, "mended": False, "closed": None}
        )
        machine["faults"].append(successor)
    for fault in faults.open_faults(machine):  # the provider has acted on the ticket
        if (
            fault["ticket"]
            and any(each["ticket"] == fault["ticket"] for each in own)
            and not faults.needs_new_gpu(fault)
        ):
            fault.update({"held": None, "mended": True})


def _record_added_gpus(
    ledger: Ledger, index: Index, machine: Machine, seen: Identity, in_place: set[tuple[str, str]], at: float
) -> None:
    """Record the GPUs that came from another machine or slot, and bring their faults along."""
    known = machine["serials"]
    for bdf, serial in seen.serials.items():
        source = index.holder(serial)
        if source and source is not machine and serial not in known.values() and (source["id"], serial) not in in_place:
            note(ledger, machine, at, "gpu", f"The GPU {serial} at {bdf} was moved here from {source['name']}.")
            _move(source, machine, serial, at)
        for fault in machine["faults"]:
            if fault["serial"] == serial:
                if faults.closed_by(fault) in GONE:
                    fault["closed"] = None
                _relocate(fault, bdf)
    machine["serials"] = {**{bdf: s for bdf, s in known.items() if s not in seen.serials.values()}, **seen.serials}


def _move(source: Machine, target: Machine, serial: str, at: float) -> None:
    own = [fault for fault in source["faults"] if fault["serial"] == serial]
    own = [fault for fault in own if faults.closed_by(fault) != "moved"]
    target["faults"] += copy.deepcopy(own)
    why = f"The GPU was moved to {target['name']}."
    _hand_over_faults(source, serial, "moved", why, at)
    for fault in own:
        faults.close(fault, "moved", why)
    for bdf in [bdf for bdf, each in source["serials"].items() if each == serial]:
        del source["serials"][bdf]
        usual.forget(source["usual"], bdf)


def _relocate(fault: Fault, bdf: str) -> None:
    old = next(filter(faults.is_gpu, fault["parts"]), bdf)
    if old != bdf:
        fault["parts"] = [bdf if part == old else part for part in fault["parts"]]
        fault["finding"]["subject"] = fault["finding"]["subject"].replace(old, bdf)


def _record_boot(ledger: Ledger, machine: Machine, run: HostRun, seen: Identity) -> None:
    host, last, at = run.facts["host"], machine["boot"], run.at
    if not host["boot_id"] or (last and last["id"] == host["boot_id"]):
        return
    boot = machine["boot"] = Boot(id=host["boot_id"], began=at - (host["uptime_s"] or 0), request=0, unasked=None)
    if not last:
        return
    boot["request"] = Counters(run.settings["validate_history_dir"], run.name, seen.inventory).reboot_noted_at()
    is_explained = (
        boot["request"] > max(last["began"], last["request"])
        or any(not fault["ignored"] for fault in faults.open_faults(machine))
        or any(finding.get("action") in ("reboot", "replace") for finding in machine["findings"])
        or not set(seen.serials.values()) <= set(machine["serials"].values())
    )
    time = boot["began"] if machine["seen"] < boot["began"] else at
    if is_explained:
        note(ledger, machine, time, "reboot", "It rebooted.")
        return
    note(ledger, machine, time, "reboot", "It rebooted unexpectedly.")
    if any(gpu["family"] == "instinct" for gpu in run.facts["gpus"]):  # a workstation is switched off every day
        boot["unasked"] = at
        machine["reboots"] = [*machine["reboots"], at][-MOST_ENTRIES:]
