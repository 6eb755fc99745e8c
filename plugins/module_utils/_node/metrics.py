"""metrics.prom, for node_exporter's textfile collector. One repeated series makes it refuse the file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from .._base.findings import STATUSES
from .verdict import is_busy, state

PREFIX = "gpuops_rocm_"
HELP = {
    "run_info": "The level and the verdict of the run; always 1.",
    "run_start_timestamp_seconds": "When the run began.",
    "run_duration_seconds": "How long the run took.",
    "host_fit": "1 if the host may take a job, else 0.",
    "host_sick": "1 if the host is unfit for a reason other than a job using it, else 0.",
    "host_busy": "1 if a process holds one of the host's GPUs, else 0.",
    "host_verdict": "1 for the host's verdict, and 0 for the other three.",
    "host_label_info": "A note on how the host was checked, such as simulated or cpu; always 1.",
    "host_gpus": "Physical GPUs that were found on the host.",
    "host_last_proof_timestamp_seconds": "When the host last passed the level standard on all its GPUs.",
    "host_findings": "The host's findings, by status.",
    "host_waived_findings": "The host's findings that a waiver covers.",
    "check_status": "The worst finding of a check on a host: 0 pass, 1 warn, 2 unknown, 3 fail.",
}

Sample = tuple[str, dict[str, str], float]


def render(report: Mapping[str, Any]) -> str:
    series: dict[str, dict[str, float]] = {name: {} for name in HELP}
    for name, labels, value in _samples(report):
        series[name][",".join(f'{key}="{_escape(text)}"' for key, text in labels.items())] = value
    lines = []
    for name, values in series.items():
        if values:
            lines += [f"# HELP {PREFIX}{name} {HELP[name]}", f"# TYPE {PREFIX}{name} gauge"]
            lines += [f"{PREFIX}{name}{f'{{{labels}}}' if labels else ''} {value}" for labels, value in values.items()]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    text = text.encode("utf-8", "backslashreplace").decode()
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()


def _samples(report: Mapping[str, Any]) -> Iterator[Sample]:
    yield "run_info", {"level": report["level"], "verdict": report["verdict"]}, 1
    if report.get("started"):
        yield "run_start_timestamp_seconds", {}, _seconds(report["started"])
    if report.get("duration_s") is not None:
        yield "run_duration_seconds", {}, report["duration_s"]
    for name, host in report["hosts"].items():
        for metric, labels, value in _host_samples(host, bool(report.get("strict"))):
            yield metric, {"host": name, **labels}, value


def _host_samples(host: Mapping[str, Any], strict: bool) -> Iterator[Sample]:
    findings = host["findings"]
    yield "host_fit", {}, int(host["fit"])
    busy = is_busy(host["facts"])
    yield "host_sick", {}, int(not host["fit"] and state(findings, strict, busy) != "busy")
    yield "host_busy", {}, int(busy)
    counts = Counter(finding["status"] for finding in findings)
    for status in STATUSES:
        yield "host_verdict", {"verdict": status}, int(host["verdict"] == status)
        yield "host_findings", {"status": status}, counts[status]
    yield "host_waived_findings", {}, sum(bool(finding.get("waiver")) for finding in findings)
    for label in host.get("labels", ()):
        yield "host_label_info", {"label": label}, 1
    if "gpus" in host["facts"]:
        yield "host_gpus", {}, len(host["facts"]["gpus"])
    if host.get("proven"):
        yield "host_last_proof_timestamp_seconds", {}, _seconds(host["proven"])
    worst: dict[str, int] = {}
    for finding in findings:
        worst[finding["check"]] = max(worst.get(finding["check"], 0), STATUSES.index(finding["status"]))
    for check, rank in worst.items():
        yield "check_status", {"check": check}, rank
