"""The train playbook on lab hosts: real SSH, torchrun and gloo, and a small model whose loss falls."""

import os
import re

import pytest

from tests.lab import Lab
from tests.lab.play import Run
from tests.support.ansible import CHECKOUT, ansible
from tests.support.training import SCRIPT, TOKEN, add_node, assert_token_is_hidden, await_line, log, play, processes
from tests.support.vault import vault_flags, vaulted

UNTIL = "--until /tmp/release"


@pytest.fixture(scope="module")
def hosts():
    """node01 is unfit, so the first node of the inventory is not the first of the job."""
    with Lab() as lab:
        yield [add_node(lab, "node01", faults=["gpu_missing"]), add_node(lab, "node02"), add_node(lab, "node03")]


def test_two_nodes_train_without_the_controller_and_a_rerun_only_follows(hosts, tmp_path):
    script = tmp_path / "leaky.py"
    source = (CHECKOUT / SCRIPT["train_script"]).read_text()
    script.write_text(source.replace("    train(model", '    print("token", os.environ["HF_TOKEN"])\n    train(model'))
    flags = vault_flags(tmp_path, f"train_secrets:\n  HF_TOKEN: '{{{{ vault_token }}}}'\nvault_token: {vaulted(TOKEN)}")
    job = {
        **SCRIPT,
        "train_script": os.path.relpath(script, CHECKOUT),
        "train_args": UNTIL,
        "train_nodes": 2,
        "train_price_per_gpu_hour": "3.41",
    }

    dry = play(hosts, "--check", *flags, **job).passed()
    assert hosts[1].run("ls", user="ops").stdout == ""
    first = play(hosts, "-vvv", *flags, **job, train_wait=0).passed()
    assert (first.job["state"], first.job["nodes"]) == ("running", ["node02", "node03"])
    assert "node01: It is not fit" in first.text
    await_line(hosts[2], "leaky", "step: 41")
    for rank, host in enumerate(hosts[1:]):
        command = re.search(rf"{host.name}:\n  cd \S+ && (?:\w+=\S+ )+(.*)", dry.output)[1]
        assert f"--node_rank={rank} --master_addr={hosts[1].address}" in command
        assert processes(host).splitlines().count(command) == 1
        assert "token [removed]" in log(host, "leaky")
    assert_token_is_hidden(hosts, dry, first)

    hosts[2].run("touch /tmp/release")
    rerun = play(hosts, *flags, **job).passed()
    hosts[2].run("rm /tmp/release")
    assert set(rerun.changed.values()) == {0}
    assert (rerun.job["state"], rerun.job["run"]) == ("succeeded", 1)
    figures = rerun.job["figures"]
    assert figures["last_loss"] < figures["first_loss"] / 2
    assert figures["tokens_per_second"] == 2 * figures["tokens_per_second_per_gpu"] > 0
    assert rerun.job["cost"]["total"] == pytest.approx(3.41 * 2 * rerun.job["duration_s"] / 3600, rel=0.02)
    assert 'class="curve' in (rerun.reports / "train-leaky.html").read_text()
    assert_token_is_hidden(hosts, rerun)


def test_when_a_rank_is_killed_the_rest_stop_and_it_is_named(hosts):
    play(hosts, **SCRIPT, train_name="killed", train_args=UNTIL, train_wait=0).passed()
    await_line(hosts[2], "killed", "step:  2")
    pid = re.search(r"rank 1 of 2, pid (\d+)", log(hosts[2], "killed"))[1]
    hosts[2].run(f"kill -9 {pid}")
    for host in hosts[1:]:
        host.run("timeout 200 sh -c 'while pgrep -f small_mode[l]; do sleep 0.5; done'")
    logs = play(hosts, train_name="killed", train_action="logs").passed()
    assert logs.job["state"] == "failed"
    assert f"Cause Rank 1 on node03 (pid {pid}) was killed by SIGKILL." in logs.text
    assert "==> node02 <==" in logs.output
    assert "step:  1" in (logs.reports / "train-killed-node03.log").read_text()


def test_a_job_is_stopped_on_every_node_and_stays_stopped(hosts, tmp_path):
    go = str(tmp_path / "go")  # a NaN that came sooner would fail the run that starts the job
    (tmp_path / "idle.py").write_text(
        f"import os, time\nwhile not os.path.exists({go!r}):\n    time.sleep(0.1)\n"
        "print('step=1 loss=nan')\ntime.sleep(900)\n"
    )
    job = {**SCRIPT, "train_script": tmp_path / "idle.py"}
    for host in hosts:
        host.write(str(job["train_script"]), (tmp_path / "idle.py").read_text())
    dead = hosts[0].lab.add("node00", profile=None)
    dead.stop()
    first = play([dead, *hosts], **job, train_wait=0).passed()
    assert "node00: It was not reached" in first.text
    for host in hosts:
        host.write(go, "")
    await_line(hosts[2], "idle", "loss")
    elsewhere = Run(ansible("ansible-playbook", "playbooks/train.yml", "-i", f"{first.reports}.ini", "-l", "node01"))
    elsewhere.refused("idle was started on node[02-03]", "-l node02,node03 -e train_action=status")
    stopped = play([dead, *hosts], train_name="idle", train_action="stop").passed()
    assert stopped.job["state"] == "stopped"
    assert "NaN The loss was NaN or infinite at 1 logged step, first at step 1." in stopped.text
    play(hosts, **job).refused("idle was stopped", "train_action=restart")
    assert not any("idle.py" in processes(host) for host in hosts)


def test_a_nan_loss_has_an_unknown_cause_when_the_sweep_has_not_cleared_the_gpus(hosts, tmp_path):
    (tmp_path / "diverges.py").write_text("print('step=1 loss=nan')\n")
    job = {**SCRIPT, "train_script": os.path.relpath(tmp_path / "diverges.py", CHECKOUT)}
    done = play(hosts[1:2], **job)
    assert (done.job["state"], done.job["verdict"]["fault"]) == ("succeeded", "unknown")
    assert "The longer sweep has not cleared the GPUs of node02" in done.text


def test_kubernetes_gets_a_manifest_for_the_fit_nodes(hosts):
    run = play(hosts, train_model="deepseek", train_launcher="kubernetes", train_nodes=1).passed()
    manifest = (run.reports / "train-deepseek-v3-16b-bf16.yaml").read_text()
    assert [name in manifest for name in ("node01", "node02", "node03")] == [False, True, True]
    assert "MI300X/deepseek_v3_16b-BF16-pretrain.yaml" in manifest
    assert set(run.changed.values()) == {0}


def test_too_few_fit_nodes_start_nothing(hosts):
    play(hosts, **SCRIPT, train_name="three", train_nodes=3).refused("needs 3 nodes, and 2 can take it", "node01")
    assert "three" not in hosts[1].run("ls gpuops-jobs", user="ops", check=False).stdout
