"""Files: atomic writes, versioned JSON, and locks."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Callable, TypeVar

from .errors import InputError
from .process import poll

T = TypeVar("T")

FORMAT = 1
Migrations = Sequence[Callable[[dict[str, Any]], dict[str, Any]]]  # from format 1 to 2, from 2 to 3, and so on
MAX_JSON_BYTES = 64 << 20
# Other extended attributes describe the old content (security.ima) or its place on disk (lustre.lov).
_KEPT_ATTRIBUTES = ("user.", "security.selinux", "system.posix_acl_access", "system.nfs4_acl")


class DamagedFileError(InputError):
    """A stored file cannot be read, or its content is invalid."""


class NewerFormatError(InputError):
    """A later release wrote the file."""


def write(path: str | Path, content: Iterable[str] | bytes, mode: int = 0o666) -> None:
    """Replace a file's content. A reader sees the old or the new, never a part, also after a power cut.

    An existing file keeps its owner, mode, ACL and SELinux label, and a link stays a link. A new file gets ``mode``
    less the umask, and its folder is created.
    """
    target = Path(os.path.realpath(path))
    exists = target.exists()
    if exists and not target.is_file():  # such as a link to /dev/null, which masks a unit
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    with _temporary(target, content, 0o600 if exists else mode) as (temporary, descriptor):
        if exists:
            _copy_metadata(target, descriptor)
        os.replace(temporary, target)


def has_content(path: str | Path, text: str) -> bool:
    """Whether ``write`` would leave the file's bytes as they are."""
    data = text.encode("utf-8", "replace")
    return os.path.isfile(path) and os.path.getsize(path) == len(data) and Path(path).read_bytes() == data


def write_new(path: str | Path, content: str | bytes, mode: int, *, exclusive: bool = False) -> None:
    """Atomically put a file of our own at ``path``, with exactly ``mode``: for secrets, and in other users' folders.

    It follows no link, inherits nothing and creates no folder. ``exclusive`` raises FileExistsError if ``path`` exists.
    """
    with _temporary(Path(path), content, 0o600) as (temporary, descriptor):
        os.fchmod(descriptor, mode)
        if exclusive:
            os.link(temporary, path)
        else:
            os.replace(temporary, path)


@contextlib.contextmanager
def _temporary(target: Path, content: Iterable[str] | bytes, mode: int) -> Iterator[tuple[Path, int]]:
    """A file beside ``target`` whose content is on disk, and its descriptor."""
    path = target.parent / f".gpuops-{os.urandom(8).hex()}.tmp"
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as stream:
            for part in [content] if isinstance(content, (str, bytes)) else content:
                stream.write(part.encode("utf-8", "replace") if isinstance(part, str) else part)
            stream.flush()
            os.fsync(descriptor)
            yield path, descriptor
    finally:
        path.unlink(missing_ok=True)


def _copy_metadata(source: Path, descriptor: int) -> None:
    old = source.stat()
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        try:
            os.fchown(descriptor, owner, group)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.EINVAL):  # only root gives files away, and only to mapped ids
                raise
    wanted, present = _attributes(source), _attributes(descriptor)
    if "system.posix_acl_access" in present.keys() - wanted.keys():  # from the folder's default ACL
        os.removexattr(descriptor, "system.posix_acl_access")
    for name in sorted(wanted, reverse=True):  # user.* first: the ACL may take our write permission away
        if present.get(name) != wanted[name]:
            os.setxattr(descriptor, name, wanted[name])
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _attributes(file: Path | int) -> dict[str, bytes]:
    if not hasattr(os, "listxattr"):  # a controller on macOS
        return {}
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file) if name.startswith(_KEPT_ATTRIBUTES)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}


def dump_json(content: Mapping[str, Any], *, sort_keys: bool = True) -> str:
    return json.dumps({"format": FORMAT, **content}, indent=1, sort_keys=sort_keys) + "\n"


def read_json(
    path: str | Path, convert: Callable[[dict[str, Any]], T], fix: str, name: str = "", migrations: Migrations = ()
) -> T | None:
    """``parse_json`` of a file, or None if there is none. Messages call it ``name``, or else give its path."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_JSON_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DamagedFileError(f"{name or path} cannot be read: {error.strerror}. {fix}") from None
    return parse_json(data, convert, fix, name or str(path), migrations)


def parse_json(
    data: bytes, convert: Callable[[dict[str, Any]], T], fix: str, name: str, migrations: Migrations = ()
) -> T:
    """Check the key ``format``, and return ``convert`` of the other keys.

    If ``convert`` fails on a missing key or a wrong value, the file is damaged, and the message ends with ``fix``.
    """
    newest = FORMAT + len(migrations)
    try:
        document = _decode(data)
        number = document.pop("format", None) if isinstance(document, dict) else None
        if isinstance(number, bool) or not isinstance(number, int) or number < 1:
            raise ValueError(f'it needs "format": {FORMAT}')
        if number > newest:
            raise NewerFormatError(
                f"{name} is from a newer gpuops.rocm: it has format {number}, and this release reads format {newest}. "
                "Upgrade gpuops.rocm."
            )
        for migrate in migrations[number - FORMAT :]:
            document = migrate(document)
        return convert(document)
    except KeyError as error:
        raise DamagedFileError(f"{name} is damaged: it lacks {error}. {fix}") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise DamagedFileError(f"{name} is damaged: {str(error).rstrip('.')}. {fix}") from None


def _decode(data: bytes) -> Any:
    if len(data) > MAX_JSON_BYTES:
        raise ValueError(f"it is larger than {MAX_JSON_BYTES >> 20} MiB")
    if not data.strip():
        raise ValueError("it is empty")
    try:
        return json.loads(data, object_pairs_hook=without_repeats)  # from bytes, it knows BOMs and UTF-16
    except json.JSONDecodeError as error:
        if re.search(rb"^<{7} ", data, re.MULTILINE):
            raise ValueError("it holds an unresolved merge conflict") from None
        raise ValueError(f"line {error.lineno} is not JSON ({error.msg})") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError("it is not JSON") from None


def without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict. Raises ValueError if a key has two different values, as after a careless merge."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result and result[key] != value:
            raise ValueError(f"it gives {key} twice, with different values")
        result[key] = value
    return result


@contextlib.contextmanager
def mutex(folder: Path, wait_s: float) -> Iterator[bool]:
    """Lock ``folder`` for the block. Yields False if another process still holds the lock after ``wait_s``."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield _acquire(fcntl.flock, descriptor, wait_s, 0.02)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def shared_mutex(path: str | Path, wait_s: float) -> Iterator[bool]:
    """Like ``mutex``, with a lock file that nodes may share. On some cluster file systems, flock is local to a node."""
    with open(path, "ab") as lock:
        yield _acquire(fcntl.lockf, lock.fileno(), wait_s, 0.2)


def _acquire(lock: Callable[[int, int], object], descriptor: int, wait_s: float, pause_s: float) -> bool:
    def attempt() -> bool:
        try:
            lock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # On a file system without locks, such as Lustre mounted noflock, there is nothing to wait for.
            return error.errno not in (errno.EAGAIN, errno.EACCES)
        return True

    return poll(attempt, wait_s, pause_s)
