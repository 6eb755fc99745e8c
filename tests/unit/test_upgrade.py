"""What counts as worse after an upgrade, and the sizes of its batches."""

import os

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.upgrade import batches, compare, rolling
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.upgrade.compare import Before

from tests.support.fleet import report
from tests.unit.test_fleet_speed import kernels


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("", "", None),
        ("link_x8", "link_x8", None),
        ("numa_balancing", "", None),
        ("driver_unloaded", "vram_leak", None),  # it has become fit
        ("", "driver_inbox", None),  # drift
        ("", "vram_leak", "gpu.idle went from pass to warn"),
        ("", "ras_absent", "gpu.ras went from pass to unknown"),
        ("link_x8", "link_x8 overheated", "gpu.thermal went from pass to fail"),
        ("hot_at_idle", "overheated", "gpu.thermal went from warn to fail"),
        ("", "driver_unloaded", "It had 1 usable GPUs, and has 0."),
    ],
)
def test_only_a_new_or_more_severe_finding_or_a_lost_gpu_is_worse(checked, before, after, words):
    def host(faults):
        others = [checked(profile="mi300x_single")] * 2
        return report([checked(*faults.split(), profile="mi300x_single"), *others])["hosts"]["n1"]

    lines = compare.worse(compare.state(host(before)), host(after))
    assert words in " ".join(lines) if words else lines == []


def test_a_lost_node_is_worse_and_a_waived_fault_is_not(checked):
    before = compare.state(report([checked()])["hosts"]["n1"])
    assert "host.reachable" in compare.worse(before, report([{"unreachable": True}])["hosts"]["n1"])[0]
    waiver = {"check": "pcie.link", "reason": "known", "until": "2999-01-01"}
    assert compare.worse(before, report([checked("link_x8")], validate_waivers=[waiver])["hosts"]["n1"]) == []


def test_a_slower_node_is_compared_with_the_first_baseline_until_that_is_deleted(checked, tmp_path):
    stored = Before(str(tmp_path), "n1")
    before = report([{"node": checked(), "kernels": kernels()}])
    stored.keep(before["started"], before["hosts"]["n1"])
    slow = {"node": checked(), "kernels": kernels((900, 900)), "kernels_again": kernels((900, 900))}
    after = report([slow], validate_baseline=stored.baseline())
    stored.keep(after["started"], after["hosts"]["n1"])
    assert "fleet.regression went from pass to warn" in compare.worse(stored.read(), after["hosts"]["n1"])[0]
    stored.forget()
    assert (stored.baseline(), stored.path.exists()) == (None, False)


@pytest.mark.parametrize("given", [[1, 4, "25%"], "1,4,25%", "[1, 4, 25 %]", ["1", " 4", "25%"]])
def test_batches_are_read_as_people_type_them(given):
    assert batches.sizes(given) == [1, 4, "25%"]


@pytest.mark.parametrize("given", [0, -1, "", [], "0%", "101%", 0.5, True, "all"])
def test_an_invalid_batch_size_is_refused(given):
    with pytest.raises(InputError, match="upgrade_batches"):
        batches.sizes(given)


def test_a_nodes_progress_is_kept_for_a_day_and_only_for_the_same_settings_and_tags(tmp_path):
    turn, settings = rolling.Turn(str(tmp_path), "reboot", "n/1"), {"rocm_sdk_version": "7.2", "__started": 1}
    wanted = rolling.aim(settings, [["all"], []])
    assert (turn.has_rebooted("a"), turn.has_reached(wanted)) == (False, False)
    turn.note(boot_id="a")
    turn.note(reached=wanted)
    assert [turn.has_rebooted("a"), turn.has_rebooted("b")] == [False, True]
    others = [({"__started": 2}, "all"), ({"rocm_sdk_version": "7.3"}, "all"), ({}, "rdma")]
    reached = [turn.has_reached(rolling.aim({**settings, **more}, [[tag], []])) for more, tag in others]
    assert reached == [True, False, False]
    os.utime(next(tmp_path.rglob("*.json")), (0, 0))
    assert (turn.has_rebooted("b"), turn.has_reached(wanted)) == (False, False)
