"""Real git and make, on a small repository of our own."""

import os
import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import perftest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import rails
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rdma import gpu_direct
from ansible_collections.gpuops.rocm.plugins.module_utils._system import packages, source
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.support import perftest_source, rccl


@pytest.fixture
def build(tmp_path, monkeypatch):
    tools = dict.fromkeys(("g++", "autoconf", "automake", "libtoolize", "ib_write_bw"), "#!/bin/sh\n")
    monkeypatch.setenv("PATH", f"{rccl.write_files(tmp_path / 'bin', tools)}:{os.environ['PATH']}")
    include = rccl.write_files(tmp_path / "include", dict.fromkeys(perftest_source.HEADERS, ""))
    monkeypatch.setattr(perftest, "INCLUDE", str(include))
    monkeypatch.setattr(rails, "usage", rails.usage.__wrapped__)
    for module in (perftest, gpu_direct):
        monkeypatch.setattr(module, "PREFIX", f"{tmp_path}/prefix")
    defaults = {
        "repository": str(perftest_source.write(tmp_path / "repository")),
        "ref": "good",
        "rocm_path": str(rccl.write_files(tmp_path / "rocm", perftest_source.ROCM)),
    }

    def call(check_mode=False, **arguments):
        perftest.converge(changes := Changes(check_mode), {**defaults, **arguments})
        return changes

    return call


def test_perftest_is_predicted_in_check_mode_built_once_found_and_removed(build, tmp_path):
    predicted = build(check_mode=True).actions
    assert (gpu_direct.find_program(), (tmp_path / "prefix").exists()) == (None, False)
    assert (build().actions, build().actions) == (predicted, []) != ([], [])
    assert gpu_direct.find_program() == f"{tmp_path}/prefix/bin/ib_write_bw"
    perftest.remove(Changes(False))
    assert not (tmp_path / "prefix").exists()


def test_perftest_is_rebuilt_for_another_rocm_or_when_it_is_missing(build, tmp_path):
    build()
    rccl.write_files(tmp_path / "rocm", {".info/version": "7.2.1\n"})
    assert build().actions
    (tmp_path / "prefix/bin/ib_write_bw").unlink()
    assert build().actions


def test_the_sites_perftest_is_used_when_ours_no_longer_starts(build, tmp_path):
    build()
    shutil.copy(tmp_path / "prefix/bin/ib_write_bw", tmp_path / "bin")
    rccl.write_files(tmp_path / "prefix", {"bin/ib_write_bw": "#!/bin/sh\nexit 127\n"})
    assert gpu_direct.find_program() == "ib_write_bw"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"ref": "broken"}, "configure: error: cannot include .* Choose a rdma_perftest_ref"),
        ({"ref": "no-rocm"}, "has no --use_rocm"),
        ({"ref": "v9"}, "no commit or tag v9. Correct rdma_perftest_ref"),
        ({"repository": "/none"}, "cannot be fetched .* rdma_perftest_build to false"),
        ({"rocm_path": "/none"}, "no /none/include/hip/hip_runtime_api.h"),
    ],
)
def test_a_failed_build_names_its_cause_and_keeps_the_last_one(build, tmp_path, arguments, words):
    build()
    with pytest.raises(InputError, match=words):
        build(**arguments)
    assert (build().actions, sorted(os.listdir(tmp_path / "prefix"))) == ([], ["bin", source.STAMP])


def test_check_mode_only_warns_before_rocm_is_installed(build):
    changes = build(check_mode=True, rocm_path="/none")
    assert (len(changes.actions), "Install ROCm" in changes.warnings[0]) == (1, True)


@pytest.mark.parametrize(
    ("system", "names"),
    [
        ("debian", "libibumad-dev, libibverbs-dev, librdmacm-dev, libpci-dev"),
        ("rhel", "rdma-core-devel, pciutils-devel"),
    ],
)
def test_missing_headers_are_installed_but_not_over_a_vendors_ofed(build, tmp_path, monkeypatch, system, names):
    monkeypatch.setattr(packages.System, "here", lambda: packages.System.parse(f"ID={system}"))
    monkeypatch.setattr(packages, "installed", lambda _names: [])
    shutil.rmtree(tmp_path / "include")
    assert build(check_mode=True).actions[0] == f"install {names}"
    rccl.write_files(tmp_path / "bin", {"ofed_info": ""})
    with pytest.raises(InputError, match="headers of this node's OFED"):
        build(check_mode=True)


def test_removal_keeps_a_folder_that_we_did_not_build(build, tmp_path):
    rccl.write_files(tmp_path / "prefix", {"notes": ""})
    perftest.remove(Changes(False))
    assert (tmp_path / "prefix/notes").exists()
