"""Exact products on every compute unit. The host computes the answer, so no part of the GPU checks itself."""

from __future__ import annotations

import array
import functools
import operator
import random
import struct
from ctypes import c_float, c_int
from typing import Any, NamedTuple

from ..device import Device
from . import source
from .gpu import Gpu, select

# The largest input. With LARGE, every partial sum of 512 terms stays below 2**23, which FP32 holds. SMALL is for FP8,
# which some GPUs add in 13 bits, and for RDNA, whose error grows with the sums.
LARGE, SMALL = 127, 7
KERNEL_TYPES = {"bfloat16": 2, "float16": 3, "float32": 4, "float8_e4m3fnuz": 1, "float8_e4m3fn": 1}
BLOCKS_PER_UNIT = 4
MAX_LAUNCHES = 8  # until every unit has had work; the dispatcher does not guarantee that
UNIT = struct.Struct("4If")  # tiles, wrong elements, and the first one's row, column and value


class Problem(NamedTuple):
    amplitude: int
    side: int
    a: bytes  # each element plus the amplitude, a row after another
    b: bytes  # a column after another
    product: array.array[float]


def types(device: Device) -> dict[str, int]:
    """The types that the kernels have for this target, with the amplitude of each."""
    family = source.family(device.arch)
    if family == source.PORTABLE:
        return {"float32": LARGE}
    matrix = SMALL if family.startswith("RDNA") else LARGE
    return {"bfloat16": matrix, "float16": matrix, "float32": LARGE, **({device.fp8: SMALL} if device.fp8 else {})}


def problems(device: Device, seed: int) -> dict[int, Problem]:
    side = max(32, device.side // 64)
    return {amplitude: _problem(amplitude, side, seed) for amplitude in set(types(device).values())}


@functools.lru_cache(maxsize=2)
def _problem(amplitude: int, side: int, seed: int) -> Problem:
    chance, depth = random.Random(seed), 4 * side
    odd = bytes(2 * (byte % (amplitude + 1)) for byte in range(256))
    a, b = (bytearray(chance.randbytes(side * depth).translate(odd)) for _each in range(2))
    a[::depth] = bytes([amplitude]) * side  # an odd number of odd terms is never 0, whose sign could flip unseen
    # One long integer holds a whole row of B, 32 bits to an element, so that Python multiplies it in one step.
    ones = int.from_bytes(array.array("I", [1] * side), "little")
    rows = [int.from_bytes(array.array("I", list(b[k::depth])), "little") - amplitude * ones for k in range(depth)]
    start = (ones << 31) - amplitude * sum(rows)
    sums = array.array("I")
    for row in range(side):
        packed = sum(map(operator.mul, a[row * depth : (row + 1) * depth], rows), start)
        sums.frombytes(packed.to_bytes(4 * side, "little"))
    return Problem(amplitude, side, bytes(a), bytes(b), array.array("f", [each - (1 << 31) for each in sums]))


def _element(name: str, value: int) -> bytes:
    if name == "float16":
        return struct.pack("<e", value)
    if name in ("float32", "bfloat16"):
        return struct.pack("<f", value)[-KERNEL_TYPES[name] :]
    if not value:
        return b"\0"
    # FP8 with 4 bits of exponent and 3 of mantissa. gfx942's kind has a bias of 8, and the others' 7.
    exponent, bias = abs(value).bit_length() - 1, 8 if name.endswith("fnuz") else 7
    return bytes([(value < 0) << 7 | (exponent + bias) << 3 | (abs(value) << 3 >> exponent) & 7])


def _encode(name: str, amplitude: int, elements: bytes) -> bytes:
    table = [_element(name, value) for value in range(-amplitude, amplitude + 1)]
    width = len(table[0])
    encoded = bytearray(width * len(elements))
    for place in range(width):
        encoded[place::width] = elements.translate(bytes(each[place] for each in table).ljust(256, b"\0"))
    return bytes(encoded)


def exact(device: Device) -> dict[str, Any]:
    return prove(device, problems(device, device.seed))


def prove(device: Device, given: dict[int, Problem]) -> dict[str, Any]:
    """``units`` is how many there are, and ``units_tested`` how many ran every type; both None on an unknown target."""
    gpu, known = select(device), source.family(device.arch) != source.PORTABLE
    wrong, tested, alike = [], [], False
    for name, amplitude in types(device).items():
        problem = given[amplitude]
        units = _run(gpu, device, name, problem, gpu.units if known else 1)
        tested.append({unit for unit, found in units.items() if found[0] >= problem.side**2 // 256})
        bad = {unit: found for unit, found in units.items() if found[1]}
        shares = {wrong_elements / tiles for tiles, wrong_elements, *_first in units.values()}
        alike = alike or (len(bad) == len(units) > 1 and len(shares) == 1)  # a hardware fault is never that uniform
        for unit, (_tiles, count, row, column, observed) in bad.items():
            fault = {"type": name, "unit": source.unit_name(device.arch, unit), "elements": count}
            expected = int(problem.product[row * problem.side + column])
            wrong.append({**fault, "row": row, "column": column, "observed": repr(observed), "expected": expected})
    covered = len(set.intersection(*tested))
    if not covered:
        raise RuntimeError("The kernel ended, and no compute unit had finished a product")
    return {
        "types": list(types(device)),
        "wrong": wrong,
        "untested": {},
        "units": gpu.units if known else None,
        "units_tested": covered if known else None,
        "units_wrong_alike": alike,
    }


def _run(gpu: Gpu, device: Device, name: str, problem: Problem, wanted: int) -> dict[int, tuple[Any, ...]]:
    """Run the problem until ``wanted`` units have had work, and return each unit's UNIT record."""
    a, b = (_encode(name, problem.amplitude, each) for each in (problem.a, problem.b))
    slack = 0 if device.adds_exactly or name == "float32" else 0.499
    shape = c_int(problem.side), c_int(len(a) // problem.side), c_int(KERNEL_TYPES[name]), c_float(slack)
    size = source.UNIT_IDS * UNIT.size
    with gpu.holding(a + b + problem.product.tobytes()) as data, gpu.zeros(size) as table:
        for _each in range(MAX_LAUNCHES):
            threads = BLOCKS_PER_UNIT * gpu.units * source.THREADS
            gpu.launch("exact", threads, data, data + len(a), data + len(a) + len(b), *shape, table)
            units = {unit: found for unit, found in enumerate(UNIT.iter_unpack(gpu.read(table, size))) if found[0]}
            if len(units) >= wanted:
                break
    return units
