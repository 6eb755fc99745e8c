"""The host's part of the native back end: reference results, the library search, and the choice of a back end."""

import os
import time
from unittest import mock

import numpy
import pytest
import torch
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import coordinator
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels import software
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program import choice, runner, workers
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.device import Device
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native import (
    api,
    collectives,
    exact,
    gpu,
    libraries,
    source,
    steps,
)
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.request import Request
from ansible_collections.gpuops.rocm.plugins.module_utils._system.packages import System

ALL = ("libamdhip64.so.7", "libhiprtc.so.7", "librocblas.so.5", "librccl.so.1")


@pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1100"])
def test_the_reference_product_and_encodings_agree_with_torch(arch):
    device = Device(0, "key", "name", arch, 192 << 30)
    problems = exact.problems(device, 5)
    for name, amplitude in exact.types(device).items():
        problem = problems[amplitude]
        a, b = (
            torch.frombuffer(bytearray(exact._encode(name, amplitude, each)), dtype=getattr(torch, name))
            .double()
            .view(problem.side, -1)
            for each in (problem.a, problem.b)
        )
        assert numpy.array_equal((a @ b.T).flatten(), problem.product)
        assert a.abs().max() == amplitude and all(problem.product)
        assert (a.abs() @ b.abs().T).max() < (1 << 23 if amplitude == exact.LARGE else 1 << 14)


@pytest.mark.parametrize(
    ("arch", "unit", "name"),
    [
        ("gfx942", 7 << 8 | 3 << 5 | 9, "XCD 7, SE 3, CU 9"),
        ("gfx90a", 6 << 5 | 13, "SE 6, CU 13"),
        ("gfx1100", 5 << 5 | 1 << 4 | 3, "SE 5, SA 1, WGP 3"),
        ("sm_90", 131, "SM 131"),
        ("gfx1250", 0, None),
    ],
)
def test_compute_units_are_named_as_their_vendor_names_them(arch, unit, name):
    assert source.unit_name(arch, unit) == name


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put empty libraries and Pythons on a node that has nothing else."""
    patterns = tuple(f"{tmp_path}{pattern}" for pattern in libraries.PREFIXES["rocm"])
    monkeypatch.setattr(libraries, "PREFIXES", {"rocm": patterns, "cuda": ()})
    monkeypatch.setattr(libraries, "_linker_folders", lambda: [f"{tmp_path}/usr/lib"])
    monkeypatch.setattr(libraries, "find", libraries.find.__wrapped__)
    for name in ("LD_LIBRARY_PATH", "ROCM_PATH", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin")
    monkeypatch.setenv("HOME", str(tmp_path))

    def put(folder, *names, text=""):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name in names:
            (tmp_path / folder / name).write_text(text)
            (tmp_path / folder / name).chmod(0o755)

    return put


def test_the_libraries_come_from_one_installation(install, tmp_path, monkeypatch):
    def found():
        return {path.removeprefix(str(tmp_path)) for path in libraries.find("rocm").values()}

    install("usr/lib", "libamdhip64.so.5", "librccl.so.1")
    assert found() == set()
    install("opt/rocm-6.4.3/lib", *ALL)
    install("opt/rocm-7.10.0/lib", ALL[0])
    install("opt/rocm-7.2.4/lib", *ALL)
    assert found() == {"/opt/rocm-7.10.0/lib/libamdhip64.so.7"}
    (tmp_path / "opt/rocm").symlink_to("rocm-7.2.4")
    assert found() == {f"/opt/rocm/lib/{name}" for name in ALL}
    monkeypatch.setenv("ROCM_PATH", f"{tmp_path}/opt/rocm-6.4.3")
    assert found() == {f"/opt/rocm-6.4.3/lib/{name}" for name in ALL}


def with_torch(install, tmp_path, folder, name, hip):
    """Install a real Python with a fake torch of this build. Importing that torch would fail."""
    site = f"sites/{folder}"
    install(f"{site}/torch", "__init__.py", text="raise ImportError")
    install(f"{site}/torch", "version.py", text=f"hip = {hip!r}")
    install(folder, name, text=f'#!/bin/sh\nPYTHONPATH={tmp_path}/{site} exec /usr/bin/python3 "$@"\n')


@pytest.mark.parametrize(
    ("rocm", "on_path", "workspace", "asked", "gpus", "chosen"),
    [
        (ALL, "7.2", "7.2", {}, 8, ("native", None)),
        (ALL, "7.2", "7.2", {"python": "/mine"}, 8, ("torch", "/mine")),
        (ALL, "7.2", "7.2", {"backend": "torch"}, 8, ("torch", None)),
        (ALL, "7.2", False, {"devices": ("cpu",)}, 0, ("torch", None)),
        ((), False, False, {"backend": "native"}, 8, ("native", None)),
        ((), "7.2", "7.2", {}, 8, ("torch", None)),
        ((), False, "7.2", {}, 8, ("torch", "workspace")),
        ((), None, "7.2", {}, 8, ("torch", "workspace")),  # None is a CPU build
        ((), None, False, {}, 8, ("torch", None)),
        (ALL[:2], "7.2", False, {}, 8, ("torch", None)),  # its wheel has the libraries that the host lacks
        (ALL[:2], None, False, {}, 8, ("native", None)),
        (ALL[:3], "7.2", False, {}, 8, ("torch", None)),
        (ALL[:3], "7.2", False, {}, 1, ("native", None)),
    ],
)
def test_auto_chooses_the_back_end_that_can_run_the_most_checks(
    install, tmp_path, rocm, on_path, workspace, asked, gpus, chosen
):
    install("opt/rocm/lib", *rocm)
    for folder, name, hip in (("bin", "python3", on_path), ("pytorch/a/venv/bin", "python", workspace)):
        if hip is not False:
            with_torch(install, tmp_path, folder, name, hip)
    settled = software.choose(Request(**asked), gpus)
    assert (settled.backend, "workspace" if "/pytorch/a/" in str(settled.python) else settled.python) == chosen


def test_a_candidate_image_is_preferred_to_the_hosts_runtime_only_if_it_has_torch(install):
    install("opt/rocm/lib", *ALL)
    with mock.patch.object(software, "_torch_build", lambda where: "rocm" if where.image == "corp/train:1" else ""):
        assert software.choose(Request(try_images=("corp/train:1",)), 8)[:2] == (None, "corp/train:1")
        assert software.choose(Request(try_images=("debian:12",)), 8).backend == "native"


@pytest.mark.parametrize(
    ("prefix", "system", "packages", "command"),
    [
        ("/opt/rocm-7.2.4", "ubuntu", ["rocm-core"], "sudo apt install rocm-hip-libraries"),
        ("/opt/rocm-7.2.4", "rhel", ["rocm-core7.2.4"], "sudo dnf install rocm-hip-libraries7.2.4"),
        ("/opt/rocm/core-10.0", "sles", [], "sudo zypper install amdrocm-rccl10.0"),
        ("/opt/rocm", "arch", [], "Install it with the system's package manager."),
        ("/usr", "debian", [], str(software.get_rocm())),
    ],
)
def test_a_missing_library_comes_with_the_command_that_fits_the_installation(prefix, system, packages, command):
    found = {part: f"{prefix}/lib/{name}" for part, name in zip(("runtime", "compiler", "blas"), ALL)}
    with (
        mock.patch.object(System, "here", lambda: System.parse(f"ID={system}")),
        mock.patch.object(software, "installed", lambda names: [name for name in names if name in packages]),
    ):
        ((name, fix),) = software.missing_libraries("rocm", found).values()
    assert (name, str(fix)) == ("librccl", command)


@pytest.mark.parametrize("needed", [True, False])
def test_rccl_is_loaded_before_the_runtime_starts(monkeypatch, needed):
    class StartedError(Exception):
        pass

    def loaded_before_start(function, *arguments):
        with mock.patch.object(api, "load") as load, pytest.raises(StartedError):
            load.return_value.call.side_effect = StartedError
            function(*arguments)
        return mock.call("rocm", "collectives") in load.call_args_list

    monkeypatch.setattr(steps, "problems", lambda *_: None)
    device = Device(0, "a", "name", "gfx942", 192 << 30)
    plan = {"amd_gpus": ["a", "b"], "busy": {}, "devices": [], "steps": ["all_reduce"] * needed}
    assert loaded_before_start(gpu.survey, plan) == needed
    assert loaded_before_start(steps.first_use, device, False, needed) == needed
    assert loaded_before_start(collectives._new_id, device)


def test_a_hung_all_reduce_is_retried_with_nccl_proto_simple_unless_already_set(monkeypatch):
    device, hung = Device(0, "a", "name", "gfx1201", 32 << 30), [{"trouble": "hung"}]
    assert choice.small_sizes(device.reduce_bytes) == (8, 1 << 20)
    monkeypatch.delenv("NCCL_PROTO", raising=False)
    assert runner._workarounds(device, hung) == [{"NCCL_PROTO": "Simple"}, {"NCCL_P2P_DISABLE": "1"}]
    monkeypatch.setenv("NCCL_PROTO", "SIMPLE")
    assert runner._workarounds(device, hung) == [{"NCCL_P2P_DISABLE": "1"}]


@pytest.mark.parametrize(
    ("tries", "kept"),
    [
        ([(48, 0)], (48, 0)),
        ([(5, 0), (48, 0)], (48, 0)),
        ([(6, 0), (5, 0)], (6, 0)),
        ([(5, 1)], (5, 1)),
        ([(6, 0), (5, 1)], (6, 1)),
    ],
)
def test_a_slow_copy_is_measured_again_and_no_wrong_word_is_lost(tries, kept):
    copy = mock.Mock(side_effect=[{"gb_s": gb_s, "wrong_words": wrong} for gb_s, wrong in tries])
    assert tuple(runner._timed_copy(30, copy).values()) == kept


def say_and_fail(text):
    os.write(1, text.encode())
    raise RuntimeError("unhandled system error. Try again.")


def outcomes(calls, limit, **options):
    deadline = time.monotonic() + 120
    started = [workers.Worker(deadline) for _each in calls]
    try:
        for worker, call in zip(started, calls):
            worker.start(*call)
        found = dict(workers.collect(started, limit, deadline, **options))
        return [found[worker] for worker in started]
    finally:
        workers.stop_all(started)


def test_a_slow_cold_start_is_no_hang_but_a_gpu_far_behind_the_others_is():
    calls = [(time.sleep, 0.5), (time.sleep, 600)]
    assert [each.get("trouble") for each in outcomes(calls, 0.1, starting=True)] == [None, "hung"]
    assert [each.get("trouble") for each in outcomes(calls[1:], 0.1)] == ["hung"]


def test_a_long_log_keeps_both_its_ends():
    [outcome] = outcomes([(say_and_fail, f"rocBLAS error: no kernels\n{'file ' * 400}\nthe end")], 60)
    assert "rocBLAS error: no kernels" in outcome["detail"] and outcome["detail"].endswith("the end")
    assert len(outcome["detail"]) < 600


def test_an_error_carries_the_workers_log():
    [outcome] = outcomes([(say_and_fail, "x NCCL INFO noise\nx NCCL WARN the cause")], 60)
    assert outcome["detail"] == "unhandled system error. Try again: NCCL WARN the cause"
    assert coordinator._brief(outcome["detail"]) == "unhandled system error NCCL WARN the cause"
