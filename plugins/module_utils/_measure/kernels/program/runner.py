"""The order of the steps. Every outcome is sent out at once, so that a run that is cut short still reports."""

from __future__ import annotations

import itertools
import os
import re
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, Callable

from . import choice
from .device import Device
from .native import compiler, libraries
from .native.sweep.source import KERNELS as SWEEP_KERNELS
from .supervisor import Emit
from .workers import Outcome, Worker, collect, stop_all

REMEASURE_BELOW = 0.9  # of the node's median: such a figure is measured again
BLAS_STEPS = {"dense", "speed", "burn"}
MAX_LOST_PAIRS = 2  # each costs a step's whole time
# An all-reduce within a node must not depend on its fabric, or on the settings for that.
LOCAL_ONLY = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


class Runner:
    def __init__(self, steps: ModuleType, plan: Mapping[str, Any], deadline: float, emit: Emit) -> None:
        self.steps, self.plan, self.deadline, self.emit = steps, plan, deadline, emit
        self.spawned: list[Worker] = []
        self.active: dict[Device, Worker] = {}  # the devices still in the run
        self.sweep_builders: dict[str, dict[str, Worker]] = {}  # by target and kernel, like sweep_code
        self.sweep_code: dict[str, dict[str, bytes]] = {}
        # Where the ranks of each try at the all-reduce meet: files with no name, which every worker inherits.
        self.stores = [tempfile.TemporaryFile() for _each in range(4)]  # noqa: SIM115

    def run(self) -> None:
        try:
            self._open()
            if self.active:
                self._single_gpu_steps()
                self._burn_in()
                self._multi_gpu_steps()
        finally:
            stop_all(self.spawned)

    def _spawn(self) -> Worker:
        self.spawned.append(Worker(self.deadline))
        return self.spawned[-1]

    def _answer(self, worker: Worker, starting: bool = False) -> Outcome:
        return dict(collect([worker], self.plan["step_seconds"], self.deadline, starting=starting))[worker]

    def _each(self, step: str, function: Callable[..., Any], *arguments: Any) -> dict[Device, Any]:
        """Run a step on all devices at once."""
        if step not in self.plan["steps"]:
            return {}
        for device, worker in self.active.items():
            worker.start(function, device, *arguments)
        return self._gather(step, list(self.active))

    def _gather(self, step: str, devices: Sequence[Device], extra_seconds: float = 0, **more: Any) -> dict[Device, Any]:
        started, values = time.monotonic(), {}
        owners = {self.active[device]: device for device in devices}
        limit = self.plan["step_seconds"] + extra_seconds
        for worker, outcome in collect(owners, limit, self.deadline, starting=step == "first_use"):
            device, took = owners[worker], time.monotonic() - started
            self.emit("step", step=step, key=device.key, ordinal=device.ordinal, seconds=took, **outcome, **more)
            if "value" in outcome:
                values[device] = outcome["value"]
            if not worker.alive:
                del self.active[device]
        return values

    def _open(self) -> None:
        first_worker, builder = self._spawn(), None
        first_worker.start(self.steps.survey, self.plan)
        if self.plan["backend"] == "native" and "first_use" in self.plan["steps"]:
            builder = self._spawn()
            builder.start(compiler.load, libraries.platform(bool(self.plan["amd_gpus"])))
        outcome = self._answer(first_worker, starting=True)
        self.emit("survey", **outcome)
        seen = outcome.get("value", {"devices": []})
        if "first_use" not in self.plan["steps"] or (self.plan["amd_gpus"] and not _all_amd(seen["devices"])):
            return
        for found in choice.chosen(seen["devices"], self.plan):
            if found["key"] not in self.plan["busy"] and choice.has_code(found["arch"], seen.get("archs", [])):
                device = Device(**found)._replace(integrated=choice.is_apu(found, self.plan), seed=self.plan["seed"])
                self.active[device] = self._spawn() if self.active else first_worker
        with_rccl = choice.needs_rccl(self.plan) and len(self._physical()) > 1
        for device, worker in self.active.items():
            worker.start(self.steps.first_use, device, not BLAS_STEPS.isdisjoint(self.plan["steps"]), with_rccl)
        for arch in {device.arch for device in self.active} if "sweep" in self.plan["steps"] else ():
            self.sweep_builders[arch] = {kernel: self._spawn() for kernel in SWEEP_KERNELS}
            for kernel, each in self.sweep_builders[arch].items():
                each.start(compiler.build_sweep, arch, kernel)  # it has until all other steps on one GPU have ended
        if builder:
            self._compile(builder)
        opened = self._gather("first_use", list(self.active))
        occupied = {
            device.key
            for device, value in opened.items()
            if not device.integrated and choice.is_occupied(device.total_bytes, value["free_bytes"])
        }
        for device in list(self.active):
            if device.key in occupied:
                self.emit("occupied", key=device.key)
            if device.key in occupied or device not in opened:
                self.active.pop(device).kill()

    def _compile(self, builder: Worker) -> None:
        """Give each device its compiled kernels. A device whose kernels do not compile leaves the run."""
        self._answer(builder, starting=True)  # a library that does not load says so again below
        code = {}
        for arch in sorted({device.arch for device in self.active}):
            builder = builder if builder.alive else self._spawn()
            builder.start(compiler.build, arch)
            outcome = self._answer(builder, starting=True)
            code[arch] = outcome.pop("value", None)
            self.emit("compile", arch=arch, **outcome)
        builder.kill()
        self.active = {
            device._replace(code=code[device.arch]): w for device, w in self.active.items() if code[device.arch]
        }

    def _single_gpu_steps(self) -> None:
        self._each("exact", self.steps.exact)
        self._each("dense", self.steps.dense)
        self._timed("speed", self.steps.speed, "bf16_tflops")
        self._timed("copy", self.steps.bandwidth, "copy_gb_s")
        self._pattern()
        if "host" in self.plan["steps"]:
            for device in self._physical():  # in turn: GPUs share PCIe switches and the host's memory
                self.active[device].start(_timed_copy, self.plan["floors"]["host_gb_s"], self.steps.host, device)
                self._gather("host", [device])
        self._await_sweep_code()
        self._sweep(self.plan["sweep_seconds"])

    def _await_sweep_code(self) -> None:
        for arch, builders in self.sweep_builders.items():
            outcomes = dict(collect(builders.values(), self.plan["step_seconds"], self.deadline, starting=True))
            failed = [outcome["detail"] for outcome in outcomes.values() if "value" not in outcome]
            if not failed:
                self.sweep_code[arch] = {kernel: outcomes[each]["value"] for kernel, each in builders.items()}
                continue
            unable = {"trouble": "unable", "detail": f"it was not compiled: {failed[0]}"}
            for device in (device for device in self.active if device.arch == arch):
                self.emit("step", step="sweep", key=device.key, ordinal=device.ordinal, seconds=0, **unable)

    def _sweep(self, seconds: float = 0, sample: int = 0) -> None:
        devices = [device for device in self.active if device.arch in self.sweep_code]
        for device in devices:
            self.active[device].start(self.steps.sweep, device, self.sweep_code[device.arch], seconds, sample)
        self._gather("sweep", devices, seconds, sample=sample)

    def _timed(self, step: str, function: Callable[..., Any], figure: str) -> None:
        """Measure, and once more if a GPU looks slow. The better figure counts."""
        totals: dict[str, float] = {}
        for device, value in self._each(step, function).items():
            totals[device.key] = totals.get(device.key, 0) + value[figure]
        usual = REMEASURE_BELOW * statistics.median(totals.values() or [0])
        if any(total < max(usual, self.plan["floors"][figure]) for total in totals.values()):
            self._each(step, function)

    def _pattern(self) -> None:
        if "pattern" not in self.plan["steps"]:
            return
        apus, available = sum(device.integrated for device in self.active), _host_available()
        for device, worker in self.active.items():
            worker.start(self.steps.pattern, device, choice.pattern_room(device._asdict(), self.plan, apus, available))
        self._gather("pattern", list(self.active))

    def _burn_in(self) -> None:
        if "burn" not in self.plan["steps"]:
            return
        start, duration = time.monotonic(), self.plan["duration"]
        interval = max(duration / 120, min(5, duration / 6))
        for sample in itertools.count(1):
            seconds = min(interval, start + duration - time.monotonic())
            if seconds <= 0 or not self.active:
                break
            for device, worker in self.active.items():
                worker.start(self.steps.burn, device, seconds, sample)
            time.sleep(seconds / 2)
            self.emit("sense", sample=sample, t_s=time.monotonic() - start)  # sensors are read under load
            if not self._gather("burn", list(self.active), seconds, sample=sample):
                break
            self._sweep(sample=sample)
        self._pattern()  # again, while the memory is hot

    def _physical(self) -> list[Device]:
        """One device for each GPU: its partitions share its links."""
        return [next(group) for _key, group in itertools.groupby(self.active, lambda device: device.key)]

    def _multi_gpu_steps(self) -> None:
        devices = self._physical()
        if len(devices) < 2:
            return
        self.emit("together", keys=[device.key for device in devices])
        workers = [self.active[device] for device in devices]
        if "all_reduce" in self.plan["steps"] and not _is_right(first := self._all_reduce(devices, workers, {})):
            for variables in _workarounds(devices[0], first):
                stop_all(self.spawned)
                workers = [self._spawn() for _each in devices]
                if _is_right(self._all_reduce(devices, workers, variables)):
                    break
        if "peer" in self.plan["steps"]:
            self._peers(devices, workers[0])

    def _all_reduce(self, devices: Sequence[Device], workers: Sequence[Worker], env: dict[str, str]) -> list[Outcome]:
        size = min(device.reduce_bytes for device in devices)
        self.stores.append(self.stores.pop(0))
        store = f"/proc/self/fd/{self.stores[-1].fileno()}"
        for rank, (device, worker) in enumerate(zip(devices, workers)):
            worker.start(
                _with_env, {**LOCAL_ONLY, **env}, self.steps.all_reduce, device, rank, len(devices), size, store
            )
        outcomes = dict(collect(workers, self.plan["step_seconds"], self.deadline, together=True))
        ranks = {device.key: outcomes[worker] for device, worker in zip(devices, workers)}
        self.emit("all_reduce", size_bytes=size, variables=env, ranks=ranks)
        return list(outcomes.values())

    def _peers(self, devices: Sequence[Device], worker: Worker) -> None:
        """Every pair, both ways, one at a time so that no copy slows another."""
        lost = 0
        for source, target in itertools.permutations(devices, 2):
            if lost >= MAX_LOST_PAIRS or time.monotonic() > self.deadline:
                break
            worker = worker if worker.alive else self._spawn()
            worker.start(_timed_copy, self.plan["floors"]["peer_gb_s"], self.steps.peer, source, target)
            outcome = self._answer(worker)
            self.emit("peer", source=source.key, target=target.key, **outcome)
            if not worker.alive:
                lost += 1


def _with_env(env: Mapping[str, str], function: Callable[..., Any], *arguments: Any) -> Any:
    os.environ.update(env)
    return function(*arguments)


def _timed_copy(floor: float, function: Callable[..., dict[str, Any]], *devices: Device) -> dict[str, Any]:
    """Copy over a link, and once more if that was slow. The better figures count."""
    first = function(*devices)
    speeds = [name for name in first if name.endswith("gb_s")]
    if first["wrong_words"] or all(first[name] >= floor for name in speeds):
        return first
    second = function(*devices)
    return {**second, **{name: max(first[name], second[name]) for name in speeds}}


def _is_right(outcomes: Sequence[Outcome]) -> bool:
    return all("value" in outcome and not outcome["value"]["wrong_words"] for outcome in outcomes)


def _workarounds(device: Device, outcomes: Sequence[Outcome]) -> list[dict[str, str]]:
    """The settings under which to try a failed all-reduce again. Without peer-to-peer, RCCL needs no IPC either."""
    troubles = {outcome.get("trouble") for outcome in outcomes}
    if troubles - {"late"} == {"unable"}:
        return []
    ipc = device.is_amd and bool(troubles & {"error", "crashed"}) and os.environ.get(choice.LEGACY_IPC) != "0"
    simple = os.environ.get(choice.PROTOCOL, "").lower() != "simple"
    tries = ((choice.LEGACY_IPC, "0", ipc), (choice.PROTOCOL, "Simple", simple), (choice.NO_PEER_TO_PEER, "1", True))
    return [{name: value} for name, value, may_help in tries if may_help]


def _all_amd(devices: Sequence[Mapping[str, Any]]) -> bool:
    return all(device["arch"].startswith("gfx") for device in devices)


def _host_available() -> int:
    with open("/proc/meminfo", encoding="ascii") as stream:
        return int(re.findall(r"MemAvailable:\s*(\d+)", stream.read())[0]) << 10
