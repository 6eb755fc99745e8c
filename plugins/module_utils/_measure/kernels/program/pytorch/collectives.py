"""One rank's part in an all-reduce through torch.distributed, within a node or across nodes. Every sum is checked."""

from __future__ import annotations

import datetime
import time
from collections.abc import Mapping
from typing import Any, Callable

import torch
import torch.distributed as dist

from ..choice import small_sizes
from ..device import LINKS, Device, Loop, bus_gb_s
from .device import seconds_of, select

CPU_BYTES = 1 << 20
CPU_REPEATS, CPU_SECONDS = 200, 1.0
ONCE = Loop(0, 1)


def _join(device: Device, rank: int, ranks: int, store: Any, timeout: datetime.timedelta) -> None:
    backend = "nccl" if device.is_gpu else "gloo"  # on ROCm, "nccl" is RCCL
    dist.init_process_group(backend, store=store, rank=rank, world_size=ranks, timeout=timeout)


def _ramp(size: int, where: torch.device) -> torch.Tensor:
    """Small whole numbers, so that float32 holds the sum of 65,000 ranks exactly in any order."""
    return torch.arange(size // 4, device=where, dtype=torch.int32).remainder_(61).add_(1).float()


def _wrong_sums(unit: torch.Tensor, rank: int, ranks: int) -> int:
    values = unit * (rank % 4 + 1)
    dist.all_reduce(values)
    return int((values != unit * sum(other % 4 + 1 for other in range(ranks))).sum())


def all_reduce(device: Device, rank: int, ranks: int, size: int, store: str) -> dict[str, Any]:
    """The ranks of one node, which meet in the file ``store``."""
    unit = _ramp(size, select(device))
    _join(device, rank, ranks, dist.FileStore(store, ranks), datetime.timedelta(days=1))  # the runner has the deadline
    wrong = sum(_wrong_sums(unit[: each // 4], rank, ranks) for each in (*small_sizes(size), size))
    load = unit.clone()
    seconds = min(seconds_of(device, lambda: dist.all_reduce(load), LINKS) for _each in range(2))
    return {"busbw_gb_s": bus_gb_s(size, seconds, ranks), "wrong_words": wrong + _wrong_sums(unit, rank, ranks)}


def across_nodes(device: Device, rank: int, request: Mapping[str, Any], store_fd: int) -> dict[str, Any]:
    where, ranks, until = select(device), request["ranks"], time.monotonic() + request["load_s"]
    timeout = datetime.timedelta(seconds=request["seconds"] + 60)  # our parent has the real deadline
    serve = {"is_master": True, "master_listen_fd": store_fd, "wait_for_workers": False} if rank == 0 else {}
    store = dist.PrefixStore(request["trial"], dist.TCPStore("127.0.0.1", request["store"], timeout=timeout, **serve))
    _join(device, rank, ranks, store, timeout)
    size = request["size"] if device.is_gpu else CPU_BYTES
    unit = _ramp(size, where)
    wrong, load = _wrong_sums(unit, rank, ranks), torch.zeros_like(unit)
    if device.is_gpu:
        seconds = seconds_of(device, lambda: dist.all_reduce(load), LINKS)
    else:
        seconds = _least_seconds(device, lambda: dist.all_reduce(load), store, rank)
    wrong += _wrong_sums(unit, rank, ranks)
    while request["load_s"] and not _is_time_up(until, where):
        wrong += _wrong_sums(unit, rank, ranks)
    # Nobody leaves while a peer may still read from it, and the store's owner leaves last.
    for stage in ("done", "leaving"):
        if store.add(f"{stage}-count", 1) == ranks:
            store.set(stage, "yes")
        if stage == "done" or rank == 0:
            store.wait([stage])
    return {"gb_s": bus_gb_s(size, seconds, ranks), "wrong": wrong, "size_bytes": size}


def _is_time_up(until: float, where: torch.device) -> bool:
    """Whether the time is up on any rank, so that all ranks stop after the same sum."""
    late = torch.tensor([float(time.monotonic() > until)], device=where)
    dist.all_reduce(late)
    return bool(late.item())


def _least_seconds(device: Device, work: Callable[[], Any], store: Any, rank: int) -> float:
    """A CPU is shared with whatever else runs, which can only add time. So take the best of many short tries."""
    first = min(seconds_of(device, work, ONCE) for _each in range(LINKS.repeats))
    if rank == 0:
        store.set("repeats", str(min(CPU_REPEATS, int(CPU_SECONDS / 4 / first))))
    return min([first, *(seconds_of(device, work, ONCE) for _each in range(int(store.get("repeats"))))])
