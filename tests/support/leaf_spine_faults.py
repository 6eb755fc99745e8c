"""Four faults of a leaf and spine fabric. Each picks a random part, and yields the findings to expect."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from .fabric import mismatches
from .leaf_spine import PORTS


class Complaint(NamedTuple):
    node: str
    check: str
    status: str
    subject: str | None
    blame: str


@contextlib.contextmanager
def swapped_cables(net, random):
    """Swap one cable each of two nodes under different leaves. It may be any port, even the one that jobs use."""
    ends = [(random.choice(net.under(leaf)), random.randrange(PORTS)) for leaf in random.sample(net.leaves, 2)]
    expected = {}
    for (name, port), other in (ends, ends[::-1]):
        cable = net.cables[other]
        words = f"leads to {cable.upper}, port {cable.socket}."
        expected[Complaint(name, "fabric.cabling", "warn", f"mlx5_{port}:1", "link")] = words
    with net.swapped(*map(net.cables.get, ends)):
        yield expected


@contextlib.contextmanager
def slow_cable(net, random):
    name = random.choice(list(net.leaf_of))
    with net.slowed([net.cables[name, 0]]):
        yield {Complaint(name, "fabric.node", "fail", None, "node"): "below the minimum"}


def _of_switch(net, part, leaf):
    subject = f"{part} {net.ids[leaf]}"
    return {Complaint(name, "fabric.switch", "fail", subject, "link"): leaf for name in net.under(leaf)}


@contextlib.contextmanager
def slow_leaf(net, random):
    leaf = random.choice(net.leaves)
    with net.slowed([net.uplinks[leaf], *(cable for cable in net.cables.values() if cable.upper == leaf)]):
        yield _of_switch(net, "switch", leaf)


@contextlib.contextmanager
def slow_uplink(net, random):
    leaf = random.choice(net.leaves)
    with net.slowed([net.uplinks[leaf]]):
        yield _of_switch(net, "uplink", leaf)


FAULTS = (swapped_cables, slow_cable, slow_leaf, slow_uplink)


def mistakes(hosts, expected):
    """Missing, misworded or unexpected findings of any check. Nodes that did not fail must have run one all-reduce."""
    found = {
        Complaint(name, *map(finding.get, Complaint._fields[1:])): finding["summary"]
        for name, host in hosts.items()
        for finding in host["findings"]
        if finding["status"] != "pass"
    }
    wrong = mismatches(found, expected)
    cleared = set(hosts) - {complaint.node for complaint in expected if complaint.status == "fail"}
    for name in cleared:
        together = hosts[name]["measurements"].get("fabric", {}).get("together")
        if not hosts[name]["fit"] or not together or together["nodes"] != len(cleared) or not together["gb_s"]:
            wrong[name, "fit, and with the others"] = together
    return wrong
