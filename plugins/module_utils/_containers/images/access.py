"""How to reach registries: mirrors, logins and certificates, the user's and the engine's own."""

from __future__ import annotations

import base64
import contextlib
import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..._base import files, http, process
from ..._base.errors import InputError
from . import reference

HUB_LOGIN_KEY = "https://index.docker.io/v1/"  # what Docker files Docker Hub's login under; Podman reads it too
HELPER_TIMEOUT_S = 20

ARGUMENTS: dict[str, dict[str, Any]] = {
    "mirrors": {"type": "dict", "default": {}},
    "insecure_registries": {"type": "list", "elements": "str", "default": []},
    "retries": {"type": "int", "default": 3},
    "logins": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "registry": {"type": "str", "required": True},
            "username": {"type": "str", "required": True},
            "password": {"type": "str", "required": True, "no_log": True},
        },
    },
}


class Access(NamedTuple):
    mirrors: dict[str, list[str]]
    insecure: list[str]
    retries: int
    logins: dict[str, str]  # by host: "user:password" in base 64, as HTTP and the engines' files carry it

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Access:
        return cls(
            reference.mirror_table(arguments["mirrors"]),
            [reference.host_of(host, "insecure_registries") for host in arguments["insecure_registries"]],
            max(0, arguments["retries"]),
            {
                # A password that came from a file or a YAML block ends in a line break.
                reference.host_of(login["registry"], "logins"): _pair(
                    login["username"], login["password"].strip("\r\n")
                )
                for login in arguments["logins"]
            },
        )

    def is_insecure(self, host: str) -> bool:
        return host in self.insecure or http.is_loopback(host)

    def login(self, host: str) -> str | None:
        """The given login, else the one that ``docker login`` or ``podman login`` left for this user."""
        return self.logins.get(host) or next(filter(None, (_stored(config, host) for config in _configs())), None)


def pause_s(attempt: int) -> int:
    """The wait before a retry."""
    return min(2 << (attempt - 1), 60)


def login_key(host: str) -> str:
    return HUB_LOGIN_KEY if host == reference.DOCKER_HUB else host


def write_login(folder: str, host: str, login: str, **more: str) -> str:
    """A private file in Docker's format, and its path. The user's own logins stay as they are."""
    path = f"{folder}/config.json"
    files.write_new(path, json.dumps({"auths": {login_key(host): {"auth": login}}, **more}), 0o600)
    return path


def docker_config_dir() -> str:
    return os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")


def read_config(path: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as stream:
        config = json.load(stream)
        if isinstance(config, dict):
            return config
    return {}


def certificates(host: str) -> list[str]:
    """The authorities that an engine trusts for this host, besides the system's."""
    folders = (os.path.expanduser("~/.config/containers/certs.d"), "/etc/containers/certs.d", "/etc/docker/certs.d")
    return [path for folder in folders for path in sorted(glob.glob(f"{glob.escape(f'{folder}/{host}')}/*.crt"))]


def _pair(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def _configs() -> Iterator[dict[str, Any]]:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    paths = (
        os.environ.get("REGISTRY_AUTH_FILE"),
        f"{runtime}/containers/auth.json" if runtime else f"/run/containers/{os.getuid()}/auth.json",
        os.path.expanduser("~/.config/containers/auth.json"),
        f"{docker_config_dir()}/config.json",
    )
    return map(read_config, filter(None, paths))


def _stored(config: Mapping[str, Any], host: str) -> str | None:
    for key, entry in (config.get("auths") or {}).items():
        with contextlib.suppress(InputError):
            if reference.location(key, "auths") == host and isinstance(entry, dict) and entry.get("auth"):
                return str(entry["auth"]).strip()
    helper = (config.get("credHelpers") or {}).get(login_key(host)) or config.get("credsStore")
    if not re.fullmatch(r"[\w.-]+", helper or ""):
        return None
    answer = process.run([f"docker-credential-{helper}", "get"], HELPER_TIMEOUT_S, stdin=login_key(host).encode())
    with contextlib.suppress(ValueError, KeyError, TypeError):
        found = json.loads(answer.stdout)
        return _pair(found["Username"], found["Secret"])
    return None
