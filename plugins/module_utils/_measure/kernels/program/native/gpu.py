"""One open GPU: its memory, its kernels and its clock. All work goes to the default stream, in order."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import statistics
from collections.abc import Iterator, Mapping
from typing import Any, Callable

from ..choice import needs_rccl
from ..device import Device, Loop, key_of
from ..workers import UnableError
from . import api, libraries
from .api import CONSTANTS
from .source import THREADS

BLOCKS_PER_UNIT = 32  # of a kernel that walks through memory


def preload_rccl() -> None:
    """Call this before hipInit. After it, RCCL takes 3 s to load in place of 30 ms (ROCm/rocm-systems#5767)."""
    with contextlib.suppress(UnableError, OSError):  # the all-reduce will say why
        api.load("rocm", "runtime")  # so that RCCL binds to this one
        api.load("rocm", "collectives")


def survey(plan: Mapping[str, Any]) -> dict[str, Any]:
    """What the runtime sees. This puts no load on any GPU."""
    if needs_rccl(plan):
        preload_rccl()
    runtime = api.load(libraries.platform(bool(plan["amd_gpus"])), "runtime")
    try:
        runtime.call("init", 0)
        count = runtime.get("count")
    except api.StatusError as error:
        return {"devices": [], "why_none": str(error)}
    number = runtime.get("version")
    if runtime.platform == "rocm":
        version = f"HIP {number // 10**7}.{number // 10**5 % 100}.{number % 10**5}"
    else:
        version = f"CUDA {number // 1000}.{number // 10 % 100}"
    return {"devices": [_describe(runtime, ordinal)._asdict() for ordinal in range(count)], "version": version}


def _describe(runtime: api.Library, ordinal: int) -> Device:
    def text(function: str) -> str:
        buffer = ctypes.create_string_buffer(256)
        runtime.call(function, buffer, len(buffer), ordinal)
        return buffer.value.decode(errors="replace")

    def attribute(name: str) -> int:
        return int(runtime.get("attribute", CONSTANTS[name], ordinal))

    if runtime.platform == "rocm":
        arch = runtime.get("properties", ordinal).gcnArchName.decode().partition(":")[0]
        integrated = attribute("hipDeviceAttributeIntegrated")
    else:
        major, minor = (attribute(f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        arch, integrated = f"sm_{major}{minor}", attribute("CU_DEVICE_ATTRIBUTE_INTEGRATED")
    total = runtime.get("total_bytes", ordinal)
    return Device(ordinal, key_of(text("address")), text("name"), arch, total, bool(integrated))


class Gpu:
    def __init__(self, platform: str, ordinal: int) -> None:
        self.platform, self.ordinal, self.runtime = platform, ordinal, api.load(platform, "runtime")
        self.runtime.call("init", 0)
        units = "hipDeviceAttributeMultiprocessorCount"
        if platform == "cuda":
            self.context, units = self.runtime.get("context", ordinal), "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT"
        self.units: int = self.runtime.get("attribute", CONSTANTS[units], ordinal)
        self.module: int | None = None
        self._marks: list[int] = []
        self._modules: dict[bytes, int] = {}

    @functools.cached_property
    def lds_bytes(self) -> int:
        """The most that one block can have."""
        name = "hipDeviceAttributeMaxSharedMemoryPerBlock"
        name = "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN" if self.platform == "cuda" else name
        return int(self.runtime.get("attribute", CONSTANTS[name], self.ordinal))

    def module_of(self, code: bytes) -> int:
        if code not in self._modules:
            self._modules[code] = self.runtime.get("load", code)
        return self._modules[code]

    def select(self) -> None:
        if self.platform == "rocm":
            self.runtime.call("set_device", self.ordinal)
        else:
            self.runtime.call("set_context", self.context)

    def reach(self, other: Gpu) -> bool:
        """Let this GPU write into the other's memory, if it can."""
        if not self.runtime.get("can_reach", self.ordinal, other.ordinal):
            return False
        try:
            if self.platform == "rocm":
                self.runtime.call("reach_device", other.ordinal, 0)
            else:
                self.runtime.call("reach_context", other.context, 0)
        except api.StatusError as error:
            if error.status != CONSTANTS["hipErrorPeerAccessAlreadyEnabled"]:
                raise
        return True

    def free_bytes(self) -> int:
        return int(self.runtime.get("memory", ctypes.c_size_t()))

    @contextlib.contextmanager
    def memory(self, size: int) -> Iterator[int]:
        address = self.runtime.get("allocate", size)
        try:
            yield address
        finally:
            with contextlib.suppress(api.StatusError):
                self.runtime.call("free", address)

    @contextlib.contextmanager
    def zeros(self, size: int) -> Iterator[int]:
        with self.memory(size) as address:
            self.runtime.call("set_bytes", address, 0, size)
            yield address

    @contextlib.contextmanager
    def holding(self, data: bytes) -> Iterator[int]:
        with self.memory(len(data)) as address:
            self.write(address, data)
            yield address

    def write(self, address: int, data: bytes) -> None:
        self.runtime.call("copy_to_gpu", address, data, len(data), None)
        self.wait()

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        self.runtime.call("copy_to_host", buffer, address, size, None)
        self.wait()
        return buffer.raw

    def wait(self) -> None:
        self.runtime.call("synchronize")

    def launch(self, name: str, threads: int, *arguments: Any, module: int | None = None, lds: int = 0) -> None:
        """Launch a kernel.

        A Python int is passed as a 64-bit value or address; pass anything else as its ctypes type.
        """
        values = [ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        blocks = min(-(-threads // THREADS), BLOCKS_PER_UNIT * self.units)
        kernel = self.runtime.get("kernel", module or self.module, name.encode())
        if lds and self.platform == "cuda":
            self.runtime.call("allow", kernel, CONSTANTS["CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"], lds)
        self.runtime.call("launch", kernel, blocks, 1, 1, THREADS, 1, 1, lds, None, pointers, None)

    def seconds(self, work: Callable[[], Any], loop: Loop) -> float:
        """The median time of ``work``, by the GPU's own clock."""
        self._marks += [self.runtime.get("event", 0) for _each in range(loop.repeats + 1 - len(self._marks))]
        marks = self._marks[: loop.repeats + 1]
        for _each in range(loop.warm_up):
            work()
        self.runtime.call("record", marks[0], None)
        for mark in marks[1:]:
            work()
            self.runtime.call("record", mark, None)
        self.wait()
        return float(statistics.median(self.runtime.get("milliseconds", *pair) for pair in zip(marks, marks[1:]))) / 1e3


_opened = functools.cache(Gpu)


def select(device: Device) -> Gpu:
    """Make the device the current one. A process opens it, and loads its kernels, once."""
    gpu = _opened(api.platform_of(device.arch), device.ordinal)
    gpu.select()
    if device.code and not gpu.module:
        gpu.module = gpu.module_of(device.code)
    return gpu
