"""AMD's amdgpu-dkms package: which release a node has, and how it gets another."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._base.versions import numbers
from .._catalog import repositories, software
from .._catalog.repositories import DRIVER_PACKAGES
from .._system import packages
from .._system.changes import Changes, Record, SetupError
from .._system.packages import Packages, System, versions
from . import amd_repository, dkms
from .amd_repository import Access, Source

REPOSITORY = "gpuops-rocm-amdgpu"
PACKAGE, FIRMWARE = DRIVER_PACKAGES
DISTRIBUTION_FIRMWARE = {
    "ubuntu": "linux-firmware",
    "debian": "firmware-amd-graphics",
    "suse": "kernel-firmware-amdgpu",
}


class Installed(NamedTuple):
    version: str  # the package's
    release: str | None

    @property
    def module(self) -> str:
        return ".".join(map(str, numbers(self.version.rpartition(":")[2])[:3]))


def release_of(found: Mapping[str, str]) -> str | None:
    """AMD writes the release into a package's version: 30300300 is 30.30.3, and 60302 is 6.3.2."""
    plain = re.match(r"(?:\d+:)?([3-9]\d\.\d+\.\d+)\.", found.get(FIRMWARE, ""))
    code = re.search(r"\.(\d{6}(?=\d\d-)|\d{5}(?=-))", found[PACKAGE])
    if plain:
        return plain[1]
    if code:
        return ".".join(str(int(part)) for part in (code[1][:-4], code[1][-4:-2], code[1][-2:]))
    driver = software.driver_of_module(found[PACKAGE].rpartition(":")[2])
    return driver.release if driver else None


def installed(record: Record) -> Installed | None:
    found = versions(f"{PACKAGE}*")
    if PACKAGE not in found:
        return None
    known = record.get("release") if record.get("package") == found[PACKAGE] else None
    return Installed(found[PACKAGE], known or release_of(found))


class Installer:
    def __init__(self, changes: Changes, record: Record, access: Access, kernels: Sequence[str]) -> None:
        self.changes, self.record, self.access, self.kernels = changes, record, access, kernels
        self.packages = Packages(changes)

    def source(self, release: str) -> Source:
        location = repositories.driver(amd_repository.platform(System.here()), release)
        return Source(self.changes, self.packages, self.access, REPOSITORY, location)

    def install(self, source: Source, release: str, old: Installed | None) -> Installed:
        held, ours = self.record.get("holds", []), self.record.get("ours", False)
        self.record.set(ours=True)
        try:
            dkms.prepare(self.packages, self.kernels)
            self._put(source, release)
        except SetupError as error:
            outcome = f"\n{self._roll_back(old)}" if isinstance(error, dkms.BuildError) else ""
            # so that a later run with no version set does not retry the install
            with contextlib.suppress(SetupError, OSError):
                self.record.set(ours=ours)
                self.hold(held)
            raise SetupError(f"{error}{outcome}") from None
        return Installed("new" if self.changes.check_mode else self.record.get("package"), release)

    def _put(self, source: Source, release: str) -> None:
        source.add()
        self.hold([name for name in self.record.get("holds", []) if name not in DRIVER_PACKAGES])
        dkms.clear_leftovers(self.changes)
        self.packages.erase_superseded(f"{PACKAGE}*")
        try:
            source.install(DRIVER_PACKAGES, "/usr")
        except SetupError as error:
            unfinished = versions(PACKAGE, unfinished=True).get(PACKAGE)
            raise (unfinished and not versions(PACKAGE) and dkms.failure(dkms.source(unfinished))) or error from None
        if not self.changes.check_mode:
            version = versions(PACKAGE)[PACKAGE]
            self.record.set(release=release, package=version)
            self.build(version)

    def _roll_back(self, old: Installed | None) -> str:
        """Restore the old driver, and say how that went.

        A half-configured package would break apt, and leave the next boot with no driver.
        """
        try:
            if not (old and old.release):
                self.remove()
                return "The package was removed again."
            self.packages.remove([PACKAGE])
            release = software.exact_driver(old.release)
            self._put(self.source(release), release)
        except SetupError as error:
            return f"Do not reboot: the earlier state could not be restored. {error}"
        return f"The driver {release} was put back."

    def unbuilt(self, version: str) -> list[str]:
        return [
            kernel for kernel in self.kernels if dkms.built(kernel) != dkms.source(version) or not dkms.built(kernel)
        ]

    def build(self, version: str) -> None:
        """Build the module for each kernel that lacks it.

        On RPM systems a failed build does not fail the package, and a new kernel may have come without headers.
        """
        lacking, source = self.unbuilt(version), dkms.source(version)
        if lacking and not source:
            raise SetupError(f"{PACKAGE} is installed, and its source is not in /usr/src. Remove it, and run again.")
        if lacking and source:
            dkms.prepare(self.packages, lacking)
            dkms.clear_leftovers(self.changes)
            for kernel in lacking:
                self.record.set(initramfs=None)  # it may hold the distribution's module
                dkms.build(self.changes, source, kernel)

    def hold(self, names: Sequence[str]) -> None:
        ours = self.record.get("holds", [])
        if names or ours:
            self.record.set(holds=sorted({*ours, *names}))
            packages.apply(self.changes, names, ours)
            self.record.set(holds=sorted(names))

    def remove(self) -> None:
        self.hold([])
        names = list(versions(f"{PACKAGE}*", unfinished=True))
        if names:
            self.packages.remove(names)
        location = repositories.driver(amd_repository.platform(System.here()), "0")
        self.changes.remove(amd_repository.describe(System.here().family, REPOSITORY, location, None).path)
        self.record.set(ours=False, release=None)

    def install_distribution_driver(self) -> None:
        system = System.here()
        firmware = DISTRIBUTION_FIRMWARE.get("ubuntu" if "ubuntu" in system.ids else system.family, "linux-firmware")
        modules = [name for kernel in self.kernels for name in dkms.extra_modules(self.packages, kernel)]
        try:
            self.packages.ensure([firmware, *modules])
        except SetupError as error:
            where = "\nDebian keeps firmware in its component non-free-firmware." if system.ids[0] == "debian" else ""
            raise SetupError(f"{error}{where}") from None
