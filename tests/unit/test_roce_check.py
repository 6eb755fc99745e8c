"""rdma.qos, and the class that fabric.env gets, on simulated nodes."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import describe
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import judge, wanted_by
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import take
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair import plan

from tests.support.dcb_driver import DGRAM, DSCP
from tests.support.roce import LOSSLESS, STANDARD, RoceNode

POLLARA, THOR, CONNECTX = "mi355x_ionic", "mi355x_bnxt", "mi355x_roce"
AINIC = {"USING_AINIC": "1", "RCCL_AINIC_ROCE": "1"}
ONE_MARK = {"pfc": 0b1000, "apps": {(DSCP, 3, 26), (DSCP, 7, 48)}}
EIGHT_MARKS = {"pfc": 0b1000, "apps": STANDARD}
# As on OCI: the lossless priority is 0, and DSCP 0 is not on it.
ON_ZERO = {**LOSSLESS, "marks": [{10: 0, 46: 6}.get(mark, 1) for mark in range(64)], "pfc": [0]}


@pytest.fixture
def node(tmp_path, monkeypatch):
    return lambda *arguments, **settings: RoceNode(tmp_path, monkeypatch, *arguments, **settings)


@pytest.mark.parametrize(
    ("profile", "settings", "variables"),
    [
        (POLLARA, LOSSLESS, {**AINIC, "NCCL_IB_TC": "96", "NCCL_IB_FIFO_TC": "184"}),
        (POLLARA, ON_ZERO, {**AINIC, "NCCL_IB_TC": "40", "NCCL_IB_FIFO_TC": "184"}),
        (THOR, ONE_MARK, {"NCCL_IB_TC": "104"}),
        (CONNECTX, ONE_MARK, {"NCCL_IB_TC": "104"}),
    ],
)
def test_jobs_that_miss_the_class_fail_until_the_role_has_run(node, profile, settings, variables):
    own = node(profile, **settings)
    (finding,) = own.findings()
    assert (finding["status"], finding["expected"]) == ("fail", variables["NCCL_IB_TC"])
    assert plan.remedy([finding])["roles"] == ["fabric"]
    assert own.role()[0] == variables
    assert own.statuses() == ["pass"]


def test_a_choice_of_marks_is_left_to_the_site(node):
    own = node(CONNECTX, **EIGHT_MARKS)
    variables, changes = own.role()
    assert variables == {}
    assert "no single DSCP" in changes.warnings[0]
    (finding,) = own.findings()
    assert (finding["status"], plan.remedy([finding])) == ("fail", None)
    assert "DSCP 24-31" in finding["summary"]
    assert own.role(env={"NCCL_IB_TC": 106})[1].warnings == []
    assert own.statuses() == ["pass"]


@pytest.mark.parametrize(
    ("value", "status"), [("104", "pass"), ("0x68", "pass"), ("26", "fail"), ("-1", "fail"), ("x", "fail")]
)
def test_a_class_from_the_nodes_own_files_is_mended_there(node, value, status):
    own = node(CONNECTX, **ONE_MARK)
    own.write("etc/environment", f"NCCL_IB_TC={value}")
    assert own.role()[0] == {"NCCL_IB_TC": value}
    (finding,) = own.findings()
    assert finding["status"] == status
    assert status == "pass" or finding["fix"].startswith("Set NCCL_IB_TC=104 in /etc/environment")


@pytest.mark.parametrize(("forced", "job", "status"), [(106, 0, "pass"), (0, 104, "fail")])
def test_the_class_that_the_driver_forces_counts(node, forced, job, status):
    own = node(CONNECTX, **EIGHT_MARKS)
    for number in range(8):
        own.write(f"sys/class/infiniband/mlx5_{number}/tc/1/traffic_class", f"Global tclass={forced}")
    assert own.role()[0] == ({"NCCL_IB_TC": "104"} if forced else {})
    own.role(env={"NCCL_IB_TC": job})
    assert own.statuses() == [status]


@pytest.mark.parametrize(
    ("profile", "settings", "env", "status"),
    [
        (CONNECTX, {"pfc": 0b1000}, {"NCCL_IB_TC": 104}, "fail"),  # it goes by the VLAN tag
        (CONNECTX, {"pfc": 0b1000}, {"NCCL_IB_SL": 3}, "pass"),
        (CONNECTX, {"pfc": 1, "apps": STANDARD}, {}, "pass"),
        (CONNECTX, ONE_MARK, {"NCCL_IB_TC": 96}, "unknown"),
        (THOR, ONE_MARK, {"NCCL_IB_TC": 96}, "fail"),
        (THOR, {"pfc": 0b1000}, {}, "unknown"),  # its firmware has the map
        (THOR, {"pfc": 0b1000, "apps": {(DSCP, 3, 26), (DGRAM, 3, 4791)}}, {"NCCL_IB_TC": ""}, "warn"),
        (POLLARA, {**LOSSLESS, "classification": "PCP"}, {"NCCL_IB_TC": 96}, "fail"),
    ],
)
def test_which_priority_a_job_gets(node, profile, settings, env, status):
    own = node(profile, **settings)
    own.role(env=env)
    assert own.statuses() == [status]


def test_control_messages_outside_both_classes_warn(node):
    own = node(POLLARA, **LOSSLESS)
    own.role(env={"NCCL_IB_FIFO_TC": 192})
    assert [(each["status"], each["subject"]) for each in own.findings()] == [
        ("pass", None),
        ("warn", "NCCL_IB_FIFO_TC"),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"pfc": []}, "no flow control"),
        ({"pause": ["PFC", "disabled", "enabled"]}, "no flow control"),
        ({"marks": [{26: 3, 46: 6}.get(mark, 0) for mark in range(64)]}, "for DSCP 26"),
        ({"dcqcn": None}, "DCQCN off"),
    ],
)
def test_the_port_that_disagrees_is_named_and_does_not_rewrite_the_file(node, settings, words):
    own = node(POLLARA, **LOSSLESS)
    first = own.role()[0]
    own.alter(5, **settings)
    (finding,) = own.findings()
    assert (finding["status"], finding["subject"], finding["blame"]) == ("fail", "ionic_5:1", "node")
    assert words in finding["observed"]
    assert own.role()[0] == first


def test_the_ports_that_lost_their_class_are_named_even_if_most_did(node):
    own = node(THOR, **ONE_MARK)
    for number in range(1, 8):
        own.kernel[f"rdma{number}"].pfc = 0
    assert [each["subject"] for each in own.findings()] == [f"bnxt_re{number}:1" for number in range(1, 8)]


def test_marks_that_no_job_uses_and_ports_that_are_down_may_differ(node):
    own = node(CONNECTX, ["port_down"], **ONE_MARK)
    own.kernel["rdma7"].pfc = 0
    own.kernel["rdma0"].apps = STANDARD
    own.role(env={"NCCL_IB_TC": 104})
    assert own.statuses() == ["pass"]


@pytest.mark.parametrize(("roce", "status"), [(None, "warn"), ("lossy", "pass"), ("lossless", "fail")])
def test_a_fabric_with_no_class(node, roce, status):
    own = node(CONNECTX)
    variables, changes = own.role()
    assert (variables, changes.warnings, own.statuses(roce=roce)) == ({}, [], [status])


@pytest.mark.parametrize(
    ("profile", "path"),
    [
        (CONNECTX, "sys/class/net/rdma{}/ecn/roce_rp/enable/3"),
        (THOR, "sys/kernel/config/bnxt_re/bnxt_re{}/ports/1/cc/ecn_enable"),
    ],
)
@pytest.mark.parametrize(("value", "statuses"), [("0", ["pass", "warn"]), ("0x1", ["pass"])])
def test_congestion_control(node, profile, path, value, statuses):
    own = node(profile, **ONE_MARK)
    own.role()
    assert "congestion control is not shown" in own.findings()[0]["summary"]
    for number in range(8):
        own.write(path.format(number), value)
    assert own.statuses() == statuses
    assert "not shown" not in own.findings()[0]["summary"]


@pytest.mark.parametrize("profile", [POLLARA, THOR, CONNECTX])
def test_a_guest_that_is_shown_no_class_is_quiet(node, profile):
    own = node(profile, ["in_a_vm"])
    assert (own.statuses(), own.statuses(roce="lossless")) == ([], ["unknown"])
    (own.bin / "nicctl").unlink(missing_ok=True)
    assert own.statuses() == []


def test_a_virtual_function_on_bare_metal_is_quiet(node):
    own = node(THOR)
    for number in range(8):
        (own.root / f"sys/class/infiniband/bnxt_re{number}/device/physfn").symlink_to("../0000:00:00.0")
    assert own.statuses() == []


@pytest.mark.parametrize(("profile", "faults"), [("mi355x", []), (POLLARA, ["rdma_disabled"])])
def test_no_program_runs_where_jobs_use_no_roce(node, profile, faults):
    own = node(profile, faults)
    own.install("nicctl", f"#!/bin/sh\n: > {own.bin}/ran\n")
    assert (own.statuses(roce="lossless"), (own.bin / "ran").exists()) == ([], False)


@pytest.mark.parametrize(("gone", "advice"), [("nicctl.json", "--become"), ("nicctl", "Install")])
def test_a_pollara_that_cannot_be_read_is_unknown_and_keeps_its_class(node, gone, advice):
    own = node(POLLARA, **LOSSLESS)
    first = own.role()[0]
    (own.bin / gone).unlink()
    (finding,) = own.findings()
    assert (finding["status"], advice in finding["fix"]) == ("unknown", True)
    variables, changes = own.role()
    assert (variables, "NCCL_IB_TC stays" in changes.warnings[0]) == (first, True)


def test_an_older_bundle_is_not_judged(node):
    own = node(CONNECTX, **EIGHT_MARKS)
    snapshot = take(str(own.root), lambda asked: describe(asked, wanted_by({}, ["gpu.count"])))
    assert judge(snapshot, {}, ["rdma.qos"])["findings"] == []


@pytest.mark.parametrize(
    ("symbols", "expected"),
    [("0 T ib_umem_get", {"NCCL_CUMEM_ENABLE": "1"}), ("0 T ib_register_peer_memory_client", {})],
)
def test_a_thor_with_no_peer_memory(node, symbols, expected):
    own = node(THOR)
    own.write("proc/kallsyms", symbols)
    assert own.role()[0] == expected
