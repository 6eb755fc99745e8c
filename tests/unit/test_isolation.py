"""gpu_isolation on simulated workstations, and the facts of screens on a real capture."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.isolation import converge
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts import pci
from ansible_collections.gpuops.rocm.plugins.module_utils._system import machine
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.sim import write_node
from tests.support import captures
from tests.support.nodes import check, named

FIRST, SECOND = "GPU-0a1b2c3d4e5f6070", "GPU-0a1b2c3d4e5f6071"


def isolate(root, *gpus):
    changes = Changes(False)
    return converge(changes, list(gpus), str(root)), changes


@pytest.mark.parametrize(
    ("profile", "faults", "asked", "visible"),
    [
        ("radeon_pair", "screen_on_first", "auto", SECOND),
        ("radeon_pair", "screen_on_first integrated_gpu no_uuids", "auto", "2"),
        ("radeon_pair", "integrated_gpu", "auto", f"{FIRST},{SECOND}"),
        ("radeon_pair", "", "03:00.0", FIRST),
        ("radeon", "screen_on_first", "Auto", FIRST),
    ],
)
def test_compute_gets_the_right_cards(tmp_path, profile, faults, asked, visible):
    root = write_node(tmp_path, profile, faults.split())
    assert isolate(root, asked)[0]["visible"] == visible
    assert isolate(root, asked)[1].actions == []
    result = check(root)
    assert (named(result), result["facts"]["variables"]) == ([], {"ROCR_VISIBLE_DEVICES": visible})


def test_the_users_lines_are_kept_and_stay_out_of_the_diff(tmp_path):
    file = write_node(tmp_path, "radeon_pair", ["screen_on_first"]) / "etc/environment"
    theirs = b"https_proxy=http://me:hunter2@proxy\r\n# HIP_VISIBLE_DEVICES=0 caf\xe9\n"
    file.write_bytes(theirs)
    result, changes = isolate(tmp_path, "auto")
    assert result["devices"] == ["/dev/dri/renderD129"]
    assert "hunter2" not in str(changes.diffs)
    isolate(tmp_path, "0000:03:00.0")
    assert file.read_bytes().count(b"ROCR_VISIBLE_DEVICES") == 1
    isolate(tmp_path, "all")
    assert file.read_bytes() == theirs


def test_the_fix_for_a_replaced_card_works(tmp_path):
    root = write_node(tmp_path, "radeon_pair", ["screen_on_first"])
    isolate(root, "auto")
    file = root / "etc/environment"
    file.write_text(file.read_text().replace(SECOND, "GPU-00000000deadbeef"))
    assert named(check(root)) == [("gpu.visibility", "fail")]
    isolate(root, "auto")
    assert named(check(root)) == []


@pytest.mark.parametrize(
    ("faults", "asked", "words"),
    [
        (["second_index_only"], ["auto"], "already sets HIP_VISIBLE_DEVICES"),
        ([], ["0000:09:00.0"], "the node's GPUs are 0000:03:00.0, 0000:06:00.0"),
        ([], ["360.0"], "in quotes"),  # what YAML makes of 06:00.0
        ([], ["auto", "03:00.0"], "Give auto, all, or"),
    ],
)
def test_a_bad_choice_of_gpus_or_a_conflicting_variable_is_refused(tmp_path, faults, asked, words):
    with pytest.raises(InputError, match=words):
        isolate(write_node(tmp_path, "radeon_pair", faults), *asked)


def test_a_screen_is_detected_in_a_real_capture(tmp_path):
    captures.unpack("drm-amdgpu", tmp_path)
    folders = [f"sys/class/drm/card{number}/device" for number in (0, 1)]
    assert machine.ask(tmp_path, lambda node: [pci.has_screen(node, folder) for folder in folders]) == [None, True]
