"""Jobs that meet a bad node, with real torchrun, gloo and Slurm on lab hosts. Each test starts where the last ended."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk

from tests.lab import Lab
from tests.lab.slurm import NODE, Slurm
from tests.support.ansible import CHECKOUT
from tests.support.disturbances import await_step, disturbed, job, pid_of
from tests.support.training import SCRIPT, TOKEN, add_node, assert_token_is_hidden, play, processes

STEPS = 45


@pytest.fixture(scope="module")
def hosts():
    with Lab() as lab:
        yield [add_node(lab, f"node0{number}", packages=NODE) for number in range(1, 6)]


@pytest.fixture(scope="module")
def project(hosts, tmp_path_factory):
    """A project's two runs: with an exception on one rank, and after the edit that fixes it."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "nets").mkdir()
    (folder / "nets/small.py").write_text((CHECKOUT / SCRIPT["train_script"]).read_text())
    mistake = "if os.environ['RANK'] == '1':\n    raise KeyError('rate')\n"
    variables = {**job("calm", STEPS), "train_project": folder, "train_script": "run.py"}
    variables["train_args"] += " --pause 0"
    runs = []
    for line in (mistake, ""):
        (folder / "run.py").write_text(f"import os\n{line}from nets import small\nsmall.main()\n")
        runs.append(play(hosts[:3], **variables))
    return runs


def test_an_exception_is_not_restarted_and_blames_no_node(project):
    failed = project[0].refused("KeyError: 'rate'", "Verdict The program's own fault.", "No retry Only a machine's")
    assert (failed.job["run"], failed.job["verdict"]["blamed"]) == (1, {})


def test_an_edited_project_starts_a_new_run(project):
    mended = project[1].passed().job
    assert (mended["state"], mended["run"], len(mended["attempts"])) == ("succeeded", 2, 1)


def test_the_jobs_are_listed(hosts, project):
    assert "Job State Run Started Step Nodes calm succeeded 2 " in play(hosts[:3], train_action="list").passed().text


def test_under_slurm_a_hung_job_restarts_without_the_controller(hosts, project):
    nodes = hosts[:3]
    slurm = Slurm(nodes[0], nodes).start()
    variables = {**job("batch", STEPS), "train_launcher": "slurm", "env": {"HF_TOKEN": TOKEN}}
    first = play(nodes, **variables, train_wait=0).passed()
    with disturbed(nodes[1], "stopped_rank", pid_of(await_step(nodes[0], "batch", 1, 6), 1)):
        await_step(nodes[0], "batch", 2)
        assert "small_model" not in processes(nodes[1])
        slurm.wait(lambda: slurm.run("squeue -h").stdout == "", "the queue to empty")
    done = play(nodes, train_name="batch", train_action="status").passed()
    hung, last = done.job["attempts"]
    assert (hung["fault"], list(hung["blamed"]), last["nodes"]) == ("hang", ["node02"], ["node01", "node03"])
    assert (done.job["state"], last["first_step"] > 5) == ("succeeded", True)
    assert done.job["figures"]["last_loss"] == project[1].job["figures"]["last_loss"]
    assert_token_is_hidden(nodes, first, done)


def test_a_job_survives_a_stopped_rank_a_lost_gpu_and_the_death_of_its_first_node(hosts, project, tmp_path):
    mishaps = [("stopped_rank", hosts[1], 1, 6), ("lost_gpu", hosts[2], 1, 16), ("dead_node", hosts[0], 0, 26)]
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(
            play, hosts, **{**job("rough", STEPS), "train_restarts": 3}, validate_history_dir=tmp_path
        )
        for run, (kind, victim, rank, step) in enumerate(mishaps, 1):
            with disturbed(victim, kind, pid_of(await_step(victim, "rough", run, step), rank)):
                await_step(hosts[run + 1], "rough", run + 1)
                assert kind == "dead_node" or "small_model" not in processes(victim)
        done = playing.result().passed()
    attempts = done.job["attempts"]
    assert [(each["fault"], list(each["blamed"])) for each in attempts] == [
        ("hang", ["node02"]),
        ("machine", ["node03"]),
        ("machine", ["node01"]),
        (None, []),
    ]
    assert "The others wait for rank 1 on node02" in done.text
    assert [each["first_step"] > 5 * at for at, each in enumerate(attempts)] == [True] * 4
    assert done.job["figures"]["last_loss"] == project[1].job["figures"]["last_loss"]
    assert 0 < done.job["useful_share"] < 0.5
    assert ": T in " in hosts[1].run("cat gpuops-jobs/rough/nodes/*/1.stacks", user="ops").stdout
    machines = disk.read(tmp_path)["machines"].values()
    entered = {(each["name"], fault["finding"]["check"]) for each in machines for fault in each["faults"]}
    assert entered == {("node01", "job.fault"), ("node03", "gpu.count")}
