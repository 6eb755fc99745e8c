"""Text for people: counts, lists, and hosts' output made safe for a terminal."""

import re
from collections.abc import Iterable

# Control characters, Unicode's line separators, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def printable(text: str) -> str:
    """The text with a space for each character that could control a terminal. Tabs and newlines stay."""
    return re.sub(f"[{_UNPRINTABLE}]", " ", text)


def one_line(text: str) -> str:
    """Like ``printable``, but tabs and newlines become spaces too, so the text cannot forge a line of output."""
    return re.sub("[\t\n]", " ", printable(text))


def several(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Iterable[object], most: int = 4) -> str:
    names = [str(item) for item in items]
    names = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
