"""Patterns over a GPU's memory, and copies: within it, to and from the host, and between two GPUs."""

from __future__ import annotations

import array
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..device import COPIES, LINKS, STRIDE, WORD, Device, set_bits
from . import api
from .gpu import Gpu, select

SHARE = 0.985  # of free memory; the rest is for the driver's page tables
LARGEST_BLOCK = 8 << 30
MAX_REPORTED = 8  # as in the kernel


class Block(NamedTuple):
    address: int
    size: int
    offset: int = 0  # in the tested range
    seed: int = 0


def _series(block: Block, inverted: bool) -> tuple[int, int, int, int]:
    """Word i of the range is the seed plus i times STRIDE, or the complement of that."""
    first = block.seed + block.offset // WORD * STRIDE
    return block.address, block.size // (2 * WORD), *((~first, -STRIDE) if inverted else (first, STRIDE))


def fill(gpu: Gpu, block: Block, inverted: bool = False) -> None:
    gpu.launch("fill_words", block.size // (2 * WORD), *_series(block, inverted))


@contextlib.contextmanager
def _tally(gpu: Gpu) -> Iterator[int]:
    with gpu.zeros(WORD * (1 + 2 * MAX_REPORTED)) as tally:
        yield tally


def _check(gpu: Gpu, blocks: Sequence[Block], inverted: bool, tally: int) -> None:
    for block in blocks:
        gpu.launch("check_words", block.size // (2 * WORD), *_series(block, inverted), block.offset, tally)


def _faults(gpu: Gpu, tally: int) -> dict[str, Any]:
    count, *noted = array.array("Q", gpu.read(tally, WORD * (1 + 2 * MAX_REPORTED)))
    places = sorted(list(zip(noted[::2], noted[1::2]))[:count])
    return {"wrong_words": count, "wrong": [{"offset": offset, "bits": set_bits(bits)} for offset, bits in places]}


def wrong_words(gpu: Gpu, block: Block) -> int:
    with _tally(gpu) as tally:
        _check(gpu, [block], False, tally)
        return int(_faults(gpu, tally)["wrong_words"])


def pattern(device: Device, most_bytes: int) -> dict[str, Any]:
    """Fill all the memory before reading any back, so that a write to the wrong address shows; then the complement."""
    gpu = select(device)
    with _tally(gpu) as tally, contextlib.ExitStack() as held:
        free = gpu.free_bytes()
        room = min(free, most_bytes)
        blocks = [block._replace(seed=device.seed * STRIDE) for block in _allocate(gpu, room, held)]
        for inverted in (False, True):
            for block in blocks:
                fill(gpu, block, inverted)
            _check(gpu, blocks, inverted, tally)
        tested = sum(block.size for block in blocks)
        return {"free_bytes": free, "room_bytes": room, "tested_bytes": tested, **_faults(gpu, tally)}


def _allocate(gpu: Gpu, room: int, held: contextlib.ExitStack) -> list[Block]:
    """Allocate large blocks, and smaller ones where memory is fragmented. The blocks may cover less than was asked."""
    grain = 1 << max(4, (room >> 10).bit_length() - 1)
    blocks: list[Block] = []
    taken, largest = 0, LARGEST_BLOCK
    while size := min(largest, int(room * SHARE) - taken) // grain * grain:
        try:
            blocks.append(Block(held.enter_context(gpu.memory(size)), size, taken))
            taken += size
        except api.StatusError as error:
            if error.status != api.CONSTANTS["hipErrorOutOfMemory"]:
                raise
            largest = size // 2
    return blocks


def bandwidth(device: Device) -> dict[str, float]:
    """The speed of a copy, counting the bytes read and the bytes written."""
    gpu, size = select(device), device.copy_bytes
    with gpu.memory(size) as source, gpu.memory(size) as target:
        fill(gpu, Block(source, size))
        seconds = gpu.seconds(lambda: gpu.runtime.call("copy", target, source, size, None), COPIES)
    return {"copy_gb_s": 2 * size / seconds / 1e9}


def host(device: Device) -> dict[str, Any]:
    gpu, size = select(device), device.host_bytes
    pinned = gpu.runtime.get("allocate_pinned", size, 0)
    with gpu.memory(size) as sent, gpu.zeros(size) as returned:
        fill(gpu, Block(sent, size))
        down = gpu.seconds(lambda: gpu.runtime.call("copy_to_host", pinned, sent, size, None), LINKS)
        up = gpu.seconds(lambda: gpu.runtime.call("copy_to_gpu", returned, pinned, size, None), LINKS)
        wrong = wrong_words(gpu, Block(returned, size))
    gpu.runtime.call("free_pinned", pinned)
    return {"gpu_to_host_gb_s": size / down / 1e9, "host_to_gpu_gb_s": size / up / 1e9, "wrong_words": wrong}


def peer(source: Device, target: Device) -> dict[str, Any]:
    size, far, near = min(source.peer_bytes, target.peer_bytes), select(target), select(source)
    direct = near.reach(far)
    with near.memory(size) as sent:
        fill(near, Block(sent, size))
        far.select()
        with far.zeros(size) as received:
            far.wait()
            near.select()
            seconds = near.seconds(lambda: near.runtime.call("copy", received, sent, size, None), LINKS)
            far.select()
            wrong = wrong_words(far, Block(received, size))
    return {"gb_s": size / seconds / 1e9, "direct": direct, "wrong_words": wrong}
