"""rdma.qos, and the traffic class that fabric.env gets, on simulated nodes."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import describe
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import judge, wanted_by
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import take
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair import plan

from tests.sim.model import PROFILES
from tests.support.dcb_driver import DGRAM, DSCP
from tests.support.roce import LOSSLESS, STANDARD, RoceNode

POLLARA, THOR, CONNECTX = "mi355x_ionic", "mi355x_bnxt", "mi355x_roce"
AINIC = {"USING_AINIC": "1", "RCCL_AINIC_ROCE": "1"}
ONE_DSCP = {"pfc": 0b1000, "apps": {(DSCP, 3, 26), (DSCP, 7, 48)}}
EIGHT_DSCPS = {"pfc": 0b1000, "apps": STANDARD}
# As on OCI: the lossless priority is 0, and DSCP 0 is not on it.
ON_PRIORITY_0 = {**LOSSLESS, "marks": [{10: 0, 46: 6}.get(mark, 1) for mark in range(64)], "pfc": [0]}


@pytest.fixture
def node(tmp_path, monkeypatch):
    return lambda *arguments, **settings: RoceNode(tmp_path, monkeypatch, *arguments, **settings)


@pytest.mark.parametrize(
    ("profile", "settings", "variables"),
    [
        (POLLARA, LOSSLESS, {**AINIC, "NCCL_IB_TC": "96", "NCCL_IB_FIFO_TC": "184"}),
        (POLLARA, ON_PRIORITY_0, {**AINIC, "NCCL_IB_TC": "40", "NCCL_IB_FIFO_TC": "184"}),
        (THOR, ONE_DSCP, {"NCCL_IB_TC": "104"}),
        (CONNECTX, ONE_DSCP, {"NCCL_IB_TC": "104"}),
    ],
)
def test_a_node_without_the_lossless_traffic_class_fails_until_the_role_has_run(node, profile, settings, variables):
    host = node(profile, **settings)
    (finding,) = host.findings()
    assert (finding["status"], finding["expected"]) == ("fail", variables["NCCL_IB_TC"])
    assert plan.remedy([finding])["roles"] == ["fabric"]
    assert host.role()[0] == variables
    assert host.statuses() == ["pass"]


def test_the_site_must_choose_among_several_lossless_dscp_values(node):
    host = node(CONNECTX, **EIGHT_DSCPS)
    variables, changes = host.role()
    assert variables == {}
    assert "no single DSCP" in changes.warnings[0]
    (finding,) = host.findings()
    assert (finding["status"], plan.remedy([finding])) == ("fail", None)
    assert "DSCP 24-31" in finding["summary"]
    assert host.role(env={"NCCL_IB_TC": 106})[1].warnings == []
    assert host.statuses() == ["pass"]


@pytest.mark.parametrize(
    ("value", "status"), [("104", "pass"), ("0x68", "pass"), ("26", "fail"), ("-1", "fail"), ("x", "fail")]
)
def test_a_traffic_class_from_etc_environment_is_kept_and_the_fix_names_that_file(node, value, status):
    host = node(CONNECTX, **ONE_DSCP)
    host.write("etc/environment", f"NCCL_IB_TC={value}")
    assert host.role()[0] == {"NCCL_IB_TC": value}
    (finding,) = host.findings()
    assert finding["status"] == status
    assert status == "pass" or finding["fix"].startswith("Set NCCL_IB_TC=104 in /etc/environment")


@pytest.mark.parametrize(("forced", "job", "status"), [(106, 0, "pass"), (0, 104, "fail")])
def test_a_traffic_class_forced_by_the_driver_overrides_the_jobs(node, forced, job, status):
    host = node(CONNECTX, **EIGHT_DSCPS)
    for number in range(8):
        host.write(f"sys/class/infiniband/mlx5_{number}/tc/1/traffic_class", f"Global tclass={forced}")
    assert host.role()[0] == ({"NCCL_IB_TC": "104"} if forced else {})
    host.role(env={"NCCL_IB_TC": job})
    assert host.statuses() == [status]


@pytest.mark.parametrize(
    ("profile", "settings", "env", "status"),
    [
        (CONNECTX, {"pfc": 0b1000}, {"NCCL_IB_TC": 104}, "fail"),  # the adapter classifies by VLAN tag
        (CONNECTX, {"pfc": 0b1000}, {"NCCL_IB_SL": 3}, "pass"),
        (CONNECTX, {"pfc": 1, "apps": STANDARD}, {}, "pass"),
        (CONNECTX, ONE_DSCP, {"NCCL_IB_TC": 96}, "unknown"),
        (THOR, ONE_DSCP, {"NCCL_IB_TC": 96}, "fail"),
        (THOR, {"pfc": 0b1000}, {}, "unknown"),  # the DSCP map is in its firmware
        (THOR, {"pfc": 0b1000, "apps": {(DSCP, 3, 26), (DGRAM, 3, 4791)}}, {"NCCL_IB_TC": ""}, "warn"),
        (POLLARA, {**LOSSLESS, "classification": "PCP"}, {"NCCL_IB_TC": 96}, "fail"),
    ],
)
def test_a_jobs_priority_is_judged_by_how_its_adapter_classifies_traffic(node, profile, settings, env, status):
    host = node(profile, **settings)
    host.role(env=env)
    assert host.statuses() == [status]


def test_control_messages_outside_both_classes_warn(node):
    host = node(POLLARA, **LOSSLESS)
    host.role(env={"NCCL_IB_FIFO_TC": 192})
    assert [(each["status"], each["subject"]) for each in host.findings()] == [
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
def test_a_port_that_differs_is_named_and_does_not_change_fabric_env(node, settings, words):
    host = node(POLLARA, **LOSSLESS)
    first = host.role()[0]
    host.alter(5, **settings)
    (finding,) = host.findings()
    assert (finding["status"], finding["subject"], finding["blame"]) == ("fail", "ionic_5:1", "node")
    assert words in finding["observed"]
    assert host.role()[0] == first


def test_the_ports_that_lost_their_class_are_named_even_if_most_did(node):
    host = node(THOR, **ONE_DSCP)
    for number in range(1, 8):
        host.kernel[f"rdma{number}"].pfc = 0
    assert [each["subject"] for each in host.findings()] == [f"bnxt_re{number}:1" for number in range(1, 8)]


def test_unused_dscp_values_and_ports_that_are_down_may_differ(node):
    host = node(CONNECTX, ["port_down"], **ONE_DSCP)
    host.kernel["rdma7"].pfc = 0
    host.kernel["rdma0"].apps = STANDARD
    host.role(env={"NCCL_IB_TC": 104})
    assert host.statuses() == ["pass"]


@pytest.mark.parametrize(("roce", "status"), [(None, "warn"), ("lossy", "pass"), ("lossless", "fail")])
def test_a_fabric_with_no_lossless_class_is_judged_by_the_expectation(node, roce, status):
    host = node(CONNECTX)
    variables, changes = host.role()
    assert (variables, changes.warnings, host.statuses(roce=roce)) == ({}, [], [status])


@pytest.mark.parametrize(
    ("profile", "path"),
    [
        (CONNECTX, "sys/class/net/rdma{}/ecn/roce_rp/enable/3"),
        (THOR, "sys/kernel/config/bnxt_re/bnxt_re{}/ports/1/cc/ecn_enable"),
        (THOR, "sys/kernel/debug/bnxt_re/{bdf}/cc_config/enable_cc"),
    ],
)
@pytest.mark.parametrize(("value", "statuses"), [("0", ["pass", "warn"]), ("0x1", ["pass"])])
def test_disabled_congestion_control_warns(node, profile, path, value, statuses):
    host = node(profile, **ONE_DSCP)
    host.role()
    assert "congestion control is not shown" in host.findings()[0]["summary"]
    for number, port in enumerate(PROFILES[profile]().ports):
        host.write(path.format(number, bdf=port.pci.bdf), value)
    assert host.statuses() == statuses
    assert "not shown" not in host.findings()[0]["summary"]


@pytest.mark.parametrize("profile", [POLLARA, THOR, CONNECTX])
def test_a_vm_that_cannot_see_qos_has_no_finding_unless_lossless_is_expected(node, profile):
    host = node(profile, ["in_a_vm"])
    assert (host.statuses(), host.statuses(roce="lossless")) == ([], ["unknown"])
    (host.bin / "nicctl").unlink(missing_ok=True)
    assert host.statuses() == []


def test_a_virtual_function_on_bare_metal_has_no_finding(node):
    host = node(THOR)
    for number in range(8):
        (host.root / f"sys/class/infiniband/bnxt_re{number}/device/physfn").symlink_to("../0000:00:00.0")
    assert host.statuses() == []


@pytest.mark.parametrize(("profile", "faults"), [("mi355x", []), (POLLARA, ["rdma_disabled"])])
def test_nicctl_is_not_run_where_jobs_use_no_roce(node, profile, faults):
    host = node(profile, faults)
    host.install("nicctl", f"#!/bin/sh\n: > {host.bin}/ran\n")
    assert (host.statuses(roce="lossless"), (host.bin / "ran").exists()) == ([], False)


@pytest.mark.parametrize(("gone", "advice"), [("nicctl.json", "--become"), ("nicctl", "Install")])
def test_a_pollara_that_cannot_be_read_is_unknown_and_keeps_its_class(node, gone, advice):
    host = node(POLLARA, **LOSSLESS)
    first = host.role()[0]
    (host.bin / gone).unlink()
    (finding,) = host.findings()
    assert (finding["status"], advice in finding["fix"]) == ("unknown", True)
    variables, changes = host.role()
    assert (variables, "NCCL_IB_TC stays" in changes.warnings[0]) == (first, True)


def test_a_bundle_without_qos_data_is_not_judged(node):
    host = node(CONNECTX, **EIGHT_DSCPS)
    snapshot = take(str(host.root), lambda asked: describe(asked, wanted_by({}, ["gpu.count"])))
    assert judge(snapshot, {}, ["rdma.qos"])["findings"] == []


@pytest.mark.parametrize(
    ("symbols", "expected"),
    [("0 T ib_umem_get", {"NCCL_CUMEM_ENABLE": "1"}), ("0 T ib_register_peer_memory_client", {})],
)
def test_a_thor_without_peer_memory_gets_nccl_cumem_enable(node, symbols, expected):
    host = node(THOR)
    host.write("proc/kallsyms", symbols)
    assert host.role()[0] == expected
