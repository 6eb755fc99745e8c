"""Errors and heat."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.findings import REPLACE, Finding, by_hand, fail, ok, reboot, unknown, warn
from ..._base.versions import older
from ..._base.words import listed, several
from ..._catalog.gpus import CRITICAL_C, IDLE_C, MOST_RETIRED_PAGES, by_id
from ..facts.gpus import Gpu
from ..facts.sensors import Ras, Temperature
from .node import Node, check

CORRECTED_BURST = 100  # ECC corrects a few errors in the ordinary way
HEADROOM_C = 10
COOLING = by_hand("node", "Check the fans, the airflow or coolant, and the inlet temperature.")
WATCH = by_hand("node", "Run the burn_in level, and tell the provider if they keep growing.")


@check("gpu.ras")
def memory_errors(node: Node) -> Iterator[Finding]:
    """A GPU has no uncorrectable error, no new deferred one, and no bad page that is still in use.

    An error fails until its count has been unchanged for the event window, and warns after that. These also warn:
    deferred errors in the first reading, 100 new corrected errors, 100 a day since boot, and 64 retired pages.
    """
    for gpu in node.readable:
        if gpu.ras:
            yield from _uncorrected_errors(node, gpu, gpu.ras)
            yield from _bad_pages(node, gpu, gpu.ras)
            yield _corrected_errors(node, gpu, gpu.ras)
        elif gpu.family == "instinct":
            yield unknown(gpu, "The driver exposes no error counters.", fix=node.fix_if_withheld)


def _uncorrected_errors(node: Node, gpu: Gpu, ras: Ras) -> Iterator[Finding]:
    if ras.uncorrectable:
        blocks = f" ({listed(ras.blocks)})" if ras.blocks else ""
        errors = f"{gpu} has {several(ras.uncorrectable, 'uncorrectable error')} since boot{blocks}"
        if node.is_recent(f"{gpu} uncorrectable"):
            finding = fail(gpu, f"{errors}.", fix=REPLACE, observed=ras.uncorrectable, expected=0)
        else:
            summary = f"{errors}, none in the last {node.window_hours:g} hours."
            fix = reboot("Tell the provider, and reboot when you can.")
            finding = warn(gpu, summary, fix=fix, observed=ras.uncorrectable, expected=0)
        yield node.counted(finding, "uncorrectable errors", f"{gpu} uncorrectable")
    # From the MI300 on, memory that ECC cannot correct is marked as poisoned, and counts only here (umc_v12_0.c).
    if ras.deferred:
        errors = f"{gpu} has {several(ras.deferred, 'deferred error')} since boot"
        if new := node.growth(f"{gpu} deferred"):
            summary = f"{errors}, {new} of them new: its memory has lost data."
            fix = reboot("Reboot, and prove it at the level standard. If more come, have the GPU replaced.")
            finding = fail(gpu, summary, fix=fix, observed=ras.deferred, expected=0)
        else:
            finding = warn(gpu, f"{errors}: its memory has lost data.", fix=WATCH, observed=ras.deferred, expected=0)
        yield node.counted(finding, "deferred errors", f"{gpu} deferred")


def _bad_pages(node: Node, gpu: Gpu, ras: Ras) -> Iterator[Finding]:
    if ras.unretirable_pages and _mislabels_pages(node) and not ras.retired_pages:
        pages = several(ras.unretirable_pages, "bad page")
        summary = f"{gpu} has {pages}. This driver cannot say whether a page is retired."
        fix = by_hand("node", "Load a newer driver to find out, and watch that the count does not grow.")
        yield warn(gpu, summary, fix=fix, observed=ras.unretirable_pages, expected=0)
    elif ras.unretirable_pages:
        summary = f"{gpu} has {several(ras.unretirable_pages, 'bad page')} that the driver could not retire."
        yield fail(gpu, summary, fix=REPLACE, observed=ras.unretirable_pages, expected=0)
    elif ras.pending_pages:
        summary = f"{gpu} has {several(ras.pending_pages, 'bad page')} not yet retired."
        yield warn(gpu, summary, fix=reboot("Reboot, so that the driver retires them."), observed=ras.pending_pages)
    if 2 * ras.retired_pages >= MOST_RETIRED_PAGES:
        summary = f"{gpu} has {ras.retired_pages} retired pages, and the driver's usual limit is {MOST_RETIRED_PAGES}."
        fix = by_hand("node", "Tell the provider: its memory is wearing out.")
        yield warn(gpu, summary, fix=fix, observed=ras.retired_pages, expected=MOST_RETIRED_PAGES)


def _mislabels_pages(node: Node) -> bool:
    """Old drivers look a page's state up at the wrong address, and so call each retired page a failed one."""
    return older(node.facts.driver.version or node.host.kernel or "0", "6.12")


def _corrected_errors(node: Node, gpu: Gpu, ras: Ras) -> Finding:
    model, corrected = by_id(gpu.device_id), f"{gpu} correctable"
    if ras.unreadable:
        return unknown(gpu, f"The error counters of {listed(ras.unreadable)} gave no answer.")
    if (new := node.growth(corrected)) >= CORRECTED_BURST:
        return warn(gpu, f"{gpu} has gained {new} corrected errors.", fix=WATCH, observed=ras.correctable)
    if node.daily(corrected) >= CORRECTED_BURST:
        summary = f"{gpu} has {ras.correctable} corrected errors since boot."
        return warn(gpu, summary, fix=WATCH, observed=ras.correctable)
    if ras.counts_memory:
        return ok(gpu, "No uncorrectable error.", observed=0, expected=0)
    if model and model.memory_gib:  # it has memory of its own, whose errors no CPU counts
        return unknown(gpu, "The driver has no error counter for its memory.", fix=node.fix_if_withheld)
    return ok(gpu, "No uncorrectable error. The driver does not count memory errors.", observed=0, expected=0)


@check("gpu.thermal")
def temperature(node: Node) -> Iterator[Finding]:
    """Each sensor is below the GPU's critical temperature, and at idle at least 10 °C below it.

    An idle Instinct GPU is also under 85 °C. A virtual function reports no limit, so its model's limit is used.
    """
    for gpu in node.readable:
        limits = CRITICAL_C.get(gpu.gfx or "", {})
        sensors = [each._replace(critical=each.critical or limits.get(each.sensor)) for each in gpu.temperatures]
        if sensors:
            yield _heat(gpu, sensors)
        elif not gpu.asleep:
            yield unknown(gpu, "No temperature sensor answered.", fix=node.fix_if_withheld)


def _heat(gpu: Gpu, sensors: list[Temperature]) -> Finding:
    def reading(sensor: Temperature) -> str:
        return f"{gpu} is at {sensor.celsius:g} °C ({sensor.sensor})"

    is_idle = gpu.busy_percent is not None and gpu.busy_percent < 50
    hottest = max(sensors, key=lambda sensor: sensor.celsius)
    judged = [sensor for sensor in sensors if sensor.critical]
    worst = max(judged, key=lambda sensor: sensor.celsius - (sensor.critical or 0), default=hottest)
    now, limit = worst.celsius, worst.critical
    summary = f"{reading(worst)}, and its limit is {f'{limit:g} °C' if limit else 'not known'}."
    if limit and now >= limit:
        return fail(gpu, summary, fix=COOLING, observed=now, expected=limit)
    if is_idle and limit and now >= limit - HEADROOM_C:
        return warn(gpu, f"{summary} It is idle.", fix=COOLING, observed=now, expected=limit)
    if is_idle and gpu.family == "instinct" and hottest.celsius >= IDLE_C:
        summary = f"{reading(hottest)}. It is idle, and should be well under {IDLE_C} °C."
        return warn(gpu, summary, fix=COOLING, observed=hottest.celsius, expected=IDLE_C)
    return ok(gpu, summary, observed=now, expected=limit) if limit else unknown(gpu, summary)
