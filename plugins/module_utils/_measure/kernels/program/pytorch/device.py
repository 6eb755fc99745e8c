"""All that differs between ROCm, CUDA and the CPU."""

from __future__ import annotations

import ctypes
import re
import statistics
import time
from collections.abc import Mapping
from typing import Any, Callable

import torch

from ..device import Device, Loop, key_of

CPU_BYTES = 4 << 20  # sizes follow a device's memory, so this keeps a run on the CPU small


def select(device: Device) -> torch.device:
    if not device.is_gpu:
        torch.set_num_threads(1)
        return torch.device("cpu")
    torch.cuda.set_device(device.ordinal)
    return torch.device("cuda", device.ordinal)


def free_bytes(device: Device) -> int:
    if not device.is_gpu:
        return device.total_bytes
    torch.cuda.empty_cache()
    return int(torch.cuda.mem_get_info(device.ordinal)[0])


def seconds_of(device: Device, work: Callable[[], Any], loop: Loop) -> float:
    """The median time of ``work``, by the device's own clock."""
    for _each in range(loop.warm_up):
        work()
    if not device.is_gpu:
        return statistics.median(_wall_time(work) for _each in range(loop.repeats))
    marks = [torch.cuda.Event(enable_timing=True) for _each in range(loop.repeats + 1)]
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


def survey(plan: Mapping[str, Any]) -> dict[str, Any]:
    """What torch sees. This puts no load on any GPU."""
    if cpus := [name for name in plan["devices"] if name.startswith("cpu")]:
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
    return key_of(text.value.decode())


def first_use(device: Device, with_blas: bool, _with_rccl: bool) -> dict[str, int]:
    """Run the smallest of kernels, and say how much memory is free. Loading the BLAS is most of a cold start."""
    one = torch.ones((1, 1), device=select(device))
    one.item()
    free = free_bytes(device)
    if with_blas:
        square = one.to(torch.bfloat16).repeat(64, 64)
        torch.mm(square, square)[0, 0].item()
    return {"free_bytes": free}
