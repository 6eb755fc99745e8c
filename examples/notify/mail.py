#!/usr/bin/env python3
"""Mail the changes of verdict that validate_notify gives on standard input, through sendmail.

usage: mail.py RECIPIENT...

It exits 0 once sendmail has taken the mail. After any other status, the next run tries again.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from email.message import EmailMessage
from typing import Any

DEADLINE_S = 50  # validate_notify has 60
SUBJECT_LENGTH = 200
RECIPIENT = r"\w[\w.+=-]*(@[\w.-]+)?"  # so no option, file or pipe


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def describe(change: dict[str, Any]) -> str:
    check = f"{change['check']}: " if change["check"] else ""
    return one_line(f"{change['at']}  {change['host']} is {change['state']}. {check}{change['summary']}")


def compose(notice: dict[str, Any], recipients: list[str]) -> bytes:
    if notice["format"] != 1:
        raise ValueError("its format is not 1")
    message = EmailMessage()
    message["To"] = ", ".join(recipients)
    # In a header, "=?" starts an encoded word, which can hold a line break.
    message["Subject"] = "[gpuops] " + one_line(notice["summary"])[:SUBJECT_LENGTH].replace("=?", "= ?")
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n".join(map(describe, notice["changes"])), cte="quoted-printable")
    return message.as_bytes()


def main(recipients: list[str]) -> str | None:
    """Returns what went wrong."""
    if not recipients or not all(re.fullmatch(RECIPIENT, each, re.ASCII) for each in recipients):
        return "Give one or more recipients, such as ops@example.org or root."
    sendmail = shutil.which("sendmail") or shutil.which("sendmail", path="/usr/sbin")  # cron's PATH lacks that folder
    if not sendmail:
        return "There is no sendmail. Install a mail transfer agent, such as Postfix."
    try:
        mail = compose(json.load(sys.stdin.buffer), recipients)
    except (ValueError, LookupError, TypeError) as error:
        return f"Standard input is not the JSON of validate_notify ({type(error).__name__}: {error})."
    try:
        status = subprocess.run([sendmail, "-i", *recipients], input=mail, timeout=DEADLINE_S, check=False).returncode
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"sendmail did not take the mail: {error}"
    return f"sendmail exited with {status}." if status else None


if __name__ == "__main__":
    if problem := main(sys.argv[1:]):
        sys.exit(f"{os.path.basename(sys.argv[0])}: {problem}")
