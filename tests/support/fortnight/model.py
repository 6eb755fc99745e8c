"""The table "When a fault closes" of docs/ledger.md, written again as plainly as it can be."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.ledger import DAY

EVENTS = {"errors", "hang", "flap"}
NEED_A_REBOOT = {"errors", "hang"}
NEED_A_NEW_GPU = {"errors", "wrong"}
HARDWARE = {*EVENTS, "lost", "wrong"}
OF_THE_GPU = {"narrow", "wrong", "slow", "rvs", "errors", "hang", "lost"}
# The tests that must have run. "gpu" means that the level standard ran on the last GPU, where the faults are.
PROOF = {"narrow": "gpu read", "scratch": "read", "slow": "gpu", "wrong": "gpu", "rail": "fabric", "rvs": "rvs"}
PROOF.update(dict.fromkeys(["errors", "hang", "lost"], "gpu"), flap="all that are there")


@dataclass
class Fault:
    kind: str
    gpu: str | None  # its serial
    seen: dict = field(default_factory=dict)  # by boot: when, and an event's mark. Empty for a GPU's successor.
    held: str | None = None  # "repeat", or a ticket
    mended: bool = False
    closed: str | None = None

    @property
    def last(self):
        return max((at for at, _mark in self.seen.values()), default=0)


class Model:
    def __init__(self):
        self.faults = defaultdict(list)  # by machine
        self.gpu = {}  # by machine, the serial that it was last seen with
        self.waived = defaultdict(dict)  # by machine and kind, the last day, as its last run had it
        self.unreached, self.boot = set(), {}

    def open(self, machine):
        return [fault for fault in self.faults[machine] if not fault.closed]

    def blocking(self, machine, today):
        return [fault for fault in self.open(machine) if self.waived[machine].get(fault.kind, "") < today]

    def is_fit(self, machine, today):
        return machine not in self.unreached and not self.blocking(machine, today)

    def arrive(self, serials):
        """A GPU takes its faults with it, and its successor must pass the tests that it failed."""
        for machine, serial in serials.items():
            if self.gpu.get(machine) not in (None, serial):
                self._remove_gpu(machine, self.gpu[machine])
        for machine, serial in serials.items():
            for other in list(self.faults):
                if other != machine:
                    self._remove_gpu(other, serial)
                    self.gpu[other] = None if self.gpu.get(other) == serial else self.gpu.get(other)
                for fault in [each for each in self.faults[other] if each.gpu == serial]:
                    self.faults[other].remove(fault)
                    self.faults[machine].append(fault)
                    fault.closed = None if fault.closed == "gone" else fault.closed
            self.gpu[machine] = serial

    def _remove_gpu(self, machine, serial):
        own = [fault for fault in self.open(machine) if fault.gpu == serial]
        for fault in own:
            fault.closed = "gone"
            self.faults[machine].append(Fault(fault.kind, None))
        tickets = {fault.held for fault in own} - {None, "repeat"}
        for fault in self.open(machine):
            if fault.held in tickets and fault.kind not in NEED_A_NEW_GPU:
                fault.held, fault.mended = None, True

    def mark_mended(self, machine):
        for fault in self.open(machine):
            if not (fault.held and fault.kind in NEED_A_NEW_GPU and fault.gpu):
                fault.held, fault.mended = None, True
                self._end_event(machine, fault)

    def _end_event(self, machine, fault):
        fault.seen = {boot: (at, None) for boot, (at, _mark) in fault.seen.items()}
        if fault.kind == "flap":
            fault.seen.setdefault(self.boot[machine], (fault.last, None))

    def clear(self, machine):
        for fault in self.faults[machine]:
            if fault.closed in (None, "passed"):
                fault.closed = "cleared"
                if fault.kind == "flap":
                    self._end_event(machine, fault)

    def gate(self, machine, boot, found, ran, now, today):
        """Record a run. ``found`` has the time and the mark of each kind that fails, and ``ran`` the tests that ran."""
        waived = {kind for kind, until in self.waived[machine].items() if until >= today}
        shown = [self._record_sighting(machine, kind, boot, *sighting) for kind, sighting in found.items()]
        for fault in self.faults[machine]:
            if boot in fault.seen and fault.seen[boot][1] is None:  # only this reading can still show the old event
                fault.seen[boot] = fault.seen[boot][0], 0
        for fault in self.open(machine):
            if not any(fault is each for each in shown) and self._closes(fault, boot, found, ran, now, waived):
                fault.closed = "mended" if fault.mended else "passed"

    def _record_sighting(self, machine, kind, boot, at, mark):
        gpu = self.gpu[machine] if kind in OF_THE_GPU else None
        alike = [fault for fault in self.faults[machine] if fault.kind == kind and fault.gpu in (None, gpu)]
        for fault in alike if kind in EVENTS else ():
            if (fault.closed or fault.mended) and boot in fault.seen and fault.seen[boot][1] in (None, mark):
                fault.seen[boot] = fault.seen[boot][0], mark
                return None  # it is the old event
        fault = next((each for each in alike if not each.closed), None)
        if not fault:
            self.faults[machine].append(fault := Fault(kind, gpu))
        fault.seen[boot], fault.gpu, fault.mended = (at, mark), gpu, False
        return fault

    def _closes(self, fault, boot, found, ran, now, waived):
        if fault.held or PROOF[fault.kind] not in ran or (fault.kind in found and fault.kind not in EVENTS):
            return False
        if fault.kind in (*EVENTS, "lost") and {"wrong", "slow"} & set(found) - waived:
            return False
        if fault.kind not in EVENTS or boot not in fault.seen:
            return True
        return fault.kind not in NEED_A_REBOOT and (fault.mended or now - fault.last >= DAY)

    def hold_repeats(self, machine, now, today):
        def counts(fault):
            is_own = fault.gpu in (None, self.gpu[machine]) and fault.closed in (None, "passed") and not fault.mended
            is_waived = self.waived[machine].get(fault.kind, "") >= today
            return fault.kind in HARDWARE and is_own and not is_waived and fault.last > now - 7 * DAY

        recent = list(filter(counts, self.faults[machine]))
        boots = {boot for fault in recent for boot, (at, _mark) in fault.seen.items() if at > now - 7 * DAY}
        for fault in recent:
            times = sum(each.kind == fault.kind and each.gpu in (None, fault.gpu) for each in recent)
            if not fault.closed and max(len(boots), times) >= 2:
                fault.held = fault.held or "repeat"
