"""Findings from pasted text: a kernel log, a vendor tool's listing, a benchmark's table, a job's errors, or several."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...module_utils._base.errors import InputError, WrongKindError
from ...module_utils._base.findings import Finding, Fix, by_hand, fail, judged, ok, unknown, warn
from ...module_utils._measure.rccl.checks import judge_table
from ...module_utils._node.probe.redact import without_secrets
from ...module_utils._parse import amd_smi, kernel_log, perftest, rccl_tests, rocm_smi, rocminfo, training_log
from ...module_utils._parse.devices import Device, physical_gpus
from ...module_utils._parse.text import MAX_BYTES, clean_lines
from ...module_utils._parse.wrapped import unwrap
from ...module_utils._workloads.training import progress
from . import listings, qos, vendor, where
from .job_findings import ANY_CLUSTER, Cluster, job_findings, without_error
from .job_log import JobLog

_TOOLS = {"amd-smi": amd_smi.read_devices, "rocm-smi": rocm_smi.read_devices, "rocminfo": rocminfo.read_devices}
# Every part of a tool's table contains one of these. Only such blocks of a long log are kept for the tools' parsers.
_TABLE_MARKS = (
    *("GPU-Name", "GPU: ", "GPU[", "GPU%", "GFX%", "GFX_UTIL", "GFX RAS", "LINK ", '"gpu":', '"card0"'),
    *("Marketing Name", "busbw", "nThread", "#bytes", "[RESULT]", "RVS", "TransferBench"),
    *qos.MARKS,
)


def diagnose_blocks(blocks: Iterable[str], expect: Mapping[str, Any], cluster: Cluster = ANY_CLUSTER) -> dict[str, Any]:
    """The ``kinds`` of output in the text, the ``findings`` that they support, and the ``gpus`` that they list."""
    kernel, job, steps, tables = kernel_log.Scanner(), JobLog(), training_log.Reader(), _Tables()
    for block in blocks:
        tables.feed(block)
        steps.feed(block)
        joined = unwrap(block)
        kernel.feed(joined)
        job.feed(joined)
    text = tables.text()
    listed, unreadable = _listings(text)
    found = {
        "kernel log": list(_kernel_log(kernel.events(), text)),
        "rccl-tests": list(_rccl_tests(text, expect)),
        "perftest": list(_perftest(text)),
        "RVS": vendor.rvs_findings(text, expect),
        "TransferBench": vendor.transferbench_findings(text, expect),
        **qos.findings(text, expect),
        "training log": list(_training(steps.result())),
    }
    findings = listings.judge(listed, expect) if listed else []
    findings += [{**unknown(None, reason), "check": "gpu.count"} for reason in unreadable.values()]
    findings += [finding for more in found.values() for finding in more]
    found["job output"] = list(job_findings(job, findings, cluster))
    if found["job output"]:
        findings = [each for each in findings if (each["check"], each["status"]) != ("kernel.log", "pass")]
    elif not findings:
        return {"kinds": ["job output"] * bool(job.progress), "findings": [without_error(job)], "gpus": []}
    kinds = [*listed, *unreadable, *(kind for kind, own in found.items() if own)]
    gpus = max(map(physical_gpus, listed.values()), key=_detail, default=[])
    return {"kinds": kinds, "findings": findings + found["job output"], "gpus": gpus}


class _Tables:
    """Keeps the start of a text, and the blocks that may hold a tool's table."""

    def __init__(self) -> None:
        self._kept: list[str] = []
        self._size, self._is_open = 0, True

    def feed(self, block: str) -> None:
        if not self._kept and len(re.findall("[\x01-\x06\x0e-\x1a]", block[:1000])) * 20 > len(block[:1000]):
            raise WrongKindError("This is not text. Pass a log, a tool's output or a support bundle.")
        has_table = any(mark in block for mark in _TABLE_MARKS)
        if (has_table or self._is_open) and self._size + len(block) < MAX_BYTES:
            self._kept.append(block)
            self._size += len(block) + 1
        self._is_open = has_table

    def text(self) -> str:
        if not any(block.strip() for block in self._kept):
            raise WrongKindError("The text is empty. Pass a log, a tool's output or a support bundle.")
        return "\n".join(self._kept)


def _listings(text: str) -> tuple[dict[str, list[Device]], dict[str, str]]:
    """Each tool's devices, or why they cannot be read: a damaged listing must not hide the rest of the paste."""
    listed, unreadable = {}, {}
    for tool, read_devices in _TOOLS.items():
        try:
            devices = read_devices(text)
        except InputError as error:
            unreadable[tool] = str(error)
            continue
        if devices or (devices == [] and tool == "rocminfo"):  # only rocminfo can say that it found no GPU
            listed[tool] = devices
    return listed, unreadable


def _detail(gpus: list[dict[str, Any]]) -> tuple[int, int]:
    return len(gpus), sum(value is not None for gpu in gpus for value in gpu.values())


def _kernel_log(events: list[kernel_log.Event], text: str) -> Iterator[Finding]:
    """The findings of a kernel log. A program's error is reported once, however many GPUs it ran on."""
    alike: dict[object, list[kernel_log.Event]] = {}
    for number, event in enumerate(events):
        alike.setdefault(event["summary"] if event["blame"] == "job" else number, []).append(event)
    for first, *others in alike.values():
        count = sum(event["count"] for event in (first, *others))
        summary = first["summary"] + (f" {count:,} lines report it." if count > 1 else "")
        quote = without_secrets(first["line"])
        finding = judged(first["severity"], None if others else first["bdf"], summary, Fix.of(first), quote)
        yield {**finding, "check": "kernel.log", "where": where.of_line(first["line"])}
    if not events and kernel_log.is_kernel_log(text):
        yield {**ok(None, "These lines of the kernel's log show no known error."), "check": "kernel.log"}


def _rccl_tests(text: str, expect: Mapping[str, Any]) -> Iterator[Finding]:
    if "Pid" in text and _ran_alone(text):
        summary = "Several processes each ran alone as rank 0, so nothing crossed the network."
        fix = by_hand("setup", "Build rccl-tests with MPI=1 (rccl_tests_mpi), against the MPI whose mpirun starts it.")
        yield {**fail(None, summary, fix=fix), "check": "rccl.correct"}
    else:
        yield from (finding for table in rccl_tests.parse_runs(text) for finding in judge_table(table, expect))


def _ran_alone(text: str) -> bool:
    """Whether two processes call themselves rank 0, with no row of results between them."""
    first = None
    for line in clean_lines(text):
        if rank := re.match(r"# Rank 0 (?:Group \d+ )?(Pid \d+ on \S+)", line):
            if first not in (None, rank[1]):
                return True
            first = rank[1]
        elif not line.startswith("#") or "Rank" in line:
            first = None
    return False


def _perftest(text: str) -> Iterator[Finding]:
    rows = perftest.read_rows(text) if "#bytes" in text else None
    if rows is None:
        return
    if rows:
        best = max(rows, key=lambda row: row["average_gbit_s"])
        summary = (
            f"perftest reaches {best['average_gbit_s']:.4g} Gb/s, with messages of {best['size_bytes']:,} bytes. "
            "The text does not give the port's rate, so that cannot be judged."
        )
        fix = by_hand(
            "setup",
            "Compare it with the rate that ibstat shows. A healthy 400 Gb/s port reaches 390 one way, and 770 both.",
        )
        finding = {**unknown(None, summary, fix=fix), "observed": best["average_gbit_s"]}
    else:
        finding = unknown(
            None, "perftest's table has no row.", fix=by_hand("setup", "Run it again, and keep both ends' output.")
        )
    yield {**finding, "check": "rdma.bandwidth"}


def _training(steps: Mapping[str, Any]) -> Iterator[Finding]:
    figures = progress.figures(steps)
    if figures and figures["nan_count"]:
        report = fail if figures["ends_in_nan"] else warn
        fix = by_hand(
            "job", "Validate the nodes. If they are fit, lower the learning rate, or try BF16 in place of FP8."
        )
        yield {
            **report(None, f"The loss is NaN or infinite at step {figures['nan_steps'][0]:,}.", fix=fix),
            "check": "job.loss",
        }
    elif figures and figures["curve"]:
        first, last = figures["first_loss"], figures["last_loss"]
        yield {**ok(None, f"The loss goes from {first:.4g} to {last:.4g}, with no NaN."), "check": "job.loss"}
