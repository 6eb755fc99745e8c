"""Read and compare versions."""

import re

# How rpm ranks what stands at one position of a version.
_TILDE, _END, _CARET, _LETTERS, _DIGITS = range(5)


def order(version: str) -> list[tuple[int, int, str]]:
    """A sort key for ``[epoch:]version[-release]``, in rpm's order: ``553.el8`` is older than ``553.5.1.el8``."""
    epoch = re.match(r"([0-9]+):", version)
    key = [(_DIGITS, int(epoch[1]) if epoch else 0, "")]
    for part in re.findall(r"[0-9]+|[A-Za-z]+|[~^-]", version[epoch.end() if epoch else 0 :] + "-"):
        if part.isdigit():
            key.append((_DIGITS, int(part), ""))
        else:
            key.append(({"~": _TILDE, "-": _END, "^": _CARET}.get(part, _LETTERS), 0, part))
    return key


def numbers(text: str) -> tuple[int, ...]:
    """The first version in a text: ``Docker version 28.2.2-ce`` gives (28, 2, 2)."""
    found = re.search(r"\d+(\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def older(version: str, than: str) -> bool:
    """Whether a release comes before another. Suffixes do not count: ``24.0.0-rc1`` is not older than ``24``."""
    return (*numbers(version), 0, 0) < numbers(than)


def starts_with(version: str, start: str) -> bool:
    """Whether a version begins with these numbers: ``7.2.1`` starts with ``7.2``, and not with ``7.20``."""
    return (*numbers(version), 0, 0)[: len(numbers(start))] == numbers(start)


def series(version: str) -> str:
    return ".".join(map(str, (*numbers(version), 0)[:2]))
