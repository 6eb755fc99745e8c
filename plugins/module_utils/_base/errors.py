"""The one exception that reaches users as a message."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any


class InputError(Exception):
    """Bad input. The message names the cause and the fix."""


class WrongKindError(InputError):
    """A file or text is intact, but not of the kind that was asked for."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them."""
    from difflib import get_close_matches  # slow to import, and needed only here

    known = sorted(choices)
    close = get_close_matches(str(word).lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."


@contextlib.contextmanager
def failing(module: Any, *others: type[Exception]) -> Iterator[None]:
    """End an Ansible module with the message of an InputError, or of one of ``others``, instead of a traceback."""
    expected: tuple[type[Exception], ...] = (InputError, *others)
    try:
        yield
    except expected as error:
        module.fail_json(msg=str(error))
