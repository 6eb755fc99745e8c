"""The container engines. Each has a row here, and a class in ``_containers/kinds``."""

from __future__ import annotations

from typing import Any, NamedTuple


class Row(NamedTuple):
    version_arguments: tuple[str, ...]  # they print its version, and then its data root if it has one


# Narrow formats: the whole of `info` can hold a proxy's password.
ENGINES = {
    "docker": Row(("info", "--format", "{{.ServerVersion}} {{.DockerRootDir}}")),
    "podman": Row(("info", "--format", "{{.Version.Version}} {{.Store.GraphRoot}}")),
}
DEFAULTS = list(ENGINES)  # where no engine is named, the first of these that is installed
ENGINE_OPTION: dict[str, Any] = {"type": "str", "choices": list(ENGINES)}
