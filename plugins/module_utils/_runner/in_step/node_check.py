"""The module node_check, as the gate calls it."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

from ..._base.lifeline import end_with_connection
from ..._node.inspect import inspect


def call(arguments: dict[str, Any], _alive: Callable[[], None]) -> dict[str, Any]:
    started = time.time()
    end_with_connection()
    root = os.path.expanduser(os.path.expandvars(arguments.get("root", "/")))
    return {**inspect({**arguments, "root": root}), "clock": [started, time.time()]}
