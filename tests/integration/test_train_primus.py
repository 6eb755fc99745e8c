"""Primus from set-up to a job: real Podman, git, Slurm and torchrun on lab hosts, and a stand-in for primus-cli."""

import base64
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import PODMAN, TEST_PYTHON, Lab
from tests.lab.slurm import NODE, Slurm
from tests.support import primus
from tests.support.training import SCRIPT, TOKEN, add_node, assert_token_is_hidden, await_line, play

MODEL = {"train_model": "Llama-3.1-8B", "train_precision": "fp8", "train_data_dir": "/data/primus"}
BORROWED = {f"{usr}/{name}": f"/usr/{name}" for usr in ("", "/usr") for name in ("bin", "lib")} | {"/lib64": "/lib64"}
PACKAGES = [*PODMAN, "git", *NODE]
CONTAINERS = "podman ps --all --format '{{.Names}}'"


def prepare(host, archive):
    host.run("base64 -d | tar -C / -x && install -d -o ops /data/primus", stdin=archive)
    host.run(f"install -D /dev/null /data/primus/{primus.upstream.TOKENIZER}", user="ops")
    volumes = json.dumps([f"{source}:{target}:ro" for target, source in {**TEST_PYTHON, **BORROWED}.items()])
    host.write("/etc/containers/containers.conf.d/50-torch.conf", f"[containers]\nvolumes = {volumes}\n")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The hosts, and a function to run playbooks. The image borrows the host's programs and our torch."""
    archive = tmp_path_factory.mktemp("primus") / "primus.tar"
    primus.pack(archive)
    with Lab() as lab:
        hosts = [add_node(lab, name, packages=PACKAGES) for name in ("node01", "node02")]
        with ThreadPoolExecutor() as pool:
            list(pool.map(prepare, hosts, [base64.b64encode(archive.read_bytes()).decode()] * 2))
        python = f'#!/bin/sh\nexec {sys.executable} "$@"\n'
        lab.registry.push("lab/primus:1", {"/usr/local/bin/python3": python, "/tmp/keep": ""}, tree=False)
        image = f"{lab.registry.address}/lab/primus:1"
        shared = {"primus_repository": primus.REPOSITORY, "container_images_keep_free": "100MiB", "primus_image": image}

        def run(*flags, **variables):
            return play(hosts, *flags, **{**shared, **variables})

        hosts[1].run("git clone -q /srv/Primus.bundle Primus && touch Primus/break-preflight", user="ops")
        run.set_up = run(book="primus", primus_image="rocm/primus:v26.4", env={"DOCKER_IMAGE": image})
        run.image = image
        yield hosts, run


@pytest.fixture(scope="module")
def slurm(site):
    return Slurm(site[0][0], site[0]).start()


def test_the_checklist_fails_only_the_node_whose_preflight_fails(site):
    hosts, run = site
    run.set_up.refused(
        "DOCKER_IMAGE is set on the controller",
        "node01 pass gpu.count",
        "node01 pass primus.container",
        "node01 pass primus.gemm 612 TFLOP/s",
        "node01 pass primus.preflight",
        "node02 fail primus.preflight The preflight failed: [ERROR] [Primus:Preflight] ERROR: Distributed Init failed",
    )
    assert "fatal: [node01]" not in run.set_up.output
    inside = hosts[0].run("podman exec training_env env", user="ops").stdout.split()
    assert {"NVTE_CK_IS_V3_ATOMIC_FP32=1", "GLOO_SOCKET_IFNAME=eth0"} <= set(inside)


def test_podman_info_has_the_cgroup_fields_that_decide_the_pids_limit(site):
    info = json.loads(site[0][0].run("podman info --format '{{json .}}'", user="ops").stdout)
    assert {"cgroupControllers", "cgroupManager", "cgroupVersion"} <= set(info["host"])


def test_training_env_is_not_recreated_unless_allowed(site):
    hosts, run = site
    hosts[0].run("podman exec training_env touch /mine && podman stop training_env", user="ops")
    changed = run("-l", "node01", book="primus", primus_checks="no", primus_mounts="/data/primus").passed()
    assert "primus_allow_recreate=true" in changed.text
    hosts[0].run("podman exec training_env test -e /mine", user="ops")


def test_training_env_is_not_stale_when_a_logins_limits_change(site):
    hosts, run = site
    variables = {"book": "primus", "primus_checks": "no", "primus_allow_recreate": "yes"}
    run("-l", "node01", **variables).passed()
    hosts[0].run("podman exec training_env touch /mine", user="ops")
    hosts[0].write("/etc/security/limits.d/zz-lower.conf", "ops - memlock 32\nops - nofile 1000\n")
    try:
        run("-l", "node01", **variables, ansible_ssh_args="-o ControlPath=none").passed()  # each task logs in anew
    finally:
        hosts[0].run("rm /etc/security/limits.d/zz-lower.conf")
    hosts[0].run("podman exec training_env test -e /mine", user="ops")


@pytest.mark.parametrize("launcher", ["ssh", "slurm"])
def test_a_model_trains_in_the_image_on_two_nodes(site, slurm, launcher):
    hosts, run = site
    job = {**MODEL, "train_launcher": launcher, "train_name": launcher, "env": {"HF_TOKEN": TOKEN}}
    job["train_args"] = f"--training.steps 30 --until /data/primus/{launcher}"
    first = run("-vvv", **job, train_wait=0).passed()
    assert "--config examples/torchtitan/configs/MI300X/llama3.1_8B-FP8-pretrain.yaml" in first.job["command"]
    log = await_line(hosts[0], launcher, "step: 30")
    for line in ("HF_TOKEN=[removed]", "PRIMUS_TURBO_ATTN_V3_ATOMIC_FP32=1", "GLOO_SOCKET_IFNAME=eth0", "rank 0 of 2"):
        assert line in log
    assert_token_is_hidden(hosts, first)
    if launcher == "slurm":
        assert slurm.run("squeue -h -o '%D %l %T'").stdout.split() == ["2", "UNLIMITED", "RUNNING"]
        assert f" CPUs={2 * slurm.cpus} " in slurm.run("scontrol show step").stdout
        done = run(**job, train_action="stop").passed()
        assert done.job["state"] == "stopped"
        slurm.wait(lambda: slurm.run("squeue -h").stdout == "", "the queue to empty")
    else:
        hosts[1].run(f"touch /data/primus/{launcher}")
        done = run(**job).passed()
        assert done.job["state"] == "succeeded"
    assert done.job["figures"]["last_loss"] < done.job["figures"]["first_loss"] / 2
    assert [host.run(CONTAINERS, user="ops").stdout for host in hosts] == ["training_env\n"] * 2
    # In the lab a rootless container shares the host's processes and has no cgroup, so its workers outlive it.
    hosts[1].run(f"touch /data/primus/{launcher}")


def test_a_script_under_slurm_names_the_rank_that_failed_first(site, slurm, tmp_path):
    hosts, run = site
    script = tmp_path / "greedy.py"
    for host in hosts:
        host.write(
            str(script),
            "import torch, torch.distributed as dist\ndist.init_process_group('gloo')\n"
            "if dist.get_rank():\n    raise torch.OutOfMemoryError('HIP out of memory. Tried to allocate 2.00 GiB')\n"
            "dist.barrier()\n",
        )
    failed = run(**{**SCRIPT, "train_script": script}, train_launcher="slurm")
    failed.refused("on node02 (pid", "It said torch.OutOfMemoryError: HIP out of memory", "lower micro_batch_size")
