"""The repair loop's decisions. tests/integration/test_repair.py carries them out."""

import os
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.scontrol import Node
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import drain
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair import plan, summary

from tests.support.ledger import DAY, UNREACHED, loaded, node
from tests.support.repair import Repair

HANG, UNLOADED = "log_timeout", "blacklisted"


@pytest.fixture
def repair(tmp_path):
    return Repair(tmp_path)


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([], None),
        (["gpu_busy"], None),
        (["powersave"], None),
        ([UNLOADED], ("mend", "run the role amdgpu_driver")),
        ([HANG, "gpu_busy"], ("mend", "reboot")),
        ([HANG, "ras_uncorrectable"], ("ticket", "")),
        (["link_x8"], ("ticket", "")),
        (["visibility_out_of_range"], ("leave", "")),
    ],
)
def test_the_plan_follows_the_findings_actions(repair, faults, expected):
    assert repair.plan(n1=node("a", *faults)).get("n1") == expected


def test_repair_skips_a_node_that_it_may_not_reboot_cannot_drain_or_cannot_reach(repair):
    under_slurm = node("b", UNLOADED, memlock={"slurmd": -1})
    planned = repair.plan(limits={"rocm_allow_reboot": False}, n1=node("a", HANG), n2=under_slurm, n3=UNREACHED)
    assert set(planned.values()) == {("leave", "")}
    said = summary.of_plan(repair.steps, with_slurm=False)
    assert all(words in said for words in ("rocm_allow_reboot=true", "slurm_gpu_drain=true", "not reached"))
    assert repair.machine("n1")["repair"] == {}


def test_a_node_cannot_choose_what_the_controller_runs():
    given = {"ansible_ssh_executable": "x", "rocm_sdk_version": "{{ 7 }}", "amdgpu_driver_version": "7"}
    finding = {"check": "rocm.version", "summary": "", "action": "role", "role": "rocm_sdk", "role_variables": given}
    assert plan.work(plan.remedy([finding])) == "run the role rocm_sdk"
    assert plan.work(plan.remedy([{**finding, "role_variables": {"rocm_sdk_version": "7.2.0"}}])).endswith("=7.2.0")
    assert plan.remedy([{**finding, "role": "../x"}]) is None


def test_a_repaired_node_needs_nothing_more(repair):
    repair.plan(n1=node("a", HANG))
    assert repair.finish(n1=loaded(node("a", boot=2))) == {"n1": "mended"}
    assert repair.plan(n1=node("a", boot=2)) == {}


def test_a_fault_that_comes_back_gets_one_ticket_and_no_second_reboot(repair):
    repair.plan(n1=node("a", HANG))
    assert repair.finish(n1=loaded(node("a", HANG, boot=2))) == {"n1": "ticket"}
    text = Path(repair.tickets["n1"]).read_text()
    for words in (
        "Subject: n1 (MI355X)",
        "GPU: 0000:f5:00.0, MI355X, serial a-f5-37",
        "Unfit since: 2027-01-01 01:00 UTC",
        "ring gfx_0.0.0 timeout",
        "2027-01-01 01:00 UTC: reboot. It is still unfit.",
        "Support bundle, to attach: /bundles/n1.tar.gz",
        "Note: Simulated",
    ):
        assert words in text
    assert repair.plan(n1=node("a", HANG, boot=2)) == {"n1": ("leave", "")}
    repair.amend("n1", "clear")
    assert repair.plan(n1=node("a", boot=3)) == {"n1": ("prove", "")}


def test_attempts_are_limited_within_the_window(repair):
    for _attempt in range(2):
        assert repair.plan(n1=node("a", UNLOADED))["n1"][0] == "mend"
        assert repair.finish(snags={"n1": "apt failed"}, n1=node("a", UNLOADED)) == {"n1": "open"}
    assert repair.plan(n1=node("a", UNLOADED))["n1"][0] == "ticket"
    assert repair.plan(n1=node("a", UNLOADED), after=8 * DAY)["n1"][0] == "mend"


def test_a_retest_that_could_not_run_opens_no_ticket_and_is_tried_again(repair):
    repair.plan(n1=node("a", UNLOADED))
    assert repair.finish(n1={**node("a"), "kernels": {"failed": True, "msg": "no ROCm"}}) == {"n1": "open"}
    assert repair.plan(n1=node("a")) == {"n1": ("prove", "")}


def test_a_node_that_does_not_come_back_gets_a_ticket(repair):
    repair.plan(n1=node("a", HANG))
    assert repair.finish(snags={"n1": "no answer"}, n1=UNREACHED) == {"n1": "ticket"}


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        (lambda: node("a", HANG), ("mend", "reboot")),
        (lambda: node("a", boot=2), ("prove", "")),
        (lambda: node("a", HANG, boot=2), ("prove", "")),
        (lambda: UNREACHED, ("ticket", "")),
    ],
)
def test_a_killed_run_resumes_the_same_attempt_without_a_second_reboot(repair, then, expected):
    repair.plan(n1=node("a", HANG))
    repair.do("begin", repair.steps, {})
    assert repair.plan(n1=then()) == {"n1": expected}
    repair.do("begin", repair.steps, {})
    assert len(repair.machine("n1")["repair"]["attempts"]) == 1


def test_a_fault_that_returns_after_a_killed_run_gets_a_ticket(repair):
    repair.plan(n1=node("a", HANG))
    repair.do("begin", repair.steps, {})
    repair.plan(n1=node("a", HANG, boot=2))
    assert repair.finish(n1=loaded(node("a", HANG, boot=2))) == {"n1": "ticket"}
    assert "Kernel log, in 2 boots" in Path(repair.tickets["n1"]).read_text()


def test_a_node_that_another_run_is_repairing_is_skipped(repair, monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        with monkeypatch.context() as patch:
            patch.setattr(os, "getppid", lambda: other.pid)
            repair.plan(n1=node("a", HANG), after=1)
        assert repair.plan(n1=node("a", HANG), after=1) == {"n1": ("leave", "")}
    assert repair.plan(n1=node("a", HANG), after=1) == {"n1": ("mend", "reboot")}


def test_repair_share_counts_open_repairs_of_hosts_outside_the_limit(repair):
    hosts = {f"n{number}": node(str(number), HANG) for number in range(1, 5)}
    assert [kind for kind, _work in repair.plan(share=0.5, **hosts).values()] == ["mend", "mend", "leave", "leave"]
    assert repair.plan(share=0.5, n4=hosts["n4"]) == {"n4": ("leave", "")}
    assert "repair_share allows 2 of 4 nodes" in repair.steps["n4"]["why"]


@pytest.mark.parametrize(
    ("states", "cleared", "kind"),
    [
        (["idle", "drain"], ["kernel.log"], "leave"),
        (["idle", "drain"], ["kernel.log", "repair"], "resume"),
        (["down", "drain"], ["kernel.log", "repair"], "resume"),
        (["idle", "drain", "invalid_reg"], ["kernel.log", "repair"], "leave"),
    ],
)
def test_a_node_drained_for_repair_is_resumed_only_after_its_retest(states, cleared, kind):
    nodes = {"n1": Node("n1", "n1", "n1", states, "gpuops: repair,kernel.log: A hang.", [], [], {"": 8})}
    assert [move.kind for move in drain.plan(nodes, {"n1": {"faults": {}, "cleared": cleared, "settled": []}}, 1)] == [
        kind
    ]


POWER = {"__has_power": True}
REFUSED = {"node": {"unreachable": True, "msg": "Permission denied (publickey)."}}


@pytest.mark.parametrize(
    ("stages", "limits", "expected"),
    [
        (UNREACHED, POWER, ("mend", "power-cycle")),
        (UNREACHED, {**POWER, "rocm_allow_reboot": False}, ("leave", "")),
        (UNREACHED, {}, ("leave", "")),
        (REFUSED, POWER, ("leave", "")),
        (node("a", "gpu_off_bus", expected_gpus=8), POWER, ("mend", "power-cycle")),
        (node("a", "gpu_off_bus", expected_gpus=8), {}, ("ticket", "")),
        (node("a", HANG), POWER, ("mend", "reboot")),
    ],
)
def test_a_node_is_power_cycled_only_if_it_is_dead_or_needs_that(repair, stages, limits, expected):
    repair.run(n1=node("a"))
    assert repair.plan(limits=limits, n1=stages) == {"n1": expected}


def test_no_node_is_power_cycled_when_all_are_unreachable(repair):
    repair.run(n1=node("a"), n2=node("b"))
    assert set(repair.plan(limits=POWER, n1=UNREACHED, n2=UNREACHED).values()) == {("leave", "")}


@pytest.mark.parametrize("limits", [POWER, {}])
def test_a_node_that_stays_dead_gets_one_ticket_and_is_retested_when_it_is_back(repair, limits):
    repair.run(n1=node("a"))
    repair.run(n1=UNREACHED)
    repair.plan(limits=limits, n1=UNREACHED)
    assert repair.finish(**({"n1": UNREACHED} if limits else {})) == {"n1": "ticket"}
    assert "It has not answered since" in Path(repair.tickets["n1"]).read_text()
    assert repair.plan(limits=limits, n1=UNREACHED) == {"n1": ("leave", "")}
    assert repair.plan(n1=node("a", boot=2)) == {"n1": ("prove", "")}
