"""What Apptainer and Enroot share: an image is a file, and a container is a child process that needs no root."""

from __future__ import annotations

import abc
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..._base import process
from ..._base.findings import UnavailableError, by_role
from ..._catalog.engines import ENGINES, FILE_FORMATS, IMAGE_DIR
from ..._catalog.gpus import VISIBILITY
from ..._node.probe import image_file
from ..._system.changes import complaint
from .. import provider
from ..images import conversion
from ..images.access import Access
from ..images.reference import Reference
from .base import ENGINE_TIMEOUT_S, Command, Container, Engine, Hardware, Stored, check_variable_name, devices

# How each container's shell script starts. $0 is its scratch folder, which a requeued job may have left behind.
MAKE_SCRATCH = f'{conversion.REMOVE}; mkdir -m 700 "$0" || exit 125; '


class FileEngine(Engine):
    store_fix = "set rocm_image_dir to a larger file system"
    staging_fix = "set TMPDIR to a larger local folder in the play's environment"
    unpacks_in_staging = True

    def __init__(self, program: str, folder: str = IMAGE_DIR) -> None:
        super().__init__(program)
        self.folder = folder

    @abc.abstractmethod
    def convert_command(self, source: Reference, access: Access, private: str, output: Path, scratch: Path) -> Command:
        """Writes the file ``output``. A login goes into the environment or the folder ``private``."""

    def answer(self) -> Engine:
        result = process.run(ENGINES[self.name].version_command(self.program), ENGINE_TIMEOUT_S)
        if result.rc != 0:
            summary = f"{self.name} does not work for this user: {complaint(result)}"
            raise UnavailableError(summary, by_role("setup", "container_engine"))
        return self

    def in_folder(self, folder: str) -> Engine:
        return type(self)(self.program, folder)

    def path(self, image: str) -> Path:
        return Path(os.path.expanduser(conversion.path_of(image, self.name, self.folder)))

    def find(self, references: Iterable[str]) -> Stored | None:
        found = (image_file.read(str(self.path(each)), FILE_FORMATS[self.name]) for each in references)
        return next((Stored(each.path, each.id, "") for each in found if each.id), None)

    def why_not(self, image: str) -> str:
        found = image_file.read(str(self.path(image)), FILE_FORMATS[self.name])
        return f"{found.path} cannot be used: {found.problem}" if found.problem else f"There is no {found.path}"

    def folders(self) -> tuple[str | None, str | None]:
        return os.path.expanduser(self.folder), conversion.scratch_root()

    def turn(self, image: Reference, waiting: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
        return conversion.turn(self.path(str(image)), waiting)

    @contextlib.contextmanager
    def pulling(self, source: Reference, access: Access, private: str) -> Iterator[Command]:
        with conversion.converting(source, self.path(str(source))) as (output, scratch):
            yield self.convert_command(source, access, private, output, scratch)

    def tag(self, stored: Stored, name: str) -> None:
        conversion.link(self.path(name), Path(stored.reference))

    def hardware(self) -> Hardware:
        """A child stays in its job's cgroup, so it may see all device files. A site's settings may hide them."""
        mounts, env = provider.of_host() if provider.ASKED.exists() else ([], {})
        return Hardware(mounts=[*devices(in_any_job=True), *mounts], env=env)

    def removal(self, name: str) -> list[str]:
        return conversion.removal(scratch_of(name))


def scratch_of(name: str) -> str:
    return f"/tmp/gpuops-container-{name}"


def inherited(container: Container) -> list[str]:
    """The variables that a container takes from where it starts, if they are set there. Slurm's choice of GPUs is."""
    names = list(dict.fromkeys([*container.passed, *VISIBILITY]))
    for name in (*container.env, *names):
        check_variable_name(name)
    return [name for name in names if name not in container.env]
