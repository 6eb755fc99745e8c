"""os-release(5)."""

from __future__ import annotations

import re


def parse_os_release(text: str) -> dict[str, str]:
    return {key: value.strip("\"' \t\r") for key, value in re.findall(r"(?m)^(\w+)=(.*)$", text)}
