"""Provide Apptainer: from the node's repositories, or else from those in which its makers publish it."""

from __future__ import annotations

from typing import Any

from ..._base.versions import older
from ..._system.changes import Changes, SetupError
from ..._system.packages import Packages, System
from ..._system.repository import Repository, fetch_key, listed_elsewhere
from .install import Need, Version, version_of

OLDEST = "1.2"
PPA = "https://ppa.launchpadcontent.net/apptainer/ppa/ubuntu"
FINGERPRINT = "F6B0F5193D4F3301EF491FF0AFE36534FC6218AE"
KEY_URL = f"https://keyserver.ubuntu.com/pks/lookup?op=get&search=0x{FINGERPRINT}"
WITH_EPEL_PACKAGE = ("centos", "rocky", "almalinux")  # they ship epel-release; RHEL itself does not
WAY_OUT = (
    "add a repository that has apptainer (on RHEL, EPEL), or install the package from "
    "https://github.com/apptainer/apptainer/releases"
)


def provide(changes: Changes, options: dict[str, Any]) -> Version | None:
    need = Need("apptainer", version_of("apptainer"), OLDEST, WAY_OUT)
    if need.is_met:
        return need.version
    system, packages = System.here(), Packages(changes)
    offered = packages.offered("apptainer")
    if "ubuntu" in system.ids and (not offered or older(offered, OLDEST)):
        _add_ppa(changes, packages, system)
    elif system.ids[0] in WITH_EPEL_PACKAGE:
        packages.try_ensure(["epel-release"])  # a site's mirror may have the package without it
    try:
        need.install(packages, ["apptainer"], options["allow_replace"])
    except SetupError as error:
        raise SetupError(f"{error}\nIf no repository has it, {WAY_OUT}.") from None
    return None if changes.check_mode else need.confirm("apptainer", version_of("apptainer"))


def _add_ppa(changes: Changes, packages: Packages, system: System) -> None:
    repository = Repository.for_apt("gpuops-rocm-apptainer", PPA, system.codename, "Components: main")
    if listed_elsewhere(repository):
        return
    packages.ensure(["ca-certificates"])
    key = None if changes.check_mode else fetch_key(KEY_URL, FINGERPRINT, "Apptainer's", WAY_OUT)
    repository.write(changes, key, KEY_URL)
    packages.stale = True
