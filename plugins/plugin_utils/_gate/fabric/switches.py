"""Name a bad leaf switch or uplink, in the same words under each of its nodes."""

from collections.abc import Iterator

from ....module_utils._base.findings import Finding, by_hand, fail, ok, unknown
from ....module_utils._base.words import listed, several
from . import rates
from .leaves import Leaf
from .views import PairTests, View

MOST_PORTS = 64
SWITCH = by_hand("link", "Check that switch: its log, port errors, flow control and buffers. Its nodes may be healthy.")
UPLINK = by_hand(
    "link", "Check the cables, ports and routes between that switch and the spines. Its nodes may be healthy."
)


def switches_pass(view: View) -> Iterator[Finding]:
    """Where the [switches](topology.md) are known, pairs on each leaf are fast enough, and so is a pair between leaves.

    A bad leaf or uplink is reported under each of its nodes, and drains none of them.
    """
    if leaf := view.cut_leaf:
        what = "reach each other, but not the other nodes" if leaf.verdict == "uplink" else "have no connection"
        finding = _named(leaf, f"Its {len(leaf.nodes)} nodes {what} over TCP.")
        yield {**finding, "least": {rates.OTHER_LEAVES: 1}}
        return
    named: set[str] = set()
    known = [(tested, tested.leaf) for tested in view.searches if tested.leaf]
    for tested, leaf in known:  # rails come first: each has one switch, so it is more exact than the all-reduce
        if leaf.is_at_fault and named.isdisjoint(ids := leaf.id.split(",")):
            named.update(ids)
            yield _at_fault(tested, leaf)
    unsettled = {leaf.id: leaf for _tested, leaf in known if leaf.verdict == "open"}
    for leaf in () if named else unsettled.values():
        summary = f"{_name(leaf)} was neither cleared nor blamed: its nodes died, or the time ran out."
        yield unknown(f"switch {leaf.id}", summary, fix=by_hand("setup", "Raise fabric_timeout."))
    if not named and not unsettled and (crossed := [leaf for _tested, leaf in known if leaf.across]):
        names = dict.fromkeys(switch["name"] for leaf in crossed for switch in leaf.switches)
        yield ok(None, f"A pair through {listed(names)} to another leaf is fast enough.")


def _at_fault(tested: PairTests, leaf: Leaf) -> Finding:
    if not leaf.pair:
        raise AssertionError
    symptom, figures = rates.symptom(leaf.pair, tested)
    trial = f"{'An RDMA write' if tested.port else 'The all-reduce'} of {listed(leaf.pair['nodes'])} {symptom}."
    if leaf.verdict == "switch":
        why = f"Its nodes are bad with each other, and with {listed(leaf.partners)} under other leaves."
        why = why if leaf.partners else "All of its pairs are bad, and other rails do well."
    else:
        why = f"Its nodes do well with each other, but not with {listed(leaf.partners)}."
        why += " Every pair of leaves is bad, so it may be another leaf's uplink, or a spine." * (
            leaf.verdict == "between"
        )
    finding = _named(leaf, f"{why} {trial}", **figures)
    return rates.with_least(finding, tested, "" if leaf.verdict == "switch" else "another leaf")


def _name(leaf: Leaf) -> str:
    names = {switch["id"]: switch["name"] for switch in leaf.switches}
    return f"{'The leaf' if len(names) == 1 else 'One of the leaves'} {listed(sorted(names.values()), 16)}"


def _named(leaf: Leaf, why: str, **figures: float) -> Finding:
    if leaf.verdict == "switch":
        subject, fix, ports = "switch", SWITCH, [switch["port"] for switch in leaf.switches]
        summary = f"{_name(leaf)} is at fault, with {several(len(leaf.nodes), 'node')}. {why}"
    else:
        subject, fix, ports = "uplink", UPLINK, [each["port"] for each in leaf.switches[0]["uplinks"]]
        summary = f"{_name(leaf)} has a bad uplink, for {several(len(leaf.nodes), 'node')}. {why}"
    if ports and "," not in leaf.id:
        summary += f" Ports: {listed(dict.fromkeys(ports), MOST_PORTS)}."
    return fail(f"{subject} {leaf.id}", summary, fix=fix, **figures)
