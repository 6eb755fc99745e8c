"""The sweep's operands. The GPU draws random words, and a table of masks from here forces them into chosen ranges."""

from __future__ import annotations

import functools
import random
import struct
from collections.abc import Iterable
from typing import NamedTuple

RANGES, ROWS = 256, 512  # of the table: first ranges, and then edges. A lane takes the next row in each round.
ALL = (1 << 64) - 1


class Number(NamedTuple):
    """A kind of number, of which a word holds as many as fit."""

    width: int
    exponent: int = 0  # its bits; none in an integer
    is_raw: bool = False  # no row changes it


RAW, INT8, INT32, INT64 = Number(64, is_raw=True), Number(8), Number(32), Number(64)
FP8, FP16, BF16, FP32, FP64 = Number(8, 4), Number(16, 5), Number(16, 8), Number(32, 8), Number(64, 11)


def _low(bits: int) -> int:
    return (1 << bits) - 1


def _mask(number: Number, row: int, shared: int, chance: random.Random) -> tuple[int, int]:
    """The bits that stay random, and the value of the others. ``shared`` is the same for all operands of the row."""
    width, whole = number.width, _low(number.width)
    if number.is_raw or row < 32:
        return whole, 0
    if row < 96:  # alike but for their last bits: comparisons, cancellation and long carries
        free = _low((row - 32) % width + 1)
        return free, shared & whole & ~free
    if row < 112:  # equal, or nearly
        return row % 2, shared & whole & ~(row % 2)
    if not number.exponent:
        if row >= 240:
            return 0, chance.choice([0, 1, whole, whole >> 1, 1 << width - 1])
        free = _low(chance.randint(1, width) if row < 176 else row % width + 1)
        return free, chance.choice([0, 0, whole]) & ~free  # small, and small below zero
    place = width - 1 - number.exponent
    field, bias = _low(number.exponent) << place, _low(number.exponent - 1)
    if row >= 240:  # zero, subnormal, infinite, NaN, the largest, and a power of two
        exponent = chance.choice([0, 0, field, field, field - (1 << place), bias << place])
        free, mantissa = chance.choice([(0, 0), (_low(place), 0), (0, _low(place))])
        return free | 1 << width - 1, exponent | mantissa
    spread = _low(min(row % 6, number.exponent - 1))
    middle = shared >> 3 & _low(number.exponent) if row < 144 else bias + chance.randint(0, 1)  # anywhere, or near 1
    return whole & ~field | spread << place, (middle & ~spread) << place


def _edge(number: Number, row: int, operand: int) -> tuple[int, int]:
    """Masks for values that random bits hardly ever give, and in which one bit decides the result."""
    width, sign = number.width, 1 << number.width - 1
    if not number.exponent:
        return _low(width), 0
    place = width - 1 - number.exponent
    field, one = _low(number.exponent) << place, _low(number.exponent - 1) << place
    if row < 96:  # a tie in rounding to a narrower type, and each bit that breaks it
        kept = [23] if width == 64 else [2, 3, 7, 10]
        half = max(0, place - 1 - kept[row % len(kept)])
        return sign | _low(place) & ~_low(half + 1), one | 1 << half | 1 << row // len(kept) % (half + 1)
    if row < 224:  # one bit from infinity or from NaN, in one operand
        bit = row // 2 % width
        return (int(bit >= place), field ^ 1 << bit) if row % 2 == operand else (_low(width), 0)
    return (sign, 0) if row % 4 == operand else (_low(width), 0)  # zero


@functools.cache
def _edges(numbers: tuple[Number, ...]) -> bytes:
    return _packed(
        (each, _edge(each, row, place)) for row in range(ROWS - RANGES) for place, each in enumerate(numbers)
    )


def _packed(masks: Iterable[tuple[Number, tuple[int, int]]]) -> bytes:
    words = [each * (ALL // _low(number.width)) for number, pair in masks for each in pair]
    return struct.pack(f"<{len(words)}Q", *words)


@functools.lru_cache(maxsize=32)
def table(numbers: tuple[Number, ...], seed: int) -> bytes:
    """For each row and operand, a word to AND with and one to OR with."""
    chance = random.Random(seed)
    rows = [(row, chance.getrandbits(64)) for row in range(RANGES)]
    return _packed((each, _mask(each, row, shared, chance)) for row, shared in rows for each in numbers) + _edges(
        numbers
    )
