"""Build perftest's ib_write_bw with ROCm, which distributions leave out, from a pinned ref."""

from __future__ import annotations

import glob
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base import process
from .._catalog.perftest import PREFIX, PROGRAM
from .._system import source
from .._system.changes import Changes, SetupError
from .._system.packages import Packages, System

REPOSITORY = "https://github.com/linux-rdma/perftest.git"
REF = "720b61082454e189b1f21835ec175536a944afc3"  # the tag 26.04.17
TIMEOUT_S = 900
PROJECT = source.Project("perftest", "rdma_perftest_", "false", f"{TIMEOUT_S} s")
ROCM_HEADERS = ("hip/hip_runtime_api.h", "hsa/hsa_ext_amd.h")
INCLUDE = "/usr/include"
# The headers that its configure.ac requires, each with its package on Debian and elsewhere.
RDMA_HEADERS = {
    "infiniband/verbs.h": ("libibverbs-dev", "rdma-core-devel"),
    "infiniband/umad.h": ("libibumad-dev", "rdma-core-devel"),
    "rdma/rdma_cma.h": ("librdmacm-dev", "rdma-core-devel"),
}
OTHER_HEADERS = {"pci/pci.h": ("libpci-dev", "pciutils-devel")}


def converge(changes: Changes, arguments: Mapping[str, Any]) -> None:
    """``arguments`` are repository, ref and rocm_path."""
    wanted, built, prefix = source.recipe(arguments), source.stamp(PREFIX, strict=True), Path(PREFIX)
    if all(built.get(key) == value for key, value in wanted.items()) and shutil.which(f"{PREFIX}/bin/{PROGRAM}"):
        return
    rocm = wanted["rocm_path"]
    for header in (header for header in ROCM_HEADERS if not os.path.exists(f"{rocm}/include/{header}")):
        lack = (
            f"perftest cannot be built, because there is no {rocm}/include/{header}. Install ROCm with its headers, "
            "or correct rdma_perftest_rocm_path."
        )
        if not changes.check_mode:
            raise SetupError(lack)
        changes.warnings.append(lack)  # in check mode, rocm_sdk has not installed it
        break
    if missing := _missing_packages():
        Packages(changes).ensure(missing)
    if changes.record(f"build perftest {wanted['ref']} in {PREFIX}"):
        _build(wanted, prefix)


def remove(changes: Changes) -> None:
    if source.stamp(PREFIX) and changes.record(f"remove {PREFIX}"):
        shutil.rmtree(PREFIX)


def _missing_packages() -> list[str]:
    def for_headers(headers: Mapping[str, tuple[str, str]]) -> list[str]:
        lacking = [names for path, names in headers.items() if not _has_header(path)]
        return sorted({names[System.here().family != "debian"] for names in lacking})

    for_rdma = for_headers(RDMA_HEADERS)
    if for_rdma and shutil.which("ofed_info"):  # the distribution's would bring libraries that break the vendor's
        raise SetupError(f"perftest needs the headers of this node's OFED. Install its {', '.join(for_rdma)}.")
    libtool = [] if shutil.which("libtoolize") else ["libtool"]
    return [*source.missing_tools("autoconf", "automake"), *libtool, *for_rdma, *for_headers(OTHER_HEADERS)]


def _has_header(path: str) -> bool:
    return os.path.exists(f"{INCLUDE}/{path}") or bool(glob.glob(f"{INCLUDE}/*-linux-gnu/{path}"))


def _build(recipe: Mapping[str, Any], prefix: Path) -> None:
    """With --with-rocm, the program finds ROCm's libraries by itself."""
    deadline = time.monotonic() + TIMEOUT_S
    configure = ["./configure", "--enable-rocm", "--enable-rocm-dmabuf", f"--with-rocm={recipe['rocm_path']}"]
    with source.drafts(prefix) as drafts:
        folder = drafts / "perftest"
        commit = PROJECT.fetch(recipe["repository"], recipe["ref"], folder)
        for argv in (["./autogen.sh"], configure, [*source.MAKE, PROGRAM]):
            result = process.run(argv, deadline - time.monotonic(), cwd=str(folder))
            if result.rc != 0:
                raise PROJECT.failure(recipe["ref"], PROJECT.why(result))
        usage = process.run([str(folder / PROGRAM), "--help"], 60)
        if "--use_rocm=" not in usage.stdout:  # configure only warns of a flag that it does not know
            why = PROJECT.why(usage) if usage.stderr.strip() else f"its {PROGRAM} has no --use_rocm."
            raise PROJECT.failure(recipe["ref"], why)
        source.install({"bin": [folder / PROGRAM]}, {**recipe, "commit": commit}, prefix)
