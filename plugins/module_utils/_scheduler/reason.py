"""A node's Reason field, our only state in Slurm. It says why we drained the node, and which run holds it."""

from __future__ import annotations

import re
from typing import NamedTuple

from .scontrol import Node

PREFIX = "gpuops: "
HELD = "held"
SUMMARY_CHARACTERS = 240
OUT_OF_SERVICE = {"drain", "down", "fail"}
# What slurmctld, slurmd and slurmstepd write by themselves.
SLURMS_OWN = re.compile(
    r"Kill task failed|(Pro|Epi)log error|Not responding|Node unexpectedly rebooted|batch job complete failure"
    r"|Duplicate jobid|Low \w+|gres/\S+ count "
)


class Reason(NamedTuple):
    checks: list[str]  # what must pass before the node is resumed
    summary: str = ""
    holder: str | None = None

    def __str__(self) -> str:
        """The text for Slurm. Empty if there is no check and no holder."""
        names = ",".join(dict.fromkeys([*self.checks, *([HELD] if self.holder else [])]))
        words = [_plain(self.summary)[:SUMMARY_CHARACTERS] or "unfit"] if self.checks else []
        words += [f"by {self.holder}"] if self.holder else []
        return f"{PREFIX}{names}: {'; '.join(words)}" if names else ""


def _plain(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).replace('"', "'").split())


def of(node: Node) -> Reason:
    """Parse a node's reason. The result is empty if we did not drain the node."""
    found = re.match(rf"{PREFIX}([\w.@,]+): (.*)", node.reason or "")
    if not found or "drain" not in node.states:
        return Reason([])
    names = found[1].split(",")
    if HELD not in names:
        return Reason(names, found[2])
    summary, _by, holder = f"; {found[2]}".rpartition("; by ")
    return Reason([name for name in names if name != HELD], summary[2:], holder)


def is_out(node: Node) -> bool:
    return not OUT_OF_SERVICE.isdisjoint(node.states)


def is_slurms_own(reason: str | None) -> bool:
    return bool(SLURMS_OWN.match(reason or ""))
