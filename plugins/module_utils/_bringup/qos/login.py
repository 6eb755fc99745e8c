"""The interfaces that carry the login under which we run."""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path

from ..._node.facts.network import NET
from ..._system.changes import output
from .adapters import program


def connection() -> tuple[str, str] | None:
    """The addresses of the SSH client and of this node. sudo drops SSH_CONNECTION, so parent processes are searched."""
    pid = os.getpid()
    while pid:
        with contextlib.suppress(OSError):
            variables = Path(f"/proc/{pid}/environ").read_bytes().decode(errors="replace")
            if found := re.search(r"(?:^|\0)SSH_CONNECTION=([0-9a-f.:]+)\S* \d+ ([0-9a-f.:]+)", variables):
                return found[1], found[2]
        try:
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
        except OSError:
            break
    return None


def interfaces(root: Path) -> set[str]:
    """The interfaces with the login's address or its return route, and all below them.

    Without SSH, the default routes' interfaces are used.
    """

    def ip(*words: str) -> list[dict[str, str]]:
        return list(json.loads(output([program("ip", "iproute2"), "-json", *words]) or "[]"))

    if ends := connection():
        client, own = ends
        found = [each.get("ifname") for each in ip("address", "show", "to", own) if each.get("addr_info")]
        if not client.startswith("fe80"):  # which is reached only by the interface that has the address
            found += [each.get("dev") for each in ip("route", "get", client, "from", own)]
    else:
        found = [each.get("dev") for each in ip("route", "show", "default")]
    names = list(filter(None, found))
    for name in names:  # it grows, down through VLANs, bonds, bridges and virtual functions
        below = [*(root / NET / name).glob("lower_*"), *(root / NET / name).glob("device/physfn/net/*")]
        names += [path.name.removeprefix("lower_") for path in below]
    return set(names)
