"""The native back end, as the runner sees it."""

from __future__ import annotations

import contextlib
import threading

from ..device import Device
from ..workers import UnableError
from .collectives import across_nodes, all_reduce
from .dense import burn, dense, speed, warm_up
from .exact import exact, problems
from .gpu import preload_rccl, select, survey
from .memory import bandwidth, host, pattern, peer
from .sweep.run import sweep

__all__ = [
    "across_nodes", "all_reduce", "bandwidth", "burn", "dense", "exact", "first_use", "host", "pattern", "peer",
    "speed", "survey", "sweep",
]  # fmt: skip


def first_use(device: Device, with_blas: bool, with_rccl: bool) -> dict[str, int]:
    """Open the GPU, and say how much memory is free. This needs no kernel of ours, so it runs while they compile."""
    # Compute the host's part of `exact` while the driver works.
    ahead = threading.Thread(target=problems, args=(device, device.seed))
    ahead.start()
    if with_rccl:
        preload_rccl()
    gpu = select(device)
    with gpu.zeros(4) as word:
        gpu.read(word, 4)
    free = gpu.free_bytes()
    if with_blas:
        with contextlib.suppress(UnableError, OSError):  # the steps that need it will say why
            warm_up(device)
    ahead.join()
    return {"free_bytes": free}
