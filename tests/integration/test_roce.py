"""fabric_qos through the real dcb and ip, and as an operator runs it on a lab host."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.at_boot import classes
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.text import diagnose_blocks

from tests.lab import SETTINGS, Lab
from tests.lab.play import playbook, role
from tests.lab.system import install_packages
from tests.support import nicctl_stand_in, rocm_stand_in
from tests.support.dcb_driver import DGRAM, DSCP
from tests.support.roce import SITE, STANDARD, RoceNode, new_cards

ETHTOOL = """#!/bin/sh
case $1 in
-a) cat "$0.$2" 2>/dev/null || printf 'Autonegotiate:\\ton\\nRX:\\t\\ton\\nTX:\\t\\ton\\n' ;;
-A) [ "$3 $5" = "rx tx" ] && printf 'RX:\\t\\t%s\\nTX:\\t\\t%s\\n' "$4" "$6" > "$0.$2" ;;
esac
"""
CC = "sys/kernel/config/bnxt_re/bnxt_re0/ports/1/cc"
KNOBS = (
    "disable_prio_vlan_tx",
    "ecn_marking",
    "ecn_enable",
    "cc_mode",
    "roce_prio",
    "cnp_prio",
    "roce_dscp",
    "cnp_dscp",
)
ECN = "sys/class/net/rdma0/ecn"


@pytest.fixture
def node(tmp_path, monkeypatch):
    install_packages({"gcc": "gcc", "ip": "iproute2"})
    return lambda profile, **settings: RoceNode(tmp_path, monkeypatch, profile, ports=2, **settings)


def assert_set_reapplied_and_removed(roce, site, check):
    """Set the QoS, apply it again as at boot, and remove it. ``check`` is called while it is set."""
    first = copy.deepcopy(dict(roce.kernel))
    with roce.kernel.serving(roce.bin):
        roce.role(site, check_mode=True)
        assert roce.kernel == first
        assert roce.role(site)[0] == {"NCCL_IB_TC": str(4 * site["dscp"])}
        assert (roce.role(site)[1].actions, roce.role()[1].actions, roce.statuses()) == ([], [], ["pass"])
        configured = copy.deepcopy(dict(roce.kernel))
        roce.kernel.update(copy.deepcopy(first))
        assert roce.statuses() == ["fail", "fail"]
        assert classes.main(roce.root, json.loads((roce.root / "etc/gpuops/fabric-qos.json").read_text())) == 0
        assert (roce.kernel, roce.kernel["rdma2"]) == (configured, first["rdma2"])
        check(
            lambda words: (
                subprocess.run(f"dcb {words} show dev rdma0", shell=True, capture_output=True, text=True).stdout
            )
        )
        roce.take_back()
    assert roce.kernel == first


@pytest.mark.parametrize("has_cnp_queue", [0, 1])
def test_qos_is_set_and_removed_on_broadcom_thor(node, has_cnp_queue):
    roce = node("mi355x_bnxt", pfc=0b1000, apps={(DSCP, 3, 26), (DSCP, 7, 48), (DGRAM, 3, 4791)})
    roce.install("ethtool", ETHTOOL)
    roce.write("sys/kernel/debug/bnxt_re/bnxt_re0/info", f"\tfw_service_prof_type_sup : {has_cnp_queue}")
    for name in KNOBS:
        roce.write(f"{CC}/{name}", "0")

    def check(show):
        assert roce.kernel["rdma0"].apps == {(DSCP, 2, 24), (DSCP, 6, 48), (DGRAM, 2, 4791)}
        assert f"\nprio-tc 0:0 1:0 2:1 3:0 4:0 5:0 6:{2 * has_cnp_queue} 7:0" in show("ets")
        assert "\ntc-bw 0:10 1:90 2:0" in show("ets")
        written = [(roce.root / CC / name).read_text() for name in ("ecn_enable", "roce_dscp", "apply")]
        assert written == ["0x1\n", "0\n" if has_cnp_queue else "0x18\n", "0x1\n"]
        assert "off" in (roce.bin / "ethtool.rdma0").read_text()
        assert "Jobs need NCCL_IB_TC=96" in diagnose_blocks([show("pfc") + show("app")], {})["findings"][0]["summary"]

    assert_set_reapplied_and_removed(roce, {**SITE, "dscp": 24, "priority": 2}, check)
    assert ((roce.root / CC / "ecn_enable").read_text(), "off" in (roce.bin / "ethtool.rdma0").read_text()) == (
        "0x0\n",
        False,
    )


def test_qos_is_set_and_removed_on_connectx(node):
    roce = node("mi355x_roce")
    for name in ("roce_np/enable/3", "roce_rp/enable/3", "roce_np/cnp_dscp"):
        roce.write(f"{ECN}/{name}", 0)

    def check(show):
        assert (roce.kernel["rdma0"].pfc, roce.kernel["rdma0"].apps) == (0b1000, STANDARD)
        assert (roce.root / ECN / "roce_np/cnp_dscp").read_text() == "48\n"
        assert "for DSCP 24-31." in diagnose_blocks([show("pfc") + show("app")], {})["findings"][0]["summary"]

    assert_set_reapplied_and_removed(roce, SITE, check)


def test_a_drivers_refusal_is_reported(node):
    roce = node("mi355x_roce", has_agent=True)
    with roce.kernel.serving(roce.bin), pytest.raises(InputError, match=r"(?s)mlx5_0:1 was not set.*pfc set.*DCBX"):
        roce.role(SITE)


@pytest.mark.parametrize(
    ("connection", "expected"),
    [
        ("192.0.2.9 5 192.0.2.1 22", ["bridge", "rdma0"]),
        ("203.0.113.9 5 192.0.2.1 22", ["bridge", "front", "rdma0"]),  # the replies leave by `front`
        ("2001:db8::9 5 2001:db8::1 22", ["bridge", "rdma0"]),
        ("", ["front"]),
    ],
)
def test_the_interfaces_that_carry_the_ssh_session_are_found(connection, expected):
    """Nothing is sent in this network namespace. Only a parent process has SSH_CONNECTION, as under sudo."""
    program = (
        "import pathlib; from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.qos import login;"
        "print(*sorted(login.interfaces(pathlib.Path('/'))))"
    )
    script = """
        mount -t sysfs none /sys; ip link add bridge type bridge; ip link add rdma0 type veth peer front
        ip link set rdma0 master bridge; for name in lo bridge rdma0 front; do ip link set dev $name up; done
        ip address add 192.0.2.1/24 dev bridge; ip address add 2001:db8::1/64 dev bridge nodad
        ip address add 198.51.100.1/24 dev front; ip route add default via 198.51.100.2
        env -u SSH_CONNECTION "$0" -c "$1"; true"""
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONPATH": ":".join(sys.path), "SSH_CONNECTION": connection}
    argv = [
        "unshare",
        "--net",
        "--mount",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-ec",
        script,
        sys.executable,
        program,
    ]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.stdout.split() == expected, done.stderr


SET_UP = {**SETTINGS, "fabric_qos": SITE, "fabric_env": {"NCCL_IB_HCA": "=ionic_0,ionic_1"}}
CHECKED = {**SET_UP, "validate_skip": ["gpu.access", "container.*", "rdma.memlock"]}  # node.yml has not run


def cards(host):
    return json.loads(host.run("cat /usr/sbin/nicctl.json").stdout)


def reset_cards(host):
    host.write("/usr/sbin/nicctl.json", json.dumps(new_cards()), 0o600)


def pollara(lab, **options):
    host = lab.add("node01", profile="mi355x_ionic", **options)
    host.write("/usr/sbin/nicctl", Path(nicctl_stand_in.__file__).read_text(), 0o755)
    reset_cards(host)
    return host


def test_qos_on_a_pollara_node_is_set_reapplied_at_boot_and_removed():
    with Lab() as lab:
        host = pollara(lab)
        assert "+NCCL_IB_TC=104" in role("fabric", host, "--check", "--diff", **SET_UP).passed().output
        assert cards(host) == new_cards()
        playbook("playbooks/cluster.yml", [host], **SET_UP).passed()
        configured = cards(host)
        assert ([card["pfc"] for card in configured[:3]], configured[0]["marks"][26]) == ([[3], [3], []], 3)

        reset_cards(host)
        playbook("playbooks/validate.yml", [host], "--become", **CHECKED).refused("ionic_0:1 has lost", "-t fabric")
        host.run(host.run("sed -n s/^ExecStart=//p /etc/systemd/system/gpuops-fabric-qos.service").stdout)
        assert cards(host) == configured
        # A user cannot ask nicctl, so only root's run closes the fault.
        playbook("playbooks/validate.yml", [host], **CHECKED).refused("Only root can ask it", "has not passed since")
        playbook("playbooks/validate.yml", [host], "--become", **CHECKED).passed()

        role("fabric", host, fabric_state="absent").passed()
        assert [(card["pfc"], card["marks"], card["dcqcn"]) for card in cards(host)] == [([], [0] * 64, None)] * 8
        assert host.run("find /etc /usr/local /var/lib -name 'fabric*' -o -name 'gpuops-fabric*'").stdout == ""


@pytest.mark.release
def test_repair_restores_a_nodes_lost_qos_settings():
    with Lab() as lab:
        host = pollara(lab, mounts={rocm_stand_in.prefix(): "/opt/rocm"})
        settings = {
            **SET_UP,
            "repair_share": "100%",
            "validate_skip": [*CHECKED["validate_skip"], "rdma.gpu_direct", "rccl.*"],
        }
        role("fabric", host, **settings).passed()
        configured = cards(host)
        reset_cards(host)
        assert "run the role fabric" in playbook("playbooks/repair.yml", [host], "--become", **settings).passed().text
        assert cards(host) == configured
