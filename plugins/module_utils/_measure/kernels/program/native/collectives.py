"""One rank's part in an all-reduce through RCCL, within a node or across nodes. Every sum is checked."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from ctypes import c_float, sizeof
from pathlib import Path
from typing import Any

from ..choice import small_sizes
from ..device import LINKS, Device, bus_gb_s
from . import api
from .gpu import Gpu, preload_rccl, select


def all_reduce(device: Device, rank: int, ranks: int, size: int, store: str) -> dict[str, Any]:
    """The ranks of one node. Rank 0 leaves RCCL's id in the file ``store``; the runner has the deadline."""
    if rank == 0:
        Path(store).write_bytes(_new_id(device))
    while len(unique := Path(store).read_bytes()) < sizeof(api.UniqueId):
        time.sleep(0.005)
    gb_s, wrong = _reduce(device, rank, ranks, size, unique, small_sizes(size), timings=2)
    return {"busbw_gb_s": gb_s, "wrong_words": wrong}


def across_nodes(device: Device, rank: int, request: Mapping[str, Any], store_fd: int) -> dict[str, Any]:
    until = time.monotonic() + request["load_s"] if request["load_s"] else None
    with _lead(device, request, store_fd) if rank == 0 else _follow(request) as unique:
        gb_s, wrong = _reduce(device, rank, request["ranks"], request["size"], unique, until=until)
    return {"gb_s": gb_s, "wrong": wrong, "size_bytes": request["size"]}


def _open(device: Device) -> tuple[api.Library, Gpu]:
    if device.is_amd:
        preload_rccl()
    gpu = select(device)
    return api.load(gpu.platform, "collectives"), gpu


def _new_id(device: Device) -> bytes:
    library, _gpu = _open(device)
    return bytes(library.get("unique_id"))


@contextlib.contextmanager
def _lead(device: Device, request: Mapping[str, Any], store_fd: int) -> Iterator[bytes]:
    """Send RCCL's id to each rank of this trial.

    At the end, wait until all are done, since peers may still be reading.
    """
    unique, trial = _new_id(device), request["trial"].encode()
    others: list[socket.socket] = []
    with socket.socket(fileno=store_fd) as store:
        while len(others) < request["ranks"] - 1:
            other = store.accept()[0]
            other.settimeout(request["seconds"])
            with contextlib.suppress(OSError):  # a rank of a trial that was cancelled may still be in the queue
                if other.recv(len(trial), socket.MSG_WAITALL) == trial:
                    other.sendall(unique)
                    others.append(other)
    yield unique
    for other in others:
        other.recv(1)
    for other in others:
        other.sendall(b".")


@contextlib.contextmanager
def _follow(request: Mapping[str, Any]) -> Iterator[bytes]:
    with socket.create_connection(("127.0.0.1", request["store"])) as leader:
        leader.sendall(request["trial"].encode())
        unique = leader.recv(sizeof(api.UniqueId), socket.MSG_WAITALL)
        if len(unique) < sizeof(api.UniqueId):
            raise ConnectionError("The first rank hung up")
        yield unique
        with contextlib.suppress(OSError):
            leader.sendall(b".")
            leader.recv(1)


def _reduce(
    device: Device,
    rank: int,
    ranks: int,
    size: int,
    unique: bytes,
    smaller: Sequence[int] = (),
    timings: int = 1,
    until: float | None = None,
) -> tuple[float, int]:
    """The best bus bandwidth, and the number of wrong sums before and after the timed ones.

    With ``until``, the sums go on until the clock of some rank has passed it.
    """
    library, gpu = _open(device)
    group = library.get("join", ranks, api.UniqueId.from_buffer_copy(unique), rank)
    with gpu.memory(size) as values, gpu.zeros(8) as wrong:

        def add(count: int) -> None:
            kind, operation = api.CONSTANTS["ncclFloat32"], api.CONSTANTS["ncclSum"]
            library.call("all_reduce", values, values, count, kind, operation, group, None)

        def check(count: int) -> None:
            gpu.launch("ramp", count, values, count, c_float(rank % 4 + 1), 0)
            add(count)
            gpu.launch("ramp", count, values, count, c_float(sum(other % 4 + 1 for other in range(ranks))), wrong)

        def is_time_up(until: float) -> bool:
            gpu.write(values, bytes(c_float(time.monotonic() > until)))
            add(1)
            return any(gpu.read(values, 4))

        for each in (*smaller, size):
            check(each // 4)
        seconds = min(gpu.seconds(lambda: add(size // 4), LINKS) for _each in range(timings))
        check(size // 4)
        while until and not is_time_up(until):
            check(size // 4)
        return bus_gb_s(size, seconds, ranks), int.from_bytes(gpu.read(wrong, 8), "little")
