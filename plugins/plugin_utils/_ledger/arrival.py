"""What a host's facts change in its record before it is judged: which machine it is, its GPUs, and its boot."""

import copy

from ...module_utils._base.findings import Finding
from .._gate.fleet import usual
from .._gate.result import HostRun
from . import faults
from .counters import Counters
from .identity import Identity, Index, identity
from .records import MOST_ENTRIES, Boot, Fault, Ledger, Machine, boot_of, note

GONE = ("replaced", "removed")  # a fault that was closed so opens again wherever its GPU turns up


def arrive(ledger: Ledger, index: Index, runs: list[HostRun]) -> dict[str, Machine]:
    """Each host's machine."""
    seen = {run.name: identity(run.name, run.settings["__inventory"], run.facts) for run in runs}
    machines = index.identify(list(seen.values()), max(run.at for run in runs))
    in_place = {(machines[name]["id"], serial) for name, each in seen.items() for serial in each.serials.values()}
    current = [run for run in runs if run.facts and not is_outdated(machines[run.name], run)]
    for run in current:
        _follow_boot(ledger, machines[run.name], run, seen[run.name])
        _take_out_gpus(ledger, machines[run.name], seen[run.name], run.at)
    for run in current:
        _put_in_gpus(ledger, index, machines[run.name], seen[run.name], in_place, run.at)
    return machines


def is_outdated(machine: Machine, run: HostRun) -> bool:
    """Whether, since this run read the machine, another has seen it in another boot. No clock has a say in that."""
    is_overtaken = machine["written"] > run.reading.get("ledger_number", machine["written"])
    return (
        is_overtaken
        and bool(run.facts and machine["boot"])
        and boot_of(machine) != (run.facts["host"]["boot_id"] or "")
    )


def _take_out_gpus(ledger: Ledger, machine: Machine, seen: Identity, at: float) -> None:
    """A GPU that is missing has not left before another has its place."""
    for bdf, serial in seen.serials.items():
        if (old := machine["serials"].get(bdf)) and old not in seen.serials.values():
            note(ledger, machine, at, "gpu", f"The GPU at {bdf} was replaced: its serial was {old}, and is {serial}.")
            _vacate(machine, old, "replaced", "The GPU was replaced.", at)
            usual.forget(machine["usual"], bdf)
            machine["proven"] = None


def _vacate(machine: Machine, serial: str, by: str, why: str, at: float) -> None:
    """The GPU takes its faults with it. Whatever takes its place must pass the tests that it failed."""
    own = [fault for fault in faults.open_faults(machine) if fault["serial"] == serial]
    for fault in own:
        faults.close(fault, by, why)
        summary = f"The GPU that has replaced {serial} at {fault['parts'][0]} is not yet proven."
        finding: Finding = {
            key: fault["finding"][key] for key in ("check", "subject", "blame", "event") if key in fault["finding"]
        }
        finding.update(summary=summary, action="none", advice="", observed=None)
        heir: Fault = {**copy.deepcopy(fault), "finding": finding, "serial": None, "hardware": False, "seen": {}}
        heir.update(
            {"opened": at, "first": at, "held": None, "ticket": None, "shared": 0, "mended": False, "closed": None}
        )
        machine["faults"].append(heir)
    for fault in faults.open_faults(machine):  # the provider has acted on the ticket
        if (
            fault["ticket"]
            and any(each["ticket"] == fault["ticket"] for each in own)
            and not faults.needs_new_gpu(fault)
        ):
            fault.update({"held": None, "mended": True})


def _put_in_gpus(
    ledger: Ledger, index: Index, machine: Machine, seen: Identity, in_place: set[tuple[str, str]], at: float
) -> None:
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
    _vacate(source, serial, "moved", why, at)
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


def _follow_boot(ledger: Ledger, machine: Machine, run: HostRun, seen: Identity) -> None:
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
        note(ledger, machine, time, "reboot", "It has rebooted, as was asked or advised.")
        return
    note(ledger, machine, time, "reboot", "It has rebooted, and nobody had asked for that.")
    if any(gpu["family"] == "instinct" for gpu in run.facts["gpus"]):  # a workstation is switched off every day
        boot["unasked"] = at
        machine["reboots"] = [*machine["reboots"], at][-MOST_ENTRIES:]
