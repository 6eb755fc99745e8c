"""A support bundle is a snapshot on disk: the node's files as a tree, and all other answers in one index."""

import contextlib
import json
import os
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from ..._base.errors import InputError, WrongKindError
from ..._base.files import FORMAT, parse_json
from .snapshot import Snapshot

INDEX = "gpuops-bundle.json"
MAX_BYTES = 512 << 20  # unpacked; a node's is below 20 MiB
MAX_MEMBERS = 100_000
AGAIN = "Collect it again with the support_bundle playbook."


def is_unpacked(path: str) -> bool:
    return os.path.isfile(os.path.join(path, INDEX))


def contents(snapshot: Snapshot, settings: Mapping[str, Any]) -> dict[str, str]:
    """The bundle's files by name. ``settings`` are the arguments that its findings depend on."""
    files: dict[str, str] = {}
    stored: dict[str, str] = {}
    answers = {}
    for question, answer in snapshot.answers.items():
        kind, _space, argument = question.partition(" ")
        if kind in ("text", "kernel_log") and _is_inside(argument):
            stored[question] = argument
            files[argument] = answer
        else:
            answers[question] = answer
    index = {"format": FORMAT, "meta": snapshot.meta, "settings": settings, "errors": snapshot.errors}
    return {INDEX: json.dumps({**index, "files": stored, "answers": answers}, indent=1), **files}


def load(path: str) -> tuple[Snapshot, dict[str, Any]]:
    """The snapshot and settings in an archive or an unpacked folder. Nothing is written to disk."""
    if not os.path.exists(path):
        raise InputError(f"The bundle {path!r} does not exist. Give an archive from support_bundle, or its folder.")
    members = dict(_folder_members(path) if os.path.isdir(path) else _archive_members(path))
    index_name = min((name for name in members if posixpath.basename(name) == INDEX), key=len, default=None)
    if index_name is None:
        raise WrongKindError(f"{path} is not a support bundle: it has no {INDEX}. {AGAIN}")
    with replaying(path):
        index = parse_json(members[index_name], dict, AGAIN, f"The bundle {path}")
        answers = dict(index["answers"])
        for question, name in index["files"].items():
            data = members[posixpath.join(posixpath.dirname(index_name), name)]
            answers[question] = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        meta = {key: index["meta"][key] for key in ("root", "simulated", "taken_at", "utc_offset_s", "timeout")}
        meta.update(source="bundle", host=index["meta"].get("host"))
        return Snapshot(meta, answers, dict(index["errors"])), dict(index["settings"])


@contextlib.contextmanager
def replaying(path: str) -> Iterator[None]:
    """Turn errors in the block into "the bundle is damaged": its answers may have been edited into any shape."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"The bundle {path} is damaged or incomplete ({error!r}). {AGAIN}") from None


def _is_inside(name: str) -> bool:
    return not name.startswith("/") and ".." not in name.replace("\\", "/").split("/")


class _Budget:
    def __init__(self, path: str) -> None:
        self._path, self._bytes, self._members = path, 0, 0

    def admit(self, name: str, size: int, is_plain: bool) -> None:
        self._bytes, self._members = self._bytes + size, self._members + 1
        if not _is_inside(name) or not is_plain:
            raise InputError(f"{self._path} is refused: {name!r} leaves its folder, or is not a plain file. {AGAIN}")
        if self._bytes > MAX_BYTES or self._members > MAX_MEMBERS:
            limits = f"{MAX_BYTES >> 20} MiB and {MAX_MEMBERS:,} files"
            raise InputError(f"{self._path} is refused: a bundle unpacks to at most {limits}. {AGAIN}")


def _archive_members(path: str) -> Iterator[tuple[str, bytes]]:
    import lzma
    import tarfile  # slow to import, and a live check has no use for it
    import zlib

    budget = _Budget(path)
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                budget.admit(member.name, member.size, member.isfile() or member.isdir())
                stream = archive.extractfile(member)
                if stream:
                    yield posixpath.normpath(member.name), stream.read()
            while archive.fileobj and (rest := archive.fileobj.read(1 << 20)):  # the checksum comes last
                budget.admit("", len(rest), True)
    except (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is not a readable support bundle ({error}). {AGAIN}") from None


def _folder_members(path: str) -> Iterator[tuple[str, bytes]]:
    if not is_unpacked(path):
        return
    budget = _Budget(path)
    for folder, folders, files in os.walk(path):
        for name in (os.path.join(folder, name) for name in folders + files):
            is_plain = not os.path.islink(name) and (os.path.isfile(name) or os.path.isdir(name))
            budget.admit(os.path.relpath(name, path), os.lstat(name).st_size, is_plain)
            if os.path.isfile(name):
                with open(name, "rb") as stream:
                    yield os.path.relpath(name, path), stream.read()
