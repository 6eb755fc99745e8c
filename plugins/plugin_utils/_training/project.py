"""What the controller sends to the nodes: a script or a project's folder, and the digest that shows an edit."""

import base64
import hashlib
import io
import os
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

from ...module_utils._base import process
from ...module_utils._base.errors import InputError
from .._report.folder import DEFAULT_PARENT
from . import commands

MAX_BYTES, MAX_FILES = 32 << 20, 10_000
GIT_S = 60


class Sent(TypedDict):
    content: str | None  # None if the job's code lies on the nodes
    files: dict[str, str]
    project: str | None  # a zip file, in base64


def gather(settings: Mapping[str, Any]) -> Sent:
    if not settings["train_project"]:
        files = commands.sent_files(settings)
        return {"content": _digest(files) if files else None, "files": files, "project": None}
    root, size = Path(settings["train_project"]), 0
    found: dict[str, tuple[bytes, int]] = {}
    try:
        for name in _names(root, settings):
            facts = (root / name).stat()
            size += facts.st_size
            if size > MAX_BYTES or len(found) == MAX_FILES:
                raise InputError(
                    f"{root} holds more than {MAX_BYTES >> 20} MiB or {MAX_FILES:,} files, reached at {name}. Keep "
                    "data on the nodes, and have git ignore it or move it out of train_project."
                )
            found[name] = (root / name).read_bytes(), 0o755 if facts.st_mode & 0o100 else 0o644
    except OSError as error:
        raise InputError(f"train_project cannot be read: {error}.") from None
    if settings["train_script"] not in found:
        raise InputError(f"{settings['train_script']} would not be sent: it is hidden, or git ignores it.")
    return {"content": _digest(found), "files": {}, "project": _archive(found)}


def _digest(files: Mapping[str, Any]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


def _archive(files: Mapping[str, tuple[bytes, int]]) -> str:
    """A zip file, in base64, of each file's content and mode."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as packed:
        for name, (content, mode) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            packed.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return base64.b64encode(data.getvalue()).decode()


def _names(root: Path, settings: Mapping[str, Any]) -> Iterator[str]:
    """The files to send.

    Left out are hidden files, those that git ignores, virtual environments, and our own reports, which would look like
    an edit.
    """
    ours = (DEFAULT_PARENT, settings["rocm_report_dir"], settings["validate_history_dir"])
    root = root.resolve()
    in_repository = any(os.path.lexists(folder / ".git") for folder in root.parents)
    unsent = {Path(os.path.realpath(each)) for each in ours if each}
    found = dict(_files(root, _not_ignored(root) if in_repository else None, unsent))
    for path, is_under_git in found.items():
        target = path.resolve()
        if is_under_git and target.is_relative_to(root) and target not in found:
            continue  # a link would send the content of a file that is left out
        name = path.relative_to(root).as_posix()
        if not name.isprintable():
            raise InputError(f"The name of {name!r} in train_project is not text. Rename it.")
        yield name


def _files(folder: Path, allowed: set[str] | None, unsent: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether git was asked about it. ``allowed`` is what git has said so far."""
    if os.path.lexists(folder / ".git"):  # a repository answers for its own files only, and not for a submodule's
        allowed = _not_ignored(folder)
    elif allowed is None and (folder / ".gitignore").exists():  # such as a copy of a checkout
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--quiet", "--bare", empty)
            allowed = _not_ignored(folder, f"--git-dir={empty}", "--work-tree=.")
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__" or path in unsent:
            continue
        if allowed is not None and _comparable(path) not in allowed:
            continue
        if path.is_file():
            yield path, allowed is not None
        elif path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            yield from _files(path, allowed, unsent)


def _not_ignored(folder: Path, *options: str) -> set[str]:
    """The files in a folder that git tracks or does not ignore, and the folders that lead to them."""
    names = _git(folder, *options, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    paths = {folder / name for name in names if name}
    return set(map(_comparable, paths.union(*(path.parents for path in paths))))


def _comparable(path: Path) -> str:
    """A path as it reads in git's output, which we decode as UTF-8. On macOS git also composes accents."""
    return unicodedata.normalize("NFC", os.fsencode(path).decode("utf-8", "replace"))


def _git(folder: Path, *arguments: str) -> str:
    # In a hook of git, these variables would name another repository.
    argv = ["env", "-u", "GIT_DIR", "-u", "GIT_WORK_TREE", "-u", "GIT_INDEX_FILE", "git", *arguments]
    done = process.run(argv, GIT_S, cwd=str(folder), env={"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1", "LANGUAGE": ""})
    if done.rc == 0 and "unable to access" not in done.stderr:  # git only warns of a .gitignore that it cannot read
        return done.stdout
    said = f"no answer in {GIT_S} s" if done.timed_out else " ".join(done.stderr.split())
    cure = "Install git" if done.rc == 127 else "Make `git status` work there for this user"
    raise InputError(
        f"Nothing was sent, because git cannot say which files it ignores in {folder} ({said}). {cure}, or set "
        "train_project to a folder that holds only what may be sent."
    )
