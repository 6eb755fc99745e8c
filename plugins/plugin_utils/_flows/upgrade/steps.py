"""The tasks of playbooks/upgrade.yml that work on the controller, in their order."""

from typing import Any

from ....module_utils._base.errors import InputError
from ....module_utils._node.verdict import is_node_fault
from ....module_utils._runner.report import Host
from ..._run import reboots
from ..._run.actions import show
from ..._run.store import ALL_HOSTS, SETTINGS, Stage
from .. import gate, hold
from ..task import Task
from . import batches, compare, summary
from .compare import Before
from .rolling import Turn, aim
from .summary import JOBS, OUTCOME

JOB_WAIT_S = 3600  # on a node of Slurm's, which is drained meanwhile

WORK: Stage[str] = Stage("work")  # upgrade or reboot
LAST: Stage[tuple[str, Host]] = Stage("last")  # when the gate last saw the host before its upgrade, and how


def _work(task: Task) -> str:
    return task.store("upgrade").get(WORK) or "upgrade"


def plan(task: Task, only_reboots: bool) -> dict[str, Any]:
    task.store("upgrade").put(WORK, ALL_HOSTS, "reboot" if only_reboots else "upgrade")
    is_forbidden = "rocm_allow_reboot" in task.variables and not task.settings("upgrade")["rocm_allow_reboot"]
    if only_reboots and is_forbidden:
        raise InputError("rocm_allow_reboot is false, so no node is rebooted. Add -e rocm_allow_reboot=true.")
    return {"batches": batches.sizes(task.of_playbook("upgrade")["upgrade_batches"])}


def ask_gate(task: Task) -> None:
    """All batches are one run, so each is compared with the nodes of the others."""
    gate.ask(task, "upgrade", run="upgrade")


def note_verdicts(task: Task) -> None:
    report = gate.outcome()["report"]
    for name in task.variables["ansible_play_batch"]:
        task.store("upgrade").put(LAST, name, (report["started"], report["hosts"][name]))


def ask_slurm(task: Task) -> dict[str, Any]:
    """A node that an unfinished run has done is not drained again. Where no scheduler waits, roles cost little."""
    settings, is_slurms = task.settings("upgrade"), hold.runs_slurm(task.host)
    may_pass_over = (is_slurms or _work(task) == "reboot") and not hold.is_held_by_another_run(task.host)
    if may_pass_over and _turn(task, task.host).has_reached(_aim(task, task.host)):
        show(f"[{task.host}] A run that did not finish has done it already.")
        task.store("upgrade").put(OUTCOME, task.host, summary.Outcome(done=True, fit=True, worse=[], record=""))
        return {"takes": False, "is_done": True}
    wait = settings["slurm_gpu_job_wait"]
    wait = max(JOB_WAIT_S, settings["reboot_job_wait"]) if wait is None else wait
    is_due = is_slurms and not task.check_mode
    takes = is_due and hold.ask(task, "upgrade", wait, settings["reboot_timeout"], as_root=True, name=_work(task))
    return {"takes": takes, "is_done": False}


def note_jobs(task: Task, jobs: dict[str, Any]) -> None:
    why = hold.obstacle(task.host)
    task.store("upgrade").put(JOBS, task.host, {"idle": False, "msg": why} if why else jobs)


def _turn(task: Task, name: str) -> Turn:
    return Turn((task.store("upgrade").get(SETTINGS, name) or {})["__upgrade_dir"], _work(task), name)


def _aim(task: Task, name: str) -> str:
    tags = [sorted(task.variables[each]) for each in ("ansible_run_tags", "ansible_skip_tags")]
    return aim(task.store("upgrade").get(SETTINGS, name) or {}, tags)


def plan_reboot(task: Task) -> dict[str, Any]:
    turn, boot_id = _turn(task, task.host), task.boot.read()[0]
    if turn.has_rebooted(boot_id):
        show(f"[{task.host}] A run that did not finish has rebooted it already.")
        return {"due": False}
    if not task.check_mode:
        turn.note(boot_id=boot_id)
    reboots.note(task.host, "reboot", [task.settings("upgrade")["reboot_reason"] or "It was planned."])
    return {"due": reboots.decide(task.host, allowed=True)}


def _last(task: Task, name: str) -> tuple[str, Host]:
    return task.store("upgrade").get(LAST, name) or ("", Host(facts={}))


def _before(task: Task, name: str) -> Before:
    return Before((task.store("upgrade").get(SETTINGS, name) or {})["__upgrade_dir"], name)


def select(task: Task) -> dict[str, Any]:
    """The hosts of the batch that are idle, and whether a job kept one of them from being measured."""
    store = task.store("upgrade")
    idle = {name: (store.get(JOBS, name) or {}).get("idle") for name in task.variables["ansible_play_batch"]}
    if task.check_mode:  # a dry run disturbs no job
        return {"hosts": [name for name in idle if idle[name] is not None], "measure_again": False}
    hosts = [name for name in idle if idle[name]]
    return {"hosts": hosts, "measure_again": any(compare.was_away(_last(task, name)[1]) for name in hosts)}


def keep_before(task: Task, hosts: list[str]) -> None:
    for name in [] if task.check_mode else hosts:
        _before(task, name).keep(*_last(task, name))
        hold.doubt(name)


def ask_proof(task: Task, hosts: list[str]) -> None:
    """Ask for the gate, which compares an upgraded node's speeds with its own earlier ones."""
    own = _before(task, task.host).baseline() if task.host in hosts else None
    baseline = own or task.settings("upgrade")["validate_baseline"]
    gate.ask(task, "upgrade", run="upgrade", validate_baseline=baseline, validate_save_baseline=False)


def compare_with_before(task: Task, hosts: list[str]) -> dict[str, Any]:
    now, unproven, done = gate.outcome()["report"]["hosts"], reboots.due(hosts), []
    for name in hosts:
        stored = _before(task, name)
        worse = compare.worse(stored.read(), now[name])
        if not worse and name not in unproven:
            stored.forget()
            _turn(task, name).note(reached=_aim(task, name))
            done.append(name)
        is_faulty = not now[name]["facts"] or any(map(is_node_fault, now[name]["findings"]))
        hold.doubt(name, bool(worse) and is_faulty)
        outcome = summary.Outcome(done=name in done, fit=now[name]["fit"], worse=worse, record=str(stored.path))
        task.store("upgrade").put(OUTCOME, name, outcome)
    return {"stop": done != hosts, "done": done}


def end(task: Task) -> dict[str, Any]:
    store = task.store("upgrade")
    text, stopped = summary.render(store, task.variables, _work(task))
    outcomes = store.every(OUTCOME)
    if all(name in outcomes and outcomes[name]["done"] for name in task.hosts):
        for name in task.hosts:
            _turn(task, name).forget()
    show(f"\n{text}\n\n")
    stop = {"failed": True, "msg": "The run stops at this batch. See the summary above."} if stopped else {}
    return {"summary": text, **stop}
