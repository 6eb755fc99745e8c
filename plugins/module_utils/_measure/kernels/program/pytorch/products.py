"""Matrix products: exact ones, a dense one to compare among GPUs, and their speed."""

from __future__ import annotations

import hashlib
import time
from typing import Any

import torch

from ..device import DENSE_SEED, DENSE_TOLERANCE, PRODUCTS, REPEAT_TOLERANCE, Device, Loop
from ..workers import first_line
from .device import seconds_of, select

DEPTH = 768
# The largest input for each type. Sums of DEPTH terms then stay 9 standard deviations inside the whole numbers that
# the result's type holds: 256 for BF16, which FP8 products also give, 2,048 for FP16 and 2**24 for FP32.
AMPLITUDE = {"bfloat16": 1, "float16": 3, "float32": 127}
ROUNDS = 4
BURSTS, REST_S = 3, 0.1


def exact(device: Device, offset: int = 0, rounds: int = ROUNDS) -> dict[str, Any]:
    """Multiply whole numbers in each type, and prove every element of each result."""
    random = torch.Generator(select(device)).manual_seed(device.seed + offset)
    result: dict[str, Any] = {"types": [], "wrong": [], "untested": {}}
    for name in filter(None, (*AMPLITUDE, device.fp8)):
        try:
            faults = [_exact_round(device, name, random) for _each in range(rounds)]
        except (AttributeError, RuntimeError, TypeError) as error:
            if name in AMPLITUDE:
                raise
            torch.ones(1, device=random.device).item()  # raises again if it was the GPU, not a build without FP8
            result["untested"][name] = first_line(error)
            continue
        result["types"].append(name)
        result["wrong"] += [fault for fault in faults if fault][:1]
    return result


def _exact_round(device: Device, name: str, random: torch.Generator) -> dict[str, Any] | None:
    size, amplitude = device.side, AMPLITUDE.get(name, 1)
    a, b = (_whole((size, DEPTH), 0, amplitude + 1, random) * 2 - amplitude for _each in range(2))
    # An odd number of odd terms is never 0, whose sign bit could flip unseen.
    a[:, 0] = 0
    product = _multiply(a, b, name)
    if not device.adds_exactly and name != "float32":
        product = product.round()
    # Freivalds' check, in integers and without the BLAS: (A B) w = A (B w). No weight is 0, so one wrong element
    # always shows, and several cancel once in a million times.
    weights = _whole((size,), 1, 1 << 20, random)
    expected = (a * (b * weights[:, None]).sum(0)).sum(1)
    whole = product.long()
    fractions = (whole.to(product.dtype) != product).sum(1)
    bad = ((whole.mul_(weights).sum(1) != expected).long() + fractions).cpu().nonzero().flatten()
    if not len(bad):
        return None
    row = int(bad[0])
    seen, right = product[row].cpu().double(), (a[row].cpu() * b.cpu()).sum(1)
    fault = {"type": name, "rows": len(bad), "row": row}
    columns = (seen != right).nonzero().flatten()
    if len(columns):  # none if the fault was in the check itself
        column = int(columns[0])
        fault.update(column=column, observed=repr(float(seen[column])), expected=int(right[column]))
    return fault


def _whole(shape: tuple[int, ...], low: int, high: int, random: torch.Generator) -> torch.Tensor:
    return torch.randint(low, high, shape, generator=random, device=random.device)


def _multiply(a: torch.Tensor, b: torch.Tensor, name: str) -> torch.Tensor:
    left, right = a.float().to(getattr(torch, name)), b.float().to(getattr(torch, name)).t()
    if name in AMPLITUDE:
        return torch.mm(left, right)
    one = torch.ones((), device=a.device)
    product = torch._scaled_mm(left, right, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)
    return product[0] if isinstance(product, tuple) else product  # older releases also return the largest element


def _dense_inputs(device: Device) -> tuple[torch.Tensor, torch.Tensor, torch.Generator]:
    """Normal random numbers, as in a real job: simpler inputs draw less power, and so overstate the speed."""
    random, size = torch.Generator(select(device)).manual_seed(DENSE_SEED), device.side
    a, b = torch.randn((2, size, size), generator=random, device=random.device, dtype=torch.bfloat16)
    return a, b, random


def dense(device: Device) -> dict[str, Any]:
    """The digest of a dense product; none if repeats differ, as they may where the BLAS adds with atomics."""
    a, b, random = _dense_inputs(device)
    product = torch.mm(a, b)
    repeats = [torch.mm(a, b) for _each in range(2)]
    repeatable = all(torch.equal(product, repeat) for repeat in repeats)
    return {
        "digest": _digest(product) if repeatable else None,
        "far_rows": max(_far_rows(a, b, each, random) for each in ([product] if repeatable else [product, *repeats])),
    }


def _digest(product: torch.Tensor) -> str:
    weights = _whole((len(product),), 1, 1 << 20, torch.Generator(product.device).manual_seed(DENSE_SEED))
    sums = product.view(torch.int16).long().mul_(weights).sum(1).tolist()
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:16]


def _far_rows(a: torch.Tensor, b: torch.Tensor, product: torch.Tensor, random: torch.Generator) -> int:
    """The rows that are further from the truth than rounding explains."""
    signs = (_whole((len(a),), 0, 2, random) * 2 - 1).float()
    error = (product * signs).sum(1) - (a * (b * signs).sum(1)).sum(1)
    return int((~(error.cpu().abs() <= DENSE_TOLERANCE * len(a))).sum())  # written so that NaN counts


def speed(device: Device) -> dict[str, float]:
    """The best of a few short bursts. A longer one meets the power limit at a moment that differs from run to run."""
    a, b, _random = _dense_inputs(device)
    out, times = torch.empty_like(a), []
    for burst in range(BURSTS):
        time.sleep(REST_S if burst else 0)
        times.append(seconds_of(device, lambda: torch.mm(a, b, out=out), PRODUCTS))
    return {"bf16_tflops": 2 * len(a) ** 3 / min(times) / 1e12}


def burn(device: Device, seconds: float, sample: int) -> dict[str, Any]:
    """Dense products for ``seconds``, most of them compared with the first, with fresh exact products in between."""
    end = time.monotonic() + seconds
    a, b, random = _dense_inputs(device)
    first, out = torch.mm(a, b), torch.empty_like(a)
    apart = torch.zeros(len(a), dtype=a.dtype, device=a.device)  # each row's greatest distance from the first product
    times: list[float] = []
    wrong = []
    while not times or time.monotonic() < end:
        for _each in range(6 * PRODUCTS.repeats):
            apart = apart.maximum(torch.mm(a, b, out=out).sub_(first).abs_().amax(1))
        times.append(seconds_of(device, lambda: torch.mm(a, b, out=out), Loop(0, PRODUCTS.repeats)))
        wrong += exact(device, (sample << 40) + len(times), rounds=1)["wrong"]
    return {
        "bf16_tflops": 2 * len(a) ** 3 * len(times) / sum(times) / 1e12,
        "wrong": wrong[:4],
        "far_rows": max(_far_rows(a, b, first, random), int((~(apart <= REPEAT_TOLERANCE * len(a) ** 0.5)).sum())),
        "digest": None if apart.any() else _digest(first),
    }
