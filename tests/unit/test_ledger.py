"""What the ledger records about a machine, and how that history changes the verdict."""

import os

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._node import metrics
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk, jobs
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.counters import Counters
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import html, summary

from tests.support import fleet
from tests.support.ledger import DAY, LAST, UNREACHED, Gate, loaded, node

HISTORY_WARNS, HISTORY_FAILS = [("host.history", "warn")], [("host.history", "fail")]
RAS = "ras_uncorrectable"


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "ledger")


def text(report):
    return " ".join(summary.render(report, "", "").split())


def without_last_port(stages):
    stages["node"]["facts"]["rdma_ports"].pop()
    return stages


def serials(stages, changes):
    for gpu in stages["node"]["facts"]["gpus"]:
        gpu["serial"] = changes(gpu)
    return stages


def with_gpu(stages, serial):
    return serials(stages, lambda gpu: serial if gpu["bdf"] == LAST else gpu["serial"])


def test_a_healthy_node_passes_and_only_its_first_run_says_it_has_no_history(gate):
    first = gate.run(n1=node("a"))
    assert "First sight, so there is no past to compare with: n1" in text(first)
    assert "no past to compare" in html.render(first)
    again = gate.run(n1=node("a"))
    assert (first["verdict"], again["verdict"], "First sight" in text(again)) == ("pass", "pass", False)


@pytest.mark.parametrize("fault", [RAS, "aer_fatal", "memory_uncorrectable", "log_ring_reset_failed", "gpu_missing"])
def test_a_fault_survives_a_reboot_until_a_load_test_passes_and_warns_for_a_week(gate, fault):
    for _run in range(3):
        assert "host.history" not in dict(gate.complaints(n1=node("a", fault)))
    assert gate.complaints(n1=node("a", boot=2), after=DAY) == HISTORY_FAILS
    assert gate.complaints(n1=loaded(node("a", boot=2)), after=DAY) == HISTORY_WARNS
    assert "that no longer shows" in text(gate.run(n1=node("a", boot=2), after=4 * DAY))
    assert gate.complaints(n1=node("a", boot=2), after=2 * DAY) == []
    assert len({boot for each in gate.machine("n1")["faults"] for boot in each["seen"]}) == 1


@pytest.mark.parametrize("fault", ["link_x8", "driver_unloaded", "key_rejected", "gpu_busy", "overheated"])
def test_a_current_state_or_a_setup_fault_leaves_no_history(gate, fault):
    gate.run(n1=node("a", fault))
    gate.run(n1=node("a", fault, boot=2))
    assert gate.complaints(n1=node("a", boot=2), after=2 * DAY) == []


@pytest.mark.parametrize(
    ("gap_days", "variables", "expected"),
    [
        (3, {}, HISTORY_FAILS),
        (8, {}, HISTORY_WARNS),
        (8, {"validate_history_days": 30}, HISTORY_FAILS),
        (3, {"validate_history_boots": 3}, HISTORY_WARNS),
        (3, {"validate_skip": "gpu.ras"}, HISTORY_FAILS),
        (3, {"validate_skip": "host.history"}, []),
        (3, {"validate_severity": {"gpu.ras": "warn"}}, []),
        (3, {"validate_waivers": [{"check": "gpu.ras", "reason": "known", "until": "2030-01-01"}]}, HISTORY_WARNS),
    ],
)
def test_faults_in_two_boots_fail(gate, gap_days, variables, expected):
    limits = {name: value for name, value in variables.items() if name.startswith("validate_history")}
    gate.run(n1=node("a", RAS), variables=limits)
    gate.run(n1=node("a", RAS, boot=2), after=gap_days * DAY, variables=limits)
    assert gate.complaints(n1=loaded(node("a", boot=3)), variables=variables) == expected


def test_cleared_faults_no_longer_count_and_keep_the_reason(gate):
    for boot in (1, 2):
        gate.run(n1=node("a", RAS, boot=boot))
    assert gate.complaints(n1=node("a", boot=3)) == HISTORY_FAILS
    assert gate.amend("n1", "clear") == "Cleared 1 fault and its earlier findings: A test."
    assert gate.complaints(n1=node("a", boot=3)) == []
    assert [fault["closed"]["why"] for fault in gate.machine("n1")["faults"]] == ["Cleared: A test."]
    with pytest.raises(InputError, match="no record of n2"):
        gate.amend("n2", "clear")


def test_a_quick_run_does_not_clear_a_failure_under_load(gate):
    gate.run(n1=loaded(node("a"), wrong=True))
    assert gate.complaints(n1=node("a"), after=30 * DAY) == HISTORY_FAILS
    assert gate.complaints(n1=loaded(node("a"))) == []
    gate.run(n1=loaded(node("a"), wrong=True))
    assert gate.complaints(n1=loaded(node("a"))) == HISTORY_WARNS


def test_a_fault_that_only_a_job_saw_counts(gate):
    gate.now = 10**9
    gate.run(n1=node("a"))
    for _call in range(2):
        jobs.record("run 1", [jobs.Blamed("n1", gate.settings(), "It died under a job.")], gate.now, ["n1"])
    assert gate.machine("n1")["state"] == "unfit"
    assert "It died under a job." in text(gate.run(n1=node("a")))
    assert (gate.complaints(n1=node("a")), gate.complaints(n1=loaded(node("a")))) == (HISTORY_FAILS, HISTORY_WARNS)
    assert len(gate.machine("n1")["faults"]) == 1


def test_an_unexpected_reboot_warns_for_a_day(gate):
    gate.run(n1=node("a"))
    assert "rebooted unexpectedly" in text(gate.run(n1=node("a", boot=2)))
    assert gate.complaints(n1=node("a", boot=2)) == HISTORY_WARNS
    assert gate.complaints(n1=node("a", boot=2), after=DAY) == []
    gate.run(n1=node("a", boot=3))
    assert "its last 2 reboots" in gate.amend("n1", "accept")
    assert gate.complaints(n1=node("a", boot=3)) == []


def test_a_reboot_request_excuses_only_one_reboot(gate):
    gate.run(n1=node("a"))
    Counters(gate.folder, "n1", "cluster").note_reboot()
    for path in gate_files(gate, "reboot-"):
        os.utime(path, (gate.now, gate.now))
    assert gate.complaints(n1=node("a", boot=2)) == []
    assert gate.complaints(n1=node("a", boot=3)) == HISTORY_WARNS


def gate_files(gate, start):
    return [
        f"{top}/{name}" for top, _folders, names in os.walk(gate.folder) for name in names if name.startswith(start)
    ]


def test_a_workstation_may_reboot(gate):
    gate.run(n1=node("a", profile="radeon"))
    assert "host.history" not in dict(gate.complaints(n1=node("a", profile="radeon", boot=2)))


@pytest.mark.parametrize(
    ("sick", "check_id"),
    [(lambda: node("a", "gpu_off_bus"), "gpu.count"), (lambda: without_last_port(node("a")), "rdma.ports")],
)
@pytest.mark.parametrize("witness", ["its past", "its peers"])
def test_a_lost_gpu_or_port_fails_a_single_host_run_until_it_is_repaired_or_accepted(gate, sick, check_id, witness):
    gate.run(**{"n1": node("a")} if witness == "its past" else {"n2": node("b"), "n3": node("c")})
    for _run in range(2):
        assert [check for check, status in gate.complaints(n1=sick()) if status == "fail"] == [check_id]
    assert "Accepted" in gate.amend("n1", "accept")
    assert gate.run(n1=sick())["hosts"]["n1"]["fit"]
    assert gate.run(n1=loaded(node("a")))["hosts"]["n1"]["fit"]
    assert (check_id, "fail") in gate.complaints(n1=sick()), "it is lost a second time"


def test_renamed_ports_fewer_chosen_ports_and_a_stated_count_are_no_loss(gate):
    gate.run(n1=node("a"))
    renamed = node("a")
    for port in renamed["node"]["facts"]["rdma_ports"]:
        port["device"] = f"roce_{port['device']}"
    assert gate.complaints(n1=renamed) == []
    renamed["node"]["facts"]["rdma_ports"][0]["fabric"] = False
    assert gate.complaints(n1=renamed) == []
    seven = node("a", "gpu_off_bus", expected_gpus=7)
    assert gate.run(n1=seven, variables={"rocm_expect": {"gpus": 7}})["hosts"]["n1"]["fit"]


def test_a_single_host_run_is_compared_with_its_recorded_peers_for_two_weeks(gate):
    gate.run(n1=loaded(node("a")), n2=loaded(node("b")), n3=loaded(node("c")))
    assert ("fleet.outlier", "fail") in gate.complaints(n1=loaded(node("a"), tflops=700))
    assert ("compute.exact", "fail") in gate.complaints(n3=loaded(node("c"), digest="bad"))
    assert ("fleet.drift", "warn") in gate.complaints(n2=node("b", "other_bios"))
    assert gate.complaints(n2=node("b", "other_bios"), after=15 * DAY) == []


def test_a_slow_decline_is_measured_from_the_first_runs(gate):
    found = [gate.complaints(n1=loaded(node("a"), tflops=1500 - 25 * run), after=DAY) for run in range(10)]
    assert [("fleet.regression", "warn") in each for each in found] == [False] * 8 + [True] * 2
    gate.amend("n1", "accept")
    assert "fleet.regression" not in dict(gate.complaints(n1=loaded(node("a"), tflops=1200)))


@pytest.mark.parametrize("ids", [{}, {"system_id": "one image"}, {"system_id": None}])
def test_two_clusters_with_the_same_names_keep_their_own_records(gate, ids):
    gate.run(n1=node("a", RAS, **ids))
    assert gate.complaints(n1=node("b", **ids), inventory="other") == []
    assert gate.complaints(n1=node("a", boot=2, **ids)) == HISTORY_FAILS
    assert gate.complaints(n1=node("b", **ids), inventory="other") == []


def test_machines_with_no_serials_are_told_apart_by_their_ids(gate):
    def virtual(machine, *faults, **host):
        return serials(node(machine, *faults, **host), lambda _gpu: "0000000000")

    gate.run(n1=virtual("a", RAS, board_id="1"))
    assert gate.complaints(n1=virtual("a", boot=2), inventory="a job's") == HISTORY_FAILS
    assert gate.complaints(n1=virtual("a", boot=3, board_id="2")) == []


def test_a_record_follows_its_machine_through_a_reinstall_and_a_rename(gate):
    gate.run(n1=node("a", RAS))
    assert gate.complaints(n1=node("a", boot=2, system_id="new")) == HISTORY_FAILS
    assert gate.complaints(gpu7=node("a", boot=2, system_id="new"), inventory="other") == HISTORY_FAILS
    assert gate.changes("gpu7", "other")[-1] == "It was called n1 before."


def test_a_replaced_node_starts_afresh_and_the_old_one_is_known_if_it_returns(gate):
    gate.run(n1=node("a", RAS))
    assert gate.complaints(n1=node("b")) == []
    assert "Another machine had this name" in gate.changes("n1")[0]
    assert gate.complaints(n1=node("a", boot=2)) == HISTORY_FAILS


@pytest.mark.parametrize("order", ["together", "old home first", "new home first"])
def test_a_gpus_faults_move_with_it_to_another_node(gate, order):
    gate.run(n1=node("a", RAS), n2=node("b"))
    hosts = {"n1": with_gpu(node("a", boot=2), "spare-1"), "n2": with_gpu(node("b"), "a-f5-37")}
    for name in {"together": [], "old home first": ["n1"], "new home first": ["n2"]}[order]:
        gate.run(**{name: hosts[name]})
    assert fleet.statuses(gate.run(**hosts), "host.history") == {"n1": ["fail"], "n2": ["fail"]}
    report = gate.run(**{name: loaded(own) for name, own in hosts.items()})
    assert fleet.statuses(report, "host.history") == {"n2": ["warn"]}
    assert "The GPU a-f5-37 at 0000:f5:00.0 was moved here from n1." in gate.changes("n2")


def test_a_run_that_ends_late_keeps_its_fault_and_undoes_no_reboot(gate):
    gate.run(n1=node("a", boot=2))
    late = node("a", RAS)
    late["node"]["ledger_number"] = 0
    gate.run(n1=late, after=-600)
    assert gate.complaints(n1=node("a", boot=2)) == HISTORY_FAILS
    assert not any("rebooted" in change for change in gate.changes("n1"))


def test_the_summary_marks_what_is_new_and_names_what_was_skipped(gate):
    gate.run(n1=node("a", "link_x8"), n2=node("b"))
    report = gate.run(n1=node("a", "link_x8"), n2=node("b", "link_x8", RAS), variables={"validate_skip": "rdma.*"})
    assert "NEW on n2: 0000:f5:00.0 runs at x8" in text(report)
    assert "NEW: 0000:f5:00.0 has 2 uncorrectable" in text(report)
    assert "Skipped on request (rdma.*): n[1-2]" in text(report)
    assert fleet.blamed(report, "pcie.link")["n1"][0]["since"] == "2027-01-01T01:00:00Z"
    assert "NEW" not in text(gate.run(n1=node("a", "link_x8"), n2=node("b", "link_x8", RAS)))


def test_an_unreachable_run_does_not_reset_the_time_a_node_became_unfit(gate):
    gate.run(n1=node("a", "link_x8"))
    began = gate.now
    gate.run(n1=UNREACHED)
    assert "NEW" not in text(gate.run(n1=node("a", "link_x8")))
    assert (gate.machine("n1")["state"], gate.machine("n1")["since"]) == ("unfit", began)


def test_a_busy_node_is_not_counted_as_sick(gate):
    report = gate.run(n1=node("a", "gpu_busy"), n2=node("b", "gpu_busy", RAS), n3=UNREACHED, n4=node("d"))
    lines = [line for line in metrics.render(report).splitlines() if line.startswith("gpuops_rocm_host_sick")]
    assert [line[-1] for line in lines] == ["0", "1", "1", "0"]
    assert [gate.machine(name)["state"] for name in report["hosts"]] == ["busy", "unfit", "unfit", "fit"]


def test_one_waiver_covers_a_dead_port_and_does_not_hide_other_drift(gate):
    waiver = {"check": "rdma.ports", "hosts": "n1", "reason": "cable on order", "until": "2030-01-01"}
    variables = {"validate_waivers": [waiver], "validate_strict": True}
    gate.run(n1=node("a"), n2=node("b"), n3=node("c"))
    assert gate.complaints(n1=node("a", "port_down"), variables=variables) == [("rdma.ports", "warn")]
    assert len(fleet.blamed(gate.run(n1=node("a", "port_down")), "rdma.ports")["n1"]) == 1
    assert not gate.run(n1=node("a", "port_down", "driver_inbox"), variables=variables)["hosts"]["n1"]["fit"]


def test_two_overlapping_runs_keep_the_faults_of_both(gate, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        gate.run(n2=node("b", RAS), after=0)
        disk.update(*arguments)

    monkeypatch.setattr(disk, "update", overtaken)
    gate.run(n1=node("a", RAS))
    assert [len(gate.machine(name)["faults"]) for name in ("n1", "n2")] == [1, 1]
    assert sum("A hardware fault" in change for change in gate.changes("n1")) == 1
