"""One all-reduce over all nodes that passed in pairs, and a bisection for the fewest that make it fail. No I/O."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Sequence
from typing import Any, Callable

from .pairing import Outcome

Trial = Callable[[Sequence[str]], Awaitable[Outcome]]
Run = dict[str, Any]  # its nodes, and the fields of an Outcome


def most_rounds(count: int) -> int:
    """The most rounds that the pairs and the bisection may take together."""
    return 2 * (count - 1).bit_length() + 8


def fails(run: Run, floor: float) -> bool:
    return bool(run["trouble"]) or run["rate"] < floor


class Together:
    """A run fails below ``floor``, and is tried once more below ``usual``. ``rounds`` limits the bisection."""

    def __init__(
        self, trial: Trial, alive: Callable[[Iterable[str]], list[str]], floor: float, usual: float, rounds: int
    ) -> None:
        self._trial, self._alive, self._floor, self._usual, self._rounds = trial, alive, floor, usual, rounds
        self.whole: Run | None = None  # the all-reduce of all remaining nodes
        self.narrowed: list[Run] = []  # the failing groups that were taken out of it

    async def run(self, names: Sequence[str]) -> None:
        while await self._run_whole(names) and self.whole and fails(self.whole, self._floor):
            names = self.whole["nodes"]
            few = await self._narrow(self.whole)
            if names == self._alive(names):  # otherwise a node has died, and the others run again
                if few is self.whole:
                    return
                self.narrowed.append(few)
                names = [name for name in names if name not in few["nodes"]]
            self.whole = None

    async def _try(self, names: Sequence[str]) -> Run:
        self._rounds -= 1
        return {"nodes": list(names), **(await self._trial(names))._asdict()}

    async def _run_whole(self, names: Sequence[str]) -> bool:
        """Run the all-reduce of all living nodes, twice if it fails. Returns whether at least two nodes were left."""
        failures = 0
        while failures < 2 and len(alive := self._alive(names)) > 1:
            run = await self._try(alive)
            if alive == self._alive(alive):
                if run["trouble"] == "wrong" or (run["rate"] or 0) >= ((self.whole or {}).get("rate") or 0):
                    self.whole = run
                if run["trouble"] == "wrong" or not fails(run, max(self._floor, self._usual)):
                    break
                failures += 1
        return bool(self.whole) and len(self._alive(names)) > 1

    async def _narrow(self, smallest: Run) -> Run:
        """The smallest group that still fails. Neighbours stay neighbours, so that RCCL's ring keeps the same links."""
        names = smallest["nodes"]

        async def still_fails(group: Sequence[str]) -> bool:
            nonlocal smallest
            if self._rounds <= 2 or len(group) >= len(smallest["nodes"]):  # two rounds are kept for the remaining nodes
                return False
            run = await self._try(group)
            smallest = run if fails(run, self._floor) else smallest
            return smallest is run

        async def shorten(ends: Sequence[str], step: int, good: int) -> None:
            """Find the shortest prefix of ``ends`` that fails, given that its first ``good`` nodes pass."""
            bad = len(ends)
            while bad - good > 1:
                middle = (good + bad) // 2
                good, bad = (good, middle) if await still_fails(ends[:middle][::step]) else (middle, bad)

        await shorten(names, 1, 1)
        first, *_between, last = names = smallest["nodes"]
        if not await still_fails(names[-2:]) and not await still_fails([first, last]):
            await shorten(names[::-1], -1, 2)
            if smallest["nodes"][0] != first:
                await still_fails([smallest["nodes"][0], last])
        return smallest
