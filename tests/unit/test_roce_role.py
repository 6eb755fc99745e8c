"""fabric_qos on a stand-in for nicctl. tests/integration/test_roce.py has the real dcb, and the role itself."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.at_boot import classes
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.qos import converge
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair import plan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load

from tests.support.roce import LOSSLESS, SITE, RoceNode, new_cards

VARIABLES = {"USING_AINIC": "1", "RCCL_AINIC_ROCE": "1", "NCCL_IB_TC": "104", "NCCL_IB_FIFO_TC": "192"}
PLAN = "etc/gpuops/fabric-qos.json"


@pytest.fixture
def node(tmp_path, monkeypatch):
    return lambda *faults, ports=1, **settings: RoceNode(
        tmp_path, monkeypatch, "mi355x_ionic", faults, ports, **settings
    )


def test_qos_is_predicted_in_check_mode_set_once_and_set_again_at_boot(node):
    host = node()
    variables, predicted = host.role(SITE, check_mode=True)
    assert (variables, host.cards, (host.root / "etc/gpuops").exists()) == (VARIABLES, new_cards(), False)
    assert "priority 3: DSCP 26\n" in predicted.diffs[0]["after"]
    variables, changes = host.role(SITE)
    assert (variables, changes.diffs, host.statuses()) == (VARIABLES, predicted.diffs, ["pass"])
    assert (host.role(SITE)[1].actions, host.role()[1].actions) == ([], [])
    configured = host.cards
    assert (configured[0]["rows"], configured[1:]) == ({"0": [10, 0], "3": [90, 0], "6": [0, 10]}, new_cards()[1:])

    host.cards = new_cards()
    (finding,) = host.findings()
    assert (finding["status"], finding["subject"], plan.remedy([finding])["roles"]) == ("fail", "ionic_0:1", ["fabric"])
    assert classes.main(host.root, json.loads((host.root / PLAN).read_text())) == 0
    assert host.cards == configured


def test_removal_restores_the_settings_from_before_the_first_run(node):
    host = node(**LOSSLESS)
    host.role(SITE)
    assert host.cards[0]["dcqcn"] == {"ai-rate": 5, "cnp-dscp": 48}
    assert host.role({**SITE, "dscp": 10, "priority": 0})[0]["NCCL_IB_TC"] == "40"
    assert (host.cards[0]["pfc"], host.cards[0]["marks"][26], host.statuses()) == ([0], 1, ["pass"])
    host.take_back()
    assert host.cards == new_cards(**LOSSLESS)
    assert list(host.root.rglob("*fabric-qos*")) == []


def test_a_port_that_leaves_the_fabric_gets_its_old_settings_back(node):
    host = node(**LOSSLESS)
    host.role(SITE)
    host.role(SITE, env={"NCCL_IB_HCA": "=ionic_1"})
    assert [card["marks"][26] for card in host.cards[:2]] == [0, 3]
    assert list(json.loads((host.root / PLAN).read_text())["ports"]) == ["ionic_1:1"]


def test_congestion_control_can_be_left_alone(node):
    host = node()
    host.role({**SITE, "congestion_control": False})
    assert (host.cards[0]["dcqcn"], host.statuses()) == (None, ["pass", "warn"])


@pytest.mark.parametrize("login", ["rdma0", "other"])
def test_the_card_that_carries_the_login_is_left_alone(node, login):
    host = node(ports=2)
    (host.root / "sys/class/net/other").mkdir()
    function = (host.root / "sys/class/infiniband/ionic_0/device").resolve().with_name("0000:99:00.0")
    (host.root / "sys/class/net/other/device").symlink_to(function)
    host.login = {login}
    assert "ionic_0:1 alone: the login" in host.role(SITE)[1].warnings[0]
    assert (host.cards[0], host.cards[1]["pfc"]) == (new_cards()[0], [3])
    assert "--classification-type" not in (host.root / PLAN).read_text()  # it acts on every card
    assert "has left this one alone" in host.findings()[0]["fix"]


@pytest.mark.parametrize(
    ("faults", "settings", "words"),
    [(["gpu_busy"], {}, "only on an idle node"), ([], {"classification": "PCP"}, "only for all cards")],
)
def test_a_refusal_changes_nothing(node, faults, settings, words):
    host = node(*faults, **settings)
    with pytest.raises(InputError, match=words):
        host.role(SITE)
    assert (host.cards, list(host.root.rglob("fabric*"))) == (new_cards(**settings), [])


def test_a_busy_node_that_needs_no_change_is_not_refused(node):
    right = {"dscp": 24, "priority": 3, "cnp_dscp": 46, "cnp_priority": 6, "share": 99}
    assert node("gpu_busy", **LOSSLESS).role(right)[0]["NCCL_IB_TC"] == "96"


def test_a_port_that_ignores_the_settings_stops_the_run(node):
    host = node(ports=2)
    host.alter(0, deaf=True)
    with pytest.raises(InputError, match=r"ionic_0:1 was not set\. It accepted the commands"):
        host.role(SITE)
    assert (host.cards[1], (host.root / PLAN).exists()) == (new_cards()[1], False)


def test_at_boot_a_lost_adapter_does_not_stop_the_others(node, monkeypatch):
    host = node()
    monkeypatch.setattr(classes, "DEVICE_WAIT_S", 0)
    ports = {"lost:1": [], "ionic_0:1": [{"run": ["false"]}], "ionic_1:1": [{"folder": "etc", "write": [["x", "1"]]}]}
    assert [line.split()[0] for line in classes.main(host.root, {"ports": ports}).splitlines()] == [
        "lost:1:",
        "ionic_0:1:",
    ]
    assert (host.root / "etc/x").read_text() == "1\n"


def test_another_root_is_refused(node):
    with pytest.raises(InputError, match="Leave rocm_root at /"):
        converge.converge(Changes(False), str(node().root), "present", qos=SITE)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"fabric_qos": {"dscp": 26}}, "lacks priority"),
        ({"fabric_qos": {**SITE, "dscp": 104}}, "a quarter of a traffic class"),
        ({"fabric_qos": {**SITE, "priority": True}}, "whole number"),
        ({"fabric_qos": {**SITE, "prio": 3}}, "unknown key 'prio'"),
        ({"fabric_qos": {**SITE, "cnp_priority": 3}}, "the same priority"),
        ({"fabric_qos": {**SITE, "congestion_control": "maybe"}}, "true or false"),
        ({"fabric_qos": SITE, "fabric_env": {"NCCL_IB_TC": 96}}, "is the class 104"),
        ({"rocm_expect": {"roce": "yes"}}, "lossy or lossless"),
    ],
)
def test_bad_settings_are_refused(variables, words):
    with pytest.raises(InputError, match=words):
        load(["fabric"], variables, lambda value: value)
