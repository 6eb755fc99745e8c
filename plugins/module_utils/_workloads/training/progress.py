"""A run's figures, worked out on the node, since its log may be far too large to fetch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._parse.training_log import Reader, middle

CURVE_POINTS = 400
MAX_NAN_STEPS = 100
PIECE_BYTES = 1 << 22
STRETCH = 10  # logged steps, so that one checkpoint or evaluation does not move a median


def of_log(path: Path) -> dict[str, Any] | None:
    reader = Reader()
    try:
        with open(path, "rb") as stream:
            while piece := stream.read(PIECE_BYTES):
                reader.feed((piece + stream.readline(PIECE_BYTES)).decode("utf-8", "replace"))
    except FileNotFoundError:
        return None
    return figures(reader.result())


def figures(log: Mapping[str, Any]) -> dict[str, Any] | None:
    steps, broken = log["steps"], log["nan_steps"]
    if not steps:
        return None
    curve = [[step["step"], step["loss"]] for step in steps if step["loss"] is not None]
    warm = steps[1:] or steps  # the first step compiles kernels
    return {
        "logged_steps": len(steps),
        "last_step": steps[-1]["step"],
        "first_loss": curve[0][1] if curve else None,
        "last_loss": curve[-1][1] if curve else None,
        "tokens_per_second_per_gpu": middle(step["tokens_per_second"] for step in warm),
        "tflops_per_gpu": middle(step["tflops"] for step in warm),
        "pace": _pace(warm),
        "nan_count": len(broken),
        "nan_steps": broken[:MAX_NAN_STEPS],
        "ends_in_nan": bool(broken) and (not curve or broken[-1] > curve[-1][0]),
        "curve": _thin(curve),
    }


def _pace(steps: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """The rate in the first quarter of the run and in its latest steps. None until there are enough."""
    for unit in ("tokens_per_second", "tflops"):
        rates = [step[unit] for step in steps if step[unit] is not None]
        if len(rates) >= STRETCH:
            early, late = rates[: max(STRETCH, len(rates) // 4)], rates[-max(STRETCH, len(rates) // 50) :]
            return {"unit": unit, "early": middle(early), "late": middle(late)}
    return None


def _thin(curve: Sequence[list[float]]) -> list[list[float]]:
    """Reduce the curve to its two ends and the highest loss of each stretch between, so that spikes stay visible."""
    if len(curve) <= CURVE_POINTS:
        return list(curve)
    inner = curve[1:-1]
    stride = -(-len(inner) // (CURVE_POINTS - 2))
    peaks = [max(inner[at : at + stride], key=lambda point: point[1]) for at in range(0, len(inner), stride)]
    return [curve[0], *peaks, curve[-1]]
