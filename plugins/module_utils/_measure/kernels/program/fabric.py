"""A node's ranks in the all-reduces across nodes. Each trial forks fresh ones, so a hung one can be killed.

It takes one request a line, and ends itself and its ranks when its input closes.
"""

from __future__ import annotations

import gc
import json
import os
import resource
import socket
import tempfile
import time
from collections.abc import Mapping
from multiprocessing.connection import wait
from types import ModuleType
from typing import Any

from ...._base import signals
from . import backends, choice
from .device import Device
from .native import compiler, libraries
from .supervisor import MARK
from .workers import UnableError, Worker, stop_all


def main(plan: dict[str, Any]) -> None:
    signals.lead_group()
    gc.disable()  # collecting only slows the import of torch
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def reply(**answer: Any) -> None:
        out.write(f"\n{MARK}{json.dumps(answer)}\n")
        out.flush()

    # torch's store would listen on every address. This one is on the loopback, and peers come through the agents.
    store = socket.create_server(("127.0.0.1", 0), backlog=4096)
    try:
        steps, devices = _prepare(plan)
    except UnableError as error:
        reply(id=0, trouble=str(error))
        return
    # The two back ends meet in different ways, so they are never paired.
    kind = f"{len(devices)} x {', '.join(sorted({device.name or device.arch for device in devices}))}"
    if plan["backend"] == "native":
        kind += " under the native kernels"
    size, on_cpu = min(device.reduce_bytes for device in devices), not devices[0].is_gpu
    reply(id=0, kind=kind, ranks=len(devices), size=size, on_cpu=on_cpu, store=store.getsockname()[1])
    with open(0, "rb", buffering=0) as requests:  # unbuffered, so that waiting on the descriptor misses no line
        for request in map(json.loads, requests):
            if "ranks" in request:
                reply(id=request["id"], **_trial(steps, devices, request, store.fileno()))
    signals.kill_own_group()


def _trial(steps: ModuleType, devices: list[Device], request: Mapping[str, Any], store_fd: int) -> dict[str, Any]:
    """Run one all-reduce.

    Under load, a second process on each GPU runs the burn-in, and ``products`` says for each GPU whether that was
    right.
    """
    ranks = enumerate(devices, request["first"])
    calls: list[tuple[Any, ...]] = [(steps.across_nodes, device, rank, request, store_fd) for rank, device in ranks]
    if request["load_s"]:
        calls += [(steps.burn, device, request["load_s"], 1) for device in devices]
    answer = _in_workers(calls, request["seconds"])
    if "trouble" in answer:
        return answer
    products: dict[str, bool] = {}
    for device, burn in zip(devices, answer["values"][len(devices) :]):
        products[device.key] = products.get(device.key, True) and not burn["wrong"] and not burn["far_rows"]
    return {"values": answer["values"][: len(devices)], "products": products}


def _prepare(plan: Mapping[str, Any]) -> tuple[ModuleType, list[Device]]:
    steps, event = backends.load(plan)
    if plan["backend"] == "native":
        for part in ("runtime", "compiler", "collectives"):
            if part not in event["libraries"]:
                name, fix = plan["missing"].get(part, (libraries.NAMES[event["platform"]][part], "Install it."))
                raise UnableError(f"there is no {name}. To get it: {fix}")
    if not steps:
        raise UnableError(f"PyTorch does not load: {event['detail']}")
    seen = _value(plan, steps.survey, plan)
    devices = [Device(**each) for each in choice.chosen(seen["devices"], plan)]
    if not devices:
        raise UnableError(seen.get("why_none") or "it has no GPU to use")
    if plan["backend"] == "native":
        with tempfile.TemporaryDirectory(prefix="gpuops-kernels-") as scratch:
            code = {arch: _value(plan, _build, arch, scratch) for arch in {device.arch for device in devices}}
        devices = [device._replace(code=code[device.arch]) for device in devices]
    return steps, devices


def _build(arch: str, scratch: str) -> bytes:
    os.environ["TMPDIR"] = scratch  # hiprtc works in files, and leaves them if it crashes
    return compiler.build(arch)


def _value(plan: Mapping[str, Any], *call: Any) -> Any:
    answer = _in_workers([call], plan["seconds"])
    if "trouble" in answer:
        raise UnableError(answer["trouble"])
    return answer["values"][0]


def _in_workers(calls: list[tuple[Any, ...]], seconds: float) -> dict[str, Any]:
    """Run each call in a worker, and return all values or the first trouble. New input, or its end, cancels them."""
    deadline = time.monotonic() + seconds
    workers = [Worker(deadline) for _each in calls]
    for worker, call in zip(workers, calls):
        worker.start(*call)
    waiting: dict[Any, Worker] = {worker.pipe: worker for worker in workers}
    values = {}
    try:
        while waiting:
            ready = wait([0, *waiting], max(0, deadline - time.monotonic()))
            if not ready or 0 in ready:
                no_answer = {"detail": "cancelled" if ready else f"no answer in {seconds:g} s"}
                return {"trouble": next(iter(waiting.values())).with_log(no_answer)["detail"]}
            worker = waiting.pop(ready[0])
            outcome = worker.answer()
            if "trouble" in outcome:
                return {"trouble": outcome["detail"]}
            values[worker] = outcome["value"]
        return {"values": [values[worker] for worker in workers]}
    finally:
        stop_all(workers)
