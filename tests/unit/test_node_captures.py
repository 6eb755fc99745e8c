"""Facts and checks on real sysfs trees, and the simulated trees' agreement with them."""

import re
import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather

from tests.sim import write_node
from tests.support.captures import unpack
from tests.support.nodes import check, complaints, named

KFD = ["kfd-mi300x-cpx", "kfd-mi210-two-hives", "kfd-vega10-old-kernel"]
NO_BUS = ["rdma.pcie"]  # the captures lack the adapters' PCI devices
RDMA = ["infiniband-8x400g", "infiniband-mixed"]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    roots = {}
    return lambda name: roots.get(name) or roots.setdefault(name, unpack(name, tmp_path_factory.mktemp(name)))


def with_real_ports(real, name, root):
    write_node(root)
    shutil.rmtree(root / "sys/class/infiniband")
    shutil.copytree(real(name) / "sys/class/infiniband", root / "sys/class/infiniband")
    return root


def test_63_partitions_are_8_mi300x(real):
    gpus = gather(str(real("kfd-mi300x-cpx")))["gpus"]
    assert [len(gpu["partitions"]) for gpu in gpus] == [8] * 7 + [7]
    assert [gpu["compute_units"] for gpu in gpus] == [304] * 7 + [266]
    assert [gpu["bdf"][5:7] for gpu in gpus] == ["05", "27", "47", "65", "85", "a7", "c7", "e5"]
    assert gpus[0]["partitions"][1] == {"render_minor": 129, "compute_units": 38}
    for gpu in gpus:
        assert (gpu["device_id"], gpu["model"], gpu["gfx"], gpu["vram_bytes"]) == ("0x74a1", "MI300X", "gfx942", None)
        assert (gpu["xgmi_hive"], len(gpu["xgmi_peers"])) == ("15188982192727901047", 7)


def test_eight_mi210_are_read_as_two_hives(real):
    gpus = gather(str(real("kfd-mi210-two-hives")))["gpus"]
    assert [gpu["bdf"][5:7] for gpu in gpus] == ["03", "26", "43", "63", "83", "a3", "c3", "e3"]
    assert [gpu["xgmi_hive"] for gpu in gpus] == ["12609507387757274807"] * 4 + ["18091350218769748594"] * 4
    assert {(gpu["model"], gpu["gfx"], gpu["compute_units"]) for gpu in gpus} == {("MI210", "gfx90a", 104)}


def test_an_old_kernel_gives_partial_facts(real):
    """The capture's second GPU is a copy at the same address. Partitions never share one, so these are two."""
    gpus = gather(str(real("kfd-vega10-old-kernel")))["gpus"]
    keys = ("bdf", "device_id", "model", "gfx", "compute_units", "vram_bytes", "xgmi_hive")
    assert [[gpu[key] for key in keys] for gpu in gpus] == [
        ["0000:19:00.0", "0x6860", None, None, 64, 17163091968, None]
    ] * 2


def test_a_drm_tree_gives_the_amd_card_and_not_the_intel_one(real):
    (gpu,) = gather(str(real("drm-amdgpu")))["gpus"]
    assert (gpu["bdf"], gpu["vram_bytes"], gpu["vbios"]) == ("0000:09:00.0", 8573157376, "115-D050PIL-100")
    assert (gpu["link"]["width"], gpu["link"]["speed_gt_s"]) == (16, 8.0)


@pytest.mark.parametrize("name", [*KFD, "drm-amdgpu"])
def test_a_gpu_capture_raises_no_alarm(real, name):
    result = check(real(name))
    assert complaints(result, ("warn", "fail")) == []
    assert not [finding for finding in result["findings"] if "broke" in finding["summary"]]
    assert result["verdict"] == ("unknown" if name == "drm-amdgpu" else "warn"), "most of /sys was not captured"


@pytest.mark.parametrize("name", RDMA)
def test_an_rdma_capture_raises_no_alarm(real, tmp_path, name):
    assert complaints(check(with_real_ports(real, name, tmp_path), skip=NO_BUS)) == []
    assert complaints(check(real(name), checks=["rdma.*", "net.*"]), ("warn", "fail")) == []


def test_the_front_end_bond_is_no_fabric_port(real, tmp_path):
    root = with_real_ports(real, "infiniband-8x400g", tmp_path)
    (root / "sys/class/infiniband/mlx5_bond_0/ports/1/state").write_text("1: DOWN\n")
    assert named(check(root, expect={"rdma_ports": 8}, skip=NO_BUS)) == []
    (root / "sys/class/infiniband/mlx5_4/ports/1/state").write_text("1: DOWN\n")
    assert [finding["subject"] for finding in complaints(check(root, skip=NO_BUS))] == ["mlx5_4:1"]


@pytest.mark.parametrize(("share", "expected"), [(1, 192), (4, 192), (8, 192), (5, None)])
def test_partitions_memory_is_never_counted_twice(tmp_path, share, expected):
    write_node(tmp_path, "mi300x_single", "cpx")
    next(tmp_path.glob("sys/bus/pci/devices/*/mem_info_vram_total")).unlink()
    for bank in tmp_path.glob("sys/class/kfd/kfd/topology/nodes/*/mem_banks/0/properties"):
        bank.write_text(f"heap_type 1\nsize_in_bytes {(192 << 30) // share}\n")
    assert gather(str(tmp_path))["gpus"][0]["vram_bytes"] == (expected and expected << 30)


def shapes(path):
    """A file's lines, with each number reduced to its notation."""
    return {re.sub(r"-?\d+", "9", re.sub(r"0x[0-9a-f]+", "0xf", line)) for line in path.read_text().splitlines()}


NODE, GPU = "sys/class/kfd/kfd/topology/nodes/2", "sys/bus/pci/devices/0000:05:00.0"
PCI_FILES = (
    "vendor device class numa_node current_link_width max_link_width current_link_speed max_link_speed "
    "aer_dev_correctable aer_dev_nonfatal aer_dev_fatal pcie_replay_count mem_info_vram_total mem_info_vram_used "
    "gpu_busy_percent uevent"
)
PORT_FILES = "state phys_state rate link_layer counters/link_downed counters/symbol_error ../../hca_type ../../fw_ver"
PORT = "sys/class/infiniband/mlx5_0/ports/1"


@pytest.mark.parametrize(
    ("capture", "theirs", "ours", "files"),
    [
        ("kfd-mi300x-cpx", NODE, NODE, "properties io_links/0/properties io_links/1/properties"),
        ("kfd-vega10-old-kernel", NODE, NODE, "gpu_id mem_banks/0/properties"),
        ("drm-amdgpu", "sys/class/drm/card0/device", GPU, PCI_FILES),
        ("infiniband-8x400g", PORT, PORT, PORT_FILES),
    ],
    ids=lambda value: value[:14],
)
def test_simulated_files_have_the_captured_format(real, tmp_path, capture, theirs, ours, files):
    write_node(tmp_path)
    for name in files.split():
        simulated = shapes(tmp_path / ours / name)
        assert simulated
        assert simulated <= shapes(real(capture) / theirs / name), name


def test_a_simulated_mi300x_has_the_captured_identity(real, tmp_path):
    keys = ("bdf", "device_id", "model", "gfx", "compute_units", "partitions", "atomics", "firmware")
    ours = gather(str(write_node(tmp_path, "mi300x", "cpx")))["gpus"][0]
    theirs = gather(str(real("kfd-mi300x-cpx")))["gpus"][0]
    assert [ours[key] for key in keys] == [theirs[key] for key in keys]
