"""The cause of a failed attempt, and whether to try again. The controller and a batch job's keeper both use this."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.hostlist import fold_hosts
from ..._base.words import listed, several

Attempt = dict[str, Any]  # see ``attempt``
# How to recognise the rank that the others are waiting for, most reliable first.
SIGNS = {
    "stopped": "is stopped by a signal or a debugger",
    "missing": "does not answer on RCCL's status port",
    "blocked": "is stuck in the kernel, as in a driver or a file system",
    "behind": "has launched fewer collectives than the rest",
}

_MISCOMPUTED = (
    r"(?i)(?<![\w/.-])(nans?|inf|non-?finite|not finite)(?![\w/-])|IndexError|out[ -]of[ -](range|bounds)"
    r"|device-side assert|hsa_status_error_(exception|memory)|illegal ?(memory access|address)|memory access fault"
)


class Verdict(NamedTuple):
    fault: str  # machine, hang, program or unknown
    summary: str
    blamed: Mapping[str, str] = {}  # by node, what is wrong with it


SILENT = "host.reachable"
PROGRAM = Verdict("program", "The gate finds no fault in its nodes.")
SWEPT = Verdict("program", "The gate finds no fault in its nodes, and their GPUs passed a longer sweep.")
TIMED_OUT = Verdict("hang", "A collective timed out. To find the rank, set train_stall_seconds below that time-out.")


def has_timed_out(log: str) -> bool:
    """Whether PyTorch gave up on a collective, of RCCL or of gloo."""
    return bool(re.search(r"(?i)collective operation timeout|timed out waiting \d+ms for", log))


def may_be_miscomputed(error: str, figures: Mapping[str, Any] | None) -> bool:
    """Whether a job ended as a GPU that computes wrongly would end it: in NaN, or with a bad index."""
    return bool(figures and figures["ends_in_nan"]) or bool(re.search(_MISCOMPUTED, error))


def unswept(nodes: Iterable[str]) -> Verdict:
    doubt = f"The longer sweep has not cleared the GPUs of {fold_hosts(nodes)}, so one may compute wrongly."
    return Verdict("unknown", f"{PROGRAM.summary} {doubt}")


def verdict_of_log(log: str, figures: Mapping[str, Any] | None, nodes: Iterable[str]) -> Verdict:
    """The verdict from the log alone. It is for a batch job, whose checks put no load on the GPUs."""
    if has_timed_out(log):
        return TIMED_OUT
    errors = "\n".join(re.findall(r"(?im)^.*(?:error|assert|exception|fault\b).*$", log))
    return unswept(nodes) if may_be_miscomputed(errors, figures) else PROGRAM


def stall_of(statuses: Iterable[Mapping[str, Any]], nodes: int) -> Verdict | None:
    """The hang that the supervisors of a job on this many nodes report, if they do."""
    stalls = [status["stall"] for status in statuses if status.get("stall")]
    if not stalls:
        return None
    seen = {name: found for stall in stalls for name, found in stall.get("nodes", {}).items()}
    silence = f"It printed nothing for {min(stall['allowed_s'] for stall in stalls):,} s."
    for sign, words in SIGNS.items():
        named = dict.fromkeys(
            _name(seen, reporter, suspect)
            for reporter, found in seen.items()
            for suspect in found["suspects"]
            if suspect["sign"] == sign
        )
        if named:
            blamed = {node: f"{who} {words}." for node, who in named if node}
            few = len(blamed) == 1 or 2 * len(blamed) < nodes  # else the cause is one that they share
            summary = f"{silence} The others wait for {listed(who for _node, who in named)}, which {words}."
            return Verdict("hang", summary, {node: why[0].upper() + why[1:] for node, why in blamed.items() if few})
    return Verdict("hang", f"{silence} No rank stands out.")


def _name(seen: Mapping[str, Any], reporter: str, suspect: Mapping[str, Any]) -> tuple[str | None, str]:
    """A suspect's node, and its name in messages.

    RCCL knows a node by its address, and a rank only within one communicator.
    """
    node: str | None = reporter
    rank, who = suspect.get("rank"), "a process"
    if "address" in suspect:
        owners = [name for name, found in seen.items() if suspect["address"] in found["addresses"]]
        node = owners[0] if len(owners) == 1 else None
        rank = seen[node]["ranks"].get(str(suspect["pid"])) if node else None
        who = f"the rank of GPU {suspect['gpu']}"
    return node, f"{who if rank is None else f'rank {rank}'} on {node or suspect['address']} (pid {suspect['pid']})"


def judge(nodes: Collection[str], faults: Mapping[str, Mapping[str, str]], otherwise: Verdict) -> Verdict:
    """The verdict on a failed attempt. ``faults`` has, by node and check, what the gate found after the failure."""
    unfit = {name: faults[name] for name in nodes if faults.get(name)}
    if not unfit:
        return otherwise
    reasons = {name: ": ".join(next(iter(found.items()))) for name, found in unfit.items()}
    first = next(iter(unfit))
    if len(unfit) == len(nodes) > 1 and len({frozenset(found) for found in unfit.values()}) == 1:
        return Verdict("unknown", f"Every node fails the same checks, so suspect the set-up: {reasons[first]}")
    return Verdict("machine", f"{fold_hosts(unfit)}: {reasons[first]}", reasons)


def attempt(record: Mapping[str, Any], statuses: Collection[Mapping[str, Any]], verdict: Verdict | None) -> Attempt:
    """One run of the job. A step is its number and its time; times are the nodes'."""
    working = [status for status in statuses if status["working"]]
    return {
        "run": record["number"],
        "nodes": record["nodes"],
        "started": min((status["working"] for status in working), default=record["created"]),
        "ended": max((status.get("ended", status["now"]) for status in working), default=record["created"]),
        "first_step": min((status["first_step"] for status in working if status.get("first_step")), default=None),
        "last_step": max((status["last_step"] for status in working if status.get("last_step")), default=None),
        **(verdict._asdict() if verdict else {"fault": None, "summary": None, "blamed": {}}),
    }


def obstacle(attempts: Sequence[Attempt], restarts: int) -> str | None:
    """Why the job is not to be started again after these attempts."""
    *earlier, last = attempts
    if last["fault"] not in ("machine", "hang"):
        return "Only a machine's fault or a hang leads to a restart."
    if len(earlier) >= restarts:
        return f"It has had the {several(restarts, 'restart')} that train_restarts allows."
    # If an attempt's supervisor died with its node, we do not know which step it reached.
    if earlier and not last.get("unseen") and _reached(last) <= max(map(_reached, earlier)):
        return "The restart logged no step beyond those of the attempts before it."
    return None


def _reached(each: Attempt) -> float:
    return float(each["last_step"][0]) if each["last_step"] else -1


def usable(candidates: Sequence[str], attempts: Sequence[Attempt], needed: int) -> list[str]:
    """The candidates without the blamed nodes.

    A node that only hung, and passed the gate, stays if there is no spare for it.
    """
    faults = {name: each["fault"] for each in attempts for name in each["blamed"]}
    clear = [name for name in candidates if name not in faults]
    suspected = [name for name in candidates if faults.get(name) == "hang"]
    return clear + suspected[: max(0, needed - len(clear))]
