"""Patterns over a GPU's memory, and copies: within it, to and from the host, and between two GPUs."""

from __future__ import annotations

from typing import Any

import torch

from ..device import COPIES, LINKS, STRIDE, WORD, Device, set_bits
from .device import free_bytes, seconds_of, select

SHARE = 0.93  # of free memory; the two work buffers take up to 1.6% more


def _signed(value: int) -> int:
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


def words(size_bytes: int, where: torch.device) -> torch.Tensor:
    """Word i is i times STRIDE."""
    return torch.arange(size_bytes // WORD, device=where).mul_(_signed(STRIDE))


def pattern(device: Device, most_bytes: int) -> dict[str, Any]:
    """Fill all the memory before reading any back, so that a write to the wrong address shows; then the complement."""
    where = select(device)
    free = free_bytes(device)
    room = min(free, most_bytes)
    block_bytes = min(1 << 30, 1 << max(10, (room // 128).bit_length() - 1))
    base = words(block_bytes, where)
    scratch = torch.empty_like(base)
    blocks = _allocate(base, int(room * SHARE) // block_bytes)
    keys = [(device.seed + number * len(base)) * STRIDE for number in range(len(blocks))]
    result: dict[str, Any] = {"free_bytes": free, "room_bytes": room, "tested_bytes": len(blocks) * block_bytes}
    wrong: list[dict[str, Any]] = []
    for sign in (1, -1):
        for block, key in zip(blocks, keys):
            torch.add(base, _signed(sign * key), out=block)
        for number, (block, key) in enumerate(zip(blocks, keys)):
            torch.sub(block, base, out=scratch)
            if torch.stack(torch.aminmax(scratch)).tolist() != [_signed(sign * key)] * 2:
                wrong.append(_locate(scratch, base, _signed(sign * key), number * block_bytes))
        base.mul_(-1).sub_(1)  # the complement of base + key is (-base - 1) - key
    del blocks[:]
    torch.cuda.empty_cache()  # RCCL and the other GPUs' workers will need room here
    return {**result, "wrong_words": sum(fault.pop("words") for fault in wrong), "wrong": wrong[:8]}


def _allocate(like: torch.Tensor, count: int) -> list[torch.Tensor]:
    blocks = []
    try:
        for _each in range(count):
            blocks.append(torch.empty_like(like))
    except torch.cuda.OutOfMemoryError:
        del blocks[-2:]  # leave room to work in; the result says how little was covered
    return blocks


def _locate(difference: torch.Tensor, base: torch.Tensor, key: int, start: int) -> dict[str, Any]:
    """The first wrong word of a block, from what was read: a second read might come back clean."""
    bad = difference != key
    index = int(bad.view(torch.uint8).argmax())
    flipped = ((int(difference[index]) + int(base[index])) ^ (key + int(base[index]))) % (1 << 64)
    return {"offset": start + index * WORD, "bits": set_bits(flipped), "words": max(1, int(bad.count_nonzero()))}


def bandwidth(device: Device) -> dict[str, float]:
    """The speed of a copy, counting the bytes read and the bytes written."""
    size = device.copy_bytes
    source = words(size, select(device))
    target = torch.empty_like(source)
    return {"copy_gb_s": 2 * size / seconds_of(device, lambda: target.copy_(source), COPIES) / 1e9}


def _differing(left: torch.Tensor, right: torch.Tensor) -> int:
    return int((left != right).sum())


def host(device: Device) -> dict[str, Any]:
    where, size = select(device), device.host_bytes
    sent = words(size, where)
    returned = torch.zeros_like(sent)
    pinned = torch.empty(size // WORD, dtype=sent.dtype, pin_memory=device.is_gpu)
    down = seconds_of(device, lambda: pinned.copy_(sent, non_blocking=True), LINKS)
    up = seconds_of(device, lambda: returned.copy_(pinned, non_blocking=True), LINKS)
    return {
        "gpu_to_host_gb_s": size / down / 1e9,
        "host_to_gpu_gb_s": size / up / 1e9,
        "wrong_words": _differing(returned, sent),
    }


def peer(source: Device, target: Device) -> dict[str, Any]:
    size = min(source.peer_bytes, target.peer_bytes)
    expected = words(size, select(target))
    received = torch.zeros_like(expected)
    sent = words(size, select(source))
    seconds = seconds_of(source, lambda: received.copy_(sent, non_blocking=True), LINKS)
    direct = source.is_gpu and torch.cuda.can_device_access_peer(source.ordinal, target.ordinal)
    return {"gb_s": size / seconds / 1e9, "direct": bool(direct), "wrong_words": _differing(received, expected)}
