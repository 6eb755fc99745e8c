"""Training with no SSH: when that is chosen, what Slurm is asked for, and how the controller reads a job's files."""

import os
import subprocess
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import process
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.scontrol import Node
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training import queue
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.training.runs import Run, node_folder
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import (
    allocation,
    batch,
    login,
    plan,
    recovery,
    shared,
)
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import Host, job_state

from tests.support.train_plans import host, launch, settings, validated

JOB = {"train_script": "/work/run.py", "train_launcher": "slurm", "train_nodes": 2}
REACHED, DOWN = {"record": None}, {"unreachable": True, "msg": "No route to host"}
DENIED = {"unreachable": True, "msg": "Access denied by pam_slurm_adopt: you have no active jobs on this node"}
RUNNING = {"state": "running", "pid": 1, "birth": "another boot 7", "started": 100, "working": 100}


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a shell script on the path, in place of one of Slurm's commands."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def write(name, text=""):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return write


def without_ssh(folder, **variables):
    return {**settings(**{**JOB, "train_dir": str(folder), **variables}), shared.FOLDER: str(folder)}


def stored(folder, name="node1", number=1, status=None, **changes):
    """A run of a batch job, as its keeper has left it."""
    run = Run(node_folder(str(folder), "run", name), number)
    record = launch(**JOB, train_restarts=1)["record"]
    run.claim({**record, "id": "a1", "supervised": [name], **changes})
    if status:
        run.put("state", status)


def read_hosts(own, **more):
    given = {"job": "run", "directory": own[shared.FOLDER], **more}
    return [Host(name, own, shared.act({**given, "host": name}, False)) for name in ("node1", "node2")]


def node(name, gpus=8, states=("idle",)):
    return Node(name, name, name, list(states), None, [], [], {"": gpus} if gpus else {})


@pytest.mark.parametrize(
    ("answers", "variables", "needed"),
    [
        ([DOWN, DOWN], {}, True),
        ([REACHED, DENIED], {}, True),
        ([REACHED, DOWN], {}, False),
        ([{"failed": True, "msg": "No Python."}] * 2, {}, False),
        ([DENIED, DENIED], {"train_launcher": "ssh"}, False),
        ([DENIED, DENIED], {"train_action": "status"}, False),  # its files may be on the nodes alone
    ],
)
def test_a_run_goes_on_without_ssh_only_if_the_cluster_denies_logins(program, tmp_path, answers, variables, needed):
    own = settings(**{**JOB, "train_dir": str(tmp_path), **variables})
    hosts = [Host("node", own, answer) for answer in answers]
    with mock.patch("shutil.which", return_value=None):
        assert not login.is_needed(hosts)
    program("sbatch")
    assert login.is_needed(hosts) == needed


@pytest.mark.parametrize("action", ["status", "list"])
@pytest.mark.parametrize(
    ("record", "known", "needed"),
    [({"from_login": True}, True, True), ({}, False, True), ({"launcher": "ssh"}, False, False)],
)
def test_status_and_list_use_the_jobs_record_to_decide_on_ssh(program, tmp_path, action, record, known, needed):
    program("sbatch")
    stored(tmp_path, **record)
    own = settings(train_name="run", train_action=action, train_dir=str(tmp_path))
    assert login.is_known(own) == (known and action != "list")
    assert login.is_needed([Host("node1", own, DOWN)]) == needed


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        ({"rocm_level": "quick"}, {"--nodes=2-3", "--time=15", "--gres=gpu:4", "--immediate=300"}),
        ({"train_restarts": 9}, {"--nodes=2-5", "--time=60"}),
        ({"train_nodes": None}, {"--nodes=1-5"}),
        ({"rocm_level": "burn_in", "validate_burn_in_seconds": 601}, {"--time=76", "--time-min=31"}),
    ],
)
def test_the_allocation_fits_the_job_and_the_gate(variables, wanted):
    nodes = [node("a"), node("b"), node("c", 4), node("d", 0), node("e")]
    assert wanted <= set(allocation.options(settings(**{**JOB, **variables}), nodes))


def test_the_allocation_gets_the_users_partition_account_and_qos():
    given = "-p gpu -o x.log --account=team --mail-type END --begin=now+1hour -dafterok:7 --qos high --time=9:00:00"
    asked = allocation.options(settings(**JOB, train_slurm_args=given), [node("a", 0), node("b", 0)])
    own = ["--exclusive", "--mem=0", "-p", "gpu", "--account=team", "--qos", "high", "--time=9:00:00"]
    assert asked[: len(own) + 2] == [*own, "--nodes=2-2", "--time=60"]  # the last --time counts


def test_only_nodes_in_service_are_asked_for():
    known = {"a": node("a", states=["allocated"]), "b": node("b", states=["idle", "drain"])}
    found, left_out = allocation.candidates(["a.example.org", "b", "c"], known)
    assert found == {"a.example.org": known["a"]}
    assert ("as drain" in left_out["b"], "no such node" in left_out["c"]) == (True, True)


def test_the_nodes_are_held_until_their_owner_ends_and_not_as_part_of_another_job(program, tmp_path, monkeypatch):
    program("salloc", f'SLURM_JOB_ID=7$SLURM_NTASKS "$@"; touch {tmp_path}/released')
    monkeypatch.setenv("SLURM_NTASKS", "3")
    with mock.patch.object(subprocess.Popen, "__del__"), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        assert allocation.take([], 5, owner.pid) == "7"
        assert not (tmp_path / "released").exists()
    assert process.poll((tmp_path / "released").exists, 10, 0.1)


def test_slurms_refusal_is_passed_on(program):
    program("salloc", "echo 'salloc: error: invalid partition specified: x' >&2; exit 1")
    with pytest.raises(InputError, match=r"invalid partition specified: x\n.*train_patience, which is 5 s"):
        allocation.take([], 5, os.getpid())


def test_the_job_is_a_batch_job_that_is_numbered_after_all_earlier_runs(tmp_path):
    stored(tmp_path, "node9", 4)
    own = without_ssh(tmp_path)
    hosts = [host(f"node{number}", own) for number in (1, 2, 3)]
    hosts[0] = hosts[0]._replace(answer=login.left_out(hosts[0], login.NOT_GIVEN))
    record = plan.launch(hosts, {"node2": validated(), "node3": validated()})["record"]
    assert (record["batch"], record["number"], record["from_login"]) == (["node2", "node3"], 5, True)
    with pytest.raises(InputError, match="Limit them with -l"):
        batch.refuse_node_options(without_ssh(tmp_path, train_slurm_args="-w node1"))


@pytest.mark.parametrize(("queued", "state"), [("RUNNING, node1", "running"), (None, "running"), ("", "lost")])
def test_slurms_queue_decides_whether_a_run_is_running_or_lost(tmp_path, queued, state):
    stored(tmp_path, status=RUNNING)
    with mock.patch.object(queue, "state", return_value=queued):
        hosts = read_hosts(without_ssh(tmp_path))
    status = hosts[0].answer["status"]
    assert (status["state"], bool(status.get("rebooted"))) == (state, False)
    assert recovery.to_examine(job_state(hosts), hosts) == []


def test_an_attempt_that_died_with_its_node_does_not_hide_the_next(tmp_path):
    stored(tmp_path, status=RUNNING)
    stored(tmp_path, "node2", 2, {"state": "failed", "working": 100, "why": ""})
    with mock.patch.object(queue, "state", return_value="PENDING, (Dependency)"):
        assert job_state(read_hosts(without_ssh(tmp_path))).record["number"] == 2


def test_a_job_that_may_run_over_ssh_is_neither_judged_nor_stopped(tmp_path):
    stored(tmp_path, status=RUNNING, launcher="ssh", batch=None)
    hosts = read_hosts(without_ssh(tmp_path), stop={"id": None, "state": "stopped", "why": ""})
    with pytest.raises(InputError, match="node1: run was started over SSH"):
        shared.refuse_if_unread(hosts)
    assert not list(tmp_path.rglob("*.stop"))


def test_an_edit_to_a_shared_script_starts_the_job_again(tmp_path):
    script = tmp_path / "run.py"
    script.write_text("one")
    own = without_ssh(tmp_path, train_script=str(script))
    content = read_hosts(own, needs=own["__train_needs"])[0].ready["content"]
    stored(tmp_path, status={"state": "succeeded"}, identity=own["__train_identity"], content=content)
    with mock.patch.object(queue, "state", return_value=""):
        assert not plan.decide(read_hosts(own, needs=own["__train_needs"]), False)["start"]
        script.write_text("two")
        assert plan.decide(read_hosts(own, needs=own["__train_needs"]), False)["start"]
