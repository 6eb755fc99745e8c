"""The planner on a simulated leaf and spine fabric."""

import asyncio
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import leaves, pairing, together
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.pairing import Outcome


@dataclass
class Fabric:
    """``nodes``, ``switches``, ``uplinks`` and ``links`` map a part to its fault: slow, broken or wrong."""

    leaf_of: dict
    nodes: dict = field(default_factory=dict)
    switches: dict = field(default_factory=dict)
    uplinks: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)  # by pair of nodes. A ring uses the links between neighbours.

    def outcome(self, names, rng):
        under = {self.leaf_of[name] for name in names}
        faults = {*map(self.nodes.get, names), *map(self.switches.get, under)}
        faults.update(map(self.uplinks.get, under if len(under) > 1 else ()))
        faults.update(self.links.get(frozenset(ends)) for ends in zip(names, [*names[1:], names[0]]))
        for trouble in ("broken", "wrong"):
            if trouble in faults:
                return Outcome(trouble=trouble, detail="it says")
        return Outcome(rng.uniform(20, 55) if "slow" in faults else rng.uniform(90, 100))


class Found(NamedTuple):
    search: dict
    together: together.Together
    rounds: int

    def leaves(self, *verdicts):
        return {name for name, leaf in self.search["leaves"].items() if leaf["verdict"] in verdicts}


def layout(*sizes):
    return {f"n{leaf}-{place}": f"leaf{leaf}" for leaf, size in enumerate(sizes) for place in range(size)}


def plan(fabric, seed=0, floor=0, all_pairs=False):
    rng, search, groups = random.Random(seed), leaves.search(fabric.leaf_of, 0.7, floor, all_pairs), []
    for pairs in search.rounds():
        busy = [name for pair in pairs for name in pair]
        assert len(busy) == len(set(busy))
        for pair in pairs:
            search.record(pair, fabric.outcome(pair, rng))
    result = search.result()

    async def trial(names):
        groups.append(names)
        return fabric.outcome(names, rng)

    left = together.most_rounds(len(fabric.leaf_of)) - search.rounds_run
    whole = together.Together(trial, list, floor, result["threshold"], left)
    asyncio.run(whole.run(pairing.survivors(result)))
    return Found(result, whole, search.rounds_run + len(groups))


def random_fabric(count, faults, rng):
    """A fabric with random faults. Leaves have up to 32 nodes, not all are full, and the order may be shuffled."""
    most, sizes = rng.choice([size for size in (3, 4, 5, 8, 16, 32) if 3 * size <= count]), []
    while (left := count - sum(sizes)) > 0:
        sizes.append(left if left < most + 2 else rng.choice([most, most, rng.randint(2, most)]))
    nodes = list(layout(*sizes).items())
    if rng.random() < 0.3:
        rng.shuffle(nodes)
    fabric = Fabric(dict(nodes))
    near = [name for name, leaf in nodes if leaf in ("leaf0", "leaf1")]  # favoured, so that faults overlap
    for _each in range(faults):
        name, part = rng.choice(rng.choice([near, list(fabric.leaf_of)])), rng.randrange(3)
        kind = rng.choice(["slow", "broken", *["wrong"] * (part == 0)])
        (fabric.nodes, fabric.switches, fabric.uplinks)[part][fabric.leaf_of[name] if part else name] = kind
    is_all_bad = set(fabric.switches) == set(fabric.leaf_of.values())  # nothing is left to compare with
    return random_fabric(count, faults, rng) if is_all_bad else fabric


def mistakes(fabric, found):
    """Healthy parts that are blamed and faulty ones that are not, except where no pair of nodes can tell."""
    sound = {leaf: [] for leaf in fabric.leaf_of.values()}
    for name, leaf in fabric.leaf_of.items():
        sound[leaf] += [name] * (name not in fabric.nodes)
    through = [leaf for leaf, own in sound.items() if own and leaf not in {*fabric.switches, *fabric.uplinks}]
    unproven = {  # leaves with no node in any good pair
        leaf
        for leaf, own in sound.items()
        if leaf in fabric.switches or not own or (len(own) == 1 and (leaf not in through or len(through) < 2))
    }
    cut_off = set(sound) - unproven - set(through if len(through) > 1 else ())
    blamed = {name for name in found.search["blamed"] if fabric.leaf_of[name] not in found.leaves("lone")}
    wrong = [f"{name} is blamed" for name in blamed - set(fabric.nodes)]
    wrong += [f"{name} is free" for name in set(fabric.nodes) - blamed if fabric.leaf_of[name] not in unproven]
    hidden = {
        leaf for leaf in unproven if not {name for name in fabric.leaf_of if fabric.leaf_of[name] == leaf} <= blamed
    }
    if found.leaves("switch", "lone") != hidden:
        wrong.append(f"the leaves are {found.leaves('switch', 'lone')}, not {hidden}")
    if found.leaves("uplink" if len(through) > 1 else "between") != (
        cut_off if len(sound) - len(unproven) > 1 else set()
    ):
        wrong.append(f"the uplinks are {found.leaves('uplink', 'between')}, not {cut_off}")
    wrong += [f"{leaf} is open" for leaf in found.leaves("open")]
    return wrong + [f"{pair} is blamed" for pair in found.search["links"] + found.search["unconfirmed"]]
