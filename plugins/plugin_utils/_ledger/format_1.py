"""Read a state of the ledger's format 1, which kept hardware faults and other findings in two lists."""

from typing import Any

from ...module_utils._base.findings import Finding, matches
from ...module_utils._node import policy
from ...module_utils._runner.request import FABRIC, FULL, READ
from . import faults, jobs
from .records import Fault, Growth, Machine, boot_of, new_machine

REPAIR_S = 9000  # how long a repair on another controller counted as alive, by default
ACROSS_NODES = ("fabric.*", "cluster.*", "rdma.bandwidth")
LASTING = ("gpu.count", "driver.loaded")  # events that show for only as long as they last


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    return {**state, "machines": {key: _machine(old) for key, old in state["machines"].items()}}


def _machine(old: dict[str, Any]) -> Machine:
    machine: Any = new_machine(old["name"], old["seen"])
    machine.update({key: value for key, value in old.items() if key in machine}, faults=[])
    machine["names"] = {} if old["replaced"] else dict.fromkeys(old["inventories"], old["name"])
    machine["became_unfit_at"], machine["busy"] = old["spells"], old["state"] == "busy"
    machine["reboots"] = list(filter(None, [old["boot"] and old["boot"]["unasked"]]))
    # Format 1 kept no counts, so the next reading becomes the baseline.
    gpus = [old["serials"].get(bdf, bdf) for bdf in old["had"].get("gpus", ())]
    machine["corrected"] = {gpu: Growth(boot=None, count=-1, gained=0, since=0, at=0) for gpu in gpus}
    for fault in old["faults"]:
        machine["faults"].append(_hardware_fault(machine, fault))
    for trouble in old["troubles"].values():
        _add_trouble(machine, trouble)
    _carry_repair(machine)
    return machine


def _test(finding: Finding) -> str:
    check, subject = finding["check"], finding["subject"] or ""
    if check == jobs.CHECK:
        return faults.JOB
    if _is_read(check):
        return READ
    if check.startswith("accept."):
        return "vendor"  # any step of that tool, since the step's id was not kept
    if matches(check, ACROSS_NODES) or subject == "fabric" or subject.endswith("across nodes"):
        return FABRIC
    return {"rdma": "rdma", "rccl": "rccl"}.get(check.partition(".")[0], "kernels")


def _is_read(check: str) -> bool:
    loads = ("torch.*", "compute.*", "memory.*", "link.*", "collective.*", "rccl.*", "accept.*", "fleet.outlier")
    return not matches(check, (*loads, *ACROSS_NODES, "rdma.gpu_direct", "rdma.container", "fleet.regression"))


def _new(machine: Machine, finding: Finding, level: str, boot: str | None, at: float, first: float) -> Fault:
    test = _test(finding)
    level = {READ: "quick", faults.JOB: "quick", "vendor": FULL, "kernels": level}.get(test, "standard")
    known = [*machine["had"].get("gpus", ()), *machine["had"].get("ports", ()), *machine["serials"]]
    source = faults.Source(test, level, boot or "", 0, at, known)
    parts = faults.named_parts(finding["subject"], test, machine["name"], known)
    fault = faults.new(machine, {"advice": "", **finding, "fault_age_s": 0}, source, parts, first)
    fault["seen"][boot or ""]["mark"] = None
    fault["first"], fault["overrides"] = first, {"accept_profile": "full"} if level == FULL else {}
    return fault


def _hardware_fault(machine: Machine, old: dict[str, Any]) -> Fault:
    """An event stays open only where a finding still shows it. A failed test is open until it has passed."""
    finding = {**{key: old[key] for key in ("check", "subject", "summary", "action")}, "blame": "node"}
    finding["observed"] = old["evidence"] or None
    if _is_read(old["check"]):
        finding["event"] = {"name": "", "mark": None if old["check"] in LASTING else 0, "slack": 0}
    fault = _new(machine, finding, old["level"], old["boot"], old["last"], old["first"])
    fault.update({"serial": old["serial"], "hardware": True, "shows": False})
    if why := old["closed"]:
        by = "replaced" if why == "The GPU was replaced." else "moved" if why.startswith("The GPU was") else "cleared"
        faults.close(fault, by, why)
    elif not old["unproven"]:
        faults.close(fault, "old", "It no longer showed.")
    return fault


def _add_trouble(machine: Machine, trouble: dict[str, Any]) -> None:
    finding = trouble["finding"]
    if policy.unwaived(finding) != "fail" or finding["blame"] not in ("node", "link"):
        machine["findings"].append({**finding, "since": trouble["since"]})
        machine["strict"] = machine["strict"] or (trouble["blocks"] and finding["status"] == "warn")
        return
    if finding["check"] == faults.HISTORY:  # it stood for an unproven fault, or for a repeat offender
        if not faults.open_faults(machine) or finding["subject"] is None:
            for fault in _reopen_last(machine):
                fault["held"] = "repeat" if finding["subject"] is None and len(machine["faults"]) > 1 else None
        return
    same = [
        fault
        for fault in machine["faults"]
        if all(fault["finding"][key] == finding[key] for key in ("check", "subject"))
        and faults.closed_by(fault) in (None, "old")
    ]
    if same:
        fault = same[-1]
        fault["closed"], fault["shows"], fault["finding"]["advice"] = None, True, finding.get("advice", "")
    else:
        fault = _new(machine, finding, trouble["level"], boot_of(machine), machine["seen"], trouble["since"])
        if any(each["closed"] and faults.is_alike(each, fault) for each in machine["faults"]):
            return  # its GPU has been replaced since
        machine["faults"].append(fault)
    fault["opened"], fault["waiver"] = trouble["since"], finding.get("waiver")


def _reopen_last(machine: Machine) -> list[Fault]:
    last = [fault for fault in machine["faults"] if faults.closed_by(fault) in (None, "old")][-1:]
    for fault in last:
        fault["closed"] = None
    return last


def _carry_repair(machine: Machine) -> None:
    """Convert the repair state. A ticket holds its faults, even those that a reboot has hidden."""
    repair: Any = machine["repair"]
    for trouble in repair.pop("evidence", ()):
        finding = trouble["finding"]
        if all(fault["finding"]["summary"] != finding["summary"] for fault in machine["faults"]) and finding["blame"]:
            fault = _new(machine, finding, trouble["level"], None, trouble["since"], trouble["since"])
            fault["hardware"] = False
            faults.close(fault, "passed", "It no longer showed.")
            machine["faults"].insert(0, fault)
    if "touched" in repair:
        repair["until"] = repair["touched"] + REPAIR_S
    path = repair.pop("ticket", None)
    if repair.get("state") == "ticket":
        own = [fault for fault in faults.open_faults(machine) if fault["finding"]["blame"] == "node"]
        faults.hold_for_ticket(own or _reopen_last(machine), path)
