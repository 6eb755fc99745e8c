"""The fabric's adapters: their error counters, and their own PCIe links."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, fail, ok, unknown, warn
from ..._base.words import listed, several
from ..._catalog.rdma import ADAPTER_ERRORS, LINK_DROPS, LOST_PACKETS, WIRE_ERRORS
from ..facts.network import Port
from ..facts.pci import AdapterLink
from .network import CABLE
from .node import Node, check

FLAPPING = 3
RESEAT = by_hand("node", "Reseat the adapter or its riser, and set its slot's PCIe generation to automatic.")
KINDS = (
    (WIRE_ERRORS, "new errors on its cable", CABLE),
    (ADAPTER_ERRORS, "new errors in its adapter", by_hand("node", "Update the adapter's firmware, or replace it.")),
    (
        LOST_PACKETS,
        "lost packets",
        by_hand("link", "Unless a peer's job has just died, check the switch's flow control (PFC, ECN) and the MTU."),
    ),
)


@check("rdma.errors")
def port_errors(node: Node) -> Iterator[Finding]:
    """No fabric port has dropped its link, gained errors or lost packets since an earlier run. Three drops fail.

    It reads the counters of `mlx5`, `bnxt_re` and `ionic`. A port with no counter of link drops is unknown.
    """
    for port in node.fabric:
        grown = {name: node.growth(f"{port} {name}") for name in port.errors}
        if drops := max(grown.get(name, 0) for name in LINK_DROPS):
            summary = f"{port} has lost its link {several(drops, 'time')} since an earlier run."
            finding = (fail if drops >= FLAPPING else warn)(port, summary, fix=CABLE, observed=drops, expected=0)
            counter = f"{port} {max(LINK_DROPS, key=lambda name: grown.get(name, 0))}"
            yield node.counted(finding, "link drops", counter, FLAPPING - 1) if drops >= FLAPPING else finding
            continue
        for limits, what, fix in KINDS:
            if bursts := {name: count for name, count in grown.items() if name in limits and count >= limits[name]}:
                summary = f"{port} has {what}: {listed(f'{count} {name}' for name, count in bursts.items())}."
                yield warn(port, summary, fix=fix, observed=bursts)
        counter = LINK_DROPS[port.link_layer == "Ethernet"]
        if counter not in port.errors:
            yield unknown(port, f"{port} has no counter of link drops.")
        elif f"{port} {counter}" in node.earlier:
            yield ok(port, "Its error counters have not grown.")
        else:
            so_far = several(port.errors[counter], "link drop")
            yield ok(port, f"It has had {so_far} since boot. This is the first reading; later runs will compare.")


@check("rdma.pcie")
def adapter_links(node: Node) -> Iterator[Finding]:
    """On bare metal, each fabric adapter's PCIe link has no fatal error, and is fast enough for its port.

    A link that is too slow fails if it has lost lanes or is slower than a matching adapter's. Otherwise it warns.
    """
    for port in node.fabric if node.bare_metal else ():
        link = port.pcie
        if link is None or not (link.width and link.speed_gt_s and link.max_width):
            yield unknown(port, f"The PCIe link of {port} could not be read.")
            continue
        if link.fatal_errors:
            summary = f"The adapter of {port} has {several(link.fatal_errors, 'fatal PCIe error')} since boot."
            judge = fail if node.is_recent(f"{link.bdf} aer_fatal") else warn
            finding = judge(port, summary, fix=RESEAT, observed=link.fatal_errors, expected=0)
            yield node.counted(finding, "fatal errors", f"{link.bdf} aer_fatal")
        yield _link_capacity(node, port, link)


def _gbit_s(link: AdapterLink) -> int:
    speed = link.speed_gt_s or 0
    return round((link.width or 0) * speed * (128 / 130 if speed >= 8 else 8 / 10))


def _link_capacity(node: Node, port: Port, link: AdapterLink) -> Finding:
    own, needed = _gbit_s(link), (port.active and port.rate_gbit_s) or 0
    best = max(_gbit_s(other.pcie) for other in node.fabric if other.pcie and other.pcie.id == link.id)
    runs = f"The adapter of {port} ({link.bdf}) runs at x{link.width} and {link.speed_gt_s:g} GT/s, or {own} Gb/s"
    if own < needed:
        judge = fail if own < best or (link.width or 0) < (link.max_width or 0) else warn
        return judge(port, f"{runs}, and the port needs {needed:g}.", fix=RESEAT, observed=own, expected=needed)
    if own < best:
        return warn(port, f"{runs}, and matching adapters at {best}.", fix=RESEAT, observed=own, expected=best)
    return ok(port, f"{runs}.", observed=own, expected=needed)
