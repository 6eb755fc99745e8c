"""Each GPU's figures over the days. They are thinned as they are read: a large fleet has millions."""

import datetime
from collections.abc import Iterator, Mapping
from typing import Any

from .._gate.fleet.figures import KINDS
from .._gate.ledger.outcome import CORRECTED
from .._gate.ledger.records import Day, Machine

MOST_POINTS = 30
UNITS = {**{name: kind.unit for name, kind in KINDS.items()}, CORRECTED: "errors"}
WORDS = {**{name: kind.words for name, kind in KINDS.items()}, CORRECTED: "corrected errors"}


class Trends:
    """A point is the worst value of a stretch of days, so a short dip stays visible."""

    def __init__(self, machines: Mapping[str, Machine], days: int) -> None:
        self._stretch = -(-days // MOST_POINTS)
        self._dates: list[str] = []
        self._count = 0
        self._worst: dict[str, dict[str, dict[int, float]]] = {key: {} for key in machines}
        self._first: dict[str, dict[str, float]] = {key: {} for key in machines}
        self._last: dict[str, dict[str, float]] = {key: {} for key in machines}

    def add(self, day: Day) -> None:
        point, self._count = self._count // self._stretch, self._count + 1
        self._dates[point:] = [day["date"]]
        for machine in self._worst.keys() & day["figures"].keys():
            series, figures = self._worst[machine], day["figures"][machine]
            for key, value in figures.items():
                points = series.get(key)
                if points is None:
                    points, self._first[machine][key] = series.setdefault(key, {}), value
                old = points.get(point, value)
                points[point] = max(old, value) if CORRECTED in key else min(old, value)
            self._last[machine].update(figures)

    def of(self, machine: Machine) -> Iterator[dict[str, Any]]:
        """Of the GPUs that it has now."""
        places = {serial: bdf for bdf, serial in machine["serials"].items()}
        present = set(machine["had"].get("gpus", ())) - machine["serials"].keys()
        for key, points in self._worst[machine["id"]].items():
            gpu, figure, backend = key.rsplit("|", 2)
            first, last = self._first[machine["id"]][key], self._last[machine["id"]][key]
            if gpu in places or gpu in present:
                yield {
                    "gpu": places.get(gpu, gpu),
                    "serial": gpu if gpu in places else None,
                    "figure": figure,
                    "backend": backend or None,
                    "unit": UNITS[figure],
                    "first": first,
                    "last": last,
                    "worsening": last > first if figure == CORRECTED else last < first * (1 - KINDS[figure].margin / 2),
                    "points": {self._dates[point]: value for point, value in points.items()},
                }


def ordinal(date: str) -> int:
    return datetime.date.fromisoformat(date).toordinal()
