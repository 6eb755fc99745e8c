"""The seed of a run, and the longer sweep after a job that ended in NaN or an index error."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import REPLACE, fail, ok, unknown, verdict
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels import request, verify
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.checks.suite import suite
from ansible_collections.gpuops.rocm.plugins.module_utils._runner import runner
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import attempts
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.fleet import baseline
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.request import Tests as GateTests
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.summary import left_out
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import recovery
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import job_state

from tests.support import fleet
from tests.support.ledger import LAST, Gate, loaded, node
from tests.unit.test_train_recovery import ECHO, hosts_after, part

NAN = {"figures": {"ends_in_nan": True, "nan_count": 1, "last_step": 50}}
INDEX = part("IndexError: index 7 is out of bounds for dimension 0 with size 4\n")
PASSED, UNABLE = ok(LAST, "All agree."), unknown(None, "No kernel ran.")
WRONG = fail(LAST, "Results are wrong in FP32.", fix=REPLACE)


def gate_tests(sweep_seconds=0, **variables):
    own = {**fleet.settings(**variables), "__workspaces": [], "__sweep_seconds": sweep_seconds}
    return GateTests(own, node("a")["node"]["facts"])


def plan_of(test):
    return verify.make_plan(request.parse(test["arguments"], suite.ids), [])


def seeded(stages, seed, *findings):
    stages["kernels"]["measurements"]["seed"] = seed
    stages["kernels"]["findings"] += [{**finding, "check": "compute.sweep"} for finding in findings]
    return stages


@pytest.fixture
def swept(monkeypatch):
    def stages(machine, finding):
        """A node after the level standard under PyTorch and the longer sweep."""
        own, findings = seeded(loaded(node(machine)), 1), [{**finding, "check": "compute.sweep"}]
        measured = {**own["kernels"]["measurements"], "seed": 2}
        own["kernels"]["ran_with"] = {"backend": "torch"}
        answer = {"verdict": verdict(findings), "findings": findings, "measurements": measured}
        monkeypatch.setattr(runner.Node, "_read", lambda _node: own["node"])
        monkeypatch.setattr(runner, "verify", lambda *_: {**answer, "ran_with": {"backend": "native"}})
        return {**own, **runner.run({"steps": gate_tests(30).sweep()})}

    return stages


@pytest.mark.parametrize("seed", [0, "4294967295"])
def test_a_given_seed_reaches_every_run_of_the_kernels(seed):
    tests = gate_tests(30, validate_seed=seed)
    runs = [*tests.standard(), *tests.burn_in(8, 4), tests.again({}), *tests.sweep()]
    assert [plan_of(test)["seed"] for test in runs] == [int(seed)] * 5


def test_without_a_given_seed_the_node_draws_one_and_the_request_has_none():
    (test,) = gate_tests().standard()
    assert "seed" not in test["arguments"]
    assert len({plan_of(test)["seed"] for _each in range(3)}) > 1


@pytest.mark.parametrize("seed", [-1, request.SEEDS, "random", 1.5])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="validate_seed is"):
        fleet.settings(validate_seed=seed)


def test_seeds_are_reported_and_do_not_affect_the_baseline_comparison(tmp_path):
    gate, path = Gate(tmp_path / "ledger"), str(tmp_path / "baseline.json")

    def run(first, **variables):
        hosts = {name: seeded(loaded(node(name)), first + at, PASSED) for at, name in enumerate("abcd")}
        return gate.run(variables=variables, **hosts)

    baseline.save(path, run(10))
    made = run(20, validate_baseline=path)
    assert [host["measurements"]["kernels"]["seed"] for host in made["hosts"].values()] == [20, 21, 22, 23]
    assert made["verdict"] == "pass"


def test_the_same_fault_under_another_seed_is_recorded_and_notified_once(tmp_path):
    gate = Gate(tmp_path)
    for seed in (1, 2):
        gate.run(n1=seeded(loaded(node("a")), seed, {**WRONG, "summary": f"It is wrong. The seed was {seed}."}))
    assert (len(gate.machine("n1")["faults"]), len(gate.machine("n1")["untold"])) == (1, 1)


def test_only_a_pass_with_the_same_seed_closes_a_fault(tmp_path):
    gate = Gate(tmp_path)
    gate.run(n1=seeded(loaded(node("a")), 1, {**WRONG, "seed": 5}))
    gate.run(n1=seeded(loaded(node("a")), 2, PASSED))
    [fault] = gate.machine("n1")["faults"]
    assert not fault["closed"] and fault["overrides"] == {"validate_seed": 5}
    gate.run(n1=seeded(loaded(node("a")), 5, PASSED))
    assert gate.machine("n1")["faults"][0]["closed"]


def test_the_longer_sweep_uses_the_native_backend_and_gets_extra_time():
    standard, sweep, *_rest = gate_tests(30, validate_python="/venv/python").of_level(in_parts=False)["steps"]
    plan = plan_of(sweep)
    assert (plan["backend"], plan["steps"], plan["sweep_seconds"]) == ("native", ["first_use", "sweep"], 30)
    assert sweep["most_s"] == standard["most_s"] + 30


def test_the_longer_sweep_is_left_out_unless_it_is_asked_for_and_can_run():
    assert gate_tests().sweep() == gate_tests(30, validate_devices="cpu").sweep() == []
    assert gate_tests(30, validate_skip="compute.*").sweep() == []


@pytest.mark.parametrize(
    ("last", "is_due"),
    [
        (INDEX, True),
        (part("RuntimeError: HIP error: device-side assert triggered\n"), True),
        (part("Memory access fault by GPU node-2 on address 0x7f00. Reason: Unknown.\n"), True),
        (part("AssertionError: Rank 3: found NaN in local forward loss calculation.\n"), True),
        ({**part("KeyError: 1\n"), **NAN}, True),
        (part("KeyError: 'nanogpt'\n"), False),
        (part("FileNotFoundError: /data/inf/info.json\n"), False),
        (part("number of nan iterations: 0\nKeyError: 1\n"), False),
        ({**part("RuntimeError: uncorrectable ECC error\n"), **NAN}, False),
    ],
)
def test_a_job_that_ends_in_nan_or_a_bad_index_triggers_the_longer_sweep(last, is_due):
    assert recovery.to_sweep(job_state(hosts_after(part(ECHO), last))) == ["node1", "node2"] * is_due


@pytest.mark.parametrize(
    ("finding", "fault", "words"),
    [
        (PASSED, "program", "passed a longer sweep"),
        (WRONG, "machine", "node2: compute.sweep: Results are wrong"),
        (UNABLE, "unknown", "has not cleared the GPUs of node2"),
    ],
)
def test_the_program_is_blamed_only_after_the_longer_sweep_has_passed(swept, tmp_path, finding, fault, words):
    gate = Gate(tmp_path)
    hosts = gate.run(node1=swept("a", PASSED), node2=swept("b", finding))["hosts"]
    judged = recovery.judge(job_state(hosts_after(part(ECHO), INDEX)), hosts)
    assert (judged["fault"], words in judged["summary"]) == (fault, True)
    assert (hosts["node2"]["fit"], hosts["node2"]["measurements"]["kernels"]["seed"]) == (finding is not WRONG, 1)
    assert [each["backend"] for each in gate.machine("node2")["faults"]] == ["native"] * (finding is WRONG)
    assert [line.startswith("The longer sweep did not") for line in left_out(hosts["node2"])] == [True] * (
        finding is UNABLE
    )


def test_the_longer_and_the_standard_sweep_record_the_same_fault(swept, tmp_path):
    gate = Gate(tmp_path)
    gate.run(n1=swept("a", WRONG))
    gate.run(n1=seeded(loaded(node("a")), 3, WRONG))
    assert len(gate.machine("n1")["faults"]) == 1


def test_passing_only_the_standard_sweep_leaves_the_cause_unknown(tmp_path):
    hosts = Gate(tmp_path).run(node1=seeded(loaded(node("a")), 1, PASSED))["hosts"]
    assert recovery.judge(job_state(hosts_after(INDEX)), hosts)["fault"] == "unknown"


def test_a_job_that_finishes_in_nan_is_examined_once_and_never_restarted(swept, tmp_path):
    hosts = hosts_after({**part(state="succeeded"), **NAN})
    found = job_state(hosts)
    assert recovery.to_examine(found, hosts) == recovery.to_sweep(found) == ["node1"]
    assert recovery.judge(found, Gate(tmp_path / "a").run(node1=swept("a", PASSED))["hosts"])["fault"] == "program"
    judged = recovery.judge(found, Gate(tmp_path / "b").run(node1=swept("a", WRONG))["hosts"])
    assert "ran to its end" in recovery.obstacle(found, judged, hosts[0].settings, None)
    assert recovery.to_examine(found._replace(verdict=judged), hosts) == []
    sound = hosts_after(part(state="succeeded"))
    assert recovery.to_examine(job_state(sound), sound) == []


@pytest.mark.parametrize(
    ("log", "figures", "fault"),
    [
        (INDEX["log"], None, "unknown"),
        ("KeyError: 1\n", NAN["figures"], "unknown"),
        ("number of nan iterations: 0\nKeyError: 1\n", None, "program"),
    ],
)
def test_a_batch_job_has_no_sweep_so_nan_or_a_bad_index_leaves_the_cause_unknown(log, figures, fault):
    assert attempts.verdict_of_log(log, figures, ["node1"]).fault == fault
