"""From the records of a run to each host's findings, for cases that the lab cannot produce."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import mpi, pairing, request
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fabric.results import result
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fabric.views import views
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load

from tests.support.fabric import complaints
from tests.support.fabric_run import arguments

RAIL = {"device": "mlx5_0", "port": 1, "active": True, "rate_gbit_s": 400.0}


def search(nodes, rate):
    found = pairing.Search(nodes, 0.7)
    for pairs in found.rounds():
        for pair in pairs:
            found.record(pair, pairing.Outcome(rate))
    return found.result()


def record(nodes, together=None, rccl=None, **more):
    nodes = list(nodes)
    group = {"kind": "8 x MI355X", "on_cpu": False, "search": search(nodes, 360), "rccl": rccl or {}, "ended": True}
    group.update(narrowed=[], loaded=None)
    group["together"] = {"nodes": nodes, "rate": 350, "trouble": None, "detail": "", **(together or {})}
    meeting = {"nodes": nodes, "taken": {}, "head": nodes[0], "cut": {}, **more.pop("meeting", {})}
    base = {"members": nodes, "lost": {}, "late": False, "unable": {}, "rails": [], "shared": {}, "rendezvous": meeting}
    return {**base, "groups": [group] if len(nodes) > 1 else [], **more}


def judge(nodes, *records, silent=None, member=None, **given):
    own = {"address": "192.0.2.1", "stages": list(request.STAGES), "rendezvous_port": 29500, "shared_paths": []}
    own = {**own, "gpus": 8, "rails": [], "switches": {}, "perftest": True, "workstation": False, **(member or {})}
    found = views(
        dict.fromkeys(nodes, arguments(**given)), {key: {"member": own} for key in nodes}, records, silent or {}
    )
    return {view.name: result(view) for view in found}


def statuses(*given, **options):
    return {f"{host} {check} {status}" for host, check, status in complaints(judge(*given, **options))}


def each(nodes, *endings):
    return {f"{name} {ending}" for name in nodes for ending in endings}


def test_a_healthy_run_is_quiet_and_says_what_was_not_tried():
    results = judge("abcdef", record("abcdef"))
    assert complaints(results) == {}
    assert any(finding["summary"].endswith("Not tried: c, d and e.") for finding in results["a"]["findings"])
    assert results["a"]["measurements"]["untried_peers"] == 3


def test_the_smaller_side_of_a_split_cluster_is_blamed():
    assert statuses("abcd", record("a"), record("bcd")) == {"a fabric.node fail"}
    assert statuses("abcd", record("ab"), record("cd")) == each("abcd", "fabric.link fail")


def test_workstations_that_cannot_reach_each_other_stay_fit():
    results = judge("abc", *map(record, "abc"), member={"workstation": True})
    assert {own["verdict"] for own in results.values()} == {"warn"}
    assert "fabric_checks: false" in results["a"]["findings"][0]["fix"]


def test_the_survivor_of_two_is_not_blamed():
    dead = {"a": {"trouble": "SSH failed", "dead": True}}
    assert statuses("ab", record("b"), silent=dead) == {"a fabric.node fail", "b fabric.node unknown"}


def test_nodes_whose_agents_are_all_silent_are_unknown_and_a_lone_silent_one_fails():
    silent = {key: {"trouble": "connection refused"} for key in "abc"}
    assert {own["verdict"] for own in judge("abc", silent=silent).values()} == {"unknown"}
    assert statuses("abc", record("ab"), silent=silent) == {"c fabric.node fail"}


def test_checks_that_ran_out_of_time_are_unknown():
    late = record("ab", late=True, groups=[], rendezvous=None)
    found = statuses("ab", late, member={"shared_paths": ["/shared"], "rails": [RAIL]})
    checks = ("collective.correct", "cluster.rendezvous", "cluster.shared_fs", "rdma.bandwidth")
    assert found == each("ab", *(f"{check} unknown" for check in checks))


@pytest.mark.parametrize(
    ("together", "given", "ending"),
    [
        ({"rate": None, "trouble": "wrong", "detail": "3 wrong sums"}, {}, "collective.correct fail"),
        ({"rate": None, "trouble": "broken", "detail": "no answer"}, {}, "collective.correct fail"),
        ({"rate": 100}, {}, "collective.bandwidth warn"),
        ({"rate": 100}, {"min_gb_s": 200}, "collective.bandwidth fail"),
    ],
)
def test_a_bad_all_reduce_of_all_nodes_is_reported_on_each(together, given, ending):
    assert statuses("abcd", record("abcd", together), **given) == each("abcd", ending)


@pytest.mark.parametrize(
    ("meeting", "expected"),
    [
        ({"taken": {"c": "in use"}}, "c cluster.rendezvous warn"),
        ({"cut": {"c": "no answer"}}, "c cluster.rendezvous fail"),
        ({"cut": dict.fromkeys("bc", "no answer")}, "a cluster.rendezvous fail"),
    ],
)
def test_a_rendezvous_problem_is_reported_on_the_node_that_causes_it(meeting, expected):
    assert statuses("abc", record("abc", meeting=meeting)) == {expected}


@pytest.mark.parametrize(
    ("rate", "perftest", "endings"),
    [(390, True, []), (250, True, ["rdma.bandwidth warn"]), (390, False, ["rdma.bandwidth unknown"])],
)
def test_a_slow_rail_warns_and_a_rail_without_perftest_is_unknown(rate, perftest, endings):
    rails = [{"ports": dict.fromkeys("ab", RAIL), "search": search(["a", "b"], rate)}]
    found = statuses("ab", record("ab", rails=rails), member={"rails": [RAIL], "perftest": perftest})
    assert found == each("ab", *endings)


def test_writes_that_fail_on_every_rail_blame_no_cable():
    ports = [{**RAIL, "device": name} for name in ("mlx5_0", "mlx5_1")]
    rails = [{"ports": dict.fromkeys("ab", port), "search": search(["a", "b"], 390)} for port in ports]
    for rail in rails:
        rail["search"].update(sound=[], links=[["a", "b"]])
        rail["search"]["pairs"][0].update(trouble="broken", detail="Couldn't allocate MR", rate=None)
    found = statuses("ab", record("ab", rails=rails), member={"rails": ports, "perftest": True})
    assert found == each("ab", "rdma.bandwidth unknown")


def test_an_all_reduce_far_below_the_port_speed_warns():
    slow, options = record("ab", {"rate": 12}), {"member": {"rails": [RAIL] * 8}, "skip": ["rdma.*"]}
    assert statuses("ab", slow, **options) == each("ab", "collective.bandwidth warn")
    assert statuses("ab", slow) == statuses("ab", record("ab"), **options) == set()


def table(busbw, wrong=0):
    ranks = "".join(
        f"#  Rank {rank:2} Group  0 Pid 4000 on {'ab'[rank // 8]} device {rank % 8} [0000:{rank % 8}5:00] "
        "AMD Instinct MI355X\n"
        for rank in range(16)
    )
    half = f" 43650 {busbw / 1.875:.2f} {busbw:.2f} {wrong}"
    text = (
        f"# Collective test starting: all_reduce_perf\n{ranks}# out-of-place in-place\n"
        f"# size count type redop root{' time algbw busbw #wrong' * 2}\n8589934592 2147483648 float sum -1{half * 2}\n"
        f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}\n# Avg bus bandwidth    : {busbw}\n"
    )
    return {"rc": int(bool(wrong)), "stdout": text}


@pytest.mark.parametrize(
    ("answer", "ports", "endings"),
    [
        (table(369), 8, []),
        (table(200), 8, ["rccl.bandwidth fail"]),
        (table(200), 0, []),
        (table(369, wrong=4), 0, ["rccl.correct fail"]),
        ({"rc": 1, "stdout": ""}, 0, ["rccl.correct unknown"]),
    ],
)
def test_rccl_tests_results_are_reported_on_every_node(answer, ports, endings):
    runs = {"all_reduce": {"nodes": ["a", "b"], "stderr": "", "timeout": 300, **answer}}
    found = statuses("ab", record("ab", rccl=runs), member={"rails": [RAIL] * ports}, skip=["rdma.*"])
    assert found == each("ab", *endings)


def test_nodes_with_different_open_mpi_are_not_launched():
    members = [{"name": name, "folder": "/opt", "mpi_major": major} for name, major in zip("abc", (4, 4, 5))]
    assert mpi.mismatch(members[:2]) is None
    assert mpi.mismatch(members) == "b has Open MPI 4, and c has Open MPI 5."


def test_rccl_tests_that_were_required_and_did_not_run_are_unknown():
    assert statuses("ab", record("ab"), rccl_tests={"run": "always"}) == each("ab", "rccl.correct unknown")


def test_skipped_stages_do_not_run():
    assert request.stages(arguments(level="quick")) == []
    assert request.stages(arguments(devices=["cpu"], skip=["cluster.*"])) == ["collective", "rails"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("address", "node01"), ("address", "0.0.0.0"), ("rendezvous_port", 70000), ("slow_share", 70), ("timeout", 0),
     ("shared_paths", ["/"]), ("shared_paths", "data"), ("env", {"A": "b c"}), ("rccl_tests", "yes please")],
)  # fmt: skip
def test_bad_variables_are_named(name, value):
    with pytest.raises(InputError, match=f"^fabric_{name} "):
        load(["fabric"], {f"fabric_{name}": value}, lambda same: same)
