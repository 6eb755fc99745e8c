"""The Node that each check of the quick level receives, and the suite of those checks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.findings import Finding, Fix, Suite, as_event, by_hand
from ..._catalog import host as catalog
from ..expectations import UNLIMITED
from ..facts import counters
from ..facts.holders import Holder
from ..facts.job import Job
from ..facts.node import Evidence, Facts, Wanted

START_UP_S = 600
DAY_S = 86400
ASK_HOST = by_hand("setup", "Ask the provider whether the host can show this to a virtual machine, or skip this check.")


class Node:
    def __init__(
        self,
        evidence: Evidence,
        wanted: Wanted,
        expect: Mapping[str, Any],
        history: Mapping[str, Any],
        events: list[dict[str, Any]] | None,
        blank: list[str],
    ) -> None:
        facts = evidence.facts
        if facts.job and facts.job.given:
            facts, expect, events = _as_the_job_sees(facts, facts.job, expect, events)
        self.evidence, self.facts, self.wanted, self.expect = evidence, facts, wanted, expect
        self.events = events  # None where the kernel log could not be read
        self.host, self.blank = facts.host, blank
        self.gpus = [gpu for gpu in facts.gpus if gpu.partitions]  # those that a job here can use
        self.missing = [gpu for gpu in facts.gpus if not gpu.partitions and not gpu.hidden]
        self.readable = [
            gpu for gpu in facts.gpus if gpu.driver == "amdgpu" and not gpu.hidden
        ]  # visible, with a driver
        self.fabric = [port for port in facts.rdma_ports if port.fabric]
        ours = ["/kfd/", *(gpu.bdf for gpu in facts.gpus)]
        self.driver_stalls = [question for question in facts.stalled if any(part in question for part in ours)]
        # On an Instinct node the driver takes minutes to start its GPUs, one after the other.
        self.is_starting = facts.driver.state == "coming" and (self.host.uptime_s or START_UP_S) < START_UP_S
        self.has_instinct = any(gpu.family == "instinct" for gpu in facts.gpus)
        self.bare_metal = not self.host.virtual_machine and not any(gpu.virtual for gpu in facts.gpus)
        self.fix_if_withheld: Fix | None = (
            None if self.bare_metal else ASK_HOST
        )  # the fix for a reading that is not there
        self.window_hours = expect.get("event_window_hours", catalog.EVENT_WINDOW_HOURS)
        values = counters.current(facts.gpus, facts.rdma_ports)
        if self.host.memory_errors is not None:
            values["host memory_errors"] = self.host.memory_errors
        self.booted_at = None if self.host.uptime_s is None else facts.taken_at - self.host.uptime_s
        earlier = counters.recall(history, self.host.boot_id, self.booted_at)
        self.earlier = {key: counter.value for key, counter in earlier.items()}
        self.counters = counters.track(values, earlier, facts.taken_at, self.window_hours * 3600)

    def is_recent(self, counter: str) -> bool:
        """Whether a counter may have changed inside the event window. True for its first reading."""
        found = self.counters.get(counter)
        return found is None or self.facts.taken_at - found.since < self.window_hours * 3600

    def counted(self, finding: Finding, name: str, counter: str, slack: int = 0) -> Finding:
        """The finding as an event, marked with the counter's value and the time of its last change."""
        found = self.counters.get(counter)
        if found is None:
            return as_event(finding, name)
        return as_event(finding, name, found.value, self.facts.taken_at - found.since, slack)

    def growth(self, counter: str) -> int:
        """How much a counter has grown inside the event window."""
        return self.counters[counter].growth if counter in self.counters and self.is_recent(counter) else 0

    def daily(self, counter: str) -> float:
        """A counter's average gain a day since boot, which needs no earlier run. 0 if it has not grown lately."""
        if counter not in self.counters or not self.is_recent(counter):
            return 0
        return self.counters[counter].value / max(1, (self.host.uptime_s or 0) / DAY_S)


def _as_the_job_sees(
    facts: Facts, job: Job, expect: Mapping[str, Any], events: list[dict[str, Any]] | None
) -> tuple[Facts, Mapping[str, Any], list[dict[str, Any]] | None]:
    """The facts, expectations and events, without other jobs' GPUs and the variable that picked this job's."""
    variables = {name: value for name, value in facts.variables.items() if name != job.variable or not job.honoured}
    others = {gpu.bdf for gpu in facts.gpus if gpu.hidden}
    if others and expect.get("gpus") == len(job.given):  # it states the job's count, not the node's
        expect = {key: value for key, value in expect.items() if key != "gpus"}
    return facts._replace(variables=variables), expect, events and [e for e in events if e["bdf"] not in others]


suite: Suite[Node] = Suite()
check = suite.check


def amount(size: float) -> str:
    """A number of bytes as text, such as ``1.5 GiB``."""
    if size == UNLIMITED:
        return "unlimited"
    unit = max((power for power in range(1, 5) if size >= 1024**power), default=0)
    return f"{round(size / 1024**unit, 1):g} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[unit]}"


def who(holder: Holder) -> str:
    details = [
        f"pid {holder.pid}",
        holder.user and f"user {holder.user}",
        holder.container and f"container {holder.container}",
        holder.slurm_job and f"Slurm job {holder.slurm_job}",
        amount(holder.vram_bytes),
    ]
    return f"{holder.name or 'a process'} ({', '.join(filter(None, details))})"
