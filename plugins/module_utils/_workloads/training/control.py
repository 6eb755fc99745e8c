"""What the module train_job does on a node: look, start, stop, and report."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..._base import files, process
from ..._base.errors import InputError
from ..._parse.training_log import read_steps
from ..._system import logind
from ..._system.changes import output
from . import progress, project, queue, supervisor
from .link import Link
from .runs import NAME, Run, job_folder, node_folder
from .survey import survey

RECENT_BYTES = 1 << 18
QUEUE_S = 5
FAILED = ("failed", "halted", "hung")
STOP_S = supervisor.LAST_OUTPUT_S + supervisor.GRACE_S + supervisor.CLEAN_UP_S + 30
ARGUMENTS: dict[str, dict[str, Any]] = {
    "job": {"type": "str"},
    "directory": {"type": "str", "required": True},
    "host": {"type": "str", "required": True},
    "needs": {"type": "dict"},
    "record": {"type": "dict"},
    "launch": {"type": "dict"},
    "files": {"type": "dict", "default": {}},
    "project": {"type": "str", "no_log": True},
    "keeper": {"type": "str", "no_log": True},
    "verdict": {"type": "dict"},
    "port": {"type": "int"},
    "key": {"type": "str", "no_log": True},
    "secrets": {"type": "dict", "default": {}, "no_log": True},
    "stop": {"type": "dict"},
    "wait": {"type": "int", "default": 0},
    "figures": {"type": "bool", "default": False},
    "log_bytes": {"type": "int", "default": 0},
}


def act(arguments: Mapping[str, Any], check_mode: bool, view: type[Run] = Run) -> dict[str, Any]:
    """The module's result. With another ``view``, a host that shares the job's folder acts for the node."""
    if arguments["job"] is None:
        return {"changed": False, "record": None, "status": None, "jobs": dict(_jobs(arguments, view))}
    if not re.fullmatch(NAME, arguments["job"]):
        raise InputError(f"job is {arguments['job']!r}. Use up to 63 letters, digits, _, . and -.")
    folder = node_folder(arguments["directory"], arguments["job"], arguments["host"])
    work = job_folder(arguments["directory"], arguments["job"]) / "work"
    result: dict[str, Any] = {"changed": False, "work": str(work)}
    if arguments["record"]:
        result["changed"] = True
        if not check_mode:
            _start(folder, work, arguments, view)
    run = view.latest(folder)
    if run and (verdict := arguments["verdict"]) and verdict["run"] == run.number and not run.verdict():
        result["changed"] = True
        if not check_mode:
            run.put("verdict", verdict)
    if run and arguments["stop"]:
        result["changed"] = _stop(run, arguments["stop"], check_mode)
        if not check_mode and arguments["stop"]["id"] is None and run.is_local:
            _await_container_removal(run.record(), arguments["host"])
    if arguments["needs"]:
        result["ready"] = _ready(folder, work, arguments)
    if not run:
        return {**result, "record": None, "status": None}
    _wait(run, arguments["wait"])
    if arguments["figures"] and run.is_ending():
        run.wait(STOP_S)
    run = view.latest(folder) or run  # under Slurm, a later attempt may have begun meanwhile
    return {**result, **_report(run, arguments["figures"], arguments["log_bytes"])}


def _ready(folder: Path, work: Path, arguments: Mapping[str, Any]) -> dict[str, Any]:
    ready = {**survey(arguments["needs"], arguments["host"]), "busy_with": _other_jobs(arguments)}
    ready["lack"] = _why_not_shared(arguments["needs"].get("probe")) or ready["lack"] or _why_not_writable(folder)
    if script := arguments["needs"].get("project_script"):
        ready["paths"].update(project=str(work), script=str(work / script))
    return ready


def _wait(run: Run, seconds: float) -> None:
    record = run.record()
    if not record.get("batch"):
        run.wait(seconds)
    elif seconds:
        process.poll(lambda: not queue.state(record), seconds, QUEUE_S)


def _why_not_shared(probe: str | None) -> str | None:
    """``probe`` is a file that a controller with no SSH has just made."""
    if not probe or os.path.exists(probe):
        return None
    return (
        f"It does not share {os.path.dirname(probe)} with the controller, which has no SSH to it. "
        "Set train_dir to a folder that both see at the same path."
    )


def _why_not_writable(folder: Path) -> str | None:
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return None
    return f"{nearest} is not a folder that this user may write to. Set train_dir to another place."


def _jobs(
    arguments: Mapping[str, Any], view: type[Run], ask_slurm: bool = True
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The state of each job's latest run, or a ``msg`` that says why it cannot be read."""
    directory = arguments["directory"]
    for name in sorted(path.parent.name for path in job_folder(directory, "").glob("*/nodes")):
        try:
            if run := view.latest(node_folder(directory, name, arguments["host"])):
                yield name, _run_state(run, ask_slurm)
        except (InputError, OSError) as error:
            yield name, {"msg": str(error)}


def _other_jobs(arguments: Mapping[str, Any]) -> list[str]:
    """The other jobs that will use this node's GPUs, even if they are still loading.

    Slurm's jobs are left out, since Slurm keeps them apart.
    """
    return [
        name
        for name, job in _jobs(arguments, Run, ask_slurm=False)
        if name != arguments["job"]
        and (job.get("status") or {}).get("state") == "running"
        and job["record"].get("launcher") != "slurm"
    ]


def _start(folder: Path, work: Path, arguments: Mapping[str, Any], view: type[Run]) -> None:
    record, launch, earlier = arguments["record"], arguments["launch"], view.latest(folder)
    if earlier and earlier.is_running():
        raise InputError("Someone else has just started this job. Run again to follow it.")
    if earlier and record.get("attempts") and _stop_was_requested(earlier):
        raise InputError("Someone has just stopped this job.")
    if earlier and (status := earlier.status()) and status["state"] == "lost":
        supervisor.remove_leftovers(status)
    if launch and "batch" not in launch:
        logind.require_survival()
    run = view(folder, record["number"])
    run.claim(record)
    _receive(work, arguments)
    if launch:
        _launch(run, launch, arguments)


def _receive(work: Path, arguments: Mapping[str, Any]) -> None:
    work.mkdir(exist_ok=True)
    if arguments["project"]:
        project.unpack(arguments["project"], work)
    if arguments["keeper"]:
        files.write(work / queue.PROGRAM, base64.b64decode(arguments["keeper"]))
    for name, text in arguments["files"].items():
        files.write(work / name, text)
        if text.startswith("#!"):
            (work / name).chmod(0o755)


def _launch(run: Run, launch: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    record = arguments["record"]
    for path in launch.get("folders", ()) if run.is_local else ():
        os.makedirs(path, exist_ok=True)
    if "batch" in launch:
        turn = {"number": record["number"], "pool": list(launch["batch"]["names"]), "attempts": []}
        try:
            queue.submit(launch["batch"], turn, arguments["secrets"])
        except InputError as error:
            run.never_began("failed", str(error))
        return
    names, port = record["supervised"], None
    link = Link(names, names.index(arguments["host"]), arguments["key"] or "", launch["patience"])
    try:
        if link.rank:
            link.connect(launch["address"], arguments["port"])
        elif len(names) > 1:
            port = link.listen(launch["address"])
    except OSError as error:
        what = f"reach {names[0]} at {launch['address']}" if link.rank else f"listen at {launch['address']}"
        why = f"{arguments['host']} could not {what}: {error}. Check fabric_address, and that the firewall lets nodes "
        run.never_began("halted", why + "reach each other's high ports.")
        return
    supervisor.start(run, launch, arguments["secrets"], link, port)


def _stop(run: Run, request: Mapping[str, Any], check_mode: bool) -> bool:
    record, status = run.record(), run.status() or {}
    if request["id"] not in (None, record.get("id")):
        return False
    is_queued = bool(record.get("batch") and queue.state(record))
    # Between two attempts nothing runs, and yet the job must stay stopped.
    is_between = record.get("restarts") and not record.get("batch") and status.get("state") in FAILED
    cancels_restart = is_between and request["state"] == "stopped" and not _stop_was_requested(run)
    if not (is_queued or cancels_restart or status.get("state") in ("running", "lost")):
        return False
    if check_mode:
        return True
    run.put("stop", {"state": request["state"], "why": request["why"]})
    if status.get("state") == "lost":
        supervisor.remove_leftovers(status)
        run.put("state", {**status, "state": "failed"})
    has_left = not is_queued or queue.cancel(record, STOP_S)
    run.wait(STOP_S)
    if run.is_running() or not has_left:
        raise InputError(f"The job did not end in {STOP_S} s. A GPU may be hung: run the validate playbook.")
    return True


def _stop_was_requested(run: Run) -> bool:
    return (run.request() or {}).get("state") == "stopped"


def _await_container_removal(record: Mapping[str, Any], host: str) -> None:
    """Slurm forgets a job before its epilog has removed the container, which holds the GPUs until then."""
    engine = record.get("slurm_engine")
    if not engine or host not in record["nodes"]:
        return
    inspect = [engine, "container", "inspect", record["unique"]]
    if not process.poll(lambda: process.run(inspect, supervisor.CLEAN_UP_S).rc != 0, supervisor.GRACE_S, 1):
        output([engine, "rm", "--force", record["unique"]], supervisor.CLEAN_UP_S)


def _run_state(run: Run, ask_slurm: bool = True) -> dict[str, Any]:
    record = run.record()
    # The queue comes first: once the job has left it, its files say how it ended.
    queued = {"queue": queue.state(record)} if record.get("batch") and ask_slurm else {}
    found = {"status": run.status(), "verdict": run.verdict(), "called_off": _stop_was_requested(run)}
    return {"record": record, **queued, **found}


def _report(run: Run, figures: bool, log_bytes: int) -> dict[str, Any]:
    result = _run_state(run)
    record, status = result["record"], result["status"]
    if not status:
        return result
    if status["state"] == "running" and not status["working"]:
        queued = process.run(["squeue", "--noheader", "--format=%r", f"--name={record.get('unique')}"], 30)
        status["why"] = f"It waits in Slurm's queue ({queued.stdout.strip() or 'no reason given'})."
    recent = run.tail(RECENT_BYTES)
    result["latest"] = (read_steps(recent)["steps"] or [None])[-1]
    if figures:
        result["figures"] = progress.of_log(run.log)
        result["log"] = (
            run.tail(log_bytes) if log_bytes else "" if status["state"] in ("running", "succeeded") else recent
        )
    return result
