"""Detect a job that has stopped printing. All its nodes count, since often only one of them prints."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..._parse.training_log import Reader

DEFAULT_SILENCE_S = 1800  # a large model's checkpoint or evaluation takes minutes
SILENCE_FACTOR = 3  # a job may be silent for this multiple of its longest earlier silence
EXAMINATION_S = 120
DELAY_S = 0.5
Examine = Callable[[], Mapping[str, Any]]


class StallWatch:
    """Tracks the job's output and steps on all nodes. ``limit`` is train_stall_seconds."""

    def __init__(self, limit: float | None, examine: Examine) -> None:
        self.limit, self._examine = limit, examine
        self.first: list[float] | None = None  # a step's number, and the time when this node learned of it
        self.last: list[float] | None = None
        self.stall: dict[str, Any] | None = None  # from the end of the allowed silence until the next output
        self._last_output, self._longest = time.monotonic(), 0.0

    def hear(self, output: bytes) -> None:
        self._note_output(time.monotonic())
        reader = Reader()
        reader.feed(output.decode(errors="replace"))
        for step in reader.result()["steps"]:
            self._note_step(step["step"])

    def _note_output(self, when: float) -> None:
        if when > self._last_output:
            if self.first:
                self._longest = max(self._longest, when - self._last_output)
            self._last_output, self.stall = when, None

    def _note_step(self, number: float) -> None:
        if not self.last or number > self.last[0]:
            self.last = [number, time.time()]
            self.first = self.first or self.last

    def news(self) -> dict[str, Any]:
        """What this node sends to the other supervisors."""
        return {
            "quiet": time.monotonic() - self._last_output,
            "steps": [each[0] for each in (self.first, self.last) if each],
            "examined": bool(self.stall and "nodes" in self.stall),
        }

    def merge(self, news: Mapping[str, Any]) -> None:
        """Take in another node's news.

        Messages arrive a little late, so without DELAY_S two nodes would keep resetting each other's silence.
        """
        when = time.monotonic() - news["quiet"]
        if when > self._last_output + DELAY_S:
            self._note_output(when - DELAY_S)
        for number in news["steps"]:
            self._note_step(number)

    def _allowed(self) -> float:
        """The seconds of silence to allow.

        Before its first step a job may load and compile for long, whatever the limit.
        """
        if self.limit and self.first:
            return self.limit
        return max(self.limit or 0, DEFAULT_SILENCE_S, SILENCE_FACTOR * self._longest)

    def is_hung(self, others: Sequence[Mapping[str, Any]]) -> bool:
        """Whether to stop the job.

        That waits until all nodes are examined, since stopping one changes the others' state.
        """
        quiet, allowed = time.monotonic() - self._last_output, self._allowed()
        if self.limit == 0 or quiet < allowed:
            return False
        if not self.stall:
            self.stall = {"since": time.time() - quiet, "allowed_s": round(allowed)}
            threading.Thread(target=self._examine_in_thread, args=[self.stall], daemon=True).start()
        examined = all(news.get("examined") for news in (self.news(), *others)) or quiet > allowed + EXAMINATION_S
        return bool(self.limit and examined)

    def _examine_in_thread(self, stall: dict[str, Any]) -> None:
        """Examine the job's processes. This runs in a thread, since reading /proc of a hung process can hang too."""
        nodes: Mapping[str, Any] = {}
        try:
            nodes = self._examine()
        finally:
            stall["nodes"] = nodes

    def status(self) -> dict[str, Any]:
        return {"first_step": self.first, "last_step": self.last, "stall": self.stall and dict(self.stall)}
