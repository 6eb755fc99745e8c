"""Build report.json from each host's run, the checks across the fleet, and the ledger."""

from ...module_utils._base.findings import Finding
from ...module_utils._runner import report
from ...module_utils._runner.report import Host, Report
from ...module_utils._runner.request import FURTHER, READ
from ...module_utils._runner.result import Results
from .._gate.fleet import baseline, losses
from .._gate.fleet import checks as fleet
from .._gate.result import HostRun
from .._ledger.memory import Memory
from .._ledger.way_back import with_command
from .._run import bulk
from .._run.commands import Start, any_inventory

KERNEL_CHECKS = ("fleet.outlier", "fleet.regression", "compute.exact")  # the fleet's other checks judge the reading


@bulk.gc_paused()
def assemble(
    runs: list[HostRun], started: float, start: Start = any_inventory, memory: Memory | None = None, save: bool = False
) -> Report:
    """``start`` is how this user starts our playbooks. Bundles have no ``memory``."""
    from_fleet: dict[str, list[Finding]] = {}
    everyone = fleet_of(runs, memory)
    without_fabric = {run.name for run in runs if not run.settings.get("fabric_checks", True)}
    for finding in fleet.suite.run(everyone):
        name = finding.pop("host", None) or runs[0].name
        if name not in without_fabric or finding["check"] != "fabric.cabling":
            from_fleet.setdefault(name, []).append(finding)
    results = {run.name: run.results() for run in runs}
    for member in everyone.members:
        own = results[member.name]
        weighed = losses.with_gpu_count_adjusted(member, own[READ]["findings"], from_fleet.get(member.name, []))
        results[member.name] = {**own, READ: {**own[READ], "findings": weighed}}
    results = {name: _with_fleet(own, from_fleet.get(name, [])) for name, own in results.items()}
    judged = memory.judge(results, start, save) if memory else {}
    hosts = {run.name: judged.get(run.name) or _without_record(run, results[run.name]) for run in runs}
    for name, host in hosts.items():
        host["findings"] = [f if f["status"] == "pass" else with_command(f, name, start) for f in host["findings"]]
    made = report.of_hosts(hosts, started, runs[0].settings["validate_strict"])
    return {**made, "not_remembered": memory.not_remembered} if memory and memory.not_remembered else made


def fleet_of(runs: list[HostRun], memory: Memory | None = None) -> fleet.Fleet:
    stored = {
        path: baseline.read(path)
        for path in {each.settings["validate_baseline"] for each in runs if each.facts}
        if path
    }
    members = []
    for each in runs:
        if each.profile:
            settings, path = each.settings, each.settings["validate_baseline"]
            own = stored[path].get(each.name, {}) if path and not settings["validate_save_baseline"] else None
            past, offset = memory.past(each) if memory else fleet.Past(), each.reading.get("clock_offset_s")
            past = past._replace(usual={}) if path else past
            members.append(
                fleet.Member(
                    each.name, each.profile, settings["rocm_expect"], each.facts, each.measurements, offset, own, past
                )
            )
    return fleet.Fleet(members, list(memory.peers()) if memory else ())


def _with_fleet(results: Results, from_fleet: list[Finding]) -> Results:
    """A host's results, with each finding of the fleet added to the result that it is based on."""
    kernels = [name for name, each in results.items() if each["kind"] == "kernels" and name not in FURTHER]
    measured = next((name for name in reversed(kernels) if results[name].get("measurements")), READ)
    found = dict(results)
    for name in dict.fromkeys([READ, measured]):
        own = [f for f in from_fleet if (measured if f["check"] in KERNEL_CHECKS else READ) == name]
        found[name] = {**results[name], "findings": _merged(results[name]["findings"], own)}
    return found


def _merged(own: list[Finding], from_fleet: list[Finding]) -> list[Finding]:
    """A failure found across the fleet replaces the node's milder finding. A port that both fail is listed once."""
    dead = {f["subject"] for f in own if f["status"] == "fail" and f["check"] == "rdma.ports"}
    from_fleet = [f for f in from_fleet if not (f["check"] == "rdma.ports" and f["subject"] in dead)]
    overruled = {(f["check"], subject) for f in from_fleet if f["status"] == "fail" for subject in (None, f["subject"])}
    return [f for f in own if f["status"] == "fail" or (f["check"], f["subject"]) not in overruled] + from_fleet


def _without_record(run: HostRun, results: Results) -> Host:
    results = report.weighed(results, run.name, run.settings, run.at)
    return {**report.host(run.facts, results, report.merged(results), run.settings), "first_sight": False}
