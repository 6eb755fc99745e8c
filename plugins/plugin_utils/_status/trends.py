"""Each GPU's figures over the days. They are thinned as they are read: a large fleet has millions."""

from __future__ import annotations

import datetime
from array import array
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._runner.report import stamp
from .._gate.fleet.figures import KINDS
from .._ledger.outcome import CORRECTED
from .._ledger.records import Machine, PackedDay

MOST_POINTS = 30
UNITS = {**{name: kind.unit for name, kind in KINDS.items()}, CORRECTED: "errors"}
WORDS = {**{name: kind.words for name, kind in KINDS.items()}, CORRECTED: "corrected errors"}


class _Series:
    """One machine's values on the days that had this set of figures. Arrays take far less memory than lists."""

    def __init__(self, keys: str, first: list[float]) -> None:
        self.first, self.last_day = first, 0
        self.worst = [max if key.rsplit("|", 2)[1] == CORRECTED else min for key in keys.split("\n")]
        self.points: dict[int, array[float]] = {}
        self._point, self._days = 0, array("d")

    def add(self, day: int, point: int, values: list[float]) -> None:
        if point != self._point:
            self.thin()
            self._point, self._days = point, array("d")
        self._days.fromlist(values)
        self.last_day = day

    def thin(self) -> None:
        if self._days:
            step = len(self.worst)
            self.points[self._point] = array("d", [worst(self._days[at::step]) for at, worst in enumerate(self.worst)])

    def last(self, column: int) -> float:
        return self._days[column - len(self.worst)]


class Trends:
    """A point is the worst value of a stretch of days, so a short dip stays visible."""

    def __init__(self, machines: Mapping[str, Machine], days: int) -> None:
        self._stretch = -(-days // MOST_POINTS)
        self._dates: list[str] = []
        self._count = 0
        self._series: dict[str, dict[str, _Series]] = {key: {} for key in machines}

    def add(self, day: PackedDay) -> None:
        point, self._count = self._count // self._stretch, self._count + 1
        self._dates[point:] = [day["date"]]
        for machine, (keys, values) in day["figures"].items():
            if (own := self._series.get(machine)) is not None:
                (own.get(keys) or own.setdefault(keys, _Series(keys, values))).add(self._count, point, values)

    def of(self, machine: Machine, oldest: float) -> Iterator[dict[str, Any]]:
        """The trends of the machine's present GPUs. Corrected errors count if they have grown since ``oldest``."""
        places = {serial: bdf for bdf, serial in machine["serials"].items()}
        present = set(machine["had"].get("gpus", ())) - machine["serials"].keys()
        columns: dict[str, list[tuple[_Series, int]]] = {}
        for keys, series in self._series[machine["id"]].items():
            series.thin()
            for column, key in enumerate(keys.split("\n")):
                columns.setdefault(key, []).append((series, column))
        for key, parts in columns.items():
            gpu, figure, backend = key.rsplit("|", 2)
            if gpu in places or gpu in present:
                about = {"gpu": places.get(gpu, gpu), "serial": gpu if gpu in places else None, "figure": figure}
                trend = self._trend(figure, parts)
                if figure == CORRECTED:
                    growth = machine["corrected"].get(gpu)
                    gained = growth["gained"] if growth and growth["at"] > oldest else 0
                    trend.update(gained=gained, worsening=gained > 0, gained_since=growth and stamp(growth["since"]))
                yield {**about, "backend": backend or None, "unit": UNITS[figure], **trend}

    def _trend(self, figure: str, parts: list[tuple[_Series, int]]) -> dict[str, Any]:
        latest, its_column = max(parts, key=lambda part: part[0].last_day)
        first, last = parts[0][0].first[parts[0][1]], latest.last(its_column)
        points: dict[int, float] = {}
        for series, column in parts:
            for point, values in series.points.items():
                points[point] = series.worst[column](points.get(point, values[column]), values[column])
        return {
            "first": first,
            "last": last,
            "worsening": figure != CORRECTED and last < first * (1 - KINDS[figure].margin / 2),
            "points": {self._dates[point]: points[point] for point in sorted(points)},
        }


def ordinal(date: str) -> int:
    return datetime.date.fromisoformat(date).toordinal()
