"""The lines that the callback brief prints for tasks. Hosts with the same result share them."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import one_line, printable, several

MOST_ACTIONS = 2
OUTPUTS = ("stdout", "stderr", "module_stdout", "module_stderr")


class Note(NamedTuple):
    """One thing to say of one task on one host."""

    kind: str  # the word that starts its line, such as "changed"
    task: str
    host: str
    text: str = ""
    actions: tuple[str, ...] = ()  # what one of our modules changed
    is_diff: bool = False  # the text is a diff
    address: str = ""  # a pattern for the host's address and port, as a message may give them


def error_text(result: Mapping[str, Any]) -> str:
    """The message of a failed task, with what its command printed."""
    lines = [str(result[key]).strip().removeprefix("Task failed: ") for key in ("censored", "msg") if result.get(key)]
    lines += [f"{key}: {result[key]}" for key in ("assertion", "rc") if result.get(key)]
    outputs = {key: str(result.get(key) or "").strip() for key in OUTPUTS}
    lines += [f"{key}: {text}" for key, text in outputs.items() if text and text not in "\n".join(lines)]
    return "\n".join(lines)


def address_pattern(host: str, variables: Mapping[str, Any]) -> str:
    names = [re.escape(str(name)) for name in (host, variables.get("ansible_host")) if name]
    return rf"(?<![\w.-])(?:{'|'.join(names)})(?![\w-]|\.\w)(?: port \d+)?"


def fold(notes: list[Note]) -> Iterator[tuple[Note, str, str]]:
    """The first note, the heading and the text of each group of like notes. A diff stands for its host's change."""
    with_diff = {(note.kind, note.host) for note in notes if note.is_diff}
    groups: dict[tuple[str, str, str], list[Note]] = {}
    for note in notes:
        if note.is_diff or (note.kind, note.host) not in with_diff:
            text = re.sub(note.address, "<host>", note.text) if note.address else note.text
            groups.setdefault((note.kind, note.task, text), []).append(note)
    for (kind, task, shared_text), group in groups.items():
        heading = f"{kind}  {fold_hosts(sorted({note.host for note in group}))}  {task}"
        if actions := list(dict.fromkeys(action for note in group for action in note.actions)):
            more = f"; and {len(actions) - MOST_ACTIONS} more" if len(actions) > MOST_ACTIONS else ""
            heading += f": {'; '.join(actions[:MOST_ACTIONS])}{more}"
        texts = {note.text for note in group}
        yield group[0], one_line(heading), texts.pop() if len(texts) == 1 else shared_text


def indented(text: str) -> str:
    return textwrap.indent(printable(text), "    ")


def closing_line(totals: Mapping[str, Mapping[str, int]], seconds: float, is_dry: bool) -> str:
    """The last line of a run that has no summary. ``totals`` has Ansible's counts for each host."""

    def having(count: str) -> list[str]:
        return sorted(host for host, counts in totals.items() if counts[count])

    changed = len(having("changed")) or "none"
    parts = [f"{several(len(totals), 'host')}, {changed} {'would change' if is_dry else 'changed'}"]
    for count, words in (("failures", "Failed"), ("unreachable", "Unreachable")):
        parts += [f"{words}: {fold_hosts(having(count))}"] if having(count) else []
    return one_line(f"{'Dry run ended' if is_dry else 'Ended'} after {seconds:.0f} s: {'. '.join(parts)}")
