"""Collect the error lines of a job's log, of any size."""

import re
from collections import Counter
from typing import NamedTuple

from ...module_utils._node.probe.redact import without_secrets
from ...module_utils._parse.sieve import Sieve, shape
from ...module_utils._parse.text import is_prompt, squeeze, without_prefix
from . import error_lines, where
from .error_lines import FATAL, KINDS
from .errors.gpu import GPU_ERRORS
from .errors.known import KnownError
from .errors.network import NETWORK_ERRORS
from .errors.serving import SERVING_ERRORS
from .errors.system import SYSTEM_ERRORS

ERRORS = (*SYSTEM_ERRORS, *GPU_ERRORS, *NETWORK_ERRORS, *SERVING_ERRORS)
_CONTEXT = {words for error in ERRORS for words in (*error.unless, error.only_with) if words}
NEAR = 25  # lines; the report of one error has several
FAR = 200  # lines that other ranks may print between an error and its effects
QUOTED = 400  # characters
_ALIKE = 20  # in each block, at most this many lines of one shape are read
_KEPT = 50  # of each kind, the first and the last this many lines are kept

Wording = tuple[KnownError, list[str]]


class Line(NamedTuple):
    number: int
    text: str  # without its launcher's prefix
    printed: str  # with it
    before: list[str]

    @property
    def quote(self) -> str:
        return without_secrets(self.text)[:QUOTED]

    @property
    def frame(self) -> str:
        """The innermost frame of the traceback that ends in this line."""
        frames = (re.search(r'File "(.*)", line \d+, in (\S+)', line) for line in reversed(self.before[-6:]))
        return next((f"{frame[1]} in {frame[2]}" for frame in frames if frame), "")


class JobLog:
    def __init__(self) -> None:
        wordings = [(error, wording.split(" & ")) for error in ERRORS for wording in error.wordings]
        self._sieve: Sieve[Wording | str] = Sieve(
            [
                *((max((part for part in each[1] if part[0] != "!"), key=len), each) for each in wordings),
                *((stem, "error") for stem in error_lines.STEMS),
                *((stem, "rank") for stem in where.RANK_STEMS),
            ]
        )
        self._progress_sieve = Sieve((stem, stem) for stem in error_lines.PROGRESS_STEMS)
        self.known: dict[KnownError, Line] = {}  # the first line of each, preferring one that the job did not survive
        # the other error lines since the last progress
        self.lines: dict[str, list[Line]] = {kind: [] for kind in KINDS}
        self.survived: list[Line] = []  # the last fatal lines before the last progress
        self.words: set[str] = set()  # those of _CONTEXT that the text has
        self.progress = 0  # the number of the last line that shows progress
        self.lines_read = 0
        self.ranks = where.Ranks()

    def feed(self, block: str) -> None:
        lines, seen = block.split("\n"), Counter[bytes]()
        self._note_progress(block, lines)
        lower = block.lower()
        self.words.update(words for words in _CONTEXT - self.words if words in lower)
        for index, meanings in self._sieve.find(block):
            if "rank" in meanings:
                self.ranks.learn(squeeze(lines[index]), squeeze(lines[index - 1]))
            seen[alike := shape(lines[index])] += 1
            if seen[alike] <= _ALIKE:
                printed = squeeze(lines[index])
                before = lines[max(0, index - NEAR) : index]
                self._read(Line(self.lines_read + index + 1, without_prefix(printed), printed, before), meanings)
        self.lines_read += len(lines)
        self.survived = [*self.survived, *(each for each in self.lines[FATAL] if self.is_past(each))][-_KEPT:]
        for kept in self.lines.values():
            kept[:] = [each for each in kept if not self.is_past(each)]
            del kept[_KEPT:-_KEPT]

    def _note_progress(self, block: str, lines: list[str]) -> None:
        for index, _stems in reversed(self._progress_sieve.find(block)):
            if error_lines.is_progress(without_prefix(squeeze(lines[index]))):
                self.progress = self.lines_read + index + 1
                return

    def is_past(self, line: Line) -> bool:
        return line.number < self.progress

    def _supersedes(self, line: Line, earlier: Line) -> bool:
        return self.is_past(earlier) and (not self.is_past(line) or earlier.number < self.progress - FAR)

    def _read(self, line: Line, meanings: tuple[Wording | str, ...]) -> None:
        if is_prompt(line.text):
            return
        lower = line.text.lower()
        known = [each[0] for each in meanings if isinstance(each, tuple) and _matches(each[1], lower)]
        kind = error_lines.kind_of(line.text) if "error" in meanings else None
        for error in known:
            if error not in self.known or self._supersedes(line, self.known[error]):
                self.known[error] = line
        if kind and not known:
            self.lines[kind].append(line)


def _matches(parts: list[str], line: str) -> bool:
    if "nccl info" in line and "nccl info" not in parts:
        return False
    return all(part[1:] not in line if part[0] == "!" else part in line for part in parts)
