"""Apptainer, made to behave like Docker: the image's own variables and software, and a root that can be written."""

from __future__ import annotations

import base64
import os
from pathlib import Path

from ..._base.errors import InputError
from ..._system.changes import read
from ..images.access import Access
from ..images.reference import Reference
from .base import Command, Container, Hardware
from .files import MAKE_SCRATCH, FileEngine, inherited, scratch_of

PREFIX = "APPTAINERENV_"
SMALL_LAYER = "--writable-tmpfs"  # of `sessiondir max size`, for a setuid install, which takes no folder as a layer
FLAGS = (
    "--cleanenv", "--no-eval",
    # Without it, Apptainer mounts the device files that we name as nodev. It also leaves out the site's `bind path`.
    "--contain",
    # These would lay the host's ROCm over the image's.
    "--rocm=false", "--no-rocm", "--no-mount=hostfs",
)  # fmt: skip
# Its arguments: the scratch folder, the names of the variables to hand in, and the command.
START = (
    f'{MAKE_SCRATCH}mkdir "$0/home" "$0/layer"; '
    f'for name in $1; do eval "[ -z \\"\\${{$name+set}}\\" ] || export {PREFIX}$name=\\"\\$$name\\""; done; '
    'shift; exec "$@"'
)


class Apptainer(FileEngine):
    name = "apptainer"

    def convert_command(self, source: Reference, access: Access, _private: str, output: Path, scratch: Path) -> Command:
        options, env = ["--no-https"] * access.is_insecure(source.registry), {"TMPDIR": str(scratch)}
        if login := access.login(source.registry):
            user, _colon, password = base64.b64decode(login).decode().partition(":")
            env.update(APPTAINER_DOCKER_USERNAME=user, APPTAINER_DOCKER_PASSWORD=password)
        return [self.program, "--quiet", "pull", "--disable-cache", *options, str(output), f"docker://{source}"], env

    def hardware(self) -> Hardware:
        has_namespaces = (read("/proc/sys/user/max_user_namespaces") or "0").strip() != "0"
        flags = [] if os.geteuid() == 0 else ["--userns" if has_namespaces else SMALL_LAYER]
        return super().hardware()._replace(flags=flags)

    def command(self, container: Container) -> Command:
        for mount in container.mounts:
            if "," in mount:
                raise InputError(f"Apptainer cannot mount {mount.split(':')[0]}. Use a path with no comma.")
        scratch = scratch_of(container.name)
        layer = [] if SMALL_LAYER in container.flags else [f"--overlay={scratch}/layer"]
        # Not the user's home, whose ~/.local would put the host's Python packages before the image's.
        places = [f"--home={scratch}/home", f"--workdir={scratch}", *(f"--bind={mount}" for mount in container.mounts)]
        return [
            "/bin/sh", "-c", START, scratch, " ".join(inherited(container)),
            self.program, "--silent", "exec", *FLAGS, *container.flags, *layer, *places,
            f"--pwd={container.workdir or '/'}", str(self.path(container.image)), *container.command,
        ], {f"{PREFIX}{name}": str(value) for name, value in container.env.items()}  # fmt: skip
