"""Install systemd's units, and ask about them."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from .._base import files
from .changes import HEADER, Changes, output, read_record

UNITS = "etc/systemd/system"
PYTHON = "/usr/bin/python3"
JOB_STARTERS = "slurmd.service docker.service containerd.service kubelet.service"
EXPORTER = "amd-metrics-exporter.service gpuagent.service"  # in the order in which AMD stops them


class Unit:
    """A unit file of ours. It is enabled by its link, which also works before systemd has started."""

    def __init__(self, name: str, wanted_by: str | None = "multi-user.target", root: Path = Path("/")) -> None:
        self.name, self.path = name, root / UNITS / name
        self._link = root / UNITS / f"{wanted_by}.wants" / name if wanted_by else None

    def install(self, changes: Changes, text: str) -> bool:
        """Write and enable the unit, and return whether its text changed."""
        written = changes.write(self.path, text)
        if self._link and not self._link.is_symlink() and changes.record(f"enable {self.name}"):
            self._link.parent.mkdir(exist_ok=True)
            self._link.symlink_to(f"/{UNITS}/{self.name}")
        return written

    def remove(self, changes: Changes) -> None:
        for path in filter(None, (self._link, self.path)):
            changes.remove(path)


def reload(changes: Changes) -> None:
    """Have systemd read the units that changed."""
    if running() and not changes.check_mode:
        output(["systemctl", "daemon-reload"], 300)


def running() -> bool:
    return os.path.isdir("/run/systemd/system")


def show(units: Sequence[str], *properties: str) -> dict[str, dict[str, str]]:
    """The properties of those units that exist, by each unit's real name."""
    units = [unit for unit in units if "@." not in unit]  # a template has no state
    if not units or not running():
        return {}
    text = output(["systemctl", "show", f"--property={','.join(('Id', 'LoadState', *properties))}", *units])
    blocks = [dict(line.split("=", 1) for line in block.splitlines() if "=" in line) for block in text.split("\n\n")]
    return {block["Id"]: block for block in blocks if block.get("LoadState") == "loaded"}


class BootUnit:
    """A unit that runs one of our programs at each boot, with a JSON plan as its argument."""

    def __init__(self, root: Path, name: str) -> None:
        self._root = root
        self.name = f"gpuops-{name}.service"
        self._program = f"usr/local/lib/gpuops-rocm/{name}.py"
        self._plan = f"etc/gpuops/{name}.json"
        self._unit = Unit(self.name, root=root)

    def plan(self) -> dict[str, Any]:
        return read_record(self._root / self._plan)

    def install(
        self,
        changes: Changes,
        program: ModuleType,
        plan: Mapping[str, Any],
        about: str,
        after: str,
        before: str = JOB_STARTERS,
    ) -> None:
        # The name that outlives an upgrade of the system, and never a link in somebody's virtual environment.
        python = os.path.realpath(sys.executable)
        python = PYTHON if os.path.realpath(PYTHON) == python else python
        changes.write(self._root / self._program, HEADER + inspect.getsource(program), show=False)
        changes.write(self._root / self._plan, files.dump_json(plan))
        self._unit.install(
            changes,
            f"{HEADER}[Unit]\nDescription={about}\nAfter={after}\nBefore={before}\n\n"
            f"[Service]\nType=oneshot\nRemainAfterExit=yes\nTimeoutStartSec=30min\n"
            f'ExecStart="{python}" -I /{self._program} /{self._plan}\n\n[Install]\nWantedBy=multi-user.target\n',
        )

    def remove(self, changes: Changes) -> None:
        self._unit.remove(changes)
        for path in (self._program, self._plan):
            changes.remove(self._root / path)
