"""Similar nodes should be cabled the same way."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._base.findings import Finding, by_hand, ok, warn
from ....module_utils._base.words import listed
from ....module_utils._runner.result import port_name
from . import leaves
from .fleet import Fleet, Member, check, on
from .profile import fabric_places

End = tuple[str, ...]  # the id of a port's switch: several for a bond, and none where it is not known
Cabling = tuple[End, ...]  # of a node, port by port


class Ballot(NamedTuple):
    """Where a port should lead, judged by the matching ports of the nodes on the same leaves."""

    end: End
    votes: int
    cast: int

    @property
    def is_clear(self) -> bool:
        return self.votes > 1 and _is_most(self.votes, self.cast)

    def allows(self, end: End) -> bool:
        """Whether the port leads there. A bond that has lost a cable is not miscabled."""
        return set(end) <= set(self.end)


def _is_most(part: int, whole: int) -> bool:
    return 3 * part >= 2 * whole


def _plugs(cabling: Sequence[End]) -> leaves.Plugs:
    return leaves.plugs(switch for end in cabling for switch in end)


class Vote:
    """A vote among nodes with the same port layout. Nodes with identical cabling are counted together, for speed."""

    def __init__(self, cablings: Sequence[Cabling]) -> None:
        self._counts = Counter(cablings)
        self._ports = range(len(cablings[0]))
        self._mates = [[other for other in self._ports if self._share_a_switch(port, other)] for port in self._ports]
        self._tallies: dict[leaves.Plugs, list[Counter[End]]] = {}
        for cabling, count in self._counts.items():
            tallies = self._tallies.setdefault(_plugs(cabling), [Counter() for _port in self._ports])
            for tally, end in zip(tallies, cabling):
                if end:
                    tally[end] += count
        self._users: dict[tuple[str, int], list[leaves.Plugs]] = defaultdict(list)
        for plugs in self._tallies:
            for plug in plugs:
                self._users[plug].append(plugs)
        ballots = {plugs: self._count_ballots(plugs) for plugs in self._tallies}
        self.ballots = {cabling: ballots[_plugs(cabling)] for cabling in self._counts}

    def _share_a_switch(self, port: int, other: int) -> bool:
        """Whether two ports share a switch on most nodes.

        They then vote together, so even two nodes give a majority.
        """
        known = {cabling: count for cabling, count in self._counts.items() if cabling[port] and cabling[other]}
        alike: Counter[End] = Counter()
        for cabling, count in known.items():
            alike[cabling[port]] += count * (cabling[port] == cabling[other])
        is_repeated = max(alike.values(), default=0) > 1  # or one swapped cable on two nodes would look like a rule
        return port == other or (is_repeated and _is_most(sum(alike.values()), sum(known.values())))

    def _count_ballots(self, own: leaves.Plugs) -> list[Ballot]:
        """The ballot of each port, or no ballots if the node's group is unclear.

        That is so if half of its cables lead elsewhere, or if another group is as close.
        """
        shared = Counter(other for plug in sorted(own) for other in self._users[plug])
        near = [other for other, count in shared.items() if 2 * count >= len(own)]
        ballots = []
        for mates in self._mates:
            tally: Counter[End] = Counter()
            for other in near:
                for port in mates:
                    tally.update(self._tallies[other][port])
            end, votes = max(tally.items(), key=lambda item: item[1], default=((), 0))
            ballots.append(Ballot(end, votes, sum(tally.values())))
        usual = _plugs([ballot.end for ballot in ballots])
        if 2 * len(own & usual) <= len(own) and not dict(own).keys() <= dict(usual).keys():
            return []
        rivals = (other for other in near if other != own and 2 * len(other & usual) < len(other))
        return [] if any(shared[rival] >= len(own & usual) for rival in rivals) else ballots

    def has_a_rule(self) -> bool:
        """Whether the site has a cabling rule at all. Without one, a few nodes still agree by chance."""
        follow: Counter[bool] = Counter()
        for cabling, count in self._counts.items():
            for end, ballot in zip(cabling, self.ballots[cabling]):
                if end:
                    follow[ballot.is_clear and ballot.allows(end)] += count
        return _is_most(follow[True], sum(follow.values()))


def _cabling(member: Member) -> Cabling:
    return tuple(tuple(ids) for _place, ids in sorted(member.profile["cables"].items()))


@check("fabric.cabling")
def cabled_like_the_others(fleet: Fleet) -> Iterator[Finding]:
    """Each fabric port leads to the same switch as the matching ports of the other nodes on the same leaves.

    A port warns if two thirds of those ports disagree with it. There is no finding if the [switches](topology.md) are
    unknown, or if the vote is unclear. Nodes outside this run count as the ledger last saw them.
    """
    kinds: dict[object, list[Member]] = defaultdict(list)
    names: dict[str, str] = {}
    for member in fleet.everyone:
        if len(member.profile.get("cables", ())) > 1:
            kinds[member.profile["model"], frozenset(member.profile["cables"])].append(member)
            names.update(member.profile["switch_names"])
    uses = Counter(names.values())
    names = {key: name if uses[name] == 1 else f"{name} ({key})" for key, name in names.items()}

    for kind in kinds.values():
        vote, present = Vote([_cabling(member) for member in kind]), [member for member in kind if member.facts]
        if len(kind) > 1 and vote.has_a_rule():
            seen_now = {end for member in present for end in _cabling(member)}
            in_use = {ballot.end for ballots in vote.ballots.values() for ballot in ballots if ballot.is_clear}
            for member in present:
                found = _judge(member, vote.ballots[_cabling(member)], seen_now, in_use, names)
                yield from (on(member, finding) for finding in found)


def _judge(
    member: Member, ballots: Sequence[Ballot], seen_now: set[End], in_use: set[End], names: Mapping[str, str]
) -> Iterator[Finding]:
    ports = [port for _place, port in sorted(fabric_places(member.facts).items())]
    right, wrong = 0, {}
    for port, end, ballot in zip(ports, _cabling(member), ballots):
        if end and ballot.is_clear:
            if ballot.allows(end):
                right += 1
            elif end in in_use or ballot.end in seen_now:  # otherwise the switch may be new, and the ledger out of date
                wrong[port_name(port)] = end, ballot

    for name, (end, ballot) in wrong.items():
        has, wants = (listed(names[switch] for switch in each) for each in (end, ballot.end))
        socket = member.facts["switches"][name]["port"] if len(end) == 1 else ""
        summary = (
            f"{name} leads to {has}{f', port {socket}' if socket else ''}. "
            f"On the nodes that share its leaves, {ballot.votes} of {ballot.cast} matching ports lead to {wants}."
        )
        crossed = next((other for other, (own, its) in wrong.items() if (own, its.end) == (ballot.end, end)), None)
        advice = (
            f"Swap the cables of {' and '.join(sorted([name, crossed]))}." if crossed else f"Move its cable to {wants}."
        )
        fix = by_hand("link", f"{advice} If that is intended, put fabric.cabling in the node's validate_skip.")
        yield warn(name, summary, fix=fix, observed=list(end), expected=list(ballot.end))
    if right == len(ports):
        yield ok(None, f"Its {right} ports lead to the same switches as those of similar nodes.")
