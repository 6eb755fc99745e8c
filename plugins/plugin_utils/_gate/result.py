"""One host's data from a run of the gate: its reading and its test results, or why it has none."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

from ...module_utils._base.findings import (
    WHOLE_SITE,
    Finding,
    Suite,
    by_hand,
    by_role,
    fail,
    no_action,
    ok,
    unknown,
    with_fix,
)
from ...module_utils._node.verdict import is_given_away
from ...module_utils._runner import report, result
from ...module_utils._runner.request import KERNELS, READ
from ...module_utils._runner.result import Results
from .._run.targets import ADVICE, NO_GPU, SetupError
from .fleet import profile as profiles

MESSAGE_CHARACTERS = 400
# What SSH says when nothing answers at the address. A refused connection or a wrong key is an answer.
NO_ANSWER, SILENT = r"(?i)(Connection|Operation) timed out(?! during)|No route to host|Host is down", "silent"
NO_GPU_FIX = by_hand("setup", ADVICE)


class Answer(TypedDict, total=False):
    """What node_check returned, or what Ansible says of a call that failed."""

    findings: list[Finding]
    facts: dict[str, Any]
    moment: float
    clock_offset_s: tuple[float, float]
    at: float  # the controller's time
    ledger_number: int  # of the ledger's newest state before the call
    failed: bool
    unreachable: bool
    timedout: dict[str, float]
    msg: str


@dataclass(frozen=True)
class HostRun:
    name: str
    settings: Mapping[str, Any]
    reading: Answer
    tests: Results = field(default_factory=dict)
    lost: Answer | None = None  # a later call, which got no answer
    setup_error: SetupError | None = None  # of the bring-up
    offline: bool = False  # a bundle or a text, with no host to reach
    stranger: bool = False  # it has no GPU, and no setting says that it should
    left_alone: bool = False  # the bring-up skipped it for that reason
    by_node: bool = False  # the node's own check has handed it in

    @property
    def at(self) -> float:
        """When it was read, by the controller's clock."""
        return float(self.reading.get("at") or self.settings["__started"])

    @property
    def facts(self) -> dict[str, Any]:
        return self.reading.get("facts") or {}

    @cached_property
    def _valid(self) -> Results:
        """The results that still apply. Above the level quick, kernels that did not run on today's GPUs are unknown."""
        if self.offline or not self.facts or not (self.tests or self.settings["rocm_level"] != "quick"):
            return {}
        now = result.system(self.facts)
        valid = {name: each for name, each in self.tests.items() if not result.has_other_gpus(each, now)}
        if len(valid) < len(self.tests):
            return {**valid, "kernels": result.broken(KERNELS, "a GPU has been replaced since. Run again")}
        if self.settings["rocm_level"] != "quick" and all(each["kind"] != "kernels" for each in valid.values()):
            is_live = self.settings["rocm_root"] == "/"
            why = "the node has no working GPU" if is_live else "no command runs under rocm_root"
            why = "Slurm has given the node away" if is_given_away(self.facts) else why
            return {**valid, "kernels": result.broken(KERNELS, why)}
        return valid

    @cached_property
    def measurements(self) -> dict[str, Any]:
        return report.measurements(self._valid)

    @cached_property
    def profile(self) -> profiles.Profile | None:
        return profiles.of(self.facts, self.measurements) if self.facts else None

    def results(self) -> Results:
        """The reading, with the findings about the run itself, followed by the tests."""
        read = result.of_reading(self.reading)
        findings = ([] if self.offline else suite.run(self)) + read["findings"]
        return {
            READ: {**read, "findings": list(map(_for_host_without_gpu, findings)) if self.stranger else findings},
            **self._valid,
        }


suite: Suite[HostRun] = Suite()


def message(answer: Mapping[str, Any]) -> str:
    text = answer.get("module_stderr") or answer.get("msg") or answer.get("module_stdout") or "no message"
    words = " ".join(str(text).split()).removeprefix("Task failed: ")
    return words if len(words) <= MESSAGE_CHARACTERS else f"...{words[-MESSAGE_CHARACTERS:]}"


def _failed_task(error: SetupError) -> str:
    return f"The task {error['task']!r} failed: {message(error)}"


@suite.check("host.reachable")
def answered(run: HostRun) -> Iterator[Finding]:
    """The host answered over SSH through the whole run, and its Python ran the checks. This cannot be waived."""
    lost = run.lost or run.reading
    if lost.get("unreachable"):
        fix = by_hand("setup", "Check its power and network, and its address, user and key in the inventory.")
        observed = SILENT if re.search(NO_ANSWER, message(lost)) else None
        yield {**unknown(None, f"The host was not reached: {message(lost)}", fix=fix), "observed": observed}
    elif not run.reading:
        why = f" {_failed_task(run.setup_error)}" if run.setup_error else ""
        fix = by_hand("setup", "Remove the cause, and run again." if why else "See the error further up.")
        yield unknown(None, f"The host left the run before it was checked.{why}", fix=fix)
    elif waited := lost.get("timedout", {}).get("period"):
        fix = by_hand(
            "setup", "Look at its console: it may have frozen. If it is only slow, raise validate_connect_timeout."
        )
        yield unknown(None, f"The host gave no answer in {waited:g} s.", fix=fix)
    elif "findings" not in run.reading:
        fix = by_hand(
            "setup",
            "If the message names no cause: the node needs Python 3.9 or newer, and room in /tmp and the home folder.",
        )
        yield unknown(None, f"The checks did not run: {message(run.reading)}", fix=fix)
    else:
        yield ok(None, "The host answered.")


@suite.check("host.setup")
def brought_up(run: HostRun) -> Iterator[Finding]:
    """In `site`, the host was not skipped for having no GPU, and no task of the bring-up failed on it."""
    if run.left_alone:
        yield fail(None, f"The host was not changed. {NO_GPU}", fix=NO_GPU_FIX)
    if run.setup_error and "findings" in run.reading:
        fix = by_role("setup", WHOLE_SITE, "Remove the cause, then:")
        yield fail(None, _failed_task(run.setup_error), fix=fix)


def _for_host_without_gpu(finding: Finding) -> Finding:
    """Replace fixes that name a playbook, since every playbook skips a host with no GPU."""
    if finding["fix"] and finding["check"] == "gpu.count":
        return with_fix(finding, NO_GPU_FIX)
    return with_fix(finding, no_action("setup", "See the finding of gpu.count.")) if "role" in finding else finding
