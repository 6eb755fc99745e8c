"""Rules for the variables of the container_engine role."""

from __future__ import annotations

import posixpath
import re
from typing import Any

from ...module_utils import _expect
from ...module_utils._errors import InputError


def check(settings: dict[str, Any]) -> None:
    for name in ("container_engine_docker_min_version", "container_engine_podman_min_version"):
        settings[name] = _expect.read(_expect.version, settings[name], name)
    _data_root(settings, "container_engine_data_root")
    _fingerprint(settings, "container_engine_docker_key_fingerprint")
    if not re.fullmatch(r"(https?|file)://[^\s@#]+", settings["container_engine_docker_repository"]):
        raise InputError(
            "container_engine_docker_repository must be a URL such as https://download.docker.com/linux, with no login."
        )
    if "data-root" in settings["container_engine_docker_settings"]:
        raise InputError(
            "container_engine_docker_settings has data-root. Set container_engine_data_root, which checks that no "
            "image is left behind."
        )


def _data_root(settings: dict[str, Any], name: str) -> None:
    path = settings[name]
    if path is None:
        return
    if not re.fullmatch(r"/[\w./+@-]+", path) or not posixpath.normpath(path).strip("/"):
        raise InputError(f"{name} is {path!r}. Give an absolute path with no spaces, such as /data/containers.")
    settings[name] = posixpath.normpath(path)


def _fingerprint(settings: dict[str, Any], name: str) -> None:
    typed = settings[name]
    if typed is None:
        return
    settings[name] = re.sub(r"^0X|[\s:]", "", typed.upper())
    if not re.fullmatch("[0-9A-F]{40}", settings[name]):
        raise InputError(f"{name} is {typed!r}. Give all 40 hex digits, as `gpg --show-keys` prints them.")
