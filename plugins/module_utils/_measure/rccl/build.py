"""Build rccl-tests from a pinned ref, unless the host already has it or lacks a compiler."""

from __future__ import annotations

import glob
import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Callable

from ..._base import process
from ..._system import source
from ..._system.source import BuildError
from . import locate, request

REPOSITORY = "https://github.com/ROCm/rccl-tests.git"
REF = "40b1b17901370a7880d4a56854b5361c89f8d324"  # the last commit before the project moved into ROCm/rocm-systems
PROJECT = source.Project("rccl-tests", "rccl_tests_", "never", "rccl_tests_build_timeout")

# The PATH is not searched: root, who builds, and the user, who later looks for the build, must find the same compiler.
COMPILERS = (
    "/opt/ompi/bin/mpicc", "/opt/openmpi/bin/mpicc", "/usr/local/bin/mpicc", "/usr/bin/mpicc.openmpi",
    "/usr/lib64/openmpi/bin/mpicc", "/usr/lib64/mpi/gcc/openmpi*/bin/mpicc",
)  # fmt: skip


def check(arguments: Mapping[str, Any], prefix: str = "") -> None:
    """``prefix`` is what the role puts before each argument's name."""
    source.check(arguments, prefix, ("prefix", "rocm_path"))
    request.variables(arguments[f"{prefix}make_variables"], f"{prefix}make_variables")


def ensure(arguments: Mapping[str, Any], check_mode: bool, gather: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """The module's result."""
    check(arguments)
    prefix, rocm, forced = arguments["prefix"], arguments["rocm_path"], arguments["force"]
    found, built = locate.on_host("all_reduce_perf", None, prefix), source.stamp(prefix, strict=True)
    ours = bool(found and found.libraries)
    unchanged: dict[str, Any] = {"changed": False, "due": False, "binary": found and found.path, "packages": []}
    if found and not ours and not forced:
        return {**unchanged, "msg": "The host has rccl-tests already."}
    if not forced and (lack := _lack(rocm)):
        return {**unchanged, "msg": f"rccl-tests is not built, because {rocm} has no {lack}."}
    wanted = _recipe(arguments, gather()["gpus"])
    needs_mpi = arguments["mpi"] == "always" and "MPI" not in wanted["make_variables"]
    lacks_mpi = needs_mpi and not wanted["mpi"]
    same = all(built.get(key) == value for key, value in wanted.items())
    if ours and same and not lacks_mpi and not (needs_mpi and built.get("mpi_error")):
        return {**unchanged, "msg": "The build is up to date.", **_mpi_warning(prefix)}
    if not check_mode:
        if lacks_mpi:
            raise BuildError(f"There is no Open MPI with its headers. Install {' and '.join(packages())}.")
        try:
            _build(wanted, Path(prefix), arguments["timeout"], needs_mpi)
        except source.NoRouteError as error:
            if forced or needs_mpi:
                raise
            return {**unchanged, "msg": str(error), "warning": str(error)}  # a closed network must not stop bring-up
    return {
        "changed": True,
        "due": check_mode,
        "binary": f"{prefix}/bin/all_reduce_perf",
        # AMD's compiler takes the C++ library from g++, and hipify-perl needs Perl.
        "packages": source.missing_tools("perl") + (packages() if lacks_mpi else []),
        "diff": {"before": {key: built[key] for key in wanted if key in built}, "after": wanted},
        **({} if check_mode else _mpi_warning(prefix)),
    }


def _mpi_warning(prefix: str) -> dict[str, str]:
    error = source.stamp(prefix).get("mpi_error")
    return {"warning": error} if error else {}


def _lack(rocm: str) -> str | None:
    if not any(shutil.which(f"{rocm}/bin/{name}") for name in ("hipcc", "amdclang++")):
        return "HIP compiler"
    headers = (f"{rocm}/include/rccl/rccl.h", f"{rocm}/include/rccl.h")
    return None if any(map(os.path.exists, headers)) else "RCCL headers (the package rccl-dev or rccl-devel)"


def _recipe(arguments: Mapping[str, Any], gpus: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    rocm = arguments["rocm_path"]
    # Upstream's default list of targets is slow to build, and at some commits lacks gfx950 under ROCm 7.
    targets = " ".join(sorted({gpu["gfx"] for gpu in gpus if gpu["gfx"]}))
    given = request.variables(arguments["make_variables"], "make_variables")
    return {
        **source.recipe(arguments),
        "make_variables": {"ROCM_PATH": rocm, **({"GPU_TARGETS": targets} if targets else {}), **given},
        "mpi": None if arguments["mpi"] == "never" or "MPI" in given else find(),
    }


def _build(recipe: Mapping[str, Any], prefix: Path, timeout: int, needs_mpi: bool) -> None:
    """Build and install one set of programs without MPI and, where possible, a second with it.

    A single node is tested without MPI, since outside mpirun a program can fail in MPI_Init, as in a step of a Slurm
    with no PMIx.
    """
    deadline = time.monotonic() + timeout
    with source.drafts(prefix) as folder:
        plain, with_mpi = folder / "plain", folder / "mpi"
        commit = PROJECT.fetch(recipe["repository"], recipe["ref"], plain, min(timeout, source.FETCH_TIMEOUT_S))
        record, sets = {**recipe, "commit": commit}, {"bin": plain}
        if recipe["mpi"]:
            shutil.copytree(plain, with_mpi, symlinks=True)
        if why := _make(recipe, None, plain, deadline):
            raise PROJECT.failure(recipe["ref"], why)
        if recipe["mpi"] and (why := _make(recipe, recipe["mpi"], with_mpi, deadline)):
            record["mpi_error"] = (
                f"rccl-tests did not build with Open MPI {recipe['mpi']['version']}, so it cannot run across nodes: "
                f"{why} Fix that and run with rccl_tests_mpi=always, or set it to never."
            )
            if needs_mpi:
                raise BuildError(record["mpi_error"])
        elif recipe["mpi"]:
            sets[locate.WITH_MPI] = with_mpi
        for stale in prefix.glob(f"{locate.WITH_MPI}/*_perf"):
            stale.unlink()
        source.install({place: built.glob("build/*_perf") for place, built in sets.items()}, record, prefix)


def _make(recipe: Mapping[str, Any], mpi: Mapping[str, Any] | None, folder: Path, deadline: float) -> str | None:
    """Why it failed, if it did."""
    variables = dict(recipe["make_variables"])
    env = {"PATH": f"{recipe['rocm_path']}/bin:{os.environ.get('PATH', os.defpath)}"}  # for hipify-perl
    if mpi:
        variables.update(MPI="1", MPI_HOME=os.path.dirname(mpi["libraries"]))
        # Upstream looks only in include and lib under MPI_HOME, which is not where RHEL and SLES have both.
        env.update(CPATH=":".join(mpi["headers"]), LIBRARY_PATH=mpi["libraries"])
    argv = [*source.MAKE, *(f"{name}={value}" for name, value in variables.items())]
    made = process.run(argv, deadline - time.monotonic(), env=env, cwd=str(folder))
    if made.rc != 0:
        return PROJECT.why(made)
    return None if (folder / "build/all_reduce_perf").is_file() else "make left no build/all_reduce_perf."


def find() -> dict[str, Any] | None:
    """The first Open MPI that has its headers, its library and mpirun."""
    found = (_describe(path) for pattern in COMPILERS for path in sorted(glob.glob(pattern), reverse=True))
    return next(filter(None, found), None)


def packages() -> list[str]:
    if os.path.exists("/etc/debian_version"):
        return ["openmpi-bin", "libopenmpi-dev"]
    return ["openmpi4-devel" if shutil.which("zypper") else "openmpi-devel"]


def _describe(compiler: str) -> dict[str, Any] | None:
    def show(what: str) -> str:
        result = process.run([compiler, f"--showme:{what}"], 30)
        return result.stdout + result.stderr if result.rc == 0 else ""

    version = re.search(r"Open MPI (\S+)", show("version"))
    if not version:
        return None
    folder, name = os.path.split(compiler)
    mpirun, headers = os.path.join(folder, name.replace("mpicc", "mpirun")), show("incdirs").split()
    libraries = next((path for path in show("libdirs").split() if os.path.exists(f"{path}/libmpi.so")), None)
    if not (libraries and shutil.which(mpirun) and any(os.path.exists(f"{path}/mpi.h") for path in headers)):
        return None
    return {"version": version[1], "mpirun": mpirun, "headers": headers, "libraries": libraries}
