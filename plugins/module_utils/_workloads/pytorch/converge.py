"""The user's part of the workspaces: containers, virtual environments, and the scripts that enter them."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Union

from ..._catalog import compatibility
from ..._containers import engines
from ..._system.changes import HEADER, Changes, SetupError, read
from ..placement import claims, devices, entries
from .container import Container, Existing
from .venv import Venv
from .workspaces import Workspace, gpus_of, parse

Part = Union[Container, Existing, Venv]
SCRIPT_START = f"#!/bin/sh\n{HEADER}"


def converge(changes: Changes, **arguments: Any) -> dict[str, Any]:
    asked, node = parse(arguments["workspaces"], "workspaces"), devices.read()
    root = Path(entries.value_of(entries.folder, os.path.expanduser(arguments["dir"]), "dir"))
    if not root.parent.is_dir():
        raise SetupError(f"The workspaces go in {root}, and there is no {root.parent}. Is the drive mounted?")
    parts = {each["name"]: _parts(each, node, root / each["name"], arguments, changes.check_mode) for each in asked}
    for name, loss in [(key, part.what_is_lost()) for key, own in parts.items() for part in own]:
        if loss and not arguments["allow_replace"]:
            raise SetupError(
                f"The workspace {name} was left as it is. {loss}. To go on, set pytorch_allow_replace=true."
            )
    described = []
    for workspace in asked:
        folder, before = root / workspace["name"], len(changes.actions)
        present = workspace["state"] == "present"
        if present and not folder.is_dir() and changes.record(f"create {folder}"):
            folder.mkdir(parents=True)
        for part in parts[workspace["name"]]:
            part.converge(changes)
            if not isinstance(part, Existing):
                _write_scripts(changes, folder, part.script())
        if present:
            changes.warnings += _image_warnings(workspace, node)
            described.append(_describe(workspace, node, folder, changes.check_mode and len(changes.actions) > before))
        else:
            for script in _scripts(folder):
                claims.remove(changes, script)
    return {"workspaces": described, "simulated": node.simulated}


def _image_warnings(workspace: Workspace, node: devices.Node) -> list[str]:
    image = workspace["image"] if workspace["method"] == "container" else ""
    found = compatibility.reported_image(image, [gpu.gfx for gpu in gpus_of(workspace, node)])
    advice = f"Give the workspace {workspace['name']} another image"
    return [f"{each.text} {compatibility.way_out(each, advice)}" for each in found]


def _scripts(folder: Path) -> list[Path]:
    scripts = [folder / "bin/run", folder / "bin/python"]
    for script in scripts:
        if script.is_symlink() or not (read(script) or SCRIPT_START).startswith(SCRIPT_START):
            raise SetupError(f"{script} is not from this role. Move it, or give the workspace another name.")
    return scripts


def _parts(
    workspace: Workspace, node: devices.Node, folder: Path, arguments: Mapping[str, Any], check_mode: bool
) -> list[Part]:
    """The workspace's parts, in order: an old container to remove, then the container or environment to provide."""
    present, name = workspace["state"] == "present", workspace["name"]
    had_container = f" pytorch-{name} " in (read(_scripts(folder)[0]) or "")
    parts: list[Part] = []
    if had_container or (present and workspace["method"] == "container"):
        engine = engines.engine_for_changes(arguments["engine"], check_mode)
        existing = Existing(engine, name, folder)
        if present and workspace["method"] == "container":
            pinned = {entry.get("name"): entry.get("candidates") for entry in arguments["images"]}
            image = engines.stored_name(engine, pinned.get(workspace["image"]) or [workspace["image"]], check_mode)
            return [Container(workspace, gpus_of(workspace, node), existing, image)]
        if present and existing.is_ours and not arguments["allow_replace"]:
            raise SetupError(
                f"The workspace {name} is a container. To remove that for a virtual environment, set "
                "pytorch_allow_replace=true."
            )
        parts.append(existing)
    return [*parts, Venv(workspace, gpus_of(workspace, node), folder)] if present else parts


def _write_scripts(changes: Changes, folder: Path, lines: list[str]) -> None:
    run, python = _scripts(folder)
    texts = {run: ["[ $# -gt 0 ] || set -- bash", *lines], python: [f'exec {shlex.quote(str(run))} python3 "$@"']}
    for path, text in texts.items():
        changes.write(path, SCRIPT_START + "\n".join(text) + "\n")
        if path.exists() and not os.access(path, os.X_OK) and changes.record(f"make {path} executable"):
            path.chmod(0o755)


def _describe(workspace: Workspace, node: devices.Node, folder: Path, pending: bool) -> dict[str, Any]:
    gpus = gpus_of(workspace, node)
    return {
        "name": workspace["name"],
        "method": workspace["method"],
        "gpus": [gpu.number for gpu in gpus],
        "devices": [gpu.bdf for gpu in gpus] or ["cpu"],
        "busy": any(gpu.used_by for gpu in gpus),
        "ready": not pending,
        "run": str(folder / "bin/run"),
        "python": str(folder / "bin/python"),
    }
