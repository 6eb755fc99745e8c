"""The pairing logic, against simulated clusters."""

import itertools
import math
import random

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import pairing
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric.pairing import Outcome, Search

KINDS = ("slow", "broken", "wrong", "dead")


def names(count):
    return [f"n{number}" for number in range(count)]


def outcome(faults, chance):
    if "dead" in faults or "broken" in faults:
        return Outcome(trouble="broken")
    if "wrong" in faults:
        return Outcome(trouble="wrong")
    return Outcome(chance.uniform(20, 55) if "slow" in faults else chance.uniform(90, 100))


def simulate(count, bad=None, links=None, seed=0, faults_of=None, **options):
    """``bad`` maps a node to its fault, and ``links`` maps a pair to its fault."""
    bad, links, chance = bad or {}, links or {}, random.Random(seed)
    search = Search(names(count), 0.7, **options)
    for pairs in search.rounds():
        busy = [name for pair in pairs for name in pair]
        assert len(busy) == len(set(busy))
        assert search.lost.isdisjoint(busy)
        for pair in pairs:
            faults = faults_of(pair, search) if faults_of else {links.get(pair), *map(bad.get, pair)}
            search.record(pair, outcome(faults, chance))
            search.lost.update(name for name in pair if bad.get(name) == "dead")
    return search.result()


def assert_exact(count, bad, **options):
    result = simulate(count, bad, **options)
    assert set(result["blamed"]) == {name for name, fault in bad.items() if fault != "dead"}, bad
    assert set(pairing.survivors(result)) == set(names(count)) - set(bad), bad
    assert result["links"] == result["unconfirmed"] == []
    return result


def assert_random_clusters(count, seeds):
    for seed in range(seeds):
        chance = random.Random(seed)
        many = count // 4 if seed % 2 == 0 else chance.randint(0, count // 4)
        start = chance.randrange(count - many + 1)
        spread = (chance.sample(names(count), many), names(count)[start : start + many], names(count)[::2][:many])
        bad = {name: chance.choice(KINDS) if seed % 5 else "slow" for name in spread[seed % 3]}
        assert assert_exact(count, bad, seed=seed)["rounds"] <= 4 + math.log2(count)


@pytest.mark.parametrize("count", range(2, 34))
def test_exactly_the_bad_nodes_are_found_when_up_to_a_quarter_are_bad(count):
    assert_random_clusters(count, 15)


@pytest.mark.slow
@pytest.mark.parametrize("count", [63, 64, 65, 100, 255, 256, 511, 1000, 1025, 2047, 4095, 4096])
def test_exactly_the_bad_nodes_are_found_in_large_clusters(count):
    assert_random_clusters(count, 6)


@pytest.mark.parametrize("kinds", list(itertools.product(KINDS, repeat=2)))
def test_any_two_bad_nodes_of_eight_are_found(kinds):
    for two in itertools.combinations(names(8), 2):
        assert_exact(8, dict(zip(two, kinds)))


@pytest.mark.parametrize(("kind", "place"), list(itertools.product(KINDS, range(3))))
def test_one_bad_node_of_three_is_found(kind, place):
    assert_exact(3, {f"n{place}": kind})


def test_broken_nodes_are_found_when_every_second_node_is_broken():
    assert_exact(8, dict.fromkeys(names(8)[::2], "broken"))


@pytest.mark.parametrize("count", [2, 3, 8, 4096])
def test_a_healthy_cluster_takes_at_most_three_rounds(count):
    assert assert_exact(count, {})["rounds"] == {2: 1, 3: 3}.get(count, 2)


@pytest.mark.parametrize("kind", ["broken", "wrong", "slow"])
def test_with_only_two_nodes_the_link_is_blamed(kind):
    result = simulate(2, {"n1": kind}, floor=70)
    assert (result["blamed"], result["links"], result["sound"]) == ({}, [["n0", "n1"]], [])


def test_a_slow_pair_of_two_nodes_passes_without_a_floor():
    assert simulate(2, {"n1": "slow"})["sound"] == ["n0", "n1"]


@pytest.mark.parametrize("count", range(2, 18))
def test_all_pairs_tries_each_pair_once(count):
    rounds = list(pairing.round_robin(names(count)))
    assert sorted(pair for pairs in rounds for pair in pairs) == sorted(itertools.combinations(names(count), 2))
    assert len(rounds) == count - 1 + count % 2


@pytest.mark.parametrize(("count", "kind"), list(itertools.product((3, 4, 7, 8), KINDS[:3])))
def test_all_pairs_finds_any_bad_link_and_blames_no_node(count, kind):
    for link in itertools.combinations(names(count), 2):
        result = simulate(count, links={link: kind}, all_pairs=True)
        assert (result["blamed"], result["links"]) == ({}, [list(link)])


def test_all_pairs_tells_a_node_from_a_link():
    result = simulate(8, {"n2": "slow"}, {("n0", "n5"): "broken"}, all_pairs=True)
    assert (list(result["blamed"]), result["links"]) == (["n2"], [["n0", "n5"]])


@pytest.mark.parametrize("kind", ["slow", "broken"])
def test_a_bad_first_round_blames_nobody(kind):
    result = simulate(8, faults_of=lambda pair, search: {kind} if search.rounds_run == 1 else set())
    assert (pairing.survivors(result), result["unconfirmed"]) == (names(8), [])


def test_a_node_that_is_slow_for_two_rounds_is_measured_again():
    result = simulate(8, faults_of=lambda pair, search: {"slow"} if "n3" in pair and search.rounds_run < 3 else set())
    assert pairing.survivors(result) == names(8)


def test_one_wrong_sum_is_reported_even_if_later_rounds_pass():
    result = simulate(8, faults_of=lambda pair, search: {"wrong"} if "n3" in pair and search.rounds_run == 1 else set())
    assert result["links"] == [["n2", "n3"]]


@pytest.mark.parametrize("count", [3, 8, 257])
def test_where_nothing_works_no_node_is_singled_out(count):
    result = simulate(count, dict.fromkeys(names(count), "broken"))
    assert (result["blamed"], result["sound"]) == ({}, [])
    assert {name for pair in result["links"] for name in pair} == set(names(count))
    assert result["rounds"] <= 5 + pairing.max_follow_ups(count)
