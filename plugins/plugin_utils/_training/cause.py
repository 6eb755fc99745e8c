"""The first error of a failed job, told apart from the errors that it caused on the other ranks."""

import re
import signal
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils._parse.text import decode, squeeze, without_prefix
from .._diagnose.error_lines import ECHO, FATAL, is_echo, kind_of
from .._diagnose.explain import job_errors
from .._diagnose.job_log import ERRORS, QUOTED
from .hosts import JobState

CONTEXT_LINES = 150  # an error that the job printed long before, and lived through, is not the cause
_FAILED = r"failed \(exitcode: (-?\d+)\) local_rank: (\d+) \(pid: (\d+)\)"
_LAUNCHERS_OWN = (
    r"ChildFailedError|SignalException|\[direct\] (torchrun|Hooks)|^srun: |^slurmstepd|CANCELLED AT|gpuops: \S+ begins"
)
_SIGNALS = {
    "SIGKILL": next((error.cause, error.fix) for error in ERRORS if error.id == "killed"),
    "SIGTERM": (
        "Something outside the job ended it.",
        "Ask who did: a person, a scheduler's time limit or a shutdown.",
    ),
    "SIGSEGV": ("It crashed in native code.", "Run again with PYTHONFAULTHANDLER=1 in train_env, to see where."),
    "SIGBUS": ("It touched memory that was gone, as when /dev/shm is full.", "Check `df /dev/shm` on that node."),
}
_SLURM = (
    ("DUE TO TIME LIMIT", "Slurm ended the job at its time limit.", "Add a longer --time to train_slurm_args."),
    ("DUE TO PREEMPTION", "Slurm gave the nodes to another job.", "Start it again, from its checkpoint."),
    ("DUE TO NODE FAILURE", "Slurm lost one of the job's nodes.", "See `sinfo -R`."),
)


class Cause(NamedTuple):
    node: str
    summary: str
    line: str | None = None
    why: str | None = None
    fix: str | None = None
    # 0: this node's own error. 1: its supervisor's report. 2: caused by another node's error. 3: unknown.
    distance: int = 0
    blame: str | None = None  # as in a finding, where the log shows it
    action: str | None = None  # as in a finding: replace or reboot where the log proves a fault of the hardware


def first_error(found: JobState) -> Cause | None:
    causes = [each for name in found.members for each in _of_member(found, name)]
    return min(causes, key=lambda each: (each[1].distance, each[0]))[1] if causes else None


def _of_member(found: JobState, name: str) -> Iterator[tuple[float, Cause]]:
    host, status = found.members[name], found.status(name)
    if host is None:
        return
    if status is None:
        trouble = "It never started its part." if host.reached else host.trouble
        fix = None if host.reached else "Check the node, and run the validate playbook on it."
        yield 0, Cause(name, f"{name}: {trouble}", fix=fix, distance=1)
        return
    log = decode(host.answer.get("log", ""))
    if status["state"] in ("running", "succeeded", "hung"):  # the verdict says who hung, not the log
        return
    if status.get("signalled"):  # as a batch job's keeper is, when Slurm ends the job
        yield from enumerate(_ended_by_slurm(name, log))
    if status["why"]:
        distance = 0 if status["state"] != "halted" else 3 if status["why"].endswith(" failed.") else 1
        yield status["ended"], Cause(name, f"{name}: {status['why']}", distance=distance)
    if status["state"] == "halted" and not re.search(_FAILED, log):
        return
    if found.record["launcher"] == "slurm" and not status["why"]:
        yield from enumerate(_of_slurm(name, status, log))
    elif status["state"] == "halted" or not status["why"]:
        yield status["ended"], of_log(name, status.get("exit"), log)


def _ended_by_slurm(name: str, log: str) -> list[Cause]:
    return [Cause(name, summary, fix=fix) for words, summary, fix in _SLURM if words in log]


def _of_slurm(name: str, status: Mapping[str, Any], log: str) -> Iterator[Cause]:
    """The causes in srun's log, which has every node's lines, each after its task's number."""
    yield from _ended_by_slurm(name, log)
    tasks = defaultdict(list)
    for task, line in re.findall(r"(?m)^ *(\d+): (.*)$", log):
        tasks[task].append(line)
    ends = re.findall(r"(?m)^srun: error: (\S+): task (\d+): (?:Exited with exit code (\d+))?", log)
    nodes = {task: node for node, task, _code in ends}
    codes = {task: int(code) for _node, task, code in ends if code}
    for task in dict.fromkeys([*nodes, *tasks]):
        text = "\n".join(tasks[task])
        if task in codes or re.search(_FAILED, text):
            yield of_log(nodes.get(task, f"Slurm's task {task}"), codes.get(task), text)
    own = re.findall(r"(?m)^(?:srun: error|slurmstepd\S*|.*\[ERROR\]).*$", log)
    whole = of_log(name, status.get("exit"), log)
    line = own[0][:QUOTED] if own else whole.line
    yield whole._replace(summary="srun failed.", line=line, distance=3, blame=None, action=None)


def of_log(node: str, code: int | None, log: str) -> Cause:
    """What one node's output says of its own failure."""
    lines = [line for line in map(squeeze, log.split("\n")) if line]
    at, failed = next(((at, m) for at, line in enumerate(lines) if (m := re.search(_FAILED, line))), (len(lines), None))
    before = [line for line in lines[max(0, at - CONTEXT_LINES) : at] if not re.search(_LAUNCHERS_OWN, line)]
    who, rank = f"The job on {node}", None
    if failed:
        code, local = int(failed[1]), failed[2]
        named = re.search(rf"rank : (\d+) \(local_rank: {local}\)", "\n".join(lines[at:]))
        rank = named[1] if named else None
        who = f"{f'Rank {rank}' if rank else f'Local rank {local}'} on {node} (pid {failed[3]})"
    killer = _signal(code)
    summary = f"{who} was killed by {killer}." if killer else f"{who} exited with status {code}."
    if killer in ("SIGKILL", "SIGTERM"):
        return Cause(node, summary, None, *_SIGNALS[killer])
    line = _error_line(before, rank)
    known = [
        error for text in (line or "", "\n".join(before)) for error in job_errors(text) if error["severity"] == "fail"
    ]
    if line and is_echo(line):
        why, fix = (known[0]["cause"], known[0]["fix"]) if known else ("It lost its connection to another rank.", None)
        return Cause(node, summary, line, why, fix, distance=2)
    if known:
        error = known[0]
        cause = Cause(node, summary, error["line"][:QUOTED], error["cause"], error["fix"])
        return cause._replace(blame=error["blame"], action=error["action"])
    last = without_prefix(before[-1])[:QUOTED] if before else None
    why, fix = _SIGNALS.get(killer or "", (None, None))
    return Cause(node, summary, line or last, why, fix, blame="job" if line or failed else None)


def _signal(code: int | None) -> str | None:
    """The name of the signal in an exit code. A shell or an engine reports a signal as 128 plus its number."""
    number = 0 if code is None else -code if code < 0 else code - 128
    return next((each.name for each in signal.Signals if each.value == number and number < 32), None)


def _error_line(lines: list[str], rank: str | None) -> str | None:
    """The last exception that another rank's error did not cause, preferably from the rank that failed first."""
    errors = [line for line in lines if kind_of(without_prefix(line)) in (FATAL, ECHO)]
    if not errors:
        return None
    best = max(reversed(errors), key=lambda line: (not is_echo(line), line.startswith(f"[rank{rank}]")))
    return without_prefix(best)[:QUOTED]
