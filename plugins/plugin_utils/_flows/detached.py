"""The controller's side of a detached run: starting it, following it, and collecting its results."""

import math
import time
from collections.abc import Mapping
from typing import Any

from ...module_utils._base.findings import Finding, by_hand, warn
from ...module_utils._runner import result
from ...module_utils._runner.request import FABRIC, Request
from ...module_utils._runner.result import Result, Results
from .._run.actions import show_progress
from .task import Task

POLL_S, RETRY_S = 60, 10
AWAY_S = 1800  # a node may be rebooting
MOST_RESTARTS = 3
REBOOTED: Finding = {
    **warn(
        "boot",
        "The node rebooted under the kernels.",
        fix=by_hand("node", "Unless you did that, read the BMC's event log."),
    ),
    "check": "compute.exact",
}


def duration(seconds: float) -> str:
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def describe(answer: Mapping[str, Any]) -> str:
    """A sentence on how a host's run stands, from the module's result."""
    run = answer.get("run")
    if not run:
        return " ".join(str(answer.get("msg") or "It gave no answer.").split())
    if run["state"] in ("none", "done"):
        return {"none": "Nothing has been started.", "done": "All its steps have ended."}[run["state"]]
    doing = {
        "running": f"Running: {run['step'] or 'starting'}.",
        "paused": f"Paused. {run['why']}",
        "stopped": "Stopped.",
        "lost": "Cut off: the node rebooted, or the run was killed.",
    }[run["state"]]
    return f"{doing} {run['done']} of {run['steps']} steps have ended, and about {duration(run['left_s'])} are left."


class Client:
    def __init__(self, task: Task, settings: Mapping[str, Any], kind: str) -> None:
        self._task, self._seconds = task, 2 * POLL_S + settings["validate_connect_timeout"]
        self._place = {"kind": kind, "directory": settings["validate_run_dir"], "host": task.host}

    def ask(self, action: str, **more: Any) -> dict[str, Any]:
        answer = self._task.call("run_tests", {**self._place, "action": action, **more}, self._seconds)
        for warning in answer.pop("damaged", ()):
            self._task.warn(f"{self._task.host}: {warning}")
        return answer

    def follow(self, request: Request, until: float = math.inf) -> dict[str, Any]:
        """The last answer. A run that was cut off is started again."""
        longest = (1 + MOST_RESTARTS) * sum(test["most_s"] for test in request["steps"])
        until, heard, restarts = min(until, time.time() + AWAY_S + longest), time.time(), 0
        while True:
            answer = self.ask("status", wait=int(max(0, min(POLL_S, until - time.time()))))
            now = state(answer)
            if now == "lost" and restarts < MOST_RESTARTS:
                restarts += 1
                answer = self.ask("start", request=request)
            elif now not in (None, "running") or time.time() >= until or (not now and time.time() - heard > AWAY_S):
                return answer
            show_progress(f"[{self._task.host}] {describe(answer)}")
            if now:
                heard = time.time()
            else:
                time.sleep(RETRY_S)


def state(answer: Mapping[str, Any]) -> str | None:
    return answer.get("run", {}).get("state")


def collected(request: Request, answer: Mapping[str, Any]) -> tuple[Results, str]:
    """The result of each test, from the answer to collect or take; and why some did not run, if that is so."""
    found = answer.get("tests", {})
    ended = {
        t["id"]: found[t["id"]] for t in request["steps"] if found.get(t["id"], {}).get("arguments") == t["arguments"]
    }
    why_not = "" if request["steps"] and len(ended) == len(request["steps"]) else describe(answer)
    if why_not and state(answer) == "done":
        why_not = "It has ended a run with other settings. Run again."
    results = {
        t["id"]: _with_reboots(ended[t["id"]]) if t["id"] in ended else result.broken(t, why_not)
        for t in request["steps"]
    }
    return {**results, FABRIC: found[FABRIC]} if FABRIC in found else results, why_not


def _with_reboots(ended: Result) -> Result:
    is_shaken = ended["kind"] == "kernels" and ended.get("reboots")
    return {**ended, "events": [*ended.get("events", ()), REBOOTED]} if is_shaken else ended
