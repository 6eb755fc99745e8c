"""Keep converted images in a folder that nodes may share: one node converts, and nobody sees half a file."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

from ..._base import files, process
from ..._catalog.engines import FILE_FORMATS, is_image_file
from ..._node.probe import image_file
from ..guard import guarded
from . import reference
from .client import ImageError

REMOVAL_S = 600
# Deletes the scratch folder $0 if it is ours. An image may hold folders that their owner cannot write.
REMOVE = 'if [ -O "$0" ] && [ ! -L "$0" ]; then chmod -R u+rwX "$0"; rm -rf "$0"; fi'


def path_of(name: str, engine: str | None, folder: str) -> str:
    """Where that engine keeps the image of this name. An engine with a store of its own goes by the name."""
    if engine not in FILE_FORMATS or is_image_file(name):
        return name
    image, file_format = reference.parse(name), FILE_FORMATS[engine]
    if image.digest:
        return image_file.converted_path(folder, image.digest, file_format)
    return f"{folder}/{str(image).replace('/', '+').replace(':', '+')}.{file_format}"


def removal(folder: str | Path) -> list[str]:
    return ["/bin/sh", "-c", REMOVE, str(folder)]


def scratch_root() -> str:
    return os.environ.get("TMPDIR") or "/var/tmp"


@contextlib.contextmanager
def _advising(folder: Path) -> Iterator[None]:
    try:
        yield
    except TimeoutError:  # the pull's own deadline
        raise
    except OSError as error:
        raise ImageError(
            f"{error.filename or folder} cannot be written: {error.strerror}. Set rocm_image_dir to a folder that this "
            "user may write, and TMPDIR to a local one."
        ) from None


@contextlib.contextmanager
def turn(target: Path, waiting: Callable[[], None]) -> Iterator[None]:
    """Wait until no other node converts this image. ``waiting`` is called each second, and raises at the deadline."""
    lock = target.parent.with_name(f".{target.parent.name}.lock")
    with _advising(lock.parent):
        lock.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with files.shared_mutex(lock, 1) as held:
                if held:
                    yield
                    lock.unlink(missing_ok=True)  # the image is there, and whoever waits looks for it first
                    return
            waiting()


@contextlib.contextmanager
def converting(source: reference.Reference, target: Path) -> Iterator[tuple[Path, Path]]:
    """The file to write, and a local folder to work in. If the block ends well, the file becomes ``target``."""
    final, unique = target.parent, os.urandom(4).hex()
    any_node = f".{final.name}.partial-"
    this_node = f"{any_node}{socket.gethostname()}-"
    local = f"gpuops-convert-{hashlib.sha256(bytes(target)).hexdigest()[:16]}-"
    partial, scratch = final.with_name(f"{this_node}{unique}"), Path(scratch_root(), f"{local}{unique}")

    def clean(prefix: str) -> None:
        for folder in (*final.parent.glob(f"{prefix}*"), *scratch.parent.glob(f"{local}*")):
            process.run(removal(folder), REMOVAL_S)

    clean(this_node)  # after a power cut. Where locks do not work, another node's folder may be in use.
    with guarded(removal(partial)), guarded(removal(scratch)):
        try:
            partial.mkdir()
            scratch.mkdir(mode=0o700)
            yield partial / target.name, scratch
            _publish(source, partial / target.name, target)
            clean(any_node)
        finally:
            clean(this_node)


def _publish(source: reference.Reference, made: Path, target: Path) -> None:
    file_format = target.suffix[1:]
    try:
        fingerprint = image_file.fingerprint(made, file_format)
    except (OSError, ValueError) as error:
        raise ImageError(f"The conversion of {source} gave no usable file: {error}.", transient=True) from None
    with open(made, "rb") as stream:
        os.fsync(stream.fileno())
    record = {"image": str(source), "digest": source.digest, "fingerprint": fingerprint}
    files.write(made.with_name(image_file.RECORD), files.dump_json(record))
    if image_file.read(str(target), file_format).id:
        return  # another node was quicker, and a job may have its file open
    shutil.rmtree(target.parent, ignore_errors=True)  # a damaged copy
    made.parent.rename(target.parent)


def link(name: Path, target: Path) -> None:
    """Point a tag's name at a converted image, as `docker tag` would."""
    draft = name.with_name(f".link-{os.urandom(4).hex()}")
    if name.exists() and not name.is_symlink():
        raise ImageError(f"{name} is in the way of a link to the locked image. Move it out of rocm_image_dir.")
    with _advising(name.parent):
        draft.symlink_to(os.path.relpath(target, name.parent))
        draft.replace(name)
