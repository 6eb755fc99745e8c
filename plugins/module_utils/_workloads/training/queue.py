"""A job that Slurm keeps as a batch job, so that it can be started again with no controller."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..._base import process
from ..._base.errors import InputError
from ..._base.hostlist import fold_hosts
from ..._system.changes import complaint

ANSWER_S = 60
PROGRAM, PLAN = "keeper.pyz", "keeper.json"  # in the job's work folder


def slurm(argv: Sequence[str], stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    result = process.run(argv, ANSWER_S, stdin=stdin.encode(), env=env)
    if result.rc != 0:
        raise InputError(f"Slurm refused: {complaint(result)}")
    return result.stdout


def only_on(names: Iterable[str]) -> list[str]:
    """The options that let Slurm choose among these nodes and no others."""
    others = set(slurm(["sinfo", "--all", "--noheader", "--Node", "--format=%N"]).split()).difference(names)
    return [f"--exclude={fold_hosts(sorted(others))}"] if others else []


def outside_any_job() -> list[str]:
    """A prefix for salloc or sbatch that unsets Slurm's variables, so that a surrounding job does not pass on its nodes
    and sizes.
    """
    return ["env", *(f"--unset={name}" for name in os.environ if name.startswith("SLURM") and name != "SLURM_CONF")]


def submit(batch: Mapping[str, Any], turn: Mapping[str, Any], secrets: Mapping[str, str], *more: str) -> str:
    """Queue an attempt, and return its job id. ``turn`` has its ``number``, its ``pool`` and the earlier ``attempts``.

    It is written into the script, which Slurm stores, so it survives the loss of any node.
    """
    exclusion = only_on(batch["names"][host] for host in turn["pool"])
    script = f"#!/bin/sh\nexec {shlex.join(batch['program'])} keep <<'END'\n{json.dumps(turn)}\nEND\n"
    argv = [*outside_any_job(), "sbatch", "--parsable", *batch["options"], *exclusion, *more]
    return slurm(argv, script, secrets).strip().partition(";")[0]


def state(record: Mapping[str, Any]) -> str | None:
    """The job's state in the queue: empty once it has left, and None if Slurm does not answer."""
    result = process.run(["squeue", "--noheader", "--format=%T, %R", f"--name={record['unique']}"], ANSWER_S)
    return result.stdout.strip().partition("\n")[0] if result.rc == 0 else None


def cancel(record: Mapping[str, Any], seconds: float) -> bool:
    """Cancel the job, and return whether it has left the queue.

    This repeats scancel, since an attempt may be queueing the next one.
    """

    def is_gone() -> bool:
        process.run(["scancel", f"--name={record['unique']}"], ANSWER_S)
        return state(record) == ""

    return process.poll(is_gone, seconds, 1)
