"""The primus role's checkout, build and checks, with real git and bash, and a stand-in for the repository."""

import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.process import Result
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes, SetupError
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.primus import (
    bare_metal,
    checklist,
    checkout,
    images,
)
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.primus.checklist import Outputs
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.primus.checks import suite

from tests.support import primus
from tests.support.primus import upstream

GOOD = Result(0, "", "")


def gemm(*rates):
    head = upstream.GEMM_COLUMNS.split()
    rows = [[{"rank": str(rank), "tflops": rate}.get(name, "0") for name in head] for rank, rate in enumerate(rates)]
    return Result(0, "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows)), "")


HEALTHY = Outputs(3, "primus:1", None, GOOD, gemm("600.00", "610.00", "590.00"), GOOD, "/report")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, {}),
        ({"container": Result(2, "", "sh: cannot create /dev/kfd: Permission denied")}, {"container": "fail"}),
        ({"gemm": Result(1, "RuntimeError: HIP error", "")}, {"gemm": "fail"}),
        ({"gemm": Result(None, "", "")}, {"gemm": "fail"}),
        ({"gemm": gemm("600.00", "300.00", "590.00")}, {"gemm": "warn"}),
        ({"gemm": gemm("600.00", "nan", "590.00")}, {"gemm": "unknown"}),
        ({"gemm": Result(0, "[WARNING] gemm benchmark depends on torch", "")}, {"gemm": "unknown"}),
        ({"preflight": Result(2, "", "")}, {"preflight": "fail"}),
        ({"obstacle": "In use.", "gemm": None, "preflight": None}, {"gemm": "unknown", "preflight": "unknown"}),
        ({"obstacle": "No image.", "container": None}, {"container": "fail"}),
    ],
)
def test_each_check_fires_only_on_its_fault(change, expected):
    found = {finding["check"].partition(".")[2]: finding["status"] for finding in suite.run(HEALTHY._replace(**change))}
    assert found == {"container": "pass", "gemm": "pass", "preflight": "pass", **expected}


def test_a_log_level_of_error_is_not_quoted_as_the_failure():
    said = "[INFO] [Hooks] exported env from hook: AITER_LOG_LEVEL=ERROR\n[Primus:Preflight] FAIL: No GPUs detected\n"
    assert suite.run(HEALTHY._replace(preflight=Result(1, said, "")))[-1]["summary"].endswith("No GPUs detected")


def test_the_nodes_docker_image_variable_overrides_the_pinned_image_with_a_warning(monkeypatch):
    monkeypatch.setenv("DOCKER_IMAGE", "own/primus:1")
    names, warning = images.on_node(["rocm/primus:v26.4"])
    assert (names, "in place of the pinned rocm/primus:v26.4" in warning) == (["own/primus:1"], True)
    assert images.on_node(["own/primus:1"]) == (["own/primus:1"], None)


@pytest.fixture
def ensure(tmp_path, monkeypatch):
    primus.bundles(tmp_path, tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(primus.write(tmp_path, {"config": primus.GIT_CONFIG}) / "config"))

    def call(ref, check_mode=False):
        changes = Changes(check_mode)
        checkout.ensure(changes, tmp_path / "Primus", str(tmp_path / "Primus.bundle"), ref)
        return changes.actions

    return call


@pytest.mark.slow
def test_a_checkout_is_atomic_and_never_loses_local_work(ensure, tmp_path):
    folder = tmp_path / "Primus"
    with pytest.raises(SetupError, match="no tag, branch or commit v99"):
        ensure("v99")
    assert ensure("v26.3.0", check_mode=True)
    assert not folder.exists()
    assert ensure("v26.3.0")
    (folder / "VERSION").write_text("mine")
    assert ensure("v26.3.0") == []
    with pytest.raises(SetupError, match="uncommitted edits, such as VERSION"):
        ensure("v26.4.0")
    primus.git(folder, "commit", "-qam", "Mine")
    with pytest.raises(SetupError, match="commits on no branch"):
        ensure("v26.4.0")
    primus.git(folder, "branch", "mine")
    assert ensure("v26.4.0")
    assert (folder / "VERSION").read_text() == "v26.4.0"
    (tmp_path / "Primus.bundle").unlink()
    assert ensure("v26.4.0") == []


def test_a_folder_that_is_not_a_git_checkout_is_refused(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(SetupError, match="is not a git checkout"):
        checkout.ensure(Changes(False), tmp_path, "/absent", "v26.4.0")


@pytest.mark.slow
def test_a_build_runs_once_for_each_commit_and_a_failed_one_says_why(tmp_path):
    folder, base = primus.write(tmp_path / "Primus"), primus.write(tmp_path / "env", {"break": ""})

    def build(commit):
        changes = Changes(False)
        assert bare_metal.ensure(changes, folder, commit, base, 120, True) is None
        return bool(changes.actions)

    with pytest.raises(SetupError, match="flash-attn install failed"):
        build("a")
    (base / "break").unlink()
    assert [build("a"), build("a"), build("b")] == [True, False, True]
    assert (base / "builds").read_text() == "built\n" * 3


@pytest.mark.slow
def test_a_build_survives_a_failing_env_sh_and_keeps_the_users_files(tmp_path, monkeypatch):
    theirs = ["env/root/.cache/model", "mine/Primus/work"]
    primus.write(tmp_path, dict.fromkeys([*theirs, "env/workspace/Primus/old"], ""))
    folder, base = primus.write(tmp_path / "Primus"), tmp_path / "env"
    plain = ["env", f"PRIMUS_BASE={base}", "MAX_JOBS=1", "bash", "tools/installation/setup.sh"]
    assert subprocess.run(plain, cwd=folder, timeout=60).returncode == 1
    monkeypatch.setenv("WORKSPACE_DIR", str(tmp_path / "mine"))
    assert bare_metal.ensure(Changes(False), folder, "a", base, 120, True) is None
    assert [(tmp_path / path).exists() for path in (*theirs, "env/workspace/Primus")] == [True, True, False]


@pytest.mark.parametrize(("place", "words"), [("env/workspace/Primus", "would delete"), ("old", "came in v26.4")])
def test_a_build_that_would_delete_the_checkout_or_has_no_script_is_refused(tmp_path, place, words):
    with pytest.raises(SetupError, match=words):
        bare_metal.ensure(Changes(False), tmp_path / place, "a", tmp_path / "env", 120, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("gpus", "timed"), [(1, False), (4, False), (8, True)])
def test_the_checklist_passes_with_any_number_of_gpus(tmp_path, monkeypatch, gpus, timed):
    monkeypatch.setattr(checklist.busy, "running", lambda: None)
    place = {"path": str(primus.write(tmp_path)), "env_dir": str(tmp_path), "gpu_model": "MI300X"}
    found = suite.run(checklist.run({**place, "gpus": gpus, "backend": "pytorch", "timeout": 60}))
    assert [finding["status"] for finding in found] == ["pass", "pass"]
    assert ("were left out" not in found[1]["summary"]) == timed
