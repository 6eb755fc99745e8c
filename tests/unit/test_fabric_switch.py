"""A bad leaf, uplink or loaded fabric: from the coordinator to the summary, Slurm and the ledger."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import cabling
from ansible_collections.gpuops.rocm.plugins.module_utils._runner import result
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.request import ACROSS_NODES
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import summary

from tests.support.fabric_model import Fabric, layout
from tests.support.fabric_run import GPU, run
from tests.support.ledger import Gate, loaded, node

THREE = layout(3, 3, 3)


def named(results):
    """The nodes that report each finding other than a pass."""
    found = {}
    for name, own in results.items():
        for each in (each for each in own["findings"] if each["status"] != "pass"):
            found.setdefault((each["check"], each["status"], each["subject"], each["blame"]), []).append(name)
    return found


def under(leaf, leaf_of=THREE):
    return [name for name in leaf_of if leaf_of[name] == leaf]


def rail(letter, leaf_of=THREE, **faults):
    return Fabric({name: f"{letter}{leaf[-1]}" for name, leaf in leaf_of.items()}, **faults)


@pytest.mark.parametrize("perftest", [False, True])
def test_a_sound_fabric_is_quiet(perftest):
    results = run(Fabric(THREE), perftest=perftest)
    assert named(results) == {}
    assert all("fabric.switch" in {each["check"] for each in own["findings"]} for own in results.values())


@pytest.mark.parametrize("perftest", [False, True])
@pytest.mark.parametrize("fault", ["slow", "broken"])
@pytest.mark.parametrize(("part", "ports"), [("switch", "swp0, swp1 and swp2"), ("uplink", "swp49 and swp50")])
def test_a_bad_leaf_or_uplink_gets_one_summary_that_lists_its_ports(part, ports, fault, perftest):
    faults = {"switches" if part == "switch" else "uplinks": {"leaf1": fault}}
    results = run(Fabric(THREE, **faults), perftest=perftest)
    assert named(results) == {("fabric.switch", "fail", f"{part} leaf1", "link"): under("leaf1")}
    (text,) = {each["summary"] for own in results.values() for each in own["findings"] if each["status"] == "fail"}
    assert (text.startswith("The leaf Leaf1 "), text.endswith(f"Ports: {ports}.")) == (True, True)


def test_a_bad_node_is_still_named_beside_a_bad_uplink():
    assert named(run(Fabric(THREE, uplinks={"leaf1": "slow"}, nodes={"n1-1": "slow"}))) == {
        ("fabric.switch", "fail", "uplink leaf1", "link"): under("leaf1"),
        ("fabric.node", "fail", None, "node"): ["n1-1"],
    }


def test_the_only_node_of_a_leaf_is_not_drained_for_what_may_be_the_switch():
    found = named(run(Fabric(layout(3, 3, 1), switches={"leaf2": "slow"})))
    assert found == {("fabric.node", "fail", None, "link"): ["n2-0"]}


@pytest.mark.parametrize(("perftest", "subject"), [(True, "switch b1"), (False, "switch a1,b1")])
def test_perftest_finds_the_bad_leaf_when_each_rail_has_its_own(perftest, subject):
    found = named(run(rail("a"), rail("b", switches={"b1": "slow"}), perftest=perftest))
    assert found == {("fabric.switch", "fail", subject, "link"): under("leaf1")}


def test_a_leaf_that_carries_a_whole_rail_is_compared_with_the_other_rails():
    one = layout(4)
    assert named(run(rail("a", one), rail("b", one), perftest=True)) == {}
    found = named(run(rail("a", one), rail("b", one, switches={"b0": "broken"}), perftest=True))
    assert found == {("fabric.switch", "fail", "switch b0", "link"): list(one)}


def test_nodes_that_their_leaf_cuts_off_are_not_drained():
    rest, cut = under("leaf0") + under("leaf2"), under("leaf1")
    for islands, part in (([cut], "uplink"), ([[name] for name in cut], "switch")):
        found = named(run(Fabric(THREE), islands=[rest, *islands]))
        assert found == {("fabric.switch", "fail", f"{part} leaf1", "link"): cut}
    found = named(run(Fabric(THREE), islands=[rest + cut[1:], cut[:1]]))
    assert found == {("fabric.node", "fail", None, "node"): cut[:1]}


def test_a_failed_all_reduce_of_all_nodes_is_reported_on_the_two_that_cause_it():
    found = named(run(Fabric(layout(4, 4, 4), links={frozenset(["n1-1", "n1-2"]): "broken"})))
    assert found == {("collective.correct", "fail", "n1-1 <-> n1-2", "link"): ["n1-1", "n1-2"]}


def test_a_node_lists_the_switches_of_its_active_ports_and_its_tcp_interface():
    ports = [
        {"device": name, "port": 1, "fabric": True, "state": state, "interface": interface}
        for name, state, interface in (("mlx5_0", "ACTIVE", "eth1"), ("mlx5_1", "DOWN", "eth2"))
    ]
    switches = {"mlx5_0:1": {"id": "a", "also": [{"id": "b"}]}, "mlx5_1:1": {"id": "c"}, "eth0": {"id": "d"}}

    def ids(interface):
        found = cabling.of_node({"rdma_ports": ports, "switches": switches}, interface)
        return {way: "".join(each["id"] for each in ends) for way, ends in found.items()}

    assert ids("eth0") == {"mlx5_0:1": "ab", "tcp": "d"}
    assert ids("eth1") == {"mlx5_0:1": "ab", "tcp": "ab"}
    assert ids("bond0") == ids(None) == {"mlx5_0:1": "ab"}


@pytest.mark.parametrize(
    ("under_load", "expected"),
    [
        ({}, {}),
        ({"n0-1": {"products": {GPU: False}}}, {("collective.correct", "fail", GPU, "node"): ["n0-1"]}),
        ({"n0-1": {"trouble": "SIGSEGV"}}, {("collective.correct", "fail", "fabric under load", "link"): list(THREE)}),
        (
            {name: {"products": {GPU: False}} for name in THREE},
            {("collective.correct", "unknown", "fabric under load", "setup"): list(THREE)},
        ),
    ],
)
def test_a_burn_in_loads_all_nodes_together(under_load, expected):
    assert named(run(Fabric(THREE), under_load=under_load, load_seconds=60)) == expected
    assert named(run(Fabric(THREE), under_load=under_load)) == {}


class Site(Gate):
    def unfit(self, fabric, only=None, **given):
        results = run(fabric, islands=only and [only], **given)
        hosts = {name: loaded(node(name)) for name in results}
        for name, own in hosts.items():
            own["fabric"] = result.of_test(ACROSS_NODES, results[name], own["node"]["facts"], self.moment + 1.5)
            own["fabric"]["parts"].append(GPU)  # validate adds the GPUs that the kernels ran on
        self.report = self.run(**hosts)
        self.summary = " ".join(summary.render(self.report, "", "").split())
        return [name for name, host in self.report["hosts"].items() if not host["fit"]]

    def drained(self):
        return [name for name, host in self.report["hosts"].items() if health.of(host)["faults"]]


@pytest.mark.parametrize("part", ["switches", "uplinks"])
def test_a_switch_fault_is_reported_once_drains_no_node_and_closes_only_when_fast_again(tmp_path, part):
    site, slow, nodes = Site(tmp_path), Fabric(THREE, **{part: {"leaf1": "slow"}}), under("leaf1")
    assert site.unfit(slow) == nodes
    assert (site.summary.count("FAIL"), site.summary.count("ansible-playbook"), site.drained()) == (1, 1, [])
    assert " -l " not in site.summary
    assert site.unfit(slow, only=nodes) == nodes  # they pass, with nothing faster beside them
    assert site.drained() == []
    assert site.unfit(Fabric({name: f"new {leaf}" for name, leaf in THREE.items()})) == []


def test_a_slow_node_stays_unfit_when_retested_with_only_one_partner(tmp_path):
    site, slow, pair = Site(tmp_path), Fabric(THREE, nodes={"n0-0": "slow"}), ["n0-0", "n0-1"]
    assert site.unfit(slow) == site.drained() == ["n0-0"]
    assert site.unfit(slow, only=pair) == ["n0-0"]
    assert "GB/s or more" in site.summary
    assert site.unfit(Fabric(THREE), only=pair) == []


def test_a_fault_under_load_closes_only_under_load(tmp_path):
    site = Site(tmp_path)
    assert site.unfit(Fabric(THREE), load_seconds=60, under_load={"n0-1": {"products": {GPU: False}}}) == ["n0-1"]
    assert site.unfit(Fabric(THREE)) == ["n0-1"]
    assert "rocm_level=burn_in" in site.summary
    assert site.unfit(Fabric(THREE), load_seconds=60) == []
