"""The checkout of Primus at a pinned ref, with its submodules. Nobody's edits are ever lost."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..._base import files, process
from ..._system.changes import Changes, SetupError, complaint

FETCH_S = 1800
_ENV = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}


def _git(folder: Path, *words: str) -> process.Result:
    return process.run(["git", "-C", str(folder), *words], FETCH_S, env=_ENV)


def _git_or_raise(folder: Path, words: list[str], trouble: str) -> None:
    result = _git(folder, *words)
    if result.rc != 0:
        raise SetupError(f"{trouble} git said: {complaint(result)}")


def _commit(folder: Path, *names: str) -> str | None:
    for name in names:
        result = _git(folder, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        if result.rc == 0:
            return result.stdout.strip()
    return None


def head(folder: Path) -> str | None:
    return _commit(folder, "HEAD") if (folder / ".git").exists() else None


def _resolve(folder: Path, ref: str) -> str | None:
    return _commit(folder, f"refs/tags/{ref}", f"refs/remotes/origin/{ref}", ref)


def _submodules_differ(folder: Path) -> bool:
    result = _git(folder, "submodule", "status", "--recursive")
    return result.rc != 0 or bool(re.search(r"(?m)^[-+U]", result.stdout))


def is_current(folder: Path, ref: str) -> bool:
    """Whether the checkout and its submodules are at ``ref``. It does not use the network."""
    commit = head(folder)
    return commit is not None and commit == _resolve(folder, ref) and not _submodules_differ(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Nodes that share the folder work on it one at a time."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with files.shared_mutex(folder.with_name(f".{folder.name}.lock"), 2 * FETCH_S) as ours:
        if not ours:
            raise SetupError(f"Another run has been working on {folder} for an hour. End it.")
        yield


def ensure(changes: Changes, folder: Path, repository: str, ref: str) -> None:
    if is_current(folder, ref):
        return
    with contextlib.nullcontext() if changes.check_mode else _locked(folder):
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            if changes.record(f"clone {repository} at {ref} into {folder}"):
                _clone(folder, repository, ref)
        elif not is_current(folder, ref):
            _refuse_to_lose_work(folder, ref)
            if changes.record(f"move {folder} to {ref}, with its submodules"):
                _move(folder, repository, ref)


def _refuse_to_lose_work(folder: Path, ref: str) -> None:
    commit = head(folder)
    if commit is None:
        raise SetupError(f"{folder} exists, but is not a git checkout of this user. Move it, or set primus_dir.")
    if commit == _resolve(folder, ref):
        return
    edits = _git(folder, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty").stdout
    if edits:
        raise SetupError(
            f"{folder} must move to {ref}, but has uncommitted edits, such as {edits.splitlines()[0][3:]}. "
            "Commit or stash them, or set primus_dir to another folder."
        )
    if not _git(folder, "for-each-ref", "--count=1", "--contains", commit).stdout:
        raise SetupError(f"{folder} must move to {ref}, but has commits on no branch. Keep them: git branch NAME")


def _clone(folder: Path, repository: str, ref: str) -> None:
    """Clone into a temporary folder and rename it, so that a failed clone leaves nothing behind."""
    draft = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    try:
        trouble = f"Primus cannot be fetched from {repository}. Point primus_repository at a copy that nodes reach."
        _git_or_raise(draft, ["clone", "--quiet", "--no-checkout", "--", repository, "new"], trouble)
        _move(draft / "new", repository, ref)
        os.replace(draft / "new", folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move(folder: Path, repository: str, ref: str) -> None:
    if not _resolve(folder, ref):
        fetch = ["fetch", "--quiet", "--tags", "--", repository, "+refs/heads/*:refs/remotes/origin/*"]
        _git_or_raise(folder, fetch, f"{ref} cannot be fetched from {repository}.")
    commit = _resolve(folder, ref)
    if not commit:
        raise SetupError(f"{repository} has no tag, branch or commit {ref}. Correct primus_release or primus_ref.")
    _git_or_raise(folder, ["checkout", "--quiet", "--detach", commit], f"{ref} cannot be checked out.")
    _git_or_raise(folder, ["submodule", "sync", "--quiet", "--recursive"], "The submodules cannot be set up.")
    _git_or_raise(folder, ["submodule", "update", "--quiet", "--init", "--recursive"], "A submodule cannot be fetched.")
