"""A node's side of a Slurm job step on many nodes: read its arguments from the table, and answer in marked lines.

Such a step has no Ansible on the node, so the other files in this folder replace the modules of the same names.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import base64
import importlib
import json
import os
import sys
import zlib
from collections.abc import Mapping
from typing import Any

from ..._base.errors import InputError

LINE = 900  # Slurm cuts a line after 1,024 bytes
PART, ALIVE = "part", "alive"


def encode(value: Any) -> bytes:
    return base64.b64encode(zlib.compress(json.dumps(value).encode()))


def decode(text: bytes) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))


def table(arguments: Mapping[str, Mapping[str, Any]]) -> bytes:
    """All nodes' arguments on one line. Every node receives the whole table, so shared values are stored once."""
    values: dict[str, int] = {}
    places = {
        node: {name: values.setdefault(json.dumps(value), len(values)) for name, value in own.items()}
        for node, own in arguments.items()
    }
    return encode([list(values), places]) + b"\n"


def main(mark: str, module: str, line: bytes) -> None:
    def say(kind: str, text: str = "") -> None:
        sys.stdout.write(f"{mark} {kind} {text}\n")
        sys.stdout.flush()

    values, places = decode(line)
    arguments = {name: json.loads(values[place]) for name, place in places[os.environ["SLURMD_NODENAME"]].items()}
    try:
        answer = importlib.import_module(module).call(arguments, lambda: say(ALIVE))
    except InputError as error:
        answer = {"failed": True, "msg": str(error)}
    text = encode(answer).decode()
    sys.stdout.write("\n")
    for start in range(0, len(text), LINE):
        say(PART, text[start : start + LINE])
