"""What a job's attempts add up to: the time that each lost, the useful share, and a fall in speed."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._workloads.training.attempts import Attempt

SLOW = 0.75  # of the job's own earlier rate


def account(attempts: Sequence[Attempt]) -> dict[str, Any]:
    """Each attempt's lost time, and the useful share of the whole.

    Time is useful if it went into steps that were not repeated. The rest of a failed attempt is lost, as is the time
    until the next attempt's first step.
    """
    spans = [_kept(each, attempts[at + 1 :]) for at, each in enumerate(attempts)]
    rows = []
    for at, (each, (_begin, end)) in enumerate(zip(attempts, spans)):
        following = spans[at + 1][0] if at + 1 < len(spans) else each["ended"] if each["fault"] else end
        steps = {key: each[key] and int(each[key][0]) for key in ("first_step", "last_step")}
        rows.append(
            {
                **{key: each[key] for key in ("run", "nodes", "fault", "summary", "blamed")},
                **steps,
                "duration_s": round(max(0, each["ended"] - each["started"]), 1),
                "lost_s": round(max(0, following - end), 1),
            }
        )
    whole = attempts[-1]["ended"] - attempts[0]["started"]
    is_known = whole > 0 and any(each["last_step"] for each in attempts)
    return {
        "attempts": rows,
        "lost_s": round(sum(row["lost_s"] for row in rows), 1),
        "useful_share": round(min(1, sum(end - begin for begin, end in spans) / whole), 3) if is_known else None,
    }


def _kept(attempt: Attempt, later: Sequence[Attempt]) -> tuple[float, float]:
    """The start and end of the time that an attempt spent on steps that no later attempt repeated."""
    if not attempt["first_step"]:
        return attempt["started"], attempt["started"]
    (first, begin), (last, end) = attempt["first_step"], attempt["last_step"]
    again = min((each["first_step"][0] for each in later if each["first_step"]), default=last + 1)
    share = min(1, max(0, (again - 1 - first) / (last - first))) if last > first else 0
    return begin, begin + share * (end - begin)


def slowdown(earlier: Sequence[Attempt], pace: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The latest rate and the job's earliest known rate, if the latest is far lower."""
    if not pace:
        return None
    paces = [*(each["pace"] for each in earlier if each.get("pace")), pace]
    early = next(each["early"] for each in paces if each["unit"] == pace["unit"])
    is_slow = 0 <= pace["late"] < SLOW * early
    return {"unit": pace["unit"], "earlier": early, "now": pace["late"]} if is_slow else None
