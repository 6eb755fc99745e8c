"""Hosts' and jobs' text must not steer the user's terminal."""

from __future__ import annotations

import re

# Controls, Unicode's own line ends, what changes the direction of writing, and halves of characters.
_STEERING = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def printable(text: str) -> str:
    """For text of several lines."""
    return re.sub(f"[{_STEERING}]", " ", text)


def one_line(text: str) -> str:
    """Nor can it forge a line."""
    return re.sub("[\t\n]", " ", printable(text))
