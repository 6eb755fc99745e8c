"""The controller's tasks of a job: whether to start it, on which nodes, and what to do when it fails."""

import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._base.words import one_line
from ...module_utils._workloads.training.attempts import Attempt
from .._run.actions import show
from .._run.paths import shown
from .._run.store import ALL_HOSTS
from .._training import hosts, kubernetes, plan, project, recovery, shared, started
from .._training import report as reports
from . import gate, hold
from .task import Task


def decide(task: Task) -> dict[str, Any]:
    if len(task.variables["ansible_play_batch"]) < len(task.variables["ansible_play_hosts"]):
        raise InputError("A job runs on its nodes together, and this play has `serial`. Take that out.")
    found = hosts.gather(task.variables, hosts.LOOK)
    settings = found[0].settings
    if settings["train_name"] and settings["train_action"] != "list":
        shared.refuse_if_unread(found)
        started.refuse_if_elsewhere(found, task.variables)
    if settings["__train_needs"]:
        task.store("train").put(hosts.SENT, ALL_HOSTS, project.gather(settings))
    decision = plan.decide(found, task.check_mode, _content(task))
    for warning in decision.pop("warnings", ()):
        task.warn(warning)
    if settings["train_action"] == "list":
        return {**decision, "phases": ["report"]}
    if not decision["start"]:
        return {**decision, "phases": ["follow", "report"], "wait": _wait(task, settings)}
    is_real = not task.check_mode and settings["train_launcher"] != "kubernetes"
    first = ["allocate"] if shared.folder(settings) else ["gate", "plan", "start"] if is_real else ["gate", "plan"]
    return {**decision, "phases": [*first, "follow", "report"] if is_real else first}


def _content(task: Task) -> str | None:
    return (task.store("train").get(hosts.SENT) or {}).get("content")


def _wait(task: Task, settings: Mapping[str, Any]) -> int:
    """What is left of train_wait, which all attempts share."""
    until = task.store("train").get(hosts.UNTIL) or time.time() + settings["train_wait"]
    task.store("train").put(hosts.UNTIL, ALL_HOSTS, until)
    return max(0, round(until - time.time()))


def ask_gate(task: Task, runtime: Mapping[str, str], after_failure: bool, long_sweep: bool = False) -> None:
    """After a failure, asking for the status loads no GPU, and a restart cannot wait for a burn-in."""
    settings = task.settings("train")
    level = settings["rocm_level"]
    if after_failure and level != "quick":
        level = "quick" if settings["train_action"] == "status" else "standard"
    starts = settings["train_launcher"] in ("ssh", "single") and settings["train_action"] in ("start", "restart")
    place = {"validate_python": runtime["python"], "validate_image": runtime["image"]}
    holder, seconds = _holder(settings) if starts else "", recovery.SWEEP_S if long_sweep else 0
    hold.forget_untaken(task.host)
    gate.ask(task, "train", holder=holder, sweep_seconds=seconds, rocm_level=level, **place)


def _holder(settings: Mapping[str, Any]) -> str:
    """The name under which a job that Slurm did not start keeps Slurm's jobs off its nodes."""
    return f"train {settings['train_name']}"


def find_released(task: Task, has_started: bool) -> dict[str, Any]:
    """The hosts that were taken from Slurm, now or with the job, and on which the job is not running."""
    found = hosts.job_state(hosts.gather(task.variables, hosts.END, hosts.LOOK))
    record = (task.store("train").get(hosts.PLAN) or {}).get("record") if has_started else None
    is_live = bool(record) or bool(found and found.state in started.LIVE)
    record = record or (found.record if found else {})
    taken = {**({} if task.check_mode else record.get("held", {})), **hold.names("train")}
    return {"hosts": {host: name for host, name in taken.items() if not (is_live and host in record["nodes"])}}


def release(task: Task, name: str | None) -> None:
    hold.adopt(task, "train", _holder(task.settings("train")), name)


def launch(task: Task) -> dict[str, Any]:
    return _launch(task)


def _launch(task: Task, earlier: Sequence[Attempt] = ()) -> dict[str, Any]:
    found, verdicts = hosts.gather(task.variables, hosts.LOOK), gate.outcome()
    store, folder = task.store("train"), Path(verdicts["directory"])
    result = plan.launch(found, verdicts["report"]["hosts"], store.get(hosts.SENT), earlier)
    text = result.pop("text")
    if "manifest" in result:
        text += _save_manifest(task, result.pop("manifest"), folder, found[0].settings)
    elif not task.check_mode:
        if not earlier and (before := hosts.job_state(found)):
            _await_safety(before)
        started.note(found[0].settings, result["record"])
        if held := {host: name for host, name in hold.names("train").items() if host in result["record"]["nodes"]}:
            result["record"]["held"] = held
            text += "\nIts nodes stay drained in Slurm until this playbook sees it end, as with train_action=status."
    show(f"\n{text}\n\n")
    store.put(hosts.PLAN, ALL_HOSTS, {**result, "directory": str(folder)})
    for name in ("files", "keeper"):  # train_job takes them from the store
        result.pop(name, None)
    strangers = verdicts["strangers"]
    if shared.folder(found[0].settings):  # the inventory may be the whole cluster
        strangers = [host.name for host in found if host.name not in result["record"]["batch"]]
    return {**result, "strangers": strangers, "summary": text, "changed": task.check_mode}


def confirm(task: Task) -> dict[str, Any]:
    starts, planned = hosts.gather(task.variables, hosts.START), task.store("train").get(hosts.PLAN) or {}
    return {**plan.confirm(planned["record"], starts), "wait": _wait(task, starts[0].settings)}


def _ended(task: Task) -> tuple[list[hosts.Host], hosts.JobState | None]:
    """The hosts' last answers, and the job's state. There is no state if the planned run never started."""
    answers, planned = hosts.gather(task.variables, hosts.END, hosts.LOOK), task.store("train").get(hosts.PLAN)
    found = hosts.job_state(answers)
    return answers, found if found and (not planned or planned["record"]["id"] == found.record["id"]) else None


def review(task: Task) -> dict[str, Any]:
    answers, found = _ended(task)
    if not found or task.check_mode:
        return {"validate": {}}
    _add_to_ledger(task, [*found.attempts, *filter(None, [found.verdict])], answers, found)
    names, looks = set(recovery.to_examine(found, answers)), hosts.gather(task.variables, hosts.LOOK)
    return {
        "validate": {host.name: plan.runtime(host) for host in looks if host.name in names},
        "long_sweep": recovery.to_sweep(found),
        "sweep": [name for name, status in found.statuses.items() if status["state"] == "lost"],
        "stop": {"id": found.record["id"], "state": "halted", "why": ""},
    }


def judge(task: Task) -> dict[str, Any]:
    (answers, found), validated = _ended(task), gate.outcome()["report"]["hosts"]
    if not found:
        raise InputError("This step follows a failure. Use the role gpuops.rocm.train.")
    verdict = found.verdict or recovery.judge(found, validated)
    verdict = {**verdict, "end": recovery.obstacle(found, verdict, answers[0].settings, _content(task))}
    task.store("train").put(hosts.VERDICT, ALL_HOSTS, verdict)
    _add_to_ledger(task, [verdict], answers, found)
    if not verdict["end"]:
        show(one_line(f"training: run {verdict['run']} failed. {verdict['summary']}"))
        _await_safety(found)
    answering = [name for name, host in validated.items() if host["facts"]]
    return {"verdict": verdict, "restart": not verdict["end"], "answering": answering}


def _add_to_ledger(task: Task, tried: Sequence[Attempt], answers: Sequence[hosts.Host], found: hosts.JobState) -> None:
    try:
        recovery.enter(tried, answers, found.record["name"], task.everyone)
    except InputError as error:  # the job matters more
        task.warn(f"A node's fault is not in the ledger. {error}")


def restart(task: Task) -> dict[str, Any]:
    store, looks = task.store("train"), hosts.gather(task.variables, hosts.LOOK)
    verdict = store.get(hosts.VERDICT) or {}
    now, before = hosts.job_state([host for host in looks if host.answer.get("verdict")]), _ended(task)[1]
    try:
        if not before or any((host.answer.get("record") or {}).get("number", 0) > verdict["run"] for host in looks):
            raise InputError("Someone else has started it again.")
        if now and now.is_called_off:
            raise InputError("Someone has stopped it.")
        return _launch(task, [*before.attempts, verdict])
    except InputError as error:
        store.put(hosts.VERDICT, ALL_HOSTS, {**verdict, "end": " ".join(str(error).splitlines())})
        return {}


def report(task: Task) -> reports.TrainReport:
    return reports.write(task.variables)


def _save_manifest(task: Task, manifest: str, folder: Path, settings: Mapping[str, Any]) -> str:
    if task.check_mode:
        return f"\n\n{manifest}"
    name = kubernetes.name_of(settings)
    path = folder / f"train-{name}.yaml"
    try:
        files.write(path, manifest)
    except OSError as error:
        raise InputError(f"The manifest could not be written: {error}. Make room, or set rocm_report_dir.") from None
    return (
        f"\n\nTokens: kubectl create secret generic {name} --from-env-file=FILE\n"
        f"Start:  kubectl apply -f {shlex.quote(shown(path))}\nLogs:   kubectl logs -f job/{name}\n"
        f"Stop:   kubectl delete -f {shlex.quote(shown(path))}"
    )


def _await_safety(found: hosts.JobState) -> None:
    if (seconds := recovery.seconds_until_safe(found)) > 0:
        show(f"training: waiting {seconds:.0f} s, until a node that does not answer must have ended its part")
        time.sleep(seconds)
