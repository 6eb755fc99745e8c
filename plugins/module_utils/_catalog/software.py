"""The compatibility table: which GPUs, systems, kernels, drivers and ROCm releases go together.

``compatibility.py`` judges by it, for the roles and the checks alike. Each GPU's first ROCm release is in ``gpus.py``.
"""

from __future__ import annotations

from typing import NamedTuple

from .._base.versions import numbers, series, starts_with

DATE = "2027-01-02"
SOURCES = {
    "each driver's ROCm releases": "ROCm/amdgpu-docs, docs/compatibility/compatibility-matrix.rst",
    "those of the previews 31.10 to 31.30": (
        "ROCm/rocm-docs, docs/compatibility/include/system-instinct.rst (7.14) and "
        "docs/data/driver-firmware-support.yaml (10.0); ROCm/amdgpu-docs, docs/index.md (7.11) and docs/conf.py (7.13)"
    ),
    "the drivers of ROCm 10.2": "ROCm/rocm-docs@04b49e88, docs/data/driver-firmware-support.yaml",
    "those of ROCm 10.1": "a third party's summary of AMD's matrix, which has 31.60 and 'the 30.x line'",
    "the modules of 31.60 and 31.70": "amdgpu-dkms 1:7.1.9.31600000 and 1:7.2.3.31700000, in public package listings",
    "driver releases from 30.10": (
        "those files of ROCm/rocm-docs; for 30.30.4, silogen/cluster-bloom's table; for 30.10.3, only dnf's log "
        "in ROCm/legacy-rocm-build, issue 5963"
    ),
    "earlier driver releases, and modules": (
        "the versions of AMD's amdgpu-dkms packages, as in 6.12.12.60404, in that table and in public install logs; "
        "for 31.10, ROCm/amdgpu-docs, docs/install/detailed-install/post-install.rst"
    ),
    "ROCm releases up to 7.2": "the folders of repo.radeon.com/rocm/apt, as Navegos/rocm-toolkit-dev lists them",
    "systems, and the GPUs of each": "ROCm/amdgpu-docs, docs/conf.py of each release; system-instinct.rst as above",
    "kernels that a driver builds on": (
        "its module's own series; 6.17 from public `dkms status` listings; 7.0 is that of Ubuntu 26.04, which AMD lists"
    ),
    "kernels that break 6.4, and so its predecessors": "ROCm/legacy-rocm-build, issues 5110 and 5624",
}


class Driver(NamedTuple):
    release: str
    latest: str  # the patch release that it stands for
    module: str  # the start of /sys/module/amdgpu/version, which is neither the driver's release nor ROCm's
    oldest_rocm: str
    newest_rocm: str
    newest_kernel: str  # the one that its source comes from, or a later one that it is known to build on
    broken_kernel: str | None = None  # from this one on, it does not build
    complete: bool = True  # we have AMD's whole list of its ROCm releases, so any other is known to be bad


DRIVERS = (
    Driver("6.1", "6.1.3", "6.7.0", "5.7", "6.4", "6.7", "6.16"),
    Driver("6.2", "6.2.4", "6.8.5", "6.0", "7.0", "6.8", "6.16"),
    Driver("6.3", "6.3.3", "6.10.5", "6.1", "7.0", "6.10", "6.16"),
    Driver("6.4", "6.4.4", "6.12.12", "6.1", "7.2", "6.12", "6.16"),
    Driver("30.10", "30.10.3", "6.14.14", "6.2", "10.1", "6.14"),
    Driver("30.20", "30.20.1", "6.16.6", "6.3", "10.1", "6.17"),
    Driver("30.30", "30.30.4", "6.16.13", "6.3", "10.2", "6.17"),
    Driver("31.10", "31.10.0", "6.18.4", "7.11", "10.2", "6.18", complete=False),
    Driver("31.20", "31.20.0", "6.19.0", "7.14", "10.2", "6.19", complete=False),
    Driver("31.30", "31.30.0", "6.19.4", "7.13", "10.2", "7.0", complete=False),
    Driver("31.40", "31.40.1", "6.19.14", "7.0", "10.2", "7.0"),
    Driver("31.50", "31.50.0", "7.1.3", "7.0", "10.2", "7.1"),
    Driver("31.60", "31.60.0", "7.1.9", "10.1", "10.2", "7.1", complete=False),
    Driver("31.70", "31.70.0", "7.2.3", "10.2", "10.2", "7.2", complete=False),
)
# The first choice where none is asked for: it serves the most ROCm releases, and so the most images.
USUAL_DRIVER = "30.30"

# The patch release that each ROCm series stands for.
ROCM = ("6.0.2", "6.1.5", "6.2.4", "6.3.3", "6.4.4", "7.0.3", "7.1.1", "7.2.4", "7.14.0", "10.0.0", "10.1.0", "10.2.0")
FIRST_CORE_SDK = "7.9"

# The driver release that shipped with the GPU's first ROCm release.
OLDEST_DRIVER = {"MI325X": "6.3", "MI350X": "30.10", "MI355X": "30.10"}
# From these ROCm releases on, AMD lists no earlier driver for Radeon cards.
FIRST_DRIVER_ON_RADEON = {"10.2": "31.40.1"}


class BadRelease(NamedTuple):
    """Releases with publicly reported problems. They get a warning, and are never advised."""

    part: str  # driver or ROCm
    first: str  # it and the later patches of its series
    trouble: str
    source: str
    pair_of: str | None = None  # the problem occurs only with two or more GPUs of this target
    workaround: str = ""


BAD_RELEASES = (
    BadRelease("driver", "30.20.0", "keep GPU memory after a job has ended, until a reboot", "ROCm/rocm-systems#8263"),
    BadRelease(
        "ROCm", "7.2.0", "hang in collectives", "ROCm/rocm-systems#5480", "gfx1201", "set NCCL_PROTO=Simple for jobs"
    ),
    BadRelease("ROCm", "7.2.1", "fail in collectives", "ROCm/legacy-rocm-build#6074", "gfx1100"),
)


class System(NamedTuple):
    id: str  # of os-release
    release: str
    suite: str | None = None  # in AMD's apt repositories, where Debian takes Ubuntu's packages
    oldest_driver: str = "0"  # AMD has no packages for it before these
    oldest_rocm: str = "0"


SYSTEMS = (
    System("ubuntu", "22.04", "jammy"),
    System("ubuntu", "24.04", "noble"),
    System("ubuntu", "26.04", "resolute", "31", "7.14"),
    System("debian", "12", "jammy"),
    System("debian", "13", "noble"),
    System("rhel", "8"),
    System("rhel", "9"),
    System("rhel", "10", None, "30.10", "7.0"),
    System("ol", "8"),
    System("ol", "9"),
    System("ol", "10", None, "30.10", "7.0"),
    System("sles", "15"),
    System("sles", "16", None, "31", "7.14"),
    System("azurelinux", "3"),  # listed up to ROCm 7.0; Microsoft packages the driver
)
RHEL_REBUILDS = ("almalinux", "rocky", "centos")
# From these minor releases of the RHEL family on, AMD lists no earlier driver. For RHEL 9 each has a folder of its own.
FIRST_DRIVER_ON_RHEL = {"9.7": "30.10.3", "9.8": "31.40", "10.2": "31.40"}

# The systems that AMD does not list for a GPU model or family.
NOT_LISTED = {
    "MI100": ("debian", "ol", "sles 16"),
    "MI210": ("debian", "ol"),
    "MI250": ("debian 13", "ol"),
    "MI300A": ("debian 13", "ol"),
    "MI325X": ("rhel 8", "ol 8"),
    "MI350X": ("ol 8",),
    "MI355X": ("ol 8",),
    "radeon": ("debian", "rhel 8", "ol", "sles", "azurelinux"),
}

OLDEST_DOCKER = "24"


def driver_of_module(version: str | None) -> Driver | None:
    return next((driver for driver in DRIVERS if version and starts_with(version, driver.module)), None)


def driver_of_release(release: str) -> Driver | None:
    return next((driver for driver in DRIVERS if starts_with(release, driver.release)), None)


def exact(wanted: str, known: tuple[str, ...]) -> str:
    """A release of three numbers. ``7.2`` stands for the table's patch release."""
    if len(numbers(wanted)) == 3:
        return wanted
    return next((release for release in reversed(known) if starts_with(release, wanted)), f"{series(wanted)}.0")


def exact_driver(wanted: str) -> str:
    return exact(wanted, tuple(driver.latest for driver in DRIVERS))


def exact_rocm(wanted: str) -> str:
    return exact(wanted, ROCM)


def system(name: str, version: str) -> System | None:
    return next((each for each in releases_of(name) if starts_with(version, each.release)), None)


def releases_of(name: str) -> list[System]:
    """A distribution's rows, the oldest first."""
    return [each for each in SYSTEMS if each.id == ("rhel" if name in RHEL_REBUILDS else name)]
