"""What TransferBench prints: the presets a2a and p2p, the tests of a config file, and its list of GPUs.

The layouts are those of ROCm/TransferBench: plain columns in src/TransferBench.cpp at v1.52, and the box-drawn
tables of src/client/ in later releases.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .text import clean_lines, wrong_kind

ALL_TO_ALL, ONE_WAY, BOTH_WAYS = "a2a", "unidirectional", "bidirectional"

_RATE = r"\d{1,12}\.\d{2,6}|-?nan|-?inf"
_DEVICE = r"([CG]PU) (\d{1,4})"
_BORDERS = "[|,?\u2500-\u257f]"  # a code page that lacks the boxes leaves question marks


def parse_transferbench(text: object) -> dict[str, Any]:
    log = read_log(clean_lines(text))
    if not log["tables"] and not log["errors"]:
        raise wrong_kind(text, "a result of TransferBench", "TransferBench a2a")
    return log


def read_log(lines: Iterable[str]) -> dict[str, Any]:
    """Parse the output of ``clean_lines``. Text of another kind gives no table and no error."""
    reader = _Reader()
    for line in lines:
        reader.take(" ".join(re.sub(_BORDERS, " ", line).split()), line)
    tables = [table.result() for table in reader.tables]
    names = {table["name"] for table in tables}
    half = reader.before_summary or (len(names & {ONE_WAY, BOTH_WAYS}) == 1 and not reader.one_mode)
    return {
        "links": tables[0]["links"] if tables else [],
        "average_gb_s": tables[0]["average_gb_s"] if tables else None,
        "complete": bool(tables) and not half and all(table["complete"] for table in tables),
        "tables": tables,
        "errors": reader.errors if tables or reader.version else [],
        "gpus": [{"name": name, "bdf": bdf} for name, bdf in reader.gpus.items()],
        "version": reader.version,
    }


def _rate(cell: str) -> float:
    """A cell's rate. nan, inf and N/A mean that nothing was transferred, and give 0."""
    return float(cell) if cell[0].isdigit() else 0.0


def _memory(code: str) -> str:
    """``G0`` is GPU 0. A transfer may have no source or target, or several."""
    kinds = {**dict.fromkeys("GF", "GPU"), **dict.fromkeys("CB", "CPU")}
    places = re.findall(r"([A-MO-Z])(\d+)", code)
    return " and ".join(f"{kinds[kind]} {index}" if kind in kinds else kind + index for kind, index in places) or "none"


class _Table:
    def __init__(self, name: str, devices: list[str]) -> None:
        self.name, self.devices = name, devices
        self.rows: set[str] = set()
        self.links: list[dict[str, Any]] = []
        self.skipped: list[dict[str, str]] = []
        self.average: float | None = None
        self.aggregate: float | None = None
        self.ended = False

    def take(self, line: str) -> None:
        if found := re.match(rf"{_DEVICE} (-> )?(.*)", line):
            if bool(found[3]) == (self.name != ALL_TO_ALL):
                self._row(f"{found[1]} {int(found[2])}", found[4].split())
        elif found := re.match(rf"Transfer \d+ ({_RATE}) GB/s .* bytes (\w+) -> \S+ -> (\w+)$", line):
            self.links.append({"source": _memory(found[2]), "target": _memory(found[3]), "gb_s": _rate(found[1])})
        elif found := re.match(rf"(Average|Aggregate) bandwidth \(GPU Timed\): ({_RATE}) GB/s", line):
            setattr(self, found[1].lower(), _rate(found[2]))
        elif found := re.fullmatch(rf"Averages \(During ?\w+\):(?: \S+){{3}} ({_RATE}|N/A)", line):
            self.average, self.ended = None if found[1] == "N/A" else _rate(found[1]), True
        elif re.match(rf"Aggregate (?:bandwidth \(CPU Timed\):|\(CPU\)) (?:{_RATE}) GB/s", line):
            self.ended = self.ended or bool(self.devices) == ("bandwidth" in line)

    def _row(self, source: str, cells: list[str]) -> None:
        needed = len(self.devices) + (self.name == ALL_TO_ALL)  # a total follows, so the last cell is whole
        whole = len(cells) >= needed and all(re.fullmatch(f"{_RATE}|N/A", cell) for cell in cells[: len(self.devices)])
        if not whole or source in self.rows or source not in self.devices:
            return
        self.rows.add(source)
        for place, target in enumerate(self.devices):
            ends = {"source": source, "target": target}
            if source == target:
                continue
            # For p2p, N/A between two GPUs stands for 0. Elsewhere it is a pair that was not tried.
            if cells[place] == "N/A" and (self.name == ALL_TO_ALL or "CPU" in source + target):
                self.skipped.append(ends)
            else:
                self.links.append({**ends, "gb_s": _rate(cells[place])})

    def result(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "devices": self.devices,
            "links": self.links,
            "skipped": self.skipped,
            "average_gb_s": self.average,
            "aggregate_gb_s": self.aggregate,
            "complete": self.ended and self.rows == set(self.devices) and bool(self.devices or self.links),
        }


class _Reader:
    def __init__(self) -> None:
        self.tables: list[_Table] = []
        self.errors: list[str] = []
        self.gpus: dict[str, str] = {}
        self.version: str | None = None
        self.one_mode = False
        self.before_summary = False  # a2a may first list its transfers as a test, which the summary repeats
        self._test: str | None = None  # other programs print such a heading too, so it waits for an executor

    def take(self, line: str, printed: str) -> None:
        if found := re.match(r"(SRC(?:\+EXE)?\\(?:EXE\+)?DST) [CG]PU \d", line):
            name = ALL_TO_ALL if "STotal" in line else BOTH_WAYS if found[1] == "SRC\\DST" else ONE_WAY
            self.tables.append(_Table(name, [f"{kind} {int(number)}" for kind, number in re.findall(_DEVICE, line)]))
            self.before_summary = False
        elif re.fullmatch(r"GPU-\w+ All-To-All benchmark:", line):
            self.before_summary = True
        elif not self.before_summary and (found := re.fullmatch(r"Test (\d+):", line)):
            self._test = f"test {found[1]}"
        elif self._test and line.startswith("Executor: "):
            self.tables.append(_Table(self._test, []))
            self._test = None
        elif found := re.search(r"TransferBench v(\d[\d.]*)", line):
            self.version = found[1]
        elif re.match(r"P2P_MODE = [12]\b", line):
            self.one_mode = True
        elif found := re.match(
            r"GPU (\d{1,4}) .*? ([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])\b", line, re.IGNORECASE
        ):
            self.gpus[f"GPU {int(found[1])}"] = found[2].lower()
        elif line.startswith("[ERROR] "):
            self.errors = [*self.errors, printed][:20]
        elif self.tables and not self.before_summary:
            self.tables[-1].take(line)
