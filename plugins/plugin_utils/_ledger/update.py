"""One run of the gate against the record: open faults, close faults, and give each host its verdict."""

from collections.abc import Collection, Mapping

from ...module_utils._base.findings import NO_FIX, Finding, Fix
from ...module_utils._node import policy
from ...module_utils._runner import report
from ...module_utils._runner.report import Host, stamp
from ...module_utils._runner.request import READ
from ...module_utils._runner.result import Result, Results, port_name
from .._gate.result import HostRun
from .._run.commands import Start
from . import checks, faults, incidents, outcome, proof, standing
from .arrival import is_outdated
from .records import Fault, Ledger, Machine, is_first_sight
from .way_back import Guide

WHY_CLOSED = {
    "passed": "Its test has passed.",
    "mended": "It was mended, and has passed.",
    "removed": "The GPU is gone.",
}


def update(
    ledger: Ledger,
    runs: list[HostRun],
    results: Mapping[str, Results],
    machines: Mapping[str, Machine],
    members: Mapping[str, Machine],
    hosts: Collection[str],
    start: Start,
    may_close: bool = True,
) -> dict[str, Host]:
    """Each host's report entry. ``members`` has the whole inventory's machines, and ``hosts`` all its names."""
    updates = [HostUpdate(ledger, machines[run.name], run, results[run.name], may_close) for run in runs]
    for each in updates:
        each.open_faults()
        each.close_faults(hosts)
    incidents.mark(members.values())
    entries = {each.run.name: each.conclude() for each in updates}
    # built last, since it chooses partners by their new verdicts
    guide = Guide(members, start, max(run.at for run in runs))
    for each in updates:
        for finding, fault in each.shown:
            finding["fault"].update(guide.of(each.run.name, each.machine, fault))
    return entries


def _is_in(finding: Finding, findings: list[Finding]) -> bool:
    return any(outcome.key(each) == (finding["check"], finding["subject"], "fail") for each in findings)


class HostUpdate:
    """One host of the run, and its record."""

    def __init__(self, ledger: Ledger, machine: Machine, run: HostRun, results: Results, may_close: bool) -> None:
        self.ledger, self.machine, self.run = ledger, machine, run
        self.is_current, self.may_close = not is_outdated(machine, run), may_close
        self.shown: list[tuple[Finding, Fault]] = []  # the findings of its open faults
        if run.facts:
            if may_close and run.name in run.settings["validate_mended"]:
                faults.mark_mended(machine)
            reboots = checks.before.run(checks.Record(run, machine))
            results = {**results, READ: {**results[READ], "findings": results[READ]["findings"] + reboots}}
        self.results = report.weighed(results, run.name, run.settings, run.at)

    def open_faults(self) -> None:
        for name, result in self.results.items() if self.run.facts else ():
            test = name if result["kind"] == "vendor" else result["kind"]
            for own, findings in ((test, result["findings"]), (READ, result["events"])):
                for finding in findings:
                    if finding["status"] != "pass":
                        self._enter(finding, own, result)

    def _enter(self, finding: Finding, test: str, result: Result) -> None:
        run, machine = self.run, self.machine
        fails = policy.unwaived(finding) == "fail" and finding["blame"] in ("node", "link")
        if not fails and not faults.has_mark(finding):
            return
        source = faults.Source(
            test=test,
            level="quick" if test == READ else result["level"],
            boot=result.get("boot_id") or "",
            moment=result.get("moment", 0),
            at=run.at - result.get("age_s", 0),
            ran_on=result["parts"],
            backend=result.get("ran_with", {}).get("backend") if test != READ else None,
        )
        known = [gpu["bdf"] for gpu in run.facts["gpus"]] + list(map(port_name, run.facts["rdma_ports"]))
        known += [part for had in machine["had"].values() for part in had]
        parts = faults.named_parts(finding["subject"], test, run.name, known)
        fault = faults.enter(self.ledger, machine, faults.new(machine, finding, source, parts, run.at), fails)
        if fault and (fault["closed"] or fault["mended"]):
            why = fault["closed"]["why"] if fault["closed"] else "It was marked as mended."
            for key in ("waiver", *Fix._fields):
                finding.pop(key, None)
            finding.update(NO_FIX, status="pass", summary=f"{finding['summary']} That was an earlier fault. {why}")
        elif fault:
            fault["by_node"] = fault.get("by_node", False) or (run.by_node and _is_in(finding, run.reading["findings"]))
            self.shown.append((finding, fault))

    def close_faults(self, hosts: Collection[str]) -> None:
        if not self.machine["faults"]:
            return
        run, shown = self.run, {id(fault) for _finding, fault in self.shown}
        can_prove = run.facts and self.is_current and self.may_close
        evidence = can_prove and proof.Proof(self.machine, run, self.results, hosts)
        for fault in self.machine["faults"]:
            # The node's copy of the settings may be older than the gate's, so it only applies to faults that it opened.
            settings_apply = not run.by_node or fault["opened"] == run.at
            if not fault["closed"]:
                fault["overrides"] = proof.overrides(fault, run.settings) if settings_apply else fault["overrides"]
                if evidence and settings_apply and evidence.lacks_root(fault["finding"]["check"]):
                    fault["overrides"]["ansible_become"] = "true"
                if evidence and id(fault) not in shown and (by := evidence.closes(fault)):
                    faults.close(fault, by, WHY_CLOSED[by])
            if evidence and evidence.has_seen(fault["finding"]["check"]):
                faults.note_quiet(fault, self.machine)
            fault["shows"] = id(fault) in shown if run.facts else fault["shows"]
            if settings_apply:
                faults.excuse(fault, run.name, run.settings, run.at)

    def conclude(self) -> Host:
        run, machine = self.run, self.machine
        if machine["faults"]:
            faults.hold_repeats(machine, run.settings, run.at)
        host = report.host(run.facts, self.results, self._findings(), run.settings)
        if self.is_current:
            outcome.conclude(self.ledger, machine, run, host)
            if report.is_proof(self.results, run.facts):
                age_s = min(each.get("age_s", 0) for each in self.results.values() if each["kind"] == "kernels")
                machine["proven"] = max(machine["proven"] or 0, run.at - age_s)
        host["proven"] = stamp(machine["proven"]) if machine["proven"] else None
        host["settled"] = standing.settled(machine, run.at)
        host["first_sight"] = bool(run.facts) and is_first_sight(machine, run.at)
        host["repair"] = machine["repair"].get("state")
        self._add_since(host["findings"])
        faults.trim(machine)
        return host

    def _findings(self) -> list[Finding]:
        run, machine = self.run, self.machine
        for finding, fault in self.shown:
            judged = dict(standing.with_fault(finding, fault))
            finding.clear()
            finding.update(judged)
        shown = {id(fault) for _finding, fault in self.shown}
        recalled = [
            (standing.recalled(fault, machine, run.at), fault)
            for fault in faults.open_faults(machine)
            if id(fault) not in shown and not fault["ignored"]
        ]
        self.shown += recalled
        past = Result(findings=checks.after.run(checks.Record(run, machine)) if run.facts else [])
        weighed = report.weighed({READ: past}, run.name, run.settings, run.at)[READ]["findings"]
        return [*report.merged(self.results), *(finding for finding, _fault in recalled), *weighed]

    def _add_since(self, findings: list[Finding]) -> None:
        """Set ``since`` and ``new`` on each finding that is not a pass."""
        at, opened = self.run.at, {id(finding): fault["opened"] for finding, fault in self.shown}
        known = {outcome.key(finding): finding["since"] for finding in self.machine["findings"]}
        for finding in findings:
            if finding["status"] != "pass":
                since = opened.get(id(finding)) or known.get(outcome.key(finding), at)
                finding.update(since=stamp(since), new=since == at and not is_first_sight(self.machine, at))
