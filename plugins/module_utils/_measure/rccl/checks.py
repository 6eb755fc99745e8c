"""Judge a run of rccl-tests: one of ours, or a table that someone pasted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..._base.findings import Finding, Fix, Suite, by_hand, fail, ok, unknown
from ..._catalog import gpus
from ..._parse.rccl_tests import PLACEMENTS, bus_factor

FLOOR_BYTES = 8 << 30
FLOOR_HOLDS_FOR_TWO_NODES = ("MI300X", "MI325X", "MI350X", "MI355X")

QUOTED_WARNINGS = 3

Table = Mapping[str, Any]

# Failures that say nothing about the GPUs or their links: (message, cause, fix).
_NOT_A_MEASUREMENT = (
    (
        r"error while loading shared libraries|symbol lookup error|version `\S+' not found",
        "it lacks a library",
        "Set LD_LIBRARY_PATH in rccl_tests_env, or build it against this ROCm with the role rccl_tests.",
    ),
    (
        r"invalid device function|no kernel image|NoBinaryForGpu",
        "it has no code for this GPU",
        "Build rccl-tests and RCCL for this GPU's gfx target, or use a newer image.",
    ),
    (r"out of memory", "GPU memory is short", "Run it when the GPUs are idle, or lower rccl_tests_max_bytes."),
    (
        r"Test NCCL failure.*HSA_NO_SCRATCH_RECLAIM",
        "RCCL demands a variable with this firmware or runtime",
        "Set HSA_NO_SCRATCH_RECLAIM: 1 in fabric_env, and in rccl_tests_env if it has another value there.",
    ),
    (r"Test NCCL failure.*Build flag \w+ must be set", "this RCCL was not built for this GPU", "Use a newer RCCL."),
    (
        r"Test NCCL failure.*no socket interface found",
        "RCCL has no network interface",
        "Correct NCCL_SOCKET_IFNAME in fabric_env or rccl_tests_env.",
    ),
    (
        r"Test NCCL failure.*(?:creating shared memory segment|failed to extend /dev/shm)",
        "RCCL got no shared memory",
        "Free or enlarge /dev/shm.",
    ),
)


class Run(NamedTuple):
    table: Table | None  # None when the program printed none
    expect: Mapping[str, Any]
    model: gpus.Model | None = None  # where the node's facts name it
    node_gpus: int | None = None
    obstacle: tuple[str, Fix] | None = None  # why nothing ran, and the fix
    ending: str | None = None  # how a run of ours ended, unless it ended well
    last_line: str = ""
    passes_without_p2p: bool | None = None  # None when not tried


suite: Suite[Run] = Suite()


def judge_table(parsed: Table, expect: Mapping[str, Any]) -> list[Finding]:
    return suite.run(Run(parsed, expect))


def is_faulty(run: Run) -> bool:
    """Whether the run went wrong in a way that a run without peer-to-peer transfers may explain."""
    return any(finding["status"] == "fail" for finding in results_are_right(run))


@suite.check("rccl.correct")
def results_are_right(run: Run) -> Iterator[Finding]:
    """rccl-tests runs to its end, and `#wrong` is 0 in every row.

    A crash or a hang fails, and is retried without peer-to-peer transfers to narrow down the cause. A missing program,
    a setup that RCCL refuses, or a cut-off paste is unknown. The finding quotes RCCL's last lines.
    """
    table = run.table or {"rows": [], "errors": [], "warnings": [], "correct": None, "complete": False}
    said = table["errors"][0] if table["errors"] else run.last_line
    if run.obstacle:
        yield unknown(None, run.obstacle[0], fix=run.obstacle[1])
    elif table["correct"] is False:
        yield _fault(run, _wrong_values(table), observed=_wrong_count(table) or None, expected=0)
    elif run.ending or table["errors"]:
        own = [line for line in table["warnings"][-QUOTED_WARNINGS:] if line not in said]
        quote = (f": {said.rstrip('.')}." if said else ".") + (f" RCCL said: {' | '.join(own)}" if own else "")
        # RCCL also gives advice and goes on, so only its last line can be the cause.
        last = " ".join([said, *table["warnings"][-1:]])
        for pattern, cause, advice in _NOT_A_MEASUREMENT:
            if re.search(pattern, last) and not table["rows"]:
                yield unknown(None, f"rccl-tests could not run, because {cause}{quote}", fix=by_hand("setup", advice))
                return
        yield _fault(run, f"rccl-tests {run.ending or 'failed'} {_how_far(table)}{quote}")
    elif not table["complete"]:
        summary = f"The table is incomplete: it stops {_how_far(table)}. The run hung or died, or the text is cut off."
        fix = by_hand("setup", "Run it again with NCCL_DEBUG=WARN, and keep all of its output.")
        yield unknown(None, summary, fix=fix)
    elif table["correct"] is None:
        yield unknown(None, "The run checked no result.", fix=by_hand("setup", "Run it again with -c 1."))
    else:
        yield ok(None, f"No wrong value in {len(table['rows'])} sizes.", observed=0, expected=0)


@suite.check("rccl.bandwidth")
def bandwidth_meets_the_floor(run: Run) -> Iterator[Finding]:
    """The in-place bus bandwidth of an 8 GiB all-reduce reaches `rocm_expect.all_reduce_gb_s`, or else the model's
    floor.

    The model's floor applies only to a full set of whole GPUs. Other runs are measured, but not judged.
    """
    table = run.table
    floor = _floor(run, table) if table and table["collective"] == "all_reduce" else None
    if not table or floor is None:
        return
    stated = "all_reduce_gb_s" in run.expect
    size = FLOOR_BYTES
    if stated and table["memory_limit_bytes"] and table["rows"]:
        size = min(size, max(row["size_bytes"] for row in table["rows"]))  # these GPUs cannot hold 8 GiB
    observed = busbw_at(table, size)
    if not table["complete"] or table["correct"] is False:
        yield unknown(None, "The run was incomplete or wrong, so its bandwidth proves nothing.", expected=floor)
    elif observed is None:
        if stated:
            summary = "The floor holds for an in-place all-reduce of 8 GiB, and the run has none."
            yield unknown(None, summary, fix=by_hand("setup", "Run it with -b 8 -e 8G -f 2."), expected=floor)
    else:
        summary = f"An all-reduce of {_bytes(size)} reaches {observed:g} GB/s, and the floor is {floor:g}."
        fix = by_hand(
            "node",
            "Look for a slow link or a busy GPU (xgmi.links, pcie.link, gpu.idle), and for stray NCCL_* variables.",
        )
        if observed < floor:
            yield fail(None, summary, fix=fix, observed=observed, expected=floor)
        else:
            yield ok(None, summary, observed=observed, expected=floor)


def busbw_at(table: Table, size: int) -> float | None:
    """The in-place bus bandwidth at this size: for floats where they were run, and the worst of several cycles."""
    rows = [row for row in table["rows"] if row["size_bytes"] == size and row["in_place"]]
    rates = [row["in_place"]["busbw"] for row in [row for row in rows if row["type"] == "float"] or rows]
    return min((rate for rate in rates if rate is not None), default=None)


def _floor(run: Run, table: Table) -> float | None:
    hosts = _gpus_per_host(table)
    ranks = table["ranks"] if hosts else _ranks_from_rates(table)
    if ranks == 1:
        return None  # nothing crosses a link, and the program prints 0
    if "all_reduce_gb_s" in run.expect:
        subset = ranks is not None and ranks < (run.node_gpus or run.expect.get("gpus", 0))
        return None if subset else float(run.expect["all_reduce_gb_s"]) or None
    model = run.model or _named_model(table) or gpus.by_name(run.expect.get("model"))
    if not model or not model.full_set or _shares_a_gpu(table):
        return None
    nodes = (1, 2) if model.name in FLOOR_HOLDS_FOR_TWO_NODES else (1,)
    full = set(hosts) <= {model.full_set} and ranks in [model.full_set * count for count in nodes]
    return model.all_reduce_gb_s if full else None


def _gpus_per_host(table: Table) -> list[int]:
    return list(Counter(device["host"] for device in table["devices"]).values())


def _ranks_from_rates(table: Table) -> int | None:
    factor = bus_factor(table["rows"])
    return table["ranks"] if factor is None or factor >= 2 else round(2 / (2 - factor))


def _shares_a_gpu(table: Table) -> bool:
    """Whether two ranks are partitions of one GPU, by their bus addresses.

    Old releases print no domain, and are ignored.
    """
    places = [(device["host"], device["bus"].split(".")[0]) for device in table["devices"] if ":" in device["bus"]]
    return len(set(places)) < len(places)


def _named_model(table: Table) -> gpus.Model | None:
    models = {gpus.by_name(name) for name in {device["name"] for device in table["devices"]}}
    return models.pop() if len(models) == 1 else None


def _fault(run: Run, summary: str, **figures: Any) -> Finding:
    """A failure that names no GPU: rccl-tests adds up the errors of all ranks, and one rank's end stops them all."""
    if run.passes_without_p2p:
        summary += " With NCCL_P2P_DISABLE=1 it passes, so peer-to-peer transfers between the GPUs are at fault."
        fix = by_hand(
            "setup" if run.table and run.table["correct"] is False else "node",
            "Check iommu=pt and ACS (kernel.cmdline, pcie.acs). Until then, set NCCL_P2P_DISABLE=1 for jobs and in "
            "rccl_tests_env, which costs bandwidth.",
        )
    elif run.passes_without_p2p is None:
        fix = by_hand(
            "setup",
            "Run it again with NCCL_DEBUG=WARN; then with NCCL_P2P_DISABLE=1, to see if peer-to-peer is at fault.",
        )
    else:
        summary += " It fails with NCCL_P2P_DISABLE=1 too."
        fix = by_hand("setup", "Suspect RCCL or the driver, unless kernel.log or another check names a GPU.")
    return fail(None, summary, fix=fix, **figures)


def _wrong_in(row: Mapping[str, Any]) -> int:
    return sum(row[placement]["wrong"] or 0 for placement in PLACEMENTS if row[placement])


def _wrong_count(table: Table) -> int:
    return sum(map(_wrong_in, table["rows"]))


def _wrong_values(table: Table) -> str:
    first = next(filter(_wrong_in, table["rows"]), None)
    if first is None:
        return "rccl-tests got wrong values."
    return f"rccl-tests got wrong values: {_wrong_count(table):,} in all, the first at {_bytes(first['size_bytes'])}."


def _how_far(table: Table) -> str:
    return f"after the row for {_bytes(table['rows'][-1]['size_bytes'])}" if table["rows"] else "before the first row"


def _bytes(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
