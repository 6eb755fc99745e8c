"""Primus's post-install checklist. Its first row, ROCm, is that of node_check."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from statistics import median
from typing import TYPE_CHECKING

from ..._base.findings import (
    Finding,
    Suite,
    by_hand,
    by_role,
    fail,
    ok,
    unknown,
    warn,
)
from ..._base.words import several
from ..._parse.text import clean_lines

if TYPE_CHECKING:
    from ..._base.process import Result
    from .checklist import Outputs

suite: Suite[Outputs] = Suite()
SLOW_SHARE = 0.85
_NO_CAUSE = r"ChildFailedError|LOG_LEVEL=ERROR"
VALIDATE = by_hand(
    "setup", "Run the validate playbook on this node, to see whether the hardware or Primus is at fault."
)


def _why(result: Result) -> str:
    if result.timed_out:
        return "it did not end in time (primus_check_timeout)."
    lines = list(clean_lines(f"{result.stdout}\n{result.stderr}"))
    errors = [line for line in lines if re.search(r"(?i)error|\bfail", line) and not re.search(_NO_CAUSE, line)]
    exceptions = [line for line in errors if re.match(r"[\w.]+Error: ", line)]
    return (exceptions or errors or lines[-1:] or [f"it exited with {result.rc}."])[0][:300]


def _not_run(ran: Outputs, what: str) -> Finding:
    why = ran.obstacle or "It needs PyTorch, and this is the image for JAX."
    return unknown(None, f"{what} was not run. {why}")


@suite.check("primus.container")
def opens_the_gpus(ran: Outputs) -> Iterator[Finding]:
    """A container of the image starts, and can open `/dev/kfd` and the render nodes."""
    if ran.container is None:
        if ran.obstacle and ran.needs_image:
            yield fail(None, ran.obstacle, fix=by_role("setup", "container_engine"))
    elif ran.container.rc == 0:
        yield ok(None, f"A container of {ran.image} opens the GPUs.")
    else:
        summary = f"A container of {ran.image} cannot open the GPUs: {_why(ran.container)}"
        yield fail(None, summary, fix=by_role("setup", "gpu_access"))


def rates(output: str) -> dict[int, float]:
    """TFLOP/s by rank, from the benchmark's table."""
    head: list[str] = []
    found = {}
    for line in clean_lines(output):
        cells = [cell.strip() for cell in line.split("|")]
        row = dict(zip(head, cells)) if len(cells) == len(head) else {}
        if "rank" in cells and "tflops" in cells:
            head = cells
        elif row and row["rank"].isdecimal() and re.fullmatch(r"\d+(\.\d+)?|nan|inf", row["tflops"]):
            found[int(row["rank"])] = float(row["tflops"])
    return found


@suite.check("primus.gemm")
def multiplies(ran: Outputs) -> Iterator[Finding]:
    """Primus's GEMM benchmark gives a rate for every GPU. One below 85% of the node's median is a warning."""
    if ran.gemm is None:
        yield _not_run(ran, "The GEMM benchmark")
        return
    found = {rank: rate for rank, rate in rates(ran.gemm.stdout).items() if 0 < rate < math.inf}
    if ran.gemm.rc != 0:
        yield fail(None, f"The GEMM benchmark failed: {_why(ran.gemm)}", fix=VALIDATE)
    elif len(found) < ran.ranks:
        summary = f"The GEMM benchmark ended, with a rate for {len(found)} of {several(ran.ranks, 'GPU')}."
        yield unknown(None, summary, fix=VALIDATE, expected=ran.ranks)
    else:
        usual, slowest = median(found.values()), min(found, key=found.__getitem__)
        if found[slowest] < SLOW_SHARE * usual:
            summary = f"Rank {slowest} reaches {found[slowest]:,.0f} TFLOP/s, and the node's median is {usual:,.0f}."
            yield warn(None, summary, fix=VALIDATE, observed=found[slowest], expected=usual)
        else:
            yield ok(
                None, f"{usual:,.0f} TFLOP/s at 4096³, the median of {several(len(found), 'GPU')}.", observed=usual
            )


@suite.check("primus.preflight")
def preflight_passes(ran: Outputs) -> Iterator[Finding]:
    """Primus's preflight on this one node exits with 0."""
    if ran.preflight is None:
        yield _not_run(ran, "The preflight")
    elif ran.preflight.rc == 0:
        left_out = "" if ran.timed else " Its timed tests need 8 GPUs, and were left out."
        yield ok(None, f"The preflight ended without an error.{left_out} Its report is in {ran.report}.")
    else:
        yield fail(None, f"The preflight failed: {_why(ran.preflight)}", fix=VALIDATE.after(f"Read {ran.report}."))
