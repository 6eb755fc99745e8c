"""The log of the ROCm Validation Suite (rvs), and its list of GPUs.

The wordings are those of ROCm/ROCmValidationSuite: rvs/src/rvsexec_do_yaml.cpp, and each module's action and worker.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from .text import clean_lines, wrong_kind

PER_GPU = ("babel", "gpup", "gst", "iet", "pbqt", "pebb")  # the modules that name each GPU that they test
MAX_ERRORS = 20  # that are kept of an action

_ID, _NUMBER, _BDF = r"(\d{1,10})", r"(\d{1,20}(?:\.\d{1,20})?)", r"([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])"
_END = rf"\[GPU:: \d+ - {_ID} - {_BDF}\]"
_RATE = rf"(?:{_NUMBER} GBps|\(not measured\)|-?(?:nan|inf) GBps)"


def parse_rvs(text: object) -> dict[str, Any]:
    log = read_log(clean_lines(text))
    if not log["actions"] and not log["errors"]:
        raise wrong_kind(text, "a log of RVS", "rvs -c CONFIG")
    return log


def read_log(lines: Iterable[str], measuring: Collection[str] = ()) -> dict[str, Any]:
    """Parse the output of ``clean_lines``. Text of another kind gives no action and no error.

    ``measuring`` names the actions whose config is known to ask for a bandwidth.
    """
    reader = _Reader()
    for line in lines:
        reader.take(line)
    actions = [action.result(reader.gpus, reader.abridged, action.name in measuring) for action in reader.actions]
    complete = reader.closed and all(action.verdict is not None for action in reader.actions)
    return {
        "actions": actions,
        "passed": complete and not reader.errors and all(action["passed"] for action in actions),
        "complete": complete,
        "abridged": reader.abridged,
        "errors": reader.errors,
        "gpus": [{"id": number, "bdf": bdf} for number, bdf in reader.gpus.items()],
        "version": reader.version,
    }


def action_names(config: str) -> list[str]:
    """The names of the actions that a config file defines."""
    return re.findall(r"(?m)^[ \t]*-[ \t]*name[ \t]*:[ \t]*[\"']?([^\s\"']+)", config)


def measuring_actions(config: str) -> list[str]:
    """The actions of a config file that have ``test_bandwidth: true``."""
    entries = re.split(r"(?m)^(?=[ \t]*-[ \t]*name[ \t]*:)", config)
    asked = r"(?m)^[ \t]*test_bandwidth[ \t]*:[ \t]*[\"']?true"
    return [name for entry in entries if re.search(asked, entry) for name in action_names(entry)]


class _Action:
    def __init__(self, name: str) -> None:
        self.name = name
        self.module: str | None = None
        self.verdict: bool | None = None  # in the table at the end
        self.answer: bool | None = None  # of peqt, which names no GPU
        self.gpus: dict[int, dict[str, Any]] = {}
        self.links: list[dict[str, Any]] = []
        self.peers: set[int] = set()
        self.measured = False  # whether any line gives a bandwidth between GPUs
        self.passes: dict[int, int] = {}  # of each memory test
        self.memory_gb_s: list[float] = []
        self.errors: list[str] = []

    def gpu(self, number: str) -> dict[str, Any]:
        blank = dict.fromkeys(["bdf", "passed", "value", "target", "unit"])
        return self.gpus.setdefault(int(number), {"id": int(number), **blank})

    def mark(self, number: str, passed: bool, **figures: Any) -> None:
        """Record a GPU's result. If an action repeats, its first failure is kept."""
        gpu = self.gpu(number)
        if gpu["passed"] is not False:
            gpu.update(passed=passed, **figures)

    def take(self, message: str) -> None:
        if found := re.match(rf"(?:\[GPU:: {_ID}\]|(?:gst|iet) {_ID}) (.*)", message):
            self._stress(found[1] or found[2], found[3])
        elif found := re.match(rf"gpup {_ID} \S+ \S", message):
            self.mark(found[1], True)
        elif found := re.fullmatch(r"peqt (true|false)", message, re.IGNORECASE):
            self.answer = self.answer is not False and found[1].lower() == "true"
        elif found := re.match(r"mem Test (\d{1,2})\b(.*)", message):
            self._memory(int(found[1]), found[2])
        elif found := re.match(rf"pcie-bandwidth \[ ?\d+/\d+\] \[CPU:: (\d+)\] {_END} \S+ \S+ {_RATE}", message):
            self._link(f"CPU {found[1]}", found[3], found[4], [found.group(2, 3)])
        elif found := re.match(rf"(?:a2a-)?p2p-bandwidth\[ ?\d+/\d+\] {_END} {_END} (?:bidi\S+ \S+ )?{_RATE}", message):
            self.measured = True
            self._link(found[2], found[4], found[5], [found.group(1, 2), found.group(3, 4)])
        elif found := re.match(rf"p2p {_END} {_END} peers:(true|false)( distance:-1)?", message):
            if found[5] == "true" and not found[6]:  # RVS measures no path that has no distance
                self.peers.update([int(found[1]), int(found[3])])
            else:
                self._link(found[2], found[4], "0", [found.group(1, 2), found.group(3, 4)])

    def _stress(self, number: str, message: str) -> None:
        gpu = self.gpu(number)
        if found := re.match(rf"GFLOPS {_NUMBER} Target \w+ ?: {_NUMBER} met ?: ?(TRUE|FALSE)", message):
            self.mark(number, found[3] == "TRUE", value=float(found[1]), target=float(found[2]), unit="GFLOPS")
        elif found := re.match(rf"Power\(W\) {_NUMBER}", message):
            gpu.update(value=max(float(found[1]), gpu["value"] or 0), unit="W")
        elif found := re.match(r"pass: (TRUE|FALSE)", message):
            self.mark(number, found[1] == "TRUE")
        elif re.match(r"(self|accu)-check error", message):
            self.mark(number, False, value=None, unit=None)
            _note(self.errors, f"GPU {number}: {message}")

    def _memory(self, test: int, message: str) -> None:
        self.passes[test] = self.passes.get(test, 0) + message.startswith(" : PASS")
        if found := re.search(rf"bandwidth = {_NUMBER} ?GB/s", message):
            self.memory_gb_s.append(float(found[1]))
        elif message.startswith(" : FAIL"):
            _note(self.errors, f"Test {test}{message}")

    def _link(self, source: str, target: str, rate: str | None, ends: list[Any]) -> None:
        gb_s = None if rate is None else float(rate)
        self.links.append({"source": source, "target": target, "gb_s": gb_s})
        for number, bdf in ends:
            self.gpu(number)["bdf"] = bdf
            if gb_s is not None:
                self.mark(number, gb_s > 0)

    def result(self, listed: dict[int, str], abridged: bool, measuring: bool) -> dict[str, Any]:
        for number in () if self.measured else sorted(self.peers):
            self.mark(str(number), True)
        if self.peers and not (self.measured or measuring or abridged or self.errors):
            # It has `test_bandwidth: false`, for which RVS 1.5.122 reports a failure on any machine.
            self.answer, self.verdict = None, None if self.verdict is None else True
        # A path may go unmeasured in one action, and up to ROCm 7.2 babel names a GPU only as it starts.
        named_only = self.links or (self.module == "babel" and not any(gpu["value"] for gpu in self.gpus.values()))
        gpus = [{**gpu, "bdf": gpu["bdf"] or listed.get(number)} for number, gpu in self.gpus.items()]
        judged = {gpu["id"]: gpu["passed"] for gpu in gpus if gpu["passed"] is not None or named_only}
        missing = [n for n in {**listed, **self.gpus} if n not in judged] if self.module in PER_GPU else []
        # A memory test that finds errors only leaves out its PASS line, and the table still says PASS.
        most = max([len(listed), *self.passes.values()])
        short = [test for test, count in sorted(self.passes.items()) if count < max(1, most)]
        lacking = bool(missing or short or (self.module == "mem" and not self.passes)) and not abridged
        said = [each for each in (self.verdict, self.answer, *judged.values()) if each is not None]
        if self.errors or not all(said) or (lacking and self.verdict):
            passed: bool | None = False
        else:
            passed = True if not lacking and (said or (self.passes and not short)) else None
        return {
            "name": self.name,
            "module": self.module,
            "passed": passed,
            "reported": False if self.answer is False else self.verdict,
            "gpus": gpus,
            "missing": missing,
            "links": self.links,
            "memory_tests": [{"test": n, "passes": self.passes[n], "passed": n not in short} for n in self.passes],
            "memory_gb_s": self.memory_gb_s,
            "errors": self.errors,
        }


class _Reader:
    def __init__(self) -> None:
        self.actions: list[_Action] = []
        self.errors: list[str] = []  # before any action
        self.gpus: dict[int, str] = {}
        self.version: str | None = None
        self.abridged = self.closed = False
        self._ids: list[str] = []  # of the overview's last row of names, whose addresses follow
        self._unlisted: dict[str, list[_Action]] = {}  # by name, those that wait for their row in the table
        self._in_table = False

    def take(self, line: str) -> None:
        if found := re.match(r"\[(RESULT|ERROR) ?\] \[ ?\d+\.\d+ ?\] ?(.*)", line):
            self._message(found[2], error=found[1] == "ERROR")
        elif line.startswith("RVS-ERROR "):
            if not line.endswith("Action failed to run successfully."):
                self._message(line, error=True)
            elif self.actions:
                self.actions[-1].answer = False
        elif line.startswith("|"):
            self._row([cell.strip() for cell in line.strip("|").split("|")])
        elif self._in_table and re.fullmatch(r"\+-+\+", line):
            self.closed, self._in_table = True, False
        elif found := re.match(rf"{_BDF} - GPU\[ ?\d+ - {_ID}\]", line):
            self.gpus[int(found[2])] = found[1]
        elif found := re.match(r"ROCm Validation Suite \(version (\S+)\)", line):
            self.version = found[1]
        elif line in ("...", "[...]", "\N{HORIZONTAL ELLIPSIS}"):
            self.abridged = True
        elif self.actions and (found := re.match(rf"{_ID} (Read|Write|Copy|Mul|Add|Triad|Dot) {_NUMBER} \d", line)):
            figures = {"value": float(found[3]), "unit": "MB/s"} if found[2] == "Copy" else {}
            self.actions[-1].mark(found[1], float(found[3]) > 0, **figures)

    def _begin(self, name: str) -> _Action:
        action = _Action(name)
        self.actions.append(action)
        self._unlisted.setdefault(name, []).append(action)
        self.closed = False
        return action

    def _message(self, message: str, error: bool) -> None:
        last = self.actions[-1] if self.actions else None
        if error:
            _note(last.errors if last else self.errors, message)
        elif found := re.match(r"Action name ?: ?(.+)", message):
            self._begin(found[1])
        elif found := re.match(r"\[([^\]]+)\] (.*)", message):
            if found[1] != "module_terminate":  # a monitor that ends with RVS, and no action
                (last if last and last.name == found[1] else self._begin(found[1])).take(found[2])
        elif last and (found := re.match(r"Module name ?: ?(\w+)", message)):
            last.module = found[1]
        elif last and (found := re.match(r"=+ Test (\d{1,2}) ", message)):
            last.passes.setdefault(int(found[1]), 0)

    def _row(self, cells: list[str]) -> None:
        if len(cells) == 3 and cells[2] in ("PASS", "FAIL"):
            quiet = not self._unlisted.get(cells[0])  # `rvs -q` prints only the table
            if quiet:
                self._begin(cells[0])
            action = self._unlisted[cells[0]].pop(0)
            action.module, action.verdict = cells[1].lower(), cells[2] == "PASS"
            self._in_table, self.abridged = True, self.abridged or quiet
        elif len(cells) == 2 and cells[0] == "RVS version":
            self.version = cells[1]
        elif addresses := [found[1] for cell in cells if (found := re.fullmatch(rf"\d+ - \d+ - {_BDF}", cell))]:
            self.gpus.update(
                {int(number): addresses[place] for place, number in enumerate(self._ids[: len(addresses)])}
            )
        else:
            self._ids = [found[1] for cell in cells if (found := re.search(rf"(?:^| )- {_ID}$", cell))]


def _note(errors: list[str], message: str) -> None:
    if len(errors) < MAX_ERRORS and message not in errors:
        errors.append(message)
