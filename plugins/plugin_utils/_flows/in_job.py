"""The gate's tasks inside a Slurm job, where one worker does a task for all hosts, in one job step."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from .._run import together
from .._run.store import SETTINGS, Stage, Store
from .task import Task

Work = Callable[..., dict[str, Any]]
FOR_ALL: Stage[bool] = Stage("for_all")  # by play
FIRST_SHARED: Stage[str] = Stage("first_shared")  # the id of the task in which the host first shared a step


class _MemberTask(Task):
    """One host's task inside a shared step. Each call passes its deadline to the step."""

    def __init__(self, member: together.Member) -> None:
        super().__init__(member.action, member.variables)
        self._member = member

    def _attempt(self, seconds: float, call: Work, *arguments: Any) -> dict[str, Any]:
        self._member.seconds = seconds
        return super()._attempt(seconds, call, *arguments)


def _batch(task: Task) -> list[together.Member]:
    return together.members(task._action, task.variables, task.variables["ansible_play_batch"])


def choose_way(task: Task) -> bool:
    """Whether all hosts can share a step. The play, which knows them all to be at a task, then runs it only once."""
    holds_all = len(_batch(task)) == len(task.variables["ansible_play_batch"])
    Store().put(FOR_ALL, task._action._task.get_play()._uuid, holds_all)
    return holds_all


def is_for_all(task: Task) -> bool:
    own = task._action._task
    return bool(own.run_once and Store().get(FOR_ALL, own.get_play()._uuid))


def for_all(task: Task, work: Work) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """For a task that runs once: each host's result, and the task's own, which tells of the hosts that failed."""
    members = _batch(task)
    if len(members) < len(task.variables["ansible_play_batch"]):
        raise InputError("The hosts can no longer share a job step. Check their connection, become and environment.")
    results, alike = _each(members, work), dict[str, list[str]]()
    for name, result in results.items():
        if result.get("failed") or result.get("unreachable"):
            alike.setdefault(result["msg"], []).append(name)
    said = "\n".join(f"{fold_hosts(names)}: {words}" for words, names in alike.items())
    return list(results.values()), {"failed": True, "msg": said} if said else {}


def shared(work: Work) -> Work:
    """For a task of the gate that each host runs. The first to come does it for all, and leaves them their results."""

    @functools.wraps(work)
    def share(task: Task, **arguments: Any) -> dict[str, Any]:
        if not together.is_possible(task._action):
            return work(task, **arguments)
        store, left = task.store("validate"), Stage[dict[str, Any]](f"left_by_{task.id}")
        with store.lock():
            if not store.has(left, task.host):
                # A run may also hold hosts that have been through the gate before, and are not at this task.
                own, batch = store.get(FIRST_SHARED, task.host), task.variables["ansible_play_batch"]
                hosts = [name for name in batch if store.has(SETTINGS, name) and store.get(FIRST_SHARED, name) == own]
                members = together.members(task._action, task.variables, (n for n in hosts if not store.has(left, n)))
                for name, result in _each(members, functools.partial(work, **arguments)).items():
                    store.put(left, name, result)
                    store.put(FIRST_SHARED, name, own or task.id)
        found = store.get(left, task.host)
        return work(task, **arguments) if found is None else found

    return share


def _each(members: list[together.Member], work: Work) -> dict[str, dict[str, Any]]:
    def as_task(member: together.Member) -> dict[str, Any]:
        try:
            return work(_MemberTask(member))
        except InputError as error:
            return {"failed": True, "msg": str(error)}

    return together.run(members, as_task)
