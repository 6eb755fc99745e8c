"""What the module rccl_test is asked to do, checked before anything runs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._base.errors import InputError
from ..._containers import engines
from ..._node import expectations


class Request(NamedTuple):
    min_bytes: int
    max_bytes: int
    factor: int
    gpus: int | None
    timeout: int
    env: dict[str, str]

    @classmethod
    def of(cls, arguments: Mapping[str, Any], prefix: str = "") -> Request:
        """``prefix`` is what the role puts before each argument's name."""
        sizes = [
            expectations.read(expectations.size, arguments[name], name)
            for name in (f"{prefix}min_bytes", f"{prefix}max_bytes")
        ]
        if not 1 <= sizes[0] <= sizes[1]:
            raise InputError(f"{prefix}min_bytes is {sizes[0]}. Give 1 or more, up to {prefix}max_bytes ({sizes[1]}).")
        for name, least in (("factor", 2), ("gpus", 1), ("timeout", 1)):
            value = arguments[f"{prefix}{name}"]
            if value is not None and value < least:
                raise InputError(f"{prefix}{name} is {value}. Give {least} or more.")
        factor, gpus, timeout = (arguments[f"{prefix}{name}"] for name in ("factor", "gpus", "timeout"))
        return cls(sizes[0], sizes[1], factor, gpus, timeout, variables(arguments[f"{prefix}env"], f"{prefix}env"))

    def flags(self, gpus: int) -> list[str]:
        return ["-b", _short(self.min_bytes), "-e", _short(self.max_bytes), "-f", str(self.factor), "-g", str(gpus)]


def variables(given: Mapping[str, Any], name: str) -> dict[str, str]:
    """The variables as text. YAML's true and false become 1 and 0, which RCCL and make expect."""
    for key, value in given.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(key), re.ASCII) or not isinstance(value, (str, int, float)):
            raise InputError(f"{name} has a bad entry for {key!r}. Give NAME: value, such as NCCL_DEBUG: WARN.")
    return {str(key): str(int(value) if isinstance(value, bool) else value) for key, value in given.items()}


def images(given: list[str]) -> list[str]:
    names = [name for name in given if name]
    for name in names:
        engines.check_image_name(name)
    return names


def _short(size: int) -> str:
    return next((f"{size >> bits}{unit}" for bits, unit in ((30, "G"), (20, "M")) if not size % 2**bits), str(size))
