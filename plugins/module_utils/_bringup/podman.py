"""Podman's settings files. They are TOML, which Python 3.9 cannot parse, so single keys are read and set in place."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .._system.changes import HEADER, read

STORAGE_CONF = "/etc/containers/storage.conf"
PLAIN_STORAGE = (
    '[storage]\ndriver = "overlay"\nrunroot = "/run/containers/storage"\ngraphroot = "/var/lib/containers/storage"\n'
)
LIMITS_CONF = Path("/etc/containers/containers.conf.d/99-gpuops-rocm.conf")
_STRING = r"""^[ \t]*{}[ \t]*=[ \t]*(["'])(.*?)\1"""


def storage_conf() -> str:
    """The text of the storage.conf in effect. One in /etc hides the packaged one, so ours starts as a copy of that."""
    return read(STORAGE_CONF) or read("/usr/share/containers/storage.conf") or PLAIN_STORAGE


def storage_path(text: str, key: str) -> str | None:
    found = re.search(_STRING.format(key), text, re.M)
    return found[2] if found else None


def with_storage_path(text: str, key: str, path: str) -> str:
    line = f"{key} = {json.dumps(path, ensure_ascii=False)}"
    text, count = re.subn(_STRING.format(key), lambda _found: line, text, count=1, flags=re.M)
    if not count:
        text, count = re.subn(r"^[ \t]*\[storage\].*$", lambda found: f"{found[0]}\n{line}", text, count=1, flags=re.M)
    return text if count else f"[storage]\n{line}\n\n{text}"


def lacking_id_ranges(names: Iterable[str]) -> list[str]:
    """The users who have no subordinate ids, and so cannot unpack most images. That is usual for directory users."""
    if re.search(r"^subid:(?!\s*files\s*$)", read("/etc/nsswitch.conf") or "", re.M):
        return []
    ranged = {line.split(":")[0] for line in (read("/etc/subuid") or "").splitlines()}
    return [name for name in names if name not in ranged]


def earlier_confs() -> list[str]:
    drop_ins = [path for path in sorted(LIMITS_CONF.parent.glob("*.conf")) if path < LIMITS_CONF]
    paths = [Path("/usr/share/containers/containers.conf"), Path("/etc/containers/containers.conf"), *drop_ins]
    return [read(path) or "" for path in paths]


def limits_conf(earlier: Iterable[str], limits: Mapping[str, int]) -> str:
    """The text of a drop-in that raises the limits that earlier files set; empty if they set none.

    A container inherits the other limits from its caller. Setting those too would stop every rootless container that is
    started from an older login, whose hard limit is lower.
    """
    entries: list[str] = []
    for text in earlier:
        found = re.search(r"^\s*default_ulimits\s*=\s*\[(.*?)\]", re.sub("#.*", "", text), re.M | re.S)
        if found:  # a later list replaces an earlier one whole
            entries = re.findall(r"""["']([^"']+)["']""", found[1])
    ours = {name: f"{name}={value}:{value}" for name, value in limits.items()}
    raised = [ours.get(entry.split("=")[0], entry) for entry in entries]
    return f"{HEADER}[containers]\ndefault_ulimits = {json.dumps(raised)}\n" if raised != entries else ""
