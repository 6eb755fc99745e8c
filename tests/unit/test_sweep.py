"""The sweep's operands, answers and votes. tests/integration/test_sweep_stand_in.py runs it."""

import math
import struct

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels import verify
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native.sweep import (
    answers,
    operands,
    operations,
    run,
    source,
)

from .test_checks_kernels import KEYS, A, B, C, healthy

KIND = "FP64 arithmetic"
HEALTHY = {"digest": "same", "wrong": [], "unlike_host": [], "seed": 7}
OUTVOTED = {**HEALTHY, "wrong": [{"unit": "XCD 1, SE 2, CU 3", "simds": [2], "again": 0, "tries": 3}]}
UNLIKE_HOST = {**HEALTHY, "unlike_host": ["D(0) * D(1)"]}


def word(number):
    return int.from_bytes(struct.pack("<f", number), "little")


def answer(code, *numbers):
    each = next(each for kind in operations.KINDS for each in kind.operations if each.code == code)
    return answers.of(code, each.gives, each.answer, [word(n) if isinstance(n, float) else n for n in numbers])


@pytest.mark.parametrize(
    ("code", "numbers", "bits"),
    [
        ("fmaf(F(0), F(1), F(2))", (1 + 2**-12, 1 + 2**-12, -1.0), word(2**-11 + 2**-24)),  # rounded once
        ("rintf(F(0))", (2.5,), word(2.0)),
        ("S(0) >> U(1) % 32", (0x80000000, 33), 0xC0000000),
        ("to_bf16(F(0))", (0x3F818000,), 0x3F82),  # a tie goes to the even side
        ("to_bf16(F(0))", (0x3F808000,), 0x3F80),
        ("to_e4m3(F(0))", (-1.75,), 0xBE),
        ("from_e5m2(U(2))", (0, 0, 0x3D), word(1.25)),
        # GPUs differ in these, so the host computes no expected value.
        ("F(0) * F(1)", (1e-30, 1e-10), None),
        ("F(0) * F(1)", (1e30, 1e30), None),
        ("fmaxf(F(0), F(1))", (math.nan, 1.0), None),
        ("(u32)F(0)", (-3.0,), None),
        ("to_e4m3(F(0))", (1000.0,), None),
    ],
)
def test_the_host_answers_only_what_is_exactly_defined(code, numbers, bits):
    assert answer(code, *numbers) == bits


def test_every_result_has_a_place_in_the_sample():
    assert max(len(kind.operations) for kind in operations.KINDS) <= source.SAMPLE_WORDS - 3


def test_operands_have_every_class_of_number_and_follow_the_seed():
    table = operands.table((operands.FP32,) * 3, 1)
    firsts = list(struct.iter_unpack("<QQ", table))[::3]
    words = [keep & drawn | put for keep, put in firsts for drawn in (0, 0x2AAAAAAB)]
    values = [struct.unpack_from("<f", struct.pack("<Q", each))[0] for each in words]
    assert len(firsts) == operands.ROWS and table != operands.table((operands.FP32,) * 3, 2)
    assert 0 in values and math.inf in values and any(map(math.isnan, values))
    assert any(0 < abs(each) < 2**-126 for each in values) and any(1e30 < abs(each) < math.inf for each in values)


def waves(*digests):
    return [run.Wave(0, digest, unit, 0, False) for unit, each in enumerate(digests) for digest in each]


def test_a_compute_unit_has_one_vote_however_many_blocks_it_ran():
    digests, outvoted = run.vote(waves([9] * 5, [1], [1]))
    assert digests == [1] and {wave.unit for wave in outvoted} == {0}


@pytest.mark.parametrize("digests", [([1], [2]), ([1], [2], [3]), ([1, 2], [1, 3], [1, 4])])
def test_results_without_a_majority_blame_no_compute_unit(digests):
    assert run.vote(waves(*digests)) == (None, [])


def swept(results, keys=KEYS, second_partition=None, **coverage):
    """The findings of the sweep, by status and subject. ``second_partition`` is a further result of the GPU A."""
    record = healthy(keys)
    record.plan["steps"].append("sweep")
    runs = [(key, results.get(key, HEALTHY)) for key in keys] + ([(A, second_partition)] if second_partition else [])
    for ordinal, (key, result) in enumerate(runs):
        value = {"kinds": {KIND: result}, "digests": {KIND: result["digest"]}, "seed": 7, "passes": 1}
        value.update({"units": 304, "units_tested": 304, "simds_tested": 1216, **coverage})
        event = {"event": "step", "step": "sweep", "key": key, "ordinal": ordinal, "sample": 0, "value": value}
        record.events.append(event)
    findings = [each for each in verify.judge(record)["findings"] if each["check"] == "compute.sweep"]
    assert findings
    return {(each["status"], each["subject"]): each["summary"] for each in findings if each["status"] != "pass"}


def test_healthy_gpus_pass():
    assert swept({}) == {}


def test_a_compute_unit_that_is_wrong_once_fails_even_a_lone_gpu():
    [(about, words)] = swept({A: OUTVOTED}, [A]).items()
    assert about == ("fail", A)
    assert "FP64 arithmetic on compute unit [XCD 1, SE 2, CU 3], SIMD 2. It did not come again in 3" in words


@pytest.mark.parametrize("result", [UNLIKE_HOST, {**HEALTHY, "digest": None}, {**HEALTHY, "digest": "other"}])
def test_a_gpu_that_differs_from_similar_gpus_fails(result):
    assert set(swept({C: result})) == {("fail", C)}


@pytest.mark.parametrize(
    ("result", "keys"),
    [(UNLIKE_HOST, [A]), ({**HEALTHY, "digest": None}, [A]), (UNLIKE_HOST, KEYS), (OUTVOTED, KEYS)],
)
def test_a_wrong_result_on_every_gpu_is_unknown(result, keys):
    assert set(swept(dict.fromkeys(keys, result), keys)) == {("unknown", None)}


def test_two_gpus_that_differ_are_unknown():
    assert set(swept({B: {**HEALTHY, "digest": "other"}}, [A, B])) == {("unknown", A), ("unknown", B)}


@pytest.mark.parametrize("keys", [[A], [A, B], KEYS])
@pytest.mark.parametrize("odd", ["0", "z"])  # either side of the usual digest, in their order
def test_a_gpu_whose_partitions_differ_never_passes(keys, odd):
    found = swept({}, keys, second_partition={**HEALTHY, "digest": odd})
    assert set(found) == {("fail" if len(keys) > 2 else "unknown", A)}


def test_untested_compute_units_or_simds_do_not_pass():
    assert set(swept({}, [A], units_tested=300)) == {("unknown", A)}
    assert set(swept({}, [A], simds_tested=1200)) == {("warn", A)}
