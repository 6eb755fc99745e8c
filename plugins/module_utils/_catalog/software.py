"""Which drivers, ROCm releases and systems go together.

Source: the support matrix and system requirements of ROCm/rocm-install-on-linux as of ROCm 10.0 (December 2026), and
the versions of AMD's amdgpu-dkms packages.
"""

from __future__ import annotations

import re
from typing import NamedTuple


class DriverRelease(NamedTuple):
    release: str
    oldest_rocm: str
    newest_rocm: str


# By /sys/module/amdgpu/version, which is neither the driver's release number nor ROCm's.
DRIVERS = {
    "6.7.0": DriverRelease("6.1", "5.7", "6.4"),
    "6.8.5": DriverRelease("6.2", "6.0", "7.0"),
    "6.10.5": DriverRelease("6.3", "6.1", "7.0"),
    "6.12.12": DriverRelease("6.4", "6.1", "7.2"),
    "6.14.14": DriverRelease("30.10", "6.2", "10.0"),
    "6.16.6": DriverRelease("30.20", "6.3", "10.0"),
    "6.16.13": DriverRelease("30.30", "6.3", "10.0"),
}
NEWEST_ROCM = "10.0"

# The oldest driver module that can run a GPU: the one that shipped with the GPU's first ROCm release.
OLDEST_DRIVER = {"MI325X": "6.10.5", "MI350X": "6.14.14", "MI355X": "6.14.14"}

# The ID of os-release, and the releases that AMD supports.
SYSTEMS = {
    "ubuntu": ("22.04", "24.04", "26.04"),
    "debian": ("12", "13"),
    "rhel": ("8", "9", "10"),
    "rocky": ("9",),
    "ol": ("8", "9", "10"),
    "sles": ("15", "16"),
    "azurelinux": ("3",),
}
RHEL_REBUILDS = ("almalinux", "rocky", "centos")

OLDEST_DOCKER = "24"


def numbers(version: str) -> tuple[int, ...]:
    """``28.2.2-ce`` gives (28, 2, 2)."""
    found = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def starts_with(version: str, start: str) -> bool:
    """Whether ``7.2.1`` is a ``7.2``. It is no ``7.20``."""
    return (*numbers(version), 0, 0)[: len(numbers(start))] == numbers(start)


def driver_release(module_version: str) -> DriverRelease | None:
    return DRIVERS.get(".".join(map(str, numbers(module_version)[:3])))
