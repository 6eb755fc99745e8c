"""``fabric_qos``: the classes that the site's switches have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import InputError, suggest

RANGES = {"dscp": (0, 63), "priority": (0, 7), "cnp_dscp": (0, 63), "cnp_priority": (1, 7), "share": (1, 99)}
DEFAULTS = {"share": 90, "congestion_control": True}  # these need not match the switches
KEYS = (*RANGES, "congestion_control")
EXAMPLE = "{dscp: 26, priority: 3, cnp_dscp: 48, cnp_priority: 6}"


def read(given: Mapping[str, Any], name: str) -> dict[str, Any] | None:
    """The checked settings, or None if none are given. The result is itself valid input."""
    if not given:
        return None
    for key in (key for key in given if key not in KEYS):
        raise InputError(f"{name} has the unknown key {key!r}. {suggest(key, KEYS)}")
    site = {**DEFAULTS, **{key: value for key, value in given.items() if value is not None}}
    for key, (least, most) in RANGES.items():
        if key not in site:
            raise InputError(f"{name} lacks {key}. Give the values of your switches, in the form {EXAMPLE}.")
        if str(site[key]).strip() not in map(str, range(least, most + 1)):
            hint = " A DSCP is a quarter of a traffic class." if "dscp" in key else ""
            raise InputError(f"{name}.{key} is {site[key]!r}. Give a whole number from {least} to {most}.{hint}")
        site[key] = int(site[key])
    if str(site["congestion_control"]).lower() not in ("true", "false"):
        raise InputError(f"{name}.congestion_control is {site['congestion_control']!r}. Give true or false.")
    for key in (key for key in ("dscp", "priority") if site[key] == site[f"cnp_{key}"]):
        raise InputError(f"{name} has the same {key} for data and for CNPs, which must not wait behind data. Give two.")
    return {**site, "congestion_control": str(site["congestion_control"]).lower() == "true"}
