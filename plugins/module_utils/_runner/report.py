"""From a node's results to its entry in report.json, for the controller and for gpuops-node-check alike."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from .._base import files
from .._base.findings import STATUSES, Finding, by_hand, matches, verdict, with_fix
from .._node import policy
from .._node.verdict import is_fit, is_node_fault
from .request import AGAIN, FURTHER, LEVELS, READ
from .result import Result, Results, usable_gpus

STANDARD = ("compute.exact", "memory.pattern")  # the checks that a GPU must pass at the level standard
NEED_TORCH = ("compute.*", "memory.*", "link.*", "collective.*", "fabric.*", "fleet.outlier")
WRONG_TORCH = by_hand("setup", "See the finding of torch.build: this PyTorch does not suit the GPUs.")


class Host(TypedDict, total=False):
    """docs/report.schema.json describes each key."""

    level: str
    verdict: str
    fit: bool
    labels: list[str]
    skipped: list[str]
    not_run: dict[str, str]
    facts: dict[str, Any]
    findings: list[Finding]
    measurements: dict[str, Any]
    # The rest comes from the ledger.
    first_sight: bool
    settled: list[str]
    repair: str | None
    proven: str | None


class Report(TypedDict, total=False):
    format: int
    level: str
    verdict: str
    strict: bool
    started: str
    duration_s: float
    hosts: dict[str, Host]
    not_remembered: str


def date(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at))


def stamp(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def weighed(results: Results, host: str, settings: Mapping[str, Any], at: float) -> Results:
    """The results after the user's skips, severities and waivers. Findings that are not passes are copied."""
    skip, today = settings["validate_skip"], date(at)
    every = [finding for result in results.values() for finding in result["findings"]]
    is_wrong = has_wrong_torch(every)

    def weigh(findings: Iterable[Finding]) -> list[Finding]:
        kept = (f for f in findings if not skip or f["check"] == "host.reachable" or not matches(f["check"], skip))
        kept = map(on_wrong_torch, kept) if is_wrong else kept  # type: ignore[assignment]
        return [f if f["status"] == "pass" else dict(policy.apply(f, host, settings, today)) for f in kept]

    return {
        name: {**result, "findings": weigh(result["findings"]), "events": weigh(result.get("events", ()))}
        for name, result in results.items()
    }


def has_wrong_torch(findings: Iterable[Finding]) -> bool:
    return any(f["check"] == "torch.build" and f["status"] == "fail" and not is_node_fault(f) for f in findings)


def on_wrong_torch(finding: Finding) -> Finding:
    """Blame the setup for a failure under a PyTorch that does not suit the GPUs."""
    return (
        with_fix(finding, WRONG_TORCH) if is_node_fault(finding) and matches(finding["check"], NEED_TORCH) else finding
    )


def merged(results: Results) -> list[Finding]:
    """All findings, without repeats.

    Of a burn-in's equal findings the last is kept, and a pass never hides a problem.
    """

    def key(finding: Finding) -> tuple[Any, ...]:
        return finding["check"], finding["subject"], finding.get("event", {}).get("name")

    def own(name: str, result: Result) -> list[Finding]:
        # The second measurement is there for its figures. A failure that only it saw still counts.
        return [f for f in result["findings"] if name != AGAIN or policy.unwaived(f) == "fail"]

    if len(results) == 1:
        return list(next(iter(results.values()))["findings"])
    lists = [(READ, each.get("events", [])) for each in results.values()]
    lists += [(each["kind"], own(name, each)) for name, each in sorted(results.items(), key=lambda i: i[0] != AGAIN)]
    last = {(kind, key(f), f["status"]): place for place, (kind, findings) in enumerate(lists) for f in findings}
    troubled = {(kind, about[:2]) for kind, about, status in last if status != "pass"}
    return [
        finding
        for place, (kind, findings) in enumerate(lists)
        for finding in findings
        if last[kind, key(finding), finding["status"]] == place
        and (finding["status"] != "pass" or (kind, key(finding)[:2]) not in troubled)
    ]


def is_proof(results: Results, facts: Mapping[str, Any]) -> bool:
    """Whether the level standard has passed on all of the node's GPUs."""
    own, gpus = [each for each in results.values() if each["kind"] == "kernels"], set(usable_gpus(facts))
    if not gpus or facts["hidden_kfd_nodes"] or not all(is_fit(each["findings"], strict=False) for each in own):
        return False
    return any(set(STANDARD) <= {f["check"] for f in each["findings"]} and gpus <= set(each["parts"]) for each in own)


def measurements(results: Results) -> dict[str, Any]:
    """The measurements by kind of test. For a burn-in, they are those of its last part."""
    return {
        name if name in FURTHER else result["kind"]: result["measurements"]
        for name, result in results.items()
        if result.get("measurements")
    }


def host(facts: dict[str, Any], results: Results, findings: list[Finding], settings: Mapping[str, Any]) -> Host:
    measured = measurements(results)
    platform = measured.get("kernels", {}).get("platform") or measured.get("kernels", {}).get("backend")
    labels = {
        "simulated": facts.get("simulated"),
        "bundle": facts.get("source") == "bundle",
        "cpu": platform == "cpu",
        "cuda": platform == "cuda",
    }
    return Host(
        level=settings["rocm_level"],
        verdict=verdict(findings),
        fit=bool(facts) and is_fit(findings, settings["validate_strict"]),
        labels=[label for label, applies in labels.items() if applies],
        skipped=settings["validate_skip"],
        not_run={name: result["not_run"] for name, result in results.items() if "not_run" in result},
        facts=facts,
        findings=findings,
        measurements=measured,
    )


def of_hosts(hosts: dict[str, Host], started: float, strict: bool) -> Report:
    return Report(
        format=files.FORMAT,
        level=min((each["level"] for each in hosts.values()), key=LEVELS.index),  # the lowest level of any host
        verdict=max((each["verdict"] for each in hosts.values()), key=STATUSES.index),
        strict=strict,
        started=stamp(started),
        duration_s=round(time.time() - started, 1),
        hosts=hosts,
    )
