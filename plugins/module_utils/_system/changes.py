"""Every change to a node goes through here, so that check mode, the diff and ``changed`` cannot disagree."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Callable

from .._base import files, process
from .._base.errors import InputError
from .._base.findings import failure
from .._node import login
from .._parse.text import decode

HEADER = "# Written by gpuops.rocm, which will undo edits.\n"
STATE = Path("/run/gpuops-rocm")  # state that lasts until the next boot
MAX_FILE_BYTES = 1 << 20
FOLDER = "var/lib/gpuops-rocm"


class SetupError(InputError):
    """The node is in a state that a person must resolve."""


def read(path: str | Path) -> str | None:
    """A settings file's text, however it was saved. None if there is no such file."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if len(data) > MAX_FILE_BYTES:
        raise SetupError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, too large for a settings file. Repair it.")
    return decode(data)


def complaint(result: process.Result) -> str:
    if result.timed_out:
        return "It did not end in time."
    return (result.stderr.strip() or result.stdout.strip() or f"It exited with {result.rc}.")[-1500:]


def output(argv: Sequence[str], timeout: float = 60, env: Mapping[str, str] | None = None) -> str:
    result = process.run(argv, timeout, env=env)
    if result.rc != 0:
        raise SetupError(f"`{shlex.join(argv)}` failed: {complaint(result)}")
    return result.stdout


class Changes:
    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.actions: list[str] = []
        self.diffs: list[dict[str, str]] = []
        self.warnings: list[str] = []

    def record(self, action: str, diff: tuple[str, str, str] | None = None) -> bool:
        """Note a change, and say whether to make it. ``diff`` is a file's name, and its text before and after."""
        self.actions.append(action)
        if diff:
            self.diffs.append({"before_header": diff[0], "after_header": diff[0], "before": diff[1], "after": diff[2]})
        else:
            self.diffs.append({"prepared": f"* {action}\n"})
        return not self.check_mode

    def run(self, action: str, argv: Sequence[str], timeout: float = 60) -> None:
        if self.record(action):
            output(argv, timeout)

    def write(self, path: str | Path, text: str, show: bool = True) -> bool:
        """Write a file if its text differs, and return whether it did. Without ``show``, the diff only names it."""
        differs = not files.has_content(path, text)
        if differs and self.record(f"write {path}", (str(path), read(path) or "", text) if show else None):
            files.write(path, text)
        return differs

    def remove(self, path: str | Path, show: bool = True) -> bool:
        """Delete a file or a link, and say whether it was there."""
        there, show = os.path.lexists(path), show and not os.path.islink(path)
        if there and self.record(f"remove {path}", (str(path), read(path) or "", "") if show else None):
            os.unlink(path)
        return there

    def cut(self, path: str | Path, ours: re.Pattern[bytes]) -> bool:
        """Remove our lines from a file that is not ours, and return whether it had any. The diff shows only those."""
        old = Path(path).read_bytes() if os.path.isfile(path) else b""
        lines = b"".join(found[0] for found in ours.finditer(old))
        if lines and self.record(f"write {path}", (str(path), lines.decode(errors="replace"), "")):
            files.write(path, ours.sub(b"", old))
        return bool(lines)


def run_module(
    module: Any, converge: Callable[..., Mapping[str, Any]], shapes_login: bool = False, as_root: bool = True
) -> None:
    """Call ``converge(changes, **arguments)``, and end the module with what it did, even if it failed midway."""
    changes, end = Changes(module.check_mode), module.exit_json
    if as_root:
        os.umask(0o022)
        os.environ["PATH"] = os.environ.get("PATH", "") + ":/usr/local/sbin:/usr/sbin:/sbin:/snap/bin"
    try:
        if as_root and os.geteuid() != 0:
            raise SetupError("This needs root. Connect as root, or as a user who may use sudo.")
        result = dict(converge(changes, **module.params))
    except (InputError, OSError) as error:
        end, result = module.fail_json, failure(error)
    if shapes_login and login.is_stale():
        result["stale_login"] = True  # for the action plugin
    for warning in changes.warnings:
        module.warn(f"{os.uname().nodename}: {warning}")
    end(changed=bool(changes.actions), actions=changes.actions, diff=changes.diffs, **result)


def read_record(path: Path) -> dict[str, Any]:
    """The content of one of our JSON files. Empty if the file is missing."""
    return files.read_json(path, dict, "Restore it, or delete it to start from the present state.") or {}


class Record:
    """What a role remembers on the node, such as the values to restore.

    Store each entry before the change that it describes, so that a run may be interrupted anywhere.
    """

    def __init__(self, changes: Changes, name: str, root: Path = Path("/")) -> None:
        self._changes, self._path = changes, root / FOLDER / f"{name}.json"
        self._entries = read_record(self._path)

    def get(self, key: str, otherwise: Any = None) -> Any:
        return self._entries.get(key, otherwise)

    def set(self, **entries: Any) -> None:
        if any(self._entries.get(key) != value for key, value in entries.items()):
            self._store({**self._entries, **entries})

    def put(self, **entries: Any) -> None:
        """Like ``set``, but an empty value removes its entry."""
        new = {key: value for key, value in {**self._entries, **entries}.items() if value}
        if new != self._entries:
            self._store(new)

    def forget(self) -> None:
        self._store({})

    def _store(self, entries: dict[str, Any]) -> None:
        self._entries = entries
        if self._changes.check_mode:
            return
        if entries:
            files.write(self._path, files.dump_json(entries))
        else:
            self._path.unlink(missing_ok=True)
