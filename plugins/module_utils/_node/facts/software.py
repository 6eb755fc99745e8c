"""The kernel driver, the host's ROCm, and the environment variables that affect a job."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._catalog.compatibility import Machine
from ..probe.snapshot import Snapshot
from .gpus import Gpu
from .host import Host

MODULE = "sys/module/amdgpu"
SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
MODPROBE_FOLDERS = ("etc/modprobe.d", "run/modprobe.d", "usr/lib/modprobe.d", "lib/modprobe.d")
# Kernel parameters. `modprobe amdgpu` gets past the first kind only.
BLACKLISTS_DRIVER = r"(modprobe|rd\.driver)\.blacklist=(.*,)?amdgpu(,|$)"
FORBIDS_DRIVER = r"nomodeset$|amdgpu\.modeset=0|module_blacklist=(.*,)?amdgpu(,|$)"
FABRIC_ENV = "etc/gpuops/fabric.env"
# From weakest to strongest. RCCL reads its own files only for what the environment does not set.
RCCL_FILES = ("etc/nccl.conf", "etc/rccl.conf")
VARIABLE_FILES = (*RCCL_FILES, "etc/environment", FABRIC_ENV, "proc/self/environ", "")


class Driver(NamedTuple):
    loaded: bool
    state: str | None
    version: str | None  # the distribution's own driver has none
    blacklisted_by: list[str]
    secure_boot: bool | None


class Rocm(NamedTuple):
    version: str | None  # the default one
    installed: list[str]


def driver(snapshot: Snapshot, bound: bool) -> Driver:
    """``bound`` says that some GPU is already bound to the driver."""
    files = [f"{folder}/{name}" for folder in MODPROBE_FOLDERS for name in snapshot.names(folder, r".*\.conf")]
    rule = r"(?m)^\s*(blacklist\s+amdgpu|install\s+amdgpu\s+\S*bin/(false|true))\s*(#.*)?$"
    blocking = [path for path in files if re.search(rule, snapshot.text(path) or "")]
    secure_boot = snapshot.ask("binary", SECURE_BOOT)
    return Driver(
        loaded=bound or snapshot.has(MODULE),
        state=snapshot.text(f"{MODULE}/initstate"),
        version=snapshot.text(f"{MODULE}/version") or None,
        blacklisted_by=[f"/{path}" for path in blocking if f"usr/{path}" not in blocking],
        secure_boot=secure_boot.endswith("01") if secure_boot else None,
    )


def rocm(snapshot: Snapshot) -> Rocm:
    def version(prefix: str) -> str | None:
        found = re.match(r"\d+(\.\d+)+", snapshot.text(f"{prefix}/.info/version") or "")
        return found[0] if found else None

    prefixes = [f"opt/{name}" for name in snapshot.names("opt", r"rocm-\d.*")]
    prefixes += [f"opt/rocm/{name}" for name in snapshot.names("opt/rocm", r"core-\d.*")]
    installed = list(dict.fromkeys(filter(None, map(version, prefixes))))
    default = version("opt/rocm") or version("opt/rocm/core") or (installed[-1] if installed else None)
    return Rocm(default, installed if default in installed or not default else [*installed, default])


def machine(gpus: list[Gpu], host: Host) -> Machine:
    """The node as the compatibility table sees it."""
    models = tuple(sorted({gpu.model for gpu in gpus if gpu.model}))
    return Machine(models, host.os_id, host.os_version or "", (host.kernel,) if host.kernel else ())


def variables(snapshot: Snapshot, paths: tuple[str, ...] = VARIABLE_FILES) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in paths:
        own = snapshot.ask("variables", path) or {}
        # RCCL reads its files after the runtime has started, which is too late for the runtime's variables.
        found.update({name: own[name] for name in own if not (path in RCCL_FILES and name.startswith("HSA_"))})
    return found
