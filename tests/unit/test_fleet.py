"""Drift, counts and clocks across nodes."""

import copy

import pytest

from tests.support.fleet import blamed, report, statuses


def changed(result, change):
    result = copy.deepcopy(result)
    change(result["facts"])
    return result


def image(digest):
    entry = {"name": "rocm/pytorch:1", "pinned": None, "present": True, "id": digest}
    return lambda facts: facts.update(engine={"images": [entry]})


def qos(facts, ports=8, **changes):
    for port in facts["rdma_ports"][:ports]:
        port["qos"] = {"pfc": [3], "dscp": {"26": 3}, **changes}


DRIFTS = {
    "The driver is 6.14.14; 3 other nodes have 6.16.13.": lambda facts: facts["driver"].update(version="6.14.14"),
    "The ROCm version is 7.2.0; 3 other nodes have none.": lambda facts: facts["rocm"].update(version="7.2.0"),
    "The kernel is 6.5.0;": lambda facts: facts["host"].update(kernel="6.5.0"),
    "The GPU firmware is mec 150": lambda facts: facts["gpus"][2]["firmware"].update(mec=150),
    "The VBIOS is 113-A and": lambda facts: facts["gpus"][0].update(vbios="113-A"),
    "The partition mode is CPX/NPS1 and": lambda facts: facts["gpus"][0].update(compute_partition="CPX"),
    "The RDMA adapter firmware is": lambda facts: facts["rdma_ports"][0].update(firmware="28.39.1002"),
    "The BIOS version of the GPU server is 2.1; 3 other": lambda facts: facts["host"].update(bios="2.1"),
    "The node has 2.8 TiB of memory, and similar nodes have 3 TiB": lambda facts: facts["host"].update(
        memory_bytes=2848 << 30
    ),
    "The priority flow control is off and on for priority 3;": lambda facts: qos(facts, 1, pfc=[]),
    "The DSCP map is 26:4; 3 other nodes have 26:3.": lambda facts: qos(facts, dscp={"26": 4}),
    "The image rocm/pytorch:1 is bbb; 3 other nodes have aaa.": image("bbb"),
}


@pytest.mark.parametrize("words", DRIFTS)
def test_the_minority_is_blamed(checked, words):
    usual = changed(changed(checked(), image("aaa")), qos)
    made = report([usual, changed(usual, DRIFTS[words]), usual, usual])
    assert statuses(made, "fleet.drift") == {"n2": ["warn"]}
    assert blamed(made, "fleet.drift")["n2"][0]["summary"].startswith(words)


@pytest.mark.parametrize(
    ("usual", "odd", "command"),
    [
        ((), ("driver_inbox",), "amdgpu_driver -e amdgpu_driver_version=30.30"),
        (("driver_inbox",), (), "amdgpu_driver -e amdgpu_driver_source=distribution"),
        (("rocm_7",), (), "rocm_sdk -e rocm_sdk_version=7.2.0"),
        ((), ("one_partitioned",), "gpu_partition -e gpu_partition_compute=SPX"),
        (
            (),
            ("one_nps4",),
            "gpu_partition -e gpu_partition_compute=SPX -e gpu_partition_memory=NPS1 "
            "-e gpu_partition_allow_reload=true",
        ),
    ],
)
def test_the_fix_leads_to_what_the_majority_has(checked, usual, odd, command):
    (finding,) = blamed(report([checked(*usual), checked(*odd), checked(*usual)]), "fleet.drift")["n2"]
    assert finding["fix"] == f"ansible-playbook site.yml -i cluster -l n2 -t {command}"


def test_the_fix_never_suggests_a_known_bad_driver_release(checked):
    bad = changed(checked(), lambda facts: facts["driver"].update(version="6.16.6"))
    (finding,) = blamed(report([bad, checked(), bad]), "fleet.drift")["n2"]
    assert finding["fix"].startswith("Give all one amdgpu_driver_version")


def test_identical_nodes_pass_and_different_models_are_not_compared(checked):
    made = report([checked(), checked(), checked("driver_old", profile="mi300x_single"), checked(profile="radeon")])
    assert made["verdict"] == "pass"
    compared = [name for name, host in made["hosts"].items() if "fleet.drift" in {f["check"] for f in host["findings"]}]
    assert compared == ["n1", "n2"]


def test_a_tie_blames_nobody_and_shows_both_sides(checked):
    made = report([checked(), checked(), checked("driver_inbox"), checked("driver_inbox")])
    summaries = {findings[0]["summary"] for findings in blamed(made, "fleet.drift").values()}
    assert summaries == {
        "The driver differs, and no side is the majority: 6.16.13 on n[1-2] and the kernel's own on n[3-4]."
    }
    assert [(host["verdict"], host["fit"]) for host in made["hosts"].values()] == [("warn", True)] * 4


def test_the_fleet_names_a_gpu_that_left_the_bus(checked):
    made = report([checked(), checked("gpu_off_bus"), checked()])
    (finding,) = blamed(made, "gpu.count")["n2"]
    assert (finding["status"], finding["subject"], finding["observed"]) == ("fail", "0000:f5:00.0", 7)
    assert [host["fit"] for host in made["hosts"].values()] == [True, False, True]


def test_with_a_stated_count_one_complete_node_is_enough_to_name_the_missing_gpu(checked):
    made = report([checked(gpus=8), checked("gpu_off_bus", gpus=8)], rocm_expect={"gpus": 8})
    assert "0000:f5:00.0" in [finding["subject"] for finding in blamed(made, "gpu.count")["n2"]]
    assert blamed(made, "fleet.drift") == {}


def test_a_node_with_fewer_ports_fails(checked):
    assert statuses(report([checked(), checked(), checked("port_gone")]), "rdma.ports") == {"n3": ["fail"]}


@pytest.mark.parametrize(
    ("offsets", "skewed"),
    [
        ([(-0.2, 0.3), (-0.1, 0.4), (59.8, 60.3)], ["n3"]),
        ([(-0.2, 0.3), (-61, -60)], ["n2"]),
        ([(-0.2, 0.3), (-0.5, 45), (-30, 0.1)], []),  # Ansible was slow to start one module and to collect another
        ([(299, 301), (299, 301), (299, 301), (299, 301)], []),  # only the controller is wrong
        ([(299, 301), (299, 301)], []),
        ([(299, 301), (299, 301), (-1, 1)], ["n3"]),
    ],
)
def test_a_clock_that_differs_from_the_other_nodes_is_reported(checked, offsets, skewed):
    made = report([{**checked(), "clock_offset_s": offset} for offset in offsets])
    assert list(blamed(made, "fleet.clock")) == skewed


def test_a_small_memory_difference_and_another_server_models_bios_are_no_drift(checked):
    other = changed(checked(), lambda facts: facts["host"].update(product="other", bios="9", memory_bytes=3020 << 30))
    assert statuses(report([checked(), checked(), other]), "fleet.drift") == {}
