"""The direct links between GPUs.

KFD lists a link to every GPU of a hive, whatever its state (the kernel's kfd_crat.c). Only gpu_metrics sees the wires.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.findings import REPLACE, Finding, fail, no_action, ok, power_cycle, unknown, warn
from ..._base.words import several
from ..._catalog.gpus import XGMI_GBIT_S, XGMI_WIDTH, on_baseboard
from ..facts.gpus import Gpu
from .gpu_power import NEWER_DRIVER, why_not_given
from .node import Node, check

NO_STATES = ("gfx908", "gfx90a")
RETRAIN = power_cycle("Power-cycle the node. If that does not help, have its XGMI links checked.")


def _is_board(hive: list[Gpu]) -> bool:
    """Whether a hive is a baseboard. A pasted table may name no model, but only a baseboard has a hive of eight."""
    return on_baseboard(hive[0].device_id) if hive[0].device_id else len(hive) == 8


def _gives_states(gpu: Gpu) -> bool:
    """Whether the driver reports link states. It does not for a virtual function (amdgpu_xgmi.c)."""
    return gpu.gfx not in NO_STATES and not gpu.virtual


def _hives(node: Node) -> list[list[Gpu]]:
    hives: dict[str, list[Gpu]] = {}
    for gpu in node.gpus:
        if gpu.xgmi_hive:
            hives.setdefault(gpu.xgmi_hive, []).append(gpu)
    return list(hives.values())


@check("xgmi.links")
def hives_are_whole(node: Node) -> Iterator[Finding]:
    """If GPUs of a model form an XGMI hive, all of them are in one. A baseboard has at least one hive."""
    hives = [hive for hive in _hives(node) if len(hive) > 1]
    largest = max(hives, key=len, default=[])
    apart = [gpu for gpu in node.gpus if not any(gpu in hive for hive in hives)]
    for gpu in apart:
        if largest and gpu.device_id == largest[0].device_id:
            summary = f"{gpu} is outside the XGMI hive that {len(largest)} GPUs of its model share."
            # A PCIe card joins a hive by an optional bridge.
            yield (warn if gpu.model in ("MI100", "MI210") else fail)(gpu, summary, fix=RETRAIN)
    if len(apart) > 1 and node.bare_metal and not _hives(node) and all(on_baseboard(gpu.device_id) for gpu in apart):
        if any(gpu.xgmi_peers is None for gpu in apart):
            yield unknown(None, "The GPUs' XGMI links could not be read.")
        else:
            yield fail(None, f"None of the {len(apart)} GPUs has an XGMI link.", fix=REPLACE)
    for hive in hives:
        summary = f"It is in a hive of {len(hive)}. The driver gives no link states, so link.peer measures them."
        yield from (ok(gpu, summary) for gpu in hive if not _gives_states(gpu))


@check("xgmi.links")
def links_are_up(node: Node) -> Iterator[Finding]:
    """From the MI300 on, a GPU has as many links up as its peers: on a baseboard, one for each other GPU of its hive.

    A link warns if it is narrower or slower than the others, or on a baseboard below 16 lanes at 32 Gb/s.
    """
    for hive in _hives(node):
        gpus = [gpu for gpu in hive if gpu in node.readable and gpu.gfx not in NO_STATES]
        # Other jobs' GPUs on this board.
        hidden = [gpu for gpu in node.facts.gpus if gpu.hidden and on_baseboard(gpu.device_id)]
        peers = len(hive) + min(len(hidden), node.facts.hidden_kfd_nodes or len(hidden)) - 1
        if gpus and peers:
            if _gives_states(gpus[0]):
                yield from _states(gpus, hidden, peers if _is_board(hive) else 0)
            yield from _rates(gpus)


def _states(gpus: list[Gpu], hidden: list[Gpu], peers: int) -> Iterator[Finding]:
    """Links that are up are counted, not those that are down: a port that leads to no GPU may show as down."""
    states = {gpu.bdf: gpu.metrics.xgmi_links for gpu in gpus + hidden if gpu.metrics}
    up = {bdf: links.count("up") for bdf, links in states.items() if links}
    if not any(up.values()):  # some guests are shown every link as down
        yield unknown(None, why_not_given(gpus[0].metrics, "the state of the XGMI links"), fix=NEWER_DRIVER)
        return
    expected = max(peers, *up.values())
    worst = min(up, key=up.__getitem__)
    ends = _ends_of_broken_link(up, peers)
    for gpu in gpus:
        count = up.get(gpu.bdf)
        summary = f"{gpu} has {count} of {several(expected, 'XGMI link')} up."
        if gpu.bdf in ends:
            summary = f"The XGMI link between {ends[0]} and {ends[1]} is down."
        # A GPU that has lost several links costs each of those peers one.
        is_far_end = count == expected - 1 > up[worst]
        if count is None:
            yield unknown(gpu, why_not_given(gpu.metrics, "the state of the XGMI links"), fix=RETRAIN)
        elif count == expected or (is_far_end and worst in map(str, hidden)):
            yield ok(gpu, summary, observed=count, expected=expected)
        elif is_far_end:
            fix = no_action("node", f"See the finding for {worst}, which is probably at the other end.")
            yield warn(gpu, summary, fix=fix, observed=count, expected=expected)
        else:
            yield fail(gpu, summary, fix=RETRAIN, observed=count, expected=expected)


def _ends_of_broken_link(up: dict[str, int], peers: int) -> list[str]:
    """On a baseboard whose GPUs were all read, the two that each lack one link while the others lack none."""
    short = [bdf for bdf, count in up.items() if count != peers]
    is_one_link = len(up) == peers + 1 and [up[bdf] for bdf in short] == [peers - 1] * 2
    return sorted(short) if is_one_link else []


def _rates(gpus: list[Gpu]) -> Iterator[Finding]:
    given = {gpu.bdf: gpu.metrics for gpu in gpus if gpu.metrics}
    rates = {bdf: (own.xgmi_width, own.xgmi_gbit_s) for bdf, own in given.items() if own.xgmi_width and own.xgmi_gbit_s}
    least = (XGMI_WIDTH, XGMI_GBIT_S) if on_baseboard(gpus[0].device_id) else (0, 0)
    width, speed = map(max, zip(least, *rates.values()))
    for bdf, (lanes, gbit_s) in rates.items():
        if lanes < width or gbit_s < speed:
            summary = f"The XGMI links of {bdf} run at x{lanes} and {gbit_s} Gb/s, not x{width} and {speed}."
            yield warn(bdf, summary, fix=RETRAIN, observed=lanes * gbit_s, expected=width * speed)
