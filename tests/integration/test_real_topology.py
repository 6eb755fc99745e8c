"""The real lldpd in namespaces, and the real ibnetdiscover on a simulated subnet."""

import pytest

from tests.support.fabric_tools import scene

HOSTILE = "<b>{{ 7*7 }}\x1b[2J$(id)"


def switch(name, chassis, *more):
    kind = ["configure system capabilities enabled bridge", "configure lldp portidsubtype ifname"]
    return [*kind, f"configure system hostname '{name}'", f"configure system chassisid {chassis}", *more]


def speaker(capability):
    return ["configure system hostname node02", f"configure system capabilities enabled {capability}"]


@pytest.fixture(scope="module")
def lldp():
    neighbours = {
        "one": (switch("sonic", "A"), {"rdma0": "swp1", "left": "swp2", "shared1": "swp3", "eth0": "swp4"}),
        "two": (switch("sonic", "B"), {"rdma1": "swp1", "right": "swp2"}),
        "odd": (switch(HOSTILE, "C"), {"rdma2": "swp9"}),
        "terse": (switch("terse", "D", "unconfigure lldp capabilities-advertisements"), {"rdma3": "swp5"}),
        "host": (speaker("station"), {"rdma4": "eth4"}),
        "firmware": (
            ["configure system hostname nic", "unconfigure lldp capabilities-advertisements"],
            {"rdma5": "fw"},
        ),
        "docker": (speaker("bridge,router"), {"shared2": "eth6"}),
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


def test_each_port_has_its_switch_and_no_host_or_firmware_passes_for_one(lldp):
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


def test_lldpds_group_may_ask_and_a_refusal_or_a_hang_is_no_fault_of_the_node(lldp):
    assert lldp["group"] == lldp["root"]
    assert lldp["user"] == lldp["hung"] == {"switches": {}, "stalled": []}
