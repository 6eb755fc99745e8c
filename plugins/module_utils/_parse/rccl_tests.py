"""The table that rccl-tests and nccl-tests print."""

from __future__ import annotations

import re
from typing import Any

from .._base.errors import InputError
from .text import MAX_LINE, clean_lines, wrong_kind

MAX_ROWS = 200_000  # a sweep has 31; every type and operation together, under 3,000
MAX_ERRORS = 5
MAX_WARNING = 300  # characters
PLACEMENTS = ("out_of_place", "in_place")

_NUMBER = r"\d{1,20}(?:\.\d{1,20})?(?:e[+-]?\d\d)?"
_TYPE = r"(?:u?int(?:8|32|64)|char|int|half|float|double|bfloat16|bf16|f(?:p|loat)?8\w*)"
# Newer releases fit each figure into its column: 407.26, 1234.5, 656643, 1e+06 (getFloatStr in src/util.cu).
_RATE = rf"(?:{_NUMBER}|-?inf|-?nan)"
_MEASURE = rf" ({_NUMBER}) ({_RATE}) ({_RATE}) (N/A|{_NUMBER}\*?)(?= |$)"
_PER_ITERATION = rf"(?: {_RATE}){{4}}"  # the least, greatest and 99th-percentile time, and their spread
_LEAD = rf"(\d{{1,20}}) \d{{1,20}} ({_TYPE})(?: [a-z]+)?(?: -?\d{{1,6}})?"
_LOG = r":\d+:\d+ \[-?\d+\] |: Test (?:[A-Z]+ failure|timeout)"  # what follows the host's name in a log line
_FAILURE = r"Test (?:[A-Z]+ failure|timeout)|Memory access fault by GPU|^\[ERROR\] The number of requested GPUs"
_RCCL_LINE = r"NCCL (?:WARN|ERROR) .*|\[FATAL ERROR\].*"
_SETUP = r"nThread (\d{1,6}) nGpus (\d{1,6}) minBytes (\d{1,20}) maxBytes (\d{1,20}) step: (\d{1,20})\((\w+)\)"
_DEVICE = r"Rank \d+ (?:Group \d+ )?Pid \d+ on (\S+) device \d+ \[([^\]]*)\] ?(.*)"


class _Run:
    """One run's lines, taken in order."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []
        self.devices: list[dict[str, str]] = []
        self.hosts: set[str] = set()
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.collective: str | None = None
        self.setup: re.Match[str] | None = None
        self.reduced_to: int | None = None
        self.out_of_bounds: int | None = None
        self.avg_busbw: float | None = None
        self.placements: tuple[str, ...] = PLACEMENTS
        self.half = _MEASURE  # of a row, for one placement
        self.error_column = False  # old releases print the largest difference, which is not 0 for a healthy float sum
        self.recognised = self.checked = self.flawed = self.torn = self.ended = False
        self.pending = ""  # a row is printed in three pieces, and a log line may land between them

    def is_over_at(self, remark: str) -> bool:
        """Whether this comment opens another run."""
        if remark.startswith("Collective test starting"):
            return self.recognised
        if remark.startswith("nThread "):
            return bool(self.setup or self.rows or self.ended)
        return self.ended and remark.startswith(("out-of-place", "size count"))

    def take_remark(self, remark: str) -> None:
        if found := re.match(r"Collective test (?:starting|concluded): (\w+)_perf", remark):
            self.collective = found[1]
        elif found := re.match(_SETUP, remark):
            self.setup = found
        elif found := re.match(_DEVICE, remark):
            self.devices.append({"host": found[1], "bus": found[2], "name": found[3]})
            self.hosts.add(found[1])
        elif found := re.match(r"Reducing maxBytes to (\d{1,20})", remark):
            self.reduced_to = int(found[1])
        elif found := re.match(r"size count type.* busbw (\S+)", remark):
            self.error_column = found[1] == "error"
            self.half = _MEASURE + _PER_ITERATION if " i_min " in remark else _MEASURE
        elif found := re.match(r"Out of bounds values ?: ?(\d{1,20}) (OK|FAILED)", remark):
            self.out_of_bounds = int(found[1])
        elif found := re.match(rf"Avg bus bandwidth ?: ?(?:({_NUMBER})|-?nan|-?inf)", remark):
            self.avg_busbw, self.ended = float(found[1]) if found[1] else None, True
        elif (alone := remark.removesuffix(" (+ per-iteration)")) in ("out-of-place", "in-place"):
            self.placements = (alone.replace("-", "_"),)
        self.recognised = self.recognised or bool(found)

    def take_output(self, line: str) -> None:
        if "Test " in line or "GPU" in line:
            self._note_failure(line)
        if "NCCL " in line or "FATAL" in line:
            self._note_warning(line)
        if not line[0].isdigit():
            return
        line = self._without_log(line)
        if re.match(rf"{_LEAD}(?= |$)", line):
            self._drop_pending()
            self.pending = line
        elif self.pending and re.match(_MEASURE, f" {line}"):
            self.pending = f"{self.pending} {line}"[:MAX_LINE]
        else:
            return
        if found := re.match(_LEAD + self.half * len(self.placements), self.pending):
            self._add_row(found.groups())

    def _note_failure(self, line: str) -> None:
        if found := re.search(_FAILURE, line):
            self.recognised = self.recognised or found.group().startswith("Test ")
            if len(self.errors) < MAX_ERRORS and line[found.start() :] not in self.errors:
                self.errors.append(line[found.start() :])

    def _note_warning(self, line: str) -> None:
        """Keep RCCL's last warnings, each once, since every rank prints the same."""
        if found := re.search(_RCCL_LINE, line):
            text = found[0][:MAX_WARNING]
            self.warnings = [*(each for each in self.warnings if each != text), text][-MAX_ERRORS:]

    def _without_log(self, line: str) -> str:
        """A piece of a row without the log line that was appended to it, with no space before the host's name."""
        found = re.search(_LOG, line)
        if not found:
            return line
        before = re.sub(r"\[\d{4}-[^\]]*\] \S*$", "", line[: found.start()])
        if " " not in before:
            return ""  # a whole log line, from a host whose name starts with a digit
        for host in self.hosts:
            if before.endswith(host):
                return before[: -len(host)].strip()
        head, _space, last = before.strip().rpartition(" ")
        kept = re.match(r"N/A|-?\d+(?=[A-Za-z]|$)", last)
        return f"{head} {kept.group() if kept else ''}".strip()

    def _add_row(self, fields: tuple[str, ...]) -> None:
        if len(self.rows) == MAX_ROWS:
            raise InputError(f"The table has more than {MAX_ROWS:,} rows. Pass one sweep of sizes.")
        row = {"size_bytes": int(fields[0]), "type": fields[1], **dict.fromkeys(PLACEMENTS)}
        for index, placement in enumerate(self.placements):
            row[placement] = self._measure(*fields[2 + 4 * index : 6 + 4 * index])
        self.rows.append(row)
        self.pending, self.recognised = "", True

    def _measure(self, time_us: str, algbw: str, busbw: str, errors: str) -> dict[str, Any]:
        wrong = None
        if errors != "N/A":
            value = float(errors.rstrip("*"))
            if value == 0 or (value >= 1 and not self.error_column):
                wrong = int(value)
            self.checked = True
            self.flawed = self.flawed or bool(wrong) or errors.endswith("*")
        rates = [float(rate) if rate[0].isdigit() else None for rate in (algbw, busbw)]
        return {"time_us": float(time_us), "algbw": rates[0], "busbw": rates[1], "wrong": wrong}

    def _drop_pending(self) -> None:
        """Drop a row that never ended. Wrong values in its first half still count."""
        if self.pending:
            self.torn = True
            if found := re.match(_LEAD + _MEASURE, self.pending):
                self._measure(*found.groups()[2:])
        self.pending = ""

    def _reaches_last_size(self) -> bool:
        if not self.setup or self.setup[6] != "factor":
            return True
        size, most, factor = (int(self.setup[group]) for group in (3, 4, 5))
        if size == 0 or factor < 2:
            return True
        while size * factor <= (self.reduced_to or most):
            size *= factor
        # Sizes are rounded down to what the ranks can share, which makes small ones 0.
        return size < 2**20 or any(row["size_bytes"] > size // factor for row in self.rows)

    def result(self) -> dict[str, Any]:
        self._drop_pending()
        whole = bool(self.rows) and self.ended and self.out_of_bounds is not None and not self.torn
        per_process = int(self.setup[1]) * int(self.setup[2]) if self.setup else 0
        return {
            "collective": self.collective or ("all_reduce" if (bus_factor(self.rows) or 0) > 1.2 else None),
            "ranks": max(len(self.devices), per_process) or None,
            "devices": self.devices,
            "rows": self.rows,
            "avg_busbw": self.avg_busbw,
            "out_of_bounds": self.out_of_bounds,
            "memory_limit_bytes": self.reduced_to,
            "errors": self.errors,
            "warnings": self.warnings,
            "complete": whole and self._reaches_last_size(),
            "correct": False if self.flawed or self.out_of_bounds else True if self.checked else None,
        }


def bus_factor(rows: list[dict[str, Any]]) -> float | None:
    """busbw / algbw. It is 2(n-1)/n for an all-reduce over n ranks, and at most 1 for every other collective."""
    measures = [row[placement] for row in rows for placement in PLACEMENTS if row[placement]]
    best = max(measures, key=lambda measure: measure["algbw"] or 0, default=None)
    if best is None or best["busbw"] is None or (best["algbw"] or 0) < 1:
        return None  # two decimals say too little about so small a figure
    return float(best["busbw"] / best["algbw"])


def parse_runs(text: object) -> list[dict[str, Any]]:
    """One table for each run in the text; none for text of another kind."""
    runs = [_Run()]
    for line in clean_lines(text):
        if line.startswith("#"):
            remark = line.lstrip("# ")
            if runs[-1].is_over_at(remark):
                runs.append(_Run())
            runs[-1].take_remark(remark)
        else:
            runs[-1].take_output(line)
    return [run.result() for run in runs if run.recognised]


def parse_rccl_tests(text: object) -> dict[str, Any]:
    runs = parse_runs(text)
    if not runs:
        raise wrong_kind(text, "the output of rccl-tests", "all_reduce_perf -b 8 -e 8G -f 2 -g 8")
    if len(runs) > 1:
        raise InputError(
            f"The text holds {len(runs)} runs of rccl-tests. Pass one at a time. If one mpirun printed them all, "
            "the program was built without MPI=1, and each process ran alone."
        )
    return runs[0]
