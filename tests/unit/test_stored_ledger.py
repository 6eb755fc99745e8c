"""A ledger, counters and detached runs stored in format 1 are read without loss, and work resumes from them."""

import gzip
import json
import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._runner import detached, runner
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.control import collect
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.folder import Folder
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.accept import plan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.request import Tests as GateTests
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.counters import Counters
from ansible_collections.gpuops.rocm.plugins.plugin_utils._status import output, view

from tests.support import fleet
from tests.support.ansible import CHECKOUT
from tests.support.fortnight import world
from tests.support.ledger import loaded, node
from tests.support.repair import Repair

STORED = CHECKOUT / "tests/stored"
MACHINES = {"wrong": "a", "slow": "b", "rail": "c", "ticketed": "d", "cleared": "e", "waived": "f", "erring": "g"}
MACHINES.update(wiped="h", replaced="k", cut_off="l")


@pytest.fixture
def gate(tmp_path):
    found = Repair(shutil.copytree(STORED / "faults/format-1", tmp_path / "ledger"))
    found.now, found.names["cluster"] = 1798822800, set(MACHINES)
    return found


def test_each_machines_state_follows_from_its_stored_faults(gate):
    status = view.build(gate.folder, {}, 0, gate.now)
    unfit = [node["name"] for node in status["nodes"] if node["state"] == "unfit"]
    assert unfit == ["cut_off", "erring", "rail", "slow", "ticketed", "unreached", "wrong"]
    assert [node["name"] for node in status["nodes"] if node["state"] == "busy"] == ["busy"]
    assert "Ticket: reports/ticket-ticketed.txt" in output.text(status)


def test_nothing_that_was_stored_is_lost(gate):
    (path,) = STORED.glob("faults/format-1/ledger/state-*")
    old, new = json.loads(gzip.decompress(path.read_bytes())), disk.read(gate.folder)
    assert (new["today"], new["machines"].keys()) == (old["today"], old["machines"].keys())
    for key, machine in old["machines"].items():
        kept = new["machines"][key]
        assert all(kept[name] == machine[name] for name in machine.keys() & kept.keys() - {"faults", "repair"})
        assert kept["repair"].get("attempts") == machine["repair"].get("attempts")
        said = [*machine["faults"], *(trouble["finding"] for trouble in machine["troubles"].values())]
        known = [*kept["findings"], *(fault["finding"] for fault in kept["faults"])]
        assert {each["summary"] for each in said} <= {each["summary"] for each in known}


@pytest.mark.parametrize(
    ("name", "at_quick", "at_standard"),
    [
        ("wrong", False, True),
        ("slow", False, True),
        ("rail", False, False),
        ("ticketed", False, False),
        ("erring", False, True),
        ("cleared", True, True),
        ("waived", True, True),
        ("wiped", True, True),
        ("replaced", True, True),
    ],
)
def test_stored_faults_close_by_the_same_rules_as_new_ones(gate, name, at_quick, at_standard):
    for level, fit in ((dict, at_quick), (loaded, at_standard)):
        assert gate.run(**{name: level(node(MACHINES[name], boot=2))})["hosts"][name]["fit"] == fit
    assert json.loads(gzip.decompress(read_newest(gate)))["format"] == disk.FORMAT


def read_newest(gate):
    with open(disk.newest(gate.folder), "rb") as stream:
        return stream.read()


def test_an_open_fault_is_not_duplicated_and_a_closed_one_counts_towards_a_repeat(gate):
    gate.run(erring=node("g", "ras_uncorrectable"), wiped=node("h", "ras_uncorrectable", boot=2))
    assert [[fault["held"] for fault in gate.machine(name)["faults"]] for name in ("erring", "wiped")] == [
        [None],
        [None, "repeat"],
    ]


def test_a_rail_fault_closes_after_a_test_with_a_partner_and_an_interrupted_repair_resumes(gate):
    (fault,) = gate.machine("rail")["faults"]
    across = world.rails(world.Machine("c"), "wiped")
    across["findings"][0]["subject"] = fault["parts"][0]
    across["measurements"]["rails"] = {fault["parts"][0]: [{"peer": "wiped"}]}
    assert gate.run(rail={**loaded(node("c")), "fabric": across})["hosts"]["rail"]["fit"]
    assert gate.plan(cut_off=node("l", boot=2), after=3 * 3600) == {"cut_off": ("prove", "")}
    assert gate.finish(cut_off=loaded(node("l", boot=2))) == {"cut_off": "mended"}
    assert len(gate.machine("cut_off")["repair"]["attempts"]) == 1


def test_the_counters_are_read_whole(gate):
    (path,) = STORED.glob("faults/format-1/hosts/erring/*")
    assert Counters(gate.folder, "erring", "cluster").best_guess() == json.loads(path.read_text())


def stored_run(kind, tmp_path):
    return Folder(shutil.copytree(STORED / "runs/format-1/node01" / kind, tmp_path / kind))


def settings(**variables):
    own = {"rocm_expect": {"memlock": "64KiB"}, "rccl_tests_binary": "/srv", "validate_skip": "rdma.gpu_direct"}
    return {**fleet.settings(**own, **variables), "__workspaces": ["~/pytorch/*", "~/primus-env"]}


def resume(folder, request, monkeypatch):
    """Resumes a stored run, and returns the ids of the tests that it ran."""
    ran, facts = [], node("a", profile="mi300x_single")["node"]["facts"]
    monkeypatch.setattr(runner.Node, "_read", lambda _node: {"facts": facts, "findings": []})
    passed = {"verdict": "pass", "findings": [], "summary": "Fine."}
    monkeypatch.setattr(runner.Node, "_measure", lambda _node, test, *_: ran.append(test["id"]) or passed)
    monkeypatch.setattr(detached.busy, "wait", lambda _seconds: None)
    folder.put("plan", request(facts))
    detached.run(folder, folder.read("state")["boot"])
    return ran


def test_an_unfinished_burn_in_resumes_after_its_first_part(tmp_path, monkeypatch):
    own = settings(rocm_level="burn_in", validate_burn_in_seconds=12, validate_burn_in_part_seconds=4)
    folder = stored_run("burn_in", tmp_path)
    ran = resume(folder, lambda facts: GateTests(own, facts).of_level(in_parts=True), monkeypatch)
    assert ran == ["burn_in_2", "burn_in_3", "rccl"]
    first = collect(folder)["burn_in_1"]
    assert (first["kind"], first["level"], first["parts"]) == ("kernels", "burn_in", list(first["system"]["serials"]))


def test_an_acceptance_keeps_every_result_and_its_failure(tmp_path, monkeypatch):
    folder = stored_run("accept", tmp_path)
    old = {path.stem: json.loads(path.read_text()) for path in folder.path.glob("results/*")}
    for name, result in collect(folder).items():
        assert all(result[key] == old[name][key] for key in old[name].keys() - {"format", "findings", "logs"})
        assert [each for each in old[name]["findings"] if each not in result["findings"]] == []
    own = {**settings(), "accept_profile": "full", "accept_burn_in_seconds": 1, "accept_skip": []}
    ran = resume(folder, lambda facts: plan.request(own, facts), monkeypatch)
    assert sorted(ran) == sorted(name for name in old if old[name]["verdict"] == "unknown")
    assert (collect(folder)["rvs_gst"]["verdict"], len(old) - len(ran) > 5) == ("fail", True)
