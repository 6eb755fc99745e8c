"""status.json: the ledger, arranged by the questions that an operator asks."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.findings import Finding, Fix
from ...module_utils._node.verdict import makes_unfit
from ...module_utils._runner.report import stamp
from .._ledger import disk, faults, standing
from .._ledger.checks import MOST_REBOOTS
from .._ledger.identity import Index
from .._ledger.records import DAY_S, Fault, Ledger, Machine
from .._ledger.way_back import Guide, with_command
from .._run import bulk
from .._run.commands import Start, any_inventory
from .trends import Trends

OFFENDER_DAYS, OFFENDER_BOOTS, OFFENDER_TIMES = 90, 2, 3
MOST_CHANGES = 20000


def _chosen(ledger: Ledger, index: Index, hosts: Mapping[str, str]) -> list[tuple[str, Machine | None]]:
    if not hosts:
        return [(machine["name"], machine) for machine in ledger["machines"].values() if machine["names"]]
    return [(name, index.named(name, source)) for name, source in hosts.items()]


@bulk.gc_paused()
def build(
    folder: str,
    hosts: Mapping[str, str],
    since: float,
    now: float,
    start: Start = any_inventory,
    everyone: Collection[str] = (),
    ledger: Ledger | None = None,
) -> dict[str, Any]:
    """The status of ``hosts``, which maps each name to its inventory; with none, of all machines.

    ``everyone`` has all names of the inventory. A command may take a partner node from them.
    """
    ledger = ledger or disk.read(folder)
    index = Index(ledger)
    chosen = _chosen(ledger, index, hosts)
    machines = {machine["id"]: machine for _name, machine in chosen if machine}
    names = {machine["id"]: name for name, machine in chosen if machine}
    trends, changes, problems = Trends(machines, len(ledger["days"]) + 1), [], list[str]()
    for day in disk.days(folder, ledger, problems.append, machines):
        trends.add(day)
        for key in day["changes"].keys() & machines.keys():
            changes += [(at, names[key], kind, text) for at, kind, text in day["changes"][key] if at >= since]
    changes.sort(key=lambda change: (-change[0], change[1]))
    members = index.members(set(hosts.values()), {*hosts, *everyone}) or {names[key]: machines[key] for key in names}
    guide = Guide(members, start, now)
    nodes = [_node(names[key], machine, trends, guide, start, now) for key, machine in machines.items()]
    return {
        "format": files.FORMAT,
        "made": stamp(now),
        "since": stamp(since),
        "ledger": folder,
        "commands": {playbook: str(start(playbook)) for playbook in ("validate", "repair")},
        "problems": problems,
        "unseen": [name for name, machine in chosen if not machine],
        "nodes": sorted(nodes, key=lambda node: (node["state"] != "unfit", node["name"])),
        "changes": [
            {"at": stamp(at), "host": name, "kind": kind, "text": text}
            for at, name, kind, text in changes[:MOST_CHANGES]
        ],
        "changes_left_out": max(0, len(changes) - MOST_CHANGES),
    }


def findings_of(
    index: Index, hosts: Mapping[str, str], everyone: Collection[str], start: Start, now: float
) -> Iterator[tuple[str, Finding]]:
    """These hosts' findings in the ledger. Each fault has the command that closes it."""
    guide = Guide(index.members(set(hosts.values()), everyone), start, now)
    for name, source in hosts.items():
        if machine := index.named(name, source):
            yield from ((name, finding) for finding in _findings(name, machine, guide, now))


def _findings(name: str, machine: Machine, guide: Guide, now: float) -> list[Finding]:
    found = []
    for fault in faults.open_faults(machine):
        if not fault["ignored"]:
            finding = standing.as_finding(fault, machine, now)
            finding["fault"].update(guide.of(name, machine, fault))
            found.append({**finding, "since": fault["opened"], "seen": _sightings(fault)})
    for stored in standing.last_findings(machine, now):
        fix = Fix.of({**stored, "fix": ""})._replace(ledger_reason=stored.get("ledger_reason", ""))
        found.append({**fix.fields(), **stored})
    return [
        {
            **each,
            "since": stamp(each["since"]),
            "makes_unfit": makes_unfit(each, machine["strict"]) and not each.get("earlier"),
        }
        for each in found
    ]


def _sightings(fault: Fault) -> dict[str, Any] | None:
    """When the fault was seen. None if it never was, and only marks a part that is not yet proven."""
    seen = {"first": stamp(fault["first"]), "last": stamp(faults.last_seen(fault)), "boots": len(fault["seen"])}
    return {**seen, "serial": fault["serial"]} if fault["seen"] else None


def _node(name: str, machine: Machine, trends: Trends, guide: Guide, start: Start, now: float) -> dict[str, Any]:
    oldest = now - OFFENDER_DAYS * DAY_S
    boots = faults.faulty_boots(faults.counted(machine, oldest), oldest)
    times, reboots = (sum(at > oldest for at in machine[key]) for key in ("became_unfit_at", "reboots"))
    is_held = any(fault["held"] == "repeat" for fault in faults.open_faults(machine))
    tickets = [fault["ticket"] for fault in faults.open_faults(machine) if fault["held"] == "ticket"]
    if machine["repair"].get("state") == "ticket":  # a dead node has a ticket with no fault
        tickets.append(machine["repair"].get("ticket"))
    return {
        "name": name,
        "inventory": list(machine["names"])[-1],
        "state": standing.state(machine, now),
        "since": stamp(machine["since"]),
        "seen": stamp(machine["seen"]),
        "proven": stamp(machine["proven"]) if machine["proven"] else None,
        "proof_age_s": round(max(0, now - machine["proven"])) if machine["proven"] else None,
        "labels": machine["labels"],
        "versions": machine["profile"]["traits"] if machine["profile"] else {},
        "serials": machine["serials"],
        "findings": [with_command(each, name, start) for each in _findings(name, machine, guide, now)],
        "faults": [
            {
                **{key: fault["finding"][key] for key in ("check", "subject", "summary")},
                "serial": fault["serial"],
                "closed": fault["closed"] and fault["closed"]["why"],
                "at": stamp(fault["first"]),
            }
            for fault in machine["faults"]
        ],
        "faulty_boots": boots,
        "times_unfit": times,
        "unasked_reboots": reboots,
        "repeat_offender": is_held or boots >= OFFENDER_BOOTS or times >= OFFENDER_TIMES or reboots >= MOST_REBOOTS,
        "repair": machine["repair"].get("state"),
        "ticket": tickets[0] if tickets else None,
        "trends": list(trends.of(machine, oldest)),
    }
