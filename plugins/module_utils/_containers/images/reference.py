"""Image names, read by Docker's rules whichever engine pulls them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._base.errors import InputError

DOCKER_HUB = "docker.io"
DIGEST = r"sha256:[0-9a-f]{64}"

_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io", "registry.hub.docker.com")
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_HOST = rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-f:]+\])(?::\d{{1,5}})?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_PATH = rf"{_PART}(?:/{_PART})*"
_MAX_NAME = 255


class Reference(NamedTuple):
    registry: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        """The full name. A digest identifies the image by itself, so it replaces the tag."""
        ending = f"@{self.digest}" if self.digest else f":{self.tag or 'latest'}"
        return f"{self.registry}/{self.repository}{ending}"

    @property
    def floats(self) -> bool:
        return self.digest is None and self.tag in (None, "latest")


def parse(name: str, variable: str = "image") -> Reference:
    try:
        return _parse(name.strip())
    except ValueError as error:
        shown = re.sub(r"\A.*@(?=[^@]*/)", "...@", name)[:300]  # a login, typed into the name
        raise InputError(f"{variable} has {shown!r}, which is not an image name. {error}") from None


def _parse(text: str) -> Reference:
    if "://" in text:
        raise ValueError("Leave out the scheme, as in registry.example.com/team/image:1.0.")
    if text.endswith((".sif", ".sqsh")):
        raise ValueError("Give an image file by its path on the nodes, starting with / or ~/.")
    rest, at, digest = text.partition("@")
    if "/" in digest:
        raise ValueError("A user and a password belong in container_images_logins.")
    if at and not re.fullmatch(DIGEST, digest):
        raise ValueError("After the @, give sha256: and 64 digits from 0-9 and a-f.")
    tag = None
    if ":" in rest.rpartition("/")[2]:
        rest, _colon, tag = rest.rpartition(":")
        if not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
            raise ValueError("After the colon, give a tag of up to 128 letters, digits, dots, dashes and underscores.")
    first, slash, path = rest.partition("/")
    registry, path = (first.lower(), path) if slash and _looks_like_host(first) else (DOCKER_HUB, rest)
    if len(rest) > _MAX_NAME or not re.fullmatch(_HOST, registry, re.ASCII) or not re.fullmatch(_PATH, path):
        raise ValueError("Write [REGISTRY/]NAME:TAG with the name in lower case, such as rocm/primus:v26.4.")
    registry = DOCKER_HUB if registry in _HUB_ALIASES else registry
    if registry == DOCKER_HUB and "/" not in path:
        path = f"library/{path}"
    return Reference(registry, path, tag, digest or None)


def _looks_like_host(word: str) -> bool:
    return "." in word or ":" in word or word == "localhost"


def location(text: Any, variable: str) -> str:
    """``HOST[:PORT][/PATH]`` from a registry's name or URL, as people copy it from an engine's configuration."""
    bare = re.sub(r"^https?://|(/v[12])?/*$", "", str(text).strip().lower()[: _MAX_NAME + 1])
    host, slash, path = bare.partition("/")
    if not (_looks_like_host(host) and re.fullmatch(_HOST, host, re.ASCII) and re.fullmatch(f"({_PATH})?", path)):
        shown = re.sub(r"^.*@", "...@", str(text))[:300]
        raise InputError(f"{variable} has {shown!r}. Give a registry's host, such as docker.io or registry.lan:5000.")
    return (DOCKER_HUB if host in _HUB_ALIASES else host) + slash + path


def host_of(text: Any, variable: str) -> str:
    return location(text, variable).partition("/")[0]


def mirror_table(mirrors: Mapping[str, Any], variable: str = "mirrors") -> dict[str, list[str]]:
    """Each registry's mirrors as a list of locations. Reading the result again changes nothing."""
    table = {}
    for registry, value in mirrors.items():
        if "/" in location(registry, variable):
            raise InputError(f"{variable} has the key {registry!r}. A mirror stands for a whole host: drop the path.")
        places = value if isinstance(value, list) else re.findall(r"[^\s,]+", str(value or ""))
        table[host_of(registry, variable)] = [location(place, variable) for place in places]
    return table


def sources(image: Reference, mirrors: Mapping[str, list[str]]) -> list[Reference]:
    """Where to ask for an image, in order: its registry's mirrors, then the registry."""
    found = []
    for mirror in mirrors.get(image.registry, []):
        host, _slash, prefix = mirror.partition("/")
        found.append(image._replace(registry=host, repository=f"{prefix}/{image.repository}".lstrip("/")))
    return [*(mirror for mirror in found if mirror != image), image]
