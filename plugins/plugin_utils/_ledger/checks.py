"""host.history: what a machine's record says of it now."""

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._base.findings import Finding, Suite, by_accepting, by_hand, fail, ok, unknown, warn
from ...module_utils._base.words import several
from ...module_utils._catalog.host import EVENT_WINDOW_HOURS
from .._gate.result import HostRun
from . import faults
from .records import DAY_S, Machine, boot_of, is_first_sight, when

MOST_REBOOTS = 3
WATCH = by_hand("node", "Tell the provider if it comes back.")
CRASHED = by_accepting(
    "node",
    "The reboot was planned",
    "Look for a panic or a loss of power in `journalctl -b -1 -k` and the BMC's log. If the reboot was planned:",
)


class Record(NamedTuple):
    run: HostRun
    machine: Machine

    @property
    def since(self) -> float:
        return self.run.at - self.run.settings["validate_history_days"] * DAY_S


# ``before`` runs before this run's faults are recorded, and ``after`` afterwards.
before: Suite[Record] = Suite()
after: Suite[Record] = Suite()


@after.check("host.history")
def no_earlier_fault(record: Record) -> Iterator[Finding]:
    """The [ledger](ledger.md) has no open fault from an earlier run. Each such fault fails.

    A hardware fault that has since passed its test warns for `validate_history_days` days.
    """
    machine, days = record.machine, several(record.run.settings["validate_history_days"], "day")
    still_open = faults.open_faults(machine)
    subjects = {fault["finding"]["subject"] for fault in still_open}
    closed = {f["finding"]["subject"]: f for f in faults.counted(machine, record.since) if f["closed"]}
    for subject, fault in closed.items():
        still_warns = faults.closed_by(fault) == "old" and boot_of(machine) in fault["seen"]
        if subject not in subjects and not still_warns:
            summary = f"On {when(faults.last_seen(fault))} it had a fault that no longer shows"
            yield warn(subject, f"{summary}: {fault['finding']['summary']}", fix=WATCH)
    if is_first_sight(machine, record.run.at):
        yield ok(None, "This machine is new to the ledger, so it has no history yet.")
    elif not still_open and not closed:
        yield ok(None, f"No fault is open, and no hardware fault is on record for the last {days}.")


@before.check("host.history")
def no_crash(record: Record) -> Iterator[Finding]:
    """An Instinct node has had no unexpected reboot, meaning one that no role or finding asked for.

    Such a reboot warns for the event window. Three within `validate_history_days` fail, but only on bare metal, since a
    virtual machine may be stopped every night.
    """
    run, boot = record.run, record.machine["boot"]
    window_s = 3600 * run.settings["rocm_expect"].get("event_window_hours", EVENT_WINDOW_HOURS)
    count = sum(at > record.since for at in record.machine["reboots"])
    is_virtual = run.facts["host"]["virtual_machine"] or any(gpu["virtual"] for gpu in run.facts["gpus"])
    if not run.facts["host"]["boot_id"] or not boot:
        yield unknown("boot", "Its boot id could not be read, so a reboot would not be noticed.")
        return
    summary = f"It rebooted unexpectedly on {when(boot['began'])}."
    if count > 1:
        summary = f"It has rebooted unexpectedly {count} times since {when(record.since)}."
    if count >= MOST_REBOOTS and not is_virtual:
        yield fail("boot", summary, fix=CRASHED, observed=count, expected=MOST_REBOOTS - 1)
    elif count and boot["unasked"] and run.at - boot["unasked"] < window_s:
        yield warn("boot", summary, fix=CRASHED)
