"""The node's own check and the site's ledger: apply the ledger's open faults, and report what is new."""

# pylint: disable=ansible-bad-function
from __future__ import annotations

import contextlib
import json
import sys
import time
from collections.abc import Mapping
from typing import Any

from ..._base import files
from ..._base.errors import InputError
from ..._base.findings import Finding, Fix, by_hand, ok, unknown, with_fix
from ..._node import policy
from ..._node.verdict import is_load_check, is_node_fault
from ..._runner import report
from ..._runner.result import Results
from ..._system.changes import STATE, read
from ..health import HISTORY
from ..record import Record, Standing

HANDED_IN = STATE / "node-check-handed-in.json"
UNREAD = by_hand("setup", "Check that the node has validate_history_dir mounted.")


class Site:
    """The ledger as this node sees it. If the node shares no ledger, the methods change nothing."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings, folder = settings, settings["validate_history_dir"]
        self.record = Record(folder, settings["host"], settings["inventory"]) if folder else None
        self.standing, self._trouble = Standing(), None
        self._news: tuple[str, dict[str, Any], list[str]] | None = None
        try:
            self.standing = self.record.standing() if self.record else Standing()
        except InputError as error:
            self._trouble = str(error)

    def judge(self, findings: list[Finding], boot_id: str | None) -> list[Finding]:
        """The node's findings as the ledger weighs them, and one for each open fault that they do not show."""
        if not self.record:
            return findings
        if self._trouble:
            findings = [*findings, {**unknown(None, f"{self._trouble}.", fix=UNREAD), "check": HISTORY}]
        faults = {(each["fault"]["check"], each["subject"]): each for each in self.standing.get("faults", ())}
        judged = []
        for finding in findings:
            if finding["status"] == "fail":
                finding = self._weigh(finding, faults.pop((finding["check"], finding["subject"]), None), boot_id)
            judged.append(finding)
        doubts = {each["check"] for each in findings if each["status"] == "unknown"}
        seen = {each["check"] for each in findings} - doubts
        return judged + [each for each in faults.values() if not (_is_ours_to_close(each) and _check(each) in seen)]

    def _weigh(self, finding: Finding, known: Finding | None, boot_id: str | None) -> Finding:
        if known:
            shared = with_fix(finding, Fix.of(known)) if known["blame"] == "shared" else finding
            return {**shared, "fault": known["fault"]}
        if any(_excuses(each, finding, boot_id) for each in self.standing.get("excused", ())):
            return {
                **ok(finding["subject"], f"{finding['summary']} The ledger excuses that."),
                "check": finding["check"],
            }
        if not is_node_fault(finding):
            return finding
        kind = "event" if "event" in finding else "test" if is_load_check(finding) else "state"
        test, level = ("kernels", "standard") if kind == "test" else ("read", "quick")
        about = {"check": finding["check"], "kind": kind, "test": test, "level": level, "held": None, "ticket": None}
        return {**finding, "fault": about}

    def complete(self, host: report.Host, results: Results, reading: Mapping[str, Any], unread: list[str]) -> None:
        """Add what the ledger knows to the host's entry, and prepare our report. ``results`` are not yet weighed."""
        if not self.record:
            return
        is_proof = report.is_proof(results, host["facts"])
        proven = time.time() if is_proof else self.standing.get("proven")
        host["proven"] = report.stamp(proven) if proven else None
        if not self._trouble:
            host.update({"settled": self.standing.get("settled", []), "repair": "waiting"})  # only a gate ends a repair
        failed = [each for each in report.merged(results) if policy.unwaived(each) == "fail"]
        known = {(_check(each), each["subject"]) for each in self.standing.get("faults", ())}
        lasting = [
            {**each, "check": HISTORY}
            for each in host["findings"]
            if each["check"] != HISTORY and each.get("fault", {}).get("kind") in ("event", "test")
            if (each["check"], each["subject"]) not in known
        ]
        content = {
            "at": time.time(),
            "level": host["level"],
            "settings": {**self._settings, "validate_skip": [*self._settings["validate_skip"], *unread]},
            "reading": {name: reading[name] for name in ("findings", "facts", "moment")},
            "tests": {name: each for name, each in results.items() if each["kind"] == "kernels"},
            "lasting": lasting,
        }
        complaints = [each for each in host["findings"] if each["status"] == "fail" and each["blame"] != "job"]
        gist = sorted(f"{each['check']} {each['subject']} {each.get('event', {}).get('mark')}" for each in complaints)
        gist += [f"{check} {subject}" for check, subject in sorted(known, key=str)]
        self._news = "fail" if any(map(is_node_fault, failed)) else "proof" if is_proof else "pass", content, gist

    def hand_in(self) -> None:
        """Put our report in the inbox if it is a proof or has changed. If that fails, the next check tries again."""
        if not self.record or not self._news:
            return
        kind, content, gist = self._news
        text = json.dumps([self._settings["validate_history_dir"], gist])
        if kind == "proof" or read(HANDED_IN) != text:
            try:
                self.record.hand_in(kind, content)
            except InputError as error:
                print(error, file=sys.stderr)
                return
            with contextlib.suppress(OSError):
                files.write(HANDED_IN, text)


def _check(fault: Finding) -> str:
    return str(fault["fault"]["check"])


def _is_ours_to_close(fault: Finding) -> bool:
    """Whether the node's own check may close the fault. It may not if only the fleet shows it, as a missing port."""
    return bool(fault.get("by_node")) and fault["fault"]["kind"] == "state" and not fault["fault"]["held"]


def _excuses(excuse: Mapping[str, Any], finding: Finding, boot_id: str | None) -> bool:
    if (excuse["check"], excuse["subject"]) != (finding["check"], finding["subject"]):
        return False
    if "boot" not in excuse:
        return True
    event = finding.get("event", {})
    is_same = (excuse["boot"], excuse["name"]) == (boot_id, event.get("name"))
    return is_same and (excuse["mark"] is None or (event["mark"] or 0) <= excuse["mark"] + event["slack"])
