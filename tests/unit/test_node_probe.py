"""Deadlines, roots, arguments, and damaged files."""

import os
import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.access import may_open
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.fabric import selects
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.reader import Reader
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import take
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sim import write_node
from tests.support.ansible import module
from tests.support.nodes import check, complaints, named


def block(path):
    """A FIFO with no writer blocks its reader as a wedged driver does."""
    path.unlink()
    os.mkfifo(path)


@pytest.mark.slow
def test_a_read_that_blocks_fails_the_driver_and_the_other_checks_report(tmp_path):
    write_node(tmp_path, faults="link_x8")
    block(tmp_path / "sys/bus/pci/devices/0000:05:00.0/ras/umc_err_count")
    result = module("node_check", root=tmp_path, timeout=1, skip=["host.disk"])
    assert named(result) == [("driver.loaded", "fail"), ("gpu.ras", "unknown"), ("pcie.link", "fail")]
    assert "0000:05:00.0/ras/umc_err_count" in complaints(result)[-1]["summary"]


@pytest.mark.slow
def test_many_blocked_reads_share_one_deadline(tmp_path):
    write_node(tmp_path, faults="port_down")
    blocked = [*tmp_path.glob("sys/bus/pci/devices/*/ras/*_count"), *tmp_path.glob("sys/bus/pci/devices/*/hwmon/*/t*t")]
    for path in blocked:
        block(path)
    result = check(tmp_path, timeout=6)
    assert len(result["facts"]["stalled"]) == len(blocked) == 48
    assert ("rdma.ports", "fail") in named(result)


@pytest.mark.slow
def test_a_blocked_topology_read_makes_the_gpu_count_unknown(tmp_path):
    block(write_node(tmp_path) / "sys/class/kfd/kfd/topology/nodes/3/properties")
    assert check(tmp_path, timeout=1, checks=["gpu.count"])["verdict"] == "unknown"


@pytest.mark.slow
def test_a_blocked_read_elsewhere_is_not_held_against_the_driver(tmp_path):
    block(write_node(tmp_path, "radeon") / "etc/passwd")
    assert named(check(tmp_path, timeout=1, users=["alice"])) == [("gpu.access", "unknown"), ("host.disk", "unknown")]


def test_a_reader_that_breaks_is_not_taken_for_one_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(Reader, "qos", lambda _self, name: {}[name])
    assert take(str(tmp_path), lambda asked: asked.ask("qos", "eth0"), timeout=2).errors == {"qos eth0": "EINVAL"}


def test_a_machine_with_no_amd_gpu_fails_gpu_count_and_not_the_module(tmp_path):
    (tmp_path / "sys").mkdir()
    assert module("gpu_facts", root=tmp_path)["ansible_facts"]["rocm"]["gpus"] == []
    result = module("node_check", root=tmp_path, checks=["gpu.count"])
    assert not result.get("failed")
    assert [(f["status"], f["summary"]) for f in result["findings"]] == [("fail", "No AMD GPU was found.")]


def test_only_the_real_sysfs_is_not_marked_simulated(tmp_path):
    assert (gather()["simulated"], gather(str(write_node(tmp_path, "radeon")))["simulated"]) == (False, True)


def test_an_absolute_link_stays_inside_the_root(tmp_path):
    write_node(tmp_path, "radeon", "rocm_7")
    (tmp_path / "opt/rocm-6.4.1/.info").mkdir(parents=True)
    (tmp_path / "opt/rocm-6.4.1/.info/version").write_text("6.4.1-83\n")
    (tmp_path / "opt/rocm").symlink_to("/etc/rocm-alternative")
    (tmp_path / "etc/rocm-alternative").symlink_to("/opt/rocm-6.4.1")
    assert gather(str(tmp_path))["rocm"] == {"version": "6.4.1", "installed": ["6.4.1", "7.2.0"]}


def test_the_tasks_environment_is_judged_and_its_secrets_are_not_read(tmp_path):
    env = {"HIP_VISIBLE_DEVICES": "3", "HF_TOKEN": "hunter2"}
    result = module("node_check", env, root=write_node(tmp_path, "radeon"), checks=["gpu.visibility"])
    assert result["verdict"] == "fail"
    assert "hunter2" not in str(result)


def test_a_fault_from_an_earlier_boot_is_ignored(tmp_path):
    log = write_node(tmp_path, faults="log_timeout") / "var/log/kern.log"
    log.write_text(f"{log.read_text()}[    0.000000] Linux version 6.8.0\n")
    assert named(check(tmp_path)) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"expect": {"gpu": 8}}, "unknown key 'gpu'. Did you mean 'gpus'?"),
        ({"expect": {"gpus": "eight"}}, "expect.gpus is 'eight'"),
        ({"expect": {"gpus": True}}, "expect.gpus is True"),
        ({"expect": {"rocm_version": 7.1}}, "in quotes"),
        ({"expect": {"model": "H100"}}, "MI300X"),
        ({"checks": ["pcie.lnk"]}, "Did you mean 'pcie.link'?"),
        ({"skip": ["*"]}, "no check to run"),
        ({"timeout": 0}, "timeout is 0"),
        ({"root": "/no/such/root"}, "not a folder"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, words):
    with pytest.raises(InputError) as error:
        check(**{"root": tmp_path, **arguments})
    assert words in str(error.value)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    root = write_node(tmp_path_factory.mktemp("node"), "mi355x_roce", ["gpu_busy", "rocm_7", "memlock_docker"])
    mine = (
        path for path in root.rglob("*") if path.is_file() and not belongs_to_another_gpu(str(path.relative_to(root)))
    )
    return root, sorted(mine)


def belongs_to_another_gpu(name):
    return name.startswith("sys/devices/pci") and "pci0000:00/" not in name


@pytest.mark.slow
@settings(max_examples=40)
@given(st.data())
def test_damaged_files_break_no_check(pristine, data):
    root, files = pristine
    chosen = data.draw(st.lists(st.sampled_from(files), min_size=10, max_size=60, unique=True))
    junk = st.sampled_from([b"", b"-1\n", b"0\n", b"Unknown\n", b"\xff\x00\n", b"9" * 30]) | st.binary(max_size=9)
    for path in chosen:
        shutil.copy(path, f"{path}~")
        path.write_bytes(data.draw(junk))
    try:
        assert not [finding for finding in check(root)["findings"] if "broke" in finding["summary"]]
    finally:
        for path in chosen:
            os.replace(f"{path}~", path)


@pytest.mark.parametrize(
    ("mode", "acl", "gids", "allowed"),
    [
        (0o660, [], [109], True),
        (0o660, [], [44], False),
        (0o640, [], [109], False),
        (0o666, [], [], True),
        (0o606, [], [109], False),
        (0o660, [[2, 6, 1000], [4, 6, 0]], [], True),  # logind's entry for whoever sits at the screen
        (0o640, [[2, 6, 1000], [4, 6, 0]], [], False),  # cut by the mask
        (0o660, [[4, 0, 0], [8, 6, 500]], [500], True),
        (0o660, [[4, 0, 0], [8, 6, 500]], [109], False),
    ],
)
def test_access_to_a_device_follows_its_mode_group_and_acl(mode, acl, gids, allowed):
    assert may_open({"uid": 1000, "gids": gids}, {"mode": mode, "uid": 0, "gid": 109, "acl": acl}) is allowed


@pytest.mark.parametrize(
    ("setting", "chosen"),
    [
        ("mlx5", "mlx5_1:1 mlx5_1:2 mlx5_10:1"),
        ("mlx5_1", "mlx5_1:1 mlx5_1:2 mlx5_10:1"),
        ("=mlx5_1", "mlx5_1:1 mlx5_1:2"),
        ("=mlx5_1:2,ionic_0", "mlx5_1:2 ionic_0:1"),
        ("^mlx5", "ionic_0:1"),
        ("^=mlx5_1", "mlx5_10:1 ionic_0:1"),
    ],
)
def test_nccl_ib_hca_selects_ports_by_prefix_exact_name_or_exclusion(setting, chosen):
    ports = [("mlx5_1", 1), ("mlx5_1", 2), ("mlx5_10", 1), ("ionic_0", 1)]
    assert " ".join(f"{name}:{port}" for name, port in ports if selects(setting, name, port)) == chosen
