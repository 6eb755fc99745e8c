"""Docker's own package repository, as docs.docker.com/engine/install lays it out."""

from __future__ import annotations

import http.client
import re
import urllib.request
from pathlib import Path
from typing import NamedTuple

from .._parse.text import decode
from . import openpgp
from .changes import HEADER, MAX_FILE_BYTES, Changes, SetupError, read
from .packages import Packages, System

PACKAGES = ["docker-ce", "docker-ce-cli", "containerd.io"]
# The distributions' packages that cannot be installed beside those.
CONFLICTS = {
    "debian": ["docker.io", "docker-cli", "podman-docker", "containerd", "runc"],
    "rhel": ["docker", "moby-engine", "podman-docker", "containerd", "runc"],
}
FINGERPRINTS = {
    "debian": "9DC858229FC7DD38854AE2D88D81803C0EBFCD88",
    "rhel": "060A61C51B558A7F742B77AAC52FEB6B621E9F35",
}


class Repository(NamedTuple):
    url: str
    key_path: str
    path: str
    text: str


def folder(system: System) -> str | None:
    """Docker's name for this system, if it builds for it."""
    if system.ids[0] in ("rhel", "fedora"):
        return system.ids[0]
    if system.ids[0] in ("centos", "rocky", "almalinux", "ol"):
        return "centos"
    return next((name for name in ("ubuntu", "debian") if name in system.ids), None)


def describe(system: System, base_url: str) -> Repository:
    url = f"{base_url.rstrip('/')}/{folder(system)}"
    if system.family == "debian":
        key = "/etc/apt/keyrings/gpuops-rocm-docker.asc"
        text = f"Types: deb\nURIs: {url}\nSuites: {system.codename}\nComponents: stable\nSigned-By: {key}\n"
        return Repository(url, key, "/etc/apt/sources.list.d/gpuops-rocm-docker.sources", HEADER + text)
    key = "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpuops-rocm-docker"
    text = (
        f"[gpuops-rocm-docker]\nname=Docker CE\nbaseurl={url}/{system.major}/$basearch/stable\n"
        f"enabled=1\ngpgcheck=1\ngpgkey=file://{key}\n"
    )
    return Repository(url, key, "/etc/yum.repos.d/gpuops-rocm-docker.repo", HEADER + text)


def add(changes: Changes, packages: Packages, base_url: str, fingerprint: str | None) -> None:
    system = System.here()
    repository = describe(system, base_url)
    if _listed_elsewhere(repository):
        return
    if base_url.startswith("https:"):
        packages.ensure(["ca-certificates"])
    if changes.check_mode:
        changes.record(f"fetch {repository.url}/gpg and check its fingerprint")
    else:
        key = _fetch_key(f"{repository.url}/gpg", fingerprint or FINGERPRINTS[system.family])
        changes.write(repository.key_path, key)
    changes.write(repository.path, repository.text)
    packages.stale = True


def _listed_elsewhere(repository: Repository) -> bool:
    """apt refuses to work at all when one source is listed twice with different keys."""
    ours = Path(repository.path)
    files = [path for path in ours.parent.glob("*") if path.suffix in (".list", ".sources", ".repo") and path != ours]
    pattern = rf"^[^#\n]*{re.escape(repository.url)}\b"
    return any(re.search(pattern, read(path) or "", re.M) for path in [Path("/etc/apt/sources.list"), *files])


def _fetch_key(url: str, fingerprint: str) -> str:
    try:
        with urllib.request.urlopen(url, timeout=60) as answer:
            key, found = openpgp.first_block(decode(answer.read(MAX_FILE_BYTES)))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise SetupError(
            f"Could not get Docker's signing key from {url}: {error}. On a closed network, set "
            "container_engine_docker_repository to a mirror, or set rocm_container_engine: podman."
        ) from None
    if found != [fingerprint]:
        raise SetupError(
            f"The key at {url} has the fingerprint {', '.join(found)}, not {fingerprint}, so it was not trusted. If "
            "your mirror signs with a key of its own, set container_engine_docker_key_fingerprint."
        )
    return key
