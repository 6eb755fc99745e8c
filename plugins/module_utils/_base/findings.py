"""Findings, the suites of checks that make them, and the verdict that they add up to."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Callable, Generic, Literal, NamedTuple, TypeVar

from .errors import InputError

Finding = dict[str, Any]  # docs/report.schema.json describes its keys
# What is at fault:
#   node    its hardware, its own ports and cables, or the software installed on it. Only this drains a node.
#   link    the path between nodes, when neither node is at fault alone
#   setup   the inventory, image, login or variables of whoever runs the checks
#   job     a workload, or its environment
#   shared  something that many nodes share, since they all fail in the same way
Blame = Literal["node", "link", "setup", "job", "shared"]
Action = Literal["none", "role", "reboot", "replace", "by_hand"]
T = TypeVar("T")

STATUSES = ("pass", "warn", "unknown", "fail")  # from best to worst

# The checks that a level exists for. If one of these is unknown, the host's verdict is unknown too.
ESSENTIAL = (
    *("host.reachable", "gpu.count", "torch.*", "compute.*", "memory.*", "link.*", "collective.*", "site.*"),
    "job.error",
)

WHOLE_SITE = "all"  # in place of a role; it is also the tag that selects every task


def playbook_of(role: str | None) -> str:
    """The name of the playbook that applies a role."""
    return "slurm" if role == "slurm_gpu" else "site"


def any_inventory(playbook: str) -> str:
    """The command that starts a playbook, with a placeholder for the inventory, which a node does not know."""
    return f"ansible-playbook {'site' if playbook == 'site' else f'playbooks/{playbook}'}.yml -i INVENTORY"


class Fix(NamedTuple):
    """What is at fault, and what to do about it. With a role or a command, ``advice`` introduces it or is empty."""

    blame: Blame
    action: Action
    advice: str
    command: str = ""  # a shell command to paste
    role: str = ""
    role_variables: Mapping[str, str] = {}
    ledger_reason: str = ""  # with this, the controller makes the command that accepts the change in the ledger
    power_cycle: bool = False  # whether its first step is a power cycle, which repair_power_command can do

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Fix:
        """The reverse of ``fields``. A finding from an older release has only the text."""
        return cls(
            fields.get("blame") or "setup",
            fields.get("action", "by_hand"),
            fields.get("advice", fields["fix"]),
            "" if "role" in fields else fields.get("command", ""),
            fields.get("role", ""),
            fields.get("role_variables", {}),
            power_cycle=fields.get("power_cycle", False),
        )

    def fields(self, host: str = "HOST", start: str = "", note: str = "") -> dict[str, Any]:
        """The keys that a finding takes from its fix.

        ``start`` is the command that runs the playbook, and ``note`` says what the user must add to it.
        """
        found: dict[str, Any] = {"blame": self.blame, "action": self.action, "advice": self.advice}
        if self.role:
            options = [word for pair in self.role_variables.items() for word in ("-e", "=".join(pair))]
            tags = [] if self.role == WHOLE_SITE else ["-t", self.role]
            start = start or any_inventory(playbook_of(self.role))
            command = f"{start} {shlex.join(['-l', host, *tags, *options])}"
            found.update(role=self.role, role_variables=dict(self.role_variables), command=command)
        elif self.command:
            found["command"] = self.command
        elif self.ledger_reason:
            found["ledger_reason"] = self.ledger_reason
        if self.power_cycle:
            found["power_cycle"] = True
        return {"fix": " ".join(filter(None, [self.advice, note, found.get("command")])), **found}

    def after(self, words: str) -> Fix:
        """The same fix, with these words in front."""
        return self._replace(advice=f"{words} {self.advice}".strip())

    def __str__(self) -> str:
        return str(self.fields()["fix"])


def by_hand(blame: Blame, advice: str, command: str = "") -> Fix:
    return Fix(blame, "by_hand", advice, command)


def by_role(blame: Blame, role: str, advice: str = "", **role_variables: str) -> Fix:
    return Fix(blame, "role", advice, "", role, role_variables)


def by_accepting(blame: Blame, reason: str, advice: str) -> Fix:
    return Fix(blame, "by_hand", advice, ledger_reason=reason)


def no_action(blame: Blame, advice: str) -> Fix:
    """Nothing needs doing here, as when another finding has the fix."""
    return Fix(blame, "none", advice)


def reboot(advice: str) -> Fix:
    return Fix("node", "reboot", advice)


def power_cycle(advice: str) -> Fix:
    return Fix("node", "by_hand", advice, power_cycle=True)


REPLACE = Fix("node", "replace", "Drain the node, and send its support bundle to the provider or vendor.")
NO_FIX = {"fix": None, "blame": None, "action": "none"}


def with_fix(finding: Finding, fix: Fix) -> Finding:
    """The finding with this fix in place of its own."""
    return {**{key: value for key, value in finding.items() if key not in Fix._fields}, **fix.fields()}


def for_host(finding: Finding, host: str, start: str = "", note: str = "") -> Finding:
    """The finding, with its role's command composed for this host."""
    return {**finding, **Fix.of(finding).fields(host, start, note)} if "role" in finding else finding


class UnavailableError(InputError):
    """The node lacks a program or an image. A check reports that as a finding, and a role fails with it."""

    def __init__(self, summary: str, fix: Fix) -> None:
        super().__init__(f"{summary} Fix: {fix}")
        self.summary, self.fix = summary, fix


def failure(error: Exception) -> dict[str, Any]:
    """For ``fail_json``. From ``problem``, the action plugin composes ``msg`` again, with the user's own command."""
    if isinstance(error, UnavailableError):
        return {"msg": str(error), "problem": {"summary": error.summary, **error.fix.fields()}}
    return {"msg": str(error)}


def judged(status: str, subject: Any, summary: str, fix: Fix | None, observed: Any, expected: Any = None) -> Finding:
    return {
        "check": None,
        "status": status,
        "subject": None if subject is None else str(subject),
        "summary": summary,
        "observed": observed,
        "expected": expected,
        **(fix.fields() if fix else NO_FIX),
    }


def ok(subject: Any, summary: str, *, observed: Any = None, expected: Any = None) -> Finding:
    return judged("pass", subject, summary, None, observed, expected)


def warn(subject: Any, summary: str, *, fix: Fix, observed: Any = None, expected: Any = None) -> Finding:
    return judged("warn", subject, summary, fix, observed, expected)


def fail(subject: Any, summary: str, *, fix: Fix, observed: Any = None, expected: Any = None) -> Finding:
    return judged("fail", subject, summary, fix, observed, expected)


def unknown(subject: Any, summary: str, *, fix: Fix | None = None, expected: Any = None) -> Finding:
    return judged("unknown", subject, summary, fix, None, expected)


def as_event(finding: Finding, name: str, mark: float | None = None, age_s: float = 0, slack: float = 0) -> Finding:
    """Mark a finding as an event, whose evidence a reboot may wipe, rather than a lasting state.

    ``mark`` tells occurrences apart within a boot: a counter's value, or the uptime of a log line. The event has
    recurred once the mark has grown by more than ``slack``. With no mark, it counts as new for as long as it shows.
    """
    return {**finding, "fault_age_s": round(max(0, age_s)), "event": {"name": name, "mark": mark, "slack": slack}}


def matches(check_id: str, patterns: Iterable[str]) -> bool:
    """Whether one of the ids or globs (``pcie.*``) names this check."""
    return any(fnmatchcase(check_id, pattern) for pattern in patterns)


def verdict(findings: Iterable[Mapping[str, Any]]) -> str:
    result = "pass"
    for each in findings:
        status = each["status"]
        if status == "unknown" and not matches(each["check"], ESSENTIAL):
            status = "warn"
        result = max(result, status, key=STATUSES.index)
    return result


class Suite(Generic[T]):
    """Checks that judge one kind of evidence. The docstrings of the rules become docs/checks.md."""

    def __init__(self, rules: Iterable[tuple[str, Callable[[T], Iterator[Finding]]]] = ()) -> None:
        self.rules = list(rules)

    def check(self, check_id: str) -> Callable[[Callable[[T], Iterator[Finding]]], Callable[[T], Iterator[Finding]]]:
        """Register a rule. Several rules may share an id."""

        def register(rule: Callable[[T], Iterator[Finding]]) -> Callable[[T], Iterator[Finding]]:
            self.rules.append((check_id, rule))
            return rule

        return register

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(check_id for check_id, _rule in self.rules))

    def run(self, evidence: T, only: Collection[str] = (), skip: Collection[str] = ()) -> list[Finding]:
        findings: list[Finding] = []
        for check_id in self.ids:
            if (not only or matches(check_id, only)) and not matches(check_id, skip):
                findings += self._run_one(check_id, evidence)
        return findings

    def _run_one(self, check_id: str, evidence: T) -> list[Finding]:
        found: list[Finding] = []
        for rule in (rule for rule_id, rule in self.rules if rule_id == check_id):
            try:
                found.extend(rule(evidence))
            except Exception as error:  # an error in one check must not silence the others
                summary = f"The check broke on this node's data: {error!r}."
                fix = by_hand("setup", "Report this to gpuops.rocm, with a support bundle.")
                found.append(unknown(None, summary, fix=fix))
        # One rule's pass must not stand beside another's complaint about the same thing.
        flagged = {each["subject"] for each in found if each["status"] != "pass"}
        return [{**f, "check": check_id} for f in found if f["status"] != "pass" or f["subject"] not in flagged]
