"""A check whose evidence is gone is unknown, and binary evidence is read as the kernel wrote it."""

import re
import struct

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.checks.quick import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import describe
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import wanted_by
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe import dcb
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import take
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import gpu_metrics
from hypothesis import given
from hypothesis import strategies as st

from tests.sim import write_node
from tests.support.captures import unpack
from tests.support.nodes import check

# No verdict depends on these: they are informational, repeat another file, or may be empty on a healthy node.
DISPENSABLE = {
    *("bios_version", "fw_ver", "hca_type", "product_name", "serial_number", "vbios_version", "numa_node"),
    *("phys_state", "power1_input", "temp2_label", "osrelease", "power1_cap_default", "type", "uevent"),
    *("gpu_vram_bad_pages", "route", "address", "board_id", "node_guid", "product_serial", "sys_vendor"),
}


@pytest.mark.slow
def test_only_dispensable_files_can_be_emptied_unnoticed(tmp_path):
    write_node(tmp_path, "mi355x_roce")
    kinds = {}
    for question in take(str(tmp_path), lambda snapshot: describe(snapshot, wanted_by({}, suite.ids))).answers:
        if question.startswith(("text ", "binary ", "kernel_log ")):
            path = question.partition(" ")[2]
            kinds.setdefault(re.sub(r"\d+$", "N", path.rpartition("/")[2]), set()).add((tmp_path / path).resolve())
    unnoticed = set()
    for kind, paths in kinds.items():
        contents = {path: path.read_bytes() for path in paths}
        for path in paths:
            path.write_bytes(b"")
        unnoticed.update([kind] if check(tmp_path)["verdict"] == "pass" else [])
        for path, content in contents.items():
            path.write_bytes(content)
    assert unnoticed == DISPENSABLE


def test_real_gpu_metrics_give_their_layout_and_one_healthy_card_sets_the_heat_flag(tmp_path):
    unpack("radeon-drm-sysfs", tmp_path)
    found = {path.parts[-4]: gpu_metrics.parse(path.read_bytes()) for path in tmp_path.rglob("gpu_metrics")}
    assert {name: (each.layout, each.known, each.throttled_by_heat) for name, each in found.items()} == {
        "rx7600s": ("1.3", True, True),
        "rx7800xt": ("1.3", True, False),
        "rx9070": ("1.3", True, False),
        "phoenix": ("2.1", False, None),
        "strixpoint": ("3.0", False, None),
    }


@given(st.sampled_from([(120, 3), (3872, 8), (99, 8), (400, 9)]), st.binary(max_size=400))
def test_damaged_metrics_raise_nothing(header, rest):
    assert gpu_metrics.parse(struct.pack("<HBB", header[0], 1, header[1]) + rest).layout == f"1.{header[1]}"


def attribute(kind, data):
    return struct.pack("=HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def test_pfc_and_dscp_are_read_from_a_dcb_reply():
    apps = b"".join(attribute(1, struct.pack("=BBH", *app)) for app in [(5, 7, 48), (5, 3, 26), (3, 3, 4791)])
    ieee = attribute(1, bytes(59)) + attribute(2, bytes([8, 0b1000, *bytes(134)])) + attribute(3, apps)
    reply = dcb.request("rdma0") + attribute(dcb.DCB_ATTR_IEEE, ieee)
    assert dcb.parse(reply) == {"pfc": [3], "dscp": {"26": 3, "48": 7}, "roce": 3}


def test_the_running_kernel_has_no_flow_control_for_the_loopback():
    assert dcb.read("lo") is None
