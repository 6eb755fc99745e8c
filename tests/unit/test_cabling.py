"""fabric.cabling: which ports it reports, when it stays quiet, and what the ledger records."""

import dataclasses
import itertools
import random

import pytest
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fleet import cabling, profile
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fleet.fleet import Fleet, Member
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.memory import Memory
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble

from tests.support import fleet, switches
from tests.support.ledger import Gate
from tests.support.switches import nodes, racks, rails, swapped

CHECK = "fabric.cabling"
CROSSED = swapped(rails(1, 4), (1, 0), (1, 1))


def judge(cablings):
    every = [switches.facts(each, number) for number, each in enumerate(cablings, 1)]
    members = [Member(str(n), {"model": "MI355X", **profile._cabled(own)}, {}, own) for n, own in enumerate(every, 1)]
    return list(cabling.cabled_like_the_others(Fleet(members)))


def reported_ports(cablings):
    return {(int(f["host"]), int(f["subject"][5])) for f in judge(cablings) if f["status"] != "pass"}


def findings_of(report, name):
    return [(f["status"], f["subject"]) for f in report["hosts"][name]["findings"] if f["check"] == CHECK]


@pytest.mark.parametrize(
    "sound",
    [rails(1, 3), rails(3, 4), rails(2, 3, ports=4), rails(1, 4, ports=2), racks(4, 2), racks(3, 4, leaves=2)],
    ids=["three", "groups", "four ports", "two ports", "one leaf", "two leaves"],
)
def test_a_swap_of_two_cables_reports_those_two_ports_only(sound):
    assert [finding["status"] for finding in judge(sound)] == ["pass"] * len(sound)
    places = itertools.product(range(1, len(sound) + 1), range(len(sound[0])))
    pairs = [(a, b) for a, b in itertools.combinations(places, 2) if sound[a[0] - 1][a[1]] != sound[b[0] - 1][b[1]]]
    for first, second in random.Random(1).sample(pairs, min(60, len(pairs))):
        assert reported_ports(swapped(sound, first, second)) == {first, second}


def test_a_node_cabled_in_reverse_and_a_swap_on_every_node_are_found():
    assert reported_ports([rails(1, 1)[0][::-1], *rails(2, 4)]) == {(1, port) for port in range(8)}
    each = rails(1, 4)
    for node in range(1, 5):
        each = swapped(each, (node, 2 * node - 2), (node, 2 * node - 1))
    assert reported_ports(each) == {(1 + port // 2, port) for port in range(8)}


def test_a_bond_is_judged_by_both_its_switches():
    sound = [[f"a{rail}+b{rail}" for rail in range(4)]] * 4
    assert reported_ports([["a0", *sound[0][1:]], *sound]) == set()
    assert reported_ports([["a0+b1", *sound[0][1:]], *sound]) == {(1, 0)}


@pytest.mark.parametrize(
    "cablings",
    [
        pytest.param(CROSSED[:1], id="one node"),
        pytest.param(CROSSED[:2], id="one against one"),
        pytest.param([["a", "b"]] * 5 + [["b", "a"]] * 3, id="either order"),
        pytest.param([["a", "x"]] * 30 + [["a", "y"]] + [["b", "y"]] * 2, id="between two groups"),
        pytest.param([["a"]] * 9 + [["b"]], id="one port"),
        pytest.param([*rails(1, 8), ["own"] * 8, *rails(2, 1)[1:]], id="groups of one"),
        pytest.param([*rails(1, 8), rails(1, 1, ports=4)[0][::-1]], id="another kind"),
        pytest.param([[None, *rails(1, 1)[0][1:]], [None] * 8, *rails(1, 3)], id="silent ports"),
        pytest.param([[*"abcd", *"efgh"]] * 16 + [[*"abcd", *"wxyz"]] * 2, id="half the leaves shared"),
    ],
)
def test_nothing_is_reported_without_a_clear_majority(cablings):
    assert reported_ports(cablings) == set()


def test_a_randomly_cabled_fabric_raises_no_alarm():
    for seed, count in itertools.product(range(20), (12, 64)):
        chance = random.Random(seed)
        assert reported_ports([chance.sample("abcdefgh", 8) for _node in range(count)]) == set()
        assert reported_ports([chance.choices("abcd", k=8) for _node in range(count)]) == set()


def test_swapped_cables_warn_with_the_fix_until_they_are_moved(tmp_path):
    gate = Gate(tmp_path)
    report = gate.run(**nodes(CROSSED))
    first, _second = fleet.blamed(report, CHECK)["n1"]
    port, other = (subject for _status, subject in findings_of(report, "n1"))
    assert first["summary"].startswith(f"{port} leads to leaf-g0r1, port swp1. ")
    assert first["summary"].endswith("3 of 4 matching ports lead to leaf-g0r0.")
    assert first["fix"].startswith(f"Swap the cables of {port} and {other}.")
    assert (first["status"], first["blame"], report["hosts"]["n1"]["fit"]) == ("warn", "link", True)
    assert not gate.machine("n1")["faults"]

    assert findings_of(gate.run(n1=nodes(CROSSED)["n1"]), "n1") == [
        ("warn", port),
        ("warn", other),
    ]  # peers from the ledger
    assert findings_of(gate.run(n1=nodes(CROSSED)["n1"], variables={"fabric_checks": False}), "n1") == []
    assert findings_of(gate.run(n1=nodes(rails(1, 1))["n1"]), "n1") == [("pass", "n1")]
    assert not [each for each in gate.machine("n1")["findings"] if each["check"] == CHECK]


def test_with_severity_fail_a_cabling_fault_stays_open_until_the_check_passes(tmp_path):
    gate, strict = Gate(tmp_path), {"validate_severity": {CHECK: "fail"}}
    assert not gate.run(**nodes(CROSSED), variables=strict)["hosts"]["n1"]["fit"]
    assert not gate.run(**nodes([[None] * 8]), variables=strict)["hosts"]["n1"]["fit"]
    assert gate.run(**nodes(rails(1, 1)), variables=strict)["hosts"]["n1"]["fit"]


def test_a_check_run_by_the_node_keeps_its_cabling_findings_in_the_ledger(tmp_path):
    gate = Gate(tmp_path)
    gate.run(**nodes(CROSSED))
    no_switches = nodes([[None] * 8] * 4)
    runs = [
        dataclasses.replace(fleet.host_run(n, gate.settings(), no_switches[n], 9), by_node=True) for n in no_switches
    ]
    assemble(runs, gate.now, memory=Memory(runs, no_switches), save=True)
    assert [each["check"] for each in gate.machine("n1")["findings"]].count(CHECK) == 2
    assert len(findings_of(gate.run(n1=nodes(CROSSED)["n1"]), "n1")) == 2


def test_a_new_switch_is_not_outvoted_by_the_ledger(tmp_path):
    gate = Gate(tmp_path)
    gate.run(**nodes(rails(1, 8)))
    for name, stages in nodes([["new", *each[1:]] for each in rails(1, 8)]).items():
        assert not fleet.blamed(gate.run(**{name: stages}), CHECK)


def test_switches_with_one_name_are_told_apart_and_ports_are_matched_by_pci_address():
    hosts = nodes(CROSSED)
    for switch in (each for host in hosts.values() for each in host["node"]["facts"]["switches"].values()):
        switch["name"] = "sonic"
    assert "leads to sonic (g0r1)" in fleet.blamed(fleet.report(hosts.values()), CHECK)["n1"][0]["summary"]
    first, second = hosts["n1"]["node"]["facts"]["rdma_ports"][:2]
    first["pcie"], second["pcie"] = second["pcie"], first["pcie"]  # they were only numbered in another order
    assert not fleet.blamed(fleet.report(hosts.values()), CHECK)
