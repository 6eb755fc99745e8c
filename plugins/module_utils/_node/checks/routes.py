"""Whether each rail's traffic goes through its own port."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, fail, ok, unknown, warn
from ..._base.words import listed
from ..facts.routes import Routes
from .node import Node, check

OWN_TABLE = "Give it a routing table of its own, and a rule from its address to that table (`ip rule`)."


@check("rdma.routes")
def rails_leave_by_their_ports(node: Node) -> Iterator[Finding]:
    """Each RoCE port's traffic leaves by its own interface, and through a gateway if most other ports use one.

    A port that can reach no peer fails.
    """
    every = node.evidence.routes
    most_are_routed = 2 * sum(each.uses_gateway for each in every.values()) > len(every)
    for port, routes in every.items():
        name = routes.interface
        if routes.trouble:
            yield unknown(port, f"The routes of {name} could not be read: {routes.trouble}.")
        elif not routes.uses_gateway and (routes.has_gateway or most_are_routed):
            yield _not_routed(port, routes)
        elif routes.subnet_by not in (name, None):
            summary = f"{port} looks for the peers in its subnet by {routes.subnet_by}, and not by its own {name}."
            yield warn(port, summary, fix=by_hand("node", OWN_TABLE), observed=routes.subnet_by, expected=name)
        elif not (routes.subnet_by or routes.uses_gateway or routes.point_to_point):
            yield fail(port, f"{port} has no route to its own subnet.", fix=by_hand("node", f"Add one by {name}."))
        else:
            yield ok(port, f"Its traffic leaves by {name}{', through a gateway' * routes.uses_gateway}.")


def _not_routed(port: str, routes: Routes) -> Finding:
    name = routes.interface
    if routes.has_gateway:
        cause = f"{name} has a gateway, but the rules and tables do not lead its traffic there"
        fix = by_hand("node", f"Find its table in `ip route show table all dev {name}`, and compare with `ip rule`.")
    else:
        cause, fix = f"{name} has no gateway, and most of the fabric's ports have one", by_hand("node", OWN_TABLE)
    if routes.point_to_point:
        return fail(port, f"{cause}, so {port} reaches no other node.", fix=fix)
    return warn(port, f"{cause}, so {port} reaches only its own subnet.", fix=fix)


@check("rdma.routes")
def ports_answer_for_themselves(node: Node) -> Iterator[Finding]:
    """On bare metal, each port answers ARP for its address. It warns if another interface would answer too."""
    for port, routes in node.evidence.routes.items() if node.bare_metal else ():  # a hypervisor may answer for all
        name = routes.interface
        if routes.arp_by is not None and name not in routes.arp_by:
            summary = f"{name} does not answer ARP for its own address, so no peer finds {port}."
            fix = by_hand("node", f"Set rp_filter=2, arp_ignore=2 and arp_filter=0 for {name}. Or else: {OWN_TABLE}")
            yield fail(port, summary, fix=fix, observed=routes.arp_by, expected=[name])
        elif others := [each for each in routes.arp_by or () if each != name]:
            # Harmless only if each is on a segment of its own, which the node cannot see.
            summary = (
                f"{listed(others)} would answer ARP for the address of {name}, in the same subnet, so a peer may send "
                f"the traffic of {port} to the wrong port."
            )
            fix = by_hand("node", "Set arp_ignore=2 on them, as the role host_tuning does for the fabric's ports.")
            yield warn(port, summary, fix=fix, observed=routes.arp_by, expected=[name])
