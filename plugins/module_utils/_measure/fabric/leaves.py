"""Which nodes to pair next where their leaf switches are known, and which switch the results blame. No I/O.

A good pair proves every switch and cable that it used. Nodes are paired on their own leaf first, and then one pair for
each leaf crosses to another. Only one pair uses a leaf's uplinks at a time, since many fabrics are oversubscribed.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .pairing import ENOUGH, Pair, Search, State, weight

SAMPLE = 4  # how many of a leaf's nodes, or of the other leaves, to try: three faults cannot spoil them all
CHOICE = 8  # the partner is the least tried of this many free ones

# switch: no node on it works. lone: the same, for a leaf with one node. uplink: only its path to other leaves is bad.
# between: every leaf's path to the others is bad, as with two leaves. open: it needs another trial.
Verdict = Literal["sound", "switch", "lone", "uplink", "between", "open"]


class Leaf(NamedTuple):
    verdict: Verdict
    sound: list[str]
    evidence: list[Pair] = []  # noqa: RUF012
    to_cross: list[str] = []  # noqa: RUF012 (one of these is to be paired across leaves)
    to_meet: list[Pair] = []  # noqa: RUF012


def search(leaf_of: Mapping[str, str | None], share: float, floor: float, all_pairs: bool) -> Search:
    """The search for these nodes. It uses the leaves if most nodes have a known one, and there are several."""
    known = [leaf for leaf in leaf_of.values() if leaf]
    if not 1 < len(set(known)) < len(known) or 2 * len(known) < len(leaf_of):
        return Search(list(leaf_of), share, floor, all_pairs)
    return LeafSearch({name: leaf or f"of {name}" for name, leaf in leaf_of.items()}, share, floor, all_pairs)


class LeafSearch(Search):
    def __init__(self, leaf_of: Mapping[str, str], share: float, floor: float = 0, all_pairs: bool = False) -> None:
        self.leaf_of = leaf_of
        self.under: dict[str, list[str]] = {}
        for name, leaf in leaf_of.items():
            self.under.setdefault(leaf, []).append(name)
        super().__init__([name for names in self.under.values() for name in names], share, floor, all_pairs)

    def _opening(self) -> Iterable[list[Pair]]:
        odd = [names[-1] for names in self.under.values() if len(names) % 2]
        return [[pair for names in (*self.under.values(), odd) for pair in zip(names[0::2], names[1::2])]]

    def _crosses(self, pair: Pair) -> bool:
        return self.leaf_of[pair[0]] != self.leaf_of[pair[1]]

    def _crossed(self, good: list[Pair]) -> set[str]:
        return {self.leaf_of[name] for pair in good if self._crosses(pair) for name in pair}

    def _is_on_doubtful_path(self, pair: Pair, troubles: list[str], crossed: set[str]) -> bool:
        """Whether an unproven uplink may explain a bad pair.

        A switch drops damaged packets, so never causes a wrong sum.
        """
        return self._crosses(pair) and "wrong" not in troubles and not crossed.issuperset(map(self.leaf_of.get, pair))

    def _charges(self, good: list[Pair], bad: dict[Pair, list[str]]) -> Iterator[Pair]:
        crossed, has_worked = self._crossed(good), {name for pair in good for name in pair}
        for name, partner in super()._charges(good, bad):
            pair = self._pair(name, partner)
            is_cleared = name in has_worked and self._crosses(pair) and "wrong" not in bad[pair]
            if not is_cleared and not self._is_on_doubtful_path(pair, bad[pair], crossed):
                yield name, partner

    def _links(self, state: State) -> dict[Pair, list[str]]:
        crossed = self._crossed(state.good)
        return {
            pair: troubles
            for pair, troubles in super()._links(state).items()
            if not (state.sound and self._is_on_doubtful_path(pair, troubles, crossed))
        }

    def _leaves(self, state: State) -> dict[str, Leaf]:
        """The verdict on each leaf for which there is evidence."""
        sound, suspects, crossed = set(state.sound), set(state.open), self._crossed(state.good)
        living = {self.leaf_of[name] for name in sound}
        trusted = crossed & living or living
        has_worked = {self.leaf_of[name] for pair in state.good for name in pair}
        failed: dict[str, dict[str, list[str]]] = {leaf: {} for leaf in self.under}  # each node's partners elsewhere
        for pair, troubles in state.bad.items():
            for name, partner in (pair, pair[::-1]) if self._crosses(pair) and "wrong" not in troubles else ():
                if partner in sound and self.leaf_of[partner] in trusted:
                    failed[self.leaf_of[name]].setdefault(name, []).append(partner)
        found = {}
        for leaf, names in self.under.items():
            own, others = [name for name in names if name in sound], len(trusted) - (leaf in trusted)
            if leaf in crossed:
                found[leaf] = Leaf("sound", own)
            elif own and others:
                found[leaf] = self._uplink(state, own, failed[leaf], others, bool(crossed))
            elif others and leaf not in has_worked and (doubted := [name for name in names if name in suspects]):
                found[leaf] = self._switch(state, doubted[:SAMPLE], failed[leaf], 1 if crossed else others)
        return found

    def _uplink(
        self, state: State, own: list[str], failed: Mapping[str, list[str]], others: int, are_proven: bool
    ) -> Leaf:
        evidence = [self._pair(name, partner) for name in own for partner in failed.get(name, ())]
        tried = {self.leaf_of[partner] for name in own for partner in failed.get(name, ())}
        is_enough = sum(weight(state.bad[pair]) for pair in evidence) >= ENOUGH
        if is_enough and len(tried) >= min(others, 2 if are_proven else SAMPLE):
            return Leaf("uplink" if are_proven else "between", own, evidence)
        return Leaf("open", own, evidence, own)

    def _switch(self, state: State, sample: list[str], failed: Mapping[str, list[str]], others: int) -> Leaf:
        """Judge a leaf with no good node.

        Its nodes must fail with each other and with other leaves' nodes, since bad nodes alone would not do both.
        """
        inside = list(itertools.combinations(sample, 2))
        evidence = [pair for pair in inside if pair in state.bad]
        evidence += [self._pair(name, partner) for name in sample for partner in failed.get(name, ())]
        wanted = min(others, SAMPLE + 1 - len(sample))
        to_cross = [name for name in sample if len(set(map(self.leaf_of.get, failed.get(name, ())))) < wanted]
        to_meet = [pair for pair in inside if pair not in self.trials]
        if not to_cross and sum(weight(state.bad[pair]) for pair in evidence) < ENOUGH:
            to_cross = sample
        verdict: Verdict = "open" if to_cross or to_meet else "switch" if inside else "lone"
        return Leaf(verdict, [], evidence, to_cross, to_meet)

    def _follow_up(self, state: State) -> list[Pair]:
        if not state.sound:
            return super()._follow_up(state)
        leaves = self._leaves(state)
        coming = _Round(self, state.sound, leaves)
        waiting = [name for name, leaf in leaves.items() if leaf.to_cross]
        failed = {self.leaf_of[name] for pair in state.bad if self._crosses(pair) for name in pair}
        new = [name for name in waiting if leaves[name].sound and name not in failed]
        for one, other in zip(new[0::2], new[1::2]):
            coming.cross(leaves[one].sound, [other])
        for name in sorted(waiting, key=lambda name: len(leaves[name].evidence)):
            coming.cross(leaves[name].to_cross)
        for pair in (pair for leaf in leaves.values() for pair in leaf.to_meet):
            coming.add(pair)
        for suspect in state.open:
            coming.meet(suspect)
        for pair, troubles in self._links(state).items():
            if weight(troubles) < ENOUGH:
                coming.add(pair)
        return [self._pair(*pair) for pair in coming.pairs]

    def result(self) -> dict[str, Any]:
        """The base result, plus ``leaves``: each one's ``verdict``, ``nodes``, a bad ``pair``, and ``partners``
        elsewhere.
        """
        found, state = super().result(), self._state()
        for name, leaf in self._leaves(state).items():
            nodes = [each for each in self.under[name] if each not in self.lost and each not in state.blamed]
            met = (each for pair in leaf.evidence for each in pair)
            partners = list(dict.fromkeys(each for each in met if self.leaf_of[each] != name))
            pair = self._describe(leaf.evidence[0], state.bad[leaf.evidence[0]]) if leaf.evidence else None
            found["leaves"][name] = {"verdict": leaf.verdict, "nodes": nodes, "partners": partners, "pair": pair}
            if leaf.verdict == "lone":
                found["blamed"][nodes[0]] = partners
        return found


class _Round:
    """The pairs of one round. No node is in two pairs, and no leaf is in two pairs that cross between leaves."""

    def __init__(self, owner: LeafSearch, sound: Sequence[str], leaves: Mapping[str, Leaf]) -> None:
        self.pairs: list[Pair] = []
        self._leaf_of = owner.leaf_of
        self._sound: dict[str, list[str]] = {}
        for name in sound:
            self._sound.setdefault(self._leaf_of[name], []).append(name)
        self._busy: set[str] = set()
        self._crossing: set[str] = set()
        proven = [leaf for leaf in self._sound if leaf in leaves and leaves[leaf].verdict == "sound"]
        self._free_leaves = dict.fromkeys(proven or self._sound)
        self._tried: Counter[tuple[str, str]] = Counter()  # by node, and its partner or that one's leaf
        self._tried_leaves: Counter[tuple[str, str]] = Counter()
        self._trials: Counter[str] = Counter()
        for pair, outcomes in owner.trials.items():
            for name, partner in (pair, pair[::-1]):
                self._tried[name, partner] += len(outcomes)
                self._tried_leaves[name, self._leaf_of[partner]] += len(outcomes)
                self._trials[name] += len(outcomes)

    def add(self, pair: Pair) -> None:
        leaves = {self._leaf_of[name] for name in pair}
        if self._busy.isdisjoint(pair) and (len(leaves) == 1 or self._crossing.isdisjoint(leaves)):
            self.pairs.append(pair)
            self._busy.update(pair)
            for leaf in leaves if len(leaves) > 1 else ():
                self._crossing.add(leaf)
                self._free_leaves.pop(leaf, None)

    def _free(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._busy]

    def cross(self, names: Sequence[str], leaves: Iterable[str] | None = None) -> None:
        """Pair one of these nodes, all on one leaf, with a good node on one of ``leaves``, or else on a proven leaf."""
        own = self._leaf_of[names[0]]
        others = (leaf for leaf in leaves or self._free_leaves if leaf != own and self._free(self._sound[leaf]))
        tried = {
            leaf: sum(self._tried_leaves[name, leaf] for name in names) for leaf in itertools.islice(others, CHOICE)
        }
        ways = [
            (self._tried_leaves[name, leaf], tried[leaf], name, leaf) for name in self._free(names) for leaf in tried
        ]
        if ways:
            *_counts, name, leaf = min(ways, key=lambda way: (*way[:2], self._trials[way[2]]))
            self.add((name, min(self._free(self._sound[leaf]), key=self._trials.__getitem__)))

    def meet(self, suspect: str) -> None:
        """Pair a suspect with a good node on its own leaf, or on another leaf, since blame takes two partners."""
        siblings = self._sound.get(self._leaf_of[suspect], [])
        free = self._free(siblings)
        partner = min(free, key=lambda name: self._tried[suspect, name], default=None)
        if len(siblings) == 1 and self._tried[suspect, siblings[0]]:
            self.cross([suspect])
        if partner:
            self.add((suspect, partner))
