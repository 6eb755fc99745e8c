"""Files on the controller."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import InputError


def check_writable(folder: str, name: str) -> str:
    """The absolute path of a folder that exists or can be made. ``name`` is the variable that gave it."""
    path = Path(os.path.abspath(os.path.expanduser(folder)))
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{path} cannot be written: {nearest} is no writable folder. Set {name} to another place.")
    return str(path)


def check_folder(path: str, name: str) -> str:
    """Refuse a path that cannot be a folder. The folder may be read-only."""
    nearest = next(each for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"{path} cannot be a folder: {nearest} is none. Set {name} to another place.")
    return path


def beside_inventory(settings: Mapping[str, Any], path: str, to_write: str = "") -> str:
    """A relative path starts at the inventory. ``to_write`` names the variable, if the file will be written."""
    found = os.path.realpath(os.path.join(settings["__inventory_dir"], os.path.expanduser(path)))
    if to_write:
        check_writable(os.path.dirname(found), to_write)
    return found


def shown(path: str | Path) -> str:
    """A path as the user would type it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative
