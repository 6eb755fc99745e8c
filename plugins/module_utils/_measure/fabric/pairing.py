"""Which nodes to pair next, and whom the results blame. No I/O.

Ring neighbours go first. A node with a good pair is "sound". A suspect is paired with sound nodes until it is cleared,
or has failed with two of them. A bad pair of two sound nodes is tried again until it is cleared or confirmed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

Pair = tuple[str, str]

# Blame takes three slow trials, or two that broke, or one with a wrong sum.
WEIGHTS = {"slow": 2, "broken": 3, "wrong": 6}
ENOUGH = 6


class Outcome(NamedTuple):
    rate: float | None = None
    trouble: str | None = None  # broken or wrong
    detail: str = ""


class State(NamedTuple):
    reference: float | None
    threshold: float
    good: list[Pair]
    bad: dict[Pair, list[str]]  # the trouble of each trial
    sound: list[str]
    open: list[str]  # suspects that need another trial
    blamed: dict[str, list[Pair]]


def ring(nodes: Sequence[str]) -> list[list[Pair]]:
    """Each node with both neighbours, in two rounds; three for an odd count."""
    edges = list(zip(nodes, nodes[1:]))
    rounds = [edges[0::2], edges[1::2], []]
    if len(nodes) > 2:
        rounds[1 + len(nodes) % 2].append((nodes[0], nodes[-1]))
    return [pairs for pairs in rounds if pairs]


def round_robin(nodes: Sequence[str]) -> Iterator[list[Pair]]:
    """Every pair once: one seat stays, and the others turn around it."""
    seats = len(nodes) + len(nodes) % 2 - 1
    for turn in range(seats):
        facing = [(turn, seats)] + [((turn + k) % seats, (turn - k) % seats) for k in range(1, seats // 2 + 1)]
        yield [(nodes[min(pair)], nodes[max(pair)]) for pair in facing if max(pair) < len(nodes)]


def max_follow_ups(count: int) -> int:
    return 2 * (count - 1).bit_length() + 6


def weight(troubles: Iterable[str]) -> int:
    return sum(WEIGHTS[trouble] for trouble in troubles)


class Search:
    """A pair is slow below ``floor``, or below ``share`` of what the faster pairs reach."""

    def __init__(self, nodes: Sequence[str], share: float, floor: float = 0, all_pairs: bool = False) -> None:
        self.nodes, self.share, self.floor, self.all_pairs = list(nodes), share, floor, all_pairs
        self.trials: dict[Pair, list[Outcome]] = {}
        self.lost: set[str] = set()
        self.rounds_run = 0
        self._opening_pairs = 0
        self._place = {name: place for place, name in enumerate(nodes)}

    def record(self, pair: Pair, outcome: Outcome) -> None:
        self.trials.setdefault(pair, []).append(outcome)

    def rounds(self) -> Iterator[list[Pair]]:
        """Disjoint pairs. Record their outcomes, and add to ``lost``, before asking for the next round."""
        for planned in self._plan():
            pairs = [pair for pair in planned if self.lost.isdisjoint(pair)]
            if pairs:
                self.rounds_run += 1
                yield pairs

    def _opening(self) -> Iterable[list[Pair]]:
        return ring(self.nodes)

    def _plan(self) -> Iterator[list[Pair]]:
        yield from round_robin(self.nodes) if self.all_pairs else self._opening()
        self._opening_pairs = len(self.trials)
        if not self._state().sound:  # every other node may be bad, or the neighbours have died
            alive = self._alive()
            for pairs in (ring(alive[0::2])[:1] + ring(alive[1::2])[:1], *([each] for each in ring(alive))):
                yield [pair for half in pairs for pair in half if pair not in self.trials]
        for _each in range(max_follow_ups(len(self.nodes))):
            follow_up = self._follow_up(self._state())
            if not follow_up:
                break
            yield follow_up

    def _alive(self) -> list[str]:
        return [name for name in self.nodes if name not in self.lost]

    def _pair(self, one: str, other: str) -> Pair:
        return (one, other) if self._place[one] < self._place[other] else (other, one)

    def _follow_up(self, state: State) -> list[Pair]:
        free, pairs = list(state.sound), []
        for suspect in state.open[: len(free)]:
            partner = min(free[-8:], key=lambda name: len(self.trials.get(self._pair(suspect, name), ())))
            del free[free.index(partner, max(0, len(free) - 8))]
            pairs.append(self._pair(suspect, partner))
        idle = set(free if state.sound else self._alive())
        for pair, troubles in state.bad.items():
            if weight(troubles) < ENOUGH and idle.issuperset(pair):
                idle.difference_update(pair)
                pairs.append(pair)
        return pairs

    def _best(self, pair: Pair) -> float | None:
        return max((outcome.rate for outcome in self.trials[pair] if outcome.rate is not None), default=None)

    def _charges(self, _good: list[Pair], bad: dict[Pair, list[str]]) -> Iterator[Pair]:
        """Each node that may have caused a bad pair, with its partner."""
        for pair in bad:
            yield from (pair, pair[::-1])

    def _links(self, state: State) -> dict[Pair, list[str]]:
        """The bad pairs that nothing else explains."""
        unsettled = {*state.blamed, *(state.open if state.sound else ())}
        return {pair: troubles for pair, troubles in state.bad.items() if unsettled.isdisjoint(pair)}

    def _state(self) -> State:
        rates = sorted((rate for rate in map(self._best, self.trials) if rate is not None), reverse=True)
        # Most pairs may include a slow node, and follow-ups add only such pairs. So take a rate from the fastest eighth
        # of the opening pairs.
        reference = rates[min(len(rates), self._opening_pairs or len(rates)) // 8] if len(rates) > 1 else None
        threshold = max(self.floor, self.share * (reference or 0))
        good_pairs: list[Pair] = []
        bad: dict[Pair, list[str]] = {}
        for pair, outcomes in self.trials.items():
            troubles = [outcome.trouble or "slow" for outcome in outcomes]
            best = self._best(pair)
            if "wrong" not in troubles and best is not None and best >= threshold:
                good_pairs.append(pair)
            elif self.lost.isdisjoint(pair):
                bad[pair] = troubles
        good = Counter(name for pair in good_pairs for name in pair)
        against: dict[str, dict[str, Pair]] = {name: {} for name in self._alive()}
        for name, partner in self._charges(good_pairs, bad):
            if good[partner]:
                against[name][partner] = self._pair(name, partner)
        sound = {
            name: None
            for name, pairs in against.items()
            if good[name] > 0 and len(pairs) <= good[name] and sum("wrong" in bad[pair] for pair in pairs.values()) < 2
        }
        still_open, blamed = [], {}
        for name in (name for name in against if name not in sound):
            evidence = [pair for partner, pair in against[name].items() if partner in sound]
            if sum(weight(bad[pair]) for pair in evidence) < ENOUGH or len(evidence) < min(2, len(sound)):
                still_open.append(name)
            elif len(evidence) > 1:
                blamed[name] = evidence
        return State(reference, threshold, good_pairs, bad, list(sound), still_open, blamed)

    def result(self) -> dict[str, Any]:
        """``sound`` nodes, ``blamed`` ones with the partners that they failed with, bad ``links``, and every pair."""
        state = self._state()
        bad_pairs = self._links(state)
        return {
            "nodes": self.nodes,
            "rounds": self.rounds_run,
            "reference": state.reference,
            "threshold": state.threshold,
            "sound": state.sound,
            "blamed": {name: [a if b == name else b for a, b in pairs] for name, pairs in state.blamed.items()},
            "links": [list(pair) for pair, troubles in bad_pairs.items() if weight(troubles) >= ENOUGH],
            "unconfirmed": [list(pair) for pair, troubles in bad_pairs.items() if weight(troubles) < ENOUGH],
            "leaves": {},
            "pairs": [self._describe(pair, state.bad.get(pair, [])) for pair in self.trials],
        }

    def _describe(self, pair: Pair, troubles: list[str]) -> dict[str, Any]:
        worst = max(troubles, key=WEIGHTS.__getitem__, default=None)
        detail = next((each.detail for each in self.trials[pair] if worst and each.trouble == worst), "")
        trials = len(self.trials[pair])
        return {"nodes": list(pair), "rate": self._best(pair), "trouble": worst, "detail": detail, "trials": trials}


def survivors(result: dict[str, Any]) -> list[str]:
    """The nodes that no result counts against."""
    linked = {name for pair in result["links"] for name in pair}
    linked.update(name for leaf in result["leaves"].values() if leaf["verdict"] != "sound" for name in leaf["nodes"])
    return [name for name in result["sound"] if name not in linked]
