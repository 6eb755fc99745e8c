"""The kernels on a simulated AMD node, under a torch that pretends to be a ROCm build. Neither is the real thing."""

import functools
import sys

from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.verify import verify
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather

from tests.sim import files, model, write_node
from tests.support.faulty_torch import faulty_python
from tests.support.kernels import assert_problems, problems

NO_FLOORS = {"bf16_tflops": 0, "copy_gb_s": 0, "host_gb_s": 0, "peer_gb_s": 0, "all_reduce_gb_s": 0}
KEYS = [model.address(bus) for bus in model.BUSES]


def run(root, python, **arguments):
    return verify({"python": python, "expect": NO_FLOORS, **arguments}, functools.partial(gather, str(root)))


def test_the_real_cpu_wheel_fails_on_an_amd_node(tmp_path):
    result = run(write_node(tmp_path), sys.executable)
    assert_problems(result, {("torch.build", "fail", None): "is a CPU build, and this node has AMD GPUs"})


def test_a_build_with_no_code_for_the_gpu_fails(tmp_path):
    python = faulty_python(tmp_path, gpus={"addresses": KEYS, "arch": "gfx950", "built_for": ["gfx942"]})
    result = run(write_node(tmp_path / "node"), python)
    assert_problems(result, {("torch.build", "fail", None): "no code for gfx950"})


def test_results_are_keyed_by_bus_address_and_a_busy_gpu_is_left_alone(tmp_path):
    root = write_node(tmp_path / "node", "mi300x", ["gpu_busy"])
    [busy] = [gpu["bdf"] for gpu in gather(str(root))["gpus"] if gpu["holders"]]
    filled, wrong, unseen, *sound = [key for key in KEYS if key != busy]
    order = [*sound, wrong, busy, filled]
    python = faulty_python(
        tmp_path,
        {"do": "flip", "in": "exact", "on": wrong, "call": 12},
        {"do": "crash", "in": "first_use", "on": busy},
        gpus={"addresses": order, "filled": [order.index(filled)]},
    )
    result = run(root, python)
    words = {
        ("torch.build", "fail", unseen): "does not see the GPU",
        ("compute.exact", "fail", wrong): "wrong in FP8:",
        ("compute.exact", "unknown", busy): "in use by",
        ("compute.exact", "unknown", filled): "Another program",
    }
    assert_problems(result, words)
    measured = result["measurements"]
    assert (measured["backend"], list(measured["gpus"])) == ("rocm", sorted(order))
    assert measured["collective"]["gpus"] == sorted([wrong, *sound])


def test_partitions_are_all_tested_and_reported_as_one_gpu(tmp_path):
    node = model.instinct(0x74A1, 90402, 304, 192, count=2)
    for gpu in node.gpus:
        gpu.partitions = 2
    python = faulty_python(tmp_path, gpus={"addresses": KEYS[:2] * 2})
    result = run(files.write(node, tmp_path / "node"), python)
    assert_problems(result, {})
    measured = result["measurements"]
    assert [(key, gpu["partitions"]) for key, gpu in measured["gpus"].items()] == [(key, 2) for key in KEYS[:2]]
    assert measured["gpus"][KEYS[0]]["memory_tested_bytes"] > 0.9 * 2 * (4 << 20)
    assert len(measured["peers"]) == 2


def test_a_wrong_last_bit_in_fp16_is_tolerated_only_on_rdna(tmp_path):
    root, lost = write_node(tmp_path / "node"), {"do": "flip", "in": "exact", "call": 4, "bit": 0}  # in FP16
    found = {}
    for arch in ("gfx1100", "gfx1201", "gfx950"):
        faults = [{**lost, "on": KEYS[0]}, {**lost, "on": KEYS[1], "bit": 14}]
        python = faulty_python(tmp_path, *faults, gpus={"addresses": KEYS, "arch": arch, "built_for": [arch]})
        result = run(root, python, devices=KEYS[:2], skip=["memory.*", "link.*", "collective.*", "compute.speed"])
        found[arch] = [subject for _check, _status, subject in problems(result)]
    assert found == {"gfx1100": [KEYS[1]], "gfx1201": [KEYS[1]], "gfx950": KEYS[:2]}


def test_a_burn_in_records_sensors_and_finds_late_faults(tmp_path):
    root = write_node(tmp_path / "node", "mi300x")
    counter = root / "sys/bus/pci/devices" / KEYS[0] / "ras/umc_err_count"
    python = faulty_python(
        tmp_path,
        {"do": "write", "in": "burn", "on": KEYS[0], "call": 0, "path": str(counter), "text": "ue: 1\nce: 2\n"},
        {"do": "halve", "in": "burn", "on": KEYS[1], "call": 40},
        {"do": "flip", "in": "burn", "on": KEYS[2], "call": 107},  # the FP16 product after the first batch
        gpus={"addresses": KEYS},
    )
    result = run(root, python, level="burn_in", duration=5, devices=KEYS[:3], skip=["compute.speed"])
    words = {
        ("memory.pattern", "fail", KEYS[0]): "uncorrectable errors while the kernels ran: 1",
        ("memory.pattern", "warn", KEYS[0]): "correctable errors while the kernels ran: 2",
        ("compute.exact", "fail", KEYS[1]): "beyond rounding, in 64 of its rows",
        ("compute.exact", "fail", KEYS[2]): "wrong in FP16:",
    }
    assert_problems(result, words)
    curves = result["measurements"]["burn_in"]
    assert [sum(point["new_errors"] for point in curves[key]) for key in KEYS[:2]] == [3, 0]
    assert all(point["bf16_tflops"] and point["temperature_c"] and point["power_w"] for point in curves[KEYS[0]])
    times = [point["t_s"] for point in curves[KEYS[0]]]
    assert times == sorted(set(times)) and times[0] > 0
