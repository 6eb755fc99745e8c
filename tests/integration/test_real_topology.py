"""The real lldpd in namespaces, and the real ibnetdiscover on a simulated subnet, and topology.conf in real Slurm."""

import json

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.ibnetdiscover import leaves
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import slurm_topology

from tests.lab import SETTINGS, Lab
from tests.lab.play import playbook
from tests.lab.slurm import CONTROLLER, NODE, Slurm
from tests.support import switches
from tests.support.fabric_tools import scene

HOSTILE = "<b>{{ 7*7 }}\x1b[2J$(id)"


def switch(name, chassis, *more):
    kind = ["configure system capabilities enabled bridge", "configure lldp portidsubtype ifname"]
    return [*kind, f"configure system hostname '{name}'", f"configure system chassisid {chassis}", *more]


def lldp_host(capability):
    return ["configure system hostname node02", f"configure system capabilities enabled {capability}"]


@pytest.fixture(scope="module")
def lldp():
    neighbours = {
        "one": (switch("sonic", "A"), {"rdma0": "swp1", "left": "swp2", "shared1": "swp3", "eth0": "swp4"}),
        "two": (switch("sonic", "B"), {"rdma1": "swp1", "right": "swp2"}),
        "odd": (switch(HOSTILE, "C"), {"rdma2": "swp9"}),
        "terse": (switch("terse", "D", "unconfigure lldp capabilities-advertisements"), {"rdma3": "swp5"}),
        "host": (lldp_host("station"), {"rdma4": "eth4"}),
        "firmware": (
            ["configure system hostname nic", "unconfigure lldp capabilities-advertisements"],
            {"rdma5": "fw"},
        ),
        "docker": (lldp_host("bridge,router"), {"shared2": "eth6"}),
    }
    commands = [
        # These stand for a VLAN and a bond, which not every kernel has. sysfs links them to their members alike.
        "link add link rdma1 name tagged up type macvlan",
        *("link add name bond up type bridge", "link set left master bond", "link set right master bond"),
        # A hub: it passes LLDP on, so that one port hears a switch and a host.
        *(
            "link add name hub up type bridge group_fwd_mask 0x4000",
            "link add name rdma6 up type veth peer name shared0",
        ),
        *(f"link set shared{number} up master hub" for number in range(3)),
    ]
    ports = {**{f"ionic_{number}": f"rdma{number}" for number in range(7)}, "ionic_1": "tagged", "mlx5_bond_0": "bond"}
    listed = {name: {"settings": settings, "cables": cables} for name, (settings, cables) in neighbours.items()}
    return scene("lldp", {"neighbours": listed, "commands": commands, "ports": ports, "heard": 13})


def test_each_port_has_its_switch_and_no_host_or_firmware_is_mistaken_for_one(lldp):
    found = lldp["root"]["switches"]
    assert {key: (each["id"], each["name"], each["port"]) for key, each in found.items() if "shared" not in key} == {
        "ionic_0:1": ("A", "sonic", "swp1"),
        "ionic_1:1": ("B", "sonic", "swp1"),
        "ionic_2:1": ("C", HOSTILE.replace("\x1b", " "), "swp9"),
        "ionic_3:1": ("D", "terse", "swp5"),
        "ionic_6:1": ("A", "sonic", "swp3"),
        "mlx5_bond_0:1": ("A", "sonic", "swp2"),
        "eth0": ("A", "sonic", "swp4"),
    }
    assert found["mlx5_bond_0:1"]["also"] == [{"id": "B", "name": "sonic", "port": "swp2", "uplinks": []}]


def test_lldpds_group_can_query_and_a_refusal_or_a_hang_is_not_a_node_fault(lldp):
    assert lldp["group"] == lldp["root"]
    assert lldp["user"] == lldp["hung"] == {"switches": {}, "stalled": []}


# The odd nodes share a leaf, and so do the even ones. Two cables of node1 go to the wrong leaf.
CABLING = [["a"] * 6 + ["b"] * 2, ["b"] * 8, ["a"] * 8, ["b"] * 8]
ODD_NAME = "MF0;{{ 7*7 }} <b> \\"


@pytest.fixture(scope="module")
def scans():
    return scene("infiniband", switches.ibsim_network(CABLING, name=lambda key: ODD_NAME if key == "a" else "Quantum"))


def test_ibnetdiscover_is_read_as_the_subnet_was_built(scans):
    found = {leaf["id"]: leaf for leaf in leaves(scans["ibsim0"][1])}
    assert {key: leaf["name"] for key, leaf in found.items()} == {
        f"{0x1000:#018x}": ODD_NAME,
        f"{0x1001:#018x}": "Quantum",
    }
    ports = [
        (f"{switches.guid(n, p).replace(':', '')}/1", leaf)
        for n, own in enumerate(CABLING, 1)
        for p, leaf in enumerate(own)
    ]
    for name, (_id, leaf) in zip("ab", sorted(found.items()), strict=True):
        keys = [key for key, own in ports if own == name]
        assert leaf["adapters"] == {key: str(number) for number, key in enumerate(keys, 1)}
        assert leaf["uplinks"] == [
            {"port": str(33 + n), "id": f"{0x1002 + n:#018x}", "switch": "Quantum"} for n in (0, 1)
        ]


def stand_in_for_ibnetdiscover(host, scan, log):
    """Lab hosts have no management device. The stand-in replays the real program's output, and only root may scan."""
    status, output, errors = scan
    host.write("/var/scan.out", output)
    host.write("/var/scan.err", errors)
    script = f'#!/bin/sh\necho "$(uname -n) $*" >> {log}\ncat /var/scan.out; cat /var/scan.err >&2; exit {status}\n'
    host.write("/usr/sbin/ibnetdiscover", script, 0o755)
    host.write("/dev/infiniband/umad0", "", 0o600)


def test_one_scan_serves_the_gate_and_slurm_keeps_a_job_under_one_leaf(scans, tmp_path):
    with Lab() as lab:
        nodes = [lab.add(f"node{number}", packages=NODE) for number in range(1, 5)]
        log = lab.shared / "scans"
        for number, node in enumerate(nodes, 1):
            for port in range(8):
                (node.node / f"sys/class/infiniband/mlx5_{port}/node_guid").write_text(switches.guid(number, port))
            if number < 4:
                stand_in_for_ibnetdiscover(node, scans["mlx5_9" if number == 1 else "ibsim0"], log)

        def gate(*flags):
            run = playbook("playbooks/validate.yml", nodes, "-f1", *flags, **SETTINGS, rocm_report_dir=tmp_path)
            return run, json.loads((tmp_path / "report.json").read_text())["hosts"]

        run, hosts = gate("--become")
        assert "ibnetdiscover failed on mlx5_0:1 of node1: " in run.text
        assert log.read_text() == "node1 -C mlx5_0 -P 1\nnode2 -C mlx5_0 -P 1\n"
        assert hosts["node1"]["facts"]["switches"]["mlx5_0:1"]["name"] == ODD_NAME
        own = [(name, f) for name, host in hosts.items() for f in host["findings"] if f["check"] == "fabric.cabling"]
        assert [(name, f["subject"]) for name, f in own if f["status"] != "pass"] == [
            ("node1", f"mlx5_{n}:1") for n in (6, 7)
        ]
        text = (tmp_path / "topology.conf").read_text()

        run, hosts = gate("-l", "node2")  # as a user, who may not scan
        assert (hosts["node2"]["facts"]["switches"], log.read_text().count("\n")) == ({}, 2)
        assert "ibnetdiscover" not in run.text and not (tmp_path / "topology.conf").exists()

        slurm = Slurm(lab.add("login", profile=None, packages=CONTROLLER), nodes, TopologyPlugin="topology/tree")
        for host in slurm.hosts:
            host.write("/etc/slurm/topology.conf", text)
        slurm.start()
        assert sorted(slurm.run("srun -N2 uname -n").stdout.split()) in (["node1", "node3"], ["node2", "node4"])
        assert len(slurm.run("srun -N4 uname -n").stdout.split()) == 4

        pods = {f"node{n}": {"facts": switches.facts([f"leaf{n}"], spines=[f"spine{n % 2}"])} for n in range(1, 5)}
        text = slurm_topology.files({"started": "today", "hosts": pods}, list(pods))["topology.conf"]
        slurm.controller.write("/etc/slurm/topology.conf", text)
        slurm.configure()
        assert "SwitchName=pod2 Level=1 LinkSpeed=1 Nodes=node[2,4]" in slurm.run("scontrol show topology").stdout
