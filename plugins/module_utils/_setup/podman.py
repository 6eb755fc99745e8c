"""Podman's settings files. They are TOML, which Python 3.9 cannot parse, so single keys are read and set in place."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path

from .changes import HEADER, read

STORAGE_CONF = "/etc/containers/storage.conf"
LIMITS_CONF = Path("/etc/containers/containers.conf.d/99-gpuops-rocm.conf")
_GRAPHROOT = r"""^[ \t]*graphroot[ \t]*=[ \t]*(["'])(.*?)\1"""


def storage_conf() -> str:
    """The file in force. One in /etc hides the packaged one, so ours starts as its copy."""
    plain = '[storage]\ndriver = "overlay"\nrunroot = "/run/containers/storage"\n'
    return read(STORAGE_CONF) or read("/usr/share/containers/storage.conf") or plain


def graphroot(text: str) -> str:
    found = re.search(_GRAPHROOT, text, re.M)
    return found[2] if found and found[2] else "/var/lib/containers/storage"


def with_graphroot(text: str, path: str) -> str:
    line = f"graphroot = {json.dumps(path, ensure_ascii=False)}"
    text, count = re.subn(_GRAPHROOT, lambda _found: line, text, count=1, flags=re.M)
    if not count:
        text, count = re.subn(r"^[ \t]*\[storage\].*$", lambda found: f"{found[0]}\n{line}", text, count=1, flags=re.M)
    return text if count else f"[storage]\n{line}\n\n{text}"


def earlier_confs() -> list[str]:
    drop_ins = [path for path in sorted(LIMITS_CONF.parent.glob("*.conf")) if path < LIMITS_CONF]
    paths = [Path("/usr/share/containers/containers.conf"), Path("/etc/containers/containers.conf"), *drop_ins]
    return [read(path) or "" for path in paths]


def limits_conf(earlier: Iterable[str], limits: dict[str, int]) -> str:
    """A later ``default_ulimits`` replaces an earlier one whole, so ours repeats the entries that it does not set."""
    inherited: list[str] = []
    for text in earlier:
        found = re.search(r"^\s*default_ulimits\s*=\s*\[(.*?)\]", re.sub("#.*", "", text), re.M | re.S)
        if found:
            inherited = re.findall(r"""["']([^"']+)["']""", found[1])
    kept = [entry for entry in inherited if entry.split("=")[0] not in limits]
    ours = [f"{name}={value}:{value}" for name, value in limits.items()]
    return f"{HEADER}[containers]\ndefault_ulimits = {json.dumps(kept + ours)}\n"
