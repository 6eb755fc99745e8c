"""Whose fault a failure was, whether and where the job starts again, and what the attempts add up to."""

import json
import time

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.training_log import read_steps
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import attempts, progress
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import (
    cause,
    history,
    listing,
    page,
    plan,
    recovery,
    summary,
)
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import Host, job_state

from tests.support.ledger import Gate, node
from tests.support.train_plans import LOST_GPU, host, launch, settings, validated

JOB = {"train_script": "/work/run.py", "train_nodes": 2, "train_restarts": 2}
ECHO = "RuntimeError: Connection closed by peer\n"
FIT, SICK, SILENT = validated(), validated(findings=[LOST_GPU]), {**validated(), "facts": {}}
BUSY = validated(findings=[{**LOST_GPU, "check": "gpu.idle", "blame": "job"}])


def part(log="", state="failed", **more):
    status = {"state": state, "why": "", "working": 100, "ended": 200, "now": 205, "exit": 1, "log": "/l"}
    return {"status": {**status, "last_step": [50, 190], "first_step": [1, 110], **more}, "log": log}


def hosts_after(*parts, record=None, **variables):
    """Each part is a node's answer, or None for one that is not reached."""
    own = settings(**{**JOB, **variables})
    record = {**launch(len(parts), **{**JOB, "train_nodes": len(parts)})["record"], **(record or {})}
    return [
        Host(name, own, {"record": record, "read_at": time.time(), **each} if each else {"unreachable": True})
        for name, each in zip(record["nodes"], parts)
    ]


def attempt(run, fault, blamed=(), first=(1, 10), last=(50, 59), started=0, ended=70):
    steps = {"first_step": first and list(first), "last_step": last and list(last)}
    verdict = {"fault": fault, "summary": "So.", "blamed": dict.fromkeys(blamed, "Bad.")}
    return {"run": run, "nodes": ["node1", "node2"], "started": started, "ended": ended, **steps, **verdict}


@pytest.mark.parametrize(
    ("parts", "gate", "fault", "blamed"),
    [
        ([part(ECHO), part("KeyError: 1\n")], [FIT, FIT], "program", []),
        ([part(ECHO), part("KeyError: 1\n")], [FIT, BUSY], "program", []),
        ([part(ECHO), part("RuntimeError: HIP error\n")], [FIT, SICK], "machine", ["node2"]),
        ([part(ECHO, now=9000), part("KeyError: 1\n")], [SICK, FIT], "program", []),
        ([part(ECHO), None], [FIT, SILENT], "machine", ["node2"]),
        ([part(ECHO), part(state="lost", why="Gone.", rebooted=True)], [FIT, FIT], "machine", ["node2"]),
        ([part(ECHO), part(state="lost", why="Gone.", rebooted=False)], [FIT, FIT], "unknown", []),
        ([part(ECHO), part("RuntimeError: uncorrectable ECC error\n")], [FIT, FIT], "machine", ["node2"]),
        ([part(ECHO), part("OSError: [Errno 122] Disk quota exceeded: '/shared/a'\n")], [FIT, FIT], "program", []),
        ([part(ECHO), part("OSError: [Errno 28] No space left on device\n")], [FIT, FIT], "program", []),
        ([part(ECHO), part("OSError: [Errno 126] Required key not available: '/home'\n")], [FIT, FIT], "program", []),
        ([part(ECHO), part("RuntimeError: hipIpcGetMemHandle failed: invalid\n")], [FIT, FIT], "program", []),
        ([part("", "halted", why="Silent.", silent="node2"), part(ECHO)], [FIT, FIT], "machine", []),
        ([part("RuntimeError: Watchdog caught collective operation timeout\n"), part(ECHO)], [FIT, FIT], "hang", []),
        ([part(ECHO), part(exit=137)], [FIT, FIT], "unknown", []),
        ([part("KeyError: 1\n"), part(ECHO)], [SICK, SICK], "unknown", []),
    ],
)
def test_a_failure_is_blamed_on_the_program_a_machine_or_a_hang_or_is_unknown(parts, gate, fault, blamed):
    verdict = recovery.judge(job_state(hosts_after(*parts)), dict(zip(("node1", "node2"), gate)))
    assert (verdict["fault"], list(verdict["blamed"])) == (fault, blamed)


@pytest.mark.parametrize(
    ("line", "action"),
    [("RuntimeError: uncorrectable ECC error", "replace"), ("ROCk module is NOT loaded", "by_hand")],
)
def test_a_cause_distinguishes_a_nodes_hardware_from_its_software(line, action):
    found = cause.of_log("node1", 1, line)
    assert (found.blame, found.action) == ("node", action)


def test_a_fault_that_only_the_job_saw_enters_the_ledger_once(tmp_path):
    gate = Gate(tmp_path)
    hosts = [Host(name, gate.settings(), {}) for name in ("node1", "node2")]
    tried = [
        attempt(1, "hang", ["node2"], ended=gate.now),
        {**attempt(2, "machine", ["node1", "node2"], ended=gate.now), "entered": ["node2"]},
    ]
    for boot in (1, 2):
        gate.run(node1=node("a", boot=boot), node2=node("b"))
        recovery.enter(tried, hosts, "job", ["node1", "node2"])
    assert [len(gate.machine(each.name)["faults"]) for each in hosts] == [1, 0]


def test_the_gate_runs_once_on_the_jobs_nodes_and_on_spares_if_it_may_need_them():
    def examined(*parts, **variables):
        hosts = hosts_after(*parts, **variables)
        return recovery.to_examine(job_state(hosts), [*hosts, host("node3", hosts[0].settings)])

    assert examined(part(), part()) == ["node1", "node2", "node3"]
    assert examined(part(), part(), train_restarts=0) == examined(part(), part(), train_action="status")
    assert examined(part(), part(), train_restarts=0) == ["node1", "node2"]
    assert examined(part(), part(state="running")) == examined(part(), part(), train_action="logs") == []
    assert examined(part(), {**part(), "verdict": attempt(1, "program")}) == []
    assert len(examined(part(), {**part(), "verdict": attempt(1, "machine")})) == 3  # a spare may have come since


@pytest.mark.parametrize(
    ("tried", "words"),
    [
        ([attempt(1, "machine")], None),
        ([attempt(1, "hang"), attempt(2, "hang", last=(51, 0))], None),
        ([attempt(1, "program")], "Only a machine's fault"),
        ([attempt(1, "hang"), attempt(2, "hang")], "no step beyond"),
        ([attempt(1, "machine", last=None), attempt(2, "machine", last=None)], "no step beyond"),
        ([attempt(run, "hang", last=(run, 0)) for run in (1, 2, 3)], "the 2 restarts"),
    ],
)
def test_restarts_end_at_a_program_fault_without_progress_or_at_the_limit(tried, words):
    said = attempts.obstacle(tried, 2)
    assert words in said if words else said is None


@pytest.mark.parametrize(
    ("first", "variables", "words"),
    [
        ({**part(), "called_off": True}, {}, "has stopped it"),
        (part(), {"record": {"content": "older"}}, "edited"),
        (part(), {"train_action": "status", "train_restarts": 0}, "Run that again"),
        (part(state="succeeded"), {}, "may still be running"),
    ],
)
def test_no_restart_follows_a_stop_an_edit_a_status_query_or_a_possibly_live_run(first, variables, words):
    hosts = hosts_after(first, part(), None, **variables)
    assert words in recovery.obstacle(job_state(hosts), attempt(1, "machine"), hosts[0].settings, "newer")


def test_a_new_run_waits_until_an_unreachable_node_must_have_timed_out():
    def wait(*parts):
        return pytest.approx(recovery.seconds_until_safe(job_state(hosts_after(*parts))), abs=2)

    assert wait(part(), part()) == 0
    assert wait(part(heard={"node2": 195}), None) == 290 + recovery.MARGIN_S
    assert wait(part(heard={"node2": 195}, now=900), None) == 0
    assert wait(None, part(heard={"node1": 195}), None) == 595 + recovery.MARGIN_S


def test_a_spare_takes_the_bad_nodes_ranks():
    def again(count, *tried):
        hosts = [host(f"node{number}", settings(**JOB)) for number in range(1, count + 1)]
        return plan.launch(hosts, {each.name: FIT for each in hosts}, earlier=tried)

    made = again(3, attempt(1, "hang", ["node1"]))
    assert made["record"]["nodes"] == ["node3", "node2"]
    assert made["record"]["left_out"] == ["node1: It was blamed for run 1. Bad."]
    assert "--node_rank=1" in made["launches"]["node2"]["argv"]
    assert again(2, attempt(1, "hang", ["node1"]))["record"]["nodes"] == ["node1", "node2"]
    with pytest.raises(InputError, match=r"needs 2 nodes, and 1 can take it\.\nnode1: It was blamed"):
        again(2, attempt(1, "machine", ["node1"]))


def test_steps_that_were_done_again_are_lost_time():
    tried = [attempt(1, "machine"), attempt(2, None, first=(41, 100), last=(141, 200), started=90, ended=200)]
    found = history.account(tried)
    assert [each["lost_s"] for each in found["attempts"]] == [51, 0]  # from step 40, at 49 s, until step 41
    assert found["useful_share"] == (39 + 100) / 200
    tried[1]["first_step"] = [1, 100]
    assert history.account(tried)["lost_s"] == 90
    assert history.account([attempt(1, None, first=None, last=None)])["useful_share"] is None


@pytest.mark.parametrize(
    ("rates", "earlier", "is_slow"),
    [
        ([1000] * 30 + [600] * 10, None, True),
        ([1000] * 30 + [900] * 10, None, False),
        ([1000] * 37 + [10] * 3, None, False),
        ([600] * 40, 1000, True),
        ([1000, 1000, 10], None, False),
    ],
)
def test_a_lasting_fall_in_speed_is_a_warning(rates, earlier, is_slow):
    log = "".join(f"step: {step} loss: 2 tps: {rate}\n" for step, rate in enumerate(rates))
    tried = [{**attempt(0, "hang"), "pace": earlier and {"unit": "tokens_per_second", "early": earlier}}]
    running = {**part(state="running"), "figures": progress.figures(read_steps(log))}
    run = summary.summarize(job_state(hosts_after(running, running, record={"attempts": tried})), 36)
    for text in (summary.render(run), page.render(run)):
        assert ("fallen by 40%: 600 tokens/s for each GPU, against 1,000" in text, "Run 0" in text) == (is_slow, True)
    assert run["cost"]["gpu_hours"] == 16 * (70 + 100) / 3600


def test_with_the_default_limit_a_hang_is_reported_while_the_job_runs():
    seen = {"suspects": [{"sign": "stopped", "pid": 7, "rank": 9}], "addresses": [], "ranks": {}, "stacks": "/s"}
    hung = part(state="running", stall={"since": -1700, "allowed_s": 1800, "nodes": {"node2": seen}})
    text = summary.render(summary.summarize(job_state(hosts_after(part(state="running"), hung)), None))
    assert [
        words for words in ("is running", "rank 9 on node2 (pid 7)", "32 min", "node2:/s") if words not in text
    ] == []


def test_the_node_that_noticed_a_hang_is_not_given_as_its_cause():
    hung = part("SignalException\n", "hung", stall={"since": 100, "allowed_s": 60, "nodes": {}})
    run = summary.summarize(job_state(hosts_after(hung, hung)), None)
    assert (run["state"], run["cause"], run["stall"]["seconds"]) == ("failed", None, 100)


def test_a_batch_job_may_get_any_spare_and_names_no_node_in_its_step():
    made = launch(3, **JOB, train_launcher="slurm", train_slurm_args="--partition=gpu")
    step, pool = made["launches"]["node1"], ["node1", "node2", "node3"]
    assert [word for word in step["argv"] if word.startswith(("--nodelist", "--exclusive"))] == []
    assert {"--nodes=2", "--partition=gpu", "--requeue"} <= set(step["batch"]["options"])
    assert made["record"]["batch"] == list(json.loads(made["files"]["keeper.json"])["checks"]) == pool
    assert "node3)" in made["files"]["prolog"]


@pytest.mark.parametrize(
    ("said", "state"),
    [
        ({"queue": "PENDING, (Resources)"}, "running"),
        ({"queue": ""}, "failed"),
        ({"queue": "", "called_off": True}, "stopped"),
        ({"queue": None}, "unknown"),
    ],
)
def test_a_batch_job_is_running_while_it_is_in_slurms_queue(said, state):
    record = {"batch": ["node1", "node2"], "supervised": ["node1"], "launcher": "slurm"}
    for first in (None, {"status": None, **said}, {**part(), **said}):
        found = job_state(hosts_after(first, {"status": None, **said}, record=record))
        assert summary.summarize(found, None)["state"] == state


def test_the_list_has_each_job_once_and_says_what_it_could_not_read():
    first, second = hosts_after(part(), part())
    hosts = [
        first._replace(answer={"record": None, "jobs": {"a": first.answer, "b": {"msg": "1.json is damaged."}}}),
        second._replace(answer={"record": None, "jobs": {"a": second.answer}}),
        Host("node3", first.settings, {"unreachable": True, "msg": "No route"}),
    ]
    lines = listing.render(listing.jobs(hosts), hosts).splitlines()
    assert lines[1].split()[:3] + lines[1].split()[4:] == ["a", "failed", "1", "50", "node[1-2]"]
    assert lines[2:] == ["node3: It was not reached: No route", "node1: 1.json is damaged."]
