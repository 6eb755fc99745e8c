"""The right result of each operation, computed on the host. It is None where GPUs may legitimately differ."""

from __future__ import annotations

import functools
import math
import re
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Callable

# How an operation reads a word, as in F(0): its C type, and struct's letters for it. Two letters are a packed pair.
TYPES = {
    "F": ("float", "f"), "D": ("double", "d"), "U": ("u32", "I"), "S": ("int", "i"), "L": ("u64", "Q"),
    "T": ("long long", "q"), "H": ("Halves2", "ee"), "P": ("Floats2", "ff"),
}  # fmt: skip
SMALLEST = {"e": 2.0**-14, "f": 2.0**-126, "d": 2.0**-1022}  # below these, a GPU may flush to zero
_READ = re.compile(rf"\b([{''.join(TYPES)}])\((\d+)\)")


@functools.cache
def named(code: str) -> list[tuple[str, int]]:
    """The operands that this code names, in their order: struct's letters for each, and its word."""
    return [(TYPES[letter][1], int(word)) for letter, word in dict.fromkeys(_READ.findall(code))]


def is_plain(value: Any, letter: str) -> bool:
    return letter not in SMALLEST or (math.isfinite(value) and abs(value) > SMALLEST[letter])


def of(code: str, gives: str, answer: Callable[..., Any], *threads: Sequence[int]) -> int | None:
    """The result's bits. ``threads`` has the words of the thread, and of any other on which the result depends."""
    letters = [form[0] for form, _word in named(code)] * len(threads)
    operands = [
        struct.unpack_from(form, words[word].to_bytes(8, "little")) for words in threads for form, word in named(code)
    ]
    form, data = TYPES[gives][1], b""
    for place, letter in enumerate(form):
        given = [each[place % len(each)] for each in operands]
        try:
            result = answer(*given) if all(map(is_plain, given, letters)) else None
            if result is None or (packed := _pack(result, letter)) is None:
                return None
        except OverflowError:
            return None
        data += packed
    return int.from_bytes(data, "little")


def _pack(value: Any, letter: str) -> bytes | None:
    if letter not in SMALLEST:
        size = struct.calcsize(letter)
        return (int(value) % (1 << 8 * size)).to_bytes(size, "little")
    near = float(value)
    if not is_plain(near, letter):
        return None
    # Rounding twice can only be wrong next to a tie.
    sides = [math.nextafter(near, way) for way in (-math.inf, math.inf)] if near != value and letter != "d" else [near]
    found = {struct.pack(f"<{letter}", each) for each in sides}
    return found.pop() if len(found) == 1 else None


def fused(a: float, b: float, c: float) -> Fraction:
    return Fraction(a) * Fraction(b) + Fraction(c)


def whole(value: float, low: int, high: int) -> int | None:
    return int(value) if low <= value < high else None


def quotient(a: int, b: int) -> int:
    """Integer division that rounds towards zero, as in C."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def from_small(byte: int, exponent_bits: int, bias: int) -> float | None:
    """The value of an FP8 number. None for the smallest and largest exponents, in which the FP8 formats differ."""
    places = 7 - exponent_bits
    exponent, mantissa = byte >> places & (1 << exponent_bits) - 1, byte & (1 << places) - 1
    if exponent in (0, (1 << exponent_bits) - 1):
        return None
    return math.ldexp((1 + mantissa / (1 << places)) * (-1 if byte & 128 else 1), exponent - bias)


def to_small(value: float, exponent_bits: int, bias: int, width: int = 8) -> int | None:
    """The bits of the nearest FP8 or BF16 number, with ties rounded to even."""
    places, (fraction, exponent) = width - 1 - exponent_bits, math.frexp(abs(value))
    size = ((exponent + bias - 2) << places) + round(math.ldexp(fraction, places + 1))
    is_inside = exponent + bias > 1 and size >> places < (1 << exponent_bits) - 1
    return (value < 0) << width - 1 | size if is_inside else None


def registers(word: int, count: int, passes: int) -> int:
    """The result of the kernels' function of the same name."""
    held, digest = [(word ^ place * 0x9E3779B9) & 0xFFFFFFFF for place in range(count)], 0
    for _each in range(passes):
        for place in range(count):
            held[place] = (held[place] + (held[(place + 1) % count] ^ word)) & 0xFFFFFFFF
    for value in held:
        digest = ((digest << 7 | digest >> 25) + value) & 0xFFFFFFFF
    return digest
