"""The errors of a job's log as findings: each with its line, its place, and the command that tests that part."""

import shlex
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ...module_utils._base.findings import Finding, Fix, by_hand, judged, ok, unknown
from .._run.commands import Start, any_inventory
from . import where
from .error_lines import ECHO, ENDING, HINT, SUSPECT
from .errors.parts import PARTS, Part, part_of
from .first_error import Error, errors_to_report
from .job_log import QUOTED, JobLog

_NAMED_BY = {"wrong_sums": "rccl.correct", "rccl": "rccl.correct", "rvs_failed": "accept.rvs"}
_UNKNOWN = {
    ECHO: "This rank lost another one, whose own error is not in this text.",
    ENDING: "A process ended badly, and this text does not say why.",
    **dict.fromkeys((HINT, SUSPECT), "This line reads like an error, and we do not know its cause."),
}
_FIND_MORE = "Look in the other ranks' logs, and in `sudo dmesg` on the nodes, for an earlier error."


class Cluster(NamedTuple):
    """How this user starts our playbooks, and the hosts of their inventory."""

    start: Start = any_inventory
    hosts: Collection[str] = ()


ANY_CLUSTER = Cluster()


def job_findings(log: JobLog, reported: list[Finding], cluster: Cluster) -> Iterator[Finding]:
    """``reported`` has the findings of the other readers, so that no error is reported twice."""
    errors, has_effects = errors_to_report(log)
    lines = {(finding["observed"] or "")[:QUOTED] for finding in reported if finding["check"] == "kernel.log"}
    failed = {finding["check"] for finding in reported if finding["status"] == "fail"}
    for error in errors:
        is_reported = _NAMED_BY.get(error.known.id) in failed if error.known else _adds_nothing(error, reported, failed)
        if not is_reported and error.line.quote not in lines:
            finding = _finding(error, log.ranks.locate(error.line.printed, error.line.before), cluster)
            if has_effects and finding["status"] != "warn":
                finding["summary"] += " Later errors are left out, since they follow from it."
                has_effects = False
            yield finding


def _adds_nothing(error: Error, reported: list[Finding], failed: set[str]) -> bool:
    """Whether a guessed error should give way to the findings of a tool's own parser."""
    has_answer = any(
        finding["status"] != "pass" or finding["check"] not in ("kernel.log", "job.loss") for finding in reported
    )
    return bool(failed - {"kernel.log", "job.loss"}) or (error.kind in (HINT, SUSPECT) and has_answer)


def _finding(error: Error, place: where.Where, cluster: Cluster) -> Finding:
    known, line = error.known, error.line
    part = PARTS[known.part if known else part_of(line.text, line.frame)]
    if known:
        status, summary, fix = known.severity, known.cause, Fix(known.blame, known.action, known.fix)
    else:
        summary = _UNKNOWN.get(error.kind or "", "We do not know the cause of the first error.")
        is_elsewhere = error.kind in (ECHO, ENDING)
        summary += "" if is_elsewhere else f" It seems to concern {part.name}."
        status, fix = "unknown", by_hand("job", _FIND_MORE if is_elsewhere else "")
    if error.is_survived and status != "warn" and fix.blame != "node":
        status, summary = "warn", f"{summary} The job went on after it."
    if status != "warn":
        start, hosts = cluster.start("validate"), [place[name] for name in ("host", "peer") if name in place]
        words = " ".join(filter(None, [fix.advice, part.test, start.note]))
        fix = fix._replace(advice=words, command=f"{start.line} {shlex.join(_options(part, hosts, cluster))}")
    summary += f" Where: {where.in_words(place)}." if place else ""
    finding = judged(status, None, summary, fix, line.quote)
    return {**finding, "check": "job.error", "where": place}


def _options(part: Part, named: list[str], cluster: Cluster) -> list[str]:
    hosts = [
        found for name in named for found in dict.fromkeys([name, name.partition(".")[0]]) if found in cluster.hosts
    ]
    is_enough = len(set(hosts)) > part.needs_two_nodes
    return [*(["-l", ",".join(dict.fromkeys(hosts))] if is_enough else []), "-e", f"rocm_level={part.level}"]


def without_error(log: JobLog) -> Finding:
    """For a log in which nothing reads as an error. A job that hangs leaves such a log too."""
    if log.progress:
        finding = ok(None, "The log shows the job making progress, and no known error.")
    else:
        summary = "The log shows no known error, but also no training step, served request or successful end."
        advice = "If the job hangs, run it again with NCCL_DEBUG=INFO, and pass every rank's log and `sudo dmesg`."
        finding = unknown(None, summary, fix=by_hand("job", advice))
    return {**finding, "check": "job.error"}
