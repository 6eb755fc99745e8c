"""One run of ``gpu_verify``: plan it from the node's facts, run the program, and judge what it reports."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..._base.findings import verdict
from ..._catalog import gpus as catalog
from ..._catalog.rccl import rccl_variables
from ..._containers import engines
from . import launch, sensors, software
from .checks.suite import suite
from .program.device import SEEDS
from .record import STEPS, Record, measurements
from .request import Request, parse

Gpus = Sequence[Mapping[str, Any]]

RELEASE_S = 1  # the driver lists a process that has just ended until its memory is free


def verify(arguments: Mapping[str, Any], gather: Callable[..., Mapping[str, Any]]) -> dict[str, Any]:
    """The module's result. ``gather`` reads the node's facts."""
    return judge(observe(parse(arguments, suite.ids), gather))


def judge(record: Record) -> dict[str, Any]:
    findings = suite.run(record)
    return {
        "verdict": verdict(findings),
        "findings": findings,
        "measurements": measurements(record),
        "ran_with": {name: getattr(record.request, name) for name in ("backend", "python", "image", "engine")},
    }


def observe(request: Request, gather: Callable[..., Mapping[str, Any]]) -> Record:
    facts = {"gpus": [], "variables": {}} if request.on_cpu else gather()
    gpus = facts["gpus"]
    if request.level != "quick" and any(map(sensors.users, gpus)):
        time.sleep(RELEASE_S)
        gpus = gather()["gpus"]
    env = {name: os.environ[name] for name in catalog.VISIBILITY if name in os.environ}
    if not any(map(request.wants, suite.ids)):
        return Record(request, gpus, env, make_plan(request, gpus))
    asked, request = request.backend, software.choose(request, len(gpus))
    plan = make_plan(request, gpus, "SLURM_JOB_ID" in os.environ, facts["variables"])
    record = Record(request, gpus, env, plan, asked=asked)
    watch = sensors.Watch(gpus, gather)
    try:
        for event in launch.events(request, record.plan):
            record.events.append(event)
            if event["event"] == "native":
                event["missing"] = software.missing_libraries(
                    event["platform"], event["libraries"], request.image, gpus
                )
            if event["event"] == "sense":
                record.events.append({**event, "event": "sensors", "gpus": watch.read()})
    except engines.UnavailableError as error:
        record.events.append({"event": "unavailable", "summary": error.summary, "fix": error.fix})
    if record.every("step"):
        record.events.append({"event": "sensors", "sample": None, "gpus": watch.read()})
    return record


def make_plan(
    request: Request, gpus: Gpus, allocated: bool = False, variables: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """All that the program needs to know of the request and the node. ``variables`` are those that its jobs get."""
    duration = request.duration if request.level == "burn_in" else 0
    models = {gpu["bdf"]: catalog.by_id(gpu.get("device_id")) for gpu in gpus}
    return {
        "backend": request.backend,
        "variables": {  # each only where the program's own environment lacks it
            **rccl_variables(gpus),
            **{name: value for name, value in (variables or {}).items() if name.startswith("HSA_")},
        },
        "devices": list(request.devices),
        "steps": _steps(request),
        "duration": duration,
        "seed": random.SystemRandom().randrange(SEEDS) if request.seed is None else request.seed,
        "sweep_seconds": request.sweep_seconds,
        "seconds": request.timeout + duration + request.sweep_seconds,
        "step_seconds": request.timeout / 4,
        "amd_gpus": list(models),
        "allocated": allocated,  # a scheduler has chosen the GPUs, so the others do not count as missing
        "busy": {gpu["bdf"]: users for gpu in gpus if (users := sensors.users(gpu))},
        "apus": [key for key, model in models.items() if model and model.apu],
        "screens": [gpu["bdf"] for gpu in gpus if gpu.get("drives_screen")],
        "integrated_archs": sorted(catalog.INTEGRATED_GFX),
        "partition_bytes": {
            gpu["bdf"]: gpu["vram_bytes"] // len(gpu["partitions"])
            for gpu in gpus
            if gpu.get("vram_bytes") and len(gpu.get("partitions") or ()) > 1
        },
        "floors": {
            name: request.expect.get(name, max((getattr(model, name, 0) or 0 for model in models.values()), default=0))
            for name in ("bf16_tflops", "copy_gb_s", "host_gb_s", "peer_gb_s")
        },
    }


def _steps(request: Request) -> list[str]:
    steps = [step for step, check_id in STEPS.items() if step not in ("first_use", "burn") and request.wants(check_id)]
    steps = [step for step in steps if step != "sweep" or request.backend == "native"]
    if request.level == "burn_in" and (request.wants("compute.exact") or request.wants("compute.speed")):
        steps.append("burn")
    if request.wants("collective.correct") or request.wants("collective.bandwidth"):
        steps.append("all_reduce")
    if request.wants("link.peer"):
        steps.append("peer")
    return [] if request.level == "quick" else ["first_use", *steps]
