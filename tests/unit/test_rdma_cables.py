"""Bad optics and bit error rates, from stand-ins for the tools."""

import json
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rdma import cables
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rdma.examine import examine
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import cables as formats
from ansible_collections.gpuops.rocm.plugins.module_utils._runner import result
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.request import new_test

from tests.support import cable_tools

BDF, BAD_SIGNAL = "0000:06:00.0", "Bad signal integrity"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(cables.shutil, "which", lambda name, **_: str(tmp_path / name) * (tmp_path / name).exists())
    monkeypatch.setattr(cables, "_wired", lambda port: port["interface"])
    monkeypatch.setattr(cables, "WATCH_S", 0.01)

    def call(driver, tools, differences, user=0, skip=()):
        monkeypatch.setattr(cables.os, "geteuid", lambda: user)
        (tmp_path / "cables.json").write_text(json.dumps(differences))
        for tool in tools.split():
            (tmp_path / tool).symlink_to(Path(cable_tools.__file__))
        port = {"device": "a", "port": 1, "driver": driver, "interface": "rdma0", "pcie": {"bdf": BDF}}
        port.update(fabric=True, state="ACTIVE", rate_gbit_s=400)
        return examine({"rdma_ports": [port]}, None, None, ["rdma.gpu_direct", *skip])

    return call


@pytest.mark.parametrize(
    ("cable", "status", "words"),
    [
        ({}, "pass", "(serial MT1) has a raw bit error rate of 3e-07"),
        ({"light": None, "raw": "15E-255"}, "pass", "MT1"),  # copper
        ({"advice": BAD_SIGNAL, "raw": "2E-8"}, "pass", "MT1"),
        (
            {"advice": BAD_SIGNAL},
            "warn",
            "bad signal integrity according to its adapter; a raw bit error rate of 3.0e-07",
        ),
        ({"advice": BAD_SIGNAL, "effective": "4E-10"}, "fail", "4.0e-10 after correction"),
        ({"effective": "4E-10"}, "warn", "4.0e-10 after correction"),
        ({"raw": "8E-5"}, "warn", "over 1e-05"),
        ({"light": "1.2,0.9,-11.5,1"}, "warn", "receive power of -11.5 dBm on lane 3, outside -8.4 to 6"),
    ],
)
def test_a_cable_is_judged_by_mlxlinks_readings(run, cable, status, words):
    (finding,) = run("mlx5_core", "mlxlink ethtool", {BDF: cable})["findings"]
    assert (finding["status"], finding["subject"], finding["observed"]) == (status, "a:1", "MT1")
    assert words in finding["summary"]


@pytest.mark.parametrize(
    ("cable", "status", "words"),
    [
        ({"corrected_bits": 10}, "pass", "(serial BC1) has a raw bit error rate"),  # old counts are not a fault
        ({"light": [1, 1, 1, 1, 0, 0, 0.0001, 0]}, "pass", "BC1"),
        ({"light": [1, 0.02, 1, 1]}, "warn", "-16.99 dBm on lane 2"),
        ({"heat": 81}, "warn", "a temperature of 81 C, outside -5 to 75"),
        ({"uncorrectable_blocks": 3}, "warn", "3 new blocks"),
        ({"corrected_bits": 10**10}, "warn", "over 1e-05"),
    ],
)
def test_a_cable_is_judged_by_ethtools_readings(run, cable, status, words):
    (finding,) = run("bnxt_en", "mlxlink ethtool", {"rdma0": cable})["findings"]
    assert (finding["status"], words in finding["summary"]) == (status, True)


@pytest.mark.parametrize(("lost", "status"), [(0, "pass"), (2, "warn")])
def test_nicctl_counters_are_matched_to_the_port_by_pci_address(run, lost, status):
    (finding,) = run("ionic", "nicctl ethtool", {"0000:16:00.0": {"lost": 9}, BDF: {"lost": lost}})["findings"]
    assert (finding["status"], finding["observed"]) == (status, "BC1")


@pytest.mark.parametrize(
    ("tools", "how"), [("", {}), ("mlxlink", {"user": 1000}), ("mlxlink", {"skip": ["rdma.errors"]})]
)
def test_an_unread_cable_gives_no_finding_and_its_port_counts_as_untested(run, tools, how):
    answer = run("mlx5_core", tools, {BDF: {"raw": "8E-5"}}, **how)
    assert (answer["findings"], parts(answer)) == ([], [])


def parts(answer):
    return result.completed(new_test("rdma", "RDMA", "rdma", {}), answer, {}, 0)["parts"]


def test_a_cable_that_was_read_can_close_its_ports_fault(run):
    assert parts(run("mlx5_core", "mlxlink", {})) == ["a:1"]


@pytest.mark.parametrize("text", ["", "-E- Failed to open device: x", "[]", '{"nic": [{"id": 1}]}', '{"nic": null}'])
def test_a_tools_error_or_empty_output_gives_no_reading(text):
    assert formats.mlxlink(text) == formats.ethtool_module(text) == formats.Cable()
    assert (formats.ethtool_corrections(text), formats.nicctl_corrections(text, text)) == ((None, None), {})
