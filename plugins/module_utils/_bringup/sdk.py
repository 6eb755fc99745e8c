"""Install releases of ROCm side by side, from either of AMD's streams."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .._base.errors import InputError
from .._base.versions import numbers, series, starts_with
from .._catalog import compatibility, repositories, software
from .._catalog.repositories import is_core, rocm_prefix
from .._system.changes import HEADER, Changes, Record, SetupError
from .._system.packages import Packages, System, installed, patiently, superseded, versions
from . import amd_repository, driver_package, sdk_environment
from .amd_repository import Access, NoPackagesError, Source
from .survey import Survey, enforce, read_release, survey

ROLE = "rocm_sdk"
PIN = "/etc/apt/preferences.d/gpuops-rocm-{}.pref"
UNMET = r"(?i)nothing provides|unmet dependencies"
ELSEWHERE = {"rhel": "EPEL and CodeReady Builder", "suse": "Package Hub and the desktop and development modules"}


def read_versions(version: Any, extra: Any, prefix: str = "") -> list[str]:
    """The default release, then the others."""
    extra = re.findall(r"[^\s,]+", extra) if isinstance(extra, str) else extra
    extra = [] if extra is None else extra if isinstance(extra, list) else [extra]
    first = read_release(version, f"{prefix}version")
    others = [release for each in extra if (release := read_release(each, f"{prefix}extra_versions"))]
    if not first:
        if others:
            raise InputError(f"{prefix}extra_versions needs {prefix}version, which names the default release.")
        return []
    wanted = list(dict.fromkeys([first, *others]))
    exact = set(map(software.exact_rocm, wanted))
    if len(set(map(is_core, exact))) > 1:
        raise InputError(
            f"ROCm {' and '.join(wanted)} cannot share a node: releases up to 7.2 make /opt/rocm a link, and the Core "
            "SDK makes it a folder. Keep to one stream, and use images for the other."
        )
    if len(set(map(rocm_prefix, exact))) < len(exact):
        raise InputError(f"Of ROCm {' and '.join(wanted)}, two would share a folder. Ask for one release of a series.")
    return wanted


def pin_text(release: str) -> str:
    """The apt pin.

    Up to 7.2 it is AMD's own rule. For the Core SDK it holds the patch release, which package names lack.
    """
    if not is_core(release):
        return f"{HEADER}Package: *{release}\nPin: release o=repo.radeon.com\nPin-Priority: 600\n"
    return f"{HEADER}Package: {_series_glob(release)}\nPin: version {release}*\nPin-Priority: 1001\n"


def converge(changes: Changes, **options: Any) -> dict[str, Any]:
    wanted = read_versions(options["version"], options["extra_versions"])
    access, node, record, packages = Access.read(ROLE, options), survey(), Record(changes, ROLE), Packages(changes)
    if not wanted:
        raise InputError('version is empty. Give a release, such as "7.2.4".')
    access.use_proxy()
    releases = list(dict.fromkeys(_resolve(each, node) for each in wanted))
    targets = {gpu.gfx or "unknown" for gpu in node.gpus}
    profile = options["profile"]
    names = {release: repositories.rocm_packages(release, profile, targets) for release in releases}
    missing = [release for release in releases if not _present(release, profile, names[release], node, record)]
    switching = node.rocm.version != releases[0]
    if missing or switching:
        _check_compatibility(changes, node, [*missing, *releases[:1]], options)
    gone = _install(changes, packages, record, access, {release: names[release] for release in missing}, options)
    sdk_environment.set_default(changes, rocm_prefix(releases[0]), options["modules"])
    beside = [] if gone else [each for each in node.rocm.installed if os.path.isdir(rocm_prefix(each))]
    by_prefix = {rocm_prefix(release): release for release in [*beside, *releases]}
    modules = {release: prefix for prefix, release in by_prefix.items()} if options["modules"] else {}
    sdk_environment.set_modules(changes, packages, modules, releases[0])
    return {
        "version": releases[0],
        "prefix": rocm_prefix(releases[0]),
        "installed": sorted(by_prefix.values(), key=numbers),
    }


def _resolve(wanted: str, node: Survey) -> str:
    """The exact release to use. ``7.2`` matches any 7.2 that the node already has."""
    present = sorted(node.rocm.installed, key=lambda release: (release == node.rocm.version, numbers(release)))
    fitting = [release for release in present if starts_with(release, wanted) and os.path.isdir(rocm_prefix(release))]
    return fitting[-1] if fitting else software.exact_rocm(wanted)


def _present(release: str, profile: str, names: Sequence[str], node: Survey, record: Record) -> bool:
    """Whether the release is installed. One that we did not install counts, unless it lacks the requested libraries."""
    if release not in node.rocm.installed or not os.path.isdir(rocm_prefix(release)):
        return False
    if release not in record.get("ours", []):
        folder = f"{rocm_prefix(release)}/lib"
        return profile != "libraries" or all(glob.glob(f"{folder}/{name}") for name in repositories.LIBRARY_FILES)
    if not is_core(release):
        return installed(names) == list(names)
    found = versions(_series_glob(release))
    return all(starts_with(found.get(name, ""), release) for name in names) and not superseded(_series_glob(release))


def _series_glob(release: str) -> str:
    """The Core SDK's packages, which a patch release replaces."""
    return f"amdrocm*{series(release)}*"


def _later_patches(release: str) -> list[str]:
    """The installed packages from a later patch release.

    A downgrade must name each, since dependencies do not pull them down.
    """
    return [
        name
        for name, version in sorted(versions(_series_glob(release)).items())
        if starts_with(version, series(release)) and numbers(version)[: len(numbers(release))] > numbers(release)
    ]


def _check_compatibility(changes: Changes, node: Survey, releases: Sequence[str], options: dict[str, Any]) -> None:
    """Check the releases against the compatibility table, for the driver that the next boot will load."""
    package = driver_package.installed(Record(changes, "amdgpu_driver"))
    coming = read_release(options["driver_version"], "driver_version") or (package and package.release)
    driver = software.driver_of_release(coming) if coming else software.driver_of_module(node.driver.version)
    found = [each for release in releases for each in compatibility.against_rocm(node.machine, release, driver)]
    enforce(changes, [*found, *compatibility.system(node.machine)], ROLE, options["allow_unsupported"])


def _conflicting_packages(core: bool) -> list[str]:
    """The installed packages that conflict with this stream.

    Up to 7.2 it is enough to find rocm-core, on which all others depend; a single-version install has it without a
    number.
    """
    if core:
        return sorted(name for name in versions("rocm-core*") if re.fullmatch(r"rocm-core[\d.]*", name))
    others = [name for name in versions("amdrocm*") if name != "amdrocm-repo"]
    return sorted([*versions("rocm-core"), *others])


def _install(
    changes: Changes,
    packages: Packages,
    record: Record,
    access: Access,
    names: dict[str, list[str]],
    options: dict[str, Any],
) -> bool:
    """Install the releases. Returns whether conflicting ones were removed."""
    if not names:
        return False
    system, core = System.here(), is_core(next(iter(names)))
    conflicts = _conflicting_packages(core)
    if conflicts and not options["allow_replace"]:
        raise SetupError(
            f"ROCm {', '.join(names)} cannot be installed beside {', '.join(conflicts[:4])}. To remove that ROCm "
            "and all that depends on it, set rocm_sdk_allow_replace: true."
        )
    if core and not conflicts and os.path.islink("/opt/rocm") and os.path.exists("/opt/rocm"):
        raise SetupError(
            "/opt/rocm is a link to a ROCm that no package owns, and the Core SDK needs a folder. Remove it."
        )
    sources = {}
    for release in names:
        location = repositories.rocm(amd_repository.platform(system), release)
        name = f"gpuops-rocm-{f'core-{numbers(release)[0]}' if core else release}"
        sources[release] = Source(changes, packages, access, name, location)
    record.set(ours=sorted({*record.get("ours", []), *names}))
    if conflicts:
        packages.remove(conflicts)
    if core:
        if os.path.islink("/opt/rocm") and not os.path.exists("/opt/rocm"):
            changes.remove("/opt/rocm")
        packages.ensure(repositories.rocm_libraries(system.family))
    for release, source in sources.items():
        source.add()
        later = []
        if system.family == "debian":
            changes.write(PIN.format(series(release) if core else release), pin_text(release))
        elif core:
            packages.erase_superseded(_series_glob(release))
            later = _later_patches(release)
        with contextlib.nullcontext() if core else provided(source, release, names[release]):
            source.install(names[release], "/opt", release if core else "", along=later)
    return bool(conflicts)


@contextlib.contextmanager
def provided(rocm: Source, release: str, names: Sequence[str]) -> Iterator[None]:
    """Provide AMD's graphics repository while ``names`` are installed from ``rocm``, and explain unmet dependencies."""
    graphics, trouble = None, ""
    location = repositories.graphics(amd_repository.platform(System.here()), release)
    try:
        graphics = Source(rocm.changes, rocm.packages, rocm.access, f"gpuops-rocm-graphics-{release}", location)
    except NoPackagesError:  # the system's own packages may do, and a mirror need not have it
        trouble = f"AMD's graphics packages were not found at {rocm.access.mirror or location.site}/{location.path}."
        rocm.changes.warnings.append(trouble)
    try:
        if graphics:
            graphics.add()
        _refuse_doca_conflict(rocm, names)
        yield
    except SetupError as error:
        if not re.search(UNMET, str(error)):
            raise
        enable = f"ROCm needs {ELSEWHERE[rocm.family]} to be enabled." if rocm.family in ELSEWHERE else ""
        fewer = "rocm_sdk_profile: libraries needs less." if f"rocm{release}" in names else ""
        raise SetupError("\n".join(filter(None, [str(error), trouble, enable, fewer]))) from None
    finally:
        # It also offers a driver, which the system's next upgrade would take.
        if graphics and not repositories.has_graphics_folder(release):
            graphics.withdraw()


def _refuse_doca_conflict(rocm: Source, names: Sequence[str]) -> None:
    """Refuse an install that would conflict with DOCA-OFED's UCX.

    Full ROCm pulls in Ubuntu 24.04's UCX, through OpenCV and Open MPI.
    """
    if rocm.family != "debian" or rocm.changes.check_mode or not installed(["ucx"]):
        return
    rocm.packages.refresh()
    if re.search(r"(?m)^Inst libucx0 ", patiently(["apt-get", "--simulate", "install", *names]).stdout):
        raise SetupError(
            f"{', '.join(names)} would install libucx0, which conflicts with the package ucx of DOCA-OFED. "
            "Set rocm_sdk_profile: libraries."
        )
