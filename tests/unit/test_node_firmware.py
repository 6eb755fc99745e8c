"""HSA_NO_SCRATCH_RECLAIM, which RCCL needs with old firmware: which GPUs need it, and how it reaches jobs."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.rccl import rccl_variables
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import environment
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.sim import write_node
from tests.support.ansible import CHECKOUT
from tests.support.nodes import check, named

SCRATCH = "HSA_NO_SCRATCH_RECLAIM"


def written(root, **env):
    return environment.converge(Changes(False), str(root), env, [], None)["variables"].get(SCRATCH)


def replace_in_properties(root, old, new):
    for path in root.glob("sys/class/kfd/kfd/topology/nodes/*/properties"):
        path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("gfx", "mec", "needed"),
    [("gfx942", 176, True), ("gfx942", 177, False), ("gfx950", 23, True), ("gfx950", 24, False), ("gfx90a", 92, False),
     ("gfx942", 0x8000 + 150, True), ("gfx942", 0x8000 + 177, False)],
)  # fmt: skip
def test_only_old_mec_firmware_needs_the_variable(gfx, mec, needed):
    gpus = [{"gfx": "gfx942", "firmware": {"mec": 200}}, {"gfx": gfx, "firmware": {"mec": mec}}]
    assert rccl_variables(gpus) == ({SCRATCH: "1"} if needed else {})


def test_incomplete_facts_need_no_variable():
    assert rccl_variables([{}, {"gfx": "gfx942"}, {"gfx": None, "firmware": {"mec": 1}}, {"firmware": None}]) == {}


def test_the_role_sets_the_variable_until_the_firmware_is_updated(tmp_path):
    root = write_node(tmp_path, "mi300x_single", "old_firmware")
    assert (written(root), named(check(root))) == ("1", [])
    replace_in_properties(root, "\nfw_version 176", "\nfw_version 177")
    assert (written(root), named(check(root))) == (None, [])


def test_the_variable_stays_while_the_driver_is_down(tmp_path):
    root = write_node(tmp_path, "mi300x_single", "old_firmware")
    written(root)
    (root / "sys/class/kfd").rename(root / "aside")
    assert written(root) == "1"


@pytest.mark.parametrize(
    ("faults", "env", "value"),
    [([], {SCRATCH: 0}, "0"), ([], {SCRATCH: None}, None), (["scratch_reclaimed"], {}, "0")],
)
def test_the_users_own_value_wins(tmp_path, faults, env, value):
    assert written(write_node(tmp_path, "mi300x_single", ["old_firmware", *faults]), **env) == value


def test_firmware_that_cannot_be_read_is_unknown(tmp_path):
    root = write_node(tmp_path, "mi300x_single")
    replace_in_properties(root, "\nfw_version 177", "")
    assert named(check(root)) == [("driver.firmware", "unknown")]


def test_a_bundle_that_did_not_record_the_variable_is_not_judged():
    result = inspect({"bundle": str(CHECKOUT / "tests/stored/bundles/format-1-simulated.tar.gz")})
    assert rccl_variables([{**gpu, "firmware": {"mec": 0}} for gpu in result["facts"]["gpus"]])  # affected models
    assert "driver.firmware" not in {finding["check"] for finding in result["findings"]}
