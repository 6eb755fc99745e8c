"""One thing that the kernel says when something is wrong, and the fixes that several share."""

from __future__ import annotations

from typing import NamedTuple

from .._base.findings import Fix, by_hand

AMD = "drivers/gpu/drm/amd/"
WATCH = by_hand("node", "Watch the count. If it keeps growing, send the support bundle to the provider or vendor.")
RESEAT = by_hand("node", "Drain the node, and reseat the card, its riser and its power cables.")
COOL = by_hand("node", "Check the fans, the airflow and the inlet temperature.")


class Message(NamedTuple):
    """A known kernel message. A line belongs to the first message that matches it."""

    kind: str
    severity: str
    summary: str
    fix: Fix
    # Each is a literal that is cheap to look for, with a pattern that the line must match too, or None.
    wordings: tuple[tuple[str, str | None], ...]
    source: str  # the file of Linux that prints it; other wordings are from nearby files or other releases
