"""A workspace as a long-running container, which has only its own GPUs."""

from __future__ import annotations

import hashlib
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..._containers import kept
from ..._containers.kinds.oci import WORKSPACE_LABEL, OciEngine
from ..._measure.fabric.jobs import for_each_variable
from ..._system.changes import Changes, SetupError
from ..placement.devices import Gpu
from .workspaces import Workspace

FOLDER_LABEL, SETTINGS_LABEL = WORKSPACE_LABEL, "gpuops.rocm.settings"
# As the first process, a shell reaps the orphans of jobs, and this one also obeys a stop.
IDLE = ["/bin/sh", "-c", "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done"]


class Existing(kept.Kept):
    """The container that already has a workspace's name, if there is one."""

    def __init__(self, engine: OciEngine, name: str, folder: Path) -> None:
        super().__init__(engine, f"pytorch-{name}")
        self.folder = folder
        self.is_ours = self.labels.get(FOLDER_LABEL) == str(folder)

    def what_is_lost(self) -> str | None:
        return f"A job runs in the container {self.name}" if self.is_ours and self.found.get("ExecIDs") else None

    def converge(self, changes: Changes) -> None:
        """Remove the container, if this role created it."""
        if self.is_ours:
            self.remove(changes)


class Container:
    def __init__(self, workspace: Workspace, gpus: Sequence[Gpu], existing: Existing, image: str) -> None:
        self.existing, self.engine, self.image = existing, existing.engine, image
        self.env, self.minors = workspace["env"] or {}, [minor for gpu in gpus for minor in gpu.render_minors]
        self.volumes = [f"{existing.folder}:{existing.folder}:rw", *(workspace["volumes"] or ())]
        # The engine's flags are left out: they follow the login's limits, which are no reason to recreate it.
        settings = json.dumps([image, self.env, self.minors, self.volumes], sort_keys=True)
        self.settings = hashlib.sha256(settings.encode()).hexdigest()
        self.is_current = existing.labels.get(SETTINGS_LABEL) == self.settings

    def what_is_lost(self) -> str | None:
        old = self.existing
        if old.found and not old.is_ours:
            raise SetupError(f"The container {old.name} is not from this role. Give the workspace another name.")
        if old.found and not self.is_current:
            return (
                f"Its image, GPUs, variables or volumes change, so the container {old.name} must be recreated, which "
                f"ends its jobs and drops its files outside {old.folder} and the volumes"
            )
        return None

    def converge(self, changes: Changes) -> None:
        name, folder = self.existing.name, self.existing.folder
        if self.is_current:
            self.existing.start(changes)
            return
        flags = [
            *kept.FLAGS, f"--label={FOLDER_LABEL}={folder}", f"--workdir={folder}",
            f"--label={SETTINGS_LABEL}={self.settings}", *(f"--volume={volume}" for volume in self.volumes),
        ]  # fmt: skip
        argv, values = self.engine.run_arguments(name, self.image, IDLE, self.env, flags, self.minors)
        self.existing.replace(changes, self.image, argv, values)

    def script(self) -> list[str]:
        folder = shlex.quote(str(self.existing.folder))
        own = " ".join(self.env)
        return [
            "fabric=",  # not in the container's settings: a new value must not cost the user the container
            for_each_variable(f'case " {own} " in *" ${{entry%%=*}} "*) ;; *) fabric="$fabric --env=$entry" ;; esac'),
            "terminal=; if [ -t 0 ] && [ -t 1 ]; then terminal=--tty; fi",
            f"case $PWD/ in {folder}/*) here=$PWD ;; *) here={folder} ;; esac",
            f'exec {shlex.quote(self.engine.program)} exec --interactive $terminal --workdir="$here" '
            f'$fabric ${{HF_TOKEN:+--env=HF_TOKEN}} {self.existing.name} "$@"',
        ]
