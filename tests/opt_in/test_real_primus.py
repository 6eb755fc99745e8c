"""Our commands through Primus's own scripts and command line, at three releases, on lab hosts.

    PRIMUS_CHECKOUT=~/Primus pytest tests/opt_in/test_real_primus.py

The checkout is only read, and needs the releases' tags. Nothing of it runs on this machine: its setup.sh deletes
/root/.cache. The stand-ins are what lies below Primus: the GPUs, the trainer, pip, and what setup.sh clones.
"""

import base64
import io
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import TEST_PYTHON, Lab
from tests.lab.slurm import Slurm
from tests.support import primus
from tests.support.primus import upstream
from tests.support.training import TOKEN, add_node, assert_token_is_hidden, log, play

TAGS = ("v26.2", "v26.4.0", "v26.5.1")
FOLDERS = ("runner", "primus", "examples/torchtitan", "tools/installation")
BELOW = "/opt/below"
BORROWED = ("/usr/bin", "/usr/lib", "/etc/alternatives", BELOW, *TEST_PYTHON)
PROGRAMS = {
    "pip": f'exec python {BELOW}/pip.py "$@"',
    "torchrun": f'PYTHONPATH=$PYTHONPATH:{BELOW} exec python -m torch.distributed.run "$@"',
    "rocm-smi": "echo 'GPU[0] : Card Series: AMD Instinct MI300X'; echo 'GPU[0] : GUID: 1'",
    "rocm-sdk": "",
}
PYTHONS = dict.fromkeys(("python", "python3"), f'exec {sys.executable} "$@"')
# setup.sh clones a dozen projects, and edits these files of theirs.
GIT = """\
case "$*" in clone*https://*) ;; *) [ -e .stand-in ] || exec /usr/bin/git "$@"; exit 0 ;; esac
for folder; do :; done
for file in .stand-in setup.py torchtune/modules/moe/utils.py torchao/float8/config.py \\
    torchao/csrc/rocm/swizzle/swizzle.cpp; do install -D /dev/null "$folder/$file"; done"""
AWKWARD = ["--job.description", "it's $HOME; (a b)"]
ONE_STEP = (
    f"bash runner/primus-cli direct -- train pretrain --config {upstream.CONFIG_PATHS[0]} --data_path /data/primus "
    "--training.steps 1"
)


def scripts(folder, programs):
    return {f"{folder}/{name}": f"#!/bin/sh\n{text}\n" for name, text in programs.items()}


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, timeout=300).stdout


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A repository with those tags, and of each only what starts a job: the submodules are out of a lab's reach."""
    source, folder = os.environ.get("PRIMUS_CHECKOUT"), tmp_path_factory.mktemp("Primus")
    assert source, "Set PRIMUS_CHECKOUT to a clone of https://github.com/AMD-AGI/Primus."
    primus.git(folder, "init", "-q", "-b", "main")
    for tag in TAGS:
        primus.git(folder, "rm", "-rq", "--ignore-unmatch", ".")
        for name in git(source, "ls-tree", "--name-only", tag, *FOLDERS).decode().split():
            with tarfile.open(fileobj=io.BytesIO(git(source, "archive", f"{tag}:{name}"))) as archive:
                archive.extractall(folder / name)
        primus.git(primus.write(folder, {"third_party/torchtitan/setup.py": ""}), "add", "--force", ".")
        primus.git(folder, "commit", "-qm", tag)
        primus.git(folder, "tag", tag)
    return base64.b64encode(git(folder, "bundle", "create", "-", "--all")).decode()


def prepare(host, bundle):
    host.install("--no-install-recommends", "podman", "crun", "uidmap", "git", "python3-venv")
    host.run(f"base64 -d > {primus.REPOSITORY} && install -d -o ops /data/primus", stdin=bundle)
    host.run(f"install -D /dev/null /data/primus/{upstream.TOKENIZER}", user="ops")
    volumes = [f"{path}:{path}:ro" for path in BORROWED]
    volumes += [f"/usr/{name}:/{name}:ro" for name in ("bin", "lib", "lib64")]
    host.write("/etc/containers/containers.conf.d/50-torch.conf", f"[containers]\nvolumes = {json.dumps(volumes)}\n")
    for path, text in {**scripts("/opt/programs", PROGRAMS), **scripts("/usr/local/bin", {"git": GIT})}.items():
        host.write(path, text, 0o755)
    for path in (*primus.HERE.glob("below/*.py"), primus.HERE.parent / "small_model.py"):
        host.write(f"{BELOW}/{path.name}", path.read_text())
    host.write("/etc/environment", f"PYTHONPATH={BELOW}\nLAB_PACKAGES={sysconfig.get_path('purelib')}\n")


@pytest.fixture(scope="module")
def lab():
    with Lab() as found:
        files = {**scripts("/usr/local/bin", {**PROGRAMS, **PYTHONS}), "/tmp/keep": "", "/opt/rocm/lib/keep": ""}
        found.registry.push("lab/primus:1", files, tree=False)
        yield found


@pytest.fixture(scope="module")
def hosts(lab, bundle):
    """Two hosts with one GPU each, under Slurm."""
    found = [add_node(lab, name) for name in ("node01", "node02")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(prepare, found, [bundle] * 2))
    Slurm(found[0], found).start()
    return found


def run(hosts, release, install="container", **variables):
    place = {"primus_dir": f"~/{release}", "primus_env_dir": f"~/env-{release}", "primus_packages": ["git"]}
    image = {"primus_image": f"{hosts[0].lab.registry.address}/lab/primus:1", "container_images_keep_free": "100MiB"}
    source = {"primus_repository": primus.REPOSITORY, "primus_release": release, "primus_install": install}
    return play(hosts, **place, **image, **source, primus_container=False, **variables)


def assert_checklist_passes(done, hosts):
    done.passed()
    for host in hosts:
        assert f"{host.name} pass primus.gemm" in done.text, done
        assert f"{host.name} pass primus.preflight" in done.text, done


@pytest.mark.parametrize(
    ("release", "install"),
    [*((release, "container") for release in TAGS), *((release, "bare_metal") for release in TAGS[1:])],
)
def test_primus_is_set_up_and_trains_under_each_launcher(hosts, release, install):
    assert_checklist_passes(run(hosts, release, install, book="primus"), hosts)
    for launcher in ("ssh", "slurm"):
        name = f"{launcher}-{release}-{install}"
        job = {"train_model": "llama3.1_8B", "train_data_dir": "/data/primus", "train_launcher": launcher}
        job.update(train_name=name, train_args=["--training.steps", "30", *AWKWARD], env={"HF_TOKEN": TOKEN})
        done = run(hosts, release, install, **job)
        said = log(hosts[0], name)
        assert done.status == 0, f"{done}\n{said}"
        assert done.job["figures"]["last_loss"] < done.job["figures"]["first_loss"] / 2
        assert "rank 0 of 2" in said
        given = json.loads(re.search(r"trainer: (.*)", said)[1])
        assert given["overrides"][2:4] == AWKWARD
        expected = {"MASTER_ADDR": hosts[0].address, "NVTE_CK_IS_V3_ATOMIC_FP32": "1", "GLOO_SOCKET_IFNAME": "eth0"}
        assert expected.items() <= given["env"].items()
        assert_token_is_hidden(hosts, done)


@pytest.mark.parametrize("release", TAGS)
def test_the_whole_checklist_passes_on_eight_gpus(lab, bundle, release):
    if "node08" not in lab.hosts:
        prepare(lab.add("node08", mounts=TEST_PYTHON), bundle)
        lab.hosts["node08"].run("usermod --append --groups render,video ops")
    host = lab.hosts["node08"]
    done = run([host], release, book="primus", rocm_expect={"gpus": 8})
    assert_checklist_passes(done, [host])
    assert "allreduce" in host.run(f"cat {release}/output/preflight/node08/*_perf.md", user="ops").stdout


@pytest.fixture(scope="module")
def by_root(hosts):
    """v26.4 on bare metal, built by root, who has a cache. It runs primus-cli there, on one GPU."""
    host = hosts[0]
    host.write("/root/.cache/huggingface/model", "days of downloads")
    run([host], "v26.4", "bare_metal", book="primus", primus_checks=False, ansible_user="root").passed()
    enter = "cd v26.4 && export PRIMUS_BASE=~/env-v26.4 GPUS_PER_NODE=1 && source tools/installation/env.sh && "
    return lambda command: host.run(f"bash -c {shlex.quote(enter + command)} 2>&1", check=False)


def test_only_our_guards_let_setup_sh_end_and_keep_roots_cache(hosts, by_root):
    assert by_root("cat /root/.cache/huggingface/model").stdout.endswith("days of downloads")
    fresh = hosts[0].run("PRIMUS_BASE=$(mktemp -d) bash v26.4/tools/installation/setup.sh", check=False)
    assert (fresh.returncode, "Creating venv" in fresh.stdout) == (1, True)
    assert by_root("bash tools/installation/setup.sh venv && test ! -e /root/.cache").returncode == 0


def test_upstream_refuses_what_the_stand_in_refuses(by_root):
    for words, reason in upstream.REFUSED.items():
        done = by_root(f"bash runner/primus-cli {words}")
        assert (done.returncode > 0, reason in done.stdout) == (True, True), f"{words}\n{done.stdout}"
    assert by_root(f"ls {shlex.join(upstream.CONFIG_PATHS)}").returncode == 0


def test_upstream_keeps_rocrs_choice_of_gpus_and_overwrites_hips(by_root):
    done = by_root(f"HF_TOKEN={TOKEN} HIP_VISIBLE_DEVICES=4 ROCR_VISIBLE_DEVICES=5 {ONE_STEP}")
    assert '"HIP_VISIBLE_DEVICES": "0", "ROCR_VISIBLE_DEVICES": "5"' in done.stdout
    assert "pip install -e ." in done.stdout


@pytest.mark.parametrize(("setting", "shown"), [("", False), ("--local-ranks-filter=", True)])
def test_upstream_shows_a_second_ranks_output_only_on_request(by_root, setting, shown):
    done = by_root(f"HF_TOKEN={TOKEN} GPUS_PER_NODE=2 LOCAL_RANKS={setting} {ONE_STEP}")
    assert ("rank 0 of 2" in done.stdout, "rank 1 of 2" in done.stdout) == (True, shown)
