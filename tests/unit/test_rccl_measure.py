"""The logic of rccl_test, with the stand-in for the program and made-up facts."""

import json
import os

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rccl import locate
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rccl.measure import VISIBILITY, measure
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rccl_tests import parse_rccl_tests

from tests.support import rccl
from tests.support.captures import capture

SCRATCH = "HSA_NO_SCRATCH_RECLAIM"


def gpus(count=8, device_id="0x75a3", partitions=1):
    return [
        {"bdf": f"0000:{bus:02x}:00.0", "device_id": device_id, "partitions": [{}] * partitions, "holders": []}
        for bus in range(count)
    ]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns the result, with ``status`` and ``summary`` of its first finding, and the program's ``runs``."""
    rccl.install(tmp_path / "bin")
    monkeypatch.setattr(locate, "FOLDERS", ())
    for name in (*VISIBILITY, "NCCL_P2P_DISABLE", "NCCL_DEBUG", SCRATCH):
        monkeypatch.delenv(name, raising=False)
    defaults = {
        "binary": None, "prefix": str(tmp_path), "image": [], "engine": None, "collective": "all_reduce", "root": "/",
        "min_bytes": "8", "max_bytes": "8G", "factor": 2, "gpus": None, "timeout": 60, "expect": {},
    }  # fmt: skip

    def call(node=None, fault="", busbw=407, env=(), variables=(), **arguments):
        log = tmp_path / "log"
        log.write_text("")
        stand_in_env = {"STAND_IN_FAULT": fault, "STAND_IN_BUSBW": busbw, "STAND_IN_LOG": str(log), **dict(env)}
        facts = {"gpus": gpus() if node is None else node, "variables": dict(variables)}
        result = measure({**defaults, "env": stand_in_env, **arguments}, lambda: facts)
        return {**result, **result["findings"][0], "runs": [json.loads(line) for line in log.read_text().splitlines()]}

    return call


def test_a_healthy_node_passes_in_one_run(run):
    result = run()
    assert [each["argv"] for each in result["runs"]] == [["-b", "8", "-e", "8G", "-f", "2", "-g", "8"]]
    assert [(finding["check"], finding["status"]) for finding in result["findings"]] == [
        ("rccl.correct", "pass"),
        ("rccl.bandwidth", "pass"),
    ]
    assert result["verdict"] == "pass"
    assert result["measurements"] == {
        "collective": "all_reduce", "gpus": 8, "size_bytes": 2**33, "busbw_gb_s": 406.56, "image": None,
    }  # fmt: skip


def test_the_stand_in_prints_what_the_real_program_does(tmp_path):
    real = capture("rccl-tests/mi355x-all_reduce.txt").read_text()
    program = locate.Program(str(rccl.install(tmp_path) / "all_reduce_perf"))
    ours = program.run(["-b", "524288", "-e", "16G", "-f", "2", "-g", "8"], 60, {}).stdout
    fixed = [line for line in real.splitlines() if line[0] == "#" and "Rank" not in line and "Avg" not in line]
    assert set(fixed) <= set(ours.splitlines())
    assert {len(line) for line in real.splitlines() if "float" in line} == {
        len(line) for line in ours.splitlines() if "float" in line
    }
    assert parse_rccl_tests(ours)["rows"][-1]["in_place"]["busbw"] == pytest.approx(406.73, abs=0.1)


@pytest.mark.parametrize("collective", ["all_gather", "reduce_scatter", "alltoall"])
def test_other_collectives_are_checked_and_have_no_floor(run, tmp_path, collective):
    result = run(collective=collective, busbw=10, binary=f"{tmp_path}/bin/all_reduce_perf")
    assert (result["verdict"], len(result["findings"]), result["measurements"]["collective"]) == ("pass", 1, collective)
    assert run(collective=collective, fault="wrong")["verdict"] == "fail"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("wrong", "wrong values: 43,008 in all, the first at 1 MiB"),
        ("crash", "exited with status 3 after the row for 512 KiB: Test NCCL failure"),
        ("abort", "died (Killed) after the row for 512 KiB: Memory access fault"),
        ("cut", "left its table unfinished after the row for 512 KiB"),
    ],
)
def test_a_fault_fails_and_is_tried_without_peer_to_peer(run, fault, words):
    result = run(fault=fault)
    assert (result["verdict"], result["measurements"]) == ("fail", {})
    assert words in result["summary"]
    assert result["summary"].endswith("It fails with NCCL_P2P_DISABLE=1 too.")
    assert [each["env"].get("NCCL_P2P_DISABLE") for each in result["runs"]] == [None, "1"]


def test_the_summary_of_a_crash_quotes_rccls_error(run):
    assert "RCCL said: NCCL WARN Cuda failure 'unknown error'" in run(fault="crash")["summary"]


def test_only_old_firmware_gets_hsa_no_scratch_reclaim(run):
    old, new = ([{**gpu, "gfx": "gfx950", "firmware": {"mec": mec}} for gpu in gpus()] for mec in (23, 24))
    assert run(old, fault="scratch")["verdict"] == "pass"
    assert SCRATCH not in run(new)["runs"][0]["env"]


@pytest.mark.parametrize("where", ["env", "variables"])
def test_the_users_value_wins_and_rccls_refusal_does_not_blame_the_node(run, where):
    old = [{**gpu, "gfx": "gfx950", "firmware": {"mec": 23}} for gpu in gpus()]
    result = run(old, fault="scratch", **{where: {SCRATCH: "0"}})
    assert (result["verdict"], [each["env"][SCRATCH] for each in result["runs"]]) == ("unknown", ["0"])
    assert f"RCCL said: [FATAL ERROR]: {SCRATCH}=1 must be set" in result["summary"]
    assert result["fix"].startswith(f"Set {SCRATCH}: 1 in fabric_env")


def test_radeon_cards_that_work_only_without_peer_to_peer_fail_until_it_is_disabled(run):
    node = gpus(4, "0x7551")
    result = run(node, fault="p2p-crash")
    assert result["verdict"] == "fail"
    assert "With NCCL_P2P_DISABLE=1 it passes" in result["summary"]
    assert "rccl_tests_env" in result["fix"]
    assert run(node, fault="p2p-crash", env={"NCCL_P2P_DISABLE": True})["verdict"] == "pass"


@pytest.mark.slow
def test_a_hang_ends_at_the_deadline_and_leaves_no_process(run):
    result = run(fault="p2p-hang", timeout=3)
    assert result["verdict"] == "fail"
    assert "had not ended in 3 s" in result["summary"]
    assert not os.path.exists(f"/proc/{result['runs'][0]['pid']}")


@pytest.mark.parametrize(("figures", "verdict"), [("300,407", "pass"), ("300,300", "fail")])
def test_a_slow_run_is_repeated_before_it_fails(run, figures, verdict):
    result = run(busbw=figures)
    assert (result["verdict"], len(result["runs"])) == (verdict, 2)


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ({"node": gpus(4)}, "4"),
        ({"node": gpus(1)}, "1"),
        ({"node": gpus(4, partitions=2)}, "8"),
        ({"gpus": 2, "expect": {"all_reduce_gb_s": 350}}, "2"),
        ({"env": {"ROCR_VISIBLE_DEVICES": "2,3,4"}}, "3"),
    ],
)
def test_no_floor_applies_to_less_than_a_full_set_of_whole_gpus(run, arguments, count):
    result = run(busbw=50, **arguments)
    assert (result["verdict"], len(result["findings"]), result["runs"][0]["argv"][-1]) == ("pass", 1, count)


@pytest.mark.parametrize(
    ("arguments", "words", "runs"),
    [
        ({"prefix": "/nonexistent"}, "There is no all_reduce_perf on the host", 0),
        ({"binary": "/nonexistent"}, "no all_reduce_perf at /nonexistent", 0),
        ({"binary": "/bin/true"}, "printed no table", 0),
        ({"node": []}, "no AMD GPU", 0),
        ({"node": [{**gpus()[0], "holders": [{"pid": 7}]}]}, "a process is using 0000:00:00.0", 0),
        ({"root": "/host"}, "Nothing is run", 0),
        ({"fault": "no-library"}, "librccl.so.1", 1),
        ({"fault": "no-code"}, "no code for this GPU", 1),
    ],
)
def test_what_cannot_be_measured_is_unknown(run, arguments, words, runs):
    result = run(**arguments)
    assert (result["verdict"], result["status"], len(result["runs"])) == ("unknown", "unknown", runs)
    assert words in result["summary"]
    assert result["fix"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"max_bytes": "lots"}, "max_bytes is 'lots'"),
        ({"min_bytes": "0"}, "min_bytes is 0"),  # the program would never reach the next size
        ({"min_bytes": "16G"}, "up to max_bytes"),
        ({"factor": 1}, "factor is 1"),
        ({"gpus": 0}, "gpus is 0"),
        ({"env": {"A B": 1}}, "env has a bad entry"),
        ({"image": ["--rm"]}, "image is '--rm'"),
        ({"expect": {"all_reduce": 1}}, "all_reduce_gb_s"),
    ],
)
def test_bad_arguments_are_refused(run, arguments, words):
    with pytest.raises(InputError, match=words):
        run(**arguments)
