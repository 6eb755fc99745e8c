"""Why a GPU is slow: its power cap, and the time that it spends throttled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._base.findings import Finding, by_hand, fail, ok, unknown, warn
from ..._base.words import listed
from ..._catalog.gpus import by_id
from ..._parse.gpu_metrics import Metrics, shares
from ..facts.gpus import Gpu
from .gpu_health import COOLING
from .node import Node, check

STRAGGLER_SHARE = 0.9  # of its peers' cap: a job runs at the pace of its slowest GPU
THROTTLED_SHARE = 0.01
WRAPS_AFTER_S = 2**32 // 1000  # the counters have 32 bits, and may tick each millisecond
RAISE_CAP = by_hand(
    "node", "Raise it with `amd-smi set --power-cap`, or in the BMC. If it is intended, set rocm_expect.power_cap_w."
)
ASK_FOR_CAP = by_hand("node", "Ask the provider to raise it. If it is intended, set rocm_expect.power_cap_w.")
LIMITS = {
    "prochot": "the board's PROCHOT signal (heat or power supply)",
    "socket_heat": "the heat of its chip",
    "regulator_heat": "the heat of its voltage regulators",
    "memory_heat": "the heat of its memory",
}


@check("gpu.power")
def power_cap(node: Node) -> Iterator[Finding]:
    """Each GPU's power cap is at least `rocm_expect.power_cap_w`, or without that an Instinct GPU's default.

    A cap below 90% of a similar GPU's fails. A lower cap on all GPUs may be the site's choice, and warns.
    """
    stated = node.expect.get("power_cap_w")
    for gpu in (gpu for gpu in node.readable if gpu.family == "instinct" or (stated and not gpu.asleep)):
        model, cap = by_id(gpu.device_id), gpu.power_cap_w
        highest = max(other.power_cap_w or 0 for other in node.readable if other.device_id == gpu.device_id)
        if not cap:
            if not (gpu.model == "MI250" and highest):  # the cap of both its dies is on the first
                yield unknown(gpu, "The driver does not give its power cap.", fix=node.fix_if_withheld, expected=stated)
            continue
        usual = stated or max(gpu.default_power_cap_w or (model and model.power_w) or 0, highest)
        summary = f"{gpu} is capped at {cap:g} W, and {usual:g} W is {'expected' if stated else 'usual'}."
        if cap >= usual:
            yield ok(gpu, f"Its power cap is {cap:g} W.", observed=cap, expected=usual)
        else:
            judge = fail if stated or cap < STRAGGLER_SHARE * highest else warn
            yield judge(gpu, summary, fix=ASK_FOR_CAP if gpu.virtual else RAISE_CAP, observed=cap, expected=usual)


def throttled(gpu: str, held: Mapping[str, float], when: str) -> Finding | None:
    """A warning if heat throttled the GPU. The power cap does not count: a healthy GPU reaches it at full load."""
    hot = {name: round(held[name], 3) for name in LIMITS if held.get(name, 0) >= THROTTLED_SHARE}
    if not hot:
        return None
    causes = listed(f"{share:.0%} of the time by {LIMITS[name]}" for name, share in hot.items())
    return warn(gpu, f"{when}, {gpu} was throttled for {causes}.", fix=COOLING, observed=hot, expected=0)


def why_not_given(metrics: Metrics | None, what: str) -> str:
    if metrics is None:
        return f"The driver has no gpu_metrics, which gives {what}."
    if not metrics.known:
        return f"The driver's gpu_metrics has the layout {metrics.layout}, which we cannot read for {what}."
    return f"The driver's gpu_metrics (layout {metrics.layout}) does not give {what}."


NEWER_DRIVER = by_hand("setup", "A newer driver or gpuops.rocm may be able to read it. Otherwise skip this check.")


@check("gpu.throttle")
def throttling(node: Node) -> Iterator[Finding]:
    """Heat has throttled an Instinct GPU for under 1% of the time, since the last run and since boot.

    The MI200 says only whether it is throttled now. Radeon cards are left out: healthy ones set that flag at idle.
    """
    silent = []
    for gpu in (gpu for gpu in node.readable if gpu.family == "instinct"):
        if gpu.metrics and gpu.metrics.throttle:
            yield _time_throttled(node, gpu, gpu.metrics.throttle)
        elif gpu.metrics and gpu.metrics.throttled_by_heat:
            yield warn(gpu, f"{gpu} is being throttled by heat.", fix=COOLING)
        elif gpu.metrics and gpu.metrics.throttled_by_heat is False:
            yield ok(gpu, "Heat is not throttling it now.")
        else:
            silent.append(gpu)
    if silent:
        fix = NEWER_DRIVER if silent[0].metrics else node.fix_if_withheld or NEWER_DRIVER
        yield unknown(None, why_not_given(silent[0].metrics, "the time spent throttled"), fix=fix)


def _time_throttled(node: Node, gpu: Gpu, now: dict[str, int]) -> Finding:
    before = {name: node.earlier[key] for name in now if (key := f"{gpu} throttle {name}") in node.earlier}
    lately = shares(before, now) if before else {}
    # In a virtual machine they count from the host's boot, through the work of earlier guests.
    since_boot = node.bare_metal and (node.host.uptime_s or 0) < WRAPS_AFTER_S
    ever = shares({}, now) if since_boot else {}
    found = throttled(gpu.bdf, lately, "Since the last run") or throttled(gpu.bdf, ever, "Since boot")
    if not lately and not ever and any(now[name] for name in LIMITS):
        summary = "Heat has throttled it, and its counters do not tell when."
        return unknown(gpu, summary, fix=by_hand("setup", "Run again, to compare."))
    return found or ok(gpu, "Heat has not throttled it.")
