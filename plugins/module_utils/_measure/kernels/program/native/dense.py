"""Dense BF16 products through the vendor's BLAS: one to compare among GPUs, their speed, and the burn-in."""

from __future__ import annotations

import array
import contextlib
import functools
import hashlib
import os
import random
import time
from collections.abc import Iterator
from ctypes import c_float, c_int, c_uint
from typing import Any, Callable, NamedTuple

from ..device import DENSE_SEED, DENSE_TOLERANCE, PRODUCTS, REPEAT_TOLERANCE, Device, Loop
from . import api, exact
from .api import CONSTANTS
from .gpu import Gpu, select

STEP_REST_S, STEP_PRODUCTS = 0.005, 4
BURSTS, REST_S = 2, 0.05  # a figure that looks slow is measured again anyway
# PyTorch uses hipBLASLt on these, and the catalog's floors were measured with it. rocBLAS falls back by itself. The
# MI300A is left out, since there hipBLASLt may search for 600 ms at each call (ROCm/rocm-systems#4084).
PREFER_HIPBLASLT = ("gfx942", "gfx950")


@functools.cache
def _blas(arch: str, _ordinal: int, is_apu: bool) -> tuple[api.Library, int]:
    if arch in PREFER_HIPBLASLT and not is_apu:
        os.environ.setdefault("ROCBLAS_USE_HIPBLASLT", "1")
    blas = api.load(api.platform_of(arch), "blas")
    return blas, blas.get("create")


def multiply(device: Device, side: int, a: int, b: int, product: int) -> None:
    """A BLAS reads columns where we have rows, so it is given B first."""
    blas, handle = _blas(device.arch, device.ordinal, device.integrated)
    plain = CONSTANTS["rocblas_operation_none" if device.is_amd else "CUBLAS_OP_N"]
    bf16 = CONSTANTS["rocblas_datatype_bf16_r" if device.is_amd else "CUDA_R_16BF"]
    result = (product, bf16, side)
    common = (handle, plain, plain, side, side, side, c_float(1), b, bf16, side, a, bf16, side, c_float(0), *result)
    if device.is_amd:
        sums, algorithm = CONSTANTS["rocblas_datatype_f32_r"], CONSTANTS["rocblas_gemm_algo_standard"]
        blas.call("rocm_gemm", *common, *result, sums, algorithm, 0, 0)
    else:
        blas.call("cuda_gemm", *common, CONSTANTS["CUBLAS_COMPUTE_32F"], CONSTANTS["CUBLAS_GEMM_DEFAULT"])


def warm_up(device: Device) -> None:
    """Have the BLAS load its own kernels, which is most of a cold start."""
    gpu, size = select(device), 2 * device.side**2
    with gpu.zeros(2 * size) as a:
        multiply(device, device.side, a, a, a + size)
        gpu.wait()


class Work(NamedTuple):
    device: Device
    gpu: Gpu
    a: int
    b: int
    first: int
    again: int
    apart: int  # each row's greatest distance from the first product

    def multiply(self, product: int) -> None:
        multiply(self.device, self.device.side, self.a, self.b, product)

    def repeat(self) -> None:
        side = self.device.side
        self.multiply(self.again)
        self.gpu.launch("compare", side**2 // 4, self.first, self.again, side**2 // 4, c_uint(side // 4), self.apart)

    def project(self, matrix: int, vector: array.array[float]) -> tuple[array.array[float], bytes]:
        gpu, side = self.gpu, self.device.side
        with gpu.holding(vector.tobytes()) as weights, gpu.zeros(12 * side) as out:
            gpu.launch("project", side, matrix, c_int(side), weights, out + 8 * side, out)
            answer = gpu.read(out, 12 * side)
        return array.array("f", answer[8 * side :]), answer[: 8 * side]

    def outcome(self) -> dict[str, Any]:
        """The digest, none if repeats differed, and the rows that are further from the truth than rounding explains."""
        side = self.device.side
        signs = array.array("f", random.Random(DENSE_SEED).choices((-1, 1), k=side))
        seen, digests = self.project(self.first, signs)
        truth = self.project(self.a, self.project(self.b, signs)[0])[0]
        apart = array.array("f", self.gpu.read(self.apart, 4 * side))
        near = (  # written so that NaN is far
            abs(left - right) <= DENSE_TOLERANCE * side and distance <= REPEAT_TOLERANCE * side**0.5
            for left, right, distance in zip(seen, truth, apart)
        )
        return {
            "digest": None if any(apart) else hashlib.sha256(digests).hexdigest()[:16],
            "far_rows": side - sum(near),
        }


@contextlib.contextmanager
def _work(device: Device) -> Iterator[Work]:
    """Normal random numbers, as in a real job: simpler inputs draw less power, and so overstate the speed."""
    gpu, size = select(device), 2 * device.side**2
    with gpu.memory(2 * size) as a, gpu.zeros(2 * size + 4 * device.side) as first:
        gpu.launch("normal", size, a, size, DENSE_SEED << 32)
        yield Work(device, gpu, a, a + size, first, first + size, first + 2 * size)


def dense(device: Device) -> dict[str, Any]:
    with _work(device) as work:
        work.multiply(work.first)
        for _each in range(2):
            work.repeat()
        return work.outcome()


def speed(device: Device) -> dict[str, float]:
    """The best of a few short bursts. A longer one meets the power limit at a moment that differs from run to run."""
    times = []
    with _work(device) as work:
        for burst in range(BURSTS):
            time.sleep(REST_S if burst else 0)
            times.append(work.gpu.seconds(lambda: work.multiply(work.again), PRODUCTS))
    return {"bf16_tflops": 2 * device.side**3 / min(times) / 1e12}


@contextlib.contextmanager
def load_steps(device: Device) -> Iterator[Callable[[], None]]:
    """Yield a function that rests the GPU and then queues full load. The next kernel runs as that load ends."""

    def step() -> None:
        time.sleep(STEP_REST_S)
        for _each in range(STEP_PRODUCTS):
            work.multiply(work.again)

    with _work(device) as work:
        yield step


def burn(device: Device, seconds: float, sample: int) -> dict[str, Any]:
    """Dense products for ``seconds``, most of them compared with the first, with fresh exact products in between."""
    end = time.monotonic() + seconds
    times: list[float] = []
    wrong = []
    with _work(device) as work:
        work.multiply(work.first)
        while not times or time.monotonic() < end:
            for _each in range(6 * PRODUCTS.repeats):
                work.repeat()
            problems = exact.problems(device, device.seed + (sample << 40) + len(times))  # while the GPU works
            times.append(work.gpu.seconds(lambda: work.multiply(work.again), Loop(0, PRODUCTS.repeats)))
            wrong += exact.prove(device, problems)["wrong"]
        return {
            "bf16_tflops": 2 * device.side**3 * len(times) / sum(times) / 1e12,
            "wrong": wrong[:4],
            **work.outcome(),
        }
