"""The guide's steps for one node, each judged by what the gate and the detached run found."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ....module_utils._base.findings import Finding, matches
from ....module_utils._base.hostlist import fold_hosts
from ....module_utils._base.words import listed
from ....module_utils._catalog import acceptance, gpus
from ....module_utils._catalog.acceptance import GUIDE, TIB
from ....module_utils._measure.vendor import steps as vendor
from ....module_utils._node import verdict
from ....module_utils._node.checks.host import RESERVED_SHARE
from ....module_utils._runner.request import FABRIC
from ....module_utils._runner.result import system, usable_gpus
from ..._ledger.faults import HISTORY
from ..._settings.check_ids import ALL
from . import row as rules
from .plan import model_of
from .row import BY_HAND, FAIL, NOT_RUN, OURS, PASS, Row

HEALTH = f"{GUIDE}/common/health-checks.md"
RDMA, NETWORK = f"{GUIDE}/network/rdma-benchmarking.md", f"{GUIDE}/network/validation.md"
# id: title, criterion, the checks that must have run, and those that count too
READINGS = {
    "system": (
        "System, driver and ROCm",
        "Supported versions.",
        ("os.support", "driver.loaded", "rocm.version"),
        ("driver.*",),
    ),
    "boot": (
        "Boot line and tuning",
        "AMD's kernel parameters and settings, on bare metal.",
        ("kernel.cmdline",),
        ("host.tuning",),
    ),
    "errors": ("Kernel log and error counters", "No error.", ("kernel.log", "gpu.ras"), ("host.history",)),
    "memory": ("Host memory", "The guide's size, less 5% that firmware and kernel keep.", ("host.memory",), ()),
    "gpus": ("GPUs present", "All of the model's GPUs.", ("gpu.count",), ()),
    "links": (
        "PCIe and XGMI links",
        "Full speed and width, and no fatal error.",
        ("pcie.link", "pcie.errors"),
        ("xgmi.links",),
    ),
    "idle": ("Temperatures and power", "Within the GPUs' own limits.", ("gpu.thermal",), ("gpu.power",)),
}
MANUAL = {
    "bios": ("BIOS settings", "As the guide and the server's maker list them.", f"{GUIDE}/common/bios-settings.md"),
    "firmware": ("Firmware", "The maker's current bundle.", f"{GUIDE}/common/firmware-updates.md"),
    "workload": ("A training job on this node", "It runs for 1 to 24 hours. The playbook train can run one.", NETWORK),
    "switches": ("Switch settings", "As the guide lists them.", f"{GUIDE}/network/configuration.md"),
    "soak": ("Collectives across the cluster", "They run for 10 hours.", NETWORK),
    "training": ("A training job across the cluster", "It runs for up to 24 hours.", NETWORK),
}
OTHER_IDS = (
    "other",
    "standard",
    "burn_in",
    "rccl",
    "rocblas",
    "babelstream",
    "gpu_to_adapter",
    "rails",
    "rccl_across",
    "pairs",
)
SPEEDS = {"compute.speed": ("BF16 product", "TFLOP/s"), "memory.bandwidth": ("copy in memory", "GB/s")}
KERNELS = ("compute.exact", "memory.pattern")


def ids() -> set[str]:
    return {
        *READINGS,
        *MANUAL,
        *OTHER_IDS,
        *(step.id for model in gpus.MODELS for step in vendor.for_model(model.name)),
    }


class Node(NamedTuple):
    host: Mapping[str, Any]  # its entry in the gate's report
    results: Mapping[str, Mapping[str, Any]]  # of the steps that have ended
    planned: list[str]
    why_not: str  # why its run has not ended, if it has not
    in_cluster: bool
    absent: Sequence[str] = ()  # the inventory's GPU nodes that this run leaves out
    is_short: bool = False
    strict: bool = False

    def findings(self, *patterns: str) -> list[Finding]:
        """Of the open faults that the ledger recalls, only the events count among the errors."""
        found = (finding for finding in self.host["findings"] if matches(finding["check"], patterns))
        return [f for f in found if f["check"] != HISTORY or f.get("fault", {}).get("kind", "event") == "event"]

    def skipped(self, *patterns: str) -> list[str]:
        return [check for check in ALL if matches(check, patterns) and matches(check, self.host["skipped"])]

    def complete(self, row: Row, *step_ids: str) -> Row:
        results = {step_id: self.results[step_id] for step_id in step_ids if step_id in self.results}
        for step_id, result in results.items():
            untested = [bdf for bdf in usable_gpus(self.host["facts"]) if bdf not in result["parts"]]
            if untested and result["verdict"] in ("pass", "warn"):
                rules.worsen(row, NOT_RUN, f"It did not run on {listed(untested, 8)}.")
            if step_id == FABRIC and self.absent:
                rules.worsen(row, NOT_RUN, f"It did not run with {fold_hosts(self.absent)}, which this run leaves out.")
        return rules.with_results(row, results, system(self.host["facts"]) if self.host["facts"] else None)


def of(node: Node, read_at: str) -> list[Row]:
    model = model_of(node.host["facts"]) or ""
    guide = acceptance.GUIDES.get(model)
    rows = [*_readings(node, model, read_at), *_own_loads(node), _rccl(node, model), *_vendor(node, model)]
    if guide:
        rows += _not_built(node, model, guide)
    else:
        rules.worsen(rows[0], NOT_RUN, f"AMD's guide has no page for {model or 'this node'}.")
    rows += _cluster(node, model) if node.in_cluster else []
    manual = [
        "bios",
        "firmware",
        *["workload"] * bool(guide and guide.workload),
        *["switches", "soak", "training"] * node.in_cluster,
    ]
    rows += [rules.new(row_id, *MANUAL[row_id], BY_HAND) for row_id in manual]
    return [*rows, _other(node, rows)]


def _readings(node: Node, model: str, read_at: str) -> Iterator[Row]:
    facts, guide = node.host["facts"], acceptance.GUIDES.get(model)
    for row_id, (title, criterion, needs, more) in READINGS.items():
        row, findings = rules.new(row_id, title, criterion, HEALTH, ours=True), node.findings(*needs, *more)
        rules.by_findings(row, findings, needs, "" if facts else "The node was not read.")
        if skipped := node.skipped(*needs, *more):
            rules.worsen(row, NOT_RUN, f"validate_skip leaves out {listed(skipped)}.")
        if row["status"] == PASS:
            row["notes"] = [
                f"{check}: {summary}" for check, summary in {f["check"]: f["summary"] for f in findings}.items()
            ]
        row["command"], row["started"], row["ended"] = f"node_check: {', '.join([*needs, *more])}", read_at, read_at
        if row_id == "boot" and any(f["check"] == "kernel.cmdline" and f["status"] == "warn" for f in findings):
            rules.worsen(row, FAIL)  # a job can run without them, but the guide fails it
        elif guide and row_id == "memory" and facts["host"]["memory_bytes"]:
            size, least = (
                round(each / TIB, 3)
                for each in (facts["host"]["memory_bytes"], guide.memory_bytes * (1 - RESERVED_SHARE))
            )
            _hold_to(row, rules.figure("memory", None, size, least, "TiB", acceptance.page(model)), FAIL)
        elif guide and row_id == "gpus":
            count = sum(bool(gpu["partitions"]) for gpu in facts["gpus"])
            _hold_to(row, rules.figure("usable", None, count, guide.gpus, "GPUs", acceptance.page(model)), FAIL)
        yield row


def _hold_to(row: Row, figure: rules.Figure, below: str) -> None:
    row["figures"].append(figure)
    rules.worsen(row, below if figure["passed"] is False else PASS)


def _speeds(findings: list[Finding], *checks: str) -> list[rules.Figure]:
    return [
        rules.figure(
            f"{SPEEDS[f['check']][0]} (ours)", f["subject"], f["observed"], f["expected"], SPEEDS[f["check"]][1], OURS
        )
        for f in findings
        if f["check"] in checks and isinstance(f["observed"], (int, float))
    ]


def _own_loads(node: Node) -> Iterator[Row]:
    parts = [step_id for step_id in node.planned if step_id.startswith("burn_in_")]
    for row_id, title, step_ids in (("standard", "Kernels", ["standard"]), ("burn_in", "Burn-in", parts)):
        row = rules.new(row_id, title, "Every product and memory pattern is exact.", OURS, ours=True)
        results = [node.results[step_id] for step_id in step_ids if step_id in node.results]
        findings = [finding for result in results for finding in result["findings"]]
        rules.by_findings(row, findings, KERNELS, node.why_not)
        if len(results) < len(step_ids):
            rules.worsen(row, NOT_RUN, node.why_not or "Some of its parts did not run.")
        if results:
            seconds = sum(result["arguments"].get("duration", 0) for result in results if result["findings"])
            row["command"] = f"gpu_verify level={row_id}" + (f" duration={seconds}" if seconds else "")
            row["figures"] = _speeds(results[-1]["findings"], *SPEEDS)
        yield node.complete(row, *step_ids)


def _bandwidths(findings: list[Finding], source: str) -> list[rules.Figure]:
    judged = (f for f in findings if f["check"] == "rccl.bandwidth" and f["observed"] is not None)
    return [
        rules.figure("bus bandwidth at 8 GiB", f["subject"], f["observed"], f["expected"], "GB/s", source)
        for f in judged
    ]


def _rccl(node: Node, model: str) -> Row:
    source, result, known = (
        acceptance.page(model) if model in acceptance.GUIDES else OURS,
        node.results.get("rccl", {}),
        gpus.by_name(model),
    )
    floor = known and known.all_reduce_gb_s
    row = rules.new("rccl", "rccl-tests on one node", "No wrong value, and the model's bus bandwidth.", source)
    rules.by_findings(row, result.get("findings", []), ("rccl.correct", "rccl.bandwidth"), node.why_not)
    row["command"] = result.get("command") and shlex.join(result["command"])
    for figure in _bandwidths(result.get("findings", []), "rocm_expect.all_reduce_gb_s"):
        row["figures"].append({**figure, "source": source} if figure["threshold"] == floor else figure)
        if floor and figure["value"] < floor:
            rules.worsen(row, BY_HAND, f"That is under the guide's {floor:g} GB/s.")
    return node.complete(row, "rccl")


def _vendor(node: Node, model: str) -> Iterator[Row]:
    for step in vendor.for_model(model):
        row, result = (
            rules.new(step.id, step.title, step.criterion, step.source, required=step.required),
            node.results.get(step.id),
        )
        if result:
            row["status"], row["notes"] = (
                rules.STATUS_OF[result["verdict"]],
                list(filter(None, [result.get("summary")])),
            )
            row["command"], row["version"], row["figures"] = (
                result.get("command"),
                result.get("version"),
                result.get("figures", []),
            )
            rules.complain(
                row, (finding for finding in result["findings"] if result["verdict"] != "unknown" or not row["notes"])
            )
        else:
            row["left_out"] = node.is_short and not step.short
            row["required"] = step.required and not row["left_out"]
            left_out = "The short profile leaves it out." if row["left_out"] else "accept_skip leaves it out."
            row["notes"] = [node.why_not if step.id in node.planned else left_out]
        rules.complain(
            row,
            (f for f in node.host["findings"] if f["check"] == HISTORY and f.get("fault", {}).get("test") == step.id),
        )
        yield node.complete(row, step.id)


def _not_built(node: Node, model: str, guide: acceptance.Guide) -> Iterator[Row]:
    findings, note = (
        node.results.get("standard", {}).get("findings", []),
        "It is not built here. The figures beside it are ours, from another method.",
    )
    copy = guide.babel_copy_mb_s
    for row_id, title, criterion, check in (
        ("rocblas", "rocblas-bench", guide.rocblas and "The guide's floors for each type.", "compute.speed"),
        (
            "babelstream",
            "BabelStream",
            copy and f"Copy reaches {copy:,} MB/s; the guide has the rest.",
            "memory.bandwidth",
        ),
    ):
        if criterion:
            row = rules.new(row_id, title, criterion, acceptance.page(model))
            row["notes"], row["figures"] = [note], _speeds(findings, check)
            yield row


def _rates(node: Node, row: Row, check: str, share: float, ways: int) -> Row:
    """Our run is shorter than the guide's sweep, so a figure under its threshold is for a person to weigh."""
    findings, ports = (
        node.findings(check),
        [port for port in node.host["facts"].get("rdma_ports", ()) if port["fabric"]],
    )
    rules.by_findings(row, findings, [check], node.why_not)
    least = share * max((port["rate_gbit_s"] or 0 for port in ports), default=0)
    for finding in (each for each in findings if each["observed"] is not None):
        _hold_to(
            row,
            rules.figure("both directions", finding["subject"], ways * finding["observed"], least, "Gb/s", RDMA),
            BY_HAND,
        )
    return row


def _cluster(node: Node, model: str) -> Iterator[Row]:
    row = rules.new("gpu_to_adapter", "RDMA from each GPU to its adapter", "390 Gb/s on a port of 400.", RDMA)
    row["command"] = "ib_write_bw -b --use_rocm"
    yield node.complete(_rates(node, row, "rdma.gpu_direct", acceptance.GPU_TO_ADAPTER, 1), "rdma")
    row = rules.new("rails", "RDMA through the switch, from host memory", "770 Gb/s on a port of 400.", RDMA)
    row["command"] = "ib_write_bw -b"
    yield node.complete(_rates(node, row, "rdma.bandwidth", acceptance.THROUGH_SWITCH, 2), "fabric")
    across = node.results.get("fabric", {}).get("findings", [])
    why = "" if across else node.why_not or "The node did not take part: it is unfit, or has no fit peer."
    row = rules.new("rccl_across", "rccl-tests across nodes", "No wrong value, and the bus bandwidth.", NETWORK)
    rules.by_findings(row, [f for f in across if matches(f["check"], ["rccl.*"])], ["rccl.correct"], why)
    row["command"], row["figures"] = "mpirun all_reduce_perf", _bandwidths(across, acceptance.page(model))
    yield node.complete(row, "fabric")
    row = rules.new("pairs", "All-reduces between nodes", "Exact, and as fast as between the others.", OURS, ours=True)
    rules.by_findings(row, [f for f in across if not matches(f["check"], ["rccl.*", "rdma.*"])], ["fabric.node"], why)
    row["command"] = "collective_bench"
    yield node.complete(row, "fabric")


def _other(node: Node, rows: list[Row]) -> Row:
    """Whatever makes the node unfit, or was skipped, and has no row of its own."""
    row = rules.new("other", "The gate's other checks", "Nothing makes the node unfit.", OURS, PASS, ours=True)
    shown = [complaint for each in rows for complaint in each["complaints"]]
    sick = verdict.unfit_findings(node.host["findings"], node.strict, verdict.is_busy(node.host["facts"]))
    rules.complain(row, (finding for finding in sick if [finding["check"], finding["subject"]] not in shown))
    read = node.skipped(*(check for _title, _criterion, needs, more in READINGS.values() for check in (*needs, *more)))
    if skipped := [check for check in node.skipped("*") if check not in read]:
        rules.worsen(row, NOT_RUN, f"validate_skip leaves out {listed(skipped)}.")
    return row
