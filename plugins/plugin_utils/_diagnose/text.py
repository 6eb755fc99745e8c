"""Findings from pasted text: a kernel log, a vendor tool's listing, a benchmark's table, a job's errors, or several."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._base.errors import InputError, WrongKindError
from ...module_utils._base.findings import Finding, Fix, by_hand, fail, judged, ok, unknown, warn
from ...module_utils._measure.rccl.checks import judge_table
from ...module_utils._parse import amd_smi, kernel_log, perftest, rccl_tests, rocm_smi, rocminfo, training_log
from ...module_utils._parse.devices import Device, physical_gpus
from ...module_utils._parse.text import clean_lines, decode
from ...module_utils._workloads.training import progress
from . import listings, vendor
from .explain import job_errors

_TOOLS = {"amd-smi": amd_smi.read_devices, "rocm-smi": rocm_smi.read_devices, "rocminfo": rocminfo.read_devices}
_NAMED_BY = {"wrong_sums": "rccl.correct", "rccl": "rccl.correct", "rvs_failed": "accept.rvs"}
_QUOTED = 300  # characters of a line in a summary


def diagnose_text(data: bytes | str, expect: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The ``kinds`` of output in the text, the ``findings`` that they support, and the ``gpus`` that they list."""
    text, expect = decode(data), expect or {}
    listed, unreadable = _listings(text)
    found = {
        "kernel log": list(_kernel_log(text)),
        "rccl-tests": list(_rccl_tests(text, expect)),
        "perftest": list(_perftest(text)),
        "RVS": vendor.rvs_findings(text, expect),
        "TransferBench": vendor.transferbench_findings(text, expect),
        "training log": list(_training(text)),
    }
    found["job output"] = list(_job(text, said=found["kernel log"] + found["rccl-tests"] + found["RVS"]))
    kinds = [*listed, *unreadable, *(kind for kind, findings in found.items() if findings)]
    if not kinds:
        first = next(clean_lines(text), None)
        raise WrongKindError(
            (f"Nothing in the text is known; it begins {first[:80]!r}. " if first else "The text is empty. ")
            + "Pass the output of dmesg, amd-smi, rocm-smi, rocminfo, rccl-tests, perftest, RVS or TransferBench, "
            "or a job's log."
        )
    findings = listings.suite.run(listings.Listings(listed, expect)) if listed else []
    findings += [{**unknown(None, reason), "check": "gpu.count"} for reason in unreadable.values()]
    findings += [finding for more in found.values() for finding in more]
    if "Traceback (most recent call last)" in text and not found["job output"]:
        findings.append({**unknown(None, "The text has a Python traceback of no known cause."), "check": "job.error"})
    gpus = max(map(physical_gpus, listed.values()), key=_detail, default=[])
    return {"kinds": kinds, "findings": findings, "gpus": gpus}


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


def _kernel_log(text: str) -> Iterator[Finding]:
    events = kernel_log.scan(text)
    for event in events:
        summary = event["summary"] + (f" {event['count']:,} lines say so." if event["count"] > 1 else "")
        yield {**judged(event["severity"], event["bdf"], summary, Fix.of(event), event["line"]), "check": "kernel.log"}
    if not events and kernel_log.is_kernel_log(text):
        yield {**ok(None, "These lines of the kernel's log show no known fault."), "check": "kernel.log"}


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
            "The text does not give the port's rate to judge that by."
        )
        fix = by_hand(
            "setup",
            "Compare it with the rate that ibstat shows. A sound 400 Gb/s port reaches 390 one way, and 770 both.",
        )
        finding = {**unknown(None, summary, fix=fix), "observed": best["average_gbit_s"]}
    else:
        finding = unknown(
            None, "perftest's table has no row.", fix=by_hand("setup", "Run it again, and keep both ends' output.")
        )
    yield {**finding, "check": "rdma.bandwidth"}


def _training(text: str) -> Iterator[Finding]:
    figures = progress.figures(training_log.read_steps(text))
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


def _job(text: str, said: list[Finding]) -> Iterator[Finding]:
    """The known errors, less those that the findings of the kernel's log, rccl-tests or RVS have named."""
    lines = {finding["observed"] for finding in said if finding["check"] == "kernel.log"}
    failed = {finding["check"] for finding in said if finding["status"] == "fail"}
    for error in job_errors(text):
        if error["line"] not in lines and _NAMED_BY.get(error["id"]) not in failed:
            report = fail if error["severity"] == "fail" else warn
            finding = report(None, error["cause"], fix=Fix.of(error), observed=error["line"][:_QUOTED])
            yield {**finding, "check": "job.error"}
