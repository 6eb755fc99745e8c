"""The native back end on simulated nodes, with a stand-in ROCm that runs its kernels on the CPU.

Most runs carry several faults.
"""

import json
import uuid

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.checks.suite import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native.sweep.source import KERNELS
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.verify import judge

from tests.sim import model
from tests.support import rocm_stand_in
from tests.support.kernels import assert_problems, start
from tests.support.native import KEYS, mi300x, observe_node, summary
from tests.support.processes import marked, wait_for
from tests.support.rocm_stand_in import MEMORY, UNITS

SKIP_LINKS = ["link.*", "collective.*"]  # without these, each GPU works alone
ONLY_ALL_REDUCE = ["compute.*", "memory.*", "link.*"]
# What AMD's libraries say.
PAGE_FAULT = "Memory access fault by GPU node-2"
NO_TENSILE = "rocBLAS error: Cannot read TensileLibrary.dat"
NO_IPC = {"do": "error", "in": "ncclCommInitRank", "status": 1, "say": "hipIpcGetMemHandle failed : invalid argument"}


@pytest.fixture
def run(tmp_path):
    return lambda *given, **arguments: judge(observe_node(tmp_path, *given, **arguments))


def fixes(result):
    return {finding["check"]: finding["fix"] for finding in result["findings"] if finding["status"] != "pass"}


@pytest.mark.parametrize(("profile", "target"), [("mi300x", "gfx942"), ("mi355x", "gfx950")])
def test_a_healthy_node_passes_every_check(run, profile, target):
    result = run(model.PROFILES[profile]())
    assert_problems(result, {})
    # gpu.throttle has no finding, since the simulated counters never change.
    assert {finding["check"] for finding in result["findings"]} == set(suite.ids) - {"gpu.throttle"}
    assert f"exact on each of {UNITS} compute units, in BF16, FP16, FP32, FP8" in summary(result, "compute.exact")
    measured = result["measurements"]
    assert (measured["backend"], list(measured["gpus"]), len(measured["peers"])) == ("native", KEYS, 56)
    assert (measured["collective"]["gpus"], measured["collective"]["busbw_gb_s"]) == (KEYS, 380)
    gpu = measured["gpus"][KEYS[0]]
    assert all(each == gpu for each in measured["gpus"].values()) and all(gpu.values())
    # The stand-in's clock runs at these rates.
    assert (gpu["arch"], gpu["bf16_tflops"], gpu["copy_gb_s"], gpu["host_to_gpu_gb_s"]) == (target, 1300, 4000, 55)
    assert gpu["memory_tested_bytes"] >= 0.98 * MEMORY


@pytest.mark.parametrize(
    ("version", "types", "unit"),
    [
        (90010, "BF16, FP16", "SE 7, CU 8"),
        (90500, "BF16, FP16, FP8", "XCD 7, SE 3, CU 8"),
        (110000, "BF16, FP16", "SE 3, SA 1, WGP 8"),  # its healthy units lose the last bit
        (120001, "BF16, FP16, FP8", "SE 3, SA 1, WGP 8"),
    ],
)
def test_on_each_family_the_faulty_unit_is_named_and_the_healthy_gpu_passes(run, version, types, unit):
    result = run(mi300x(2, gfx=version), {"do": "wrong", "in": "exact", "on": KEYS[1], "unit": 7}, skip=SKIP_LINKS)
    assert_problems(result, {("compute.exact", "fail", KEYS[1]): f"wrong in {types} on compute unit [{unit}]:"})


def test_each_wrong_result_is_traced_to_its_gpu(run):
    result = run(
        mi300x(8),
        {"do": "wrong", "in": "exact", "on": KEYS[0], "unit": 2, "only": "fp8"},
        {"do": "idle", "in": "exact", "on": KEYS[1], "unit": 5},
        {"do": "flip", "in": "rocblas_gemm_ex", "on": KEYS[2], "offset": 800, "bit": 0},
        {"do": "flip", "in": "fill_words", "on": KEYS[3], "offset": 0x300008, "bit": 41},  # beyond any copy's size
        {"do": "flip", "in": "hipMemcpyHtoDAsync", "on": KEYS[4], "offset": 0x40000, "bit": 3},
        {"do": "flip", "in": "ncclAllReduce", "on": KEYS[5], "offset": 64, "bit": 0},
        {"do": "wrong", "in": "exact", "on": KEYS[6]},
        {"do": "slow", "in": "rocblas_gemm_ex", "on": KEYS[7], "factor": 2},
    )
    words = {
        ("compute.exact", "fail", KEYS[0]): "wrong in FP8 on compute unit [XCD 0, SE 3, CU 1]:",
        ("compute.exact", "unknown", KEYS[1]): f"Only {UNITS - 1} of the GPU's {UNITS} compute units",
        ("compute.exact", "fail", KEYS[2]): "differs from the one on which 7 similar GPUs",
        ("memory.pattern", "fail", KEYS[3]): "offset 0x300008 of the tested range, in bit 41",
        ("link.host", "fail", KEYS[4]): "has changed",
        ("collective.correct", "fail", KEYS[5]): "wrong sums",
        ("compute.exact", "fail", KEYS[6]): "on compute units [",
        ("compute.speed", "warn", KEYS[7]): "at 650 TFLOP/s",
    }
    assert_problems(result, words)


def test_a_link_that_stays_far_too_slow_fails(run):
    slow = {"do": "slow", "factor": 10}
    host = [{**slow, "in": name, "on": KEYS[1]} for name in ("hipMemcpyHtoDAsync", "hipMemcpyDtoHAsync")]
    peer = {**slow, "in": "hipMemcpyDtoDAsync", "on": KEYS[0]}
    words = {
        ("link.host", "fail", KEYS[1]): "at 5.5 GB/s, under half",
        ("link.peer", "fail", f"{KEYS[0]} -> {KEYS[1]}"): "at 4.8 GB/s, under half",
    }
    assert_problems(run(mi300x(2), *host, peer, skip=["compute.*", "memory.*", "collective.*"]), words)


def test_partitions_are_all_tested_and_reported_as_one_gpu(run):
    second_partition = model.address(model.BUSES[1], function=1)
    result = run(mi300x(2, partitions=2), {"do": "wrong", "in": "exact", "on": second_partition, "unit": 0})
    assert_problems(result, {("compute.exact", "fail", KEYS[1]): "on compute unit [XCD 0, SE 0, CU 1]"})
    measured = result["measurements"]
    assert (list(measured["gpus"]), len(measured["peers"])) == (KEYS[:2], 2)
    gpu = measured["gpus"][KEYS[0]]
    assert (gpu["partitions"], gpu["compute_units_tested"], gpu["bf16_tflops"]) == (2, 2 * UNITS, 1300)
    assert gpu["memory_tested_bytes"] >= 0.98 * 2 * MEMORY


def test_results_are_keyed_by_bus_address_when_visible_devices_reorders_the_gpus(run):
    env = {"ROCR_VISIBLE_DEVICES": "2,1,0", "HIP_VISIBLE_DEVICES": "0,2"}
    result = run(mi300x(3), {"do": "wrong", "in": "exact", "on": KEYS[2], "unit": 0}, env=env, skip=SKIP_LINKS)
    words = {("torch.build", "warn", KEYS[1]): "does not see", ("compute.exact", "fail", KEYS[2]): "compute unit"}
    assert_problems(result, words)


def test_hung_and_crashed_gpus_are_named_and_the_others_report(run):
    result = run(
        mi300x(6),
        {"do": "hang", "in": "exact", "on": KEYS[0]},
        {"do": "crash", "in": "check_words", "on": KEYS[1], "say": PAGE_FAULT},
        {"do": "error", "in": "normal", "on": KEYS[2], "status": 214},
        {"do": "crash", "in": "hipMalloc", "on": KEYS[3]},
        timeout=32,
    )
    words = {
        ("compute.exact", "fail", KEYS[0]): "hung in the exact products: no answer in 8 s",
        ("memory.pattern", "fail", KEYS[1]): f"signal 6 (Aborted): {PAGE_FAULT}",
        ("compute.exact", "fail", KEYS[2]): "hipErrorECCNotCorrectable",
        ("torch.build", "fail", KEYS[3]): "crashed in the first calls",
    }
    assert_problems(result, words)
    measured = result["measurements"]
    assert all(all(measured["gpus"][key].values()) for key in KEYS[4:6])
    assert (measured["collective"]["gpus"], len(measured["peers"])) == (KEYS[4:6], 2)


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        (
            [{"do": "wrong", "in": "exact"}, NO_IPC],
            {"compute.exact": "all are wrong", "collective.correct": NO_IPC["say"]},
        ),
        ([{"do": "crash", "in": "exact", "say": PAGE_FAULT}], {"compute.exact": "All 2 GPUs crashed"}),
        ([{"do": "crash", "in": "rocblas_gemm_ex", "say": NO_TENSILE}], {"torch.build": NO_TENSILE}),
        ([{"do": "crash", "in": "hiprtcCompileProgram"}], {"torch.build": "did not compile the kernels for gfx942"}),
        ([{"do": "error", "in": "hipInit", "status": 100}], {"torch.build": "hipErrorNoDevice"}),
    ],
    ids=["results", "kernel", "blas", "compiler", "runtime"],
)
def test_the_same_failure_on_every_gpu_is_unknown_and_blames_none(run, faults, words):
    result = run(mi300x(2), *faults)
    assert_problems(result, {(check, "unknown", None): text for check, text in words.items()})
    assert "drain" not in json.dumps(result).lower()


def test_an_unknown_target_gets_the_portable_kernels_if_the_compiler_knows_it(run):
    node = mi300x(2)
    node.gpus[0].gfx, node.gpus[1].gfx = 90008, 130000
    words = {
        ("compute.exact", "warn", KEYS[0]): "do not know gfx908, so the portable ones ran",
        ("torch.build", "unknown", None): "invalid target ID 'gfx1300'",
    }
    assert_problems(run(node), words)


def test_missing_libraries_are_named_and_the_rest_is_tested(run):
    result = run(mi300x(2), without=["librocblas", "librccl"], backend="native")
    words = {
        ("compute.exact", "unknown", None): "There is no librocblas",
        ("compute.speed", "unknown", None): "There is no librocblas",
        ("collective.correct", "unknown", None): "There is no librccl",
    }
    assert_problems(result, words)
    assert all("rocm_sdk_profile=libraries" in fix for fix in fixes(result).values())
    assert {"memory.pattern", "link.peer"} <= {finding["check"] for finding in result["findings"]}


def test_a_rank_that_fails_is_named_and_its_partners_are_not(run):
    fault = {"do": "error", "in": "ncclAllReduce", "on": KEYS[1], "status": 1, "say": "its own cause"}
    result = run(mi300x(3), fault, skip=ONLY_ALL_REDUCE)
    assert_problems(result, {("collective.correct", "fail", KEYS[1]): "NCCL WARN its own cause"})


def test_an_all_reduce_that_works_only_without_the_legacy_ipc_mode_says_so(run):
    workaround = "HSA_ENABLE_IPC_MODE_LEGACY=0"
    result = run(mi300x(3), {**NO_IPC, "unless": workaround}, skip=ONLY_ALL_REDUCE)
    words = f"NCCL WARN {NO_IPC['say']}. It works with {workaround}"
    assert_problems(result, {("collective.correct", "fail", "HSA_ENABLE_IPC_MODE_LEGACY"): words})


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"do": "hang", "in": "ncclAllReduce of 8"}, "2 GPUs hung in an all-reduce"),
        ({"do": "flip", "in": f"ncclAllReduce of {MEMORY // 64}", "offset": 64, "bit": 0}, "wrong sums on 2 of 2"),
    ],
)
def test_a_small_all_reduce_that_works_only_with_the_simple_protocol_says_so(run, fault, words):
    result = run(mi300x(2), {**fault, "unless": "NCCL_PROTO=Simple"}, skip=ONLY_ALL_REDUCE, timeout=20)
    assert_problems(result, {("collective.correct", "fail", None): words})
    assert summary(result, "collective.correct").endswith("It works with NCCL_PROTO=Simple.")


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, {}),
        ({"HSA_NO_SCRATCH_RECLAIM": "0"}, {("collective.correct", "unknown", None): "RECLAIM=1 must be set"}),
    ],
)
def test_old_firmware_gets_hsa_no_scratch_reclaim_unless_the_user_sets_it(run, env, words):
    result = run(mi300x(2, mec_firmware=176), env=env, skip=ONLY_ALL_REDUCE)
    assert_problems(result, words)
    assert bool(result["measurements"]["collective"]) == (not words)


@pytest.mark.parametrize(("device_id", "words"), [(0x74A0, {}), (0x74A1, {("torch.build", "unknown", KEYS[0]): "Lt"})])
def test_hipblaslt_is_chosen_except_on_an_mi300a(run, device_id, words):
    node = model.instinct(device_id, 90402, 304, 192, count=1)
    assert_problems(run(node, {"do": "crash", "in": "hipblasLtCreate", "say": "hipBLASLt"}), words)


def test_a_gpu_with_a_screen_keeps_half_its_memory(run):
    node = model.radeon(2)
    node.gpus[0].screen = True
    result = run(node)
    assert_problems(result, {})
    shares = [gpu["memory_tested_bytes"] / MEMORY for gpu in result["measurements"]["gpus"].values()]
    assert 0.48 < shares[0] <= 0.5 and shares[1] >= 0.98


def test_a_burn_in_finds_late_faults(run):
    faults = (
        {"do": "wrong", "in": "exact", "on": KEYS[0], "unit": 4, "from": 4},  # the first proof has four types
        {"do": "flip", "in": "rocblas_gemm_ex", "on": KEYS[1], "offset": 800, "bit": 14, "from": 100},
    )
    assert_problems(run(mi300x(3), *faults, skip=SKIP_LINKS), {})
    result = run(mi300x(3), *faults, level="burn_in", duration=3, skip=SKIP_LINKS)
    words = {
        ("compute.exact", "fail", KEYS[0]): "on compute unit [XCD 7, SE 0, CU 1]",
        ("compute.exact", "fail", KEYS[1]): "beyond rounding",
    }
    assert_problems(result, words)
    assert {point["bf16_tflops"] for point in result["measurements"]["burn_in"][KEYS[2]]} == {1300}


def test_nothing_outlives_a_killed_module(tmp_path):
    mark, scratch = uuid.uuid4().hex, tmp_path / "scratch"
    scratch.mkdir()
    hangs = [{"do": "hang", "in": name} for name in ("hipMalloc", "hiprtcCompileProgram")]
    env = rocm_stand_in.environment(tmp_path, *hangs, gpus=[(key, "gfx950") for key in KEYS[:2]])
    with start({**env, "TEST_MARK": mark, "TMPDIR": str(scratch)}) as process:
        wait_for(lambda: any(scratch.glob("*/comgr-*")), 60)
        # The module, the supervisor, the runner, the compiler and two workers; and the sweep's compilers.
        wait_for(lambda: len(marked(mark)) == 6 + len(KERNELS), 60)
        process.kill()
        wait_for(lambda: not marked(mark), 10)
    assert list(scratch.iterdir()) == []
