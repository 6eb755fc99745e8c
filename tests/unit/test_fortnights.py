"""Random two-week histories, checked against a model of the ledger's faults.

`python -m tests.support.fortnight 0 9999` plays more.
"""

from collections import Counter

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import (
    arrival,
    faults,
    identity,
    incidents,
    proof,
    standing,
    way_back,
)

from tests.support.fortnight.play import WEIGHTS, Fortnight


def play(seeds, place):
    return sum((Fortnight(seed, place / str(seed)).play() for seed in seeds), Counter())


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 240, 60))
def test_all_views_agree_with_the_model(tmp_path, first):
    counts = play(range(first, first + 60), tmp_path)
    assert all(counts[what] >= 10 for what in (*WEIGHTS, "tickets", "pasted", "fit", "unfit")), counts


@pytest.mark.parametrize("seed", [665, 1003, 1263, 2297, 5222, 5381])
def test_all_views_agree_with_the_model_in_rare_cases(tmp_path, seed):
    """For example, a fault cleared while it is waived, or a repair that takes two commands."""
    assert play([seed], tmp_path)["unfit"]


def without(method, change):
    """Wrap a method of Proof so that it sees each fault with these fields overridden."""
    return lambda self, fault: method(self, {**fault, **change})


BROKEN_RULES = {
    "a ticket holds nothing": (proof.Proof, "closes", without(proof.Proof.closes, {"held": None})),
    "any GPU's pass counts": (proof.Proof, "_has_passed", without(proof.Proof._has_passed, {"parts": []})),
    "an event needs no level standard": (proof.Proof, "_has_passed_standard", lambda *_: True),
    "an event need not stop": (proof.Proof, "_has_stopped", lambda *_: True),
    "nothing is a repeat": (faults, "hold_repeats", lambda *_: None),
    "what was cleared hides what is new": (faults, "_has_moved", lambda *_: False),
    "a GPU leaves its faults behind": (arrival, "_move", lambda *_: None),
    "a name is a machine": (identity, "_has_same_gpus", lambda machine, seen: machine["name"] == seen.name),
    "nothing is an incident": (incidents, "mark", lambda *_: None),
    "a waiver never ends": (standing, "date", lambda _at: ""),
    "the command leaves out the mend": (way_back, "_needs_validate_mended", lambda *_: False),
    "the command names no partner": (way_back.Guide, "_partners", lambda *_: []),
    "Slurm does not ask the ledger": (health, "HISTORY", "repair"),
}
REVEALING_SEEDS = [0, 1, 2, 10, 12, 13, 16, 28, 31, 50]  # seeds that show the broken rules soonest


@pytest.mark.slow
@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_the_model_catches_each_broken_rule(tmp_path, monkeypatch, rule):
    monkeypatch.setattr(*BROKEN_RULES[rule])
    with pytest.raises(AssertionError, match="At the last step"):
        play(dict.fromkeys([*REVEALING_SEEDS, *range(240)]), tmp_path)
