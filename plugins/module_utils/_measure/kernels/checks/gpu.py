"""Each GPU's arithmetic and memory."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping, Sized
from typing import Any

from ...._base.findings import REPLACE, Finding, Fix, by_hand, fail, ok, reboot, unknown, warn
from ...._base.words import listed
from ...._catalog.gpus import COMPUTE_MODES
from ...._node.checks.gpu_power import throttled
from ..record import Record, burn_in_curve, compute_units, digest, tested_bytes
from .build import MORE_TIME, setup_advice
from .vote import Vote, is_steady

MIN_COVERAGE = 0.9
MIN_SHARE_OF_MEDIAN = 0.75  # fleet.outlier is stricter, but needs other nodes
MIN_SHARE_WHEN_HOT = 0.8
SLOW = by_hand("node", "Check gpu.thermal, the power cap and the clocks. If it stays slow, drain the node.")
FAULTS = {"hung": "hung", "crashed": "crashed", "error": "raised an error"}

_TYPES = {"bfloat16": "BF16", "float16": "FP16", "float32": "FP32"}


def trouble(subject: str | None, who: str, doing: str, outcome: Mapping[str, Any], fix: Fix) -> Finding:
    kind, detail = outcome["trouble"], outcome["detail"].rstrip(".")
    if kind in FAULTS:
        return fail(subject, f"{who} {FAULTS[kind]} in {doing}: {detail}.", fix=fix, observed=kind)
    advice = (
        MORE_TIME
        if kind == "late"
        else by_hand("setup", "If memory is short, free it. Else use a ROCm or PyTorch that supports the GPU.")
    )
    return unknown(subject, f"{who} could not finish {doing}: {detail}.", fix=advice)


def compute_exact(record: Record) -> Iterator[Finding]:
    """Every element of whole-number matrix products is right, in BF16, FP16, FP32 and the GPU's FP8 format.

    The native back end runs them on every compute unit, and names a unit that is wrong. A dense product must also be
    right within rounding, and equal on the node's similar GPUs, where the majority decides. A burn-in keeps checking
    both.
    """
    if common := _wrong_alike(record):
        yield unknown(None, common, fix=setup_advice(record))
        return
    for key in record.devices:
        exact, burns = record.values("exact", key), record.values("burn", key)
        wrong = [fault for value in (*exact, *burns) for fault in value["wrong"]]
        far_rows = sum(value["far_rows"] for value in (*record.values("dense", key), *burns))
        if wrong:
            yield _wrong_product(key, wrong)
        elif far_rows:
            summary = f"A dense BF16 product is wrong, beyond rounding, in {far_rows} of its rows."
            yield fail(key, summary, fix=REPLACE, observed=far_rows, expected=0)
        elif record.is_complete("exact", key) and record.is_complete("dense", key):
            yield from _dense_vote(record, key)
            for why in list(exact[0]["untested"].values())[:1]:
                fix = by_hand("setup", "Use a PyTorch with FP8 for this GPU.")
                yield warn(key, f"FP8 products were not tested: {why}", fix=fix)
            yield _exact_products(record, key)


def _wrong_alike(record: Record) -> str | None:
    """A description of an error that is identical on every GPU, if there is one. Such an error comes from software."""
    exact, dense = (
        [value for key in record.devices for value in record.values(step, key)] for step in ("exact", "dense")
    )
    several = sum(bool(record.values("exact", key)) for key in record.devices) > 1
    if record.is_native:
        alike = all(value["units_wrong_alike"] for value in exact)
    else:
        alike = several and all(value["wrong"] and value["wrong"] == exact[0]["wrong"] for value in exact)
    if exact and alike:
        example = _wrong_product(None, exact[0]["wrong"])["summary"]
        return f"No compute unit or GPU differs from the others, and all are wrong. {example}"
    are_exact = not any(value["wrong"] for value in exact)
    if several and are_exact and dense and dense[0]["far_rows"] and dense[0]["digest"] and _all_equal(dense):
        return f"Every GPU gives the same dense product, and it is wrong in {dense[0]['far_rows']} of its rows."
    return None


def _all_equal(values: list[Mapping[str, Any]]) -> bool:
    return values.count(values[0]) == len(values)


def _exact_products(record: Record, key: str) -> Finding:
    types = ", ".join(_TYPES.get(name, "FP8") for name in record.values("exact", key)[0]["types"])
    tested, units = compute_units(record, key)
    if not record.is_native:
        return ok(key, f"Products are exact in {types}.")
    if not units:
        summary = (
            f"The kernels do not know {record.devices[key][0]['arch']}, so the portable ones ran. Products are exact "
            f"in {types}; the matrix cores were tested only by the dense product, and no compute unit was identified."
        )
        fix = by_hand("setup", "For exact products in BF16 and FP16, set validate_image or validate_python.")
        return warn(key, summary, fix=fix)
    if tested != units:
        summary = f"Only {tested} of the GPU's {units} compute units ran the exact products."
        fix = by_hand("setup", "Unset HSA_CU_MASK, and run again when the GPU is idle.")
        return unknown(key, summary, fix=fix, expected=units)
    return ok(key, f"Products are exact on each of {units} compute units, in {types}.", observed=tested, expected=units)


def _wrong_product(key: str | None, wrong: list[Mapping[str, Any]]) -> Finding:
    first = wrong[0]
    types = ", ".join(dict.fromkeys(_TYPES.get(fault["type"], "FP8") for fault in wrong))
    where = f"row {first['row']} does not add up"
    if "column" in first:
        where = f"element ({first['row']}, {first['column']}) is {first['observed']}, not {first['expected']}"
    units = [f"[{unit}]" for unit in dict.fromkeys(fault.get("unit") for fault in wrong) if unit]
    on = f" on compute {'units' if len(units) > 1 else 'unit'} {listed(units)}" if units else ""
    extent = f"rows in that product: {first['rows']}" if "rows" in first else f"elements there: {first['elements']}"
    summary = f"Matrix products are wrong in {types}{on}: {where}; wrong {extent}."
    return fail(key, summary, fix=REPLACE, observed=first.get("observed"), expected=first.get("expected"))


def same_model(record: Record, key: str) -> list[str]:
    kinds = {each: (devices[0]["name"], devices[0]["arch"], len(devices)) for each, devices in record.devices.items()}
    return [each for each, kind in kinds.items() if kind == kinds[key]]


def _dense_vote(record: Record, key: str) -> Iterator[Finding]:
    """Compare the GPU's dense product with the others'.

    A BLAS may vary between runs, so only a steady majority fails it.
    """
    digests = {
        each: {value["digest"] for step in ("dense", "burn") for value in record.values(step, each)}
        for each in same_model(record, key)
        if record.is_complete("dense", each)
    }
    vote = Vote(digests[key], [found for each, found in digests.items() if each != key])
    if vote.is_outvoted:
        summary = f"Its dense product differs from the one on which {vote.count} similar GPUs of the node agree."
        yield fail(key, summary, fix=REPLACE, observed=digest(record, key), expected=vote.usual)
    elif len(digests[key]) > 1 and digest(record, key):
        summary = "A dense product that at first repeated bit for bit came out differently in the burn-in."
        if len({value["digest"] for value in record.values("dense", key)}) > 1:
            summary = "Its partitions give different dense products."
        fix = by_hand("node", "Run the burn-in on similar GPUs. If only this one does so, drain the node.")
        yield warn(key, summary, fix=fix)
    elif len(digests) == 2 and is_steady(digests[key]) and vote.count and vote.differs:
        summary = "Its dense product differs from that of the node's other GPU, and no third can say which is right."
        fix = by_hand("node", "Validate this node together with similar nodes, which can outvote the wrong GPU.")
        yield warn(key, summary, fix=fix)


def is_most(failed: Sized, tried: Sized) -> bool:
    """Whether more than half failed, and at least two. The cause is then likely something that they share."""
    return len(failed) > max(1, len(tried) / 2)


def catalog_floor(record: Record, name: str, *keys: str) -> float | None:
    """The catalog's floor, if it may fail these GPUs: each is a whole GPU, and the user has set no floor."""
    if name in record.request.expect or not all(_is_whole(record, key) for key in keys):
        return None
    return getattr(record.model(keys[0]), name, None)


def _is_whole(record: Record, key: str) -> bool:
    """Whether this is a whole GPU. A virtual function has the same id for any share, so only its memory shows that."""
    facts, model = record.facts(key), record.model(key)
    if not model or COMPUTE_MODES.get(facts.get("compute_partition") or "", 1) > 1:
        return False
    has_all_memory = bool(model.memory_gib and (facts.get("vram_bytes") or 0) > 0.95 * (model.memory_gib << 30))
    return has_all_memory or not facts.get("virtual")


def far_too_slow(
    subject: str | None, what: str, unit: str, figure: float, floor: float | None, fix: Fix
) -> Finding | None:
    """A failure for a figure under half of the catalog's floor. Different measuring tools cannot explain such a gap."""
    if not floor or figure >= floor / 2:
        return None
    summary = f"{what} at {figure:g} {unit}, under half of the {floor:.4g} that is expected."
    return fail(subject, summary, fix=fix, observed=figure, expected=floor)


def slow_alike(slow: list[Finding], among: str, fix: Fix) -> Finding:
    """One failure that replaces many, with the slowest figure."""
    worst = min(slow, key=lambda finding: finding["observed"])
    summary = f"{len(slow)} of {among} are far too slow. {worst['summary']}"
    return fail(None, summary, fix=fix, observed=worst["observed"], expected=worst["expected"])


def each_speed(judged: Mapping[str, Finding], far: Mapping[str, Finding | None], shared: Fix) -> Iterator[Finding]:
    """Each GPU's failure from ``far``, or else its finding from ``judged``.

    If most GPUs fail, they share one finding.
    """
    slow = [finding for finding in far.values() if finding]
    if is_most(slow, judged):
        yield slow_alike(slow, f"{len(judged)} GPUs", shared)
        yield from (finding for key, finding in judged.items() if not far[key])
    else:
        yield from (far[key] or finding for key, finding in judged.items())


def judge_speed(
    subject: str | None, what: str, unit: str, figure: float, stated: float | None, advised: float | None, fix: Fix
) -> Finding:
    """Fail a figure below the user's floor. An advised floor was measured in another way, so it only warns."""
    floor = advised if stated is None else stated
    if floor is None or figure >= floor:
        return ok(subject, f"{what} at {figure:g} {unit}.", observed=figure, expected=floor)
    summary = f"{what} at {figure:g} {unit}, and at least {floor:.4g} is expected."
    return (warn if stated is None else fail)(subject, summary, fix=fix, observed=figure, expected=floor)


def advised_floor(record: Record, known: float | None, figures: list[float]) -> float | None:
    """The higher of the catalog's floor and a share of the node's median.

    CPU devices share cores, so have no median.
    """
    floors = [known] if known else []
    if len(figures) > 1 and record.platform != "cpu":
        floors.append(round(MIN_SHARE_OF_MEDIAN * statistics.median(figures), 1))
    return max(floors, default=None)


def _speeds(record: Record, step: str, name: str, what: str, unit: str) -> Iterator[Finding]:
    figures = {key: figure for key in record.devices if (figure := record.figure(step, key, name)) is not None}
    judged, far = {}, {}
    for key, figure in figures.items():
        peers = [figures[each] for each in same_model(record, key) if each in figures]
        advised = advised_floor(record, getattr(record.model(key), name, None), peers)
        fix = _fix_for_slow(record, key)
        judged[key] = judge_speed(key, what, unit, figure, record.request.expect.get(name), advised, fix)
        far[key] = far_too_slow(key, what, unit, figure, catalog_floor(record, name, key), fix)
    yield from each_speed(judged, far, setup_advice(record).after("Check gpu.power and gpu.throttle."))


def _throttled_shares(record: Record, key: str) -> dict[str, float]:
    """The share of the run for which each limit held the GPU's clocks down."""
    readings = [event["gpus"].get(key, {}).get("throttled") for event in record.every("sensors")]
    return next(filter(None, reversed(readings)), {})


def _fix_for_slow(record: Record, key: str) -> Fix:
    """The fix for a slow GPU, naming its throttling or power cap if it reports either."""
    if hot := throttled(key, _throttled_shares(record, key), "Meanwhile"):
        return Fix.of(hot).after(hot["summary"])
    cap, default = (record.facts(key).get(name) for name in ("power_cap_w", "default_power_cap_w"))
    if cap and default and cap < default:
        return by_hand("node", f"Its power cap is {cap:g} W of {default:g}: see gpu.power.")
    return SLOW


def gpu_throttle(record: Record) -> Iterator[Finding]:
    """Heat throttles an Instinct GPU for less than 1% of the time that the kernels run."""
    for key in record.devices:
        if held := _throttled_shares(record, key):
            yield throttled(key, held, "Under the kernels") or ok(key, "Heat did not throttle it under the kernels.")


def compute_speed(record: Record) -> Iterator[Finding]:
    """A dense BF16 product reaches `rocm_expect.bf16_tflops`.

    Without that key, it fails below half of the catalog's floor. It warns below that floor, or below 75% of the node's
    similar GPUs. It also warns if a burn-in ends below 80% of its starting speed.
    """
    yield from _speeds(record, "speed", "bf16_tflops", "BF16 products run", "TFLOP/s")
    for key in record.devices if record.platform != "cpu" else ():
        speeds = [point["bf16_tflops"] for point in burn_in_curve(record, key)]
        part = max(2, len(speeds) // 10)
        if len(speeds) >= 2 * part:
            cold, hot = statistics.median(speeds[:part]), statistics.median(speeds[-part:])
            if hot < MIN_SHARE_WHEN_HOT * cold:
                summary = f"In the burn-in, BF16 products slowed from {cold:g} to {hot:g} TFLOP/s."
                yield warn(key, summary, fix=_fix_for_slow(record, key), observed=hot, expected=cold)


def memory_bandwidth(record: Record) -> Iterator[Finding]:
    """A copy within the GPU's memory reaches `rocm_expect.copy_gb_s`, counting bytes read and written.

    Without that key, it fails below half of the catalog's floor. It warns below that floor, or below 75% of the node's
    similar GPUs.
    """
    yield from _speeds(record, "copy", "copy_gb_s", "Memory is copied", "GB/s")


def memory_pattern(record: Record) -> Iterator[Finding]:
    """At least 90% of free memory holds a pattern that differs at each address, and then its complement.

    An APU leaves half of the available memory to the host, and a GPU with a screen leaves half to the desktop. An
    uncorrectable or deferred error during the run also fails, and a corrected one warns.
    """
    for key in record.devices:
        values = record.values("pattern", key)
        wrong = [fault for value in values for fault in value["wrong"]]
        coverage = min((value["tested_bytes"] / max(1, value["room_bytes"]) for value in values), default=0)
        yield from _new_errors(record, key)
        if wrong:
            count, bits = sum(value["wrong_words"] for value in values), wrong[0]["bits"]
            summary = (
                f"Memory is wrong at offset {wrong[0]['offset']:#x} of the tested range, "
                f"in {'bit' if len(bits) == 1 else 'bits'} {', '.join(map(str, bits))}; wrong words: {count}."
            )
            yield fail(key, summary, fix=REPLACE, observed=wrong[:8])
        elif record.is_complete("pattern", key) and coverage < MIN_COVERAGE:
            summary = f"Only {coverage:.0%} of the free memory could be allocated."
            yield unknown(key, summary, fix=by_hand("job", "Run again when the GPU is idle."), expected=MIN_COVERAGE)
        elif record.is_complete("pattern", key):
            tested = tested_bytes(record, key) or 0
            yield ok(key, f"{tested >> 20:,} MiB held a pattern and its complement.", observed=tested)


def _new_errors(record: Record, key: str) -> Iterator[Finding]:
    for kind, finding, fix in (
        ("uncorrectable", fail, REPLACE),
        ("deferred", fail, reboot("Reboot, and prove it at the level standard. If more come, have the GPU replaced.")),
        ("correctable", warn, by_hand("node", "Run a burn-in. If the count keeps growing, drain the node.")),
    ):
        count = record.new_errors(key, kind)
        if count:
            summary = f"New {kind} errors while the kernels ran: {count}."
            yield finding(key, summary, fix=fix, observed=count, expected=0)
