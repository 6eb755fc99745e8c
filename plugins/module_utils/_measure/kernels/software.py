"""Choose the back end and the Python or image that runs it, and name the libraries that it lacks."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._base import process
from ..._base.findings import Fix, by_hand, by_role
from ..._catalog.compatibility import reported
from ..._catalog.engines import DEFAULTS
from ..._catalog.software import exact_rocm
from ..._containers import engines
from ..._system.changes import SetupError
from ..._system.packages import System, installed
from .program.native import libraries
from .request import TORCH_IMAGES, Request

PROBE_S = 30
SEARCH_S = 45  # after this, no further candidate is probed
# Prints "rocm" for a ROCm build and "other" for any other, in a fraction of the time that importing torch takes.
_PROBE = """import importlib.util, os, runpy, sys
sys.path = [entry for entry in sys.path if entry]
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
print("rocm" if runpy.run_path(folder + "/version.py").get("hip") else "other")
"""
ADVISED_ROCM = ("7.2", "7.1")  # we advise the first with no known problem on the node's GPUs
# The package that holds each library: in ROCm up to 7.2, and in the Core SDK.
PACKAGES = {
    "compiler": ("rocm-hip-runtime", "amdrocm-runtime"),
    "blas": ("rocm-hip-libraries", "amdrocm-blas"),
    "collectives": ("rocm-hip-libraries", "amdrocm-rccl"),
}
INSTALLERS = {"debian": "apt", "rhel": "dnf", "suse": "zypper"}


def choose(request: Request, amd_gpus: int) -> Request:
    """The request, with ``backend`` resolved to native or torch."""
    if request.backend == "native":
        return request
    torch = request._replace(backend="torch")
    if request.python or request.image:
        return torch
    for image in request.try_images:
        if _torch_build(torch._replace(image=image)):
            return torch._replace(image=image)
    if request.on_cpu:
        parts, needed = set(), {"runtime"}
    else:
        parts = set(libraries.find(libraries.platform(bool(amd_gpus)))) if request.backend == "auto" else set()
        needed = {"runtime", "compiler", "blas"} | ({"collectives"} if amd_gpus > 1 else set())
    if needed <= parts:
        return request._replace(backend="native")
    deadline, unsuitable = time.monotonic() + SEARCH_S, []
    for candidate in _candidates(torch):
        build = _torch_build(candidate)
        if build == "rocm" or (build and not amd_gpus):
            return candidate
        if build:
            unsuitable.append(candidate)
        if time.monotonic() > deadline:
            break
    # No back end can run every check here. The findings will say what is missing.
    return request._replace(backend="native") if parts else next(iter(unsuitable), torch)


def _candidates(torch: Request) -> Iterator[Request]:
    yield torch
    for pattern in torch.try_pythons:
        yield from (torch._replace(python=path) for path in sorted(glob.glob(os.path.expanduser(pattern))))
    for name in [torch.engine] if torch.engine else DEFAULTS:
        with contextlib.suppress(engines.UnavailableError):
            images = engines.find_engine(name).torch_images(TORCH_IMAGES)
            yield from (torch._replace(image=image, engine=name) for image in images)


def _torch_build(candidate: Request) -> str:
    """Which kind of PyTorch is there; empty if none."""
    if not candidate.image:
        answer = process.run([candidate.python or "python3", "-c", _PROBE], PROBE_S)
    else:
        try:
            engine = engines.find_engine(candidate.engine, candidate.image)
        except engines.UnavailableError:
            return ""
        answer = engines.run(engine, candidate.image, ["python3", "-c", _PROBE], PROBE_S)
    return "".join(answer.stdout.split()[-1:]) if answer.rc == 0 else ""


def get_rocm(gpus: Sequence[Mapping[str, Any]] = ()) -> Fix:
    targets = [gpu.get("gfx") for gpu in gpus if not gpu.get("hidden")]
    release = min(ADVISED_ROCM, key=lambda each: any(reported("ROCm", exact_rocm(each), targets)))
    return by_role("setup", "rocm_sdk", rocm_sdk_version=release, rocm_sdk_profile="libraries")


def missing_libraries(
    platform: str, found: Mapping[str, str], image: str | None = None, gpus: Sequence[Mapping[str, Any]] = ()
) -> dict[str, tuple[str, Fix]]:
    """The name and the fix of each missing library, by its part: compiler, blas and so on."""
    lacking = {part: name for part, name in libraries.NAMES[platform].items() if part not in found}
    if image or platform != "rocm":
        advice = "Use an image that has it, or name no image." if image else "Put its folder on LD_LIBRARY_PATH."
        return {part: (name, by_hand("setup", advice)) for part, name in lacking.items()}
    return {part: (name, _install_command(part, found.get("runtime", ""), gpus)) for part, name in lacking.items()}


def _install_command(part: str, runtime: str, gpus: Sequence[Mapping[str, Any]]) -> Fix:
    """The command that installs the missing package for the node's ROCm.

    The role cannot do it, since it does not touch a ROCm that someone else installed.
    """
    prefix = re.match(r"/opt/rocm(/core)?(?:-([\d.]+))?/", os.path.realpath(runtime))
    if not prefix:  # none, or not from AMD's packages
        return get_rocm(gpus)
    core, release = bool(prefix[1]), prefix[2] or ""
    try:
        installer = INSTALLERS[System.here().family]
    except SetupError:
        return by_hand("setup", "Install it with the system's package manager.")
    side_by_side = core or installed([f"rocm-core{release}"])  # then each package's name ends in the release
    return by_hand("setup", "", f"sudo {installer} install {PACKAGES[part][core]}{release if side_by_side else ''}")
