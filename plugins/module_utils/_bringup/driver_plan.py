"""What to do about a node's driver. No I/O."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._base.errors import InputError
from .._base.versions import numbers, starts_with
from .._catalog import azure, software
from .._system.changes import SetupError
from .survey import Survey, read_release

KEEP, MAINTAIN, INSTALL, DISTRIBUTION = "keep", "maintain", "install", "distribution"


class Situation(NamedTuple):
    node: Survey
    version: str | None = None
    source: str = "auto"
    ours: bool = False  # an earlier run began to install AMD's package
    package: str | None = None  # the release of AMD's package; "" where it cannot be detected
    on_disk: str | None = None  # the version of the module that modprobe would load; "" for the distribution's
    extension: bool = False


def read_version(version: Any, source: str, name: str) -> str | None:
    """The driver release to install.

    A module version or a ROCm release, which are easily confused with it, is refused.
    """
    wanted = read_release(version, name)
    if wanted is None:
        return None
    if source == "distribution":
        raise InputError(f"{name} chooses among AMD's releases, and the source is distribution. Unset one of the two.")
    driver = next((each for each in software.DRIVERS if starts_with(wanted, each.module)), None)
    if software.driver_of_release(wanted) is None and (driver or 7 <= numbers(wanted)[0] < 30):
        kind = f"the module version of the release {driver.release}" if driver else "a release of ROCm"
        usual = software.exact_driver(software.USUAL_DRIVER)
        raise InputError(f"{name} is {wanted}, which looks like {kind}. Give a driver release, such as {usual}.")
    return wanted


def concerns_packages(node: Survey, version: str | None, source: str, ours: bool) -> bool:
    """Whether packages may need to change. Most runs end here, before any program is started."""
    return not node.host.wsl and bool(version or ours or (node.gpus and (source != "auto" or not node.working)))


def decide(now: Situation) -> str:
    node, version = now.node, now.version
    if not concerns_packages(node, version, now.source, now.ours):
        return KEEP
    if now.source == "distribution":
        return DISTRIBUTION
    if now.package is not None:
        return MAINTAIN if starts_with(now.package, version or "") else INSTALL
    # AMD's module may also come from a provider's own package. Its version shows the series, but not the patch release.
    foreign = None if now.ours else node.driver.version or now.on_disk
    driver = software.driver_of_module(foreign)
    if foreign and (not version or (driver and driver.release == version)):
        return KEEP
    if version or now.ours or now.source == "amd":
        return INSTALL
    if now.extension:
        raise SetupError(
            f"Azure's driver extension is on this machine, and has installed no driver: {azure.EXTENSION_LOG} says "
            "why. Repair or remove the extension, or set amdgpu_driver_version to install without it."
        )
    desktop = all(gpu.family == "radeon" and not gpu.virtual for gpu in node.gpus)
    return DISTRIBUTION if desktop and (node.driver.loaded or now.on_disk is not None) else INSTALL
