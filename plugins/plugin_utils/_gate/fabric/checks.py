"""Judge what was measured between nodes, from one host's point of view."""

from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._base.findings import (
    REPLACE,
    Finding,
    Fix,
    Suite,
    by_hand,
    by_role,
    fail,
    ok,
    unknown,
    warn,
    with_fix,
)
from ....module_utils._base.words import listed, several
from ....module_utils._catalog.rdma import LINE_RATE_SHARE
from ....module_utils._measure.rccl import checks
from ....module_utils._runner.result import port_name
from . import load, switches
from .rates import good, symptom, with_least
from .views import PairTests, View

suite: Suite[View] = Suite()

LATE = "The time ran out first."
MORE_TIME = by_hand("setup", "Raise fabric_timeout.")
NETWORK = by_hand("node", "Check its ports, cables and firewall (rdma.ports, rdma.errors), and /etc/gpuops/fabric.env.")
PATH = by_hand(
    "link", "Check the switch ports, cables, routes and firewalls between the two. Either node alone may be fit."
)
PORT = by_hand("node", "Check its cable, its switch port and its PCIe link.")
LONE = by_hand(
    "link", "Check its ports and cables, and its leaf switch: no other node on that switch could rule the switch out."
)
INDEPENDENT = by_hand("setup", "If these machines never share a job, set fabric_checks: false.")
EVERY_PAIR = by_hand(
    "link", "Run again with fabric_all_pairs: true to find the link, and with NCCL_DEBUG: WARN in fabric_env."
)
RAILS_SHARE = 0.25  # of what the ports could carry; healthy MI355X nodes reach 0.9


def _pair(view: View, peer: str) -> str:
    return " <-> ".join(sorted((view.name, peer)))


def _worst(tested: PairTests) -> Mapping[str, Any]:
    pairs = (tested.pairs[peer] for peer in tested.blamed_with)
    return min(pairs, key=lambda pair: ("wrong", "broken", "slow").index(pair["trouble"]))


def _bad_pairs(tested: PairTests) -> dict[str, Mapping[str, Any]]:
    return {peer: pair for peer, pair in tested.pairs.items() if pair["link"] is not None}


def _blamed(tested: PairTests, subject: str | None, trial: str, fix: Fix) -> Finding:
    pair = _worst(tested)
    what, figures = symptom(pair, tested)
    summary = f"{trial} {what}. It is bad with {listed(tested.blamed_with)}, which pass with other nodes."
    if pair["trouble"] == "wrong":
        return fail(subject, summary, fix=REPLACE)
    is_lone = any(
        leaf["verdict"] == "lone" and tested.name in leaf["nodes"] for leaf in tested.search["leaves"].values()
    )
    return with_least(fail(subject, summary, fix=LONE if is_lone else fix, **figures), tested)


@suite.check("fabric.node")
def node_passes_in_pairs(view: View) -> Iterator[Finding]:
    """The node stays up, and an all-reduce with a similar node is correct and about as fast as in other pairs.

    A node is only blamed when it fails with two partners that pass with other nodes. Those partners are cleared.
    """
    tested = view.tested
    if view.death:  # the controller's own connection may have failed, so this drains nothing
        fix = by_hand("link", f"Check its power and network, and read kernel.log. If it happens again: {REPLACE}")
        yield fail(None, f"The node dropped out of the checks across nodes: {view.death.rstrip('.')}.", fix=fix)
    elif view.unreached:
        if not view.tied and not view.cut_leaf:
            yield _cut_off(view, None)
    elif view.record and len(view.record["members"]) == 1:
        yield unknown(None, "No other node was left to pair it with.")
    elif tested and tested.blamed_with:
        yield _blamed(tested, None, "Its all-reduce", NETWORK)
    elif tested and tested.sound:
        best = max(good(tested).values())
        yield ok(None, f"Its best pair reaches {best:.3g} GB/s.", observed=round(best, 4))
    elif tested and view.group and len(tested.search["nodes"]) == 1:
        yield unknown(None, f"It was not paired, because no other node has {view.group['kind']}.", fix=INDEPENDENT)
    elif tested and not view.is_under_bad_switch() and not any(pair["link"] for pair in tested.pairs.values()):
        yield unknown(None, "It was neither cleared nor blamed: its partners died, or the time ran out.", fix=MORE_TIME)


def _cut_off(view: View, subject: str | None) -> Finding:
    if not view.member:
        raise AssertionError
    summary = f"From {view.member['address']} it has no connection with {listed(view.unreached)}."
    fix = by_hand(
        "link" if view.tied else "node", f"Open the firewall between the nodes, or set fabric_address. {INDEPENDENT}"
    )
    return (warn if view.member["workstation"] else fail)(subject, summary, fix=fix)


@suite.check("fabric.link")
def links_pass(view: View) -> Iterator[Finding]:
    """No pair of nodes is slow, wrong or disconnected for a reason that neither node explains alone.

    With only two nodes, every bad pair is reported here. The finding appears under both nodes, and lists the peers that
    were not tried; `fabric_all_pairs` tries them all. Radeon workstations that cannot reach each other only warn.
    """
    tested = view.tested
    if view.tied:
        yield _cut_off(view, _pair(view, view.unreached[0]) if len(view.unreached) == 1 else None)
    if not tested or tested.blamed_with:
        return
    for peer, pair in _bad_pairs(tested).items():
        if view.is_under_bad_switch() and pair["trouble"] != "wrong":
            continue
        what, figures = symptom(pair, tested)
        summary = f"The all-reduce of {_pair(view, peer).replace('<->', 'and')} {what}."
        if pair["link"]:
            yield with_least(fail(_pair(view, peer), summary, fix=PATH, **figures), tested, peer)
        else:
            yield unknown(_pair(view, peer), f"{summary} There was no time to try again.", fix=MORE_TIME)
    if tested.sound and not _bad_pairs(tested):
        untried = [name for name in tested.search["nodes"] if name not in tested.pairs and name != view.name]
        rest = f"Not tried: {listed(untried)}." if untried else "No pair was left untried."
        summary = f"No link is at fault with {listed(tested.pairs)}. {rest}"
        if untried and view.arguments["all_pairs"] and view.record and view.record["late"]:
            yield unknown(None, summary, fix=MORE_TIME)
        else:
            yield ok(None, summary, observed=len(tested.pairs), expected=len(tested.search["nodes"]) - 1)


suite.check("fabric.switch")(switches.switches_pass)


def together(view: View) -> Mapping[str, Any] | None:
    """The all-reduce of all remaining nodes, or of the few nodes to which its failure was narrowed."""
    runs = [view.group["together"], *view.group["narrowed"]] if view.group else []
    return next((run for run in runs if run and view.name in run["nodes"]), None)


def _all_reduce_of(view: View, run: Mapping[str, Any]) -> tuple[str, str, Fix]:
    """The subject, the start of the summary, and the fix for a failed all-reduce."""
    nodes = run["nodes"]
    if not view.group or run not in view.group["narrowed"]:
        return "fabric", f"The all-reduce of {len(nodes)} nodes", EVERY_PAIR
    words = f"The all-reduce of all nodes was narrowed to {listed(nodes)}. Theirs"
    return (" <-> ".join(sorted(nodes)), words, PATH) if len(nodes) == 2 else ("fabric", words, EVERY_PAIR)


@suite.check("collective.correct")
def all_nodes_sum_correctly(view: View) -> Iterator[Finding]:
    """All similar nodes that were not blamed run one all-reduce together, and every sum is right.

    A hang is tried twice. A failure is bisected: the finding appears under the fewest nodes that still fail, and the
    other nodes run again.
    """
    run, unable = together(view), view.obstacle or (view.record or {}).get("unable", {}).get(view.name)
    if unable:
        yield unknown("fabric", f"No all-reduce across nodes ran here: {unable.rstrip('.')}.", fix=INDEPENDENT)
    elif run and run["trouble"]:
        what = f"gives {run['detail']}" if run["trouble"] == "wrong" else f"fails ({run['detail']})"
        subject, words, fix = _all_reduce_of(view, run)
        yield fail(subject, f"{words} {what}, though each passes with other partners.", fix=fix)
    elif run:
        yield ok("fabric", f"Every sum of an all-reduce over {len(run['nodes'])} nodes is right.")
    elif view.wants("collective") and view.record and view.record["late"] and not (view.group or {}).get("ended"):
        yield unknown("fabric", f"The all-reduce across nodes did not run. {LATE}", fix=MORE_TIME)


suite.check("collective.correct")(load.holds_under_load)


@suite.check("collective.bandwidth")
def all_nodes_are_fast_enough(view: View) -> Iterator[Finding]:
    """The all-reduce of all nodes reaches `fabric_min_gb_s`. On GPUs, it warns if it is below the limit for a pair."""
    run, floor = together(view), view.arguments["min_gb_s"]
    if run and run["rate"] is not None and view.tested and view.group:
        rate, least = run["rate"], floor if view.group["on_cpu"] else view.tested.search["threshold"]
        summary = f"The all-reduce of {len(run['nodes'])} nodes reaches {rate:.3g} GB/s."
        if rate >= least:
            yield ok("fabric", summary, observed=round(rate, 4), expected=round(least, 4) or None)
        else:
            fix = by_hand(
                "link", "Look for congested links between the switches. fabric_all_pairs: true tries every pair."
            )
            judge = fail if rate < floor else warn
            yield judge("fabric", summary, fix=fix, observed=round(rate, 4), expected=round(least, 4))


@suite.check("collective.bandwidth")
def rails_are_used(view: View) -> Iterator[Finding]:
    """On GPUs, it also warns below a quarter of the RDMA ports' rate, which catches nodes that are all equally slow."""
    run = together(view)
    if run and run["rate"] is not None and view.member and view.group and not view.group["on_cpu"]:
        rates = [rail["rate_gbit_s"] or 0 for rail in view.member["rails"] if rail["active"]]
        carried = sum(rates[: view.member["gpus"]]) / 8
        if run["rate"] < RAILS_SHARE * carried:
            summary = f"The all-reduce reaches {run['rate']:.3g} GB/s, and the RDMA ports could carry {carried:g}."
            fix = by_hand(
                "setup",
                "RCCL may be using TCP. Run a job with NCCL_DEBUG=INFO, and see whether it says NET/IB or NET/Socket.",
            )
            yield warn("fabric", summary, fix=fix, observed=round(run["rate"], 4), expected=RAILS_SHARE * carried)


@suite.check("rdma.bandwidth")
def rails_are_fast_enough(view: View) -> Iterator[Finding]:
    """On each rail, `ib_write_bw` with a neighbour is about as fast as between other nodes.

    Ports and links are blamed by the same rule as nodes. A port warns if it stays under 80% of its rate with every
    partner.
    """
    if not view.wants("rails") or not view.member or not view.record:
        return
    if any(rail["active"] for rail in view.member["rails"]) and not view.member["perftest"]:
        fix = by_hand("setup", "Install the package perftest.")
        yield unknown(None, "There is no ib_write_bw on the PATH.", fix=fix)
        return
    pairs = [pair for _rail, tested in view.rails for pair in tested.pairs.values()]
    everyone = [pair for _rail, tested in view.rails for pair in tested.search["pairs"]]
    if len(view.rails) > 1 and pairs and all(pair["trouble"] == "broken" for pair in everyone):
        fix = by_hand("setup", "Check NCCL_IB_GID_INDEX, the limit on locked memory, and the routes between the ports.")
        yield unknown(None, f"Every RDMA write between the nodes failed: {pairs[0]['detail'].rstrip('.')}.", fix=fix)
        return
    measured = {(rail["device"], rail["port"]): tested for rail, tested in view.rails}
    for rail in (rail for rail in view.member["rails"] if rail["active"]):
        port, tested = port_name(rail), measured.get((rail["device"], rail["port"]))
        if view.is_under_bad_switch(port) and not (tested and tested.blamed_with):
            continue
        if tested and tested.pairs:
            yield from _rail(view, port, rail["rate_gbit_s"] or 0, tested)
        else:
            why = LATE if view.record["late"] else "No other node has perftest and a matching port."
            yield unknown(port, f"{port} was not measured. {why}")


def _rail(view: View, port: str, rated: float, tested: PairTests) -> Iterator[Finding]:
    links = {peer: pair for peer, pair in tested.pairs.items() if pair["link"]}
    if tested.blamed_with:
        yield _blamed(tested, port, f"An RDMA write on {port}", PORT)
    elif links:
        for peer, pair in links.items():
            what, figures = symptom(pair, tested)
            summary = f"An RDMA write between {port} and the matching port of {peer} {what}."
            yield with_least(fail(f"{port} {_pair(view, peer)}", summary, fix=PATH, **figures), tested, peer)
    elif not tested.sound:
        yield unknown(port, f"{port} was neither cleared nor blamed: its partners died, or the time ran out.")
    else:
        best, least = max(good(tested).values()), LINE_RATE_SHARE * rated
        summary = f"An RDMA write on {port} reaches {best:g} Gb/s each way, on a port of {rated:g}."
        if best < least:
            fix = by_hand("link", "Check the MTU, the switch's flow control, and the adapter's PCIe link.")
            yield warn(port, summary, fix=fix, observed=best, expected=least)
        else:
            yield ok(port, summary, observed=best, expected=least)


def _across(view: View, check_id: str) -> Iterator[Finding]:
    for collective, run in view.rccl_runs.items():
        for finding in checks.suite.run(run, only=[check_id]):
            finding["subject"] = f"{collective} across nodes"
            yield with_fix(finding, EVERY_PAIR) if finding["status"] == "fail" else finding


@suite.check("rccl.correct")
def rccl_tests_agree(view: View) -> Iterator[Finding]:
    """Across nodes, under `mpirun`: all-reduce, all-gather, reduce-scatter and all-to-all end with no wrong value.

    They run where rccl-tests is built with MPI. `fabric_rccl_tests: always` makes its absence unknown.
    """
    yield from _across(view, "rccl.correct")
    if view.wants("rccl") and view.group and view.record and together(view):
        missing = view.group.get("no_rccl", {}).get(view.name)
        if view.record["late"] and not view.group.get("rccl_ended"):
            yield unknown("fabric", f"rccl-tests across nodes did not finish. {LATE}", fix=MORE_TIME)
        elif not view.rccl_runs and view.arguments["rccl_tests"]["run"] == "always":
            fix = by_role("setup", "rccl_tests", rccl_tests_build="always", rccl_tests_mpi="always")
            yield unknown("fabric", f"rccl-tests did not run across nodes. {missing or 'It had no partner.'}", fix=fix)


@suite.check("rccl.bandwidth")
def rccl_tests_are_fast_enough(view: View) -> Iterator[Finding]:
    """Two nodes of the MI300X and MI350 families reach the model's floor, if they have eight ports of 400 Gb/s."""
    if view.member and sum((rail["rate_gbit_s"] or 0) >= 400 for rail in view.member["rails"]) >= 8:
        yield from _across(view, "rccl.bandwidth")


@suite.check("cluster.rendezvous")
def rendezvous_port_works(view: View) -> Iterator[Finding]:
    """`fabric_rendezvous_port` is free, and every node can reach it on the first node.

    A port in use fails on the node that would lead the job, and warns on the others.
    """
    if not view.wants("rendezvous") or not view.record or not view.member:
        return
    tried, port = view.record["rendezvous"], view.member["rendezvous_port"]
    if not tried:
        yield unknown(port, f"The port was not tried. {LATE}", fix=MORE_TIME)
        return
    nodes, head, cut = tried["nodes"], tried["head"], tried["cut"]
    nobody_reaches = len(cut) == len(nodes) - 1 > 0
    fix = by_hand(
        "setup", f"Open TCP port {port} between the nodes, or set fabric_rendezvous_port to the one that your jobs use."
    )
    if view.name in tried["taken"]:
        judge = fail if view.name == nodes[0] else warn
        fix = by_hand("setup", f"End what holds it (ss -ltnp sport = :{port}), or set fabric_rendezvous_port.")
        yield judge(port, f"A job could not listen on port {port}: {tried['taken'][view.name]}.", fix=fix)
    elif view.name == head and nobody_reaches:
        first, *_others = cut.values()
        yield fail(port, f"No other node reaches its port {port}: {first}.", fix=fix)
    elif view.name in cut and (not nobody_reaches or len(nodes) == 2):
        yield fail(port, f"It does not reach port {port} of {head}: {cut[view.name]}.", fix=fix)
    elif view.name in nodes:
        reached = "" if view.name in cut or len(nodes) == 1 else f", and reachable on {head}"
        yield ok(port, f"Port {port} is free{reached}.")


@suite.check("cluster.shared_fs")
def files_are_shared(view: View) -> Iterator[Finding]:
    """A file that one node writes in each of `fabric_shared_paths` can be read on all, at the same path."""
    if not view.wants("shared") or not view.record or not view.member:
        return
    for path in view.member["shared_paths"]:
        tried, fix = view.record["shared"].get(path), by_hand("setup", f"Mount the shared file system at {path}.")
        if not tried:
            yield unknown(path, f"{path} was not tried. {LATE}", fix=MORE_TIME)
        elif view.name in tried["troubles"]:
            yield fail(path, f"{path} cannot be opened: {tried['troubles'][view.name]}.", fix=fix)
        elif not tried["writer"]:
            summary = f"No file could be written in {path} ({tried.get('unwritten', 'the writers died')})."
            yield unknown(path, summary, fix=by_hand("setup", "Let the connecting user write there."))
        elif len(tried["readers"]) == 1 and tried["unread"]:
            yield fail(path, f"No node sees what another writes in {path}.", fix=fix)
        elif view.name in tried["unread"]:
            summary = f"It cannot read the file that {tried['writer']} wrote in {path}: {tried['unread'][view.name]}."
            yield fail(path, summary, fix=fix)
        elif len(tried["readers"]) == 1:
            yield unknown(path, f"No other node has {path} to share.")
        else:
            yield ok(path, f"{several(len(tried['readers']), 'node')} read the file that {tried['writer']} wrote.")
