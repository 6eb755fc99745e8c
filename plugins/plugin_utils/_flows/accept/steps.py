"""The tasks of playbooks/accept.yml that work on the controller, in their order."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from ....module_utils._base.errors import InputError
from ....module_utils._base.hostlist import fold_hosts
from ....module_utils._base.words import one_line, several
from ....module_utils._node.verdict import is_given_away
from ....module_utils._runner.report import Report, stamp
from ....module_utils._runner.request import FABRIC, Request
from ..._gate.fleet import baseline
from ..._run import commands
from ..._run.actions import show
from ..._run.paths import beside_inventory, shown
from ..._run.store import SETTINGS, Stage, check_once
from .. import detached, gate, hold
from ..ledger import ways_back
from ..task import Task
from . import output, plan, rows, signoff, tickets

HOLDER, JOB_WAIT_S = "accept", 3600
ANSWER: Stage[dict[str, Any]] = Stage("answer")  # the node's last answer
WHY_NOT: Stage[str] = Stage("why_not")  # why some of its steps did not run
LOGS: Stage[dict[str, dict[str, str]]] = Stage("logs")  # packed, by step
BUNDLE: Stage[str] = Stage("bundle")


class AcceptReport(TypedDict):
    directory: str
    accepted: list[str]
    summary: str


def check(task: Task) -> dict[str, Any]:
    settings, own = task.settings("accept"), task.of_playbook("accept")
    own["accept_signed"] = signoff.signatures(own["accept_signed"])
    signoff.check_ids(own["accept_skip"], "accept_skip")
    if settings["rocm_root"] != "/" or task.is_over_srun:
        raise InputError("accept needs the node itself, and a process that stays. Use SSH, and unset rocm_root.")
    if own["accept_baseline"]:
        own["accept_baseline"] = beside_inventory(settings, own["accept_baseline"], "accept_baseline")
        check_once(own["accept_baseline"], baseline.read)
    starts = own["accept_action"] in ("start", "restart")
    if starts and not task.check_mode:
        gate.withdraw(task, "accept.json", "accept.html")
    task.store("accept").put(SETTINGS, task.host, {**settings, **own})
    level = {"rocm_level": "burn_in", "validate_burn_in_seconds": plan.burn_in_seconds(own)}
    gate.begin(task, {**task.load(gate.ROLES, **level), **own, "__holder": HOLDER}, "accept")
    return {"starts": starts, "install": own["accept_install_tools"]}


def _client(task: Task, kind: str = "accept") -> detached.Client:
    return detached.Client(task, task.settings("accept"), kind)


def _note(task: Task, answer: Mapping[str, Any]) -> dict[str, Any]:
    task.store("accept").put(ANSWER, task.host, {key: answer[key] for key in ("run", "msg") if key in answer})
    return {"changed": bool(answer.get("changed")), "msg": detached.describe(answer)}


def _request(task: Task, name: str) -> Request:
    return task.store("validate").get(gate.REQUEST, name) or Request(steps=[])


def look(task: Task) -> dict[str, Any]:
    """Read the node, and ask Slurm for it. With accept_action=stop, it is given back."""
    node = gate.Node(task)
    action, wait = node.settings["accept_action"], node.settings["slurm_gpu_job_wait"]
    if action != "status":
        node.read()
    if task.check_mode or not hold.runs_slurm(task.host):
        return {"takes": False}
    wait = 0 if action == "stop" else JOB_WAIT_S if wait is None else wait
    return {"takes": hold.ask(task, "accept", wait, 0, lasting=HOLDER)}


def start(task: Task) -> dict[str, Any]:
    """Start, query or stop the run. The last two also apply to a detached burn-in."""
    node = gate.Node(task)
    action = node.settings["accept_action"]
    if action in ("status", "stop"):
        own = _client(task).ask(action)
        burn_in = _client(task, "burn_in").ask(action) if detached.state(own) else own
        is_burning = detached.state(burn_in) not in (None, "none") and detached.state(own) != "running"
        return _note(task, burn_in if is_burning else own)
    reading = node.reading
    request = plan.request(node.settings, reading.get("facts", {}))
    node.store.put(gate.REQUEST, task.host, request)
    if why := hold.obstacle(task.host):
        return _note(task, {"msg": f"{why} Run again, or raise slurm_gpu_job_wait."})
    if is_given_away(reading.get("facts", {})):
        return _note(task, {"msg": "Slurm has given it away, so nothing is started. Run again when it is idle."})
    if not request["steps"]:
        return _note(task, {"msg": "It has no working GPU." if "facts" in reading else reading.get("msg")})
    if task.check_mode:
        about = detached.duration(sum(test["expected_s"] for test in request["steps"]))
        titles = "; ".join(test["title"] for test in request["steps"])
        return _note(task, {"msg": f"It would run, in about {about}: {titles}."})
    repeat = "all" if action == "restart" else "failed" if task.host in node.settings["validate_mended"] else "none"
    return _note(task, _client(task).ask("start", request=request, repeat=repeat))


def tell(task: Task) -> dict[str, Any]:
    """Print each node's progress."""
    answers, alike = task.store("accept").every(ANSWER), dict[str, list[str]]()
    hosts = [name for name in task.hosts if name in answers]
    for name in hosts:
        alike.setdefault(detached.describe(answers[name]), []).append(name)
    lines = [f"{fold_hosts(names)}: {words}" for words, names in alike.items()]
    running = [name for name in hosts if detached.state(answers[name]) == "running"]
    if running:
        lines += ["", "It goes on after Ctrl-C."]
        for words, action in (("follow it", "start"), ("stop it", "stop")):
            lines.append(f"To {words}: {commands.again(task.variables, '-e', f'accept_action={action}')}")
    text = "\n".join(map(one_line, lines))
    show(f"\n{text}\n\n")
    return {
        "summary": text,
        "running": running,
        "silent": [name for name in hosts if not detached.state(answers[name])],
    }


def follow(task: Task) -> dict[str, Any]:
    settings = task.settings("accept")
    if not detached.state(task.store("accept").get(ANSWER, task.host) or {}):
        return {}
    until = math.inf if settings["accept_wait"] is None else settings["__started"] + settings["accept_wait"]
    return _note(task, _client(task).follow(_request(task, task.host), until))


def collect(task: Task) -> None:
    """Hand the results to the gate."""
    store, request = task.store("accept"), _request(task, task.host)
    answer = store.get(ANSWER, task.host) or {}
    results, why_not = detached.collected(request, _client(task).ask("collect") if detached.state(answer) else answer)
    store.put(WHY_NOT, task.host, why_not)
    store.put(LOGS, task.host, {name: result.pop("logs", {}) for name, result in results.items()})
    gate.Node(task).keep(results)


def keep(task: Task, bundle: str) -> dict[str, Any]:
    """The gate has run the tests across nodes. If they have passed, their result joins the node's others."""
    task.store("accept").put(BUNDLE, task.host, bundle)
    node = gate.Node(task)
    results = node.results
    fabric = results.get(FABRIC, {})
    if "members" not in fabric or "age_s" in fabric:
        return {}
    fabric.update({"started": node.reading["at"], "ended": time.time()})
    node.keep(results)
    has_passed = all(finding["status"] in ("pass", "warn") for finding in fabric["findings"])
    return {"changed": bool(has_passed and _client(task).ask("keep", result=fabric).get("changed"))}


def sign_off(task: Task) -> AcceptReport:
    try:
        return _sign_off(task, gate.outcome()["report"], Path(gate.outcome()["directory"]))
    except OSError as error:
        raise InputError(f"The sign-off could not be written: {error}. Make room, and run again.") from None


def _sign_off(task: Task, report: Report, place: Path) -> AcceptReport:
    every, now = task.store("accept").every(SETTINGS), time.time()
    absent = sorted(set(task.gpu_nodes) - set(task.hosts))
    nodes = {name: _node(task, name, every[name], report, place, absent) for name in task.hosts if name in every}
    tickets.write(nodes, report["hosts"], every, place, now)
    ticketed = {name: every[name] for name, node in nodes.items() if node["ticket"]}
    document = signoff.document(nodes, sorted({each["accept_profile"] for each in every.values()}), stamp(now))
    output.write(document, place)
    text = "\n".join([output.text(document, shown(place / "accept.html")), *ways_back(task, ticketed)])
    accepted = [name for name, node in nodes.items() if node["verdict"] == "accepted"]
    for path in {every[name]["accept_baseline"] for name in accepted} - {None}:
        own = {name: report["hosts"][name] for name in accepted if every[name]["accept_baseline"] == path}
        saved = baseline.save(path, {**report, "hosts": own})
        text += f"\nBaseline: {shown(path)}, updated for {several(len(saved), 'node')}"
    return AcceptReport(directory=str(place), accepted=accepted, summary=text)


def _node(
    task: Task, name: str, settings: Mapping[str, Any], report: Report, place: Path, absent: list[str]
) -> dict[str, Any]:
    store = task.store("accept")
    logs, results = store.get(LOGS, name) or {}, task.store("validate").get(gate.RESULTS, name) or {}
    ended = {
        step_id: {**result, "logs": output.save_logs(place, name, step_id, logs.get(step_id, {}))}
        for step_id, result in results.items()
        if "ended" in result
    }
    node = rows.Node(
        report["hosts"][name],
        ended,
        planned=[test["id"] for test in _request(task, name)["steps"]],
        why_not=store.get(WHY_NOT, name) or "",
        in_cluster=len(task.hosts) > 1 or len(task.variables["groups"].get("gpu_nodes", ())) > 1,
        absent=absent,
        is_short=settings["accept_profile"] == "short",
        strict=settings["validate_strict"],
    )
    bundle, reading = store.get(BUNDLE, name), task.store("validate").get(gate.READING, name) or {}
    read_at = stamp(reading.get("at", settings["__started"]))
    return {
        **signoff.of_node(name, node, settings["accept_signed"], read_at),
        "bundle": Path(bundle).name if bundle else None,
    }
