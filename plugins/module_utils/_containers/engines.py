"""The one place that picks the container engine, and runs a command in an image."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._base import process
from .._base.errors import InputError
from .._base.findings import UnavailableError, by_role
from .._catalog.engines import DEFAULTS, FILE_FORMATS, is_image_file
from .guard import guarded
from .images.client import ImageError
from .kinds.apptainer import Apptainer
from .kinds.base import Command, Container, Engine
from .kinds.docker import Docker
from .kinds.enroot import Enroot
from .kinds.oci import OciEngine
from .kinds.podman import Podman

KINDS: dict[str, type[Engine]] = {kind.name: kind for kind in (Docker, Podman, Apptainer, Enroot)}
CANNOT_START = (125, 126, 127, 255)  # the engine failed (255 is Apptainer's), or there is no such command
PULL_IT = by_role("setup", "container_images", "Add it to rocm_images, then:")
MAKE_IT = by_role("setup", "container_images", "Copy your own file there, or add the image to rocm_images, then:")


def check_image_name(image: str, name: str = "image") -> None:
    if is_image_file(image):
        # Apptainer reads a colon as the end of a scheme.
        if ":" in image or not image.isprintable():
            raise InputError(f"{name} is {image!r}. Give the file a path with no colon and no control character.")
    elif image.endswith((".sif", ".sqsh")):
        raise InputError(f"{name} is {image!r}. Give an image file by its path on the nodes, starting with / or ~/.")
    elif not re.fullmatch(r"[A-Za-z0-9\[][\w.:/@\[\]-]*", image, re.ASCII):
        raise InputError(f"{name} is {image!r}. Give a name such as docker.io/rocm/pytorch:TAG, or NAME@sha256:DIGEST.")


def check_can_run(engine: str | None, image: str, name: str = "image") -> None:
    check_image_name(image, name)
    if is_image_file(image) and engine not in FILE_FORMATS:
        raise InputError(
            f"{name} has the file {image}, which only {' or '.join(FILE_FORMATS)} can run. Set rocm_container_engine "
            "to one of them, or name an image in a registry."
        )


def check_keeps_containers(engine: str | None, wanted_for: str, alternative: str) -> None:
    if engine in FILE_FORMATS:
        raise InputError(
            f"{wanted_for} needs a container that keeps running, which {engine} does not offer. {alternative}, or set "
            f"rocm_container_engine to {' or '.join(DEFAULTS)}."
        )


def find_engine(wanted: str | None = None, image: str | None = None) -> Engine:
    """The wanted engine; else the first that answers this user and holds ``image``."""
    if image is not None:
        check_can_run(wanted, image)
    names = [wanted] if wanted else DEFAULTS
    problems = []
    for name in names:
        if not (program := shutil.which(name)):
            continue
        try:
            engine = KINDS[name](program).answer()
        except UnavailableError as problem:
            problems.append(problem)
            continue
        if image is None or has_image(engine, image):
            return engine
        fix = MAKE_IT if is_image_file(image) else PULL_IT
        problems.insert(0, UnavailableError(f"{engine.why_not(image)}, and a check never pulls.", fix))
    if problems:
        raise problems[0]
    raise UnavailableError(f"There is no {' or '.join(names)} on the PATH.", by_role("setup", "container_engine"))


def default_engine() -> str:
    """The name of the installed engine, else docker."""
    return next(filter(shutil.which, DEFAULTS), DEFAULTS[0])


def engine_for_changes(wanted: str | None, check_mode: bool) -> OciEngine:
    """The engine for a role's long-running containers.

    In check mode it may be absent, since an earlier role would install it.
    """
    name = wanted or default_engine()
    check_keeps_containers(name, "This module", "Run the image as a job, with the playbook train")
    try:
        return as_oci_engine(find_engine(name))
    except UnavailableError:
        if check_mode:
            return as_oci_engine(KINDS[name](shutil.which(name) or f"/usr/bin/{name}"))
        raise


def as_oci_engine(engine: Engine) -> OciEngine:
    if not isinstance(engine, OciEngine):
        raise InputError(f"{engine.name} cannot keep a container running. That needs {' or '.join(DEFAULTS)}.")
    return engine


def stored_name(engine: Engine, names: Sequence[str], check_mode: bool) -> str:
    """The first of an image's names that is in the store.

    In check mode it may be absent, since it is not pulled yet.
    """
    held = next((name for name in names if has_image(engine, name)), None)
    if held is None and not check_mode:
        raise InputError(f"The image {names[0]} is not in this user's {engine.name} store. Pull it first.")
    return held or names[0]


def has_image(engine: Engine, image: str) -> bool:
    try:
        return engine.find([image]) is not None
    except ImageError:
        return False


def full_mounts(mounts: Iterable[str]) -> list[str]:
    """Expand each SOURCE[:TARGET][:MODE] to SOURCE:TARGET[:MODE].

    Of two mounts with one target the last wins, since an engine refuses both.
    """
    found = {}
    for mount in mounts:
        source, *rest = mount.split(":")
        target = rest.pop(0) if rest and rest[0].startswith("/") else source
        found[os.path.normpath(target)] = ":".join([source, target, *rest])
    return list(found.values())


@contextlib.contextmanager
def transient(
    engine: Engine, image: str, command: Sequence[str], env: Mapping[str, str] | None = None, folder: str | None = None
) -> Iterator[Command]:
    """A container on the GPUs that is removed when the block ends, and also when this process is killed.

    It has the node's ``folder`` as its working folder.
    """
    check_image_name(image)
    name, hardware = f"gpuops-{os.urandom(6).hex()}", engine.hardware()
    mounts, variables = full_mounts([*hardware.mounts, *filter(None, [folder])]), {**hardware.env, **(env or {})}
    container = Container(name, image, command, variables, mounts=mounts, workdir=folder, flags=hardware.flags)
    removal = engine.removal(name)
    with guarded(removal) if removal else contextlib.nullcontext():
        yield engine.command(container)


def run(
    engine: Engine,
    image: str,
    command: Sequence[str],
    timeout: float,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    folder: str | None = None,
) -> process.Result:
    """Like ``process.run``, inside ``image``. See CANNOT_START for the statuses that are not the command's own."""
    with transient(engine, image, command, env, folder) as (argv, values):
        return process.run(argv, timeout, stdin=stdin, env=values)
