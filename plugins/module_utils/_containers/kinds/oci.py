"""What Docker and Podman share: their command line, a store of images, and containers that stay."""

from __future__ import annotations

import abc
import contextlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..._base import process
from ..._base.findings import UnavailableError, by_role
from .. import provider
from ..images.access import Access
from ..images.client import ImageError
from ..images.reference import Reference
from .base import (
    ENGINE_TIMEOUT_S,
    Command,
    Container,
    Engine,
    Hardware,
    Stored,
    device_files,
    devices,
    env_flags,
)

LABEL = "gpuops.rocm.transient"  # on every container that must not outlive its task
WORKSPACE_LABEL, PRIMUS_LABEL = "gpuops.rocm.workspace", "gpuops.rocm.primus"  # on those that stay


class OciEngine(Engine):
    services: Sequence[str] = ()  # the systemd units that its containers need
    needs_linger = False  # whether systemd ends a user's containers with their last login

    def __init__(self, program: str, info: Mapping[str, Any] | None = None) -> None:
        super().__init__(program)
        self.info = info or {}

    @property
    @abc.abstractmethod
    def rootless(self) -> bool: ...

    @property
    @abc.abstractmethod
    def selinux(self) -> bool: ...

    @abc.abstractmethod
    def pull_command(self, source: Reference, access: Access, private: str) -> Command: ...

    @abc.abstractmethod
    def limit_flags(self) -> list[str]:
        """Flags for the highest limits that can be granted. Asking for more stops the container from starting."""

    def group_flags(self, paths: Sequence[str]) -> list[str]:
        """Flags that add the devices' groups by number, since `render` has another id in the image, or is missing."""
        groups = {os.stat(file).st_gid for path in paths for file in device_files(path)}
        return [] if self.rootless else [f"--group-add={group}" for group in sorted(groups - {0})]

    def ask_info(self) -> dict[str, Any]:
        result = process.run([self.program, "info", "--format", "{{json .}}"], ENGINE_TIMEOUT_S)
        try:
            info = json.loads(result.stdout)
        except ValueError:
            info = None
        if result.rc == 0 and isinstance(info, dict) and not info.get("ServerErrors"):
            return info
        errors = (info.get("ServerErrors") if isinstance(info, dict) else None) or result.stderr.strip().splitlines()
        why = f"no answer in {ENGINE_TIMEOUT_S} s" if result.timed_out else errors[-1] if errors else "no message"
        fix = by_role("setup", "container_engine", "Use become, or let this user reach the engine:")
        raise UnavailableError(f"{os.path.basename(self.program)} does not work for this user: {why}", fix)

    def _run(self, *arguments: str) -> process.Result:
        result = process.run([self.program, *arguments], ENGINE_TIMEOUT_S)
        if result.timed_out:
            raise ImageError(f"{self.name} gave no answer in {ENGINE_TIMEOUT_S} s. Is it stuck?")
        return result

    def find(self, references: Iterable[str]) -> Stored | None:
        for reference in references:
            result = self._run("image", "inspect", "--format", "{{.Id}} {{.Architecture}}", reference)
            if result.rc == 0:
                image_id, _space, architecture = result.stdout.strip().partition(" ")
                return Stored(reference, image_id, architecture)
        return None

    @contextlib.contextmanager
    def pulling(self, source: Reference, access: Access, private: str) -> Iterator[Command]:
        yield self.pull_command(source, access, private)

    def tag(self, stored: Stored, name: str) -> None:
        result = self._run("tag", stored.reference, name)
        if result.rc != 0:
            raise ImageError(f"{self.name} cannot give the image the name {name}: {result.stderr.strip()}")

    def torch_images(self, pattern: str) -> list[str]:
        def listed(*arguments: str) -> list[str]:
            return process.run([self.program, *arguments], ENGINE_TIMEOUT_S).stdout.splitlines()

        labels = (WORKSPACE_LABEL, PRIMUS_LABEL)
        found = [
            name for label in labels for name in listed("ps", "--all", f"--filter=label={label}", "--format={{.Image}}")
        ]
        for line in listed("images", "--format={{.Repository}}:{{.Tag}} {{.ID}}"):
            name, _space, image_id = line.partition(" ")
            if re.search(pattern, name):
                found.append(image_id if name.endswith(":<none>") else name)
        return list(dict.fromkeys(found))

    def gpu_flags(self, render_minors: Collection[int] | None = None, dev: str = "/dev") -> list[str]:
        """Flags that give a container the GPUs (all, or these render nodes) and RDMA ports."""
        paths = devices(render_minors, dev)
        flags = [*(f"--device={path}" for path in paths), *self.group_flags(paths)]
        flags += ["--ipc=host", "--security-opt=seccomp=unconfined"]
        if provider.ASKED.exists():
            mounts, env = provider.of_host()
            flags += [*volume_flags(mounts), *(f"--env={name}={value}" for name, value in env.items())]
        if self.selinux:
            flags.append("--security-opt=label=disable")
        return flags + self.limit_flags()

    def hardware(self) -> Hardware:
        return Hardware(self.gpu_flags())

    def _start(self, container: Container, flags: Sequence[str]) -> Command:
        named, values = env_flags(container.env)
        passed = env_flags(dict.fromkeys((name for name in container.passed if name not in container.env), ""))[0]
        return [
            self.program, "run", "--pull=never", f"--name={container.name}", "--network=host", *container.flags,
            *named, *passed, *flags, f"--entrypoint={container.command[0]}", container.image, *container.command[1:],
        ], values  # fmt: skip

    def command(self, container: Container) -> Command:
        # The engine's copy of a job's log would keep any secret that the job prints.
        own = ["--log-driver=none"] if container.is_job else ["--interactive", f"--label={LABEL}=true"]
        workdir = [f"--workdir={container.workdir}"] if container.workdir else []
        return self._start(container, ["--rm", "--stop-timeout=0", *own, *volume_flags(container.mounts), *workdir])

    def removal(self, name: str) -> list[str]:
        return [self.program, "rm", "--force", name]

    def run_arguments(
        self,
        name: str,
        image: str,
        command: Sequence[str],
        env: Mapping[str, str],
        flags: Sequence[str],
        render_minors: Collection[int] | None = None,
    ) -> Command:
        """The command that starts a long-running container, or a service's. ``flags`` are options of ``run``."""
        return self._start(Container(name, image, command, env, flags=self.gpu_flags(render_minors)), flags)


def volume_flags(mounts: Iterable[str]) -> list[str]:
    return [f"--volume={mount}" for mount in mounts]
