"""Which nodes are connected to the same leaf switches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ....module_utils._node.facts.fabric import selects
from ....module_utils._runner.result import port_name

Switch = Mapping[str, Any]  # a value of the fact switches
Plugs = frozenset[tuple[str, int]]  # each cable: its switch's id, and its number among the node's cables to that switch


class Group(NamedTuple):
    """The nodes of one leaf or, where each rail has its own leaves, of one set of leaves."""

    nodes: list[str]
    exact: set[str]  # the nodes that have exactly the usual cables to those leaves


def with_bonded(switch: Switch) -> list[Switch]:
    return [switch, *switch.get("also", ())]


def of_node(facts: Mapping[str, Any]) -> dict[str, list[Switch]]:
    """The switches that a job's traffic goes to, by port. Only a node with no fabric port has them by interface."""
    known = facts.get("switches")
    if not known:
        return {}
    keys = [port_name(port) for port in facts["rdma_ports"] if port["fabric"]]
    if not keys:
        setting = facts["variables"].get("NCCL_SOCKET_IFNAME")
        keys = [name for name in known if setting and selects(setting, name)] or list(known)
    return {key: with_bonded(known[key]) for key in keys if key in known}


def plugs(ids: Iterable[str]) -> Plugs:
    """A node's cables as a set. The intersection of two counts the cables to the same switches, from any port."""
    return frozenset((switch, number) for switch, count in Counter(ids).items() for number in range(count))


def groups(facts_by_node: Mapping[str, Mapping[str, Any]]) -> list[Group]:
    """Group the nodes by leaf.

    One stray or dead cable does not change a node's group. A node with unknown switches is in none.
    """
    own = {
        name: plugs(switch["id"] for ends in known.values() for switch in ends)
        for name, facts in facts_by_node.items()
        if (known := of_node(facts))
    }
    counts, home, founders = Counter(own.values()), dict[Plugs, Plugs](), dict[tuple[str, int], list[Plugs]]()
    for each in sorted(counts, key=lambda each: (-counts[each], -len(each))):
        near = (founder for plug in sorted(each) for founder in founders.get(plug, ()))
        home[each] = next((founder for founder in near if 2 * len(founder & each) > len(each)), each)
        for plug in each if home[each] == each else ():
            founders.setdefault(plug, []).append(each)
    found: dict[Plugs, Group] = {}
    for name, each in own.items():
        group = found.setdefault(home[each], Group([], set()))
        group.nodes.append(name)
        if each == home[each]:
            group.exact.add(name)
    return list(found.values())
