import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rccl.checks import Run, judge_table, suite
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rccl_tests import parse_rccl_tests

from tests.support.captures import capture


def text_of(name="mi355x-all_reduce"):
    return capture(f"rccl-tests/{name}.txt").read_text()


def judge(text, **expect):
    return {finding["check"]: finding for finding in judge_table(parse_rccl_tests(text), expect)}


def statuses(text, **expect):
    findings = judge(text, **expect)
    return tuple(findings.get(check, {}).get("status") for check in ("rccl.correct", "rccl.bandwidth"))


def slow(text=None):
    return (text or text_of()).replace("232.72  407.26", "171.43  300.00")


def first_gpus(text, count):
    return re.sub(rf"#  Rank  [{count}-7].*\n", "", text).replace("nGpus 8", f"nGpus {count}")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mi350x-all_reduce", ("pass", "pass")),  # its average, 112, and its dip to 236 at 2 GiB are no fault
        ("mi355x-all_reduce", ("pass", "pass")),
        ("mi355x-2-nodes-all_reduce", ("pass", None)),  # it names no model
        ("mi355x-alltoall", ("pass", None)),
        ("old-nccl_allreduce", ("unknown", None)),
    ],
)
def test_real_output_gets_the_expected_statuses(name, expected):
    assert statuses(text_of(name)) == expected


def test_the_floor_is_for_in_place_at_8_gib():
    finding = judge(slow())["rccl.bandwidth"]
    assert (finding["status"], finding["observed"], finding["expected"]) == ("fail", 300, 350)
    assert statuses(text_of().replace("406.76", "100.00").replace("406.73", "100.00")) == ("pass", "pass")


def test_the_floor_applies_to_two_nodes_and_not_to_four():
    text = text_of("mi355x-2-nodes-all_reduce")
    assert statuses(text, model="MI355X") == ("pass", "pass")
    assert statuses(text.replace("196.64  368.70", "160.00  300.00"), model="MI355X") == ("pass", "fail")
    four = re.sub(r"19\d\.\d\d  3\d\d\.\d\d", "160.00  310.00", text)
    assert statuses(four, model="MI355X") == ("pass", None)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: first_gpus(text, 4),
        lambda text: re.sub(r"\[0000:\w\w:00\]", "[0000:72:00]", text),  # eight partitions of one GPU
        lambda text: text.replace("GPU-6403", "other", 4),  # two nodes of four
        lambda text: text.replace("MI355X", "MI999X"),
    ],
)
def test_the_catalogs_floor_needs_a_full_set_of_known_gpus(change):
    assert statuses(change(slow())) == ("pass", None)


def test_a_stated_floor_replaces_the_catalogs():
    assert statuses(slow(), all_reduce_gb_s=290) == ("pass", "pass")
    assert statuses(text_of(), all_reduce_gb_s=410) == ("pass", "fail")
    assert statuses(first_gpus(slow(), 4), all_reduce_gb_s=310) == ("pass", "fail")
    assert statuses(first_gpus(slow(), 4), all_reduce_gb_s=310, gpus=8) == ("pass", None)


def test_a_stated_floor_is_unknown_without_an_8_gib_row_unless_memory_limited_the_run():
    text = re.sub(r"\n8589934592 .*", "", text_of("mi350x-all_reduce"))
    short = text.replace("maxBytes 8589934592", "maxBytes 4294967296")
    assert statuses(short) == ("pass", None)
    assert statuses(short, all_reduce_gb_s=350) == ("pass", "unknown")
    small_gpus = text.replace("# out-of", "# Reducing maxBytes to 5368709120 due to memory limitation\n# out-of")
    assert judge(small_gpus, all_reduce_gb_s=370)["rccl.bandwidth"]["observed"] == 366.37


def test_out_of_bounds_values_fail_rccl_correct():
    text = text_of().replace("407.26      0", "407.26   2048").replace("0 OK", "1 FAILED")
    assert statuses(text) == ("fail", "unknown")
    assert judge(text)["rccl.correct"]["summary"] == "rccl-tests got wrong values: 2,048 in all, the first at 8 GiB."
    assert statuses(text_of().replace("0 OK", "50 FAILED"))[0] == "fail"


@pytest.mark.parametrize("passes_without_p2p", [None, False, True])
def test_wrong_values_name_no_gpu_and_so_do_not_blame_the_node(passes_without_p2p):
    table = parse_rccl_tests(text_of().replace("0 OK", "8 FAILED"))
    (found,) = suite.run(Run(table, {}, passes_without_p2p=passes_without_p2p), only=["rccl.correct"])
    assert (found["status"], found["blame"], found["action"]) == ("fail", "setup", "by_hand")


@pytest.mark.parametrize(("passes_without_p2p", "blame"), [(None, "setup"), (False, "setup"), (True, "node")])
def test_a_hang_blames_the_node_only_if_the_run_passes_without_p2p(passes_without_p2p, blame):
    (found,) = suite.run(Run(None, {}, ending="hung", passes_without_p2p=passes_without_p2p), only=["rccl.correct"])
    assert (found["status"], found["blame"], found["action"]) == ("fail", blame, "by_hand")


def test_output_that_is_cut_off_is_reported_as_incomplete():
    text = text_of().partition(" 17179869184    4294967296")[0]
    assert statuses(text) == ("unknown", "unknown")
    assert "incomplete: it stops after the row for 8 GiB" in judge(text)["rccl.correct"]["summary"]


def test_one_gpu_has_no_bus_bandwidth_and_no_fault():
    text = re.sub(r"40\d\.\d\d", "0.00", first_gpus(text_of(), 1))
    assert statuses(text, all_reduce_gb_s=350) == ("pass", None)


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("an illegal memory access was encountered", "fail"),
        ("invalid device function", "unknown"),
        ("out of memory", "unknown"),
    ],
)
def test_a_reported_failure_is_quoted(message, status):
    text = text_of().partition("#       size")[0] + f"GPU-6403: Test HIP failure common.cu.cpp:1291 '{message}'\n"
    finding = judge(text)["rccl.correct"]
    assert finding["status"] == status
    assert message in finding["summary"]


ADVICE = "HSA_NO_SCRATCH_RECLAIM=1 must be set to avoid performance degradation with the current HIP configuration."


@pytest.mark.parametrize(
    ("warnings", "library", "status"),
    [
        ([ADVICE], "NCCL", "unknown"),
        ([ADVICE], "HIP", "fail"),  # this RCCL only warned, and continued
        ([ADVICE, "Cuda failure 'unknown error'"], "NCCL", "fail"),
        (["Build flag HIP_HOST_UNCACHED_MEMORY must be set to avoid memory corruption on mi350x"], "NCCL", "unknown"),
        ([ADVICE, "Bootstrap : no socket interface found"], "NCCL", "unknown"),
        (["Error while creating shared memory segment /dev/shm/nccl-7bXy2q (size 9637888)"], "NCCL", "unknown"),
    ],
)
def test_rccls_last_warning_decides_between_unknown_and_fail(warnings, library, status):
    log = "".join(f"GPU-6403:9:9 [{gpu}] init.cc:155 NCCL WARN {line}\n" for line in warnings for gpu in range(8))
    failure = f"GPU-6403: Test {library} failure common.cu.cpp:1291 'unknown error'\n"
    finding = judge(text_of().partition("#       size")[0] + log + failure)["rccl.correct"]
    assert finding["status"] == status
    assert [finding["summary"].count(line) for line in warnings] == [1] * len(warnings)
