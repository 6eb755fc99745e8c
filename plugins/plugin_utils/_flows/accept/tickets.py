"""The provider's ticket for each node that fails the acceptance by its own fault. Set-up is never ticketed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils._base.errors import InputError
from ....module_utils._runner.report import Host
from ..._ledger import disk
from ..._ledger.identity import Index
from ..._ledger.records import Ledger, Machine
from ..._report import ticket
from . import output
from .row import FAIL

SHORT_OF_THE_GUIDE = ("memory", "gpus")  # rows whose figure no check of the gate holds to the guide's


def write(
    nodes: Mapping[str, dict[str, Any]], hosts: Mapping[str, Host], settings: Mapping[str, Any], place: Path, now: float
) -> None:
    """Write the tickets, and set ``ticket`` on each node that gets one."""
    failed = [name for name, node in nodes.items() if node["verdict"] == "failed"]
    for folder in {settings[name]["validate_history_dir"] for name in failed}:

        def change(ledger: Ledger, folder: str = folder) -> None:
            index = Index(ledger)
            for name in (name for name in failed if settings[name]["validate_history_dir"] == folder):
                if machine := index.named(name, settings[name]["__inventory"]):
                    nodes[name]["ticket"] = _write(machine, nodes[name], hosts[name], place, now)

        try:
            disk.update(folder, now, change)
        except InputError:  # the gate has said that the ledger cannot be written, and the provider needs no ledger
            change(disk.read(folder))


def _write(machine: Machine, node: Mapping[str, Any], host: Host, place: Path, now: float) -> str | None:
    own = [fault for fault in ticket.own_faults(machine, now) if fault["finding"]["action"] != "role"]
    subjects = [fault["finding"]["subject"] for fault in own]
    failed = [row for row in node["rows"] if row["status"] == FAIL and not row["signed"]]
    rows = [
        row for row in failed if _is_short(row, host) or any(each in subjects for _check, each in row["complaints"])
    ]
    if not own and not rows:
        return None
    why = (
        ["It fails these steps of AMD's acceptance guide:", *output.evidence(rows)]
        if rows
        else ["It fails our checks."]
    )
    bundle = node["bundle"] and str(place / node["bundle"])
    return Path(ticket.write(machine, own, host["facts"], why, str(place), bundle, now)).name


def _is_short(row: Mapping[str, Any], host: Host) -> bool:
    """With no driver, no GPU is usable, and that is set-up."""
    is_low = row["id"] in SHORT_OF_THE_GUIDE and any(figure["passed"] is False for figure in row["figures"])
    return is_low and bool(host["facts"]["driver"]["loaded"])
