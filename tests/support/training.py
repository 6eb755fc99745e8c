"""What the tests of the train playbook share."""

import json
import re
import shlex
import shutil
import sys
import uuid

from tests.lab import TEST_PYTHON
from tests.lab.play import Run
from tests.support.ansible import ansible

TOKEN = "hf_" + "Zq7" * 11
VARIABLES = {"rocm_level": "quick", "rocm_expect": {"gpus": 1, "memlock": "64KiB"}, "train_wait": 600}
SCRIPT = {"train_script": "tests/support/small_model.py", "train_python": sys.executable}


def add_node(lab, name, **options):
    """A host with one simulated GPU, torch, and a fabric file that names its real interface."""
    host = lab.add(name, profile="mi300x_single", mounts=TEST_PYTHON, **options)
    shutil.copytree(host.node / "sys/class/net/ens1", host.node / "sys/class/net/eth0", symlinks=True)
    host.run("usermod --append --groups render,video ops")
    host.write("/etc/gpuops/fabric.env", "GLOO_SOCKET_IFNAME=eth0\nNCCL_SOCKET_IFNAME=eth0\n")
    return host


def play(hosts, *flags, book="train", env=None, **variables):
    """Run a playbook. The result has ``reports``, its report folder, and ``job``, the run's summary if there is one."""
    lab = hosts[0].lab
    reports = lab.folder / f"reports-{uuid.uuid4().hex}"
    inventory = lab.inventory(f"{reports}.ini", hosts, **{**VARIABLES, "rocm_report_dir": reports, **variables})
    own = {"HF_TOKEN": "", "WANDB_API_KEY": "", "DOCKER_IMAGE": "", **(env or {})}
    run = Run(ansible("ansible-playbook", f"playbooks/{book}.yml", "-i", inventory, *flags, env=own))
    run.reports, run.job = reports, next((json.loads(path.read_text()) for path in reports.glob("train-*.json")), None)
    return run


def log(host, name):
    return host.run(f"cat gpuops-jobs/{name}/nodes/*/*.log", user="ops", check=False).stdout


def await_line(host, name, words):
    """The job's log, once it has these words. It is an error if the job ends without them."""
    folder = f"gpuops-jobs/{name}/nodes/*"
    host.run(
        f"for i in $(seq 500); do grep -qF {shlex.quote(words)} {folder}/*.log && break; "
        f"grep -q '\"running\"' {folder}/*.state || break; sleep 0.5; done",
        user="ops",
    )
    said = log(host, name)
    assert words in said, said
    return said


def processes(host):
    return host.run("ps -ewwo args").stdout


def assert_token_is_hidden(hosts, *runs):
    """The token is in no output, report, command line or node's file, except Podman's private container config."""
    for run in runs:
        assert TOKEN not in run.output
        assert not [path for path in run.reports.rglob("*") if path.is_file() and TOKEN in path.read_text()]
    for host in hosts:
        assert TOKEN not in processes(host)
        places = "/home/ops/gpuops-jobs /home/ops/Primus /home/ops/.ansible /tmp /var/tmp /var/log /dev/shm /etc"
        for path in host.run(f"grep -rlsF -D skip -f - {places}", stdin=TOKEN, check=False).stdout.split():
            assert re.fullmatch(r"/tmp/podman-run-\d+/crun/\w+/config.json", path)
            assert host.run(f"stat -c %a {path}").stdout.endswith("00\n")
