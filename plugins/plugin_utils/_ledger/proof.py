"""When a fault closes. docs/ledger.md has these rules as a table."""

from collections.abc import Collection, Iterable
from typing import Any

from ...module_utils._base.findings import Finding, matches
from ...module_utils._catalog.host import EVENT_WINDOW_HOURS
from ...module_utils._node import policy
from ...module_utils._node.verdict import makes_unfit
from ...module_utils._runner.report import STANDARD
from ...module_utils._runner.request import AGAIN, FULL, READ, rank
from ...module_utils._runner.result import Result, Results, port_name
from .._gate.result import HostRun
from . import faults
from .records import Fault, Machine, boot_of


def is_reboot_due(fault: Fault, machine: Machine) -> bool:
    return faults.needs_reboot(fault) and bool(boot_of(machine)) and boot_of(machine) in fault["seen"]


def overrides(fault: Fault, settings: Any) -> dict[str, Any]:
    """The variables, other than the level, that a run needs in order to close the fault."""
    found: dict[str, Any] = {}
    is_event, on_gpus = fault["kind"] == "event", bool(fault["parts"] or fault["ran_on"])
    checks = [fault["finding"]["check"], *(STANDARD if is_event else ())]
    kept = [each for each in settings["validate_skip"] if not any(matches(check, [each]) for check in checks)]
    if kept != settings["validate_skip"]:
        found["validate_skip"] = kept
    if settings["validate_devices"] and (is_event or (fault["kind"] == "test" and on_gpus)):
        found["validate_devices"] = []
    may_be_torch = settings["validate_backend"] == "torch" or settings["validate_python"] or settings["__image"]
    if fault["backend"] == "native" and may_be_torch:
        found["validate_backend"] = "native"
    if fault["finding"]["check"] == "torch.build":
        found["validate_backend"] = "torch"
    if "seed" in fault["finding"]:
        found["validate_seed"] = fault["finding"]["seed"]
    if fault["level"] == FULL:
        found["accept_profile"] = "full"
    return found


class Proof:
    """Decides which faults one run of the gate closes. It is only asked about faults that the run did not find."""

    def __init__(self, machine: Machine, run: HostRun, results: Results, hosts: Collection[str]) -> None:
        """``hosts`` has all names of the inventory."""
        self._machine, self._run, self._hosts = machine, run, hosts
        self._results = {name: result for name, result in results.items() if name != AGAIN}
        self._gpus = [gpu["bdf"] for gpu in run.facts["gpus"] if gpu["partitions"] or gpu["hidden"]]
        self._ports = [port_name(port) for port in run.facts["rdma_ports"] if port["state"] == "ACTIVE"]

    def closes(self, fault: Fault) -> str | None:
        """The reason for which the fault closes, as in ``Closure.by``, or None if it stays open."""
        gone = [part for part in fault["parts"] if not self._is_there(part) and "<->" not in part]
        if self._run.facts["stalled"] or not all(map(self._is_complete_without, gone)):
            return None
        if any(map(faults.is_gpu, gone)):
            return "removed" if self._is_later(self._results[READ], fault) else None
        if fault["held"]:
            return None
        if fault["kind"] == "event":
            is_closed = self._has_stopped(fault) and self._has_passed_standard(fault)
        else:
            is_closed = self._has_passed(fault)
        return ("mended" if fault["mended"] else "passed") if is_closed else None

    def _is_there(self, part: str) -> bool:
        return part.rpartition("<-> ")[2] in self._hosts if "<->" in part else part in self._gpus or part in self._ports

    def _is_complete_without(self, part: str) -> bool:
        """Whether the node passes its count check without this GPU or port."""
        check = "gpu.count" if faults.is_gpu(part) else "rdma.ports"
        return self._has_read(check) and not any(_failed_or_unknown(self._results[READ]["findings"], [check]))

    def has_seen(self, check: str) -> bool:
        """Whether this quick check ran, and nothing in it was unknown."""
        return self._has_read(check) and not self._unknowns(check)

    def lacks_root(self, check: str) -> bool:
        """Whether this quick check was unknown for lack of root."""
        return any("--become" in (each["fix"] or "") for each in self._unknowns(check))

    def _unknowns(self, check: str) -> list[Finding]:
        own = (each for each in self._results[READ]["findings"] if each["check"] == check)
        return [each for each in own if policy.unwaived(each) == "unknown"]

    def _has_read(self, check: str) -> bool:
        """Whether this quick check ran and could have found a fault."""
        findings = self._results[READ]["findings"]
        if check == "gpu.count" and self._run.facts["job"]:  # in a job, the loss of another job's GPU only warns
            return all(each["status"] == "pass" for each in findings if each["check"] == check)
        if check.startswith("site.") or check == "fabric.cabling":  # these give no finding when they cannot tell
            return any(each["check"] == check for each in findings)
        return not matches(check, self._run.settings["validate_skip"])

    def _is_later(self, result: Result, fault: Fault) -> bool:
        boot = result.get("boot_id") or ""
        if boot and boot in fault["seen"]:
            is_last = boot in (boot_of(self._machine), list(fault["seen"])[-1])
            return is_last and result.get("moment", 0) > fault["seen"][boot]["moment"]
        return boot == boot_of(self._machine)

    def _concerns(self, finding: Finding, fault: Fault) -> bool:
        """Whether a finding may be about the fault's parts."""
        subjects = [finding["subject"], fault["finding"]["subject"]]
        if subjects[0] == subjects[1] or not {None, self._run.name}.isdisjoint(subjects):
            return True
        named = faults.named_parts(finding["subject"], fault["test"], self._run.name, fault["parts"])
        return not set(named).isdisjoint(fault["parts"])

    def _has_passed(self, fault: Fault) -> bool:
        """Whether the test that found the fault has run again on its parts, and found nothing."""
        check = fault["finding"]["check"]
        own = [result for name, result in self._results.items() if fault["test"] in (name, result["kind"])]
        if any(
            self._concerns(finding, fault)
            for result in own
            for finding in _failed_or_unknown(result["findings"], [check])
        ):
            return False
        in_use = {gpu["bdf"] for gpu in self._run.facts["gpus"] if gpu["holders"]}
        # a watch passes a GPU in use, which proves nothing
        if check == "gpu.idle" and not in_use.isdisjoint(fault["parts"]):
            return False
        needed = set(filter(self._is_there, fault["parts"] or fault["ran_on"]))
        return any(
            (self._has_read(check) if result["kind"] == READ else _has_measured(result, fault))
            and needed <= set(result["parts"])
            and rank(result["level"]) >= rank(fault["level"])
            and (fault["backend"] != "native" or result.get("ran_with", {}).get("backend") == "native")
            and fault["finding"].get("seed") in (None, result.get("measurements", {}).get("seed"))
            and self._is_later(result, fault)
            for result in own
        )

    def _has_stopped(self, fault: Fault) -> bool:
        if fault["test"] == faults.JOB:
            return True
        if not faults.has_mark(fault["finding"]):
            return self._has_passed(fault)
        if is_reboot_due(fault, self._machine):
            return False
        if fault["mended"] or boot_of(self._machine) not in fault["seen"]:
            return True
        window_s = 3600 * self._run.settings["rocm_expect"].get("event_window_hours", EVENT_WINDOW_HOURS)
        return self._run.at - faults.last_seen(fault) >= window_s and self._has_passed(fault)

    def _has_passed_standard(self, fault: Fault) -> bool:
        """Whether the level standard has passed on the fault's GPU, or on all GPUs if it names none."""
        gpus = set(filter(faults.is_gpu, fault["parts"]))
        own = [result for result in self._results.values() if result["kind"] == "kernels"]
        bad = [finding for result in own for finding in result["findings"] if makes_unfit(finding, strict=False)]
        return not any(not gpus or self._concerns(finding, fault) for finding in bad) and any(
            set(STANDARD) <= {finding["check"] for finding in result["findings"]}
            and (gpus or set(self._gpus)) <= set(result["parts"])
            and self._is_later(result, fault)
            for result in own
        )


def _has_measured(result: Result, fault: Fault) -> bool:
    """Whether the result covers the fault's check.

    A fault across nodes must reach the rate that it missed, since slow pairs pass in a run that has no faster ones.
    """
    finding, reached = fault["finding"], result.get("reached", {})
    if "least" not in finding:
        return any(each["check"] == finding["check"] for each in result["findings"])
    return all(reached.get(name, -1) >= (0 if fault["mended"] else least) for name, least in finding["least"].items())


def _failed_or_unknown(findings: Iterable[Finding], checks: Collection[str]) -> Iterable[Finding]:
    return (each for each in findings if each["check"] in checks and policy.unwaived(each) in ("fail", "unknown"))
