"""How a fault opens. proof.py says when one closes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...module_utils._base.findings import Finding, Fix, matches
from ...module_utils._node import policy
from ...module_utils._runner.report import date
from ...module_utils._runner.request import FABRIC, READ
from ...module_utils._runner.result import link_name
from .records import DAY_S, MOST_ENTRIES, Closure, Fault, Ledger, Machine, Sighting, boot_of, note

HISTORY = "host.history"
JOB = "job"  # the test name of a fault that only a job saw
KEPT_KEYS = ("check", "subject", "summary", "event", "seed", "least", *Fix._fields)
EVIDENCE_CHARACTERS = 300
MOST_OPEN = 200


class Source(NamedTuple):
    """Where and when findings come from."""

    test: str
    level: str
    boot: str
    moment: float
    at: float
    ran_on: list[str] = []  # noqa: RUF012
    backend: str | None = None


def open_faults(machine: Machine) -> list[Fault]:
    return [fault for fault in machine["faults"] if not fault["closed"]]


def closed_by(fault: Fault) -> str | None:
    return fault["closed"]["by"] if fault["closed"] else None


def last_seen(fault: Fault) -> float:
    return max((sighting["at"] for sighting in fault["seen"].values()), default=fault["first"])


def has_mark(finding: Finding) -> bool:
    """Whether the finding is an event that stays visible after it ends, such as a counter or a log line.

    Its mark is that count or time, which tells a recurrence from the old event.
    """
    return finding.get("event", {}).get("mark") is not None


def is_gpu(part: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d", part))


def needs_reboot(fault: Fault) -> bool:
    return has_mark(fault["finding"]) and fault["finding"]["action"] in ("reboot", "replace")


def needs_new_gpu(fault: Fault) -> bool:
    """Whether its fix is a replacement that the serial number will show."""
    return fault["finding"]["action"] == "replace" and bool(fault["serial"])


def named_parts(subject: str | None, test: str, name: str, known: Iterable[str]) -> list[str]:
    """The GPUs and ports among ``known`` that a subject names, and its link to a peer of the host ``name``."""
    words = re.split(r"[\s,]+|<?->", subject or "")
    parts = [part for part in dict.fromkeys(known) if part in words]
    if test == FABRIC and (pair := re.search(r"(\S+) <-> (\S+)$", subject or "")):
        parts += [link_name(peer, "".join(parts[:1])) for peer in pair.groups() if peer != name]
    return parts


def new(machine: Machine, finding: Finding, source: Source, parts: list[str], opened: float) -> Fault:
    gpus = list(filter(is_gpu, parts))
    kind = "event" if "event" in finding else "state" if source.test == READ else "test"
    return Fault(
        kind=kind,  # type: ignore[typeddict-item]
        test=source.test,
        level=source.level,
        backend=source.backend,
        finding=_kept(finding),
        parts=parts,
        ran_on=list(filter(is_gpu, source.ran_on)) if kind == "test" and not parts else [],
        serial=machine["serials"].get(gpus[0]) if len(gpus) == 1 else None,
        hardware=finding["blame"] == "node" and (kind == "event" or finding["action"] == "replace"),
        opened=opened,
        first=(at := source.at - finding.get("fault_age_s", 0)),
        seen={source.boot: Sighting(at=at, moment=source.moment, mark=finding.get("event", {}).get("mark"))},
        held=None,
        ticket=None,
        shared=0,
        mended=False,
        closed=None,
        shows=source.test != JOB,
        by_node=False,
        ignored=False,
        waiver=None,
        overrides={},
    )


def _kept(finding: Finding) -> Finding:
    observed = finding.get("observed")
    evidence = None if observed is None else str(observed)[:EVIDENCE_CHARACTERS]
    return {**{key: finding[key] for key in KEPT_KEYS if key in finding}, "observed": evidence}


def is_alike(old: Fault, fault: Fault) -> bool:
    """Whether two records are the same fault. An event from format 1 has an empty name, which matches any."""
    names = [each["finding"].get("event", {}).get("name") for each in (old, fault)]
    return (
        all(old["finding"][key] == fault["finding"][key] for key in ("check", "subject"))
        and old["test"] == fault["test"]
        and (names[0] == names[1] or (names[0] == "" and names[1] is not None))
        and old["serial"] in (None, fault["serial"])
    )


def enter(ledger: Ledger, machine: Machine, fault: Fault, fails: bool = True) -> Fault | None:
    """Record a sighting, and return the fault that it belongs to, or None for an event that only warns.

    If the returned fault is closed or mended, it has not recurred: the sighting is only a trace of the old event.
    """
    alike = [old for old in machine["faults"] if is_alike(old, fault)]
    ((boot, sighting),) = fault["seen"].items()
    if past := next((old for old in alike if _is_past(old, fault["finding"], boot, sighting)), None):
        if past["seen"][boot]["mark"] is None:
            past["seen"][boot]["mark"] = sighting["mark"]
        return past
    known = next((old for old in alike if not old["closed"]), None)
    if not fails:
        if not known and not any(boot in old["seen"] for old in alike):
            fault["closed"] = Closure(by="old", why="It was over before it was seen.")
            machine["faults"].append(fault)
        return None
    if known:
        _show_again(known, fault, boot, sighting)
        return known
    machine["faults"].append(fault)
    if fault["hardware"]:
        at = fault["first"] if machine["seen"] < fault["first"] else fault["opened"]
        note(ledger, machine, at, "fault", f"A hardware fault: {fault['finding']['summary']}")
    return fault


def _is_past(old: Fault, finding: Finding, boot: str, sighting: Sighting) -> bool:
    """Whether the sighting is only a trace of a fault that was already closed or mended."""
    if boot not in old["seen"] or closed_by(old) == "old":
        return False
    if has_mark(finding):
        is_over = old["closed"] or old["mended"]
        return bool(is_over) and not _has_moved(old["seen"][boot], sighting, finding)
    return bool(old["closed"] and boot) and sighting["moment"] <= old["seen"][boot]["moment"]  # a stored result


def _has_moved(then: Sighting, now: Sighting, finding: Finding) -> bool:
    return then["mark"] is not None and (now["mark"] or 0) > then["mark"] + finding["event"]["slack"]


def _show_again(known: Fault, fault: Fault, boot: str, sighting: Sighting) -> None:
    then = known["seen"].get(boot)
    if then and boot and sighting["moment"] < then["moment"]:
        return
    if has_mark(fault["finding"]) and (not then or _has_moved(then, sighting, fault["finding"])):
        known["shared"] = 0  # a recurrence may not be part of the earlier incident
    known["seen"] = dict(
        [*((key, old) for key, old in known["seen"].items() if key != boot), (boot, sighting)][-MOST_ENTRIES:]
    )
    known.update({"finding": fault["finding"], "serial": fault["serial"], "mended": False})
    known["hardware"] = known["hardware"] or fault["hardware"]
    if fault["backend"] == "native":
        known["backend"] = "native"


def close(fault: Fault, by: Any, why: str) -> None:
    """Mark the fault closed. It stays on record."""
    fault["closed"] = Closure(by=by, why=why)


def mark_mended(machine: Machine) -> None:
    """Apply validate_mended: release the holds and end the events so far. Each fault must still pass its test."""
    machine["reboots"] = []
    for fault in open_faults(machine):
        if not (fault["held"] and needs_new_gpu(fault)):
            fault.update({"held": None, "mended": True})
            end_event(fault, machine)


def end_event(fault: Fault, machine: Machine) -> None:
    """Make the next reading the event's new baseline: it may have gone on until the fix, or been caused by it."""
    for sighting in fault["seen"].values():
        sighting["mark"] = None
    if fault["seen"] and has_mark(fault["finding"]) and not needs_reboot(fault):
        fault["seen"].setdefault(boot_of(machine), Sighting(at=last_seen(fault), moment=0, mark=None))


def note_quiet(fault: Fault, machine: Machine) -> None:
    """After a reading that showed no trace of an ended event, make any later trace count as a recurrence."""
    sighting = fault["seen"].get(boot_of(machine))
    if sighting and sighting["mark"] is None and has_mark(fault["finding"]):
        sighting["mark"] = 0


def counted(machine: Machine, since: float) -> list[Fault]:
    """The hardware faults since that time that count against the machine: not shared, excused, mended or moved."""
    return [
        fault
        for fault in machine["faults"]
        if fault["hardware"]
        and not (fault["shared"] or fault["ignored"] or fault["waiver"] or fault["mended"])
        and closed_by(fault) in (None, "passed", "old")
        and (not fault["serial"] or fault["serial"] in machine["serials"].values())
        and last_seen(fault) > since
    ]


def faulty_boots(faults: Iterable[Fault], since: float) -> int:
    return len({boot for fault in faults for boot, sighting in fault["seen"].items() if sighting["at"] > since})


def hold_repeats(machine: Machine, settings: Mapping[str, Any], at: float) -> None:
    """Hold the faults that keep coming back: in several boots, or again after they were closed."""
    since, most = at - settings["validate_history_days"] * DAY_S, settings["validate_history_boots"]
    recent = counted(machine, since)
    boots = faulty_boots(recent, since)
    for fault in (fault for fault in recent if not fault["closed"] and not fault["held"]):
        times = sum(is_alike(old, fault) and closed_by(old) != "old" for old in recent)
        if max(boots, times) >= most:
            fault["held"] = "repeat"
    for fault in open_faults(machine):
        if fault["finding"]["check"] == HISTORY and not fault["mended"]:  # repeated unexpected reboots
            fault["held"] = fault["held"] or "repeat"


def hold_for_ticket(faults: Iterable[Fault], path: str) -> None:
    for fault in faults:
        fault.update({"held": "ticket", "ticket": path, "mended": False})


def excuse(fault: Fault, name: str, settings: Mapping[str, Any], at: float) -> None:
    """Record whether the settings waive or ignore the fault.

    Skipping a check does not excuse a hardware fault, since a test that does not run proves nothing.
    """
    own, skip = fault["finding"]["check"], settings["validate_skip"]
    checks = [own] if fault["shows"] else [own, HISTORY]
    weighed = [
        policy.apply({**fault["finding"], "check": c, "status": "fail"}, name, settings, date(at)) for c in checks
    ]
    is_off = (
        matches(own, skip)
        or (fault["test"] == FABRIC and not settings["fabric_checks"])
        or (own.startswith("site.") and all(each["id"] != own for each in settings["validate_commands"]))
    )
    fault["waiver"] = next((each["waiver"] for each in weighed if "waiver" in each), None)
    fault["ignored"] = (
        (is_off and (not fault["hardware"] or bool(fault["closed"])))
        or (not fault["shows"] and matches(HISTORY, skip))
        or any(policy.unwaived(each) != "fail" for each in weighed)
    )


def trim(machine: Machine) -> None:
    """Drop the faults over the limits. Held faults are kept first, then hardware faults, then the newest."""
    faults = machine["faults"]
    if len(faults) > MOST_ENTRIES:
        ranked = sorted(faults, key=lambda fault: (bool(fault["held"]), fault["hardware"], last_seen(fault)))
        closed, still_open = ([f for f in ranked if bool(f["closed"]) == wanted] for wanted in (True, False))
        kept = set(map(id, [*closed[-MOST_ENTRIES:], *still_open[-MOST_OPEN:]]))
        machine["faults"] = [fault for fault in faults if id(fault) in kept]
