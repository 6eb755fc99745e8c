"""What hung, crashed or never ran. Each gap is reported once, by the first check that it touches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._findings import DRAIN_AND_REPORT, Finding, fail, unknown
from .._kernels.record import Record
from .kernels_build import why_ended

FAULTS = {"hung": "hung", "crashed": "crashed", "error": "raised an error"}
MORE_TIME = "Raise the timeout, and run again."

_DOING = {
    "first_use": "its first kernel",
    "exact": "the exact products",
    "dense": "the dense product",
    "speed": "the timed products",
    "copy": "the timed copies",
    "pattern": "the memory patterns",
    "host": "the copies to and from the host",
    "burn": "the burn-in",
}


def trouble(subject: str | None, who: str, doing: str, outcome: Mapping[str, Any], fix: str) -> Finding:
    kind, detail = outcome["trouble"], outcome["detail"].rstrip(".")
    if kind in FAULTS:
        return fail(subject, f"{who} {FAULTS[kind]} in {doing}: {detail}.", fix=fix, observed=kind)
    advice = MORE_TIME if kind == "late" else "Free the GPU's memory, or use a current release of PyTorch."
    return unknown(subject, f"{who} could not finish {doing}: {detail}.", fix=advice)


def gaps(record: Record, check_id: str, order: Sequence[str]) -> Iterator[Finding]:
    wanted = [each for each in order if record.request.wants(each)]
    yield from _troubled_steps(record, check_id)
    if not record.devices:
        if check_id == wanted[0] != "torch.build":
            yield unknown(None, "No kernel ran.", fix="Take torch.build out of skip, and it will say why.")
    elif not record.first("done"):
        if wanted[0] == check_id:
            yield unknown(None, f"The kernels stopped early: {why_ended(record)}", fix=MORE_TIME)
    else:
        for key in record.devices:
            missed = [record.owner(step) for step in record.plan["steps"] if record.missed(step, key)]
            if next((each for each in missed if each in wanted and each != "torch.build"), None) == check_id:
                yield from _left_out(record, key)


def _troubled_steps(record: Record, check_id: str) -> Iterator[Finding]:
    reported = set()
    for event in record.every("step"):
        step, key = event["step"], event["key"]
        if "trouble" in event and record.owner(step) == check_id and (key, event["trouble"]) not in reported:
            reported.add((key, event["trouble"]))
            who = "The GPU" if len(record.devices[key]) == 1 else f"A partition (torch's device {event['ordinal']})"
            fix = DRAIN_AND_REPORT
            if step == "first_use":
                fix = f"Use a PyTorch built for {record.devices[key][0]['arch']}. If this one works elsewhere: {fix}"
            yield trouble(key, who, _DOING[step], event, fix)


def _left_out(record: Record, key: str) -> Iterator[Finding]:
    wait = "Run again when it is idle, or name only idle GPUs in devices."
    if key in record.plan["busy"]:
        yield unknown(key, f"The GPU is in use by {record.plan['busy'][key]}, so no kernel ran on it.", fix=wait)
    elif record.every("filled", key=key):
        yield unknown(key, "Another program holds much of the GPU's memory, so it was not tested.", fix=wait)
    elif not record.request.wants("torch.build") and not any(
        event["step"] != "first_use" for event in record.every("step", key=key)
    ):
        yield unknown(key, "The GPU was not tested.", fix="Take torch.build out of skip, and it will say why.")
