"""The module collective_bench. It polls on the node, since each poll from the controller would be a job step."""

from __future__ import annotations

import time
from typing import Any, Callable

from ..._measure.fabric.request import ARGUMENTS
from ..._measure.fabric.steps import run_step
from ..._node.facts.node import gather


def call(arguments: dict[str, Any], alive: Callable[[], None]) -> dict[str, Any]:
    deadline = time.monotonic() + arguments["session"].get("poll_s", 0)
    while not (answer := run_step({**dict.fromkeys(ARGUMENTS), **arguments}, gather)) and time.monotonic() < deadline:
        alive()
    return answer
