"""A workspace as a virtual environment on the host."""

from __future__ import annotations

import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..._base import files, process
from ..._catalog.gpus import VISIBILITY
from ..._measure.fabric.jobs import for_each_variable
from ..._system.changes import Changes, SetupError, complaint, output
from ..placement import claims
from ..placement.devices import Gpu
from . import workspaces
from .workspaces import Workspace

PIP_S = 3600
_PIP_ENV = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1"}


class Venv:
    def __init__(self, workspace: Workspace, gpus: Sequence[Gpu], folder: Path) -> None:
        self.workspace, self.gpus, self.path = workspace, gpus, folder / "venv"
        self.python, self.record = str(self.path / "bin/python"), self.path / "gpuops.json"
        self.wheels = workspaces.choose_wheels(workspace, gpus)
        self.torch = [workspace["python"], self.wheels.url, self.wheels.from_index[0]]
        self.packages = [*self.wheels.from_index[1:], *self.wheels.others]
        # `torch` is null in the record from the start of the first install to its end.
        self.held = claims.read_record(self.record, ("torch", "packages"))

    def what_is_lost(self) -> str | None:
        """What a change would destroy."""
        if self.held is None and self.path.exists():
            raise SetupError(f"{self.path} is not from this role. Move it, or give the workspace another name.")
        if self.held and self.held["torch"] not in (None, self.torch):
            return f"Its Python or its PyTorch changes, so {self.path} must be recreated, and jobs in it would break"
        return None

    def converge(self, changes: Changes) -> None:
        fresh = self.held is None or self.held["torch"] != self.torch or not Path(self.python).exists()
        if fresh and changes.record(f"install {self.wheels.from_index[0]} from {self.wheels.url} into {self.path}"):
            self._create()
        due = self.packages and (fresh or (self.held or {}).get("packages") != self.packages)
        if due and changes.record(f"install {', '.join(self.packages)} into {self.path}"):
            self._add_packages()
            self._save_record(self.torch, self.packages)

    def _save_record(self, torch: list[str] | None, packages: list[str]) -> None:
        files.write(self.record, files.dump_json({"torch": torch, "packages": packages}))

    def _create(self) -> None:
        """Create the environment.

        One cannot be built elsewhere and moved, so the old one is renamed, and restored if the new one fails.
        """
        aside = self.path.with_name(".venv-before")
        if self.held and self.held["torch"]:
            shutil.rmtree(aside, ignore_errors=True)
            self.path.rename(aside)
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        self._save_record(None, [])
        try:
            output([self.workspace["python"], "-m", "venv", str(self.path)], 600)
            self._pip(f"--index-url={self.wheels.url}", self.wheels.from_index[0])
        except SetupError:
            shutil.rmtree(self.path)
            if aside.exists():
                aside.rename(self.path)
            raise
        self._save_record(self.torch, [])
        shutil.rmtree(aside, ignore_errors=True)

    def _add_packages(self) -> None:
        """Install the other packages with torch pinned.

        Otherwise one that wants another torch would bring PyPI's, which is built for CUDA.
        """
        listed = output([self.python, "-m", "pip", "list", "--format=freeze"], 300, _PIP_ENV).splitlines()
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as held:
            held.writelines(f"{line}\n" for line in listed if line.startswith("torch=="))
            held.flush()
            if self.wheels.from_index[1:]:
                self._pip(f"--constraint={held.name}", f"--index-url={self.wheels.url}", *self.wheels.from_index[1:])
            if self.wheels.others:
                self._pip(f"--constraint={held.name}", *self.wheels.others)

    def _pip(self, *arguments: str) -> None:
        result = process.run([self.python, "-m", "pip", "install", *arguments], PIP_S, env=_PIP_ENV)
        lacking = re.search(r"does not provide the extra '(device-\w+)'", result.stdout + result.stderr)
        if result.rc != 0:
            raise SetupError(
                f"pip could not install {arguments[-1]}: {complaint(result)}\nCheck that the node reaches the index, "
                f"and that it has wheels of that version for {self.workspace['python']} (pytorch_python names another)."
            )
        if lacking:  # pip only warns
            raise SetupError(f"{self.wheels.url} has no {lacking[1]} for this PyTorch. Name another index or version.")

    def script(self) -> list[str]:
        visible = ",".join(str(ordinal) for gpu in self.gpus for ordinal in gpu.ordinals)
        env = {**(self.workspace["env"] or {}), "HIP_VISIBLE_DEVICES": visible or "-1", "VIRTUAL_ENV": str(self.path)}
        return [
            for_each_variable('printenv "${entry%%=*}" >/dev/null || export "$entry"'),
            f"unset PYTHONHOME {' '.join(VISIBILITY)}",
            *(f"export {name}={shlex.quote(value)}" for name, value in env.items()),
            'export PATH="$VIRTUAL_ENV/bin:$PATH"',
            'exec "$@"',
        ]
