"""When many nodes fail alike at once, what they share is suspect, and none of them is drained or ticketed."""

import bisect
from collections import defaultdict
from collections.abc import Collection

from . import faults
from .records import Fault, Machine

MANY = 3
AT_ONCE_S = 600


def mark(machines: Collection[Machine]) -> None:
    """Set ``shared`` on the faults that form an incident. ``machines`` is the whole inventory, not only this run."""
    alike: dict[tuple[str, str | None], list[tuple[str, Fault]]] = defaultdict(list)
    for machine in machines:
        for fault in faults.open_faults(machine):
            finding = fault["finding"]
            # Errors counted by a part's own ECC are always that part's.
            is_counted = fault["kind"] == "event" and finding["action"] == "replace"
            if finding["blame"] == "node" and fault["seen"] and not is_counted:
                subject = None if finding["subject"] in machine["names"].values() else finding["subject"]
                what = finding["event"]["name"] if faults.has_mark(finding) else subject
                alike[finding["check"], what].append((machine["id"], fault))
    for members in alike.values():
        times = sorted({key: faults.last_seen(fault) for key, fault in members}.values())
        for _key, fault in members:
            if faults.has_mark(fault["finding"]):  # an event stays shared after the other nodes are mended
                at = faults.last_seen(fault)
                count = bisect.bisect(times, at + AT_ONCE_S) - bisect.bisect_left(times, at - AT_ONCE_S)
                fault["shared"] = max(fault["shared"], count * _is_incident(fault, count, len(machines)))
            else:
                fault["shared"] = len(times) * _is_incident(fault, len(times), len(machines))


def _is_incident(fault: Fault, count: int, total: int) -> bool:
    """Whether ``count`` of ``total`` nodes make an incident.

    Only the kernel log and jobs give exact times, so any other fault must be on most nodes.
    """
    finding = fault["finding"]
    is_timed = faults.has_mark(finding) and (finding["check"] == "kernel.log" or fault["test"] == faults.JOB)
    if fault["held"]:
        return False
    return (count >= MANY and (is_timed or 2 * count > total)) or (
        count == total > 1 and finding["action"] != "replace"
    )
