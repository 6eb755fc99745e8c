"""The part that needs torch. It loads torch once, and forks fresh ranks for each trial, so a hung one can be killed.

It takes one order a line, and ends itself and its ranks when its input closes.
"""

from __future__ import annotations

import datetime
import json
import os
import resource
import signal
import socket
import time
from multiprocessing.connection import wait
from typing import Any, Callable

import torch
import torch.distributed as dist

from .._kernels.program import choice
from .._kernels.program.device import Device, survey
from .._kernels.program.keeper import MARK
from .._kernels.program.workers import Worker, dismiss

GPU_BYTES, CPU_BYTES = 1 << 30, 1 << 20
WARM_UP, REPEATS = 2, 7
CPU_REPEATS, CPU_SECONDS = 200, 1.0


def main(plan: dict[str, Any]) -> None:
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def say(**answer: Any) -> None:
        out.write(f"\n{MARK}{json.dumps(answer)}\n")
        out.flush()

    # torch's store would listen on every address. This one is on the loopback, and peers come through the agents.
    store = socket.create_server(("127.0.0.1", 0), backlog=4096)
    cpus = [name for name in plan["devices"] if name.startswith("cpu")]
    found = _in_workers([(survey, cpus)], plan["seconds"])
    seen = found.get("values", [{"devices": []}])[0]
    devices = [Device(**each) for each in choice.chosen(seen["devices"], plan)]
    if not devices or not dist.is_available():
        say(id=0, trouble=found.get("trouble") or seen.get("why_none") or "torch has no GPU, or no torch.distributed")
        return
    kind = f"{len(devices)} x {', '.join(sorted({device.name or device.arch for device in devices}))}"
    say(id=0, kind=kind, ranks=len(devices), on_cpu=bool(cpus), store=store.getsockname()[1])
    with open(0, "rb", buffering=0) as orders:  # unbuffered, so that waiting on the descriptor misses no line
        for order in map(json.loads, orders):
            if "ranks" in order:
                calls = [(_rank, device, order["first"] + n, order, store.fileno()) for n, device in enumerate(devices)]
                say(id=order["id"], **_in_workers(calls, order["seconds"]))
    os.killpg(0, signal.SIGKILL)


def _in_workers(calls: list[tuple[Any, ...]], seconds: float) -> dict[str, Any]:
    """All their values, or the first trouble. A new order, or the end of our input, calls them off."""
    deadline = time.monotonic() + seconds
    workers = [Worker(deadline) for _each in calls]
    for worker, call in zip(workers, calls):
        worker.start(*call)
    waiting: dict[Any, Worker] = {worker.pipe: worker for worker in workers}
    values = []
    try:
        while waiting:
            ready = wait([0, *waiting], max(0, deadline - time.monotonic()))
            if not ready or 0 in ready:
                return {"trouble": "called off" if ready else f"no answer in {seconds:g} s"}
            outcome = waiting.pop(ready[0]).answer()
            if "trouble" in outcome:
                return {"trouble": outcome["detail"]}
            values.append(outcome["value"])
        return {"values": values}
    finally:
        dismiss(workers)


def _rank(device: Device, rank: int, order: dict[str, Any], store_fd: int) -> dict[str, Any]:
    where, ranks = device.select(), order["ranks"]
    patience = datetime.timedelta(seconds=order["seconds"] + 60)  # our parent keeps the time
    serve = {"is_master": True, "master_listen_fd": store_fd, "wait_for_workers": False} if rank == 0 else {}
    store = dist.PrefixStore(order["trial"], dist.TCPStore("127.0.0.1", order["store"], timeout=patience, **serve))
    backend = "nccl" if device.is_gpu else "gloo"  # on ROCm, "nccl" is RCCL
    dist.init_process_group(backend, store=store, rank=rank, world_size=ranks, timeout=patience)
    size = GPU_BYTES if device.is_gpu else CPU_BYTES
    # Small whole numbers, so that float32 holds the sum of 65,000 ranks exactly in any order.
    unit = torch.arange(size // 4, device=where, dtype=torch.int32).remainder_(61).add_(1).float()

    def wrong_sums() -> int:
        values = unit * (rank % 4 + 1)
        dist.all_reduce(values)
        return int((values != unit * sum(other % 4 + 1 for other in range(ranks))).sum())

    wrong, load = wrong_sums(), torch.zeros_like(unit)
    if device.is_gpu:
        seconds = device.seconds(lambda: dist.all_reduce(load), WARM_UP, REPEATS)
    else:
        seconds = _least_seconds(device, lambda: dist.all_reduce(load), store, rank)
    wrong += wrong_sums()
    # Nobody leaves while a peer may still read from it, and the store's owner leaves last.
    for stage in ("done", "leaving"):
        if store.add(f"{stage}-count", 1) == ranks:
            store.set(stage, "yes")
        if stage == "done" or rank == 0:
            store.wait([stage])
    return {"gb_s": size / seconds / 1e9 * 2 * (ranks - 1) / ranks, "wrong": wrong, "size_bytes": size}


def _least_seconds(device: Device, work: Callable[[], Any], store: Any, rank: int) -> float:
    """A CPU is shared with whatever else runs, which can only add time. So take the best of many short tries."""
    first = min(device.seconds(work, 0, 1) for _each in range(REPEATS))
    if rank == 0:
        store.set("repeats", str(min(CPU_REPEATS, int(CPU_SECONDS / 4 / first))))
    return min([first, *(device.seconds(work, 0, 1) for _each in range(int(store.get("repeats"))))])
