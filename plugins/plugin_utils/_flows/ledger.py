"""The tasks that read or amend the ledger, and contact no node."""

import time
from collections.abc import Mapping
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._base.findings import Finding
from .._ledger import amend as amendments
from .._ledger import disk
from .._ledger.folder import place
from .._ledger.identity import Index
from .._ledger.records import Ledger
from .._report import grouping, intake
from .._report.summary import way_back_lines
from .._run import commands, inventory
from .._status import view
from . import notify
from .task import Task

EXAMPLE = """-l node03 -e ledger_action=clear -e 'ledger_reason="The riser was replaced."'"""


def _folder(task: Task) -> str:
    given = task.variable("validate_history_dir")
    return place(given and str(given))


def share(task: Task, folder: str) -> dict[str, Any]:
    """Make the ledger ready for what the nodes and the users' jobs hand in."""
    try:
        return {"changed": not task.check_mode and intake.prepare(folder)}
    except OSError as error:
        raise InputError(f"The ledger in {folder} could not be written: {error.strerror}. Run as its owner.") from None


def ways_back(task: Task, hosts: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Lines with the commands that close these hosts' open faults. ``hosts`` has their settings."""
    found: list[tuple[str, Finding]] = []
    for folder in {settings["validate_history_dir"] for settings in hosts.values()}:
        own = {name: each["__inventory"] for name, each in hosts.items() if each["validate_history_dir"] == folder}
        start = commands.starter(task.variables, own)
        found += view.findings_of(Index(disk.read(folder)), own, task.everyone, start, time.time())
    return way_back_lines(grouping.ways_back(found))


def amend(task: Task) -> dict[str, Any]:
    """Accept a change, or clear a record, for the hosts after -l."""
    given = task.of_playbook("ledger")
    action, reason = given["ledger_action"], (given["ledger_reason"] or "").strip()
    hosts = inventory.sources(task.inventory, task.hosts)
    needed = {"-l": task.variables.get("ansible_limit") and hosts, "ledger_action": action, "ledger_reason": reason}
    if missing := [name for name, value in needed.items() if not value]:
        raise InputError(f"Give {' and '.join(missing)}, as in {EXAMPLE}")
    folder, now = _folder(task), time.time()

    def change(ledger: Ledger) -> dict[str, str]:
        return amendments.apply(ledger, hosts, action, reason, now)

    unsaved = intake.catch_up(folder, now, save=not task.check_mode)
    done = change(unsaved.ledger if unsaved else disk.read(folder))
    if any(done.values()) and not task.check_mode:
        done = disk.update(folder, now, change)
        notify.tell(task, folder)
    lines = [f"{name}: {what or f'Nothing to {action}.'}" for name, what in done.items()]
    lines.append("A dry run: nothing was stored." if task.check_mode else "The next gate judges by this.")
    return {"changed": any(done.values()), "summary": "\n".join(lines)}
