"""All that differs between ROCm, CUDA and the CPU."""

from __future__ import annotations

import ctypes
import re
import statistics
import time
from typing import Any, Callable, NamedTuple

import torch

CPU_BYTES = 4 << 20  # sizes follow a device's memory, so this keeps a run on the CPU small


class Device(NamedTuple):
    ordinal: int  # torch's number for it
    key: str  # the bus address, which the partitions of a GPU share; or cpu:N
    name: str
    arch: str  # gfx942, sm_90 or cpu
    total_bytes: int
    integrated: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.arch != "cpu"

    def select(self) -> torch.device:
        if not self.is_gpu:
            torch.set_num_threads(1)
            return torch.device("cpu")
        torch.cuda.set_device(self.ordinal)
        return torch.device("cuda", self.ordinal)

    def free_bytes(self) -> int:
        if not self.is_gpu:
            return self.total_bytes
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info(self.ordinal)[0])

    def fp8(self) -> str | None:
        """The name of the FP8 type that the matrix units multiply."""
        if self.arch.startswith("gfx94"):
            return "float8_e4m3fnuz"
        modern = self.arch.startswith("sm_") and int(self.arch[3:]) >= 89
        return "float8_e4m3fn" if modern or self.arch.startswith(("gfx95", "gfx12")) else None

    def seconds(self, work: Callable[[], Any], warm_up: int, repeats: int) -> float:
        """The median time of ``work``, by the device's own clock."""
        for _each in range(warm_up):
            work()
        if not self.is_gpu:
            return statistics.median(_wall_time(work) for _each in range(repeats))
        marks = [torch.cuda.Event(enable_timing=True) for _each in range(repeats + 1)]
        marks[0].record()
        for mark in marks[1:]:
            work()
            mark.record()
        marks[-1].synchronize()
        return float(statistics.median(start.elapsed_time(end) for start, end in zip(marks, marks[1:]))) / 1e3


def _wall_time(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def survey(cpus: list[str]) -> dict[str, Any]:
    """What torch sees. This puts no load on any GPU."""
    if cpus:
        return {"devices": [Device(n, key, "CPU", "cpu", CPU_BYTES)._asdict() for n, key in enumerate(cpus)]}
    try:
        torch.cuda.init()  # before counting, or torch would load the vendor's management library to count
    except (AssertionError, RuntimeError) as error:
        return {"devices": [], "why_none": str(error).strip().partition("\n")[0][:300]}
    devices = [_describe(ordinal)._asdict() for ordinal in range(torch.cuda.device_count())]
    return {"devices": devices, "archs": torch.cuda.get_arch_list()}


def _describe(ordinal: int) -> Device:
    found = torch.cuda.get_device_properties(ordinal)
    arch = found.gcnArchName.split(":")[0] if torch.version.hip else f"sm_{found.major}{found.minor}"
    if hasattr(found, "pci_bus_id"):
        key = f"{found.pci_domain_id:04x}:{found.pci_bus_id:02x}:{found.pci_device_id:02x}.0"
    else:
        key = address_from_runtime(ordinal)
    return Device(ordinal, key, found.name, arch, found.total_memory, bool(found.is_integrated))


def address_from_runtime(ordinal: int) -> str:
    """The bus address, for releases of torch that do not give it, from the runtime that torch has loaded."""
    library, prefix = ("libamdhip64", "hip") if torch.version.hip else ("libcudart", "cuda")
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        path = re.findall(rf"/.*/{library}[^/\n]*$", maps.read(), re.MULTILINE)[0]
    text = ctypes.create_string_buffer(32)
    if getattr(ctypes.CDLL(path), f"{prefix}DeviceGetPCIBusId")(text, len(text), ordinal):
        raise RuntimeError(f"The runtime gives no bus address for device {ordinal}.")
    return text.value.decode().lower().rpartition(".")[0] + ".0"  # a partition has its number in the function


def first_use(device: Device) -> dict[str, int]:
    """Run the smallest of kernels, and say how much memory is free."""
    torch.ones(1, device=device.select()).item()
    return {"free_bytes": device.free_bytes()}
