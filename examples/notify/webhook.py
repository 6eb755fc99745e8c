#!/usr/bin/env python3
"""Post the changes of verdict that validate_notify gives on standard input to a Slack-style webhook.

usage: webhook.py [FILE]

The URL is in FILE, or else in the variable GPUOPS_WEBHOOK_URL. It is a secret, so no message shows it.
It exits 0 once the server has taken the post. After any other status, the next run tries again.
"""

from __future__ import annotations

import html
import json
import os
import re
import sys
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

VARIABLE = "GPUOPS_WEBHOOK_URL"
TIMEOUT_S = 20  # validate_notify has 60
MOST_CHANGES = 20
LINE_LENGTH = 300


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with a GET, which can succeed though nothing was posted."""

    def redirect_request(self, *_arguments: Any) -> None:
        return None


def as_text(line: str) -> str:
    """A line that cannot leave its code block or mention anyone.

    Slack's mentions and links are in angle brackets. Mattermost also acts on a bare @channel.
    """
    line = "".join(character if character.isprintable() else " " for character in line[:LINE_LENGTH])
    return html.escape(line, quote=False).replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}")


def describe(change: dict[str, Any]) -> str:
    check = f"{change['check']}: " if change["check"] else ""
    return f"{change['at']}  {change['host']} is {change['state']}. {check}{change['summary']}"


def compose(notice: dict[str, Any]) -> bytes:
    if notice["format"] != 1:
        raise ValueError("its format is not 1")
    changes = sorted(notice["changes"], key=lambda change: change["state"] == "fit")  # so a long list loses good news
    lines = [notice["summary"], *map(describe, changes[:MOST_CHANGES])]
    if len(changes) > MOST_CHANGES:
        lines.append(f"And {len(changes) - MOST_CHANGES} more. The playbook status lists every node.")
    return json.dumps({"text": "\n".join(["```", *map(as_text, lines), "```"])}).encode()


def post(url: str, body: bytes) -> str | None:
    """Returns what went wrong. An exception's own text, or the server's, may quote the URL."""
    try:
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_S).close()
    except urllib.error.HTTPError as error:
        return f"The server answered with the status {error.code}."
    except (OSError, ValueError, HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return f"Nothing was posted: {type(cause if isinstance(cause, Exception) else error).__name__}."
    return None


def main(arguments: list[str]) -> str | None:
    """Returns what went wrong."""
    try:
        url = Path(arguments[0]).read_text("utf-8-sig", "replace") if arguments else os.environ.get(VARIABLE, "")
    except OSError as error:  # its name may be the URL itself, given by mistake
        return f"The file with the URL cannot be read: {error.strerror}."
    if len(arguments) > 1 or not re.fullmatch(r"https?://\S+", url.strip()):
        return f"Give one file that holds the webhook's http or https URL, or set {VARIABLE}."
    try:
        body = compose(json.load(sys.stdin.buffer))
    except (ValueError, LookupError, TypeError) as error:
        return f"Standard input is not the JSON of validate_notify ({type(error).__name__}: {error})."
    return post(url.strip(), body)


if __name__ == "__main__":
    if problem := main(sys.argv[1:]):
        sys.exit(f"{os.path.basename(sys.argv[0])}: {problem}")
