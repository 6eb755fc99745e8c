"""What each workspace is to have: the user's settings, checked before anything changes, and its wheels."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.errors import InputError
from ..._catalog import gpus as catalog
from ..._node import expectations
from ..placement import devices, entries
from ..placement.devices import Gpu, name_gpus

Workspace = dict[str, Any]

DEFAULTS = {"method": "container", "devices": "all", "python": "python3", "state": "present"}
INDEX = "https://repo.amd.com/rocm/whl-multi-arch/"
VERSION = "2.12.0+rocm7.14.1"
# Built against one torch, so PyPI's copies do not work with ROCm's. The value: whether it has code for each GPU.
COMPANIONS = {"torchvision": True, "torchaudio": False}


def _packages(value: Any) -> list[str]:
    # A comma between two bounds, as in numpy>=1,<2, does not separate packages.
    items = re.split(r"(?:\s*,\s*|\s+)(?=\w)(?![^\[]*\])", value.strip()) if isinstance(value, str) else value
    names = [entries.text(item) for item in entries.as_list(items)]
    if not all(re.match(r"[A-Za-z0-9]", name) for name in names):
        raise ValueError("Give packages as pip names them, such as numpy==2.3.1, and no options.")
    return names


READERS: dict[str, entries.Reader] = {
    "name": entries.name,
    "method": entries.matching("container|venv", "Use container or venv."),
    "devices": devices.parse,
    "share": expectations.flag,
    "env": entries.variables,
    "image": entries.image,
    "volumes": entries.volumes,
    "python": entries.matching(r"[\w/][\w./+-]*", "Give a program such as python3.12, or its path."),
    "index_url": entries.url,
    "version": entries.matching(r"[0-9][\w.+*]*", 'Give a version such as "2.12.0+rocm7.14.1".'),
    "packages": _packages,
    "state": entries.state,
}


def parse(raw: Any, variable: str, defaults: Mapping[str, Any] | None = None) -> list[Workspace]:
    workspaces = entries.read(raw, variable, READERS, {**DEFAULTS, **(defaults or {})})
    for workspace in present(workspaces):
        who = f"The workspace {workspace['name']}"
        if workspace["method"] == "venv" and workspace["volumes"]:
            raise InputError(f"{who} is a virtual environment, which sees all files. Leave volumes out.")
        if workspace["method"] == "container" and workspace["packages"]:
            raise InputError(f"{who} is a container, whose packages come from its image. Use `method: venv` for that.")
        if workspace["method"] == "container" and not workspace["image"]:
            raise InputError(f"{who} has no image. Give it one.")
    return workspaces


def present(workspaces: list[Workspace]) -> list[Workspace]:
    return [workspace for workspace in workspaces if workspace["state"] == "present"]


def gpus_of(workspace: Workspace, node: devices.Node) -> list[devices.Gpu]:
    if workspace["devices"] == ["cpu"]:
        return []
    return node.select(workspace["devices"] or ["all"], f"The workspace {workspace['name']}")


class Wheels(NamedTuple):
    url: str
    from_index: list[str]
    others: list[str]


def choose_wheels(workspace: Workspace, gpus: Sequence[Gpu]) -> Wheels:
    """AMD's index has one extra for each gfx target. PyTorch's has one folder for each ROCm release."""
    index, version = workspace["index_url"] or INDEX, workspace["version"]
    folder = re.search(r"/(?:cpu|rocm([0-9]+)\.([0-9]+)[0-9.]*)/?$", index)
    if folder and folder[1]:
        _check_release((int(folder[1]), int(folder[2])), index, gpus)
    if not folder and not all(gpu.gfx for gpu in gpus):
        raise InputError(f"The driver names no gfx target for {name_gpus(gpus)}. The validate playbook says why.")
    extras = "" if folder or not gpus else f"[{','.join(sorted({f'device-{gpu.gfx}' for gpu in gpus}))}]"
    if not version and index.rstrip("/").endswith("/whl-multi-arch"):
        version = VERSION
    from_index, others = [f"torch{extras}{f'=={version}' if version else ''}"], []
    for package in workspace["packages"] or ():
        name = re.split(r"[^\w.-]", package)[0].lower()
        if name == "torch":
            raise InputError(f"The workspace {workspace['name']} has torch in packages. Use version for that.")
        if name in COMPANIONS:
            plain = COMPANIONS[name] and "[" not in package
            from_index.append(f"{name}{extras if plain else ''}{package[len(name) :]}")
        else:
            others.append(package)
    return Wheels(index, from_index, others)


def _check_release(release: tuple[int, int], index: str, gpus: Sequence[Gpu]) -> None:
    for model in filter(None, (catalog.by_id(gpu.device_id) for gpu in gpus)):
        if model.min_rocm and release < tuple(map(int, model.min_rocm.split(".")[:2])):
            raise InputError(
                f"The wheels of {index} have no code for the {model.name} ({model.gfx}), which needs ROCm "
                f"{model.min_rocm} or newer. Name a newer index, or leave it out to use AMD's."
            )
