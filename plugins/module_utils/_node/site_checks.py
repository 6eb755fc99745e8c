"""The site's own checks: shell commands, each with a deadline."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._base import process
from .._base.errors import InputError, suggest
from .._base.findings import Finding, by_hand, fail, matches, ok, unknown
from .._base.words import one_line
from . import expectations
from .probe.redact import without_secrets

PREFIX = "site."
KEYS = ("id", "command", "fix", "timeout")
EXAMPLE = "{id: site.scratch, command: test -w /scratch, fix: Mount /scratch., timeout: 10}"
DEFAULT_TIMEOUT_S, MOST_TIMEOUT_S, MOST_COMMANDS = 20, 3600, 64
OUTPUT_CHARACTERS = 300
CANNOT_START = (126, 127)  # as the shell exits


def parse(entries: Sequence[Mapping[str, Any]], name: str) -> list[dict[str, Any]]:
    """The entries with their defaults. ``name`` is the variable that gave them. No error repeats a command."""
    if len(entries) > MOST_COMMANDS:
        raise InputError(f"{name} has {len(entries)} entries, and may have {MOST_COMMANDS}. Join some in a script.")
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        for key in entry.keys() - set(KEYS):
            raise InputError(f"{name} has the unknown key {key!r}. {suggest(key, KEYS)}")
        check_id, command = str(entry.get("id") or "").strip(), entry.get("command")
        if not re.fullmatch(r"site\.[a-z0-9_]+", check_id):
            raise InputError(f"{name} has the id {check_id!r}. After site. use a-z, 0-9 and _, as in {EXAMPLE}.")
        if check_id in found:
            raise InputError(f"{name} has the id {check_id} twice. Give each command its own.")
        if not isinstance(command, str) or not command.strip():
            raise InputError(f"{name} gives {check_id} no command as text. Put it in quotes, or see {EXAMPLE}.")
        given = DEFAULT_TIMEOUT_S if entry.get("timeout") in (None, "") else entry["timeout"]
        timeout = expectations.read(expectations.number, given, f"The timeout of {check_id} in {name}")
        if not 0 < timeout <= MOST_TIMEOUT_S:
            raise InputError(f"{name} gives {check_id} the timeout {timeout}. Give seconds, up to {MOST_TIMEOUT_S}.")
        fix = str(entry.get("fix") or "See the site's own instructions.")
        found[check_id] = {"id": check_id, "command": command, "fix": fix, "timeout": timeout}
    return list(found.values())


def unskipped(entries: Iterable[dict[str, Any]], skip: Sequence[str]) -> list[dict[str, Any]]:
    return [entry for entry in entries if not matches(entry["id"], skip)]


def run(entries: Sequence[Mapping[str, Any]], live: bool, most_s: float = MOST_TIMEOUT_S) -> list[Finding]:
    """Run all the commands at once. ``live`` is false under another root or for a bundle, where none can run."""
    if not entries:
        return []
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and most nodes have no entry

    with ThreadPoolExecutor(len(entries)) as pool:
        return list(pool.map(lambda entry: {**_judge(entry, live, most_s), "check": entry["id"]}, entries))


def _judge(entry: Mapping[str, Any], live: bool, most_s: float) -> Finding:
    if not live:
        return unknown(None, "No command runs under rocm_root.", fix=by_hand("setup", "Add it to validate_skip there."))
    seconds, fix = min(entry["timeout"], most_s), by_hand("node", entry["fix"])
    result = process.run(["/bin/sh", "-c", entry["command"]], seconds)
    output = without_secrets(result.stderr.strip() or result.stdout.strip())
    said = f" It said: {' '.join(one_line(output[-OUTPUT_CHARACTERS:]).split())}" if output else ""
    if result.timed_out and seconds < entry["timeout"]:
        summary = f"Its command was still running after {seconds:g} s, the longest that this run can wait."
        return unknown(None, summary, fix=by_hand("setup", "Make the command quicker, or leave it to the gate."))
    if result.timed_out:
        return fail(None, f"Its command did not end in {seconds:g} s.{said}", fix=fix)
    if result.rc in CANNOT_START:
        fix = by_hand("setup", "Install the program, or correct its path in validate_commands.")
        return unknown(None, f"Its command could not start.{said}", fix=fix)
    if result.rc:
        return fail(None, f"Its command exited with {result.rc}.{said}", fix=fix, observed=result.rc, expected=0)
    return ok(None, f"Its command succeeded.{said}", observed=0, expected=0)
