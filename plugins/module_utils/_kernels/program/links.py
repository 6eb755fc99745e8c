"""Copies between the host and a device and between two devices, and an all-reduce over several. All data is checked."""

from __future__ import annotations

import datetime
import os
from typing import Any

import torch
import torch.distributed as dist

from .device import Device
from .memory import WORD, words

WARM_UP, REPEATS = 2, 7


def _differing(left: torch.Tensor, right: torch.Tensor) -> int:
    return int((left != right).sum())


def host(device: Device) -> dict[str, Any]:
    where, size = device.select(), min(64 << 20, device.total_bytes // 8)
    sent = words(size, where)
    returned = torch.zeros_like(sent)
    pinned = torch.empty(size // WORD, dtype=sent.dtype, pin_memory=device.is_gpu)
    down = device.seconds(lambda: pinned.copy_(sent, non_blocking=True), WARM_UP, REPEATS)
    up = device.seconds(lambda: returned.copy_(pinned, non_blocking=True), WARM_UP, REPEATS)
    return {
        "gpu_to_host_gb_s": size / down / 1e9,
        "host_to_gpu_gb_s": size / up / 1e9,
        "wrong_words": _differing(returned, sent),
    }


def peer(source: Device, target: Device) -> dict[str, Any]:
    size = min(256 << 20, source.total_bytes // 8, target.total_bytes // 8)
    expected = words(size, target.select())
    received = torch.zeros_like(expected)
    sent = words(size, source.select())
    seconds = source.seconds(lambda: received.copy_(sent, non_blocking=True), WARM_UP, REPEATS)
    direct = source.is_gpu and torch.cuda.can_device_access_peer(source.ordinal, target.ordinal)
    return {"gb_s": size / seconds / 1e9, "direct": bool(direct), "wrong_words": _differing(received, expected)}


def all_reduce(device: Device, rank: int, ranks: int, size: int, store: str, env: dict[str, str]) -> dict[str, Any]:
    """One rank's part. The bus bandwidth is as rccl-tests defines it."""
    # Nothing here leaves the node, so neither its fabric nor the settings for it may decide the result.
    os.environ.update(env, NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    where = device.select()
    dist.init_process_group(
        "nccl" if device.is_gpu else "gloo",  # on ROCm, "nccl" is RCCL
        store=dist.FileStore(store, ranks), rank=rank, world_size=ranks,
        timeout=datetime.timedelta(days=1),  # the conductor keeps the time
    )  # fmt: skip
    unit = torch.arange(size // 4, device=where, dtype=torch.int32).remainder_(8191).add_(1).float()

    def wrong_sums() -> int:
        values = unit * (rank + 1)
        dist.all_reduce(values)
        return _differing(values, unit * (ranks * (ranks + 1) // 2))

    wrong, load = wrong_sums(), unit.clone()
    seconds = device.seconds(lambda: dist.all_reduce(load), WARM_UP, REPEATS)
    return {"busbw_gb_s": size / seconds / 1e9 * 2 * (ranks - 1) / ranks, "wrong_words": wrong + wrong_sums()}
