"""The gate, as every flow uses it: begin it, read the node, have it take its tests, and get the verdict."""

import time
from collections.abc import Mapping
from typing import Any, TypedDict, cast

from ...module_utils._base.errors import InputError, suggest
from ...module_utils._base.findings import ok
from ...module_utils._node.verdict import is_busy
from ...module_utils._runner import result
from ...module_utils._runner.report import Report
from ...module_utils._runner.request import ACROSS_NODES, FABRIC, KERNELS, Request
from ...module_utils._runner.result import Results
from .._gate import request
from .._gate.result import Answer, HostRun, message
from .._ledger import disk
from .._report import folder
from .._run import targets
from .._run.store import ALL_HOSTS, SETTINGS, Runs, Stage, Store, check_once
from . import hold, switches
from .task import Task

ROLES = ("container_engine", "container_images", "rccl_tests", "fabric", "validate", "slurm_gpu")
WORKSPACES = {"pytorch_dir": "~/pytorch", "primus_env_dir": "~/primus-env"}  # where the kernels look for PyTorch
NO_RESULT = "its task failed. See the error further up"


class Outcome(TypedDict):
    """What a flow gets from the gate."""

    directory: str
    report: Report
    strangers: list[str]  # hosts that have no GPU, and are not listed as GPU nodes


READING: Stage[Answer] = Stage("reading")
REQUEST: Stage[Request] = Stage("request")
RESULTS: Stage[Results] = Stage("results")
LOST: Stage[Any] = Stage("lost")
OUTCOME: Stage[Outcome] = Stage("outcome")


def withdraw(task: Task, *more: str) -> None:
    """Remove the earlier verdict before anything can fail, so that it cannot be mistaken for this run's."""
    is_watch = str(task.variable("validate_busy")).strip().lower().startswith("quick")
    folder.withdraw(task.variable("rocm_report_dir"), more, is_watch)


def begin(task: Task, settings: dict[str, Any], flow: str | None = None, run: str | None = None) -> None:
    """``flow`` names the playbook that will ask for the outcome. A named ``run`` goes on across plays."""
    ledger = settings["validate_history_dir"]
    check_once(disk.newest(ledger), lambda _path: disk.check(ledger))
    if settings["validate_mended"] and not task.is_extra("validate_mended"):
        raise InputError("validate_mended holds for one run, so give it only with -e. Take it out of the inventory.")
    for name in set(settings["validate_mended"]).difference(task.everyone) if settings["validate_mended"] else ():
        raise InputError(
            f"validate_mended names {name}, and the inventory has no such host. {suggest(name, task.hosts[:20])}"
        )
    homes = [task.variable(name, usual) for name, usual in WORKSPACES.items()]
    own = {"__workspaces": [f"{homes[0]}/*", str(homes[1])], "__flow": flow, "__run": run}
    task.begin("validate", {**settings, **own}, run)


def ask(
    task: Task, flow: str, run: str | None = None, holder: str = "", sweep_seconds: int = 0, **overrides: Any
) -> None:
    """Begin the gate for a flow, which then imports the tasks run.yml of the role validate.

    With a ``holder``, the gate takes the node from Slurm at any level, and leaves it to the flow to give it back.
    ``sweep_seconds`` adds a sweep of that length, above the level quick.
    """
    withdraw(task)
    begin(task, {**task.load(ROLES, **overrides), "__holder": holder, "__sweep_seconds": sweep_seconds}, flow, run)


def outcome() -> Outcome:
    """The outcome of the last gate that a flow has asked for."""
    found = Store().get(OUTCOME)
    if found is None:
        raise InputError("This step follows the gate, which has not run. See the error further up.")
    return found


def keep_outcome(found: Outcome) -> None:
    Store().put(OUTCOME, ALL_HOSTS, found)


class Node:
    """One host in the gate."""

    def __init__(self, task: Task) -> None:
        self.task, self.store, self.settings = task, task.store("validate"), task.settings("validate")

    @property
    def reading(self) -> Answer:
        return self.store.get(READING, self.task.host) or {}

    @property
    def tests(self) -> request.Tests:
        return request.Tests(self.settings, self.reading.get("facts") or {})

    @property
    def results(self) -> Results:
        return self.store.get(RESULTS, self.task.host) or {}

    @property
    def is_lost(self) -> bool:
        return self.store.has(LOST, self.task.host)

    def keep(self, results: Results) -> None:
        self.store.put(RESULTS, self.task.host, results)

    def read(self) -> dict[str, Any]:
        number = self.task.once(disk.newest_number, self.settings["validate_history_dir"])
        arguments, seconds = request.reading(self.settings)
        own = hold.own(self.task, self.settings.get("__holder", ""))
        answer = self.task.check_node({**arguments, **({"own": own} if own else {})}, seconds)
        hold.note_reading(self.task.host, answer.get("facts") or {})
        hold.mark_untaken(self.task.host, answer)
        if "findings" in answer and self.settings["validate_busy"] == "quick" and is_busy(answer["facts"]):
            self.store.put(SETTINGS, self.task.host, {**self.settings, "rocm_level": "quick"})
            answer["findings"] = [  # a running job is expected here
                {**ok(f["subject"], f["summary"]), "check": f["check"]}
                if (f["check"], f["blame"]) == ("gpu.idle", "job")
                else f
                for f in answer["findings"]
            ]
        kept = {key: value for key, value in answer.items() if key not in ("warnings", "deprecations", "exception")}
        self.store.put(READING, self.task.host, cast(Answer, {**kept, "at": time.time(), "ledger_number": number}))
        return answer

    def run(self, asked: Request) -> dict[str, Any]:
        """Wait while the node takes these tests, and keep their results."""
        answer: dict[str, Any] = {"tests": {}}
        if asked["steps"]:
            seconds = sum(test["most_s"] for test in asked["steps"])
            answer = self.task.call("run_tests", {"action": "run", "request": asked}, seconds)
        if answer.get("unreachable") or "timedout" in answer:
            self.store.put(LOST, self.task.host, {key: answer[key] for key in Answer.__annotations__ if key in answer})
        missing = {test["id"]: result.broken(test, message(answer)) for test in asked["steps"]}
        self.keep({**self.results, **answer.get("tests", missing)})
        return answer


def host_runs(task: Task, finished: bool) -> list[HostRun]:
    """The results of each host that has reached the gate, or has left the play before it."""
    present, declared = set(task.variables["ansible_play_hosts"]), set(task.variables["groups"].get("gpu_nodes", ()))
    store = Runs("validate").current(task.host)
    settings = store.every(SETTINGS)
    if settings[task.host]["__run"]:  # it goes on across plays, so what a host showed before it left may no longer hold
        settings = {name: own for name, own in settings.items() if name in present}
    found = []
    for name in task.hosts:
        if name in settings:
            found.append(_host_run(store, name, settings[name], name in declared, finished))
        elif name not in present:
            error = Store().get(targets.SETUP_ERROR, name) or Store().get(targets.LAST_FAILURE, name)
            left_alone = Store().get(targets.CHOSEN, name) is False
            found.append(HostRun(name, settings[task.host], {}, setup_error=error, left_alone=left_alone))
    return found


def _host_run(store: Store, name: str, settings: Mapping[str, Any], is_declared: bool, finished: bool) -> HostRun:
    reading = store.get(READING, name) or {}
    facts, is_loaded = reading.get("facts"), settings["rocm_level"] != "quick"
    return HostRun(
        name,
        settings,
        {**reading, "facts": switches.completed(store, facts)} if facts else reading,
        _results(store.get(RESULTS, name), finished) if facts and is_loaded else {},
        store.get(LOST, name) if is_loaded else None,
        Store().get(targets.SETUP_ERROR, name) or (None if reading else Store().get(targets.LAST_FAILURE, name)),
        stranger=bool(facts and not targets.has_gpu(facts) and not is_declared and not settings["__on_cpu"]),
        left_alone=Store().get(targets.CHOSEN, name) is False,
    )


def _results(kept: Results | None, finished: bool) -> Results:
    """A host's results. A test whose task failed has stored nothing, and so counts as broken."""
    results = {"kernels": result.broken(KERNELS, NO_RESULT)} if kept is None else kept
    return (
        {**results, FABRIC: result.broken(ACROSS_NODES, NO_RESULT)} if finished and FABRIC not in results else results
    )
