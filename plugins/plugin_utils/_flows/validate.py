"""The tasks of the role validate, in their order."""

import time
from collections.abc import Mapping
from typing import Any, TypedDict

from ...module_utils._base.errors import InputError
from ...module_utils._base.words import several
from ...module_utils._node.verdict import is_fit
from ...module_utils._runner import result
from ...module_utils._runner.request import ACROSS_NODES, FABRIC, Request
from ...module_utils._runner.result import Result
from ...module_utils._slurm import health
from .._gate.fleet import baseline
from .._gate.fleet.speed import suspects
from .._gate.request import burn_in_seconds
from .._gate.result import message
from .._gate.waivers import unmatched_waivers
from .._ledger.faults import HISTORY
from .._ledger.memory import Memory
from .._report import folder, intake, summary
from .._report.assemble import assemble, fleet_of
from .._run import commands
from .._run.paths import shown
from .._run.store import ALL_HOSTS, Stage
from . import detached, gate, hold, in_job, notify, slurm, switches
from .task import Task

FOR_ANSIBLE = ("failed", "unreachable", "msg", "verdict", "ansible_facts", "warnings", "deprecations")
SOUND: Stage[list[str]] = Stage("sound")  # the hosts that may take part across nodes
HEALTH: Stage[dict[str, health.Health]] = Stage("health")


class ValidateReport(TypedDict):
    directory: str
    verdict: str
    unfit: list[str]
    strangers: list[str]
    holds: bool  # the gate has taken nodes from Slurm
    summary: str


def _for_ansible(answer: Mapping[str, Any]) -> dict[str, Any]:
    return {key: answer[key] for key in FOR_ANSIBLE if key in answer}


def refuse_nothing_to_check(task: Task, playbook: str, targets: list[str]) -> None:
    """Before a gate: take back an earlier verdict, and refuse a limit or tags that leave nothing to check."""
    wanted, unwanted = set(task.variables["ansible_run_tags"]), set(task.variables["ansible_skip_tags"])
    is_selected = bool(wanted & {"all", "tagged", "validate"}) and not unwanted & {"all", "tagged", "validate"}
    is_empty = bool(targets) and set(targets).isdisjoint(task.hosts)
    alone = commands.is_running(playbook)  # a user's playbook may have other work for these hosts and tags
    is_dry = playbook == "site" and task.check_mode
    if (is_selected and not is_dry and (alone or not is_empty)) or (alone and playbook == "validate"):
        gate.withdraw(task)
    if alone and is_empty:
        raise InputError(
            f"-l {task.variables.get('ansible_limit')} leaves none of the GPU nodes, so nothing would be checked. "
            "Add the host to the group gpu_nodes, or name it with -e rocm_hosts=PATTERN."
        )
    if alone and playbook == "validate" and not is_selected:
        raise InputError(
            "These tags leave nothing to check. Drop --tags and --skip-tags: choose a level with "
            "-e rocm_level=quick, and leave checks out with validate_skip."
        )


def choose_way(task: Task) -> dict[str, Any]:
    return {"for_all": in_job.choose_way(task)}


def read(task: Task) -> dict[str, Any]:
    """Run the quick checks. ``goes_on`` lists the hosts that have more to do."""
    if in_job.is_for_all(task):
        results, own = in_job.for_all(task, _read)
        goes_on = [name for each in results for name in each.get("goes_on", ())]
        return {**own, "goes_on": goes_on, "all_done": not goes_on}
    return in_job.shared(_read)(task)


def _read(task: Task) -> dict[str, Any]:
    node = gate.Node(task)
    reading = node.read()
    answer = _for_ansible(reading)
    switches.scan(task, reading.get("facts") or {})
    loads = node.settings["rocm_level"] != "quick"
    taken_for = _ask_for_the_node(task, node.settings, loads) if hold.runs_slurm(task.host) else None
    return {**answer, "goes_on": [task.host] if loads or taken_for else [], "taken_for": taken_for}


def _ask_for_the_node(task: Task, settings: Mapping[str, Any], loads: bool) -> str | None:
    """The flow that takes the node from Slurm, if any. upgrade and repair wait for jobs later, in the node's turn."""
    as_root, holder = settings["__flow"] in ("upgrade", "repair"), settings.get("__holder", "")
    flow, wait = settings["__flow"] if holder else "validate", 0 if as_root else settings["slurm_gpu_job_wait"] or 0
    burn_in_s = sum(burn_in_seconds(settings))
    return flow if (loads or holder) and hold.ask(task, flow, wait, burn_in_s, as_root, lasting=holder) else None


@in_job.shared
def load(task: Task) -> dict[str, Any]:
    """Have the node take the tests of its level. A long burn-in is only started."""
    node = gate.Node(task)
    settings, tests = node.settings, node.tests
    if settings["rocm_level"] == "quick" or not tests.facts:
        return {}
    is_long = settings["validate_burn_in_seconds"] > settings["validate_burn_in_part_seconds"]
    is_in_job = tests.facts["job"] or task.is_over_srun  # Slurm ends what a job step leaves behind
    if not (is_long and settings["rocm_level"] == "burn_in" and tests.can_load()) or is_in_job:
        return _for_ansible(node.run(tests.of_level(in_parts=False)))
    request = tests.of_level(in_parts=True)
    node.store.put(gate.REQUEST, task.host, request)
    answer = detached.Client(task, settings, "burn_in").ask("start", request=request)
    if detached.state(answer):
        return {"detached": True, "msg": detached.describe(answer)}
    return _keep_collected(node, request, answer)


def follow(task: Task) -> dict[str, Any]:
    node = gate.Node(task)
    client, request = detached.Client(task, node.settings, "burn_in"), node.store.get(gate.REQUEST, task.host) or {}
    answer = client.follow(request)
    if detached.state(answer) == "done" and detached.collected(request, client.ask("collect"))[1]:
        client.ask("start", request=request)  # it was an earlier run that has ended, with other tests
        answer = client.follow(request)
    return _keep_collected(node, request, client.ask("take") if detached.state(answer) == "done" else answer)


def _keep_collected(node: gate.Node, request: Request, answer: Mapping[str, Any]) -> dict[str, Any]:
    results, why_not = detached.collected(request, answer)
    node.keep({name: {**each, "logs": {}} for name, each in results.items()})
    return {"failed": True, "msg": why_not} if why_not else {}


def find_slow(task: Task) -> dict[str, Any]:
    """The hosts to measure again before they are blamed."""
    runs = gate.host_runs(task, finished=False)
    return {"hosts": suspects(fleet_of(runs, Memory(runs, task.everyone)))}


@in_job.shared
def measure_again(task: Task, slow: list[str]) -> dict[str, Any]:
    """Measure a slow host again. Returns the settings of the tests across nodes, which run where the kernels did."""
    node = gate.Node(task)
    tests, settings, answer = node.tests, node.settings, {}
    ran_with = next((each["ran_with"] for each in node.results.values() if "ran_with" in each), tests.place())
    if task.host in slow and not node.is_lost:
        answer = node.run({"steps": [tests.again(ran_with)], "root": settings["rocm_root"]})
    own = {
        "level": settings["rocm_level"],
        "load_seconds": burn_in_seconds(settings)[1],
        "devices": settings["validate_devices"],
        "skip": settings["__skip"]["fabric"],
    }
    facts = switches.completed(node.store, dict(tests.facts))
    return {**_for_ansible(answer), "facts": facts, "place": ran_with, **own}


def choose_members(task: Task) -> dict[str, Any]:
    """Choose the hosts for the tests across nodes. An open fault keeps none out, since these tests may close it."""
    runs = gate.host_runs(task, finished=False)
    kept = {run.name: run.tests.pop(FABRIC, {}) for run in runs}  # from an earlier run of accept
    hosts = assemble(runs, runs[0].at, memory=Memory(runs, task.everyone))["hosts"]
    sound = [
        name
        for name, host in hosts.items()
        if host["level"] != "quick" and is_fit((f for f in host["findings"] if f["check"] != HISTORY), strict=False)
    ]
    task.store("validate").put(SOUND, ALL_HOSTS, sound)
    return {"hosts": [] if all(set(kept[name].get("members", ())) == set(sound) for name in sound) else sound}


def keep_fabric(task: Task, answer: Mapping[str, Any]) -> None:
    node = gate.Node(task)
    results, sound = node.results, node.store.get(SOUND) or []
    kept = results.pop(FABRIC, {})
    if answer.get("findings"):
        measured = {key: answer[key] for key in ("verdict", "findings", "measurements", "reached")}
        found = result.of_test(ACROSS_NODES, measured, node.reading["facts"], node.reading.get("moment", 0))
        gpus = [part for each in results.values() if each["kind"] == "kernels" for part in each["parts"]]
        found.update({"parts": [*dict.fromkeys(gpus), *found["parts"]], "members": sound})
    elif not answer.get("skipped") and "findings" not in answer:
        found = result.broken(ACROSS_NODES, message(answer))
    elif task.host in sound and set(kept.get("members", ())) == set(sound):
        found = kept
    else:
        found = _no_fabric(task, node, sound)
    node.keep({**results, FABRIC: found})


def _no_fabric(task: Task, node: gate.Node, sound: list[str]) -> Result:
    found = result.left_out(ACROSS_NODES, "no second fit node was in the run")
    if task.host not in sound:
        found["not_run"] = "the node had already failed"
    is_wanted = node.settings["fabric_checks"] and not node.settings["__skips_fabric"]
    if not is_wanted or len(task.gpu_nodes) < 2:
        del found["not_run"]
    return found


def report(task: Task) -> ValidateReport:
    """Judge every host by its results, the fleet and the ledger, and write the report."""
    runs = gate.host_runs(task, finished=True)
    settings = next(run.settings for run in runs if run.name == task.host)
    for warning in unmatched_waivers(runs, task.everyone):
        task.warn(warning)
    start = commands.starter(task.variables, task.hosts)
    ledgers = {run.settings["validate_history_dir"] for run in runs}
    unsaved = {each: state for each in ledgers if (state := intake.catch_up(each, time.time()))}
    made = assemble(runs, settings["__started"], start, Memory(runs, task.everyone, unsaved), save=True)
    strangers = [run.name for run in runs if run.stranger]
    nodes = [name for name in task.gpu_nodes if name not in strangers]
    written = folder.write(made, settings["rocm_report_dir"], watch=settings["validate_busy"] == "quick", nodes=nodes)
    text = summary.render(made, summary.headline(made), shown(written / "report.html"))
    if settings["validate_save_baseline"] and not task.check_mode:
        saved = baseline.save(settings["validate_baseline"], made)
        text += f"\nBaseline: {shown(settings['validate_baseline'])}, updated for {several(len(saved), 'node')}"
    if settings["__flow"]:
        gate.keep_outcome(gate.Outcome(directory=str(written), report=made, strangers=strangers))
    if settings["slurm_gpu_drain"]:
        own = {run.name: health.of(made["hosts"][run.name], not run.settings["validate_devices"]) for run in runs}
        task.store("validate").put(HEALTH, ALL_HOSTS, own)
    unfit = [name for name, host in made["hosts"].items() if not host["fit"]]
    for each in ledgers:
        notify.tell(task, each)
    holds = hold.note_verdicts(made["hosts"])
    return ValidateReport(
        directory=str(written), verdict=made["verdict"], unfit=unfit, strangers=strangers, holds=holds, summary=text
    )


def tell_slurm(task: Task) -> dict[str, Any]:
    return slurm.tell(task, task.settings("validate"), task.store("validate").get(HEALTH) or {})
