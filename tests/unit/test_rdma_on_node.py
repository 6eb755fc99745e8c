"""The RDMA checks on one node. tests/integration/test_rdma_on_node.py has the real library."""

from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import engine
from ansible_collections.gpuops.rocm.plugins.module_utils._containers import provider
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rdma import checks, gpu_direct
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rdma.container import Opened
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.sim import write_node

PORTS = [{"device": f"ionic_{number}", "driver": "ionic"} for number in range(2)]
ABI = "Warning: Driver ionic does not support the kernel ABI of 4 (supports 1 to 1) for device ionic_0"


@pytest.mark.parametrize(
    ("opened", "status", "words"),
    [
        (Opened("i", {"ionic_0": "", "ionic_1": "", "mlx5_9": "Permission denied"}), "pass", "ionic_0 and ionic_1"),
        (Opened("i", {"ionic_0": "", "ionic_1": "Permission denied"}), "fail", "cannot open ionic_1 (Permission"),
        (Opened("i", {"ionic_0": ""}), "fail", "modprobe ib_uverbs"),
        (Opened("i", {}, [ABI]), "fail", "rdma_host_provider=true"),
        (Opened("i", {}, [ABI], with_host_provider=True), "fail", "Install the vendor's libionic"),
        (Opened("i", obstacle=("It has no python3.", checks.PEER_PATH)), "unknown", "python3"),
    ],
)
def test_an_image_must_be_able_to_open_every_fabric_port(opened, status, words):
    (finding,) = checks.suite.run(checks.Record(PORTS, opened))
    assert (finding["status"], words in f"{finding['summary']} {finding['fix']}") == (status, True)


def paths(root, faults=()):
    facts = gather(str(write_node(root, faults=faults)))
    return gpu_direct.nearest(facts, {gpu["bdf"]: place for place, gpu in enumerate(facts["gpus"])})


def test_each_gpu_gets_the_port_on_its_switch_or_else_a_shared_one(tmp_path):
    assert [path.port for path in paths(tmp_path / "a")] == [f"mlx5_{number}:1" for number in range(8)]
    assert [path.port[5] for path in paths(tmp_path / "b", "hca_first_four")] == list("01230123")


def test_the_same_error_on_every_path_is_blamed_on_the_setup(tmp_path):
    broken = [path._replace(trouble="Couldn't allocate MR") for path in paths(tmp_path)]
    (finding,) = checks.suite.run(checks.Record(PORTS, paths=broken))
    assert (finding["status"], finding["blame"]) == ("unknown", "setup")


def test_a_vendors_provider_is_found_for_the_drivers_in_use(tmp_path):
    write_node(tmp_path, "mi355x_bnxt")
    (tmp_path / "usr/local/lib").mkdir(parents=True)
    for name in ("libbnxt_re-rdmav34.so", "libmlx5-rdmav34.so"):
        (tmp_path / "usr/local/lib" / name).touch()
    assert provider.of_host(f"{tmp_path}/") == (
        [f"{tmp_path}/usr/local/lib/libbnxt_re-rdmav34.so:/opt/gpuops-rdma/libbnxt_re-rdmav34.so:ro"],
        {"RDMAV_DRIVERS": "/opt/gpuops-rdma/libbnxt_re"},
    )


@pytest.mark.parametrize(
    ("asked", "boolean", "sets"), [(True, "0 0", 1), (True, "1 1", 0), (True, None, 0), (False, "0 0", 0)]
)
def test_the_selinux_device_boolean_is_set_only_on_request_and_only_if_off(asked, boolean, sets):
    changes = Changes(check_mode=True)
    with (
        mock.patch.dict(engine.PROVIDERS, podman=lambda *_: (4,)),
        mock.patch.object(engine, "read", return_value=boolean),
    ):
        engine.converge(changes, "podman", selinux_devices=asked)
    assert len(changes.actions) == sets
