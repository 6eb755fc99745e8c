"""Read the hosts of a report.json from any release, and fill in the keys that older ones lack."""

from collections.abc import Mapping
from typing import Any

from ...module_utils._base.findings import Finding, matches
from ...module_utils._runner.report import has_wrong_torch, on_wrong_torch

# A report of 0.1.0 has no blame. These checks can also fail through the setup, or through another node.
NOT_SURELY_THE_NODE = (
    "host.reachable", "host.setup", "gpu.idle", "gpu.visibility", "container.*", "net.interface", "cluster.*",
    "fabric.*", "fleet.clock", "fleet.regression", "rdma.gid", "torch.build", "collective.correct",
)  # fmt: skip


def hosts(report: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    found = {}
    for name, host in report["hosts"].items():
        findings = [{"blame": _blame(finding), **finding} for finding in host["findings"]]
        findings = list(map(on_wrong_torch, findings)) if has_wrong_torch(findings) else findings
        found[name] = {"level": report["level"], **host, "findings": findings}
    return found


def _blame(finding: Finding) -> str:
    check, subject = finding["check"], finding["subject"] or ""
    if check in ("rdma.memlock", "gpu.access"):  # else it is about one login or user
        return "node" if subject in ("slurmd", "") else "setup"
    return "setup" if subject == "fabric" or "<->" in subject or matches(check, NOT_SURELY_THE_NODE) else "node"
