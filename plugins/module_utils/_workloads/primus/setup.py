"""What the module primus_host does, as the user who will train."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base.errors import InputError
from ..._base.findings import by_hand
from ..._catalog.engines import ENGINE_OPTION
from ..._containers import engines, kept
from ..._containers.kinds.oci import PRIMUS_LABEL, volume_flags
from ..._containers.kinds.podman import ALL_TASKS
from ..._measure.fabric.jobs import fabric_variables
from ..._system.changes import Changes, SetupError
from ..._system.packages import System, installed
from . import bare_metal, checkout, images, upstream

PLACE: dict[str, dict[str, Any]] = {
    "path": {"type": "path", "required": True},
    "images": {"type": "list", "elements": "str", "default": []},
    "env_dir": {"type": "path"},
    "engine": ENGINE_OPTION,
    "gpu_model": {"type": "str"},
}
WAIT_S = 60
TOOLCHAIN = {"debian": ["g++", "make", "python3-venv"], "rhel": ["gcc-c++", "make"], "suse": ["gcc-c++", "make"]}


def missing_packages(named: list[str] | None, builds: bool) -> list[str]:
    if named is None and not builds:
        return [] if shutil.which("git") else ["git"]
    names = ["git", *TOOLCHAIN[System.here().family]] if named is None else named
    present = installed(names) if names else []
    return [name for name in names if name not in present]


def job_variables(gpu_model: str | None) -> dict[str, str]:
    return {**fabric_variables(), **upstream.gpu_variables(gpu_model)}


def converge(changes: Changes, **arguments: Any) -> dict[str, Any]:
    root, env_dir = Path(arguments["path"]), arguments["env_dir"]
    if arguments["container"] and arguments["images"]:
        engines.check_keeps_containers(arguments["engine"], "The argument container", "Leave it out")
    if not arguments["waiting"]:
        packages = missing_packages(arguments["packages"], bool(env_dir))
        if packages:
            changes.record(f"install {', '.join(packages)}")
            return {"packages": packages}
        checkout.ensure(changes, root, arguments["repository"], arguments["ref"])
    if not changes.check_mode and not (root / upstream.CLI).is_file():
        raise SetupError(
            f"{root} has no {upstream.CLI} at {arguments['ref']}. Correct primus_ref or primus_repository."
        )
    commit = checkout.head(root)
    result: dict[str, Any] = {"packages": [], "commit": commit}
    if env_dir:
        progress = bare_metal.ensure(changes, root, commit or "", Path(env_dir), WAIT_S, not arguments["waiting"])
        return {**result, "progress": progress} if progress else result
    if not arguments["images"]:
        return result
    names, warning = images.on_node(arguments["images"])
    changes.warnings += filter(None, [warning])
    if arguments["container"]:
        _container(changes, root, names, arguments)
    return result


def _container(changes: Changes, root: Path, names: list[str], arguments: Mapping[str, Any]) -> None:
    try:
        engine, image = images.find(arguments["engine"], names, by_hand("setup", "Pull it, or unset DOCKER_IMAGE."))
    except InputError:
        if not changes.check_mode:
            raise
        changes.record(f"create the container {arguments['container']} from {names[0]}")  # once it is pulled
        return
    mounts = [os.path.expanduser(mount) for mount in arguments["mounts"]]
    for source in (mount.split(":")[0] for mount in mounts):
        if not os.path.exists(source) and not changes.check_mode:
            raise SetupError(f"There is no {source} to mount. Create it, or correct primus_mounts.")
    engine = engines.as_oci_engine(engine)
    existing = kept.Kept(engine, arguments["container"])
    place = [*volume_flags(engines.full_mounts([str(root), *mounts])), f"--workdir={root}"]
    flags, env = (
        [*kept.FLAGS, "--stop-timeout=1", "--cap-add=SYS_PTRACE", *place],
        job_variables(arguments["gpu_model"]),
    )
    argv, values = engine.run_arguments(existing.name, image.reference, ["sleep", "infinity"], env, flags)
    words = [word for word in argv if word != ALL_TASKS]  # this flag is no reason to recreate an older container
    settings = _digest(image.id, [word for word in words if not word.startswith("--ulimit=")], values)
    made_from = existing.labels.get(PRIMUS_LABEL)
    is_current = made_from in (settings, _digest(image.id, words, values))  # 0.1.0's digest included the limits
    if existing.found and not made_from:
        changes.warnings.append(
            f"The container {existing.name} is not from this role, and was left alone. Set primus_container_name."
        )
    elif is_current or (existing.found and not arguments["allow_recreate"]):
        if not is_current:
            changes.warnings.append(
                f"The container {existing.name} has an earlier image or earlier settings. primus_allow_recreate=true "
                "replaces it, and its files outside the mounts are then lost."
            )
        existing.start(changes)
    else:
        existing.replace(changes, image.reference, [*argv[:2], f"--label={PRIMUS_LABEL}={settings}", *argv[2:]], values)


def _digest(*settings: Any) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
