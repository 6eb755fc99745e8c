"""Load the back end that the plan names. This touches no GPU: its state would not survive the fork of a worker."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any


def load(plan: Mapping[str, Any]) -> tuple[ModuleType | None, dict[str, Any]]:
    """The back end's module of steps, or None if it cannot run, and the event that reports this."""
    for name, value in plan["variables"].items():
        os.environ.setdefault(name, value)
    os.environ.setdefault("NCCL_DEBUG", "WARN")  # else RCCL does not print the cause of an error
    return _native(plan) if plan["backend"] == "native" else _torch()


def _native(plan: Mapping[str, Any]) -> tuple[ModuleType | None, dict[str, Any]]:
    from .native import libraries, steps

    platform = libraries.platform(bool(plan["amd_gpus"]))
    found = libraries.find(platform)
    real = {part: os.path.realpath(path) for part, path in found.items()}
    event = {"event": "native", "platform": platform, "libraries": real}
    return steps if {"runtime", "compiler"} <= set(found) else None, event


def _torch() -> tuple[ModuleType | None, dict[str, Any]]:
    os.environ["PYTORCH_TUNABLEOP_ENABLED"] = "0"  # tuning takes minutes, writes files, and differs by GPU
    try:
        import torch

        from .pytorch import steps
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        return None, {"event": "no_torch", "missing": missing, "detail": f"{type(error).__name__}: {error}"[:400]}
    versions = {"version": str(torch.__version__), "hip": torch.version.hip, "cuda": torch.version.cuda}
    return steps, {"event": "torch", **versions, "started_early": torch.cuda.is_initialized() or _holds_the_driver()}


def _holds_the_driver() -> bool:
    for descriptor in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) == "/dev/kfd":
                return True
    return False
