"""The sweep's real kernels on the stand-in ROCm, with and without injected faults."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.checks.suite import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.verify import judge

from tests.support.kernels import assert_problems
from tests.support.native import KEYS, mi300x, observe_node, summary
from tests.support.rocm_stand_in import UNITS

CHECK = "compute.sweep"
OTHERS = [check for check in suite.ids if check not in (CHECK, "torch.build")]
# A target of each family, and how it names the stand-in's last compute unit.
LAST_UNIT = {
    90010: "SE 7, CU 8",
    90402: "XCD 7, SE 3, CU 8",
    90500: "XCD 7, SE 3, CU 8",
    110000: "SE 3, SA 1, WGP 8",
    120001: "SE 3, SA 1, WGP 8",
}


@pytest.fixture
def observe(tmp_path):
    return lambda *given, **arguments: observe_node(tmp_path, *given, **{"skip": OTHERS, "seed": 24, **arguments})


def wrong(kernel, **more):
    return {"do": "wrong", "in": f"sweep_{kernel}", **more}


@pytest.mark.parametrize(("version", "unit"), LAST_UNIT.items())
def test_on_each_family_the_healthy_gpu_passes_and_the_faulty_unit_is_named(observe, version, unit):
    result = judge(observe(mi300x(2, gfx=version), wrong("floats", on=KEYS[1], unit=7, only="fmaf(F(0)")))
    assert_problems(result, {(CHECK, "fail", KEYS[1]): f"wrong in FP32 arithmetic on compute unit [{unit}], SIMD "})
    healthy, faulty = sorted(
        (each for each in result["findings"] if each["check"] == CHECK), key=lambda each: each["subject"]
    )
    assert healthy["summary"].startswith(f"All SIMDs of {UNITS} compute units agree")
    assert faulty["summary"].endswith("It came again in 3 of 3 more tries. The seed was 24.")


def test_an_unknown_target_passes_the_portable_sweep(observe):
    result = judge(observe(mi300x(1, gfx=90008)))
    assert_problems(result, {})
    assert summary(result, CHECK).startswith("All blocks agree")


def test_a_fault_in_each_kernel_is_traced_to_its_gpu_and_kind(observe):
    kinds = {
        "conversions": wrong("floats", only="to_e4m3"),
        "lane exchange": wrong("integers", only="BALLOT"),
        "the LDS": wrong("memory", only="lds_pattern"),
        "the registers": wrong("registers"),
        "the scalar unit": wrong("scalar"),
        "INT8 matrix products": wrong("matrix", only="i32_32x32x16_i8"),
    }
    faults = [{**fault, "on": key, "unit": 0} for key, fault in zip(KEYS, kinds.values())]
    where = "on compute unit [XCD 0, SE 0, CU 1], SIMD 0. It came again in 3 of 3 more tries. The seed"
    words = {(CHECK, "fail", key): f"wrong in {kind} {where}" for key, kind in zip(KEYS, kinds)}
    assert_problems(judge(observe(mi300x(len(kinds)), *faults)), words)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (wrong("integers", only="__brev"), "wrong alike in 32-bit integer arithmetic: __brev(U(0)) differs from the"),
        (wrong("matrix", only="f64"), "differ from 2 similar GPUs in FP64 matrix products"),
    ],
    ids=["by the host", "by similar GPUs"],
)
def test_a_fault_in_all_units_of_one_gpu_fails_it(observe, fault, words):
    assert_problems(judge(observe(mi300x(3), {**fault, "on": KEYS[1]})), {(CHECK, "fail", KEYS[1]): words})


@pytest.mark.parametrize("count", [1, 3])
def test_a_fault_in_all_units_of_all_gpus_blames_none(observe, count):
    result = judge(observe(mi300x(count), wrong("integers")))
    assert_problems(result, {(CHECK, "unknown", None): "No unit or GPU stands out"})
    assert "drain" not in json.dumps(result).lower()


def test_an_idle_unit_is_unknown(observe):
    result = judge(observe(mi300x(2), {"do": "idle", "in": "sweep_matrix", "on": KEYS[1], "unit": 5}))
    assert_problems(result, {(CHECK, "unknown", KEYS[1]): f"Only {UNITS - 1} of the GPU's {UNITS} compute units"})


def test_a_sweep_that_does_not_compile_is_unknown_and_the_other_checks_pass(observe):
    result = judge(observe(mi300x(2), {"do": "error", "in": "compiling sweep_matrix"}, skip=[]))
    assert_problems(result, {(CHECK, "unknown", key): "it was not compiled" for key in KEYS[:2]})
    assert {"compute.exact", "memory.pattern", "collective.correct"} <= {each["check"] for each in result["findings"]}


def test_the_same_seed_gives_the_same_digests_and_a_run_without_one_gives_others(observe):
    records = [observe(mi300x(1), seed=None) for _each in range(2)]
    records.append(observe(mi300x(1), seed=records[0].plan["seed"]))
    first, other, again = (record.values("sweep", KEYS[0])[0]["digests"] for record in records)
    assert first == again
    # These two report only the wrong bits that they read. There are none, so the seed does not change their digests.
    assert {kind for kind in first if first[kind] == other[kind]} == {"the LDS", "the cache"}


def test_a_burn_in_sweeps_again_and_finds_a_late_fault(observe):
    fault = {**wrong("registers", on=KEYS[1], unit=4), "from": 1}
    skip = [check for check in OTHERS if check != "compute.speed"]
    assert_problems(judge(observe(mi300x(2), fault)), {})
    result = judge(observe(mi300x(2), fault, level="burn_in", duration=2, skip=skip))
    assert_problems(result, {(CHECK, "fail", KEYS[1]): "wrong in the registers on compute unit [XCD 7, SE 0, CU 1]"})


def test_a_longer_sweep_gives_the_seed_that_repeats_its_failing_pass(observe):
    late = observe(mi300x(1), {**wrong("registers", unit=4), "from": 2}, sweep_seconds=60)
    [finding] = (each for each in judge(late)["findings"] if each["check"] == CHECK)
    [longer], [again] = (each.values("sweep", KEYS[0]) for each in (late, observe(mi300x(1), seed=finding["seed"])))
    assert (finding["status"], longer["passes"]) == ("fail", 3)
    assert again["digests"] == {kind: each["digest"] for kind, each in longer["kinds"].items()} != longer["digests"]
