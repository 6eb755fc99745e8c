"""A job's tasks on a login node that has Slurm's commands, and no SSH to the nodes."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._scheduler.scontrol import Scontrol
from ...module_utils._workloads.training import queue
from .._run.actions import show
from .._run.paths import check_writable
from .._run.store import ALL_HOSTS, SETTINGS, Stage
from .._training import allocation, batch, hosts, login, placement, plan, shared
from . import gate
from .task import Task

MOST_ROUNDS = 3


class Held(TypedDict):
    job: str
    nodes: list[str]
    others: int  # how many more Slurm could have given
    probe: str  # a file that the nodes see if they share train_dir


HELD: Stage[Held] = Stage("held")
REJECTED: Stage[list[dict[str, str]]] = Stage("rejected")  # for each earlier allocation, the reasons by host


def recall(task: Task) -> None:
    if login.is_known(task.settings("train")):
        _do_without_ssh(task, hosts.gather(task.variables))


def fall_back(task: Task) -> dict[str, Any]:
    found = hosts.gather(task.variables, hosts.LOOK)
    if not login.is_needed(found):
        return {"look_again": False}
    show(f"training: SSH does not reach the nodes, so this run uses Slurm and {shared.place(found[0].settings)}")
    _do_without_ssh(task, found)
    return {"look_again": True}


def _do_without_ssh(task: Task, found: Sequence[hosts.Host]) -> None:
    store, folder = task.store("train"), shared.place(found[0].settings)
    for host in found:
        store.put(SETTINGS, host.name, {**host.settings, shared.FOLDER: folder})


def allocate(task: Task) -> Held:
    store, found = task.store("train"), hosts.gather(task.variables, hosts.LOOK)
    settings, slurm = found[0].settings, Scontrol()
    batch.refuse_node_options(settings)
    folder = Path(check_writable(settings[shared.FOLDER], "train_dir"))
    rejected = {name: why for each in store.get(REJECTED) or () for name, why in each.items()}
    nodes, left_out = allocation.candidates((host.name for host in found if host.name not in rejected), slurm.nodes())
    left_out.update(rejected)
    placement.require_enough(len(nodes), settings["train_nodes"], left_out)
    asked = [*allocation.options(settings, nodes.values()), *queue.only_on(node.name for node in nodes.values())]
    show(f"training: waiting up to {settings['train_patience']} s for Slurm to give nodes for the gate")
    job = allocation.take(asked, settings["train_patience"], os.getppid())  # a task runs in a child of the playbook
    try:
        given = slurm.job(job)
        names = [host for host, node in nodes.items() if node.name in given]
        held = Held(job=job, nodes=names, others=len(nodes) - len(names), probe=_new_probe(folder))
    except InputError:
        allocation.release(job)
        raise
    store.put(HELD, ALL_HOSTS, held)
    show(f"training: Slurm's job {job} holds {fold_hosts(names)} for the gate")
    for host in (host for host in found if host.name not in names):
        store.put(hosts.LOOK, host.name, login.left_out(host, left_out.get(host.name, login.NOT_GIVEN)))
    return held


def _new_probe(folder: Path) -> str:
    """Beside a train_dir that does not exist yet, so that a refusal leaves nothing behind."""
    nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
    try:
        with tempfile.NamedTemporaryFile(dir=nearest, prefix=".gpuops-", delete=False) as probe:
            return probe.name
    except OSError as error:
        raise InputError(f"{nearest} cannot be written: {error.strerror}. Make room, or set train_dir.") from None


def _held(task: Task) -> Held:
    if not (held := task.store("train").get(HELD)):
        raise InputError("This step follows an allocation. Use the role gpuops.rocm.train.")
    return held


def admit(task: Task) -> dict[str, Any]:
    """Choose the nodes to validate. If none can take the job, other nodes could not either, so refuse."""
    Path(_held(task)["probe"]).unlink(missing_ok=True)
    found = hosts.gather(task.variables, hosts.LOOK)
    left_out = placement.obstacles(found)
    able = [host for host in found if host.name not in left_out]
    if not able:
        placement.require_enough(0, found[0].settings["train_nodes"], left_out)
    for warning in plan.warnings_of_nodes(able):
        task.warn(warning)
    return {"validate": {host.name: plan.runtime(host) for host in able}}


def count(task: Task) -> dict[str, Any]:
    """``again`` says that too few are fit, and that other nodes may make up for them."""
    store, held, found = task.store("train"), _held(task), hosts.gather(task.variables, hosts.LOOK)
    fit, left_out = placement.choose(found, gate.outcome()["report"]["hosts"])
    earlier, missing = store.get(REJECTED) or [], (found[0].settings["train_nodes"] or 1) - len(fit)
    if not 0 < missing <= held["others"] or len(earlier) + 1 >= MOST_ROUNDS:
        return {"again": False}
    rejected = {name: why for name, why in left_out.items() if name in held["nodes"]}
    store.put(REJECTED, ALL_HOSTS, [*earlier, rejected])
    show("\n".join(["training: too few of these nodes can take the job", *placement.reasons(rejected)]))
    return {"again": True}


def release(task: Task) -> None:
    if held := task.store("train").get(HELD):
        Path(held["probe"]).unlink(missing_ok=True)
        allocation.release(held["job"])
