"""The ``switches`` fact, the InfiniBand subnet scans, and how the report and train use them."""

import tarfile
import uuid
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.collect import collect
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.reader import Reader
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import ibnetdiscover, lldp
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows import switches as scans
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import fabric_drawing, folder, slurm_topology
from ansible_collections.gpuops.rocm.plugins.plugin_utils._run.store import SETTINGS, Store
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan

from tests.sim import write_node
from tests.support import fleet, switches, train_plans
from tests.support.switches import racks, rails, swapped


def neighbour(interface, chassis, name="leaf.acme"):
    return {"interface": interface, "id": chassis, "name": name, "port": "acme7", "names_port": True, "forwards": True}


def lldp_reports(*neighbours):
    return mock.patch.object(Reader, "lldp", lambda _self, _nothing: list(neighbours))


@pytest.mark.parametrize("text", ["", "[]", '{"lldp": [{}]}', '{"lldp": [{"interface": [{"via": "LLDP"}]}]}', "{"])
def test_empty_or_malformed_output_gives_no_switch(text):
    assert lldp.neighbours(text) == ibnetdiscover.leaves(text) == []


def test_a_port_that_sees_two_switches_gets_none_and_bonded_adapters_keep_their_own(tmp_path):
    root = write_node(tmp_path, "mi355x_roce")
    for number in (1, 2):
        (root / f"sys/class/net/bond0/lower_rdma{number}").mkdir(parents=True)
        for path in root.glob(f"sys/class/infiniband/mlx5_{number}/ports/1/gid_attrs/ndevs/*"):
            path.write_text("bond0\n")
    with lldp_reports(
        neighbour("rdma0", "A"),
        neighbour("rdma0", "B"),
        neighbour("rdma1", "C"),
        neighbour("rdma2", "D"),
        neighbour("ens1", "E"),
    ):
        found = inspect({"root": str(root)})["facts"]["switches"]
        assert inspect({"root": str(root)}, daemon=True)["facts"]["switches"] == {}
    assert {key: (each["id"], *each.get("also", ())) for key, each in found.items()} == {
        "mlx5_1:1": ("C",),
        "mlx5_2:1": ("D",),
        "ens1": ("E",),
    }


def test_a_bundle_has_the_switches_and_two_masked_bundles_share_no_switch_id(tmp_path):
    root = write_node(tmp_path / "node", "mi355x_roce")

    def bundled(mask):
        with lldp_reports(neighbour("rdma0", "acme-1"), neighbour("rdma1", "acme-1"), neighbour("rdma2", "acme-2")):
            path = collect({"root": str(root), "dest": str(tmp_path), "timeout": 20, "mask": mask}, False)["path"]
        with tarfile.open(path) as archive:
            assert any(b"acme" in archive.extractfile(member).read() for member in archive) != mask
        return [each["id"] for each in inspect({"bundle": path})["facts"]["switches"].values()]

    assert bundled(False) == ["acme-1", "acme-1", "acme-2"]
    first, second, third = bundled(True)
    assert first == second != third and {first, third}.isdisjoint(bundled(True))


class Subnets:
    """Nodes with two ports, each in a subnet of its own. ``answer`` replaces that of every scan."""

    def __init__(self, count, answer=None):
        self.store, self.count, self.answer, self.calls = Store(uuid.uuid4().hex), count, answer, []

    def facts(self, node, **more):
        alike = {"port": 1, "fabric": True, "link_layer": "InfiniBand", "state": "ACTIVE"}
        ports = [{"device": f"mlx5_{port}", "guid": switches.guid(node, port), **alike} for port in (0, 1)]
        return {"rdma_ports": ports, "switches": {}, "can_scan_subnet": True, "job": None, **more}

    def call(self, _module, arguments, _seconds):
        self.calls.append(arguments["device"])
        rail = int(arguments["device"][-1])
        adapters = {ibnetdiscover.port_key(switches.guid(node, rail), 1): str(node) for node in range(self.count)}
        return self.answer or {"leaves": [{"id": f"r{rail}", "name": "leaf", "uplinks": [], "adapters": adapters}]}

    def read(self, nodes, fabric_checks=True, **more):
        task = mock.Mock(call=self.call, is_over_srun=False, host="node")
        task.store.return_value, task.settings.return_value = (
            self.store,
            {"validate_connect_timeout": 1, "fabric_checks": fabric_checks},
        )
        for node in range(nodes):
            scans.scan(task, self.facts(node, **more))
        return self.calls


def test_each_subnet_is_scanned_once_and_never_from_a_job():
    subnets = Subnets(50)
    assert subnets.read(50, job={"id": "7"}) == subnets.read(50, can_scan_subnet=False) == []
    assert subnets.read(50, fabric_checks=False) == []
    assert subnets.read(50) == ["mlx5_0", "mlx5_1"]
    found = scans.completed(subnets.store, subnets.facts(49))["switches"]
    assert found == {f"mlx5_{n}:1": {"id": f"r{n}", "name": "leaf", "port": "49", "uplinks": []} for n in (0, 1)}


@pytest.mark.parametrize(
    ("subnets", "calls"),
    [((50, {"msg": "No."}), 2), ((50, {"msg": "Late.", "is_late": True}), 1), ((50, {"leaves": []}), 2), ((3,), 4)],
    ids=["refused", "late", "no switch", "nodes that no scan shows"],
)
def test_scanning_stops_soon_if_it_finds_nothing_new(subnets, calls):
    assert len(Subnets(*subnets).read(50)) == calls


def test_a_neighbour_that_is_a_node_of_the_run_is_not_a_switch():
    store = Store(uuid.uuid4().hex)
    store.put(SETTINGS, "node2", {})
    known = {"eth0": {"name": "node2.example.org"}, "eth1": {"name": "leaf2"}}
    assert list(scans.completed(store, {"switches": known})["switches"]) == ["eth1"]


def topology(facts, nodes=None):
    hosts = {f"n{number}": {"facts": own} for number, own in enumerate(facts, 1)}
    files = slurm_topology.files({"started": "today", "hosts": hosts}, nodes or list(hosts))
    return {name: [line for line in text.splitlines() if line[0] != "#"] for name, text in files.items()}


def test_a_group_is_one_slurm_leaf_even_with_miscabled_nodes_and_unknown_switches():
    cablings = swapped(rails(2, 3), (1, 0), (4, 5))
    cablings[1][:6] = [None] * 6
    facts = [switches.facts(each) for each in cablings]
    facts[5]["slurm"] = {"name": "gpu6"}
    lines = ["SwitchName=leaf1 Nodes=n[1-3]", "SwitchName=leaf2 Nodes=n[4-5],gpu6", "SwitchName=top Switches=leaf[1-2]"]
    assert topology(facts) == {"topology.conf": lines}


def test_a_topology_that_lacks_a_node_is_named_partial():
    known, managed = switches.facts(["a"]), {**switches.facts([None]), "switches": {"eth0": switches.switch("m", 1)}}
    partial = {"topology.conf.partial": ["SwitchName=leaf1 Nodes=n1"]}
    odd = {**known, "slurm": {"name": "a Nodes=b"}}
    assert topology([known], ["n1", "n2"]) == topology([known, {}]) == topology([known, odd]) == partial
    assert topology([known, managed]) == partial
    assert topology([managed, {}]) == {}
    assert list(topology([{**managed, "rdma_ports": []}])) == ["topology.conf"]


def test_an_outdated_topology_is_renamed_stale(tmp_path):
    def gate(cablings):
        folder.withdraw(tmp_path, watch=True)
        folder.write(fleet.report(switches.nodes(cablings).values()), str(tmp_path), watch=True)
        return sorted(path.name for path in tmp_path.glob("topology*"))

    assert gate([["a"], ["a"]]) == ["topology.conf"]
    assert gate([["a"], [None]]) == ["topology.conf.partial", "topology.conf.stale"]
    assert gate([["a"], ["a"]]) == ["topology.conf", "topology.conf.partial.stale"]


def placed(cablings, earlier=(), **variables):
    own = train_plans.settings(train_script="/work/run.py", **variables)
    hosts = [train_plans.host(f"node{number}", own) for number in range(1, len(cablings) + 1)]
    validated = {host.name: train_plans.validated() for host in hosts}
    for entry, cabling in zip(validated.values(), cablings, strict=True):
        entry["facts"].update(switches.facts(cabling))
    return "".join(name[-1] for name in plan.launch(hosts, validated, earlier=earlier)["record"]["nodes"])


@pytest.mark.parametrize(
    ("leaves", "wanted", "nodes"),
    [
        ("abab", 2, "13"),
        ("abbcbcc", 3, "235"),
        ("abbcccd", 5, "45623"),
        ("abab", None, "1324"),
        ("---", 2, "12"),
        ("-aa", 2, "23"),
    ],
)
def test_train_takes_nodes_under_few_leaves(leaves, wanted, nodes):
    assert placed([[leaf.strip("-")] for leaf in leaves], train_nodes=wanted) == nodes


def test_train_avoids_a_miscabled_node_and_takes_a_spare_beside_the_job():
    assert placed(swapped(racks(2, 3), (1, 0), (4, 0)), train_nodes=2) == "23"
    failed = {"run": 1, "nodes": ["node3", "node4"], "blamed": {"node3": "Bad."}, "fault": "machine"}
    assert placed([[leaf] for leaf in "aabbb"], [failed], train_nodes=2, train_restarts=1) == "54"


def test_an_interfaces_switch_is_drawn_only_where_one_is_blamed():
    hosts = switches.troubled([["a"]] * 4 + [["b"]])["hosts"]
    for host in hosts.values():
        host["facts"]["switches"] = {"eth0": host["facts"]["switches"]["mlx5_0:1"]}
    cards = fabric_drawing.lay_out(hosts, is_large=False)["shown"]
    assert [(row["id"], row["status"]) for card in cards for row in card["rows"]] == [("a", "fail"), ("b", "")]
    assert fabric_drawing.lay_out({"node0005": hosts["node0005"]}, is_large=False) is None
