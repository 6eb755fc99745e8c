"""Podman: no daemon, and a store for each user."""

from __future__ import annotations

import os
import resource
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base import process
from ..images.access import Access, write_login
from ..images.reference import Reference
from .base import ENGINE_TIMEOUT_S, Command
from .oci import OciEngine

# Podman's own limit is 2,048, threads included.
# We ask for the kernel's maximum, since some runtimes turn -1, "none", into 1.
ALL_TASKS = f"--pids-limit={1 << 22}"


class Podman(OciEngine):
    name = "podman"
    needs_linger = True
    staging_fix = "set image_copy_tmp_dir in containers.conf"

    def answer(self) -> OciEngine:
        return Podman(self.program, self.ask_info())

    @property
    def _host(self) -> Mapping[str, Any]:
        return self.info.get("host") or {}

    @property
    def rootless(self) -> bool:
        return bool(self._host.get("security", {}).get("rootless"))

    @property
    def selinux(self) -> bool:
        return bool(self._host.get("security", {}).get("selinuxEnabled"))

    def group_flags(self, paths: Sequence[str]) -> list[str]:
        if self.rootless and os.path.basename(self._host.get("ociRuntime", {}).get("name", "")) == "crun":
            return ["--group-add=keep-groups"]  # the host's groups have no number in a user namespace
        return super().group_flags(paths)

    def limit_flags(self) -> list[str]:
        # Any --ulimit makes Podman drop the limits of containers.conf and use its own, which may be too high.
        kinds = {"memlock": resource.RLIMIT_MEMLOCK, "nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
        limits = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}
        if not self.rootless and _may_raise_limits():
            limits = {"memlock": -1}
        return [ALL_TASKS] * self._limits_tasks() + [f"--ulimit={name}={most}:{most}" for name, most in limits.items()]

    def _limits_tasks(self) -> bool:
        """Whether this Podman can limit tasks. If it cannot, --pids-limit stops the container from starting."""
        delegated = (self._host.get("cgroupVersion"), self._host.get("cgroupManager")) == ("v2", "systemd")
        return "pids" in (self._host.get("cgroupControllers") or ()) and (delegated or not self.rootless)

    def folders(self) -> tuple[str | None, str | None]:
        store = self.info.get("store", {})
        return store.get("graphRoot"), store.get("imageCopyTmpDir") or os.environ.get("TMPDIR", "/var/tmp")

    def pull_command(self, source: Reference, access: Access, private: str) -> Command:
        options = ["--tls-verify=false"] if access.is_insecure(source.registry) else []
        if login := access.logins.get(source.registry):
            options.append(f"--authfile={write_login(private, source.registry, login)}")
        return [self.program, "pull", *options, str(source)], {}


def _may_raise_limits() -> bool:
    """Whether root may raise limits, which it may not inside a system container.

    A child process tries it, since a lowered limit might stay lowered.
    """
    return process.run(["/bin/sh", "-c", "ulimit -l 0 && ulimit -l unlimited"], ENGINE_TIMEOUT_S).rc == 0
