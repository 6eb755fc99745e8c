"""After a failure: which nodes to put through the gate, whose fault it was, and when a new run is safe."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._node import policy
from ...module_utils._node.verdict import is_node_fault
from ...module_utils._runner.request import SWEEP
from ...module_utils._workloads.training import attempts
from ...module_utils._workloads.training.attempts import Attempt, Verdict
from .._gate.request import SWEEP_CHECK
from .._ledger import jobs
from . import shared
from .cause import first_error
from .hosts import Host, JobState

LATE_S = 3600
SWEEP_S = 30
MARGIN_S = 3  # for a supervisor to notice that its patience is over, and to kill its processes


def restarts_left(found: JobState, settings: Mapping[str, Any]) -> bool:
    """Whether this playbook may start the job again. A batch job does that by itself."""
    is_ours = found.record["launcher"] != "slurm" and settings["train_action"] in ("start", "restart")
    return is_ours and len(found.attempts) < settings["train_restarts"] and not found.is_called_off


def to_examine(found: JobState, hosts: Sequence[Host]) -> list[str]:
    """The hosts to validate after a failure: the job's nodes, or all hosts if spares may be needed.

    Each failure is examined once.
    """
    settings, verdict = hosts[0].settings, found.verdict
    if not (found.state == "failed" or _finished_in_nan(found)) or settings["train_action"] in ("logs", "stop"):
        return []
    if shared.folder(settings):  # the nodes are no longer ours, and the job's keeper has checked them if it could
        return []
    restarts = found.state == "failed" and restarts_left(found, settings)
    if verdict and (not restarts or attempts.obstacle([*found.attempts, verdict], settings["train_restarts"])):
        return []
    return [host.name for host in hosts if restarts or host.name in found.record["nodes"]]


def _finished_in_nan(found: JobState) -> bool:
    return found.state == "succeeded" and attempts.may_be_miscomputed("", found.figures)


def to_sweep(found: JobState) -> list[str]:
    """The job's nodes, if a GPU that miscomputes could explain its end. Only a longer sweep can rule that out."""
    cause = first_error(found)
    is_open = not found.verdict and _verdict_of_job(found).fault in ("program", "unknown")
    is_suspect = attempts.may_be_miscomputed((cause and cause.line) or "", found.figures)
    return list(found.record["nodes"]) if is_open and is_suspect else []


def _has_passed_sweep(host: Mapping[str, Any]) -> bool:
    own = [policy.unwaived(finding) for finding in host["findings"] if finding["check"] == SWEEP_CHECK]
    return SWEEP in host["measurements"] and bool(own) and set(own) <= {"pass", "warn"}


def _after_sweep(found: JobState, validated: Mapping[str, Mapping[str, Any]]) -> Verdict:
    own, nodes = _verdict_of_job(found), to_sweep(found)
    if doubted := [name for name in nodes if not (name in validated and _has_passed_sweep(validated[name]))]:
        return attempts.unswept(doubted)
    return attempts.SWEPT._replace(fault=own.fault) if nodes else own


def judge(found: JobState, validated: Mapping[str, Mapping[str, Any]]) -> Attempt:
    """The failed attempt, with its verdict. ``validated`` has the hosts of the gate's report."""
    nodes, statuses = found.record["nodes"], found.statuses
    faults = {name: _faults(validated[name], statuses.get(name, {})) for name in nodes if name in validated}
    entered = [name for name in faults if _gate_faults(validated[name])]
    own, cause = _after_sweep(found, validated), first_error(found)
    if own.fault == "program" and cause and any(s["now"] - s["ended"] > LATE_S for s in statuses.values()):
        faults = {cause.node: faults.get(cause.node, {})}  # another node may have broken since
    verdict = attempts.judge(nodes, faults, own)
    # The gate enters what it finds in the ledger by itself. An error in a log is a fault only if it is the hardware's.
    if verdict is own and cause and cause.blame == "node" and cause.action not in ("replace", "reboot"):
        entered += own.blamed
    more = {"pace": (found.figures or {}).get("pace"), "entered": entered}
    return {**attempts.attempt(found.record, statuses.values(), verdict), **more}


def enter(tried: Iterable[Attempt], hosts: Sequence[Host], job: str, everyone: Collection[str]) -> None:
    """Put into the ledger each machine's fault that only the job saw."""
    settings = {host.name: host.settings for host in hosts}
    for each in (each for each in tried if each["fault"] == "machine"):
        names = sorted(each["blamed"].keys() & settings.keys() - set(each.get("entered", ())))
        blamed = [
            jobs.Blamed(n, settings[n], f"It ended run {each['run']} of {job}. {each['blamed'][n]}") for n in names
        ]
        jobs.record(f"run {each['run']} of {job}, at {each['ended']:.0f}", blamed, each["ended"], everyone)


def _gate_faults(host: Mapping[str, Any]) -> dict[str, str]:
    """The summary of each check that the node failed, alone or together with many others."""
    found: dict[str, str] = {}
    for finding in host["findings"] if host["facts"] else ():
        if is_node_fault(finding) or (finding["status"], finding.get("blame")) == ("fail", "shared"):
            found.setdefault(finding["check"], finding["summary"])
    return found


def _faults(host: Mapping[str, Any], status: Mapping[str, Any]) -> dict[str, str]:
    found = _gate_faults(host)
    if not host["facts"] and not status:
        found[attempts.SILENT] = "It stopped answering."
    if status.get("rebooted"):
        found["job.reboot"] = "It rebooted during the job."
    return found


def _verdict_of_job(found: JobState) -> Verdict:
    """What the job itself showed, for when all its nodes are fit."""
    statuses, cause = found.statuses.values(), first_error(found)
    if hang := attempts.stall_of(statuses, len(found.record["nodes"])):
        return hang
    if silent := sorted({status["silent"] for status in statuses if status.get("silent")}):
        return Verdict("machine", f"The nodes lost contact for a while. No message came from {', '.join(silent)}.")
    if cause and cause.blame == "node" and cause.node in found.record["nodes"]:
        return Verdict("machine", f"{cause.node}: {cause.why}", {cause.node: f"job.error: {cause.why}"})
    if cause and cause.blame == "link":
        return Verdict("machine", f"The network is at fault, not a single node: {cause.why}")
    if cause and attempts.has_timed_out(cause.line or ""):
        return attempts.TIMED_OUT
    if (cause and cause.blame in ("job", "setup")) or _finished_in_nan(found):
        return attempts.PROGRAM
    return Verdict("unknown", attempts.PROGRAM.summary)


def seconds_until_safe(found: JobState) -> float:
    """How long to wait before a restart is safe.

    An unreachable node ends its part within train_patience of its last message from the others.
    """
    lost = [name for name, host in found.members.items() if not (host and host.reached)]
    patience, waits = found.record.get("patience", 0), [0.0]
    clocks = {
        name: status["now"] + time.time() - host.answer["read_at"]
        for name, status in found.statuses.items()
        if (host := found.members[name]) and "read_at" in host.answer
    }  # the current time, by each node's clock
    for name in lost:
        heard = [(now, found.statuses[other].get("heard", {}).get(name)) for other, now in clocks.items()]
        direct = [when + patience - now for now, when in heard if when]
        # Otherwise the first node was lost too, and may have kept this one going for as long again.
        indirect = [found.statuses[other].get("ended", now) + 2 * patience - now for other, now in clocks.items()]
        waits.append(max(direct or indirect, default=0) + MARGIN_S)
    return max(waits)


def obstacle(found: JobState, verdict: Attempt, settings: Mapping[str, Any], content: str | None) -> str | None:
    """Why this playbook does not start the job again. ``content`` is the digest of what it would send."""
    if found.state == "succeeded":
        return "It ran to its end, and its checkpoints may hold NaN."
    is_asking = settings["train_action"] == "status"  # which takes only the job's name
    allowed = found.record.get("restarts", 0) if is_asking else settings["train_restarts"]
    if refusal := attempts.obstacle([*found.attempts, verdict], allowed):
        return refusal
    if found.is_called_off:
        return "Someone has stopped it."
    if found.record["launcher"] == "slurm":
        return "Under Slurm, a job restarts only if it was started with train_restarts and Slurm has not ended it."
    if not restarts_left(found, settings):
        return "Only the command that started it can restart it. Run that again."
    if content and found.record.get("content") not in (None, content):
        return "Its files have been edited since it began. Run again to start the new ones."
    states = [(found.status(name) or {}).get("state") for name in found.members]
    if "succeeded" in states and None in states:
        return "A node that does not answer may still be running, since another finished its part."
    return None
