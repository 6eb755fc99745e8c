"""gpu_verify with real torch on the CPU. Each run pays for importing torch, so most carry several faults."""

import subprocess
import sys
import time
import uuid

import pytest

from tests.benchmarks.bit_flip import through_ansible
from tests.support.ansible import CHECKOUT
from tests.support.faulty_torch import faulty_python
from tests.support.kernels import assert_problems, gpu_verify, problems, start
from tests.support.processes import marked, wait_for


def cpus(count):
    return [f"cpu:{number}" for number in range(count)]


@pytest.fixture
def run(tmp_path):
    """Run the module with these faults, and check that it leaves no process and no file."""

    def verify(*faults, **arguments):
        mark, scratch = uuid.uuid4().hex, tmp_path / "scratch"
        scratch.mkdir(exist_ok=True)
        env = {"TEST_MARK": mark, "TMPDIR": str(scratch)}
        result = gpu_verify(env, python=faulty_python(tmp_path, *faults), **arguments)
        assert (marked(mark), list(scratch.iterdir())) == ([], [])
        return result

    return verify


def test_through_ansible_every_check_passes_on_healthy_devices(tmp_path):
    result = through_ansible(tmp_path, python=sys.executable, devices=cpus(3))
    assert (result["verdict"], result["changed"]) == ("pass", False)
    assert len({finding["check"] for finding in result["findings"]}) == 9
    assert "No GPU was tested" in result["findings"][0]["summary"]
    measured = result["measurements"]
    assert (measured["backend"], len(measured["peers"]), measured["collective"]["gpus"]) == ("cpu", 6, cpus(3))
    assert all(all(gpu.values()) for gpu in measured["gpus"].values())
    assert len({gpu["dense_digest"] for gpu in measured["gpus"].values()}) == 1


def test_each_wrong_result_is_traced_to_its_device(run):
    result = run(
        {"do": "flip", "in": "exact", "on": "cpu:0", "call": 9, "at": 0.5, "bit": 0},
        {"do": "flip", "in": "dense", "on": "cpu:1"},
        {"do": "halve", "in": "dense", "on": "cpu:2"},
        {"do": "flip", "in": "pattern", "on": "cpu:3", "call": 2, "at": 0.5, "bit": 41},
        {"do": "flip", "in": "host", "on": "cpu:4", "call": 17},
        {"do": "flip", "in": "peer", "on": "cpu:3 cpu:1"},
        {"do": "flip", "in": "all_reduce", "on": "cpu:4"},
        devices=cpus(5),
    )
    words = {
        ("compute.exact", "fail", "cpu:0"): "FP32: element (64, 0)",
        ("compute.exact", "fail", "cpu:1"): "3 similar GPUs",
        ("compute.exact", "fail", "cpu:2"): "beyond rounding",
        ("memory.pattern", "fail", "cpu:3"): "offset 0x14000 of the tested range, in bit 41",
        ("link.host", "fail", "cpu:4"): "has changed",
        ("link.peer", "fail", "cpu:3 -> cpu:1"): "has changed",
        ("collective.correct", "fail", "cpu:4"): "wrong sums",
    }
    assert_problems(result, words)


def test_hung_and_crashed_devices_are_named_and_the_others_report(run):
    began = time.monotonic()
    result = run(
        {"do": "hang", "in": "exact", "on": "cpu:0"},
        {"do": "crash", "in": "pattern", "on": "cpu:1"},
        {"do": "error", "in": "speed", "on": "cpu:2"},
        {"do": "no_memory", "in": "bandwidth", "on": "cpu:3"},
        {"do": "crash", "in": "peer", "on": "cpu:3 cpu:4"},
        devices=cpus(5),
        timeout=40,
    )
    assert time.monotonic() - began < 40
    words = {
        ("compute.exact", "fail", "cpu:0"): "hung in the exact products: no answer in 10 s",
        ("memory.pattern", "fail", "cpu:1"): "signal 6 (Aborted): Memory access fault",
        ("compute.speed", "fail", "cpu:2"): "illegal memory access",
        ("memory.bandwidth", "unknown", "cpu:3"): "out of memory",
        ("link.peer", "fail", "cpu:3 -> cpu:4"): "crashed",
    }
    assert_problems(result, words)
    measured = result["measurements"]
    assert all(measured["gpus"]["cpu:4"].values())
    assert measured["collective"]["gpus"] == ["cpu:3", "cpu:4"]
    assert [peer["from"] for peer in measured["peers"]] == ["cpu:4"]


def test_an_all_reduce_that_works_only_without_peer_to_peer_says_so(run):
    result = run({"do": "crash", "in": "all_reduce", "on": "cpu:1", "unless": "NCCL_P2P_DISABLE"}, devices=cpus(2))
    [(finding, summary)] = problems(result).items()
    assert finding == ("collective.correct", "fail", "cpu:1")
    assert "works with NCCL_P2P_DISABLE=1" in summary
    assert len(result["measurements"]["peers"]) == 2


def test_a_small_all_reduce_that_works_only_with_the_simple_protocol_says_so(run):
    fault = {"do": "flip", "in": "all_reduce", "call": 0, "unless": "NCCL_PROTO"}  # the first has 8 bytes
    result = run(fault, devices=cpus(2), skip=["compute.*", "memory.*", "link.*"])
    assert_problems(result, {("collective.correct", "fail", None): "2 of 2 GPUs. It works with NCCL_PROTO=Simple."})


def test_a_slow_figure_is_measured_again_before_it_counts(run):
    slow = {"do": "slow", "in": "bandwidth", "seconds": 0.02}  # 0.05 GB/s
    first_try = [{**slow, "on": "cpu:0", "call": call} for call in range(25)]
    arguments = {"expect": {"copy_gb_s": 0.1}, "skip": ["compute.*", "link.*", "collective.*", "pcie.link"]}
    result = run(*first_try, {**slow, "on": "cpu:1"}, devices=cpus(2), **arguments)
    assert list(problems(result)) == [("memory.bandwidth", "fail", "cpu:1")]
    assert result["measurements"]["gpus"]["cpu:0"]["bf16_tflops"] is None


def test_every_single_bit_flip_is_found():
    argv = [sys.executable, "-m", "tests.benchmarks.kernels", "--device=cpu", "--runs=1", "--faults=40"]
    output = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)
    assert output.stdout.count("ok   40 of 40") == 2, output.stdout + output.stderr


def test_missing_torch_is_unknown_and_does_not_fail_the_task(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    result = gpu_verify({"PATH": str(tmp_path / "bare/bin")})
    [finding] = result["findings"]
    assert (result["verdict"], finding["check"]) == ("unknown", "torch.build")
    assert "no PyTorch in the python3 on the PATH" in finding["summary"]
    assert "image" in finding["fix"]


@pytest.mark.parametrize(("script", "words"), [(None, "No such file"), ("echo broken >&2; exit 3", "broken")])
def test_a_python_that_does_not_start_is_unknown(tmp_path, script, words):
    python = tmp_path / "python"
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o755)
    result = gpu_verify(python=str(python))
    assert result["verdict"] == "unknown"
    assert words in result["findings"][0]["summary"]


def test_bad_arguments_fail_the_task():
    result = gpu_verify(devices=["gpu0"])
    assert result["failed"]
    assert "devices has 'gpu0'" in result["msg"]


@pytest.mark.parametrize("death", ["killed", "disconnected"])
def test_nothing_outlives_the_module_or_its_connection(tmp_path, death):
    mark = uuid.uuid4().hex
    python = faulty_python(tmp_path, {"do": "hang", "in": "first_use"})
    with start({"TEST_MARK": mark}, python=python, devices=cpus(2)) as process:
        wait_for(lambda: len(marked(mark)) >= 5, 60)  # the module, the supervisor, the runner and two workers
        (process.kill if death == "killed" else process.stdout.close)()
        wait_for(lambda: not marked(mark), 10)
