"""The readers and rules of the roles that name images, and the pins that the lock file holds."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Callable

from ...module_utils._base.errors import InputError
from ...module_utils._catalog.engines import is_image_file
from ...module_utils._containers.engines import check_can_run
from ...module_utils._containers.images import reference
from ...module_utils._measure.rccl import build
from ...module_utils._measure.rccl.request import Request
from ...module_utils._node import expectations
from .._images import lock, pins


def _logins(logins: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    for login in logins:
        registry = reference.host_of(login["registry"], name)
        if not login["username"] or not login["password"]:
            raise InputError(f"{name} has an empty username or password for {registry}. Is its vault or variable set?")
    return logins


READERS: dict[str, Callable[[Any, str], Any]] = {
    "container_images_keep_free": partial(expectations.read, expectations.size),
    "container_images_mirrors": reference.mirror_table,
    "container_images_insecure_registries": lambda hosts, name: [reference.host_of(host, name) for host in hosts],
    "container_images_logins": _logins,
}


def _pinned(settings: Mapping[str, Any], names: Iterable[str], variable: str, run: str) -> list[dict[str, Any]]:
    names = list(dict.fromkeys(names))
    images = pins.in_registries(names, variable)
    locked = lock.read(Path(settings["container_images_lock"])) if images else {}
    update = pins.to_update(settings["container_images_update"], images.values(), "container_images_update")
    pins.refuse_floating(images, locked, update, variable, run)
    return [_described(name, variable, locked, settings) for name in names]


def _described(name: str, variable: str, locked: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    full_name(name, variable, settings)
    entry = pins.describe(name, locked, settings["container_images_mirrors"])
    return {**entry, "candidates": _on_node(entry["candidates"], settings)}


def full_name(name: str, variable: str, settings: Mapping[str, Any]) -> str:
    """Raises InputError for what is neither an image's name nor a file that the engine can run."""
    if not is_image_file(name):
        return str(reference.parse(name, variable))
    check_can_run(settings["rocm_container_engine"], name, variable)
    return name


def _on_node(names: Iterable[str], settings: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(pins.on_node(name, settings) for name in names))


def _container_images(settings: dict[str, Any]) -> None:
    path = Path(settings["__inventory_dir"], os.path.expanduser(settings["container_images_lock"]))
    settings["container_images_lock"] = str(path)
    settings["__pinned_images"] = _pinned(settings, settings["rocm_images"], "rocm_images", pins.RUN_SITE_ONCE)


def for_pull(settings: dict[str, Any], names: Iterable[str], variable: str) -> dict[str, Any]:
    """The settings for container_images/tasks/images.yml, with a role's own images in place of ``rocm_images``."""
    names = list(dict.fromkeys(names))
    for name in names:
        full_name(name, variable, settings)
    if "container_images_lock" in settings:
        _pinned(settings, names, variable, "run once")
    prefixes = ("container_images_", "rocm_container_engine", "rocm_image_dir")
    own = {name: value for name, value in settings.items() if name.startswith(prefixes)}
    return {**own, "rocm_images": names, "container_images_podman_users": []}


def names_on_node(name: str, variable: str, settings: Mapping[str, Any]) -> list[str]:
    """The names under which a node may hold an image: by digest where the lock file has it."""
    pinned = _described(name, variable, lock.read(Path(settings["container_images_lock"])), settings)
    return pinned["candidates"] or _on_node([full_name(name, variable, settings), name.strip()], settings)


def _rccl_tests(settings: dict[str, Any]) -> None:
    """Check the role's settings.

    If its image is pinned through rocm_images, use the pinned names; else the name as given.
    """
    Request.of(settings, "rccl_tests_")
    build.check(settings, "rccl_tests_")
    settings["__rccl_tests_images"] = []
    if name := settings["rccl_tests_image"]:
        named = partial(full_name, variable="rccl_tests_image", settings=settings)
        image, pinned = named(name), settings.get("__pinned_images", [])
        same = (entry["candidates"] for entry in pinned if named(entry["name"]) == image)
        settings["__rccl_tests_images"] = next(same, None) or _on_node([name.strip()], settings)


RULES = {"container_images": _container_images, "rccl_tests": _rccl_tests}
