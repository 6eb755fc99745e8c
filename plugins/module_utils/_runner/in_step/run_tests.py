"""The module run_tests, with the action run."""

from __future__ import annotations

from typing import Any, Callable

from ..._base.errors import InputError
from ..._base.lifeline import end_with_connection
from .. import runner


def call(arguments: dict[str, Any], _alive: Callable[[], None]) -> dict[str, Any]:
    end_with_connection()
    try:
        return {"tests": runner.run(arguments["request"])}
    except OSError as error:
        raise InputError(str(error)) from None
