"""The planner on simulated leaf and spine fabrics."""

import asyncio
import random

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import leaves, pairing, together
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.pairing import Outcome

from tests.support.fabric_model import Fabric, layout, mistakes, plan, random_fabric

SIZES = {16: 150, 24: 60, 64: 25, 256: 6, 4096: 1}  # node count: fabrics to try for each number of faults


@pytest.mark.parametrize("faults", range(4))
@pytest.mark.parametrize("count", SIZES)
def test_each_fault_is_found_within_the_limit_on_rounds(count, faults):
    for seed in range(SIZES[count]):
        fabric = random_fabric(count, faults, random.Random(f"{count} {faults} {seed}"))
        found = plan(fabric, seed)
        assert mistakes(fabric, found) == [], seed
        assert found.rounds <= (together.most_rounds(count) if faults else 4), seed


def test_nodes_pair_within_their_leaf_first_and_then_one_pair_crosses_each_uplink():
    leaf_of = dict(sorted(layout(4, 4, 4, 4).items(), key=lambda item: item[0][::-1]))
    search, crossing = leaves.search(leaf_of, 0.7, 0, False), []
    for pairs in search.rounds():
        crossing.append([leaf_of[name] for pair in pairs if len(set(map(leaf_of.get, pair))) > 1 for name in pair])
        for pair in pairs:
            search.record(pair, Outcome(100))
    assert list(map(sorted, crossing)) == [[], ["leaf0", "leaf1", "leaf2", "leaf3"]]


@pytest.mark.parametrize("known", ["....", "aaaa", "abcd", "aab....."])
def test_the_plain_search_is_used_when_the_leaves_give_no_information(known):
    leaf_of = {f"n{place}": leaf.strip(".") or None for place, leaf in enumerate(known)}
    assert type(leaves.search(leaf_of, 0.7, 0, False)) is pairing.Search


def test_a_switch_is_never_blamed_for_wrong_sums():
    fabric = Fabric(layout(2, 4, 4), nodes={"n0-0": "wrong", "n0-1": "wrong"})
    found = plan(fabric)
    assert (set(found.search["blamed"]), found.leaves("switch", "uplink")) == ({"n0-0", "n0-1"}, set())


def test_with_only_two_leaves_a_slow_uplink_is_reported_between_them():
    found = plan(Fabric(layout(4, 4), uplinks={"leaf0": "slow"}))
    assert (found.leaves("between"), found.search["blamed"]) == ({"leaf0", "leaf1"}, {})


def test_all_pairs_find_a_link_beside_a_bad_uplink():
    fabric = Fabric(layout(3, 3, 3), uplinks={"leaf2": "slow"}, links={frozenset(["n0-0", "n1-2"]): "broken"})
    found = plan(fabric, all_pairs=True)
    assert (found.leaves("uplink"), found.search["links"]) == ({"leaf2"}, [["n0-0", "n1-2"]])


def run_together(names, fails, dead=()):
    tried = []

    async def trial(group):
        tried.append(group)
        return Outcome(trouble="broken") if fails(group) else Outcome(100)

    def alive(group):
        return [name for name in group if len(tried) < 3 or name not in dead]

    whole = together.Together(trial, alive, 0, 70, together.most_rounds(len(names)) - 2)
    asyncio.run(whole.run(names))
    return whole, len(tried)


@pytest.mark.parametrize("count", [16, 100, 4096])
def test_a_bad_link_of_the_ring_is_found_by_bisection(count):
    names = list(range(count))
    for first in random.Random(count).sample(range(count - 1), 8):
        whole, rounds = run_together(names, lambda group, ends=frozenset((first, first + 1)): ends <= set(group))
        assert [run["nodes"] for run in whole.narrowed] == [[first, first + 1]]
        assert (len(whole.whole["nodes"]), whole.whole["trouble"]) == (count - 2, None)
        assert rounds <= together.most_rounds(count) - 2


def test_a_failure_that_needs_all_nodes_is_not_narrowed_down():
    whole, _rounds = run_together(list(range(16)), lambda group: len(group) == 16)
    assert (whole.narrowed, len(whole.whole["nodes"]), whole.whole["trouble"]) == ([], 16, "broken")


def test_a_node_that_dies_during_the_bisection_gets_no_other_node_blamed():
    whole, _rounds = run_together(list(range(16)), lambda group: 5 in group, dead=[5])
    assert (whole.narrowed, len(whole.whole["nodes"]), whole.whole["trouble"]) == ([], 15, None)
