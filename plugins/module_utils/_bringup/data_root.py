"""Move an engine's data root, unless that would hide the images that it already has."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._system.accounts import User
from .._system.changes import Changes, SetupError, output
from . import docker, podman

# What a store holds only when it has images, containers or volumes.
CONTENT = {
    "docker": ("containers/*", "image/*/imagedb/content/sha256/*", "volumes/*/_data"),
    "podman": ("*-images/*/manifest", "*-containers/*/userdata", "volumes/*/_data"),
}
CONTAINERD = Path("/var/lib/containerd")


def _has_content(engine: str, root: str) -> bool:
    return any(any(Path(root).glob(pattern)) for pattern in CONTENT[engine])


def _podman_paths(wanted: str) -> dict[str, str]:
    """The paths for root's store and each user's.

    Users' stores are beside root's, not inside it, since `podman system reset` deletes everything in root's.
    """
    return {"graphroot": f"{wanted}/storage", "rootless_storage_path": f"{wanted}/rootless/$USER"}


def _stores(engine: str, wanted: str, users: Sequence[User]) -> dict[str, str]:
    """The current path of each store, mapped to its path under ``wanted``."""
    if engine == "docker":
        return {docker.settings().get("data-root") or "/var/lib/docker": wanted}
    text, new = podman.storage_conf(), _podman_paths(wanted)
    root = podman.storage_path(text, "graphroot") or "/var/lib/containers/storage"
    if os.path.realpath(root) == os.path.realpath(wanted):  # the site has already moved it there
        return {}
    stores = {root: new["graphroot"]}
    own = podman.storage_path(text, "rootless_storage_path") or "$HOME/.local/share/containers/storage"
    if own != new["rootless_storage_path"]:
        homes = {home.name: str(home) for home in Path("/home").glob("*")} | {u.pw_name: u.pw_dir for u in users}
        for name, home in homes.items():
            stores[own.replace("$HOME", home).replace("$USER", name)] = f"{wanted}/rootless/{name}"
    return stores


def must_move(engine: str, wanted: str | None, users: Sequence[User]) -> bool:
    """Whether the data root must change. Raises SetupError if the change would hide existing data."""
    if wanted is None:
        return False
    stores = _stores(engine, wanted, users)
    moving = {old: new for old, new in stores.items() if os.path.realpath(old) != os.path.realpath(new)}
    parent = os.path.dirname(wanted)
    if moving and (not os.path.isdir(parent) or os.path.isfile(wanted)):
        raise SetupError(
            f"container_engine_data_root is {wanted}, which must be a folder, or a new name in a folder that exists. "
            f"Is the drive mounted at {parent}?"
        )
    for old, new in moving.items():
        if _has_content(engine, old) and not _has_content(engine, new):
            # Podman's database holds absolute paths, so a copy of its store does not work.
            copy = f", or stop Docker and copy them (cp -a {old}/. {new})" if engine == "docker" else ""
            raise SetupError(
                f"container_engine_data_root is {wanted}, but {old} holds images, containers or volumes, which "
                f"{engine} would no longer see. Remove them{copy}, then run again."
            )
    return bool(moving)


def move_podman(changes: Changes, wanted: str, users: Sequence[User]) -> None:
    paths, shared = _podman_paths(wanted), Path(wanted, "rootless")
    if not shared.is_dir() and changes.record(f"create {shared}"):
        shared.mkdir(parents=True)
        for user in users:  # first, so that nobody else can take a user's name once all may write here
            (shared / user.pw_name).mkdir(0o700)
            os.chown(shared / user.pw_name, user.pw_uid, user.pw_gid)
        shared.chmod(0o1777)
    prepare(changes, "/var/lib/containers", wanted)
    text = podman.storage_conf()
    for key, path in paths.items():
        text = podman.with_storage_path(text, key, path)
    changes.write(podman.STORAGE_CONF, text)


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


def prepare(changes: Changes, usual: str, wanted: str) -> None:
    """Create the folder ``wanted``, with the SELinux labels of the folder ``usual``."""
    if not os.path.isdir(wanted) and changes.record(f"create {wanted}"):
        os.mkdir(wanted, 0o711)
    if not os.path.exists("/sys/fs/selinux/enforce"):
        return
    label = ["semanage", "fcontext", "--add", "--equal", usual, wanted]
    if not shutil.which("semanage"):
        changes.warnings.append(f"SELinux may deny {wanted}. Install semanage, then run `{' '.join(label)}`.")
    elif changes.record(f"label {wanted} for SELinux"):
        if f"{wanted} = {usual}" not in output(["semanage", "fcontext", "--list", "--locallist"], 300):
            output(label, 300)
        output(["restorecon", "-R", wanted], 3600)
