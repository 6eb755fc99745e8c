"""A node's one verdict. Whatever shows a node's state, or acts on it, asks these functions."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from .._base.findings import Finding, matches, verdict

State = Literal["fit", "busy", "unfit"]  # busy: unfit only because a job is using it
# The checks that put load on the GPUs or the fabric.
LOAD_CHECKS = [
    "torch.*",
    "compute.*",
    "memory.*",
    "link.*",
    "collective.*",
    "rccl.*",
    "fabric.*",
    "rdma.gpu_direct",
    "rdma.bandwidth",
    "fleet.outlier",
]


def makes_unfit(finding: Finding, strict: bool) -> bool:
    """Whether a finding makes its node unfit. Under ``strict``, so does a warning that is not waived."""
    weight = verdict([finding])
    return weight in ("fail", "unknown") or (strict and weight == "warn" and "waiver" not in finding)


def is_fit(findings: Iterable[Finding], strict: bool) -> bool:
    """``findings`` are those of a run, with one for each of the node's open faults."""
    return not any(makes_unfit(finding, strict) for finding in findings)


def is_busy(facts: Mapping[str, Any]) -> bool:
    """Whether a process holds one of the node's GPUs, or Slurm has given the node to a job or another run."""
    return any(gpu.get("holders") for gpu in facts.get("gpus", ())) or is_given_away(facts)


def is_given_away(facts: Mapping[str, Any]) -> bool:
    """Whether Slurm has given the node to a job, or to another run of ours."""
    slurm = facts.get("slurm")
    return bool(slurm and (slurm["jobs"] or slurm["holder"]))


def is_node_fault(finding: Mapping[str, Any]) -> bool:
    """Whether a finding is a reason to drain the node, or to ticket it."""
    return finding["status"] == "fail" and finding.get("blame") == "node"


def unfit_findings(findings: Iterable[Finding], strict: bool, busy: bool) -> list[Finding]:
    """The findings that make the node unfit. On a busy node, those that a running job explains are left out."""
    return [
        finding
        for finding in findings
        if makes_unfit(finding, strict) and not (busy and _is_explained_by_a_job(finding))
    ]


def state(findings: list[Finding], strict: bool, busy: bool) -> State:
    return "fit" if is_fit(findings, strict) else "unfit" if unfit_findings(findings, strict, busy) else "busy"


def _is_explained_by_a_job(finding: Finding) -> bool:
    return finding.get("blame") == "job" or (finding["status"] == "unknown" and is_load_check(finding))


def is_load_check(finding: Finding) -> bool:
    return matches(finding["check"], LOAD_CHECKS)
