"""Docker's own package repository, as docs.docker.com/engine/install lays it out."""

from __future__ import annotations

from .._system.changes import Changes
from .._system.packages import Packages, System
from .._system.repository import Repository, fetch_key, listed_elsewhere

NAME = "gpuops-rocm-docker"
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
        return Repository.for_apt(NAME, url, system.codename, "Components: stable")
    return Repository.for_rpm(NAME, url, f"{url}/{system.major}/$basearch/stable", "rhel", "Docker CE")


def add(changes: Changes, packages: Packages, base_url: str, fingerprint: str | None) -> None:
    system = System.here()
    repository = describe(system, base_url)
    if listed_elsewhere(repository):
        return
    if base_url.startswith("https:"):
        packages.ensure(["ca-certificates"])
    key, key_url = None, f"{repository.url}/gpg"
    if not changes.check_mode:
        if_unreachable = "set container_engine_docker_repository to a mirror, or set rocm_container_engine: podman"
        fingerprint = fingerprint or FINGERPRINTS[system.family]
        key = fetch_key(key_url, fingerprint, "Docker's", if_unreachable, "container_engine_docker_key_fingerprint")
    repository.write(changes, key, key_url)
    packages.stale = True
