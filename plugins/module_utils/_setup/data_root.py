"""Move where an engine keeps its images, without ever hiding ones that it has."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from . import docker, podman
from .changes import Changes, SetupError, output

# What a store holds only when it has images, containers or volumes.
CONTENT = {
    "docker": ("containers/*", "image/*/imagedb/content/sha256/*", "volumes/*/_data"),
    "podman": ("*-images/*/manifest", "*-containers/*/userdata", "volumes/*/_data"),
}
CONTAINERD = Path("/var/lib/containerd")


def _has_content(engine: str, root: str) -> bool:
    return any(any(Path(root).glob(pattern)) for pattern in CONTENT[engine])


def moves(engine: str, wanted: str | None) -> bool:
    """Whether the engine's data lies elsewhere. Raises where changing that would hide it."""
    if wanted is None:
        return False
    if engine == "docker":
        current = docker.settings().get("data-root") or "/var/lib/docker"
    else:
        current = podman.graphroot(podman.storage_conf())
    if os.path.realpath(current) == os.path.realpath(wanted):
        return False
    parent = os.path.dirname(wanted)
    if not os.path.isdir(parent) or os.path.isfile(wanted):
        raise SetupError(
            f"container_engine_data_root is {wanted}, which must be a folder, or a new name in a folder that exists. "
            f"Is the drive mounted at {parent}?"
        )
    if _has_content(engine, current) and not _has_content(engine, wanted):
        raise SetupError(
            f"container_engine_data_root is {wanted}, but {current} holds images, containers or volumes, which "
            f"{engine} would no longer see. Remove them, or stop all containers and the engine and copy them "
            f"(cp -a {current}/. {wanted}), then run again."
        )
    return True


def docker_settings(changes: Changes, wanted: str, version: tuple[int, ...] | None) -> dict[str, Any]:
    """From Docker 29, a new store keeps images under containerd's root, and not under ``data-root``."""
    snapshotter = (docker.settings().get("features") or {}).get("containerd-snapshotter")
    if snapshotter is False or (not snapshotter and version is not None and version < (29,)):
        return {"data-root": wanted}
    if snapshotter or any(CONTAINERD.glob("io.containerd.content.v1.content/blobs/*/*")):
        changes.warnings.append(
            f"Images in containerd's store stay under {CONTAINERD}. To move them, set `root` in "
            "/etc/containerd/config.toml."
        )
        return {"data-root": wanted}
    return {"data-root": wanted, "features": {"containerd-snapshotter": False}}


def prepare(changes: Changes, engine: str, wanted: str) -> None:
    """Make the folder, with the SELinux labels of the usual one."""
    if not os.path.isdir(wanted) and changes.record(f"create {wanted}"):
        os.mkdir(wanted, 0o711)
    if not os.path.exists("/sys/fs/selinux/enforce"):
        return
    usual = "/var/lib/docker" if engine == "docker" else "/var/lib/containers/storage"
    label = ["semanage", "fcontext", "--add", "--equal", usual, wanted]
    if not shutil.which("semanage"):
        changes.warnings.append(f"SELinux may deny {wanted}. Install semanage, then run `{' '.join(label)}`.")
    elif changes.record(f"label {wanted} for SELinux"):
        if f"{wanted} = {usual}" not in output(["semanage", "fcontext", "--list", "--locallist"], 300):
            output(label, 300)
        output(["restorecon", "-R", wanted], 3600)
