"""Separate new errors from old. Counters count from boot, so each is compared with what an earlier run saw."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..._base import files
from ..._base.errors import InputError
from .gpus import Gpu
from .network import Port


class Counter(NamedTuple):
    value: int
    since: float  # when it was first seen at this value
    growth: int  # how much it had grown by then; 0 if the first reading had this value


def current(gpus: list[Gpu], ports: list[Port]) -> dict[str, int]:
    values = {}
    for gpu in gpus:
        if gpu.ras and not gpu.ras.unreadable:
            values[f"{gpu} uncorrectable"] = gpu.ras.uncorrectable
            values[f"{gpu} correctable"] = gpu.ras.correctable
            values[f"{gpu} deferred"] = gpu.ras.deferred
        if gpu.metrics:
            values.update({f"{gpu} throttle {name}": count for name, count in gpu.metrics.throttle.items()})
            values.update({f"{gpu} pcie {name}": count for name, count in gpu.metrics.pcie_errors.items()})
        if gpu.link and gpu.link.replays is not None:
            values[f"{gpu} replays"] = gpu.link.replays
        for hop in gpu.link.hops if gpu.link else ():
            values.update({f"{hop.bdf} aer_{kind}": count for kind, count in hop.errors.items()})
    for port in ports:
        values.update({f"{port} {name}": count for name, count in port.errors.items()})
        if port.pcie and port.pcie.fatal_errors is not None:
            values[f"{port.pcie.bdf} aer_fatal"] = port.pcie.fatal_errors
    return values


def recall(history: Mapping[str, Any], boot_id: str | None, booted_at: float | None) -> dict[str, Counter]:
    """The counters that ``remember`` stored in an earlier run. Empty after a reboot.

    If the clock has been set since, their times shift with the boot time, so that counters age by uptime.
    """
    if history.get("boot_id") != boot_id:
        return {}
    step = booted_at - history["booted_at"] if booted_at and history.get("booted_at") else 0
    stored = history.get("counters", {})
    return {key: Counter(value, since + step, growth) for key, (value, since, growth) in stored.items()}


def track(values: Mapping[str, int], earlier: Mapping[str, Counter], now: float, window_s: float) -> dict[str, Counter]:
    """The counters, updated with new readings. Growth inside the window adds up."""
    counters = dict(earlier)
    for key, value in values.items():
        old = counters.get(key)
        if old is None or value < old.value:
            counters[key] = Counter(value, now, 0)
        elif value > old.value:
            counters[key] = Counter(value, now, value - old.value + (old.growth if now - old.since < window_s else 0))
    return counters


def remember(counters: Mapping[str, Counter], boot_id: str | None, booted_at: float | None) -> dict[str, Any]:
    stored = {key: list(counter) for key, counter in counters.items()}
    return {"format": files.FORMAT, "boot_id": boot_id, "booted_at": booted_at, "counters": stored}


def checked(history: dict[str, Any]) -> dict[str, Any]:
    """A stored history with its types checked, for ``files.read_json``."""
    counters = {key: [int(value), float(at), int(grown)] for key, (value, at, grown) in history["counters"].items()}
    booted = {"booted_at": float(history["booted_at"])} if history.get("booted_at") else {}
    return {"format": files.FORMAT, **history, **booted, "counters": counters}


def read(path: Path) -> dict[str, Any]:
    """A stored history. One that is absent or damaged counts as none: each counter is then seen for the first time."""
    with contextlib.suppress(InputError):
        return files.read_json(path, checked, "") or {}
    return {}
