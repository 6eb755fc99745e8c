"""status_since, as people type it."""

import contextlib
import os
import re
from datetime import datetime, timezone
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.errors import InputError

UNITS_S = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
FIX = "Give an age such as 12h or 7d, a date such as 2027-01-31, or the folder of a report."


def _moment(text: str) -> float:
    moment = datetime.fromisoformat(re.sub(r"(?i) ?(Z|UTC)$", "+00:00", text))
    return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()


def _end(report: dict[str, Any]) -> float:
    """When a report's run ended. Its start is cut to the second, so it counts as at least one second long."""
    return _moment(report["started"]) + max(1.0, float(report["duration_s"]))


def read(given: str, now: float) -> float:
    text = given.strip()
    if age := re.fullmatch(r"(?i)(\d{1,5}(?:\.\d+)?) ?(m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)", text):
        return max(0.0, now - float(age[1]) * UNITS_S[age[2][0].lower()])
    path = os.path.expanduser(text)
    if ended := files.read_json(os.path.join(path, "report.json") if os.path.isdir(path) else path, _end, FIX):
        return ended
    with contextlib.suppress(ValueError):
        return _moment(text)
    raise InputError(f"status_since is {given!r}. {FIX}")
