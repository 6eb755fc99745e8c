"""What a run shows about the leaf switch that each node is connected to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ....module_utils._measure.fabric import cabling
from ....module_utils._measure.fabric.cabling import TCP, Switch

Record = Mapping[str, Any]
Ways = Mapping[str, Sequence[str]]  # each node's routes: TCP, or its RDMA ports
RAIL_SHARE = 0.5  # of the best rail of the same speed. Rails may differ a little by PCIe slot.
FEWEST = 3  # nodes that must fail on a rail: with two, it may be one port


class Leaf(NamedTuple):
    id: str
    switches: list[Switch]  # one for each cable
    nodes: list[str]
    verdict: str | None = None  # the planner's, if it has one
    pair: Record | None = None  # a bad one
    partners: Sequence[str] = ()  # under other leaves
    across: float | None = None  # the rate of its best good pair with another leaf

    @property
    def is_at_fault(self) -> bool:
        return self.verdict in ("switch", "uplink", "between")


class Wiring:
    def __init__(self, started: Mapping[str, Record]) -> None:
        self.members = {name: start["member"] for name, start in started.items() if "member" in start}
        self._switches = {name: start.get("switches", {}) for name, start in started.items()}

    def leaves(self, ways: Ways) -> dict[str, Leaf]:
        """Each node's leaf, where it is known."""
        leaves: dict[str, Leaf] = {}
        found = {}
        for name, own in ways.items():
            if key := cabling.leaf(self.members[name], own):
                found[name] = leaves.setdefault(key, Leaf(key, [], []))
                found[name].nodes.append(name)
                found[name].switches.extend(each for way in own for each in self._switches[name].get(way, ()))
        return found

    def searched(self, search: Record, ways: Ways) -> dict[str, Leaf]:
        plain, across = self.leaves(ways), dict[str, float]()
        for pair in search["pairs"]:
            keys = {plain[name].id for name in pair["nodes"] if name in plain}
            if len(keys) > 1 and pair["rate"] is not None and not pair["trouble"]:
                across.update({key: max(pair["rate"], across.get(key, 0)) for key in keys})
        found = {}
        for name, leaf in plain.items():
            planned = search["leaves"].get(leaf.id, {})
            judged = {key: planned[key] for key in ("verdict", "pair", "partners") if planned}
            found[name] = leaf._replace(across=across.get(leaf.id), **judged)
        return found

    def compare_rails(self, rails: Sequence[Record]) -> list[Record]:
        """Blame the switch of a rail that is far slower than the other rails.

        If one leaf carries a whole rail, nothing within that rail can show that it is slow.
        """
        best: dict[Any, float] = defaultdict(float)
        for rail in rails:
            best[_speed(rail)] = max(best[_speed(rail)], _best(rail["search"]))
        found: list[Record] = []
        for rail in rails:
            search, usual = rail["search"], best[_speed(rail)]
            keys = {cabling.leaf(self.members[name], [cabling.way_of(port)]) for name, port in rail["ports"].items()}
            tried = {name for pair in search["pairs"] for name in pair["nodes"]}
            if len(keys) == 1 and None not in keys and len(tried) >= FEWEST and _best(search) < RAIL_SHARE * usual:
                pair = max(search["pairs"], key=lambda pair: pair["rate"] or 0)
                leaf = {"verdict": "switch", "partners": [], "pair": pair}
                search = {**search, "leaves": {keys.pop(): leaf}, "threshold": RAIL_SHARE * usual, "reference": usual}
                search.update(blamed={}, sound=[])
            found.append({**rail, "search": search})
        return found

    def cut_off(self, islands: Mapping[str, int]) -> dict[str, Leaf]:
        """The leaves with no node in the largest connected group.

        ``islands`` numbers each node's group, the largest 0.
        """
        leaves = self.leaves(dict.fromkeys(islands, (TCP,)))
        sides = defaultdict(set)
        for name, leaf in leaves.items():
            sides[leaf.id].add(islands[name])
        return {
            name: leaf._replace(verdict="uplink" if len(sides[leaf.id]) == 1 else "switch")
            for name, leaf in leaves.items()
            if len(leaf.nodes) > 1 and 0 not in sides[leaf.id]
        }


def _speed(rail: Record) -> float:
    return float(max(port["rate_gbit_s"] or 0 for port in rail["ports"].values()))


def _best(search: Record) -> float:
    return float(max((pair["rate"] or 0 for pair in search["pairs"]), default=0))
