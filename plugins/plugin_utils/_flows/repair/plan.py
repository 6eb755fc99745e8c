"""What to do with each node, from the actions of what makes it unfit."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypedDict

from ....module_utils._base.findings import Finding
from ....module_utils._base.words import listed, several
from ....module_utils._node import verdict
from ....module_utils._runner.report import Host
from ....module_utils._runner.request import FABRIC, rank
from ....module_utils._scheduler.hold import is_dead
from ....module_utils._scheduler.reason import is_slurms_own
from ..._gate.result import SILENT
from ..._ledger.faults import HISTORY
from ..._ledger.records import DAY_S, Machine, when
from ..._ledger.way_back import GATE_TESTS
from ..._report import ticket

# In the order of site.yml. A node's answer names the role and its variables, so nothing else is taken from it.
ROLES = {
    "amdgpu_driver": ("amdgpu_driver_source", "amdgpu_driver_version"),
    "rocm_sdk": ("rocm_sdk_version",),
    "host_tuning": (),
    "gpu_partition": ("gpu_partition_compute", "gpu_partition_memory"),
    "gpu_access": (),
    "gpu_isolation": ("gpu_isolation_gpus",),
    "container_engine": ("container_engine_selinux_devices",),
    "rdma": (),
    "container_images": (),
    "rccl_tests": (),
    "fabric": (),
}
NOT_REACHED, DEAD = "It was not reached.", "It does not answer."
ALLOW_REBOOT = "It needs a reboot: run again with -e rocm_allow_reboot=true."


class Step(TypedDict):
    kind: str  # mend, prove, ticket or leave
    why: str
    roles: list[str]
    variables: dict[str, str]
    reboot: bool
    power_cycle: bool
    partners: list[str]  # fit nodes that its proof needs


def step(kind: str, why: str) -> Step:
    return Step(kind=kind, why=why, roles=[], variables={}, reboot=False, power_cycle=False, partners=[])


def unfit_findings(host: Host, settings: Mapping[str, Any]) -> list[Finding]:
    return verdict.unfit_findings(host["findings"], settings["validate_strict"], verdict.is_busy(host["facts"]))


def is_unproven(finding: Finding) -> bool:
    """Whether it is a fault that the run has not seen for itself, and that may only lack its test."""
    is_recalled = finding["check"] == HISTORY != finding.get("fault", finding)["check"]
    return is_recalled and finding["action"] in ("none", "by_hand")


def _can_prove(finding: Finding, spare: Collection[str]) -> bool:
    fault = finding["fault"]
    has_partners = fault["test"] != FABRIC or (fault["partners"] and set(fault["partners"]) <= set(spare))
    return bool(has_partners) and fault["test"] in GATE_TESTS and rank(fault["level"]) <= rank("standard")


def way_back(findings: list[Finding]) -> str:
    """What closes the first of these faults."""
    fault = next((finding["fault"] for finding in findings if "fault" in finding), None)
    return f"{fault['closes']} After the fix: {fault['command']}" if fault else ""


def remedy(findings: list[Finding], has_power: bool = False) -> Step | None:
    """None where nothing that we can do would make the node fit."""
    if any(finding["action"] == "replace" for finding in findings):
        return None
    roles = [role for role in ROLES if any(finding.get("role") == role for finding in findings)]
    variables = {
        name: value
        for finding in findings
        for name, value in finding.get("role_variables", {}).items()
        if name in ROLES.get(finding["role"], ()) and re.fullmatch(r"\w[\w.+-]*", value)
    }
    reboot = any(finding["action"] == "reboot" for finding in findings)
    power = has_power and any(finding.get("power_cycle") and finding["blame"] == "node" for finding in findings)
    if not roles and not reboot and not power:
        return None
    planned: Step = {**step("mend", because(findings)), "roles": roles, "variables": variables}
    return {**planned, "reboot": reboot and not power, "power_cycle": power}


def because(findings: list[Finding]) -> str:
    first = min(findings, key=lambda finding: finding["action"] == "none")
    return f"{first['check']}: {first['summary']}"


def work(planned: Step) -> str:
    options = "".join(f" -e {name}={value}" for name, value in planned["variables"].items())
    roles = f"run the role {listed(planned['roles'], len(ROLES))}{options}" if planned["roles"] else ""
    return ", ".join(filter(None, [roles, "reboot" * planned["reboot"], "power-cycle" * planned["power_cycle"]]))


def attempts_left(machine: Machine, settings: Mapping[str, Any], now: float) -> int:
    window_s = settings["validate_history_days"] * DAY_S
    made = sum(now - attempt["at"] < window_s for attempt in machine["repair"].get("attempts", ()))
    return int(settings["repair_attempts"] - made)


def decide(
    machine: Machine, host: Host, settings: Mapping[str, Any], now: float, spare: Collection[str]
) -> Step | None:
    """None for a node that needs nothing. ``spare`` has the hosts that may be a partner in its proof."""
    repair, findings = machine["repair"], unfit_findings(host, settings)
    state = repair.get("state")
    if not host["facts"]:
        return _for_the_dead(machine, host, settings, now)
    slurm = host["facts"].get("slurm") or {}
    is_handed_over = settings["repair_slurm_drains"] and is_slurms_own(slurm.get("reason"))
    if not findings and state in (None, "mended") and not is_handed_over:
        return None
    if slurm.get("holder") and not is_dead(slurm["holder"]):
        return step("leave", f"It is held by {slurm['holder']}.")
    ticketed = [finding for finding in findings if finding.get("fault", {}).get("held") == "ticket"]
    if ticketed and all(each in ticketed or each["action"] != "replace" for each in findings):
        return step("leave", f"{because(ticketed)} Its ticket: {ticketed[0]['fault']['ticket']} {way_back(ticketed)}")
    planned = _plan(machine, host, findings, settings, now, spare)
    if is_handed_over and not findings:
        planned["why"] = f"Slurm has drained it: {slurm['reason']}"
    if planned["kind"] != "leave" and runs_slurmd(host) and not settings["slurm_gpu_drain"]:
        return step("leave", "Slurm could give it a job meanwhile. Set slurm_gpu_drain=true.")
    if restarts(planned) and not settings["rocm_allow_reboot"]:
        return step("leave", f"{planned['why']} {ALLOW_REBOOT}")
    needs = [
        name for each in findings if is_unproven(each) and _can_prove(each, spare) for name in each["fault"]["partners"]
    ]
    return {**planned, "partners": [name for name in dict.fromkeys(needs) if name in spare]}


def restarts(planned: Step) -> bool:
    return planned["reboot"] or planned["power_cycle"]


def is_silent(host: Host) -> bool:
    """Whether nothing at all has answered at its address."""
    return any(each["check"] == "host.reachable" and each["observed"] == SILENT for each in host["findings"])


def _for_the_dead(machine: Machine, host: Host, settings: Mapping[str, Any], now: float) -> Step:
    """A wrong key or a stopped sshd is no death. Of a node of Slurm's, Slurm is asked before anything is done."""
    repair, asks_slurm = machine["repair"], machine["slurm"] and settings["slurm_gpu_drain"]
    if repair.get("state") == "ticket":
        return step("leave", f"It still does not answer. Its ticket: {repair.get('ticket', 'see status')}")
    if repair.get("state") == "acting":
        is_lost = now - repair["touched"] > settings["reboot_timeout"]
        return step("ticket", "It has not answered since its repair.") if is_lost else step("leave", NOT_REACHED)
    if not machine["first_seen"] or not (asks_slurm or is_silent(host)):
        return step("leave", NOT_REACHED)
    if settings["__has_power"] and attempts_left(machine, settings, now) > 0:
        if machine["slurm"] and not asks_slurm:
            return step("leave", f"{DEAD} Slurm must confirm that: set slurm_gpu_drain=true.")
        if not settings["rocm_allow_reboot"]:
            return step("leave", f"{DEAD} {ALLOW_REBOOT}")
        return {**step("mend", DEAD), "power_cycle": True}
    since = min((each["since"] for each in machine["findings"] if each["check"] == "host.reachable"), default=now)
    if now - since > settings["reboot_timeout"]:
        return step("ticket", f"It has not answered since {when(since)}.")
    return step("leave", f"{NOT_REACHED} If it stays so for reboot_timeout, it gets a ticket.")


def _plan(
    machine: Machine,
    host: Host,
    findings: list[Finding],
    settings: Mapping[str, Any],
    now: float,
    spare: Collection[str],
) -> Step:
    repair = machine["repair"]
    known = [finding for finding in findings if not (is_unproven(finding) and _can_prove(finding, spare))]
    found = remedy(known, settings["__has_power"]) if known else None
    if repair.get("state") == "acting":  # an earlier run was cut off, and its attempt is counted
        is_same_boot = repair["boot"] == host["facts"]["host"]["boot_id"]
        rest = found and Step(
            {**found, "reboot": found["reboot"] and is_same_boot, "power_cycle": found["power_cycle"] and is_same_boot}
        )
        return rest if rest and work(rest) else step("prove", "An earlier repair was cut off before its proof.")
    if not known:
        return step("prove", because(findings) if findings else "It is held for repair, and passes the level quick.")
    if found and attempts_left(machine, settings, now) > 0:
        return found
    spent = f" It has had {several(settings['repair_attempts'], 'attempt')}." if found else ""
    if own := list(filter(ticket.is_cause, known)):
        return step("ticket", because(own) + spent)
    advice = way_back(known) if is_unproven(known[0]) else known[0].get("advice", "")
    return step("leave", f"{because(known)}{spent} {advice}".strip())


def runs_slurmd(host: Mapping[str, Any]) -> bool:
    return bool(host["facts"]) and "slurmd" in host["facts"]["host"]["memlock"]


def within_share(steps: Mapping[str, Step], begun: Iterable[str], share: float, fleet: int) -> dict[str, Step]:
    """Repairs that have ``begun`` go on, and use up the share."""
    most, taken, result = max(1, int(share * fleet + 1e-9)), set(begun), dict(steps)
    for name, planned in steps.items():
        if planned["kind"] in ("mend", "prove") and name not in taken:
            if len(taken) < most:
                taken.add(name)
            else:
                full = f"repair_share allows {most} of {fleet} nodes at a time, and that is {listed(sorted(taken))}."
                result[name] = step("leave", f"{planned['why']} {full}")
    return result
