"""Install RVS and TransferBench for the node's default ROCm, from the repository that rocm_sdk has added.

The names are from the install pages of ROCm/ROCmValidationSuite and ROCm/TransferBench. Up to 7.2 they take the
release's number, as all of its packages do: without it they would pull in a second, single-version ROCm.
"""

from __future__ import annotations

import os
from typing import Any

from .._base.versions import numbers
from .._catalog import repositories
from .._measure.vendor.tools import locate
from .._system.changes import Changes, SetupError
from .._system.packages import Packages, System
from . import amd_repository
from .survey import survey

TOOLS = ("rvs", "transferbench")
EXTRAS = "https://repo.amd.com/rocm/rvs/packages"


def package_names(release: str, family: str) -> dict[str, str]:
    if repositories.is_core(release):
        return dict.fromkeys(TOOLS, f"amdrocm{numbers(release)[0]}-rvs")  # from RVS 1.5 on, it holds both
    development = "dev" if family == "debian" else "devel"
    return {"rvs": f"rocm-validation-suite{release}", "transferbench": f"transferbench-{development}{release}"}


def converge(changes: Changes, **options: Any) -> dict[str, Any]:
    access = amd_repository.Access.read("rocm_sdk", options)
    if not all(map(locate, TOOLS)):
        access.use_proxy()
        _install(changes)
    return {"tools": {tool: locate(tool) for tool in TOOLS}}


def _install(changes: Changes) -> None:
    release, system = survey().rocm.version, System.here()
    if not release:
        raise SetupError(
            "RVS and TransferBench need ROCm on the host. Set rocm_sdk_version, and run the role rocm_sdk."
        )
    names, packages = package_names(release, system.family), Packages(changes)
    if not locate("rvs"):
        if not _has_repository(system, release):
            raise SetupError(
                f"The role rocm_sdk did not install ROCm {release} here, so there is no repository of its to take "
                f"RVS from. Add AMD's, and install {' and '.join(dict.fromkeys(names.values()))}."
            )
        try:
            packages.ensure([names["rvs"]])
        except SetupError as error:
            if not repositories.is_core(release):
                raise
            apart = f"For the Core SDK, AMD keeps RVS in a repository of its own. Add {EXTRAS}, and run again."
            raise SetupError(f"{error}\n{apart}") from None
    if not locate("transferbench"):
        # RVS is of use without it, and AMD's guide builds it from source.
        trouble = ""
        try:
            packages.ensure([names["transferbench"]])
        except SetupError as error:
            del changes.actions[-1], changes.diffs[-1]  # or every run would report a change
            trouble = f" {error}"
        if not changes.check_mode and not locate("transferbench"):
            changes.warnings.append(f"TransferBench is not installed. Build ROCm/TransferBench, onto PATH.{trouble}")


def _has_repository(system: System, release: str) -> bool:
    """By its key, which rocm_sdk writes even where the node lists the repository already."""
    name = f"gpuops-rocm-{f'core-{numbers(release)[0]}' if repositories.is_core(release) else release}"
    location = repositories.rocm(amd_repository.platform(system), release)
    return os.path.exists(amd_repository.describe(system.family, name, location, None).key_path)
