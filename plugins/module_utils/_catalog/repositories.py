"""Where AMD keeps its packages, and what it calls them.

Sources, as of software.DATE: the install pages of ROCm/amdgpu-docs (the driver), ROCm/rocm-install-on-linux (ROCm up
to 7.2), ROCm/rocm-docs (the Core SDK) and ROCm/ROCmValidationSuite (RVS; for ROCm 10, the scripts of its tests).
"""

from collections.abc import Collection
from typing import NamedTuple

from .._base.versions import older, series
from . import software

RADEON_KEY = "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"
CORE_KEY = "D0F004A0025A1145C7807FCD0701EAC4D5E02107"
DRIVER_PACKAGES = ("amdgpu-dkms", "amdgpu-dkms-firmware")
# Up to 7.2. rocm-hip-libraries holds the runtime, the BLAS libraries and RCCL.
PROFILES = {
    "runtime": ("rocm-hip-runtime", "amd-smi-lib"),
    "libraries": ("rocm-hip-libraries", "amd-smi-lib"),
    "full": ("rocm",),
}
LIBRARY_FILES = ("libamdhip64.so*", "librocblas.so*", "librccl.so*")
# The GPU targets that have Core SDK packages of their own.
TARGETS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1200", "gfx1201")


class Platform(NamedTuple):
    family: str  # debian, rhel or suse
    id: str
    version: str
    suite: str

    @property
    def major(self) -> str:
        return self.version.partition(".")[0]


class Location(NamedTuple):
    site: str  # the part that a mirror replaces
    path: str
    suite: str
    key_path: str
    fingerprint: str
    other_paths: tuple[str, ...] = ()  # to try where the site lacks the first


def is_core(rocm: str) -> bool:
    return not older(rocm, software.FIRST_CORE_SDK)


def _radeon(path: str, platform: Platform) -> Location:
    return Location("https://repo.radeon.com", path, platform.suite, "rocm/rocm.gpg.key", RADEON_KEY)


def _by_system(top: str, platform: Platform, by_major: bool) -> Location:
    """AMD names RHEL's folder el/9 or el/9.8, by release, and ROCm/gpu-operator tries both."""
    rhel = [f"el/{each}/main/x86_64" for each in dict.fromkeys([platform.version, platform.major])]
    paths = {
        "debian": ["ubuntu"],
        "rhel": rhel[::-1] if by_major else rhel,
        "suse": [f"sle/{platform.version}/main/x86_64"],
    }
    first, *others = (f"{top}/{path}" for path in paths[platform.family])
    return _radeon(first, platform)._replace(other_paths=tuple(others))


def _folder(release: str) -> str:
    """Folders drop a patch number of 0; package names keep it."""
    return release.removesuffix(".0")


def driver(platform: Platform, release: str) -> Location:
    by_major = not older(platform.major, "10") or (platform.id, platform.major) == ("ol", "8")
    return _by_system(f"amdgpu/{_folder(release)}", platform, by_major)


def _core_system(platform: Platform) -> str:
    return {
        "debian": platform.id + platform.version.replace(".", ""),
        "rhel": f"rhel{platform.major}/x86_64",
        "suse": f"sles{platform.major}/x86_64",
    }[platform.family]


def rocm(platform: Platform, release: str) -> Location:
    if not is_core(release):
        folder = _folder(release)
        paths = {"debian": f"apt/{folder}", "rhel": f"el{platform.major}/{folder}/main", "suse": f"zyp/{folder}/main"}
        return _radeon(f"rocm/{paths[platform.family]}", platform)
    system = _core_system(platform)
    if older(release, "10"):
        top = "rocm/packages-multi-arch"
        return Location("https://repo.amd.com", f"{top}/{system}", "stable", f"{top}/gpg/rocm.gpg", CORE_KEY)
    site = "https://stable.repo.amd.com"
    return Location(site, f"rocm/core/packages/{system}", "stable", "rocm/gpg/packages.gpg", CORE_KEY)


def rvs(platform: Platform, release: str) -> Location:
    """For the Core SDK, RVS has a repository of its own, on the same site and with the same key."""
    if older(release, "10"):
        path = f"rocm/rvs/packages/{'deb' if platform.family == 'debian' else 'rpm/x86_64'}"
    else:
        path = f"rocm/extras/rvs/packages/{_core_system(platform)}"
    return rocm(platform, release)._replace(path=path)


def graphics(platform: Platform, release: str) -> Location:
    """AMD's libdrm and Mesa, on which ROCm up to 7.2 depends. Before 7.0 they were in the driver's folder."""
    if not has_graphics_folder(release):
        return driver(platform, release)
    folder = "7.2.1" if release == "7.2.2" else _folder(release)  # AMD made none for that patch
    return _by_system(f"graphics/{folder}", platform, by_major=platform.major != "9")


def has_graphics_folder(release: str) -> bool:
    return not older(release, "7")


def rocm_packages(release: str, profile: str, targets: Collection[str]) -> list[str]:
    """The names carry the release, so several can be installed. ``targets`` are those of the node's GPUs."""
    if not is_core(release):
        return [f"{name}{release}" for name in PROFILES[profile]]
    # The Core SDK's smallest metapackage that makes the links in /opt/rocm already includes the libraries.
    name = f"amdrocm{'-core-sdk' if profile == 'full' else ''}{series(release)}"
    return [f"{name}-{gfx}" for gfx in sorted(targets)] if targets and set(targets) <= set(TARGETS) else [name]


def rocm_libraries(family: str) -> list[str]:
    """The system libraries that the Core SDK's tools need, but that its packages do not depend on."""
    return ["libatomic", "libquadmath"] if family == "rhel" else ["libatomic1", "libquadmath0"]


def rocm_prefix(release: str) -> str:
    return f"/opt/rocm/core-{series(release)}" if is_core(release) else f"/opt/rocm-{release}"
