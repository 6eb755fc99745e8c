"""The container engines. Each has a row here, a class in ``_containers/kinds`` and a file in ``_bringup/engines``."""

from __future__ import annotations

from typing import Any, NamedTuple


class Row(NamedTuple):
    version_arguments: tuple[str, ...]  # they print its version, and then its data root if it has one
    file_format: str | None = None  # of its images, where it runs files and has no store
    version_env: tuple[str, ...] = ()  # each as NAME=VALUE

    def version_command(self, program: str) -> list[str]:
        return [*["env"] * bool(self.version_env), *self.version_env, program, *self.version_arguments]


# Each run of Enroot makes these folders, open to their owner alone. A site's may exist only inside a job, and root
# would make a parent that keeps all other users out.
ENROOT_FOLDERS = ("ENROOT_RUNTIME_PATH", "ENROOT_CACHE_PATH", "ENROOT_DATA_PATH")
# Narrow formats: the whole of `info` can hold a proxy's password.
ENGINES = {
    "docker": Row(("info", "--format", "{{.ServerVersion}} {{.DockerRootDir}}")),
    "podman": Row(("info", "--format", "{{.Version.Version}} {{.Store.GraphRoot}}")),
    "apptainer": Row(("version",), "sif"),
    "enroot": Row(("version",), "sqsh", tuple(f"{name}=/" for name in ENROOT_FOLDERS)),
}
FILE_FORMATS = {name: row.file_format for name, row in ENGINES.items() if row.file_format}
# Where no engine is named, the first of these that is installed. Only they keep a container running.
DEFAULTS = [name for name in ENGINES if name not in FILE_FORMATS]
ENGINE_OPTION: dict[str, Any] = {"type": "str", "choices": list(ENGINES)}
IMAGE_DIR = "~/.local/share/gpuops/images"


def is_image_file(name: str) -> bool:
    """Whether an image is given by its path on the node, and not by its name in a registry."""
    return name.startswith(("/", "~/"))
