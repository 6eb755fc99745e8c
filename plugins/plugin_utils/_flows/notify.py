"""Run validate_notify for each change of verdict that it has not yet received, whichever run found it."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Callable

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._runner.report import stamp
from ...module_utils._scheduler.hold import holder, is_dead
from .._ledger import disk
from .._ledger.identity import Index
from .._ledger.records import DAY_S, Change, Ledger, Machine
from .._run import inventory, site_command

if TYPE_CHECKING:
    from .task import Task

COMMAND_S = 60


def tell(task: Task, folder: str) -> None:
    if (command := task.variable("validate_notify")) and not task.check_mode:
        run(folder, str(command), inventory.sources(task.inventory, task.everyone), task.warn)


def run(folder: str, command: str, hosts: Mapping[str, str], warn: Callable[[str], object]) -> None:
    """A command that fails, or is cut off, gets the same changes from the next run."""
    try:
        trouble = disk.may_write(folder) and send(folder, command, hosts, time.time())
    except InputError as error:
        trouble = str(error)
    if trouble:
        warn(f"Nobody was notified, and the next run tries again. {trouble}")


def send(folder: str, command: str, hosts: Mapping[str, str], now: float) -> str | None:
    """Why the command failed, if it did. ``hosts`` gives each one's inventory; with none, all machines count."""

    def machines(ledger: Ledger) -> dict[str, Machine]:
        index = Index(ledger)
        named = {name: index.named(name, source) for name, source in hosts.items()}
        found = named if hosts else {each["name"]: each for each in ledger["machines"].values()}
        return {name: machine for name, machine in found.items() if machine}

    def news(ledger: Ledger) -> dict[str, list[Change]]:
        if ledger["teller"] and not is_dead(ledger["teller"]):
            return {}
        return {name: own for name, machine in machines(ledger).items() if (own := _news(machine, now))}

    def claim(ledger: Ledger) -> dict[str, list[Change]]:
        if found := news(ledger):
            ledger["teller"] = holder("notify", os.getpid(), COMMAND_S)
        return found

    def release(ledger: Ledger) -> None:
        ledger["teller"] = None
        for name, machine in machines(ledger).items() if not trouble else ():
            if name in told and told[name][-1] in machine["untold"]:
                del machine["untold"][: machine["untold"].index(told[name][-1]) + 1]

    told = disk.update(folder, now, claim) if news(disk.read(folder)) else {}
    if not told:
        return None
    trouble = site_command.run("validate_notify", command, COMMAND_S, stdin=json.dumps(_message(told)).encode())
    disk.update(folder, now, release)
    return trouble


def _news(machine: Machine, now: float) -> list[Change]:
    """When the command is first set, it is not told of old troubles that are over."""
    recent = [change for change in machine["untold"] if now - change["at"] < DAY_S]
    return recent or [change for change in machine["untold"][-1:] if change["state"] == "unfit"]


def _message(told: Mapping[str, list[Change]]) -> dict[str, Any]:
    parts = []
    for state, words in (("unfit", "unfit"), ("fit", "fit again")):
        if names := [name for name, own in told.items() if own[-1]["state"] == state]:
            parts.append(f"{fold_hosts(names)} {'are' if names[1:] else 'is'} {words}")
    changes = [{"host": name, **change, "at": stamp(change["at"])} for name, own in told.items() for change in own]
    return {
        "format": files.FORMAT,
        "summary": "; ".join(parts),
        "changes": sorted(changes, key=lambda each: each["at"]),
    }
