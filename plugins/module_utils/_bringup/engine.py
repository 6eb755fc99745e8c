"""Install and configure a container engine. One that is new enough is not reinstalled."""

from __future__ import annotations

import shutil
from typing import Any

from .._node.facts.host import USE_DEVICES
from .._system.changes import Changes, read
from .engines import apptainer, docker, enroot, podman
from .engines.install import shown

PROVIDERS = {
    "docker": docker.provide,
    "podman": podman.provide,
    "apptainer": apptainer.provide,
    "enroot": enroot.provide,
}


def converge(changes: Changes, name: str | None, **options: Any) -> dict[str, Any]:
    if name is None:
        name = "podman" if docker.version_here() is None and shutil.which("podman") else "docker"
    version = PROVIDERS[name](changes, options)
    # Last, since the engine's policy defines the boolean. Its file holds the current value, then the pending one.
    if options["selinux_devices"] and (read(f"/{USE_DEVICES}") or "").startswith("0"):
        changes.run("let containers use devices", ["setsebool", "-P", "container_use_devices", "on"], timeout=300)
    return {"name": name, "version": shown(version)}
