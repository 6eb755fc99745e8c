"""Install RVS and TransferBench for the node's default ROCm.

The package names are from the install pages of ROCm/ROCmValidationSuite and ROCm/TransferBench. Up to ROCm 7.2 they
end in the release's number: without it they would pull in a second, single-version ROCm. They are in the repository
that rocm_sdk has added, or for the Core SDK in a separate one.
"""

from __future__ import annotations

import os
from typing import Any

from .._base.versions import numbers, series
from .._catalog import repositories
from .._measure.vendor.tools import locate
from .._system.changes import Changes, SetupError
from .._system.packages import Packages, System, versions
from . import amd_repository, sdk_environment
from .amd_repository import Access, Source
from .survey import survey

TOOLS = ("rvs", "transferbench")


def package_names(release: str, family: str) -> dict[str, str]:
    if repositories.is_core(release):
        return dict.fromkeys(TOOLS, f"amdrocm{numbers(release)[0]}-rvs")  # from RVS 1.5 on, it holds both
    development = "dev" if family == "debian" else "devel"
    return {"rvs": f"rocm-validation-suite{release}", "transferbench": f"transferbench-{development}{release}"}


def converge(changes: Changes, **options: Any) -> dict[str, Any]:
    access = Access.read("rocm_sdk", options)
    if not all(map(locate, TOOLS)):
        access.use_proxy()
        _install(changes, access)
    return {"tools": {tool: locate(tool) for tool in TOOLS}}


def _install(changes: Changes, access: Access) -> None:
    release, system = survey().rocm.version, System.here()
    if not release:
        raise SetupError(
            "RVS and TransferBench need ROCm on the host. Set rocm_sdk_version, and run the role rocm_sdk."
        )
    names, packages = package_names(release, system.family), Packages(changes)
    if not locate("rvs") and repositories.is_core(release):
        _install_extras(packages, access, release, names["rvs"])
        if changes.check_mode:
            return
    elif not locate("rvs"):
        if not _has_repository(system, release):
            raise SetupError(
                f"The role rocm_sdk did not install ROCm {release} here, so there is no repository to install RVS "
                f"from. Add AMD's, and install {' and '.join(dict.fromkeys(names.values()))}."
            )
        packages.ensure([names["rvs"]])
    if not locate("transferbench"):
        # RVS is useful without it, and AMD's guide builds it from source.
        trouble = packages.try_ensure([names["transferbench"]])
        if not changes.check_mode and not locate("transferbench"):
            advice = f"TransferBench is not installed. Build ROCm/TransferBench, and put it on the PATH. {trouble}"
            changes.warnings.append(advice.strip())


def _install_extras(packages: Packages, access: Access, release: str, name: str) -> None:
    if not versions(f"amdrocm*{series(release)}*"):
        raise SetupError(
            f"ROCm {release} is not from AMD's packages here, and {name} would install a second ROCm. Unpack AMD's "
            f"tarball of RVS into /opt/rocm/extras-{numbers(release)[0]}."
        )
    location = repositories.rvs(amd_repository.platform(System.here()), release)
    source = Source(packages.changes, packages, access, f"gpuops-rocm-rvs-{numbers(release)[0]}", location)
    source.add()
    try:
        source.install([name], "/opt")
    finally:  # RVS depends on unversioned ROCm packages, which may install a newer release and make it the default
        sdk_environment.point_links(packages.changes, repositories.rocm_prefix(release))


def _has_repository(system: System, release: str) -> bool:
    """Whether rocm_sdk has added the release's repository. It always writes the key file, so that is the sign."""
    name = f"gpuops-rocm-{release}"
    location = repositories.rocm(amd_repository.platform(system), release)
    return os.path.exists(amd_repository.describe(system.family, name, location, None).key_path)
