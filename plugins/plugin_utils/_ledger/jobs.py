"""Record a fault that only a job saw. The gate records its own findings."""

import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ...module_utils._base.findings import as_event, by_hand, fail
from . import disk, faults, incidents, proof, standing
from .identity import Index
from .records import Ledger, Machine, boot_of

CHECK = "job.fault"
LOOK = by_hand("node", "Read the job's log, and the node's kernel log and BMC.")


class Blamed(NamedTuple):
    host: str
    settings: Mapping[str, Any]  # from a preflight that names the role validate
    summary: str


def record(run: str, blamed: list[Blamed], at: float, hosts: Collection[str]) -> None:
    """Open a fault on each host, once for each ``run`` of a job, however often it is asked about.

    ``at`` is when the run ended, and ``hosts`` has all names of the inventory. It raises InputError if the ledger
    cannot be written.
    """
    now = time.time()

    def unrecorded(index: Index, folder: str) -> list[tuple[Blamed, Machine]]:
        own = (each for each in blamed if each.settings["validate_history_dir"] == folder)
        found = ((each, index.named(each.host, each.settings["__inventory"])) for each in own)
        return [(each, machine) for each, machine in found if machine and not _is_recorded(machine, run, at)]

    for folder in {each.settings["validate_history_dir"] for each in blamed}:

        def change(ledger: Ledger, folder: str = folder) -> None:
            index = Index(ledger)
            entering = unrecorded(index, folder)
            for each, machine in entering:
                finding = as_event({**fail(None, each.summary, fix=LOOK), "check": CHECK}, run, mark=0)
                source = faults.Source(faults.JOB, "quick", boot_of(machine), machine["moment"], at)
                fault = faults.new(machine, finding, source, [], now)
                fault["overrides"] = proof.overrides(fault, each.settings)
                faults.excuse(fault, each.host, each.settings, now)
                faults.enter(ledger, machine, fault)
            incidents.mark(index.members({each.settings["__inventory"] for each in blamed}, hosts).values())
            for each, machine in entering:
                faults.hold_repeats(machine, each.settings, now)
                standing.refresh(ledger, machine, now)

        if unrecorded(Index(disk.read(folder)), folder):
            disk.update(folder, now, change)


def _is_recorded(machine: Machine, run: str, at: float) -> bool:
    own = (fault for fault in machine["faults"] if fault["test"] == faults.JOB)
    return any(
        fault["finding"]["event"]["name"] == run or fault["first"] <= at <= faults.last_seen(fault) for fault in own
    )
