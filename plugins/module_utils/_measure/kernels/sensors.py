"""What the node's facts say about the GPUs before, during and after a run."""

from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..._parse.gpu_metrics import shares

READ_S = 2  # a sensor that blocks must not delay the samples of a burn-in
KINDS = ("uncorrectable", "deferred", "correctable")


def users(gpu: Mapping[str, Any]) -> str:
    """The processes that compute on the GPU, in words; empty if there are none. A desktop does not count."""
    names = [
        f"{holder['name'] or 'a process'} (pid {holder['pid']}, user {holder['user'] or 'unknown'})"
        for holder in gpu.get("holders") or ()
    ]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _throttle(gpu: Mapping[str, Any]) -> dict[str, int]:
    return dict((gpu.get("metrics") or {}).get("throttle", {}))


class Watch:
    def __init__(self, gpus: Sequence[Mapping[str, Any]], gather: Callable[..., Mapping[str, Any]]) -> None:
        self.gather = gather
        self.counts = {gpu["bdf"]: dict(gpu.get("ras") or {}) for gpu in gpus}
        self.at_start = {gpu["bdf"]: _throttle(gpu) for gpu in gpus}

    def read(self) -> dict[str, dict[str, Any]]:
        """Each GPU's hottest sensor, its power, its errors since the last reading, and its throttling so far."""
        gpus = self.gather(timeout=READ_S)["gpus"] if self.counts else []
        return {gpu["bdf"]: self._reading(gpu) for gpu in gpus}

    def _reading(self, gpu: Mapping[str, Any]) -> dict[str, Any]:
        hottest = max((sensor["celsius"] for sensor in gpu.get("temperatures") or ()), default=None)
        reading = {"temperature_c": hottest, "power_w": gpu.get("power_w")}
        if self.at_start.get(gpu["bdf"]):
            reading["throttled"] = shares(self.at_start[gpu["bdf"]], _throttle(gpu))
        now, before = gpu.get("ras") or {}, self.counts.get(gpu["bdf"]) or {}
        unread, unread_before = (set(each.get("unreadable", ())) for each in (now, before))
        # Each count is a sum over the GPU's blocks, so only sums over the same blocks can be compared.
        if now and before and unread == unread_before:
            reading.update({kind: max(0, now[kind] - before[kind]) for kind in KINDS})
            self.counts[gpu["bdf"]] = {**now, **{kind: max(now[kind], before[kind]) for kind in KINDS}}
        elif now and (not before or unread < unread_before):
            self.counts[gpu["bdf"]] = dict(now)
        return reading
