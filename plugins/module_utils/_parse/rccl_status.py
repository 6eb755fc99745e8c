"""The report that RCCL gives on its status port (NCCL's src/ras/client_support.cc)."""

from __future__ import annotations

import re
from typing import Any

_MISSING = r"Process (?P<pid>\d{1,10}) on node (?P<address>\S+) managing GPUs? (?P<gpu>[\d,]+)"
_RANK = r"Rank \d+ .*-- GPU (?P<gpu>\d+).* managed by process (?P<pid>\d{1,10}) on node (?P<address>\S+)"
_COUNT = r"ha(?:s|ve) (?:launched up to operation (\d{1,20})|not launched any operations)"


def laggards(text: str) -> list[dict[str, Any]]:
    """The processes that do not answer, or else those that have launched the fewest operations of a communicator."""
    missing = [_process(match, "missing") for match in re.finditer(_MISSING, text)]
    behind = [each for part in text.split("Communicator ranks have different")[1:] for each in _behind(part)]
    return list({(each["address"], each["pid"]): each for each in missing or behind}.values())


def _behind(part: str) -> list[dict[str, Any]]:
    """The ranks with the fewest operations. Empty if they are many, since RCCL lists only a small group's ranks."""
    groups: dict[int, list[dict[str, Any]]] = {}
    group: list[dict[str, Any]] = []
    for line in part.partition("\n\n")[0].splitlines():
        if count := re.search(_COUNT, line):
            group = groups.setdefault(int(count[1] or 0), [])
        if rank := re.search(_RANK, line):
            group.append(_process(rank, "behind"))
    return groups[min(groups)] if len(groups) > 1 else []


def _process(match: re.Match[str], sign: str) -> dict[str, Any]:
    return {"sign": sign, "address": match["address"], "pid": int(match["pid"]), "gpu": match["gpu"]}
