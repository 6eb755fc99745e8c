"""A user with no SSH trains from the login node, under real Slurm. Each test starts where the last ended."""

import json
import shlex
import sys

import pytest

from tests.support.cluster import as_user, cluster, narrow_link, running_job
from tests.support.training import TOKEN

# It runs until it is stopped, or fails if it is told to.
SCRIPT = """import os, sys, time
job, token = os.environ["SLURM_JOB_NAME"], os.environ["HF_TOKEN"]
print("step: 1 loss: 2.5 on", os.uname().nodename, "in", job, token, flush=True)
if sys.argv[1:]:
    raise KeyError("rate")
time.sleep(600)
"""


@pytest.fixture(scope="module")
def slurm():
    with cluster(4) as started:
        as_user(started, "cat > wait.py", stdin=SCRIPT)
        # The inventory then has an address for SSH, which is not Slurm's name for the node.
        address = started.run("getent hosts node03").stdout.split()[0]
        started.run(f"scontrol update nodename=node03 nodeaddr={address}", user="root")
        yield started


def command(slurm, *flags, **variables):
    given = {
        "rocm_level": "quick",
        "rocm_expect": {"memlock": "8MiB"},
        "rocm_report_dir": "report",
        "train_dir": str(slurm.controller.lab.shared / "jobs"),
        **variables,
    }
    words = ["ansible-playbook", "playbooks/train.yml", "-i", "examples/slurm/allocation.yml", "-e", json.dumps(given)]
    return f"HF_TOKEN={TOKEN} {shlex.join([*words, *flags])}"


def train(slurm, *flags, status=0, **variables):
    done = as_user(slurm, command(slurm, *flags, **variables), check=False)
    assert (done.returncode, TOKEN in done.stdout) == (status, False), done.stdout
    return " ".join(done.stdout.split())


def job(**more):
    script = {"train_script": "wait.py", "train_python": sys.executable, "train_gpus": 1}
    return {"train_launcher": "slurm", "train_nodes": 2, **script, **more}


def queue(slurm):
    return slurm.run("squeue --me -h -t pending,running -o %j").stdout.split()


def test_a_folder_that_is_not_shared_is_refused_and_nothing_stays(slurm):
    output = train(slurm, status=2, **job(train_dir="~/jobs"))
    assert "node[01-03]: It does not share /home/ops with the controller" in output, output
    assert queue(slurm) == []
    assert slurm.run("ls -d jobs .gpuops-*", check=False).stdout == ""


def test_a_killed_playbook_gives_its_nodes_back(slurm):
    script = f"""{command(slurm, **job())} > killed.log &
        until grep -q 'holds node' killed.log; do sleep 0.1; done
        squeue --me -h -o %j; kill -KILL $!; wait"""
    assert "wait-gate" in as_user(slurm, f"timeout 60 bash -c {shlex.quote(script)}").stdout
    slurm.wait(lambda: not queue(slurm), "the allocation to end", 10)


def test_the_job_starts_on_fit_nodes_and_can_be_read_and_stopped(slurm):
    with narrow_link(*slurm.nodes[:2]):
        output = train(slurm, **job(train_wait=0, train_slurm_args="-p gpu --time 30 --export=ALL"))
    assert "holds node[01-03] for the gate" in output, output
    assert "wait is running (run 1, 2 ranks on node[03-04]" in output, output
    assert "Left out node[01-02]: It is not fit: pcie.link" in output, output
    (name,) = queue(slurm)
    logs = f"cat {slurm.controller.lab.shared}/jobs/wait/nodes/*/1.log"
    slurm.wait(lambda: slurm.run(logs, check=False).stdout.count("loss") == 2, "both ranks' first step", 60)
    output = train(slurm, train_name="wait", train_action="logs")
    assert f"on node04 in {name} [removed]" in output, output
    assert ("wait is running" in output, "UNREACHABLE" in output) == (True, False), output
    assert "wait was stopped" in train(slurm, train_name="wait", train_action="stop")
    assert queue(slurm) == []


def test_a_job_is_followed_to_its_end_and_its_status_needs_no_free_node(slurm):
    failed = ("wait failed (run 2, 1 rank on node04", "KeyError: 'rate'", "Verdict The program's own fault.")
    output = train(slurm, "-l", "node04", status=2, **job(train_nodes=1, train_args="fail"))
    assert all(words in output for words in failed), output
    with running_job(slurm, "-N4 --exclusive"):
        output = train(slurm, status=2, train_name="wait", train_action="status")
        assert all(words in output for words in failed), output
        assert "Job State Run Started Step Nodes wait failed 2 " in train(slurm, train_action="list")
