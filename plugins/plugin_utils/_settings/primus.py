"""The rules of the role primus, and the image that it and train use."""

import os
import re
from typing import Any, Callable

from ...module_utils._base import versions
from ...module_utils._base.errors import InputError
from ...module_utils._catalog.engines import FILE_FORMATS
from ...module_utils._containers.engines import check_keeps_containers
from ...module_utils._workloads.primus import images, upstream
from .images import full_name, names_on_node

ROCM_CHECKS = ("gpu.count", "driver.loaded", "rocm.version", "rocm.runtime", "kernel.log")
_PATH = r"(?:/|~/)[\w./+@=-]*"  # primus-cli puts paths into scripts without quotes


def check(settings: dict[str, Any]) -> None:
    release, on_host = settings["primus_release"], settings["primus_install"] == "bare_metal"
    if on_host and not settings["primus_ref"] and versions.older(release, upstream.MODERN):
        raise InputError(
            f"Primus {release} has no script for bare metal. Set primus_release to {upstream.MODERN} or later, or "
            "primus_install to container."
        )
    settings["primus_ref"] = settings["primus_ref"] or upstream.tag(release)
    if on_host and settings["primus_backend"] == "maxtext":
        raise InputError("Upstream's setup.sh builds PyTorch alone. For maxtext, set primus_install to container.")
    image = settings["primus_image"] or upstream.image(release, settings["primus_backend"])
    variable, override, settings["__primus_warning"] = "primus_image", os.environ.get("DOCKER_IMAGE", "").strip(), None
    engine = settings["rocm_container_engine"]
    if settings["primus_container"] is None:
        settings["primus_container"] = engine not in FILE_FORMATS
    if settings["primus_container"] and not on_host:
        check_keeps_containers(engine, "primus_container", "Unset it, since the playbook train starts its own")
    if (
        override
        and not on_host
        and full_name(override, "DOCKER_IMAGE", settings) != full_name(image, variable, settings)
    ):
        settings["__primus_warning"] = images.override_warning("on the controller", override, image)
        image, variable = override, "DOCKER_IMAGE"
    settings["__primus_node_checks"] = list(ROCM_CHECKS) if on_host else [*ROCM_CHECKS, "container.engine"]
    settings["__primus_expect"] = {"docker_version": settings.get("container_engine_docker_min_version")}
    settings["__primus_expect"].update(settings["rocm_expect"])
    settings["__primus_image"] = None if on_host else image.strip()
    settings["__primus_images"] = [] if on_host else names_on_node(image, variable, settings)


def _repository(repository: str, _name: str) -> str:
    if re.match(r"https?://[^/]*@", repository, re.IGNORECASE):
        raise InputError("primus_repository holds a login, which ps would show. Use a git credential helper.")
    if not re.fullmatch(r"[\w/][!-~]*", repository) or re.match(r"\w+::", repository):
        raise InputError(f"primus_repository is {repository!r}. Give a git URL, or an absolute path on the node.")
    return repository


def _path(given: str, variable: str) -> str:
    if not re.fullmatch(_PATH, given.strip()) or not given.strip("~/ "):
        raise InputError(
            f"{variable} is {given!r}. Give a path on the node that starts with / or ~/ and has no spaces."
        )
    return given.strip().rstrip("/")


def _mounts(given: list[str], variable: str) -> list[str]:
    for mount in given:
        if not re.fullmatch(rf"{_PATH}(:/[\w./+@=-]*)?(:r[ow])?", mount):
            raise InputError(f"{variable} has {mount!r}. Write /data, /data:ro or /mnt/data:/data, with no spaces.")
    return given


READERS: dict[str, Callable[[Any, str], Any]] = {
    "primus_repository": _repository,
    **dict.fromkeys(("primus_dir", "primus_env_dir", "rocm_image_dir", "train_dir", "train_data_dir"), _path),
    **dict.fromkeys(("primus_mounts", "train_mounts"), _mounts),
}
