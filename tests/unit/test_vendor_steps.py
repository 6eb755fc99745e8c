"""The guide's steps with the vendor's tools: stand-ins run as plain processes on simulated trees."""

import functools
import json
import os
import re
import signal
import tarfile
import threading
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.gpus import MODELS
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.vendor import steps, tools
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rvs import parse_rvs, read_log
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.text import clean_lines

from tests.sim import write_node
from tests.support import vendor
from tests.support.captures import field_case
from tests.support.processes import wait_for

GPU = [f"0000:{bus}:00.0" for bus in ("05", "15", "65", "75", "85", "95", "e5", "f5")]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    @functools.cache
    def make(profile):
        root = write_node(tmp_path_factory.mktemp(profile), profile)
        return root, gather(str(root))

    return make


@pytest.fixture
def run(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "PLACES", ())
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    def run(step_id, profile="mi300x", timeout_s=30, gpu=None, prepare=None, **faults):
        root, facts = tree(profile)
        monkeypatch.setenv("PATH", f"{vendor.lay(root, **faults)}:/usr/bin:/bin")
        if prepare:
            prepare(root / vendor.PREFIX)
        step = next(step for step in steps.for_model(facts["gpus"][0]["model"]) if step.id == step_id)
        facts = {"gpus": [{**each, **(gpu or {})} for each in facts["gpus"]]}
        result = steps.run(step._replace(timeout_s=timeout_s), facts, tmp_path)
        assert all((tmp_path / name).is_file() for name in result["logs"])
        assert all(each["check"] == f"accept.{step.tool}" and each["fix"] for each in result["findings"])
        return json.loads(json.dumps(result, allow_nan=False))

    return run


def statuses(result):
    return [(each["status"], each["subject"]) for each in result["findings"]]


def figures(result):
    return {each["name"]: (each["threshold"], each["passed"]) for each in result["figures"]}


def test_each_models_steps_are_well_formed_and_its_short_ones_take_under_half_an_hour():
    for model in MODELS:
        own = steps.for_model(model.name)
        assert bool(own) == (model.family == "instinct") or model.name == "MI450X"  # not yet in AMD's guide
        assert len({step.id for step in own}) == len(own)
        assert sum(step.expected_s for step in own if step.short) < 1800
        for step in own:
            assert re.fullmatch(r"[a-z0-9_]+", step.id)
            assert re.fullmatch(r"ROCm/[\w-]+@[0-9a-f]+:\S+", step.source)
            assert step.timeout_s > 2 * step.expected_s
    assert steps.for_model(None) == steps.for_model("H100") == []
    required = [step for step in steps.for_model("MI355X") if step.required]
    assert {step.tool for step in required} == {"agfhc"}
    assert 14 < sum(step.expected_s for step in required) / 3600 < 15


@pytest.mark.parametrize("release", ["new", "old"])
@pytest.mark.parametrize("step", steps.for_model("MI300X"), ids=lambda step: step.id)
def test_a_healthy_mi300x_passes(run, step, release):
    result = run(step.id, release=release)
    assert (result["status"], result["findings"]) == ("pass", [])
    assert re.match(r"1\.\d+", result["version"])
    assert {name: figures(result)[name] for name in step.floors} == {k: (v, True) for k, v in step.floors.items()}


@pytest.mark.parametrize("version", ["1.5.122", "1.6.75", "9.0.1"])
def test_an_action_that_only_lists_peers_is_judged_by_that_list(run, tmp_path, version):
    result = run("rvs_pbqt", rvs_version=version)
    assert (result["status"], result["version"]) == ("pass", version)
    log = (tmp_path / "rvs_pbqt.log").read_text()
    assert ("[action_7] Action failed" in log) == (version == "1.5.122")
    assert parse_rvs(log)["passed"]
    assert statuses(run("rvs_pbqt", rvs_version=version, no_peers=(1, 6))) == [("fail", GPU[1])]
    assert statuses(run("rvs_pbqt", rvs_version=version, missing_gpu=2)) == [("fail", GPU[2])]
    assert run("rvs_pbqt", rvs_version=version, failed_action=True)["summary"] == "RVS fails xgmi_d2d_bandwidth."


def test_a_failed_peer_listing_is_excused_only_if_it_is_complete_and_has_no_error(run, tmp_path):
    run("rvs_pbqt", rvs_version="1.5.122")
    log, failed = (tmp_path / "rvs_pbqt.log").read_text(), "RVS-ERROR [pbqt] [action_7]"
    assert not read_log(clean_lines(log), ["action_7"])["passed"]
    assert not parse_rvs(log.replace(failed, f"...\n{failed}"))["passed"]
    assert not parse_rvs(log.replace(failed, f"[ERROR ] [ 1.2 ] [action_7] internal error\n{failed}"))["passed"]
    assert not parse_rvs(log.replace("distance:15", "distance:-1", 1))["passed"]


def test_a_monitors_line_after_the_table_begins_no_action():
    log = parse_rvs(field_case("rvs-line-after-table.txt").read_text())
    assert (log["complete"], log["passed"], len(log["actions"])) == (True, True, 9)


def test_an_rvs_target_of_0_warns(run):
    result = run("rvs_level_4", "mi355x")
    assert (result["status"], result["summary"]) == ("warn", "RVS's target is 0 for gst-fp4, which any speed meets.")
    assert (figures(result)["gst-fp4"], figures(result)["gst-fp8"]) == ((None, None), (1215000, True))
    assert re.fullmatch(r"env LC_ALL=C.UTF-8 \S+/rvs -c \S+/MI355X/levels/rvs_level_4.conf", result["command"])


@pytest.mark.parametrize(
    ("step", "faults", "subjects", "words"),
    [
        ("rvs_gst", {"slow_gpu": 3}, [GPU[3]], "729,000 GFLOPS, where the target is 1,215,000, and 1 other action"),
        ("rvs_gst", {"slow_gpu": 3, "release": "old"}, [GPU[3], None], "fails RVS's action gst-fp8"),
        ("rvs_iet", {"slow_gpu": 7}, [GPU[7]], "power-stress with 375 W"),
        ("rvs_gst", {"failed_action": "gst-bf16"}, [None], "RVS fails gst-bf16."),
        ("rvs_peqt", {"failed_action": True}, [None], "RVS fails pcie_act_1."),
        ("rvs_gst", {"missing_gpu": 2}, [GPU[2]], "no result in RVS's gst-fp8 and gst-bf16"),
        ("rvs_gpup", {"missing_gpu": 2, "release": "old"}, [GPU[2]], "no result"),
        ("rvs_pebb", {"missing_gpu": 2}, [GPU[2]], "no result"),
        ("rvs_mem", {"missing_gpu": 2}, [None], "Not every GPU passes memory test 1, 2 and 11"),
        ("rvs_mem", {"bad_memory": 5}, [None], "Not every GPU passes memory test 2 of"),
        ("rvs_mem", {"slow_gpu": 5}, [None], "Memory bandwidth: 1,001.5 GB/s, below the minimum of 1,800"),
        ("rvs_pbqt", {"dead_path": (1, 6)}, [GPU[1]], f"nothing flows from {GPU[1]} to {GPU[6]}"),
        ("rvs_gst", {"cut_off": True}, [None], "ended with its output cut off"),
        ("transferbench_a2a", {"dead_path": (1, 6)}, [GPU[1]], f"nothing flows from {GPU[1]} to {GPU[6]}"),
        ("transferbench_p2p", {"dead_path": (4, 0)}, [GPU[4]], f"nothing flows from {GPU[4]} to {GPU[0]}"),
        ("transferbench_a2a", {"slow_path": (2, 3), "release": "old"}, [GPU[2]], "22.95 GB/s from"),
        ("transferbench_a2a", {"link_share": 0.7}, [None], "All-to-all average: 32.2 GB/s, below the minimum of 32.9"),
        ("transferbench_p2p", {"link_share": 0.9}, [None], "each way: 41.58 GB/s, below the minimum of 43.9"),
        ("transferbench_example", {"link_share": 0.97}, [GPU[0]], "Test 6"),
        ("transferbench_a2a", {"missing_gpu": 2}, [GPU[2]], "TransferBench has no result for it"),
        ("transferbench_p2p", {"cut_off": True}, [None], "cut off"),
        ("transferbench_example", {"cut_off": True}, [None], "cut off"),
    ],
)
def test_a_fault_fails_the_step_and_is_named(run, step, faults, subjects, words):
    result = run(step, **faults)
    assert (result["status"], statuses(result)) == ("fail", [("fail", subject) for subject in subjects])
    assert words in result["summary"]
    assert {each["blame"] for each in result["findings"]} == {"node"}


def test_a_dead_path_fails_even_if_the_average_passes(run):
    shown = figures(run("transferbench_a2a", dead_path=(1, 6)))
    assert (shown["All-to-all average"][1], shown["All to all, slowest path"][1]) == (True, False)


def test_a_slow_path_only_warns_in_rvs_and_is_no_fault_between_pcie_cards(run):
    assert statuses(run("rvs_pbqt", slow_path=(2, 3))) == [("warn", GPU[2])]
    assert run("rvs_pbqt", "mi210", slow_path=(2, 3))["status"] == "pass"


def test_other_gpu_models_get_their_own_floors_and_configs(run):
    assert figures(run("transferbench_a2a", "mi210"))["All-to-all from one GPU"] == (80, True)
    assert figures(run("transferbench_p2p", "mi210"))["Both ways within a NUMA node"] == (65, True)
    assert run("transferbench_p2p", "mi210", gpu={"numa_node": None})["status"] == "warn"
    assert figures(run("transferbench_a2a", "mi300a"))["All-to-all aggregate"] == (700, False)
    assert figures(run("transferbench_p2p", "mi300a", link_share=1.7))["Two-way average, both together"] == (155, True)
    assert run("rvs_iet", "mi300a")["command"].endswith("MI300A/iet_stress.conf")
    assert "/MI350P-600W/" in run("rvs_level_4", "mi350p")["command"]


def test_a_variable_that_hides_gpus_is_unset_for_the_tool(run, monkeypatch):
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "0,1")
    result = run("rvs_gst")
    assert (result["status"], result["command"][:27]) == ("pass", "env -u ROCR_VISIBLE_DEVICES")


def test_agfhc_is_judged_by_its_exit_status_and_its_folder_is_kept(run, tmp_path):
    result = run("agfhc_pcie_lvl2", "mi355x")
    assert (result["status"], result["version"]) == ("pass", "1.24.1")
    with tarfile.open(tmp_path / result["logs"][-1]) as archive:
        assert "agfhc_pcie_lvl2-results/results.json" in archive.getnames()
    assert run("agfhc_minihpl", "mi355x", agfhc_status=3)["summary"].startswith("AGFHC exited with 3.")
    assert run("agfhc_hbm_lvl5", "mi355x", agfhc_skips=4)["status"] == "warn"


def test_a_step_that_cannot_run_is_marked_not_run_and_keeps_its_command(run, monkeypatch):
    def not_run(words, *arguments, **options):
        result = run(*arguments, **options)
        assert (result["status"], statuses(result)) == ("not_run", [("unknown", None)])
        assert words in result["summary"]
        assert result["findings"][0]["blame"] == "setup"
        return result["command"]

    def unloadable(prefix):
        (prefix / "bin/rvs").write_text("#!/bin/sh\necho 'error while loading shared libraries' >&2; exit 127\n")

    def damaged(prefix):
        (prefix / "share/rocm-validation-suite/conf/mem.conf").write_text("")

    def for_other_gpus(prefix):
        said = (
            "echo TransferBench v1.62.00; [ $# = 0 ] || { echo '[ERROR] HIP Error: invalid resource handle'; exit 1; }"
        )
        (prefix / "bin/TransferBench").write_text(f"#!/bin/sh\n{said}\n")

    def absent(prefix):
        (prefix / "bin/TransferBench").unlink()

    assert not_run("not installed", "transferbench_a2a", prepare=absent).endswith(" TransferBench a2a")
    assert not_run("no config", "rvs_gst", "mi300a").endswith("MI300A/gst_single.conf")
    not_run("could not start: error while loading", "rvs_gst", prepare=unloadable)
    not_run("Invalid configuration file", "rvs_mem", prepare=damaged)
    not_run("partitioned (CPX)", "rvs_gst", gpu={"compute_partition": "CPX"})
    not_run("could start no kernel", "transferbench_a2a", prepare=for_other_gpus)
    not_run("needs 2 GPUs", "transferbench_p2p", "mi300x_single")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    not_run("needs root", "rvs_peqt")


def test_a_tool_is_taken_from_the_default_rocm_or_else_the_newest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tools, "PLACES", [place[1:] for place in tools.PLACES])
    monkeypatch.setenv("PATH", "/nowhere")
    for folder in ("opt/rocm-7.2.4", "opt/rocm-7.10.0", "opt/rocm/extras-7", "opt/rocm"):
        Path(folder, "bin").mkdir(parents=True)
        Path(folder, "bin/rvs").touch(0o755)
        assert tools.locate("rvs") == f"{folder}/bin/rvs"


def test_a_tool_that_hangs_fails_and_its_log_is_kept(run):
    result = run("transferbench_a2a", timeout_s=0.5, seconds=60)
    assert (result["status"], result["summary"]) == ("fail", "TransferBench did not end within 0.5 s.")
    assert "transferbench_a2a.log" in result["logs"]  # the fixture checks that the file exists


def test_sigterm_kills_the_tools_process_group_and_the_log_is_written_live(run, tmp_path):
    log = tmp_path / "rvs_gst.log"

    def with_child(prefix):
        (prefix / "bin/rvs").write_text('#!/bin/sh\n[ "$1" = -g ] && exit\nsleep 60 &\necho $!\nwait\n')

    def stop():
        wait_for(lambda: log.exists() and log.read_text().endswith("\n"), 20)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)

    def leave(_number, _frame):
        raise SystemExit(143)

    def ended():
        try:
            return ") Z" in Path(f"/proc/{int(log.read_text())}/stat").read_text()
        except OSError:
            return True

    before = signal.signal(signal.SIGTERM, leave)
    try:
        threading.Thread(target=stop).start()
        with pytest.raises(SystemExit):
            run("rvs_gst", prepare=with_child)
    finally:
        signal.signal(signal.SIGTERM, before)
    wait_for(ended, 10)
