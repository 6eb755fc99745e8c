"""Enroot, by itself or through Slurm's plugin Pyxis. Sources: NVIDIA/enroot 3.4 to 4.1, and NVIDIA/pyxis 0.24."""

from __future__ import annotations

import base64
import os
import re
import shlex
from pathlib import Path

from ..._base import files, process
from ..._base.errors import InputError
from ..._catalog.engines import ENROOT_FOLDERS
from ..._system.changes import read
from ..images.access import Access
from ..images.client import MANIFEST_TYPES
from ..images.reference import DOCKER_HUB, Reference
from .base import ENGINE_TIMEOUT_S, Command, Container, env_flags
from .files import MAKE_SCRATCH, FileEngine, inherited, scratch_of

# A login shell's /etc/profile would replace the image's PATH. The user's home would put the host's Python packages
# before the image's. The job shares the host's network and /dev/shm, whatever the site's defaults are.
SETTINGS = {f"ENROOT_{name}": "no" for name in ("LOGIN_SHELL", "MOUNT_HOME", "UNSHARE_NET", "UNSHARE_IPC")}
# Its arguments: the scratch folder, a script in place of the image's entry point, the variables to hand in, enroot, and
# the rest. Enroot would make an unset variable empty, and an empty ROCR_VISIBLE_DEVICES hides every GPU.
START = (
    f'{MAKE_SCRATCH}printf "%s\\n" "$1" > "$0/rc"; '
    'given=(); for name in $2; do [[ -v $name ]] && given+=("--env=$name"); done; '
    'exec "$3" start --rc="$0/rc" "${given[@]}" "${@:4}"'
)


class Enroot(FileEngine):
    name = "enroot"

    def convert_command(self, source: Reference, access: Access, private: str, output: Path, scratch: Path) -> Command:
        registry = "registry-1.docker.io" if source.registry == DOCKER_HUB else source.registry
        env = {**dict.fromkeys(("TMPDIR", *ENROOT_FOLDERS), str(scratch)), "CURL_HOME": private}
        files.write_new(f"{private}/.curlrc", _curl_settings(), 0o600)
        (scratch / f".tokens.{os.geteuid()}").symlink_to(private)  # a registry's token may be the password itself
        if access.is_insecure(source.registry):
            env["ENROOT_ALLOW_HTTP"] = "yes"
        if login := access.login(source.registry):
            files.write_new(f"{private}/.credentials", _netrc(registry, login), 0o600)
            env["ENROOT_CONFIG_PATH"] = private
        # A digest in the tag's place, since only Enroot 4 knows NAME@DIGEST.
        uri = f"docker://{registry}#{source.repository}:{source.digest}"
        return [self.program, "import", f"--output={output}", uri], env

    def command(self, container: Container) -> Command:
        names, env = inherited(container), {"HOME": "/root", **container.env}
        flags, values = env_flags({name: _as_text(name, str(value)) for name, value in env.items()})
        for source, target, *mode in _mounts(container):
            flags.append(f"--mount={source}:{target}:none:{','.join(['x-create=auto', 'rbind', *mode])}")
        script = f'cd {shlex.quote(container.workdir or "/")} && exec "$@"'
        scratch = scratch_of(container.name)
        return [
            "bash", "-c", START, scratch, script, " ".join(names), self.program,
            "--rw", *flags, "--", str(self.path(container.image)), *container.command,
        ], {**values, **SETTINGS, **dict.fromkeys(ENROOT_FOLDERS, f"{scratch}/enroot")}  # fmt: skip

    def is_in_srun(self) -> bool:
        return "--container-image" in process.run(["srun", "--help"], ENGINE_TIMEOUT_S).stdout

    def srun_options(self, container: Container) -> Command:
        names = [*container.env, *inherited(container)]  # Pyxis lets the image's own value win over any other
        return [
            f"--container-image={self.path(container.image)}",
            f"--container-mounts={','.join(map(':'.join, _mounts(container)))}",
            f"--container-workdir={container.workdir or '/'}", f"--container-env={','.join(names)}",
            "--container-writable", "--no-container-mount-home", "--no-container-entrypoint",
        ], dict(container.env)  # fmt: skip


def _mounts(container: Container) -> list[list[str]]:
    for mount in container.mounts:
        if re.search(r"""[\s,"$`\\]""", mount):
            raise InputError(f"Enroot cannot mount {mount.split(':')[0]}. Use a path with no space, comma, quote or $.")
    return [mount.split(":") for mount in container.mounts]


def _as_text(name: str, value: str) -> str:
    """Enroot reads variables as lines, and twice takes a pair of quotes off a value."""
    if "\n" in value:
        raise InputError(f"Enroot cannot set {name} to more than one line. Put the text in a file.")
    return f"''{value}''" if re.fullmatch(r"""["'].*["']\s*""", value) else value


def _curl_settings() -> str:
    """Enroot's first request names no media type, and an open registry then answers 404 for an OCI image."""
    own = read(os.path.expanduser("~/.curlrc")) or ""
    return f'{own}\nheader = "Accept: {", ".join(MANIFEST_TYPES)}"\n'


def _netrc(registry: str, login: str) -> str:
    """Enroot gives a password that starts with $ to the shell. Only curl 7.84 and later read quotes."""
    user, _colon, password = base64.b64decode(login).decode().partition(":")
    if not re.fullmatch(r'[^\s"$]\S*', password):
        password = '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", password))
    return f"machine {re.sub(r':[0-9]+$', '', registry)} login {user} password {password}\n"
