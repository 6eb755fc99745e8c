"""The facts by which a provider finds a machine, a GPU or an adapter."""

import gzip
import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect

from tests.sim import files, write_node
from tests.sim.model import Device, Node, Port, instinct
from tests.support.ansible import CHECKOUT
from tests.support.captures import capture, unpack
from tests.unit.test_bundles import bundled, everything_in

DMI = "sys/class/dmi/id"


def facts_of(node, path):
    return gather(str(files.write(node, path)))


def test_a_node_names_its_machine_and_its_parts(checked):
    facts = checked()["facts"]
    assert (facts["host"]["vendor"], facts["host"]["serial"]) == ("Server maker", "SN00214296")
    assert [gpu["slot"] for gpu in facts["gpus"]] == [str(number) for number in range(21, 29)]
    port = facts["rdma_ports"][1]
    adapter = (port["pcie"]["bdf"], port["slot"], port["guid"], port["board_id"])
    assert adapter == ("0000:16:00.0", "32", "a088:c203:005b:0301", "MT_0000000838")


def test_a_card_with_its_own_switch_has_a_slot_and_a_virtual_machine_has_none(checked):
    assert [gpu["slot"] for gpu in checked(profile="radeon_pair")["facts"]["gpus"]] == ["1", "2"]
    facts = checked(profile="mi300x_virtual")["facts"]
    assert {part["slot"] for part in facts["gpus"] + facts["rdma_ports"]} == {None}


def test_the_slot_of_a_shared_switch_is_no_gpus_slot(tmp_path):
    node = instinct(0x74A1, 90402, 304, 192, count=1)
    bridge = node.gpus[0].pci.parent
    bridge.slot, bridge.files["label"], bridge.parent.slot = None, "Downstream Port", "1"
    assert facts_of(node, tmp_path)["gpus"][0]["slot"] is None


@pytest.mark.parametrize(("listed", "form"), [(True, "{}"), (False, "SLOT {}")], ids=["slots", "labels"])
def test_a_real_server_has_its_slots_on_the_bridges_above(tmp_path, listed, form):
    """Rebuilds the captured PCI tree. Its GPUs are not AMD's, so they are simulated as adapters."""
    above, node = {}, Node([])
    for block in gzip.decompress(capture("lspci/gpu-server-vvv.txt.gz").read_bytes()).decode().split("\n\n"):
        if not re.match(r"(15|16|17|19|1a|1b):", block):
            continue
        said = dict(re.findall(r"(?m)^\t(DeviceName|Physical Slot): (.*)", block))
        device = Device(f"0000:{block[:7]}", 0x15B3, 0x1021, parent=above.get(block[:2]), driver="mlx5_core")
        device.slot, device.files["label"] = said.get("Physical Slot") if listed else None, said.get("DeviceName")
        if bus := re.search(r"secondary=(\w+)", block):
            above[bus[1]] = device
        elif device.parent:
            node.ports.append(Port(f"mlx5_{len(node.ports)}", device))
    slots = [port["slot"] for port in facts_of(node, tmp_path)["rdma_ports"]]
    assert slots == [form.format(number) for number in (28, 38, 40, 40)]


def test_real_adapters_give_their_guid_and_board(tmp_path):
    ports = {port["device"]: port for port in gather(str(unpack("infiniband-mixed", tmp_path)))["rdma_ports"]}
    assert (ports["mlx5_0"]["guid"], ports["mlx4_0"]["guid"]) == ("0a7f:bc12:45ef:d23b", None)
    assert ports["mlx4_0"]["board_id"] == "SM_1141000001000"


@pytest.mark.parametrize(
    "shown", [None, "", "Default string", "To Be Filled By O.E.M.", "Not Specified", "N/A", "0123456789", "00000000"]
)
def test_a_placeholder_is_no_serial(tmp_path, shown):
    assert facts_of(Node([], files={files.SERIAL: shown}), tmp_path / "a")["host"]["serial"] is None
    node = Node([], files={files.SERIAL: shown, f"{DMI}/chassis_serial": "JKXQWRT"})
    assert facts_of(node, tmp_path / "b")["host"]["serial"] == "JKXQWRT"


def test_a_masked_bundle_has_no_serial_and_no_guid(tmp_path):
    root = write_node(tmp_path / "node")
    (root / DMI / "chassis_serial").write_text("SN00214296CHASSIS7\n")
    with (root / "var/log/kern.log").open("a") as log:
        log.write("[9.0] ipmi: SN00214296\n")
    path = bundled(root, tmp_path, mask=True)
    assert [word for word in ("00214296", "CHASSIS7", "a088", "005b") if word in everything_in(path)] == []
    assert inspect({"bundle": path})["facts"]["gpus"][0]["slot"] == "21"


def test_a_format_1_bundle_has_no_serial_vendor_or_slots():
    facts = inspect({"bundle": str(CHECKOUT / "tests/stored/bundles/format-1-simulated.tar.gz")})["facts"]
    assert {facts["host"]["serial"], facts["host"]["vendor"], *(gpu["slot"] for gpu in facts["gpus"])} == {None}
