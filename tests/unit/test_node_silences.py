"""Cases where a check could miss a fault: virtual machines, a first reading, an unknown GPU, and missing facts."""

import os
import threading
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog import gpus as catalog
from ansible_collections.gpuops.rocm.plugins.module_utils._node.checks.quick import Node, suite
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.gpus import Gpu, Partition
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import Wanted, describe
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.pci import Link
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.sensors import Ras, Temperature
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.snapshot import Snapshot

from tests.sim import CHANGES, PROFILES, write_node
from tests.sim.files import KFD, write
from tests.support.ledger import LAST, loaded, node
from tests.support.nodes import check, complaints, named
from tests.support.repair import Repair

GPU = f"sys/bus/pci/devices/{LAST}"


@pytest.fixture
def gate(tmp_path):
    return Repair(tmp_path)


def is_fit(gate, **arguments):
    return gate.run(**arguments)["hosts"]["n1"]["fit"]


def test_a_faulty_virtual_function_fails_for_ras_errors_heat_and_power_cap(tmp_path):
    machine = PROFILES["mi300x_virtual"]()
    machine.gpus[-1].pci.files["ras/umc_err_count"] = "ue: 20\nce: 0\nde: 0"
    machine.gpus[-1].sensors = {"temp2_input": 112000, "power1_cap": 300 * 10**6}
    found = [(f["check"], f["status"], f["subject"]) for f in complaints(check(write(machine, tmp_path)))]
    assert found == [(name, "fail", "0009:00:00.0") for name in ("gpu.ras", "gpu.thermal", "gpu.power")]


def test_a_guest_is_judged_by_the_throttling_between_its_own_runs(checked, tmp_path):
    before = checked(profile="mi300x_virtual")["history"]
    hot = write_node(tmp_path, "mi300x_virtual", "throttled_for_a_minute")
    assert named(check(hot, history=before)) == [("gpu.throttle", "warn")]


def test_a_virtual_function_with_uncorrectable_errors_gets_a_ticket(gate):
    assert gate.plan(n1=node("a", "ras_uncorrectable", profile="mi300x_virtual")) == {"n1": ("ticket", "")}


def readings(tmp_path, *counts_and_boots):
    """Readings of a node with these counts of deferred errors. Each gets the previous reading's history."""
    tree, history = write_node(tmp_path / "node"), {}
    for count, boot in counts_and_boots:
        (tree / GPU / "ras/umc_err_count").write_text(f"ue: 0\nce: 0\nde: {count}\n")
        (tree / "proc/sys/kernel/random/boot_id").write_text(f"{boot}\n")
        result = check(tree, history=history)
        history = result["history"]
        yield {"node": result}


def test_deferred_errors_warn_in_the_first_reading_and_one_more_fails(tmp_path):
    seen = [named(each["node"]) for each in readings(tmp_path, (40, 1), (40, 1), (41, 1), (41, 1))]
    assert seen == [[("gpu.ras", status)] for status in ("warn", "warn", "fail", "fail")]


def test_new_deferred_errors_need_a_reboot_and_a_load_test_and_a_repeat_gets_a_ticket(gate, tmp_path):
    old, grown, rebooted, again = readings(tmp_path, (40, 1), (41, 1), (0, 2), (1, 2))
    assert gate.plan(n1=old) == {}
    assert gate.plan(n1=grown) == {"n1": ("mend", "reboot")}
    assert not is_fit(gate, n1=loaded(grown))
    assert gate.finish(n1=loaded(rebooted)) == {"n1": "mended"}
    assert gate.plan(n1=again) == {"n1": ("ticket", "")}
    gate.finish()
    assert f"Please replace the GPU at {LAST}" in Path(gate.tickets["n1"]).read_text()


def test_a_slow_link_is_ticketed_and_closes_when_it_is_fast_again(gate):
    assert not is_fit(gate, n1=node("a", "link_gen1"))
    assert is_fit(gate, n1=node("a"))
    assert gate.plan(n1=node("a", "link_gen1")) == {"n1": ("ticket", "")}


@pytest.mark.parametrize("way", ["it is back", "stated", "accepted"])
def test_a_new_node_missing_a_gpu_is_unfit_until_it_is_back_or_the_count_is_stated_or_accepted(gate, way):
    assert not is_fit(gate, n1=node("a", "gpu_off_bus"))
    assert not is_fit(gate, n1=node("a", "gpu_off_bus"))
    if way == "accepted":
        gate.amend("n1", "accept")
        assert gate.complaints(n1=node("a", "gpu_off_bus")) == []
    elif way == "stated":
        stated = {"rocm_expect": {"gpus": 7}}
        assert gate.complaints(n1=node("a", "gpu_off_bus", expected_gpus=7), variables=stated) == []
    else:
        assert is_fit(gate, n1=loaded(node("a")))


def test_a_missing_gpu_gets_a_ticket_unless_most_nodes_miss_one(gate):
    assert gate.plan(n1=node("a", "gpu_off_bus")) == {"n1": ("ticket", "")}
    alike = {name: node(name, "gpu_off_bus") for name in ("n1", "n2", "n3")}
    assert set(Repair(f"{gate.folder}/other").plan(**alike).values()) == {("leave", "")}


def test_a_container_with_three_gpus_and_no_pci_bus_reports_no_missing_gpu(tmp_path):
    machine = PROFILES["mi355x"]()
    for gpu in machine.gpus[3:]:
        gpu.hidden = True
    tree = write(machine, tmp_path)
    (tree / "sys/bus/pci/devices").rename(tree / "masked")
    (tree / "sys/class/drm").rename(tree / "also-masked")
    assert complaints(check(tree, checks=["gpu.count"]), ["warn", "fail"]) == []


def test_stranded_memory_needs_a_reboot_and_is_no_hardware_fault(gate):
    for boot in (1, 2):
        assert gate.plan(n1=node("a", "vram_stranded", boot=boot)) == {"n1": ("mend", "reboot")}
        assert gate.finish(n1=loaded(node("a", boot=boot + 1))) == {"n1": "mended"}
    assert gate.complaints(n1=node("a", boot=3)) == []


def test_memory_that_is_freed_while_we_watch_is_not_stranded(tmp_path):
    tree = write_node(tmp_path, faults="vram_stranded")
    used, done = tree / GPU / "mem_info_vram_used", threading.Event()

    def free():
        for gib in range(279, 100, -1):
            (tree / "next").write_text(f"{gib << 30}\n")
            os.replace(tree / "next", used)
            if done.wait(0.1):
                return

    thread = threading.Thread(target=free)
    thread.start()
    try:
        assert named(check(tree, steady_s=10)) == [("gpu.idle", "warn")]
    finally:
        done.set()
        thread.join()


def test_memory_is_not_called_stranded_with_no_time_to_watch_or_a_process_that_cannot_be_read(tmp_path):
    tree = write_node(tmp_path, faults="vram_stranded")
    assert named(check(tree, steady_s=30)) == [("gpu.idle", "warn")]
    (tree / KFD / "proc/4242/vram_20008").mkdir(parents=True)
    assert named(check(tree)) == [("gpu.idle", "warn")]


@pytest.mark.parametrize(
    ("path", "check_id", "subjects"),
    [
        (f"{GPU}/aer_dev_fatal", "pcie.errors", [LAST]),
        (f"{GPU}/aer_dev_correctable", "pcie.errors", [LAST]),
        (f"{GPU}/../aer_dev_fatal", "pcie.errors", [LAST]),
        (f"{GPU}/../current_link_speed", "pcie.link", [LAST]),
        (f"{GPU}/mem_info_vram_used", "gpu.idle", [LAST]),
        (f"{GPU}/hwmon/hwmon9/temp2_crit", "gpu.thermal", [LAST]),
        ("sys/bus/pci/devices/0000:f6:00.0/aer_dev_fatal", "rdma.pcie", ["mlx5_7:1"]),
        ("sys/class/infiniband/mlx5_7/ports/1/counters/symbol_error", "rdma.errors", ["mlx5_7:1"]),
        ("sys/class/net/rdma7/statistics/rx_crc_errors", "rdma.errors", ["mlx5_7:1"]),
        ("proc/sys/net/ipv4/conf/rdma7/rp_filter", "host.tuning", ["rp_filter"]),
    ],
)
def test_the_part_whose_file_is_empty_does_not_pass(tmp_path, path, check_id, subjects):
    tree = write_node(tmp_path, "mi355x_roce")
    (tree / path).write_bytes(b"")
    result = check(tree)
    assert named(result) == [(check_id, "unknown")]
    assert sorted({finding["subject"] for finding in complaints(result)}) == subjects
    assert not any(
        f["subject"] in subjects for f in result["findings"] if (f["check"], f["status"]) == (check_id, "pass")
    )


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        *(("ras_uncorrectable", "gpu.ras fail"), ("ras_deferred", "gpu.ras warn"), ("overheated", "gpu.thermal fail")),
        *(
            ("power_capped", "gpu.power fail"),
            ("throttled_by_heat", "gpu.throttle warn"),
            ("link_gen1", "pcie.link warn"),
        ),
        *(("aer_fatal", "pcie.errors fail"), ("gpu_missing", "gpu.count fail"), ("vram_stranded", "gpu.idle fail")),
        *(("xgmi_link_down", "xgmi.links fail"), ("xgmi_slow", "xgmi.links warn"), ("no_atomics", "pcie.atomics fail")),
    ],
)
def test_a_gpu_newer_than_the_catalog_gets_the_checks_that_need_no_table(checked, fault, finding):
    result = checked(fault, profile="future")
    assert {gpu["model"] for gpu in result["facts"]["gpus"]} == {None}
    assert named(result) == [tuple(finding.split())]


@pytest.mark.parametrize("device_id", [0x75F0, 0x75C1], ids=["unknown", "MI450X"])
def test_a_gpu_newer_than_the_catalog_is_not_expected_to_match_current_models(tmp_path, device_id):
    """It has 6 GPUs, 4 narrow and fast links each, a hotter limit, a link that idles, and no memory counter."""
    machine = PROFILES["future"]()
    del machine.gpus[6:], machine.ports[6:]
    for change in ("idle_link_speed", "ras_without_memory"):
        CHANGES[change](machine)
    for gpu in machine.gpus:
        gpu.pci.device, gpu.sensors = device_id, {"temp2_input": 108000, "temp2_crit": 120000}
        gpu.pci.files["gpu_busy_percent"] = 0 if gpu is machine.gpus[-1] else 99
        gpu.metrics = {"xgmi_link_status": [1] * 4 + [0] * 4, "xgmi_link_width": 8, "xgmi_link_speed": 112}
    machine.gpus[-1].sensors = {}
    assert complaints(check(write(machine, tmp_path))) == []


def test_no_id_or_name_is_in_the_catalog_twice():
    ids = [*(each for model in catalog.MODELS for each in model.ids + model.virtual_ids), *catalog.INTEGRATED_IDS]
    assert len(ids) == len(set(ids))
    assert [catalog.by_name(model.name) for model in catalog.MODELS] == list(catalog.MODELS)


def judged(count=8, **known):
    """The warnings and failures of the GPU checks on synthetic, mostly empty facts."""
    meta = {"source": "files", "simulated": True, "taken_at": 0, "root": "/none"}
    evidence = describe(Snapshot(meta, {}, {}), Wanted())
    empty = {name: None for name in Gpu._fields if name not in Gpu._field_defaults}
    given = {"device_id": "0x74a1", "model": "MI300X", "gfx": "gfx942", "family": "instinct", "driver": "amdgpu"}
    given.update(partitions=[Partition(None, None)], holders=[], firmware={})
    gpus = [Gpu(**{**empty, **given, "bdf": f"GPU {number}", **known}) for number in range(count)]
    facts = evidence.facts._replace(gpus=gpus)
    findings = suite.run(
        Node(evidence._replace(facts=facts), Wanted(), {}, {}, None, []), ["gpu.*", "pcie.*", "xgmi.*"]
    )
    assert not [finding for finding in findings if "broke" in finding["summary"]]
    return sorted(
        {(finding["check"], finding["status"]) for finding in findings if finding["status"] in ("warn", "fail")}
    )


@pytest.mark.parametrize(
    ("known", "found"),
    [
        ({}, []),
        ({"count": 7}, [("gpu.count", "warn")]),
        ({"ras": Ras(0)}, []),
        ({"ras": Ras(3)}, [("gpu.ras", "fail")]),
        ({"temperatures": [Temperature("junction", 95, None)]}, []),
        ({"temperatures": [Temperature("junction", 112, None)]}, [("gpu.thermal", "fail")]),
        ({"link": Link(16, 16, None, None, None, [], None)}, []),
        ({"link": Link(16, 16, 8, None, None, [], None)}, [("pcie.link", "fail")]),
        ({"vram_bytes": 192 << 30, "vram_used_bytes": 180 << 30}, [("gpu.idle", "warn")]),
    ],
)
def test_a_fact_that_is_absent_raises_no_alarm(known, found):
    assert judged(**known) == found


@pytest.mark.parametrize(("name", "text"), [("current_link_width", "8"), ("current_link_speed", "8.0 GT/s PCIe")])
def test_a_guests_own_bad_link_fails_whatever_the_firmware_says(tmp_path, name, text):
    tree = write_node(tmp_path, faults="in_a_vm")
    assert named(check(tree)) == []
    (tree / GPU / name).write_text(f"{text}\n")
    assert named(check(tree)) == [("pcie.link", "fail")]
