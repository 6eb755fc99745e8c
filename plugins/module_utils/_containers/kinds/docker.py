"""Docker: one daemon, and one store for all users."""

from __future__ import annotations

import contextlib
import os
import re

from ..images.access import Access, docker_config_dir, read_config, write_login
from ..images.reference import Reference
from .base import Command
from .oci import OciEngine
from .podman import Podman


class Docker(OciEngine):
    name = "docker"
    services = ("docker.service",)

    def answer(self) -> OciEngine:
        info = self.ask_info()
        return Podman(self.program, info) if "host" in info else Docker(self.program, info)  # podman-docker

    def _has_option(self, name: str) -> bool:
        return f"name={name}" in (option.split(",")[0] for option in self.info.get("SecurityOptions") or [])

    @property
    def rootless(self) -> bool:
        return self._has_option("rootless")

    @property
    def selinux(self) -> bool:
        return self._has_option("selinux")

    def limit_flags(self) -> list[str]:
        """Unlimited memlock, except under a rootless daemon, whose own limits are unknown."""
        return [] if self.rootless else ["--ulimit=memlock=-1:-1"]

    def folders(self) -> tuple[str | None, str | None]:
        if ["driver-type", "io.containerd.snapshotter.v1"] in (self.info.get("DriverStatus") or []):
            # Docker's own containerd lives in its data root; the system's does not.
            address = (self.info.get("Containerd") or {}).get("Address", "")
            if not self.rootless and "/docker/" not in address:
                return _containerd_root(), None
        return self.info.get("DockerRootDir"), None

    def pull_command(self, source: Reference, access: Access, private: str) -> Command:
        login, options = access.logins.get(source.registry), []
        if login:
            own = docker_config_dir()  # its context says which daemon is meant, such as a rootless one
            context = read_config(f"{own}/config.json").get("currentContext", "")
            write_login(private, source.registry, login, currentContext=context)
            os.symlink(f"{own}/contexts", f"{private}/contexts")
            options.append(f"--config={private}")
        return [self.program, *options, "pull", str(source)], {}


def _containerd_root(config: str = "/etc/containerd/config.toml") -> str:
    with contextlib.suppress(OSError), open(config, encoding="utf-8", errors="replace") as stream:
        top_level = re.split(r"^\s*\[", stream.read(), maxsplit=1, flags=re.MULTILINE)[0]
        if found := re.search(r"""^\s*root\s*=\s*["'](/[^"']*)""", top_level, re.MULTILINE):
            return found[1]
    return "/var/lib/containerd"
