"""diagnose on what the adapters' tools print."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import qos_nicctl
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.text import diagnose_blocks
from hypothesis import given
from hypothesis import strategies as st

from tests.support import nicctl_stand_in
from tests.support.captures import capture
from tests.support.roce import LOSSLESS, new_cards

PFC = "pfc-cap 8 macsec-bypass off delay 0\nprio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off\n"
APP = "dscp-prio AF31:3 CS6:7\n"
MLNX = "Priority trust state: dscp\ndscp2prio mapping:\n\tprio:0 dscp:07,00,\n\tprio:3 dscp:26,24,\n"
MLNX += "\tenabled     0   0   0   1   0   0   0   0   \n"
NICCLI = (
    "  PFC enabled: 3\n APP#0:\n  Priority: 7\n  Sel: 5\n  DSCP: 48\n APP#1:\n  Priority: 3\n  Sel: 5\n  DSCP: 26\n"
)
DCQCN = "NIC : 1 (0000:06:00.0)\nROCE device : ionic_0\n  DCQCN profile id : 1\n  Status : {}\n"


def diagnosed(text, **expect):
    result = diagnose_blocks([text], expect)
    return result["kinds"], [
        (each["status"], each["summary"]) for each in result["findings"] if each["check"] == "rdma.qos"
    ]


def sample(name):
    return capture(f"nicctl/qos-{name}.txt").read_text()


def test_the_published_nicctl_samples_are_judged():
    good, bad = sample("lossless"), sample("not-set-up")
    kinds, ((status, summary),) = diagnosed(good)
    assert (kinds, status) == (["nicctl"], "pass")
    assert "Jobs need NCCL_IB_TC=96 and NCCL_IB_FIFO_TC=184" in summary
    assert (diagnosed(bad)[1][0][0], diagnosed(bad, roce="LOSSY")[1][0][0]) == ("warn", "pass")
    assert diagnosed(f"{good}\n{bad}")[1] == [
        ("fail", "0000:06:00.0 has no flow control; 0000:f6:00.0 has flow control on priority 3 for DSCP 24.")
    ]
    assert diagnosed(f"{good}\nNCCL INFO NCCL_IB_TC set by environment to 104.")[1][0][0] == "fail"
    assert diagnosed(good.partition("PFC :")[0])[1] == [("unknown", "The classes of 0000:f6:00.0 are cut off.")]


@pytest.mark.parametrize(("name", "settings"), [("lossless", LOSSLESS), ("not-set-up", {})])
def test_the_stand_in_prints_what_the_samples_have(name, settings):
    printed = "\n".join(nicctl_stand_in.show_qos(new_cards(**settings)[0]))
    assert printed.partition("Classification")[2].split() == sample(name).partition("Classification")[2].split()


@pytest.mark.parametrize(
    ("text", "kind", "status", "words"),
    [
        (PFC + APP, "dcb", "pass", "Jobs need NCCL_IB_TC=104"),
        (f"{PFC}{APP}NCCL_IB_TC=96\n", "dcb", "fail", "priority 0, which drops"),
        (PFC + APP + PFC.replace("3:on", "3:off") + APP, "dcb", "fail", "port 2 has no flow control"),
        (PFC + PFC + APP, "dcb", "unknown", "does not show"),
        (MLNX, "mlnx_qos", "pass", "for DSCP 24, 26"),
        (f"{MLNX}export NCCL_IB_TC=0\n", "mlnx_qos", "fail", "NCCL_IB_TC=0"),
        (NICCLI, "niccli", "pass", "NCCL_IB_TC=104"),
        (DCQCN.format("Disabled"), "nicctl", "warn", "off on ionic_0"),
        (DCQCN.format("Enabled"), "nicctl", "unknown", "does not show flow control"),
    ],
)
def test_each_tools_output_is_recognised_and_judged(text, kind, status, words):
    kinds, (finding,) = diagnosed(text)
    assert (kinds, finding[0], words in finding[1]) == ([kind], status, True)


def test_only_the_first_dcqcn_profile_counts():
    text = DCQCN.format("Enabled") + "DSCP value used for CNP : 46\nDCQCN profile id : 2\nStatus : Disabled\n"
    assert qos_nicctl.cards(text.splitlines())["0000:06:00.0"].dcqcn == {"ionic_0": {"--cnp-dscp": "46"}}


LINES = [PFC, APP, *MLNX.split("\n"), *NICCLI.split("\n"), *DCQCN.format("Enabled").split("\n")]
LINES += "\n".join(nicctl_stand_in.show_qos(new_cards(**LOSSLESS)[0])).split("\n")


@given(st.lists(st.sampled_from(LINES), max_size=30))
def test_any_mix_of_the_tools_lines_gives_findings(lines):
    assert diagnose_blocks(["\n".join(["text", *lines])], {})["findings"]
