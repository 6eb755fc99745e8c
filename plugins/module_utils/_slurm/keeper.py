"""A training job's batch script. It checks the nodes, supervises one attempt, and after a fault queues the next.

If its own node dies, Slurm requeues it. It reaches the job's other nodes by starting itself there as a job step.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .._base import files, process
from .._base.errors import InputError
from .._base.hostlist import expand
from .._system.changes import complaint
from .._workloads.training import attempts, progress, queue, ranks
from .._workloads.training.attempts import SILENT, Attempt, Verdict
from .._workloads.training.link import Link
from .._workloads.training.runs import Run, node_folder
from .._workloads.training.supervisor import Supervisor
from . import health
from .standalone.examine import examine
from .standalone.settings import DEFAULTS, load
from .standalone.site import Site

STEP_S = 90
AT_ONCE = 32
LAST_WORDS_BYTES = 1 << 16


def main() -> int:
    plan = json.loads(Path(sys.argv[0]).with_name(queue.PLAN).read_bytes())
    verb, given = sys.argv[1], json.load(sys.stdin)
    if verb == "keep":
        return _Keeper(plan, given).keep()
    print(json.dumps(_step(plan, verb, given.pop("host"), given)))
    return 0


def _step(plan: Mapping[str, Any], verb: str, host: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Do one verb on this node, and return its answer."""
    folder = node_folder(plan["directory"], plan["record"]["name"], host)
    if verb == "note":
        run = Run(folder, given["record"]["number"])
        run.save("json", files.dump_json(given["record"], sort_keys=False))
        if given.get("verdict"):
            run.put("verdict", given["verdict"])
        return {}
    if verb == "examine":
        return ranks.examine(Run(folder, given["number"]))
    report = examine({**DEFAULTS, **plan["checks"][host], "host": host}, False, site=Site(load(None, None)))
    return {"faults": health.of(report["hosts"][host])["faults"], **_latest(folder)}


def _latest(folder: Path) -> dict[str, Any]:
    run = Run.latest(folder)
    return {"record": run.record(), "status": run.status()} if run else {}


class _Keeper:
    def __init__(self, plan: Mapping[str, Any], turn: Mapping[str, Any]) -> None:
        self.plan, self.batch, self.pool = plan, plan["launch"]["batch"], list(turn["pool"])
        self.attempts: list[Attempt] = list(turn["attempts"])
        self.job, self.requeues = os.environ["SLURM_JOB_ID"], int(os.environ.get("SLURM_RESTART_COUNT", "0"))
        self.number = turn["number"] + self.requeues
        self.secrets = {name: os.environ[name] for name in plan["secrets"] if name in os.environ}
        hosts = {name: host for host, name in self.batch["names"].items()}
        self.nodes = [hosts.get(name, name) for name in expand(os.environ["SLURM_JOB_NODELIST"])]
        self.me = hosts.get(os.environ["SLURMD_NODENAME"], "")
        self.silent: set[str] = set()

    def keep(self) -> int:
        if not set(self.nodes) <= set(self.pool):  # a node that has joined the cluster since
            return int(self._queue_next(self.number) is not None)
        before = self._ask("check")
        if self.requeues:
            self._recall(before)
        record = {**self.plan["record"], "number": self.number, "created": time.time(), "attempts": self.attempts}
        record.update(nodes=self.nodes, supervised=[self.me])
        run = Run(node_folder(self.plan["directory"], record["name"], self.me), self.number)
        refusal = attempts.obstacle(self.attempts, record["restarts"]) if self.requeues else None
        faults = self._faults(before)
        self.pool = [name for name in self.pool if name not in faults]
        if not refusal and not set(self.nodes) <= set(self._usable()):
            refusal = self._queue_next(self.number)
            if not refusal:
                return 1
        self._note(record)
        if refusal:
            run.never_began("failed", refusal)
            unfit = attempts.judge(self.nodes, faults, Verdict("unknown", "It was not started."))
            return self._conclude(run, record, unfit, refusal)
        if verdict := self._supervise(run):
            return self._conclude(run, record, verdict, None)
        return int((run.status() or {})["state"] != "succeeded")

    def _note(self, record: Mapping[str, Any], verdict: Attempt | None = None) -> None:
        """Save the record on every node that answers, so that the controller can read it from any of them."""
        given = {"record": record, "verdict": verdict}
        _step(self.plan, "note", self.me, given)
        self._ask("note", [name for name in self.nodes if name not in (self.me, *self.silent)], **given)

    def _ask(self, verb: str, nodes: Sequence[str] | None = None, **given: Any) -> dict[str, dict[str, Any]]:
        """Each node's answer, or its ``trouble``. A step for each, since one dead node would end a step of all."""

        def ask(host: str) -> dict[str, Any]:
            place = ["--nodes=1", "--ntasks=1", f"--nodelist={self.batch['names'][host]}", "--overlap", "--mem=0"]
            request = json.dumps({**given, "host": host}).encode()
            result = process.run(["srun", *place, *self.batch["program"], verb], STEP_S, stdin=request)
            with contextlib.suppress(ValueError, IndexError):
                return dict(json.loads(result.stdout.splitlines()[-1]))  # a site's task prolog may print too
            self.silent.add(host)
            return {"trouble": complaint(result)}

        asked = self.nodes if nodes is None else nodes
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return dict(zip(asked, pool.map(ask, asked)))

    def _faults(self, answers: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, str]]:
        found = {
            name: {SILENT: f"It did not run a job step: {answer['trouble']}"}
            if "trouble" in answer
            else answer["faults"]
            for name, answer in answers.items()
        }
        return {name: faults for name, faults in found.items() if faults}

    def _recall(self, answers: Mapping[str, Mapping[str, Any]]) -> None:
        """After Slurm has requeued the job, give its last attempt a verdict, from the records on its nodes."""
        record = {**self.plan["record"], "number": self.number - 1, "nodes": [], "attempts": self.attempts}
        statuses = []
        # Where home folders are shared, even the dead node's files can be read.
        nodes = node_folder(self.plan["directory"], record["name"], self.me).parent
        for answer in (*answers.values(), *map(_latest, nodes.glob("*"))):
            known = answer.get("record") or {}
            if (known.get("id"), known.get("number")) == (record["id"], record["number"]) and "attempts" in known:
                record = known
                statuses += [answer["status"]] if answer["status"] else []
        down = queue.slurm(["sinfo", "--all", "--noheader", "--Node", "--states=down", "--format=%N"]).split()
        lost = [name for name in record["nodes"] if self.batch["names"][name] in down]
        faults = {name: {SILENT: "Slurm lost it, and requeued the job."} for name in lost}
        verdict = attempts.judge([*lost, *self.nodes], faults, Verdict("machine", "Slurm requeued the job."))
        last = {**attempts.attempt(record, statuses, verdict), "unseen": not statuses}
        self.attempts = [*record["attempts"], last]

    def _supervise(self, run: Run) -> Verdict | None:
        """Run the attempt, and return why it failed. None if it succeeded, or if Slurm or its user ended it."""

        def examine_all() -> dict[str, Any]:
            answers = self._ask("examine", number=self.number)
            return {name: answer for name, answer in answers.items() if "trouble" not in answer}

        for path in self.plan["launch"].get("folders", ()):  # a login node could not make them
            with contextlib.suppress(OSError):  # the job says what it misses
                os.makedirs(path, exist_ok=True)
        supervisor = Supervisor(run, self.plan["launch"], self.secrets, Link([self.me], 0, "", 0), examine=examine_all)
        supervisor.begin()
        supervisor.work()
        status = run.status() or {}
        if status["state"] in ("succeeded", "stopped"):
            return None
        faults = {} if supervisor.signalled else self._faults(self._ask("check"))
        if supervisor.signalled:
            return None
        own = attempts.verdict_of_log(run.tail(LAST_WORDS_BYTES), progress.of_log(run.log), self.nodes)
        return attempts.judge(self.nodes, faults, attempts.stall_of([status], len(self.nodes)) or own)

    def _conclude(self, run: Run, record: Mapping[str, Any], verdict: Verdict, refusal: str | None) -> int:
        figures = progress.of_log(run.log) or {}
        last = {**attempts.attempt(record, [run.status() or {}], verdict), "pace": figures.get("pace")}
        self.attempts = [*self.attempts, last]
        end = refusal or attempts.obstacle(self.attempts, record["restarts"]) or self._queue_next(self.number + 1)
        self._note(record, {**last, "end": end})
        return 1

    def _usable(self) -> list[str]:
        return attempts.usable(self.pool, self.attempts, len(self.nodes))

    def _queue_next(self, number: int) -> str | None:
        """Queue the next attempt, or return why not. Slurm starts it only after this job has left all its nodes."""
        pool = self._usable()
        if len(pool) < len(self.nodes):
            return f"It needs {len(self.nodes)} nodes, and {len(pool)} that are fit remain."
        try:
            queue.slurm(["scontrol", "update", f"JobId={self.job}", "Requeue=0"])  # or it could have two successors
            if queue.slurm(["squeue", "--noheader", "--format=%T", f"--jobs={self.job}"]).strip() != "RUNNING":
                return "Slurm had ended or requeued the job already."
            turn = {"number": number, "pool": pool, "attempts": self.attempts}
            queue.submit(self.batch, turn, self.secrets, f"--dependency=afterany:{self.job}")
        except InputError as error:
            return str(error)
        return None
