"""The tasks of playbooks/repair.yml that work on the controller, in their order. Most run once, for all hosts."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import Any, Callable, TypedDict, TypeVar

from ....module_utils._base.errors import InputError
from ....module_utils._runner.report import Host
from ....module_utils._scheduler.hold import is_dead
from ....module_utils._scheduler.jobs import GIVEN_AWAY
from ....module_utils._slurm import health
from ....module_utils._slurm.drain import read_share
from ..._ledger import counters, disk, repairs
from ..._ledger.records import Ledger
from ..._run import boot, inventory, reboots, site_command, targets
from ..._run.actions import drop_empty, show
from ..._run.store import ALL_HOSTS, SETTINGS, Stage, Store
from .. import gate, hold, slurm
from ..ledger import ways_back
from ..task import Task
from . import plan, summary
from .loop import Loop, Outcome
from .plan import Step

T = TypeVar("T")
NO_NEWS = health.Health(faults={}, cleared=[], settled=[])


class State(TypedDict):
    folder: str  # of the first report
    steps: dict[str, Step]  # of the hosts that are still being worked on
    outcomes: dict[str, Outcome]
    hosts: dict[str, Host]  # as the gate last read them


class RepairReport(TypedDict):
    mended: list[str]
    unfit: list[str]
    tickets: dict[str, str]
    summary: str


STATE: Stage[State] = Stage("state")
JOBS: Stage[dict[str, Any]] = Stage("jobs")  # what wait_for_jobs returned
BUNDLE: Stage[str] = Stage("bundle")
SNAG: Stage[str] = Stage("snag")  # why it was not power-cycled
POWER_S = 300


class _Pass:
    def __init__(self, task: Task) -> None:
        own, self.task, self.store = task.of_playbook("repair"), task, task.store("repair")
        del own["repair_power_command"]  # each host has its own, which may hold a password
        every = {name: {**settings, **own} for name, settings in self.store.every(SETTINGS).items()}
        self.settings, self.loop = every[task.host], Loop(every, time.time())
        self.state = self.store.get(STATE) or State(folder="", steps={}, outcomes={}, hosts={})
        self.steps, self.outcomes, self.hosts = self.state["steps"], self.state["outcomes"], self.state["hosts"]

    def update(self, change: Callable[[Ledger], T]) -> T:
        folder = self.settings["validate_history_dir"]
        return change(disk.read(folder)) if self.task.check_mode else disk.update(folder, self.loop.now, change)

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, planned in self.steps.items() if planned["kind"] in kinds]

    def stop(self, name: str, kind: str, why: str) -> None:
        del self.steps[name]
        self.outcomes[name] = Outcome(kind=kind, why=why)

    def tell_slurm(self, hosts: Mapping[str, health.Health]) -> dict[str, Any]:
        if not hosts or not self.settings["slurm_gpu_drain"]:
            return {"under_repair": []}
        answer = slurm.tell(self.task, self.settings, hosts)
        return {**answer, "said": " ".join((answer.get("summary") or answer.get("msg", "")).split())}


@contextlib.contextmanager
def _pass(task: Task) -> Iterator[_Pass]:
    own = _Pass(task)
    yield own
    own.store.put(STATE, ALL_HOSTS, own.state)


def check(task: Task) -> dict[str, Any]:
    own = _Pass(task)
    read_share(own.settings["repair_share"], "repair_share")
    if len({settings["validate_history_dir"] for settings in own.loop.settings.values()}) > 1:
        raise InputError("These hosts differ in validate_history_dir. Repair each ledger's hosts apart, with -l.")
    return {"job_wait": own.settings["repair_job_wait"]}


def ask_gate(task: Task, level: str) -> None:
    has_power = bool(task.of_playbook("repair")["repair_power_command"])
    task.store("repair").put(SETTINGS, task.host, {**task.settings("repair"), "__has_power": has_power})
    state = task.store("repair").get(STATE)
    findings = state["hosts"].get(task.host, {}).get("findings", ()) if state else ()
    seeds = [each["seed"] for each in findings if "seed" in each]  # no other closes a sweep's fault
    gate.ask(task, "repair", rocm_level=level, **({"validate_seed": seeds[0]} if seeds else {}))


def make_plan(task: Task) -> dict[str, Any]:
    found = gate.outcome()
    if "not_remembered" in found["report"]:
        raise InputError(f"Nothing is repaired with no record of it. {found['report']['not_remembered']}")
    with _pass(task) as own:
        hosts = {name: host for name, host in found["report"]["hosts"].items() if name in own.loop.settings}
        fleet = inventory.sources(task.inventory, [*task.gpu_nodes, *hosts])
        share = read_share(own.settings["repair_share"], "repair_share")
        own.steps.update(own.update(lambda ledger: own.loop.plan(ledger, hosts, fleet, share)))
        own.hosts.update({name: hosts[name] for name in own.steps})
        own.state["folder"] = found["directory"]
        text = summary.of_plan(own.steps, own.settings["slurm_gpu_drain"])
        show(f"\n{text}\n\n")
        for name in own.of_kind("leave"):
            own.stop(name, "leave", own.steps[name]["why"])
        return {"summary": text, "goes_on": bool(own.hosts), "directory": found["directory"]}


def drain(task: Task) -> dict[str, Any]:
    with _pass(task) as own:
        _confirm_deaths(own)
        answer = own.tell_slurm({name: _repair_drain(own, name) for name in own.steps})
        for name in own.of_kind("mend", "prove"):
            is_slurms = plan.runs_slurmd(own.hosts[name]) or name in answer.get("standing", ())
            if is_slurms and name not in answer.get("under_repair", ()):
                own.stop(name, "open", f"It was not drained, so it was not touched. {answer['said']}")
        reached = [name for name in own.steps if own.hosts[name]["facts"]]
        return {
            "changed": bool(answer.get("changed")),
            "wait": [name for name in own.of_kind("mend", "prove") if name in reached],
            "bundle": [name for name in own.of_kind("mend", "ticket") if name in reached],
        }


def _repair_drain(own: _Pass, name: str) -> health.Health:
    """Slurm overwrites our reason when a node dies or registers with too few GPUs."""
    is_ours = own.hosts[name].get("repair") in repairs.OPEN or not own.hosts[name]["facts"]
    takes_over = is_ours or own.settings["repair_slurm_drains"]
    return health.Health(faults={health.REPAIR: own.steps[name]["why"]}, cleared=[], settled=[], takes_over=takes_over)


def _confirm_deaths(own: _Pass) -> None:
    """A node that Slurm still hears from, or still has a job on, is not dead. Nor is one that another run reboots."""
    unreached = {name: NO_NEWS for name in own.steps if not own.hosts[name]["facts"]}
    answer = own.tell_slurm(unreached)
    for name in unreached if own.settings["slurm_gpu_drain"] else ():
        known = answer.get("standing", {}).get(name)
        if "standing" not in answer:
            own.stop(name, "open", f"It was not reached, and Slurm could not be asked. {answer['said']}")
        elif known and known["holder"] and not is_dead(known["holder"]):
            own.stop(name, "open", f"It is held by {known['holder']}.")
        elif known and ("not_responding" not in known["states"] or not GIVEN_AWAY.isdisjoint(known["states"])):
            own.stop(name, "open", f"It was not reached, but Slurm has it as {'+'.join(known['states'])}.")
        elif not known and not plan.is_silent(own.hosts[name]) and own.steps[name]["power_cycle"]:
            own.stop(name, "open", plan.NOT_REACHED)


def ask_slurm(task: Task) -> dict[str, Any]:
    """Its jobs have ended by now. The hold keeps our other playbooks off it."""
    works_s = task.settings("repair")["reboot_timeout"]
    return {"takes": hold.runs_slurm(task.host) and hold.ask(task, "repair", 0, works_s, as_root=True)}


def power_cycle(task: Task) -> dict[str, Any]:
    """Run the site's command, and wait for the node."""
    facts = _Pass(task).hosts[task.host]["facts"]
    before = (facts["host"]["boot_id"] if facts else None) or ""
    snag = boot.IS_CONTROLLER if boot.is_own(before) else None
    if not snag:
        counters.of(task.variables, task.render).note_reboot()
        snag = site_command.run(
            "repair_power_command", task.of_playbook("repair")["repair_power_command"], POWER_S, task.host
        )
    if snag:
        task.store("repair").put(SNAG, task.host, f"It was not power-cycled. {snag}")
        return {"msg": snag}
    answer = task.boot.await_next(before, task.settings("repair")["reboot_timeout"])
    reboots.record(task.host, answer)
    return {"changed": True, "msg": answer.get("msg", "It is back.")}


def note_wait(task: Task, jobs: dict[str, Any], bundle: str) -> None:
    """Keep whether the host's jobs have ended, and where its bundle is."""
    task.store("repair").put(JOBS, task.host, jobs)
    task.store("repair").put(BUNDLE, task.host, bundle)


def _work_in_the_way(own: _Pass, name: str) -> str | None:
    jobs, facts, held = own.store.get(JOBS, name) or {}, own.hosts[name]["facts"], hold.of(name)
    if not facts:
        return None
    # A driver that hangs cannot say who uses it, and Slurm can.
    is_wedged = facts["stalled"] and own.steps[name]["power_cycle"] and held and held["state"] == "idle"
    return hold.obstacle(name) or (None if jobs.get("idle") or is_wedged else jobs.get("msg", "It gave no answer."))


def begin(task: Task) -> dict[str, Any]:
    with _pass(task) as own:
        for name in own.of_kind("mend", "prove"):
            if why := _work_in_the_way(own, name):
                own.stop(name, "open", f"{why} Run again, or raise repair_job_wait.")
        bundles = drop_empty({name: own.store.get(BUNDLE, name) for name in own.steps})
        own.update(lambda ledger: own.loop.begin(ledger, own.steps, bundles))
        proven = own.of_kind("mend", "prove")
        partners = [partner for name in proven for partner in own.steps[name]["partners"]]
        return {"mend": {name: own.steps[name] for name in own.of_kind("mend")}, "prove": [*proven, *partners]}


def judge(task: Task) -> None:
    with _pass(task) as own:
        proven = own.of_kind("mend", "prove")
        hosts = {name: host for name, host in gate.outcome()["report"]["hosts"].items() if name in proven}
        snags = {name: f"It needs a reboot. {waiting.held}" for name, waiting in reboots.due(proven).items()}
        for name in proven:
            if error := Store().get(targets.SETUP_ERROR, name):
                snags[name] = f"The task {error['task']!r} failed: {error['msg']}"
        snags.update(own.store.every(SNAG))
        own.outcomes.update(own.update(lambda ledger: own.loop.judge(ledger, own.steps, hosts, snags)))
        own.hosts.update({name: host for name, host in hosts.items() if host["facts"]})


def resume(task: Task) -> dict[str, Any]:
    with _pass(task) as own:
        sound = {
            name: health.of({**own.hosts[name], "repair": "mended"}, not own.loop.settings[name]["validate_devices"])
            for name, outcome in own.outcomes.items()
            if outcome["kind"] == "mended"
        }
        answer = own.tell_slurm(sound)
        for name in sound if own.settings["slurm_gpu_drain"] else ():
            why = answer["standing"].get(name, {}).get("out") if "standing" in answer else answer["said"]
            if why:
                own.outcomes[name] = Outcome(kind="open", why=f"It passed, and was not resumed. {why}")
        return {"changed": bool(answer.get("changed"))}


def end(task: Task) -> RepairReport:
    own = _Pass(task)
    ours = {name: outcome for name, outcome in own.outcomes.items() if outcome["kind"] != "leave"}
    tickets = own.update(lambda ledger: own.loop.end(ledger, ours, own.hosts, own.state["folder"]))
    unfit = [name for name, outcome in own.outcomes.items() if outcome["kind"] != "mended"]
    text = "\n".join(
        [summary.of_end(own.outcomes, tickets), *ways_back(task, {name: own.loop.settings[name] for name in ours})]
    )
    return RepairReport(
        mended=[name for name in own.outcomes if name not in unfit], unfit=unfit, tickets=tickets, summary=text
    )
