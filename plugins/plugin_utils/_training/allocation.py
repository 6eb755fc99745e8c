"""Allocate whole nodes from Slurm for the gate. They are released when ansible-playbook ends, for any reason."""

import math
import re
import signal
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._base import process, signals
from ...module_utils._base.errors import InputError
from ...module_utils._base.words import one_line
from ...module_utils._scheduler.scontrol import Node
from ...module_utils._workloads.training import queue
from ...module_utils._workloads.training.survey import OUT_OF_SERVICE
from .._gate.request import burn_in_seconds

QUICK_MINUTES, STANDARD_MINUTES = 15, 60
READY_S = 600  # once they are granted, for the nodes' prologs and for any that must be powered on
# Options of the job that salloc does not have, or that say when the job is to run and who is told.
NOT_FOR_THE_GATE = (
    r"-[beHioWd].*|--(error|export|input|open-mode|output|propagate|test-only|wait"
    r"|begin|deadline|dependency|hold|signal|mail-type|mail-user)(=.*)?"
)
# salloc gives the nodes back when this ends. With --no-shell they would outlast a controller that is killed.
HOLD = 'echo "gpuops holds $SLURM_JOB_ID."; exec tail --pid="$0" -f /dev/null'


def candidates(hosts: Iterable[str], known: Mapping[str, Node]) -> tuple[dict[str, Node], dict[str, str]]:
    """The hosts that Slurm could give, and why it cannot give the others."""
    found, left_out = {}, {}
    for host in hosts:
        node = known.get(host) or known.get(host.partition(".")[0])
        if not node:
            left_out[host] = "Slurm has no such node. Give the host its NodeName in the inventory."
        elif state := next((state for state in node.states if state.startswith(OUT_OF_SERVICE)), None):
            left_out[host] = f"Slurm has it as {state}. See `sinfo -R`."
        else:
            found[host] = node
    return found, left_out


def options(settings: Mapping[str, Any], nodes: Collection[Node]) -> list[str]:
    """The options of salloc.

    They ask for the job's nodes and, if free, spares: one in case a node fails the gate, and one for each restart.
    """
    least = settings["train_nodes"]
    most = min(len(nodes), least + 1 + settings["train_restarts"]) if least else len(nodes)
    gpus = min((sum(node.gpus.values()) for node in nodes if node.gpus), default=0)
    level = settings["rocm_level"]
    burn_in = math.ceil(sum(burn_in_seconds(settings)) / 60)
    minutes = QUICK_MINUTES if level == "quick" else STANDARD_MINUTES
    # With --ntasks-per-node, Slurm would give the fewest nodes of the range.
    return [
        *([f"--gres=gpu:{gpus}"] if gpus else []), "--exclusive", "--mem=0",
        *_for_the_gate(settings["train_slurm_args"]),
        f"--nodes={least or 1}-{most}", f"--time={minutes + burn_in}", f"--time-min={QUICK_MINUTES + burn_in}",
        f"--job-name={settings['train_name']}-gate", "--no-kill", "--kill-command",
        f"--immediate={settings['train_patience']}",
    ]  # fmt: skip


def _for_the_gate(words: Iterable[str]) -> list[str]:
    kept, applies = [], True
    for word in words:
        if word.startswith("-"):  # any other word is the value of the option before it
            applies = not re.fullmatch(NOT_FOR_THE_GATE, word)
        if applies:
            kept.append(word)
    return kept


def take(asked: Iterable[str], patience: int, owner: int) -> str:
    """Allocate the nodes, and return the Slurm job's id.

    It lasts until ``release``, or until the process ``owner`` ends.
    """
    argv = [*queue.outside_any_job(), "salloc", *asked, "/bin/sh", "-c", HOLD, str(owner)]
    with tempfile.NamedTemporaryFile() as output:
        salloc = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

        def said() -> str:
            return Path(output.name).read_text(errors="replace")

        def job() -> str | None:
            found = re.search(r"gpuops holds (\d+)\.", said())
            return found[1] if found else None

        process.poll(lambda: job() or salloc.poll() is not None, patience + READY_S, 0.1)
        if number := job():
            return number
        signals.to_child(salloc.pid, signal.SIGHUP)  # salloc then releases its allocation, or its request
        words = one_line(said().strip())[-600:] or "nothing"
        raise InputError(
            f"Nothing was started: Slurm gave no nodes for the gate. It said: {words}\n"
            f"If they are busy, raise train_patience, which is {patience} s. Otherwise correct train_slurm_args or -l."
        )


def release(job: str) -> None:
    process.run(["scancel", job], queue.ANSWER_S)
