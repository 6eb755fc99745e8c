"""Provide Docker, from its makers' packages or the distribution's."""

from __future__ import annotations

import os
import shutil
from typing import Any

from ..._base import process
from ..._base.versions import numbers, older
from ..._system import accounts
from ..._system.changes import Changes, SetupError
from ..._system.packages import Packages, System, installed
from .. import data_root, dkms, docker, docker_repository
from . import install
from .install import Need, Version


def version_here() -> Version | None:
    """The installed Docker engine's version. A client alone does not count, nor does Podman under the name docker."""
    if shutil.which("dockerd"):
        return install.version_of("dockerd") if shutil.which("docker") else None
    if "Docker" in process.run(["docker", "--version"], 30).stdout:  # a snap hides dockerd
        return numbers(process.run([*docker.CLIENT, "version", "--format", "{{.Server.Version}}"], 30).stdout) or None
    return None


def provide(changes: Changes, options: dict[str, Any]) -> Version | None:
    users = accounts.find(options["docker_users"], "container_engine_docker_users")
    root, wanted = options["data_root"], options["docker_settings"]
    docker.settings()  # a damaged file stops us before any change
    if (root or wanted) and not shutil.which("dockerd") and version_here():
        raise SetupError(f"This Docker (perhaps a snap) does not read {docker.DAEMON_JSON}. Configure it yourself.")
    moving = data_root.must_move("docker", root, [])
    version = _install(changes, options)
    _provide_netfilter(changes)
    if moving:
        data_root.prepare(changes, "/var/lib/docker", root)
        wanted = docker.merge(data_root.docker_settings(changes, root, version), wanted)
    docker.configure(changes, wanted, options["allow_restart"], "container_engine_allow_restart")
    docker.start(changes)
    if any(user.pw_uid for user in users):
        accounts.join(changes, users, "docker")
    return version


def _provide_netfilter(changes: Changes) -> None:
    """From RHEL 10, dockerd's xt_addrtype is in a package that nothing asks for (docker/docker-ce-packaging#1340)."""
    system = System.here()
    if "rhel" not in system.ids or older(system.major, "10"):
        return
    for kernel in dkms.kernels(os.uname().release):
        if installed([f"kernel-core-{kernel}"]):  # another vendor's kernel has other packages
            trouble = Packages(changes).try_ensure([f"kernel-modules-extra-{kernel}"])
            if trouble:  # only a warning: Docker does not need it with iptables turned off
                changes.warnings.append(
                    f"Docker may not start on Linux {kernel}, which lacks kernel-modules-extra. Where that is no "
                    f"longer offered, upgrade the kernel and reboot. {trouble}"
                )


def _install(changes: Changes, options: dict[str, Any]) -> Version | None:
    need = Need("docker", version_here(), options["docker_min_version"], "lower container_engine_docker_min_version")
    if need.is_met:
        return need.version
    if need.version and not options["allow_restart"] and docker.is_busy():
        raise SetupError(
            f"{need}, and an upgrade would stop its running containers. Run again when they have ended, set "
            f"container_engine_allow_restart: true, or {need.remedy}."
        )
    system, packages, source = System.here(), Packages(changes), options["docker_source"]
    if source == "upstream" or (source == "auto" and docker_repository.folder(system)):
        names = docker_repository.PACKAGES
        _check_upstream(system, str(need), options["allow_replace"])
        docker_repository.add(changes, packages, options["docker_repository"], options["docker_key_fingerprint"])
    else:
        if "rhel" in system.ids:
            raise SetupError("The RHEL family has no Docker. Set container_engine_docker_source: upstream.")
        names = ["docker.io" if system.family == "debian" else "docker"]
        need = need._replace(remedy=f"{need.remedy}, or set container_engine_docker_source: upstream")
    if names == ["docker.io"] and packages.offered("docker.io") and packages.offered("docker-cli"):
        names.append("docker-cli")  # a package of its own from Debian 13
    need.install(packages, names, options["allow_replace"])
    return None if changes.check_mode else need.confirm(names[0], version_here())


def _check_upstream(system: System, state: str, allow_replace: bool) -> None:
    if not docker_repository.folder(system):
        raise SetupError(
            f"Docker's repository has nothing for {system.ids[0]}. Set container_engine_docker_source: distribution."
        )
    conflicts = installed(docker_repository.CONFLICTS[system.family])
    if conflicts and not allow_replace:
        raise SetupError(
            f"{state}, and Docker's own packages would replace {', '.join(conflicts)}. If nothing else needs those "
            "(Kubernetes may), set container_engine_allow_replace: true. Images and volumes are kept."
        )
