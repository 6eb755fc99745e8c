"""What every container engine offers."""

from __future__ import annotations

import abc
import contextlib
import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..._base.errors import InputError
from ..images.access import Access
from ..images.reference import Reference

ENGINE_TIMEOUT_S = 30
Command = tuple[list[str], dict[str, str]]  # the arguments, and variables for its environment, where ps cannot see them
# The engine's own client obeys these, so they cannot travel in its environment. They hold paths, not secrets.
_CLIENT_VARIABLES = re.compile(r"PATH|HOME|TMPDIR|(LD|XDG|DOCKER|CONTAINERS?)_\w+")


class Hardware(NamedTuple):
    """What gives a container a node's GPUs and RDMA ports."""

    flags: Sequence[str] = ()
    mounts: Sequence[str] = ()
    env: Mapping[str, str] = {}


class Container(NamedTuple):
    """One command to run in an image, on the host's network."""

    name: str
    image: str
    command: Sequence[str]
    env: Mapping[str, str] = {}
    passed: Sequence[str] = ()  # variables whose values are known only where it starts, such as secrets
    mounts: Sequence[str] = ()  # each as SOURCE:TARGET[:MODE]
    workdir: str | None = None
    flags: Sequence[str] = ()  # from Hardware
    is_job: bool = False  # a job has no input, and outlives its task


class Stored(NamedTuple):
    reference: str
    id: str
    architecture: str


class Engine(abc.ABC):
    """A container engine. ``command`` and ``removal`` only build commands, so the controller may call them."""

    name: str  # the real engine: podman-docker is Podman, though its program is named docker
    store_fix = "move the engine's data root to a larger drive"
    staging_fix = ""  # how to move the folder in which it stages downloads
    unpacks_in_staging = False

    def __init__(self, program: str) -> None:
        self.program = program

    @abc.abstractmethod
    def answer(self) -> Engine:
        """Probe the engine as this user, and return it. Raises UnavailableError if it does not work."""

    @abc.abstractmethod
    def find(self, references: Iterable[str]) -> Stored | None:
        """The first of these images that the engine has."""

    @abc.abstractmethod
    def folders(self) -> tuple[str | None, str | None]:
        """Where images are kept, and where it holds their layers while it downloads them."""

    @abc.abstractmethod
    def pulling(self, source: Reference, access: Access, private: str) -> contextlib.AbstractContextManager[Command]:
        """Yield the pull command.

        The caller runs it inside the block, and raises if it fails. A login is written to the folder ``private``.
        """

    @abc.abstractmethod
    def tag(self, stored: Stored, name: str) -> None:
        """Give an image the name by which people will run it."""

    @abc.abstractmethod
    def hardware(self) -> Hardware:
        """The flags, mounts and variables for this node's devices, or for this Slurm job's share of them."""

    @abc.abstractmethod
    def command(self, container: Container) -> Command:
        """The command that runs the container. It never pulls the image."""

    def in_folder(self, _folder: str) -> Engine:
        """This engine with its image files in ``_folder``. An engine with its own store ignores the folder."""
        return self

    def why_not(self, image: str) -> str:
        """Why ``find`` does not give this image, as a sentence with no full stop."""
        return f"The image {image} is not in this user's {self.name} store"

    def turn(self, _image: Reference, _waiting: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
        """A lock that keeps other nodes from pulling the same image into a shared store."""
        return contextlib.nullcontext()

    def removal(self, _name: str) -> list[str] | None:
        """The command that removes a leftover container of this name. None if the engine leaves nothing behind."""
        return None

    def is_in_srun(self) -> bool:
        """Whether this node's srun starts its containers itself, with ``srun_options``."""
        return False

    def srun_options(self, container: Container) -> Command:
        raise NotImplementedError

    def torch_images(self, _pattern: str) -> list[str]:
        """Stored images that may have PyTorch: first those of our own containers, then those that match the pattern."""
        return []


def check_variable_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(f"{name!r} cannot name an environment variable. Use letters, digits and underscores.")


def env_flags(env: Mapping[str, str]) -> Command:
    """Flags that name the variables, and what to add to the client's environment."""
    flags, values = [], {}
    for name, value in env.items():
        check_variable_name(name)
        if _CLIENT_VARIABLES.fullmatch(name):
            flags.append(f"--env={name}={value}")
        else:
            flags.append(f"--env={name}")
            values[name] = str(value)
    return flags, values


def devices(render_minors: Iterable[int] | None = None, dev: str = "/dev", in_any_job: bool = False) -> list[str]:
    """The files and folders of the GPUs (all, or these render nodes) and RDMA ports."""
    if render_minors is None and not in_any_job:
        render_minors = _of_slurm_job(dev)
    gpus = ["dri"] if render_minors is None else [f"dri/renderD{minor}" for minor in sorted(render_minors)]
    return [path for path in (f"{dev}/{name}" for name in ("kfd", *gpus, "infiniband")) if device_files(path)]


def _of_slurm_job(dev: str) -> list[int] | None:
    """The render nodes that a confined job may open. Docker's daemon would start a container outside those limits."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    nodes = glob.glob(f"{glob.escape(dev)}/dri/renderD*")
    own = [int(path.rpartition("D")[2]) for path in nodes if os.access(path, os.R_OK | os.W_OK)]
    return own if len(own) < len(nodes) else None


def device_files(path: str) -> list[str]:
    paths = glob.glob(f"{glob.escape(path)}/*") if os.path.isdir(path) else [path]
    return [path for path in paths if os.path.exists(path) and not os.path.isdir(path)]
