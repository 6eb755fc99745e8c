"""Rules for the variables of the gpu_access role."""

from __future__ import annotations

from typing import Any

from ._names import check_names


def check(settings: dict[str, Any]) -> None:
    check_names(settings, "gpu_access_groups", "group")
