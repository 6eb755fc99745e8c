"""Give the RoCE adapters their traffic classes. Usage: classes.py PLAN.json

The role fabric calls this file, and installs a copy for a unit to run. So it imports nothing of the collection.

A step has ``run``, a command, or ``write``, the texts of files under ``folder``. An ``optional`` one may fail.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import json
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

DEVICE_WAIT_S = 180
COMMAND_S = 60


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Path]:
    """Create a device's configfs folder for a while. Its files exist only then, and the driver cannot be unloaded."""
    is_ours = not folder.exists() and folder.parent.is_dir()
    if is_ours:
        folder.mkdir()
    try:
        yield folder
    finally:
        if is_ours:
            folder.rmdir()


def _write(folder: Path, texts: Sequence[Sequence[str]]) -> str | None:
    path = folder
    try:
        with opened(folder):
            for name, text in texts:
                path = folder / name
                path.write_text(f"{text}\n")
    except OSError as error:
        return f"{path} was not written: {error.strerror}."
    return None


def _run(argv: Sequence[str]) -> str | None:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=COMMAND_S, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"`{shlex.join(argv)}` failed: {error}"
    return f"`{shlex.join(argv)}` failed: {(done.stderr or done.stdout).strip()[-500:]}" if done.returncode else None


def apply(root: Path, steps: Sequence[Mapping[str, Any]]) -> str | None:
    """Run one port's steps, and return the error of the first required one that fails."""
    for step in steps:
        trouble = _run(step["run"]) if "run" in step else _write(root / step["folder"], step["write"])
        if trouble and not step.get("optional"):
            return trouble
    return None


def main(root: Path, plan: Mapping[str, Any]) -> str | int:
    """One lost adapter must not keep the others from their settings."""
    deadline, troubles = time.monotonic() + DEVICE_WAIT_S, []
    for port, steps in plan["ports"].items():
        device = root / "sys/class/infiniband" / port.rpartition(":")[0]
        while not device.exists() and time.monotonic() < deadline:
            time.sleep(1)
        if trouble := apply(root, steps) if device.exists() else f"It did not appear in {DEVICE_WAIT_S} s.":
            troubles.append(f"{port}: {trouble}")
    return "\n".join(troubles) or 0


if __name__ == "__main__":
    sys.exit(main(Path("/"), json.loads(Path(sys.argv[1]).read_text())))
