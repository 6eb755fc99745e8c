"""Whether systemd-logind deletes a user's shared memory at logout. Only its files tell: D-Bus has no such property."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..probe.snapshot import Snapshot

PROGRAM = "systemd-logind"
FOLDERS = ("etc/systemd", "run/systemd", "usr/local/lib/systemd", "usr/lib/systemd")  # the first to have a name wins
BOOLEANS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t", "on"), True),
    **dict.fromkeys(("0", "no", "n", "false", "f", "off"), False),
}


class RemoveIpc(NamedTuple):
    enabled: bool
    set_in: str | None  # None where logind has its default


def read(snapshot: Snapshot) -> RemoveIpc | None:
    """None where no logind runs, or one of its files cannot be read."""
    if not snapshot.ask("processes", PROGRAM):
        return None
    mains = {path: snapshot.text(path) for path in (f"{folder}/logind.conf" for folder in FOLDERS)}
    present = {path: text for path, text in mains.items() if text is not None}
    texts = [*list(present.items())[:1], *((path, snapshot.text(path) or "") for path in _drop_ins(snapshot))]
    if any("/logind.conf" in question for question in snapshot.errors):
        return None
    # A package's file shows the built-in default in a comment. Red Hat's is no, and systemd's own is yes.
    defaults = re.findall(r"(?m)^#RemoveIPC=(yes|no)$", "\n".join(reversed(present.values())))
    found = RemoveIpc(defaults[:1] != ["no"], None)
    for path, text in texts:
        if (enabled := _setting(text)) is not None:
            found = RemoveIpc(enabled, f"/{path}")
    return found


def _drop_ins(snapshot: Snapshot) -> list[str]:
    """The paths of the drop-in files, in the order in which logind reads them."""
    folders = [f"{folder}/logind.conf.d" for folder in reversed(FOLDERS)]
    paths = {name: f"{folder}/{name}" for folder in folders for name in snapshot.names(folder, r"[^.].*\.conf")}
    return [paths[name] for name in sorted(paths)]


def _setting(text: str) -> bool | None:
    """The last valid RemoveIPC under [Login]."""
    section, enabled = "", None
    for line in map(str.strip, text.splitlines()):
        key, _equals, value = line.partition("=")
        if line.startswith("["):
            section = line
        elif section == "[Login]" and key.strip() == "RemoveIPC":
            enabled = BOOLEANS.get(value.strip().lower(), enabled)
    return enabled
