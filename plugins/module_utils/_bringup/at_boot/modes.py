"""Put the GPUs in their partition modes. Usage: modes.py PLAN.json

The role gpu_partition calls this file, and installs a copy for a unit to run. So it imports nothing of the collection.
The files are those of the kernel's amdgpu_gfx.c and amdgpu_gmc.c.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import errno
import json
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

DRIVER_WAIT_S = 300
RELOAD_S = 600
HOLDERS = "Stop what has the GPUs open, monitors too (`fuser -v /dev/kfd /dev/dri/*` lists them), and run again."


class ModeError(Exception):
    pass


def gpus(root: Path) -> list[Path]:
    return sorted(path.parent for path in root.glob("sys/bus/pci/devices/*/current_compute_partition"))


def _text(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""


def current(gpu: Path, kind: str) -> str:
    return _text(gpu / f"current_{kind}_partition")


def in_another_mode(root: Path, kind: str, mode: str | None) -> list[Path]:
    return [gpu for gpu in gpus(root) if mode and current(gpu, kind) != mode]


def require_offered(root: Path, kind: str, mode: str | None) -> None:
    for gpu in in_another_mode(root, kind, mode):
        offered = re.findall(r"\b(?:[A-Z]PX|NPS\d)\b", _text(gpu / f"available_{kind}_partition"))
        if not offered:
            raise ModeError(
                f"The driver offers no change of the {kind} mode of {gpu.name}. In a virtual machine the host sets "
                "it; otherwise it takes a newer driver or firmware."
            )
        if mode not in offered:
            beside = f" beside {current(gpu, 'memory')}" if kind == "compute" else ""
            raise ModeError(f"{gpu.name} offers the {kind} modes {', '.join(offered)}{beside}, and not {mode}.")


def require_unloadable(root: Path) -> None:
    """Raise if the driver is in use.

    A request for a memory mode cannot be withdrawn, so the reload must be possible.
    """
    if _text(root / "sys/module/amdgpu/refcnt") not in ("", "0"):
        raise ModeError(f"A new memory mode needs the driver reloaded, and it is in use. {HOLDERS}")


def _request(root: Path, kind: str, mode: str) -> None:
    require_offered(root, kind, mode)
    for gpu in in_another_mode(root, kind, mode):
        try:
            (gpu / f"current_{kind}_partition").write_text(f"{mode}\n")
        except OSError as error:
            advice = HOLDERS if error.errno == errno.EBUSY else "See `dmesg`."
            raise ModeError(f"{gpu.name} refused the {kind} mode {mode}: {error.strerror}. {advice}") from None


def _modprobe(*arguments: str) -> None:
    try:
        done = subprocess.run(["modprobe", *arguments], capture_output=True, text=True, timeout=RELOAD_S, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ModeError(f"The driver was not reloaded: {error}") from None
    if done.returncode:
        raise ModeError(f"`modprobe {' '.join(arguments)}` failed: {done.stderr.strip()[-500:]} See `dmesg`.")


def wait_for(root: Path, count: int) -> None:
    deadline = time.monotonic() + DRIVER_WAIT_S
    while len(gpus(root)) < count or _text(root / "sys/module/amdgpu/initstate") == "coming":
        if time.monotonic() > deadline:
            raise ModeError(f"After {DRIVER_WAIT_S} s the driver has {len(gpus(root))} of {count} GPUs. See `dmesg`.")
        time.sleep(1)


def apply(root: Path, plan: Mapping[str, Any]) -> None:
    """Set the modes, memory first: the driver applies that as it reloads, and then picks its own compute mode."""
    if in_another_mode(root, "memory", plan["memory"]):
        count = len(gpus(root))
        require_unloadable(root)
        _request(root, "memory", plan["memory"])
        _modprobe("--remove", "amdgpu")
        _modprobe("--ignore-install", "amdgpu")
        wait_for(root, count)
    if plan["compute"]:
        _request(root, "compute", plan["compute"])
    for kind in ("memory", "compute"):
        for gpu in in_another_mode(root, kind, plan[kind]):
            raise ModeError(f"{gpu.name} accepted the {kind} mode {plan[kind]}, but is still in {current(gpu, kind)}.")


def main(root: Path, plan: Mapping[str, Any]) -> str | int:
    try:
        try:
            wait_for(root, plan["gpus"])
        finally:  # one lost GPU must not keep the others out of their mode
            apply(root, plan)
    except ModeError as error:
        return str(error)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path("/"), json.loads(Path(sys.argv[1]).read_text())))
