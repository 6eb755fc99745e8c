"""Whether a job is getting on. All its nodes count, since often only one of them prints."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..._parse.training_log import Reader

USUAL_S = 1800  # a large model's checkpoint or evaluation takes minutes
LONGER = 3  # than the longest silence that the job has come through
EXAMINATION_S = 120
DELAY_S = 0.5
Examine = Callable[[], Mapping[str, Any]]


class Pulse:
    """``limit`` is train_stall_seconds."""

    def __init__(self, limit: float | None, examine: Examine) -> None:
        self.limit, self._examine = limit, examine
        self.first: list[float] | None = None  # a step's number, and the time when this node learned of it
        self.last: list[float] | None = None
        self.stall: dict[str, Any] | None = None  # from the end of the allowed silence until the next output
        self._spoke, self._longest = time.monotonic(), 0.0

    def hear(self, output: bytes) -> None:
        self._note_output(time.monotonic())
        reader = Reader()
        reader.feed(output.decode(errors="replace"))
        for step in reader.result()["steps"]:
            self._note_step(step["step"])

    def _note_output(self, when: float) -> None:
        if when > self._spoke:
            if self.first:
                self._longest = max(self._longest, when - self._spoke)
            self._spoke, self.stall = when, None

    def _note_step(self, number: float) -> None:
        if not self.last or number > self.last[0]:
            self.last = [number, time.time()]
            self.first = self.first or self.last

    def news(self) -> dict[str, Any]:
        """For the other supervisors."""
        return {
            "quiet": time.monotonic() - self._spoke,
            "steps": [each[0] for each in (self.first, self.last) if each],
            "examined": bool(self.stall and "nodes" in self.stall),
        }

    def merge(self, news: Mapping[str, Any]) -> None:
        """Every message is a little late. Without the margin, two nodes' echoes would keep a silent job alive."""
        when = time.monotonic() - news["quiet"]
        if when > self._spoke + DELAY_S:
            self._note_output(when - DELAY_S)
        for number in news["steps"]:
            self._note_step(number)

    def _allowed(self) -> float:
        """Before its first step a job may load and compile for long, whatever limit is stated."""
        if self.limit and self.first:
            return self.limit
        return max(self.limit or 0, USUAL_S, LONGER * self._longest)

    def is_hung(self, others: Sequence[Mapping[str, Any]]) -> bool:
        """Whether to stop the job. Not before all nodes have been examined, since one's end changes the rest."""
        quiet, allowed = time.monotonic() - self._spoke, self._allowed()
        if self.limit == 0 or quiet < allowed:
            return False
        if not self.stall:
            self.stall = {"since": time.time() - quiet, "allowed_s": round(allowed)}
            threading.Thread(target=self._look, args=[self.stall], daemon=True).start()
        examined = all(news.get("examined") for news in (self.news(), *others)) or quiet > allowed + EXAMINATION_S
        return bool(self.limit and examined)

    def _look(self, stall: dict[str, Any]) -> None:
        """In a thread: a read of /proc can hang with the process that it is about."""
        nodes: Mapping[str, Any] = {}
        try:
            nodes = self._examine()
        finally:
            stall["nodes"] = nodes

    def status(self) -> dict[str, Any]:
        return {"first_step": self.first, "last_step": self.last, "stall": self.stall and dict(self.stall)}
