"""How /etc/gpuops/fabric.env reaches what we start. A job's own variables always win over it."""

from __future__ import annotations

from ..._node.facts.software import FABRIC_ENV
from ..._system.changes import read
from .environment import entries

_LINES = rf"sed -nE 's/^([A-Za-z_][A-Za-z0-9_]*=[^[:space:]]*)[[:space:]]*$/\1/p' /{FABRIC_ENV} 2>/dev/null"


def fabric_variables() -> dict[str, str]:
    return entries(read(f"/{FABRIC_ENV}") or "")


def for_each_variable(command: str) -> str:
    """Shell code that runs ``command`` for each line of the file, with ``$entry`` set to NAME=value."""
    return f"set -f; for entry in $({_LINES}); do {command}; done"
