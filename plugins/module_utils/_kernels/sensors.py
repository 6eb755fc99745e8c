"""What the node's facts say about the GPUs before, during and after a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Callable

READ_S = 2  # a sensor that blocks must not put us behind the samples of a burn-in
KINDS = ("uncorrectable", "correctable")


def users(gpu: Mapping[str, Any]) -> str:
    """Who computes on the GPU, in words; empty if nobody does. A desktop only draws, and is not among them."""
    names = [
        f"{holder['name'] or 'a process'} (pid {holder['pid']}, user {holder['user'] or 'unknown'})"
        for holder in gpu.get("holders") or ()
    ]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


class Watch:
    def __init__(self, gpus: Sequence[Mapping[str, Any]], gather: Callable[..., Mapping[str, Any]]) -> None:
        self.gather = gather
        self.counts = {gpu["bdf"]: dict(gpu.get("ras") or {}) for gpu in gpus}

    def read(self) -> dict[str, dict[str, Any]]:
        """Each GPU's hottest sensor, its power, and its errors since the last reading."""
        gpus = self.gather(timeout=READ_S)["gpus"] if self.counts else []
        return {gpu["bdf"]: self._reading(gpu) for gpu in gpus}

    def _reading(self, gpu: Mapping[str, Any]) -> dict[str, Any]:
        hottest = max((sensor["celsius"] for sensor in gpu.get("temperatures") or ()), default=None)
        reading = {"temperature_c": hottest, "power_w": gpu.get("power_w")}
        before = self.counts.setdefault(gpu["bdf"], {})
        for kind in KINDS:
            now = (gpu.get("ras") or {}).get(kind)
            if now is not None:
                reading[kind] = None if before.get(kind) is None else max(0, now - before[kind])
                before[kind] = now
        return reading
