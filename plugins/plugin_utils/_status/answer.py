"""Why a node is out, since when, on what evidence, and what to run next."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from ...module_utils._base.words import several
from ...module_utils._runner.request import READ
from .._ledger.faults import JOB
from .._report.grouping import group_findings, ways_back
from .._report.summary import short

Node = Mapping[str, Any]
Status = Mapping[str, Any]
REPAIRS = {"waiting": "Its repair is open.", "acting": "It is being repaired."}
FOR_REPAIR = ("role", "reboot", "replace")  # the actions that the playbook repair takes, or writes a ticket for


def age(seconds: float) -> str:
    hours = int(seconds // 3600)
    return several(hours // 24, "day") if hours >= 48 else several(hours, "hour") if hours > 0 else "under an hour"


def _dated(stamp: str, now: str) -> str:
    then, later = (datetime.fromisoformat(each.replace("Z", "+00:00")) for each in (stamp, now))
    return f"{short(stamp)} UTC ({age((later - then).total_seconds())} ago)"


def state_line(node: Node, now: str) -> str:
    if node["state"] == "unfit":
        return f"{node['name']} has been unfit since {_dated(node['since'], now)}"
    return f"{node['name']} was fit when last seen"


def last_checks(node: Node, now: str) -> str:
    in_use = ", and was in use then" if node["state"] == "busy" else ""
    checked = f"It was last checked on {_dated(node['seen'], now)}{in_use}."
    if node["state"] == "unfit":
        return checked
    proof = f"last passed {age(node['proof_age_s'])} ago" if node["proven"] else "has never passed"
    return f"{checked} The level standard {proof}."


def groups(nodes: Sequence[Node], makes_unfit: bool) -> list[dict[str, Any]]:
    """The findings that make these nodes unfit, or else the others. Like ones are said once."""
    hosts = {
        node["name"]: {"findings": [each for each in node["findings"] if each["makes_unfit"] == makes_unfit]}
        for node in nodes
    }
    return group_findings({"hosts": hosts})


def evidence(finding: Mapping[str, Any]) -> str:
    """Who saw the finding and when, and what was read."""
    if not (seen := finding.get("seen")):
        return f"On record since {short(finding['since'])} UTC."
    fault = finding["fault"]
    witness = {JOB: "a job", READ: "the quick checks"}.get(fault["test"], f"a test of the level {fault['level']}")
    first, last = short(seen["first"]), short(seen["last"])
    span = f"on {first}" if first == last else f"from {first} to {last}"
    sentences = [
        f"Seen by {witness} {span} UTC" + (f", in {seen['boots']} boots." if seen["boots"] > 1 else "."),
        f"Observed: {finding['observed'].rstrip('.')}." if finding["observed"] else "",
        f"GPU serial: {seen['serial']}." if seen["serial"] else "",
    ]
    return " ".join(filter(None, sentences))


def repair_notes(node: Node) -> Iterator[str]:
    if node["repair"] in REPAIRS:
        yield REPAIRS[node["repair"]]
    if node["ticket"]:
        yield f"Ticket: {node['ticket']}"


def next_steps(status: Status) -> list[tuple[str, list[str], str]]:
    """The commands that bring nodes into service: each one's purpose, its hosts and its line."""

    def for_hosts(playbook: str, hosts: list[str]) -> str:
        return f"{status['commands'][playbook]} -l {shlex.quote(','.join(hosts))}"

    unfit = [node for node in status["nodes"] if node["state"] == "unfit"]
    blocking = [(node["name"], each) for node in unfit for each in node["findings"] if each["makes_unfit"]]
    steps = []
    in_hand = {node["name"] for node in unfit if node["ticket"] or node["repair"] == "acting"}
    if hosts := list({name: None for name, each in blocking if each["action"] in FOR_REPAIR and name not in in_hand}):
        steps.append(("Let repair do the fix, or write a ticket", hosts, for_hosts("repair", hosts)))
    steps += [("After the fix, prove it", hosts, command) for hosts, command in ways_back(blocking)]
    with_fault = {name for name, each in blocking if "fault" in each}
    if hosts := [node["name"] for node in unfit if node["name"] not in with_fault]:
        steps.append(("After the fix, check again", hosts, for_hosts("validate", hosts)))
    if status["unseen"]:
        steps.append(("Check the nodes that have no record", status["unseen"], for_hosts("validate", status["unseen"])))
    return steps
