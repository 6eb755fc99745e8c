"""The end of an upgrade, as the terminal shows it."""

import shlex
from collections.abc import Mapping
from typing import Any, TypedDict

from ....module_utils._base.hostlist import fold_hosts
from ....module_utils._base.words import one_line
from ..._run import commands, reboots, targets
from ..._run.paths import shown
from ..._run.store import Stage, Store

DONE = {"upgrade": "upgraded", "reboot": "rebooted"}
MOST_LINES = 8  # for each node


class Outcome(TypedDict):
    done: bool
    fit: bool
    worse: list[str]
    record: str  # the file that says how the node was


JOBS: Stage[dict[str, Any]] = Stage("jobs")  # what wait_for_jobs returned
OUTCOME: Stage[Outcome] = Stage("outcome")


def render(store: Store, variables: Mapping[str, Any], work: str = "upgrade") -> tuple[str, bool]:
    """The text, and whether the upgrade has stopped."""
    hosts, outcomes = variables["ansible_play_hosts_all"], store.every(OUTCOME)
    done, due = sum(outcome["done"] for outcome in outcomes.values()), reboots.due(hosts)
    stopped = done < len(outcomes)
    lines = [f"{done} of {len(hosts)} nodes are {DONE[work]}{f'. The {work} has stopped.' if stopped else ''}"]
    groups: dict[str, list[str]] = {}
    for name in hosts:
        outcome = outcomes.get(name)
        if outcome and (found := outcome["worse"]):
            lines += ["", f"{name} is worse than before:", *(f"  {line}" for line in found[:MOST_LINES])]
            if len(found) > MOST_LINES:
                lines.append(f"  The report has {len(found) - MOST_LINES} more.")
            record = shlex.quote(shown(outcome["record"]))
            lines.append(f"  Repair it and run again. To accept it as it is, first: rm {record}")
        elif note := _note(name, outcome, store.get(JOBS, name), name in due):
            groups.setdefault(note, []).append(name)
    if groups:
        lines += ["", *(f"{fold_hosts(names)}: {note}" for note, names in groups.items())]
    if stopped:
        lines += ["", f"To go on: {commands.again(variables)}"]
    text = "\n".join(map(one_line, lines))
    return f"{text}\n\n{reboots.summary(due, variables)}" if due else text, stopped


def _note(name: str, outcome: Outcome | None, jobs: Mapping[str, Any] | None, needs_reboot: bool) -> str | None:
    if outcome and outcome["done"]:
        return None if outcome["fit"] else "No worse than before, but not fit. See the report."
    chosen = Store().get(targets.CHOSEN, name)
    if not chosen:
        return f"Not touched. {targets.NO_GPU}" if chosen is False else "Left out. It gave no answer. Run again for it."
    if jobs is None:
        return "Not touched."
    if not jobs.get("idle"):
        why = "It was not reached." if jobs.get("unreachable") else str(jobs.get("msg"))[:300]
        return f"Left out. {why} Run again for it."
    if needs_reboot:
        return "Changed, and not proven until it has rebooted."
    return "It left the run during its turn. See the error further up."
