"""The checks of ``gpu_verify``. A step that hung, crashed or never ran is reported once, by its first check."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from ...._base.findings import REPLACE, Finding, Suite, by_hand, unknown
from ..record import Record
from . import build, gpu, links, sweep
from .build import MORE_TIME, missing_library, setup_advice, why_ended
from .gpu import FAULTS, trouble

RULES = {
    "torch.build": build.torch_build,
    "compute.exact": gpu.compute_exact,
    "compute.sweep": sweep.compute_sweep,
    "compute.speed": gpu.compute_speed,
    "memory.bandwidth": gpu.memory_bandwidth,
    "memory.pattern": gpu.memory_pattern,
    "link.host": links.link_host,
    "link.peer": links.link_peer,
    "collective.correct": links.collective_correct,
    "collective.bandwidth": links.collective_bandwidth,
    "gpu.throttle": gpu.gpu_throttle,
}

suite: Suite[Record] = Suite()
NEED_BLAS = ("dense", "speed", "burn")

_DOING = {
    "first_use": "the first calls to the runtime and the BLAS",
    "exact": "the exact products",
    "dense": "the dense product",
    "speed": "the timed products",
    "copy": "the timed copies",
    "pattern": "the memory patterns",
    "host": "the copies to and from the host",
    "sweep": "the sweep",
    "burn": "the burn-in",
}


def _register(check_id: str) -> None:
    """Every check also reports its own steps that hung, crashed or never ran."""

    @suite.check(check_id)
    @functools.wraps(RULES[check_id])
    def rule(record: Record) -> Iterator[Finding]:
        if record.request.wants(check_id):
            yield from _incomplete(record, check_id)
            yield from RULES[check_id](record)


for _check_id in RULES:
    _register(_check_id)


def _incomplete(record: Record, check_id: str) -> Iterator[Finding]:
    wanted = [each for each in RULES if record.request.wants(each)]
    yield from _failed_steps(record, check_id)
    if not record.devices:
        if check_id == wanted[0] != "torch.build":
            fix = by_hand("setup", "Take torch.build out of skip, and it will say why.")
            yield unknown(None, "No kernel ran.", fix=fix)
    elif not record.first("done"):
        if wanted[0] == check_id:
            yield unknown(None, f"The kernels stopped early: {why_ended(record)}", fix=MORE_TIME)
    else:
        for key in record.devices:
            missed = [record.check_of(step) for step in record.plan["steps"] if record.missed(step, key)]
            if next((each for each in missed if each in wanted and each != "torch.build"), None) == check_id:
                yield from _untested(record, key)


def _failed_steps(record: Record, check_id: str) -> Iterator[Finding]:
    failed: dict[tuple[str, str], dict[str, Mapping[str, Any]]] = {}
    for event in record.every("step"):
        if "trouble" in event and record.check_of(event["step"]) == check_id:
            failed.setdefault((event["step"], event["trouble"]), {}).setdefault(event["key"], event)
    reported: set[tuple[str | None, str]] = set()
    for (step, kind), events in failed.items():
        if step in NEED_BLAS and (missing := missing_library(record, "blas")):
            findings = [unknown(None, f"There is no {missing[0]}, which {_DOING[step]} would need.", fix=missing[1])]
        elif kind in FAULTS and _is_alike(record, step, kind):
            first, *others = events.values()
            who = f"All {len(events)} GPUs" if others else "The GPU"
            summary = f"{who} {FAULTS[kind]} in {_DOING[step]}: {first['detail'].rstrip('.')}."
            findings = [unknown(None if others else first["key"], summary, fix=setup_advice(record))]
        else:
            findings = [
                trouble(key, _who(record, event), _DOING[step], event, REPLACE) for key, event in events.items()
            ]
        yield from (finding for finding in findings if (finding["subject"], kind) not in reported)
        reported.update((finding["subject"], kind) for finding in findings)


def _is_alike(record: Record, step: str, kind: str) -> bool:
    """Whether every GPU had this trouble at its first try. That points to the set-up, not to a GPU.

    A lone GPU has none to compare with, so this applies only to its first use, and to the sweep's rare instructions.
    """
    events = record.every("step", step=step)
    several = len({event["key"] for event in events}) > 1
    return all(event.get("trouble") == kind for event in events) and (several or step in ("first_use", "sweep"))


def _who(record: Record, event: Mapping[str, Any]) -> str:
    return "The GPU" if len(record.devices[event["key"]]) == 1 else f"A partition (device {event['ordinal']})"


def _untested(record: Record, key: str) -> Iterator[Finding]:
    wait = by_hand("job", "Run again when it is idle, or name only idle GPUs in devices.")
    if key in record.plan["busy"]:
        yield unknown(key, f"The GPU is in use by {record.plan['busy'][key]}, so no kernel ran on it.", fix=wait)
    elif record.every("occupied", key=key):
        yield unknown(key, "Another program holds much of the GPU's memory, so it was not tested.", fix=wait)
    elif not record.request.wants("torch.build") and not any(
        event["step"] != "first_use" for event in record.every("step", key=key)
    ):
        fix = by_hand("setup", "Take torch.build out of skip, and it will say why.")
        yield unknown(key, "The GPU was not tested.", fix=fix)
