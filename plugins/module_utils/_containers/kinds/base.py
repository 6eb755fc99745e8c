"""What every container engine offers."""

from __future__ import annotations

import abc
import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..._base.errors import InputError
from ..images.access import Access
from ..images.reference import Reference

ENGINE_TIMEOUT_S = 30
Command = tuple[list[str], dict[str, str]]  # its words, and what to add to its environment, where ps cannot see it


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
    """``command`` and ``removal`` touch no node, so the controller may call them."""

    name: str  # what it is, which for podman-docker is not what it is called

    def __init__(self, program: str) -> None:
        self.program = program

    @abc.abstractmethod
    def answer(self) -> Engine:
        """The engine as it works for this user. Raises UnavailableError where it does not."""

    @abc.abstractmethod
    def find(self, references: Iterable[str]) -> Stored | None:
        """The first of these that it holds."""

    @abc.abstractmethod
    def pull_command(self, source: Reference, access: Access, private: str) -> Command:
        """A login goes into the folder ``private``, which lasts as long as the pull."""

    @abc.abstractmethod
    def hardware(self) -> Hardware:
        """For this node, or this Slurm job's share of it."""

    @abc.abstractmethod
    def command(self, container: Container) -> Command:
        """Runs it, and never pulls."""

    def removal(self, _name: str) -> list[str] | None:
        """What ends a container of that name. None where it ends with the process that started it."""
        return None

    def torch_images(self, _pattern: str) -> list[str]:
        """Images that it holds and that may have PyTorch: those of our own containers, then those of such names."""
        return []


def check_variable_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(f"{name!r} cannot name an environment variable. Use letters, digits and underscores.")


def devices(render_minors: Iterable[int] | None = None, dev: str = "/dev") -> list[str]:
    """The files and folders of the GPUs (all, or these render nodes) and RDMA ports."""
    if render_minors is None:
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
