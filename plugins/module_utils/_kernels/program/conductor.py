"""The order of the steps. Every outcome is sent out at once, so that a run that is cut short still reports."""

from __future__ import annotations

import itertools
import re
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from . import choice, links, memory, products
from .device import Device, first_use, survey
from .keeper import Emit
from .workers import Outcome, Worker, collect, dismiss

SUSPECT = 0.9  # of the node's median: such a figure is measured again
MOST_LOST_PAIRS = 2  # each costs a step's whole time


class Conductor:
    def __init__(self, plan: Mapping[str, Any], deadline: float, emit: Emit) -> None:
        self.plan, self.deadline, self.emit = plan, deadline, emit
        self.hired: list[Worker] = []
        self.crew: dict[Device, Worker] = {}  # the devices still in the run
        # Where the ranks of each try at the all-reduce meet: files with no name, which every worker inherits.
        self.stores = [tempfile.TemporaryFile(), tempfile.TemporaryFile()]  # noqa: SIM115

    def run(self) -> None:
        try:
            self._open()
            if self.crew:
                self._alone()
                self._burn_in()
                self._together()
        finally:
            dismiss(self.hired)

    def _hire(self) -> Worker:
        self.hired.append(Worker(self.deadline))
        return self.hired[-1]

    def _ask(self, worker: Worker, function: Callable[..., Any], *arguments: Any) -> Outcome:
        worker.start(function, *arguments)
        return dict(collect([worker], self.plan["step_seconds"], self.deadline))[worker]

    def _each(self, step: str, function: Callable[..., Any], *arguments: Any) -> dict[Device, Any]:
        """Run a step on all devices at once."""
        if step not in self.plan["steps"]:
            return {}
        for device, worker in self.crew.items():
            worker.start(function, device, *arguments)
        return self._gather(step, list(self.crew))

    def _gather(self, step: str, devices: Sequence[Device], extra_seconds: float = 0, **more: Any) -> dict[Device, Any]:
        started, values = time.monotonic(), {}
        owners = {self.crew[device]: device for device in devices}
        for worker, outcome in collect(owners, self.plan["step_seconds"] + extra_seconds, self.deadline):
            device, took = owners[worker], time.monotonic() - started
            self.emit("step", step=step, key=device.key, ordinal=device.ordinal, seconds=took, **outcome, **more)
            if "value" in outcome:
                values[device] = outcome["value"]
            if not worker.alive:
                del self.crew[device]
        return values

    def _open(self) -> None:
        scout = self._hire()
        outcome = self._ask(scout, survey, [name for name in self.plan["devices"] if name.startswith("cpu")])
        self.emit("survey", **outcome)
        seen = outcome.get("value", {"devices": []})
        if "first_use" not in self.plan["steps"] or (self.plan["amd_gpus"] and not _all_amd(seen["devices"])):
            return
        for found in choice.chosen(seen["devices"], self.plan):
            if found["key"] not in self.plan["busy"] and choice.has_code(found["arch"], seen.get("archs", [])):
                self.crew[Device(**found)] = self._hire() if self.crew else scout
        opened = self._each("first_use", first_use)
        filled = {
            device.key
            for device, value in opened.items()
            if not self._is_apu(device) and choice.is_filled(device.total_bytes, value["free_bytes"])
        }
        for device in list(self.crew):
            if device.key in filled:
                self.emit("filled", key=device.key)
            if device.key in filled or device not in opened:
                self.crew.pop(device).kill()

    def _is_apu(self, device: Device) -> bool:
        return choice.is_apu(device._asdict(), self.plan)

    def _alone(self) -> None:
        self._each("exact", products.exact)
        self._each("dense", products.dense)
        self._timed("speed", products.speed, "bf16_tflops")
        self._timed("copy", memory.bandwidth, "copy_gb_s")
        self._pattern()
        if "host" in self.plan["steps"]:
            for device in self._physical():  # in turn: GPUs share PCIe switches and the host's memory
                self.crew[device].start(links.host, device)
                self._gather("host", [device])

    def _timed(self, step: str, function: Callable[..., Any], figure: str) -> None:
        """Measure, and once more if a GPU looks slow. The better figure counts."""
        totals: dict[str, float] = {}
        for device, value in self._each(step, function).items():
            totals[device.key] = totals.get(device.key, 0) + value[figure]
        usual = SUSPECT * statistics.median(totals.values() or [0])
        if any(total < max(usual, self.plan["floors"][figure]) for total in totals.values()):
            self._each(step, function)

    def _pattern(self) -> None:
        if "pattern" not in self.plan["steps"]:
            return
        apus, available = sum(map(self._is_apu, self.crew)), _host_available()
        for device, worker in self.crew.items():
            worker.start(memory.pattern, device, choice.pattern_room(device._asdict(), self.plan, apus, available))
        self._gather("pattern", list(self.crew))

    def _burn_in(self) -> None:
        if "burn" not in self.plan["steps"]:
            return
        start, duration = time.monotonic(), self.plan["duration"]
        interval = max(duration / 120, min(5, duration / 6))
        for sample in itertools.count(1):
            seconds = min(interval, start + duration - time.monotonic())
            if seconds <= 0 or not self.crew:
                break
            for device, worker in self.crew.items():
                worker.start(products.burn, device, seconds, sample)
            time.sleep(seconds / 2)
            self.emit("sense", sample=sample, t_s=time.monotonic() - start)  # sensors are read under load
            self._gather("burn", list(self.crew), seconds, sample=sample)
        self._pattern()  # again, while the memory is hot

    def _physical(self) -> list[Device]:
        """One device for each GPU: its partitions share its links."""
        return [next(group) for _key, group in itertools.groupby(self.crew, lambda device: device.key)]

    def _together(self) -> None:
        devices = self._physical()
        if len(devices) < 2:
            return
        self.emit("together", keys=[device.key for device in devices])
        workers = [self.crew[device] for device in devices]
        if "all_reduce" in self.plan["steps"] and not self._all_reduce(devices, workers, {}):
            dismiss(self.hired)
            workers = [self._hire() for _each in devices]
            self._all_reduce(devices, workers, {"NCCL_P2P_DISABLE": "1"})
        if "peer" in self.plan["steps"]:
            self._peers(devices, workers[0])

    def _all_reduce(self, devices: Sequence[Device], workers: Sequence[Worker], env: dict[str, str]) -> bool:
        size = min(1 << 30, *(device.total_bytes // 16 for device in devices))
        store = f"/proc/self/fd/{self.stores[bool(env)].fileno()}"
        for rank, (device, worker) in enumerate(zip(devices, workers)):
            worker.start(links.all_reduce, device, rank, len(devices), size, store, env)
        outcomes = dict(collect(workers, self.plan["step_seconds"], self.deadline, together=True))
        ranks = {device.key: outcomes[worker] for device, worker in zip(devices, workers)}
        self.emit("all_reduce", size_bytes=size, peer_to_peer=not env, ranks=ranks)
        return all("value" in outcome and not outcome["value"]["wrong_words"] for outcome in outcomes.values())

    def _peers(self, devices: Sequence[Device], worker: Worker) -> None:
        """Every pair, both ways, one at a time so that no copy slows another."""
        lost = 0
        for source, target in itertools.permutations(devices, 2):
            if lost >= MOST_LOST_PAIRS or time.monotonic() > self.deadline:
                break
            worker = worker if worker.alive else self._hire()
            outcome = self._ask(worker, links.peer, source, target)
            self.emit("peer", source=source.key, target=target.key, **outcome)
            lost += not worker.alive


def _all_amd(devices: Sequence[Mapping[str, Any]]) -> bool:
    return all(device["arch"].startswith("gfx") for device in devices)


def _host_available() -> int:
    with open("/proc/meminfo", encoding="ascii") as stream:
        return int(re.findall(r"MemAvailable:\s*(\d+)", stream.read())[0]) << 10
