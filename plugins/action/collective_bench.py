"""The controller's side of a run across nodes: it keeps the list of members, picks the coordinator, and judges."""

import functools
import math
import time
from typing import Any, ClassVar

from ..module_utils._base.errors import InputError
from ..module_utils._measure.fabric import request
from ..plugin_utils._gate.fabric.results import result
from ..plugin_utils._gate.fabric.views import views
from ..plugin_utils._run import together
from ..plugin_utils._run.actions import ControllerAction, attempt
from ..plugin_utils._run.store import ALL_HOSTS, Stage, Store

MODULE = "gpuops.rocm.collective_bench"
START_S = 10  # allowed for each batch of hosts to start, while the earlier ones wait
NEEDED_FACTS = ("gpus", "rdma_ports", "interfaces", "variables")

JOINED: Stage[dict[str, Any]] = Stage("joined")  # the host's arguments
IDLE: Stage[bool] = Stage("idle")  # it has joined, with every test skipped
CLOSED: Stage[bool] = Stage("closed")  # the next host to join begins a new run
STARTED: Stage[dict[str, Any]] = Stage("started")
TERM: Stage[int] = Stage("term")  # how many hosts have coordinated
RECORD: Stage[dict[str, Any]] = Stage("record")  # what the host measured as the coordinator
DONE: Stage[bool] = Stage("done")
SILENT: Stage[dict[str, Any]] = Stage("silent")  # why a coordinator gave no record
RESULT: Stage[dict[str, Any]] = Stage("result")


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = request.ARGUMENTS
    _requires_connection = True

    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        self.store, self.variables = Store("fabric"), variables
        self.host, step = str(variables["inventory_hostname"]), arguments["step"]
        if step == "join":
            return self._join(arguments)
        if others := sorted(set(self._task.args) - {"step"}):
            raise InputError(f"{others[0]} is given at the step {step}. Give every argument at the step join.")
        self.joined = self.store.get(JOINED, self.host) or {}
        if not self.joined and not self.store.has(IDLE, self.host):
            raise InputError("This host has not joined. Take the steps join, start, run and report, one task each.")
        self.store.put(CLOSED, ALL_HOSTS, True)
        count = self.store.count(JOINED)
        if count < 2 or not self.joined:
            return {"verdict": "pass", "findings": [], "measurements": {}, "reached": {}} if step == "report" else {}
        self.token = self.store.secret()
        if step == "start":
            return self._start(count)
        with self.store.lock():
            return self._run() if step == "run" else self._report()

    def _join(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self.require_lockstep("A test across nodes")
        with self.store.lock():
            if self.store.has(CLOSED):
                self.store.clear()
        facts = {
            name: value for name, value in (arguments["facts"] or {}).items() if name in (*NEEDED_FACTS, "switches")
        }
        arguments["facts"] = facts if set(NEEDED_FACTS) <= set(facts) else None
        if request.stages(arguments):
            self.store.put(JOINED, self.host, arguments)
        else:
            self.store.put(IDLE, self.host, True)
        return {}

    def _call(
        self, step: str, session: dict[str, Any], seconds: float, member: together.Member | None
    ) -> dict[str, Any]:
        """The module's answer, or ``trouble``. A host that is lost here stays in the play, to get its finding."""
        joined = self.store.get(JOINED, session["name"]) or {} if step == "start" else {}
        given = {name: value for name, value in joined.items() if value is not None}
        arguments = {**given, "step": step, "session": session, "token": self.token}
        if member:
            member.seconds = seconds
            answer = member.action.call(MODULE, arguments)
        else:
            answer = attempt(seconds, self.call, MODULE, arguments, self.variables)
        if "timedout" in answer:
            return {"trouble": f"it gave no answer over SSH in {seconds:g} s", "dead": True}
        if answer.get("unreachable"):
            return {"trouble": f"SSH failed ({' '.join(answer['msg'].split())[-200:]})", "dead": True}
        if answer.get("failed"):
            return {"trouble": " ".join(str(answer.get("module_stderr") or answer.get("msg")).split())[-300:]}
        return {name: answer[name] for name in ("member", "switches", "record", "trouble", "dead") if name in answer}

    def _start(self, count: int) -> dict[str, Any]:
        """Inside a job, the first host to come starts the agents of all."""
        batches = math.ceil(count / (self.variables.get("ansible_forks") or 1))

        def start(member: together.Member | None) -> None:
            name = member.name if member else self.host
            patience = (self.store.get(JOINED, name) or {})["patience"]
            session = {"name": name, "idle_s": 4 * patience + START_S * batches}
            self.store.put(STARTED, name, self._call("start", session, 2 * patience, member))

        if together.is_possible(self):
            with self.store.lock():
                if not self.store.has(STARTED, self.host):
                    hosts = [name for name in self.store.every(JOINED) if not self.store.has(STARTED, name)]
                    together.run(together.members(self, self.variables, hosts), start, stays=True)
            if self.store.has(STARTED, self.host):
                return {}
        start(None)
        return {}

    def _run(self) -> dict[str, Any]:
        """Have this host coordinate, unless it has been through a run. So a survivor takes over when one dies."""
        me = (self.store.get(STARTED, self.host) or {}).get("member")
        if not me or self.store.has(DONE, self.host):
            return {}
        started, done = self.store.every(STARTED), self.store.every(DONE)
        names = [name for name in self.variables["ansible_play_hosts_all"] if name not in done]
        members = [started[name]["member"] for name in names if "member" in started.get(name, {})]
        patience, term = self.joined["patience"], (self.store.get(TERM) or 0) + 1
        self.store.put(TERM, ALL_HOSTS, term)

        def ask(poll_s: float, **message: Any) -> dict[str, Any]:
            session = {"me": me, "term": term, "request": message, "seconds": patience, "poll_s": poll_s}
            call = functools.partial(self._call, "run", session, patience)
            alone = together.members(self, self.variables, ())
            return together.run(alone, call)[self.host] if alone else call(None)

        answer: dict[str, Any] = {}
        deadline = time.monotonic() + self.joined["timeout"] + self.joined["load_seconds"] + 5 * patience
        while not answer and time.monotonic() < deadline:
            answer = ask(deadline - time.monotonic(), do="coordinate", members=members, seconds=patience / 4)
            members = []
        if "record" in answer:
            record = answer["record"]
            self.store.put(RECORD, self.host, record)
            for name in set(record["members"]) - set(record["lost"]):
                self.store.put(DONE, name, True)
            ask(0, do="stop")
        else:
            self.store.put(SILENT, self.host, answer or {"trouble": "its run did not end"})
        return {}

    def _report(self) -> dict[str, Any]:
        if not self.store.has(RESULT, self.host):
            joined, started, records, silent = map(self.store.every, (JOINED, STARTED, RECORD, SILENT))
            for view in views(joined, started, [records[name] for name in sorted(records)], silent):
                self.store.put(RESULT, view.name, result(view))
        return self.store.get(RESULT, self.host) or {}
