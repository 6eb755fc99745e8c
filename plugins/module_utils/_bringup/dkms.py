"""Have DKMS build AMD's driver for the running and the next kernel, and say why if it cannot."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from .._base import files, process
from .._base.versions import order
from .._system.changes import Changes, SetupError, complaint, read
from .._system.packages import DEADLINE_S, Packages, System, versions

TREE = Path("/var/lib/dkms/amdgpu")
KEPT_LOG = "/var/log/gpuops-rocm-dkms.log"
# What a line of make.log means, the most specific first.
CAUSES = (
    (r"No space left on device", "A disk is full. Free some space, and run again."),
    (r"Killed signal|[Oo]ut of memory", "The compiler ran out of memory."),
    (r"(gcc|cc|clang)[\w.-]*: (command )?not found", "Install the compiler that this kernel was built with."),
    (r"unrecognized command.line option", "Install the compiler that this kernel was built with."),
    (r"\b(error|ERROR):|\*\*\* ", "Choose a newer amdgpu_driver_version, or boot a kernel that this one supports."),
)
SHIM = "605dab50-e046-4300-abb6-3dd810dd8b23"
# The lists of certificates that the kernel trusts. Each holds complete certificates, in DER.
TRUSTED = ("mok-variables/MokListRT", f"efivars/MokListRT-{SHIM}", "efivars/db-d719b2cb-3d3a-4596-a3bc-dad00e67656f")
VALIDATION_OFF = ("mok-variables/MokSBStateRT", f"efivars/MokSBStateRT-{SHIM}")


class BuildError(SetupError):
    """The module did not compile."""


def kernels(running: str) -> tuple[str, ...]:
    """The running kernel, and the newest installed one, which the next boot will normally start."""
    found = [path.name.removeprefix("vmlinuz-") for path in Path("/boot").glob("vmlinuz-[1-9]*")]
    newest = max(found, key=order, default=running)
    return (running, newest) if order(newest) > order(running) else (running,)


def built(kernel: str) -> str | None:
    """The version of the source, such as 6.16.13-2327507.24.04, whose module this kernel has."""
    links = [link for link in TREE.glob(f"kernel-{kernel}-*") if link.is_symlink() and link.exists()]
    return os.readlink(links[0]).partition("/")[0] if links else None


def source(package_version: str) -> str | None:
    """The DKMS version of an amdgpu-dkms package: its module version and its build number."""
    module, _dash, build = package_version.rpartition(":")[2].partition("-")
    start = f"amdgpu-{'.'.join(module.split('.')[:3])}"
    names = sorted(path.parent.name for path in Path("/usr/src").glob(f"{start}*/dkms.conf"))
    names = [name for name in names if build.partition(".")[0] in name] or names
    return names[-1].removeprefix("amdgpu-") if names else None


def header_packages(system: System, kernel: str) -> list[str]:
    if system.family == "debian":
        return [f"linux-headers-{kernel}"]
    if system.family == "rhel":
        return [f"kernel{'-uek' if 'uek' in kernel else ''}-devel-{kernel}"]
    version, _dash, flavour = kernel.rpartition("-")
    return [f"kernel-{flavour}-devel={version}.1"]


def extra_modules(packages: Packages, kernel: str) -> list[str]:
    """Ubuntu's cloud images leave out the package that has amdgpu and the modules that it needs."""
    name = f"linux-modules-extra-{kernel}"
    return [name] if "ubuntu" in System.here().ids and packages.offered(name) else []


def prepare(packages: Packages, wanted: Sequence[str]) -> None:
    """Install DKMS and the headers, those of future kernels included."""
    system, names = System.here(), ["dkms"]
    for kernel in wanted:
        names += [] if os.path.isdir(f"/lib/modules/{kernel}/build") else header_packages(system, kernel)
        names += extra_modules(packages, kernel)
    if system.family == "debian":
        following = [name.replace("image", "headers") for name in versions("linux-image-[a-z]*")]
        names += [name for name in following if not re.search(r"-\d+\.\d+\.\d", name) and packages.offered(name)]
    try:
        packages.ensure(names)
    except SetupError as error:
        where = {"rhel": " DKMS comes from EPEL.", "suse": " DKMS comes from SUSE's Package Hub."}.get(
            system.family, ""
        )
        raise SetupError(
            f"{error}\nThe driver needs DKMS and the headers of Linux {' and '.join(wanted)}.{where} Where the headers "
            "are no longer offered, upgrade the kernel and reboot."
        ) from None


def clear_leftovers(changes: Changes) -> None:
    """An upgrade can leave a version whose source is gone, and every dkms command then fails."""
    for link in [folder / "source" for folder in TREE.glob("*")]:
        if link.is_symlink() and not (link / "dkms.conf").exists() and changes.record(f"remove {link.parent}"):
            shutil.rmtree(link.parent)


def build(changes: Changes, version: str, kernel: str) -> None:
    if changes.record(f"build amdgpu {version} for Linux {kernel}"):
        result = process.run(["dkms", "install", "--force", "-m", "amdgpu", "-v", version, "-k", kernel], DEADLINE_S)
        if result.rc != 0:
            raise failure(version) or BuildError(f"DKMS could not build the driver: {complaint(result)}")


def failure(version: str | None) -> BuildError | None:
    """The error of this version's last build, if it failed. DKMS moves the log away after a successful build."""
    path = TREE / f"{version}/build/make.log"
    if not path.is_file():
        return None
    log = path.read_bytes()
    try:
        files.write(KEPT_LOG, log)
    except OSError:
        return BuildError(explain(log.decode(errors="replace")))
    return BuildError(f"{explain(log.decode(errors='replace'))} The whole log is {KEPT_LOG}.")


def explain(log: str) -> str:
    kernel, lines = re.search(r"for kernel (\S+)", log), log.strip().splitlines()
    shown, advice = lines[-5:], ""
    for pattern, meaning in CAUSES:
        found = [line for line in lines if re.search(pattern, line)]
        if found:
            shown, advice = found[:3], meaning
            break
    quoted = "".join(f"  {line.strip()[-300:]}\n" for line in shown)
    return f"DKMS could not build the driver{f' for Linux {kernel[1]}' if kernel else ''}:\n{quoted}{advice}"


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def certificate(root: Path, ubuntu: bool) -> str:
    """The path of the certificate that dkms(8) signs with."""
    files = [root / "etc/dkms/framework.conf", *sorted(root.glob("etc/dkms/framework.conf.d/*.conf"))]
    chosen = re.findall(r"""(?m)^\s*mok_certificate=["']?([^"'\s]+)""", "\n".join(read(path) or "" for path in files))
    return chosen[-1] if chosen else "/var/lib/shim-signed/mok/MOK.der" if ubuntu else "/var/lib/dkms/mok.pub"


def require_enrolled_key(ubuntu: bool, root: Path = Path("/")) -> None:
    efi, path = root / "sys/firmware/efi", certificate(root, ubuntu)
    ours = _bytes(root / path.lstrip("/"))
    if any(_bytes(efi / name).endswith(b"\1") for name in VALIDATION_OFF):
        return
    if ours and any(ours in _bytes(efi / name) for name in TRUSTED):
        return
    make = "" if ours else "make DKMS's key as docs/driver-and-rocm.md shows, "
    raise SetupError(
        f"Secure Boot is on, and the kernel would reject AMD's driver: the key {path} is not enrolled. Either turn "
        f"Secure Boot off; or {make}run `mokutil --import {path}`, reboot, and confirm at the console; or set "
        "amdgpu_driver_source: distribution, whose driver is signed."
    )
