"""Real git and make, on a small repository of our own and a stand-in for ROCm's tools."""

import json
import socket
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rccl import build, locate
from ansible_collections.gpuops.rocm.plugins.module_utils._system import source

from tests.support import rccl


@pytest.fixture
def ensure(tmp_path, monkeypatch):
    monkeypatch.setattr(locate, "FOLDERS", (f"{tmp_path}/vendor",))
    monkeypatch.setattr(build, "COMPILERS", (f"{tmp_path}/mpi/bin/mpicc",))
    defaults = {
        "repository": f"{tmp_path}/repository",
        "ref": rccl.commit(tmp_path / "repository", rccl.SOURCES, "v1"),
        "prefix": f"{tmp_path}/prefix",
        "rocm_path": str(rccl.write_files(tmp_path / "rocm", rccl.ROCM)),
        "make_variables": {},
        "mpi": "auto",
        "force": False,
        "timeout": 60,
    }
    rccl.commit(
        tmp_path / "repository", {"Makefile": "default:\n\t@echo 'common.cu:7: error: no' >&2; false\n"}, "broken"
    )

    def call(check_mode=False, gfx="gfx950", **arguments):
        return build.ensure({**defaults, **arguments}, check_mode, lambda: {"gpus": [{"gfx": gfx}] * 8})

    return call


def test_it_builds_the_pinned_commit_for_these_gpus_once(ensure, tmp_path):
    assert ensure(check_mode=True)["changed"]
    assert not (tmp_path / "prefix").exists()
    result = ensure()
    assert Path(result["binary"]).read_text().endswith("# built with --offload-arch=gfx950\n")
    assert sorted(path.name for path in (tmp_path / "prefix").iterdir()) == ["bin", source.STAMP]
    assert (result["changed"], ensure()["changed"]) == (True, False)
    assert locate.on_host("alltoall_perf", None, f"{tmp_path}/prefix").libraries == f"{tmp_path}/rocm/lib"


def test_it_builds_again_when_an_input_changes(ensure, tmp_path):
    ensure()
    assert ensure(check_mode=True, ref="v1")["changed"]
    assert ensure(check_mode=True, gfx="gfx942")["changed"]
    assert ensure(check_mode=True, make_variables={"MPI": 1})["changed"]
    rccl.write_files(tmp_path / "rocm", {".info/version": "7.2.0\n"})
    assert ensure(check_mode=True)["changed"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"ref": "broken"}, "common.cu:7: error: no"),
        ({"ref": "v9"}, "no commit or tag v9"),
        ({"repository": "/none"}, "cannot be fetched"),
    ],
)
def test_a_failed_build_names_its_cause_and_keeps_the_last_one(ensure, tmp_path, arguments, words):
    ensure()
    with pytest.raises(build.BuildError, match=words):
        ensure(**arguments)
    assert not ensure()["changed"]
    assert len(list((tmp_path / "prefix").iterdir())) == 2


@pytest.mark.parametrize(("missing", "words"), [("bin/amdclang++", "HIP compiler"), ("include/rccl/rccl.h", "headers")])
def test_a_host_that_cannot_build_is_left_alone(ensure, tmp_path, missing, words):
    (tmp_path / "rocm" / missing).unlink()
    result = ensure()
    assert (result["changed"], result["binary"], (tmp_path / "prefix").exists()) == (False, None, False)
    assert words in result["msg"]


def test_a_providers_build_is_used_unless_force_is_set(ensure, tmp_path):
    rccl.install(tmp_path / "vendor")
    assert ensure()["binary"] == f"{tmp_path}/vendor/all_reduce_perf"
    assert ensure(force=True)["changed"]


def test_an_unreachable_repository_only_warns_unless_force_is_set(ensure, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        repository = f"http://127.0.0.1:{closed.getsockname()[1]}/rccl-tests.git"
        assert "rccl_tests_repository" in ensure(repository=repository)["warning"]
        with pytest.raises(build.BuildError):
            ensure(repository=repository, force=True)


def open_mpi(folder, version="4.1.4"):
    """A fake Open MPI in the layout of SLES and RHEL, which rccl-tests does not find. Its output follows mpicc(1)."""
    shown = {
        "version": f"mpicc: Open MPI {version} (Language: C)",
        "incdirs": folder / "h",
        "libdirs": folder / "lib64",
    }
    cases = "".join(f"--showme:{what}) echo '{answer}';; " for what, answer in shown.items())
    compiler = f'[ -e "$CPATH/mpi.h" ] && [ -e "$LIBRARY_PATH/libmpi.so" ] && [ "$5" = -L{folder}/lib ]'
    files = {"bin/mpicc": f"#!/bin/sh\ncase $1 in {cases}esac\n", "bin/cc": f"#!/bin/sh\n{compiler}\n"}
    rccl.write_files(folder, {**files, "bin/mpirun": "", "h/mpi.h": "", "lib64/libmpi.so": ""})
    return {"CC": f"{folder}/bin/cc"}


def test_open_mpi_adds_a_second_set_of_programs_and_mpi_never_removes_it(ensure, tmp_path):
    prefix, compiler = f"{tmp_path}/prefix", open_mpi(tmp_path / "mpi")
    assert "libmpi" not in Path(ensure(make_variables=compiler)["binary"]).read_text()
    program, mpirun = locate.with_mpi(prefix)
    assert "libmpi" in Path(program.path).read_text()
    assert (mpirun, program.libraries) == (f"{tmp_path}/mpi/bin/mpirun", f"{tmp_path}/rocm/lib:{tmp_path}/mpi/lib64")
    assert not ensure(make_variables=compiler, mpi="always")["changed"]
    open_mpi(tmp_path / "mpi", "5.0.7")
    assert ensure(make_variables=compiler, check_mode=True)["changed"]
    assert ensure(make_variables=compiler, mpi="never")["changed"]
    assert (locate.with_mpi(prefix), Path(program.path).exists()) == (None, False)


@pytest.mark.parametrize("missing", ["h/mpi.h", "lib64/libmpi.so", "bin/mpirun", "bin/mpicc"])
def test_open_mpi_is_installed_only_on_request(ensure, tmp_path, missing):
    open_mpi(tmp_path / "mpi")
    (tmp_path / "mpi" / missing).unlink()
    assert not set(build.packages()) & set(ensure(check_mode=True)["packages"])
    assert "warning" not in ensure()
    assert set(build.packages()) <= set(ensure(check_mode=True, mpi="always")["packages"])
    with pytest.raises(build.BuildError, match="no Open MPI with its headers"):
        ensure(mpi="always")


def test_a_build_that_fails_only_with_mpi_warns_unless_it_was_asked_for(ensure, tmp_path):
    open_mpi(tmp_path / "mpi")
    broken = {"make_variables": {"CC": "echo 'ld: error: no -lmpi' >&2; false"}}
    first, second = ensure(**broken), ensure(**broken)
    assert (first["changed"], second["changed"], locate.with_mpi(f"{tmp_path}/prefix")) == (True, False, None)
    assert "ld: error: no -lmpi" in first["warning"] == second["warning"]
    with pytest.raises(build.BuildError, match="cannot run across nodes"):
        ensure(**broken, mpi="always")
    assert Path(first["binary"]).exists()


def test_a_newer_releases_build_is_not_replaced(ensure, tmp_path):
    rccl.write_files(tmp_path / "prefix", {source.STAMP: json.dumps({"format": 2})})
    with pytest.raises(InputError, match="newer"):
        ensure()


@pytest.mark.parametrize(
    "arguments",
    [{"repository": "https://me:secret@127.0.0.1/r"}, {"repository": "-q"}, {"ref": "-f"}, {"prefix": "opt"}],
)
def test_bad_arguments_are_refused(ensure, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))) as error:
        ensure(**arguments)
    assert "secret" not in str(error.value)
