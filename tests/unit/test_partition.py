"""gpu_partition on simulated trees. A whole memory change, with its reload, is in tests/integration/test_loop.py."""

import errno
import json
import runpy
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.at_boot import modes
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.partition import converge
from ansible_collections.gpuops.rocm.plugins.module_utils._system import busy as jobs
from ansible_collections.gpuops.rocm.plugins.module_utils._system import exporter
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load

from tests.sim import write_node

PLAN = "etc/gpuops/gpu-partition.json"


def partition(root, compute=None, memory=None, check_mode=False, state="present"):
    changes = Changes(check_mode)
    converge(changes, compute, memory, False, state, str(root))
    return changes


def current_modes(root):
    return {(modes.current(gpu, "compute"), modes.current(gpu, "memory")) for gpu in modes.gpus(root)}


def test_a_mode_is_set_once_and_again_at_boot(tmp_path):
    root, booted = (write_node(tmp_path / name, "mi300a") for name in ("node", "booted"))
    planned = partition(root, "CPX", check_mode=True).actions
    assert current_modes(root) == {("SPX", "NPS1")}
    assert partition(root, "CPX").actions == planned
    assert current_modes(root) == {("CPX", "NPS1")}
    assert partition(root, "CPX").actions == []
    program = runpy.run_path(str(root / "usr/local/lib/gpuops-rocm/gpu-partition.py"))
    assert program["main"](booted, json.loads((root / PLAN).read_text())) == 0
    assert current_modes(booted) == {("CPX", "NPS1")}
    partition(root, state="absent")
    assert not list((root / "etc").rglob("*partition*"))


@pytest.mark.parametrize(
    ("profile", "faults", "asked", "words"),
    [
        ("mi300x_single", [], ("TPX", None), "offers the compute modes SPX, DPX, QPX, CPX beside NPS1, and not TPX"),
        ("mi300x_single", [], ("CPX", "NPS2"), "offers the memory modes NPS1, NPS4, and not NPS2"),
        ("mi300x_single", [], ("SPX", "NPS4"), "fewer parts"),
        ("mi300x_single", [], ("CPX", "NPS4"), "gpu_partition_allow_reload=true"),
        ("mi300x_single", ["gpu_busy"], ("CPX", None), r"in use by python3 \(pid 4242"),
        ("radeon", [], ("CPX", None), r"No GPU here has partition modes \(found: RX 7900\)"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, profile, faults, asked, words):
    root = write_node(tmp_path, profile, faults)
    with pytest.raises(InputError, match=words):
        partition(root, *asked)
    assert current_modes(root) <= {("SPX", "NPS1")}
    assert not (root / PLAN).exists()


def test_requesting_the_current_mode_succeeds_on_a_busy_gpu_with_a_fixed_mode(tmp_path):
    root = write_node(tmp_path, "mi300x_single", ["gpu_busy"])
    (modes.gpus(root)[0] / "available_compute_partition").write_text("Not supported\n")
    partition(root, "SPX")
    with pytest.raises(InputError, match="offers no change"):
        partition(root, "CPX")


def test_without_a_driver_the_modes_are_saved_for_the_next_boot(tmp_path):
    root = write_node(tmp_path, "mi300a", ["driver_unloaded"])
    assert "at the next boot" in partition(root, "CPX").warnings[0]
    assert json.loads((root / PLAN).read_text()) == {"format": 1, "compute": "CPX", "memory": None, "gpus": 4}


def test_a_lost_gpu_fails_the_boot_unit_and_the_others_get_their_mode(tmp_path, monkeypatch):
    monkeypatch.setattr(modes, "DRIVER_WAIT_S", -1)
    root = write_node(tmp_path, "mi300x_single")
    assert "1 of 2 GPUs" in modes.main(root, {"compute": "DPX", "memory": None, "gpus": 2})
    assert current_modes(root) == {("DPX", "NPS1")}


def test_no_memory_mode_is_requested_of_a_driver_that_cannot_unload(tmp_path):
    root = write_node(tmp_path, "mi300x_single")
    (root / "sys/module/amdgpu/refcnt").write_text("2\n")
    with pytest.raises(modes.ModeError, match="it is in use"):
        modes.apply(root, {"compute": None, "memory": "NPS4"})
    assert current_modes(root) == {("SPX", "NPS1")}


def test_a_busy_error_from_the_driver_mentions_monitoring_programs(tmp_path, monkeypatch):
    def busy(_path, _text):
        raise OSError(errno.EBUSY, "Device or resource busy")

    root = write_node(tmp_path, "mi300x_single", ["monitor_running"])
    monkeypatch.setattr(Path, "write_text", busy)
    with pytest.raises(InputError, match="monitors too"):
        partition(root, "CPX")


def test_modes_are_normalised_and_must_agree_with_rocm_expect():
    assert load(["gpu_partition"], {"gpu_partition_compute": " cpx"}, lambda v: v)["gpu_partition_compute"] == "CPX"
    with pytest.raises(InputError, match="Use one of NPS1"):
        load(["gpu_partition"], {"gpu_partition_memory": 4}, lambda v: v)
    with pytest.raises(InputError, match="Make them the same"):
        load(
            ["gpu_partition"],
            {"gpu_partition_compute": "CPX", "rocm_expect": {"compute_partition": "SPX"}},
            lambda v: v,
        )


@pytest.mark.parametrize(
    ("title", "work"),
    [("slurmstepd: [77.batch]", "The Slurm job 77 is running."), ("/usr/sbin/slurmstepd\0infinity", None)],
)
def test_a_slurm_job_makes_the_node_busy_before_it_opens_a_gpu(tmp_path, title, work):
    root = write_node(tmp_path, "mi300x_single", ["monitor_running"])
    (root / "proc/4242/comm").write_text("slurmstepd\n")
    (root / "proc/4242/cmdline").write_text(title)
    assert jobs.running(str(root)) == work


def test_amds_exporter_does_not_count_as_a_job_if_the_caller_will_stop_it(tmp_path):
    root = write_node(tmp_path, "mi300x_single", ["gpu_busy"])
    assert "python3" in jobs.running(str(root), exporter.PROGRAMS)
    (root / "proc/4242/comm").write_text("gpuagent\n")
    assert jobs.running(str(root), exporter.PROGRAMS) is None
    assert "gpuagent" in jobs.running(str(root))


def test_the_wait_ends_with_the_job(tmp_path, monkeypatch):
    root = write_node(tmp_path, "mi300x_single", ["gpu_busy"])
    monkeypatch.setattr(jobs, "POLL_S", 0)
    assert "pid 4242" in jobs.wait(0, str(root))
    real = jobs.running

    def then_end(place):
        work = real(place)
        next(root.glob("sys/class/kfd/kfd/proc/4242/vram_*")).write_text("0\n")
        return work

    monkeypatch.setattr(jobs, "running", then_end)
    assert jobs.wait(600, str(root)) is None
