"""The gate with a dead host, a frozen host and a full disk, and after Ctrl-C."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import TEST_PYTHON, Lab
from tests.support import rccl
from tests.support.ansible import CHECKOUT, ansible
from tests.support.mishaps import fill
from tests.support.processes import wait_for

QUICK = {"rocm_level": "quick", "rocm_expect": {"gpus": 1, "memlock": "64KiB"}}
# Stops the module and the SSH session that started it. The connection stays open, and nothing answers on it.
FREEZE = """#!/bin/sh
pid=$PPID
while [ "$(ps -o user= -p $pid)" = ops ]; do kill -STOP $pid; pid=$(ps -o ppid= -p $pid); done
"""


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        first = lab.add("node01", profile="mi300x_single", mounts=TEST_PYTHON)
        for name in ("node02", "node03", "node04", "node05", "node06", "node07", "dead", "frozen", "full"):
            lab.add(name, node=first.node)
        for host in lab.hosts.values():
            host.run("usermod --append --groups render,video ops")
        lab.hosts["dead"].stop()
        lab.hosts["frozen"].write("/opt/rocm/bin/rocminfo", FREEZE, 0o755)
        for folder in ("/tmp", "/var/tmp", "/home/ops"):
            lab.hosts["full"].run(f"mount -t tmpfs -o size=64k,mode=1777 tmpfs {folder}")
            fill(lab.hosts["full"], folder)
        yield lab


def gate(lab, folder, hosts=None, env=None):
    deadlines = {"validate_read_timeout": 10, "validate_connect_timeout": 20}
    inventory = lab.inventory(folder / "cluster", hosts, **QUICK, **deadlines, rocm_report_dir=folder)
    done = ansible("ansible-playbook", "playbooks/validate.yml", "-i", inventory, env=env, timeout=180)
    assert done.returncode == 2, done.stdout
    return {
        name: {f["check"]: f["summary"] for f in host["findings"] if f["status"] in ("fail", "unknown")}
        for name, host in json.loads((folder / "report.json").read_text())["hosts"].items()
    }


def test_a_dead_a_frozen_and_a_full_host_are_named_and_the_rest_are_fit(lab, tmp_path):
    found = gate(lab, tmp_path)
    assert list(found) == list(lab.hosts)
    assert (tmp_path / "unfit.txt").read_text() == "dead\nfrozen\nfull\n"
    assert found["dead"]["host.reachable"].startswith("The host was not reached")
    assert found["frozen"] == {"host.reachable": "The host gave no answer in 30 s."}
    assert found["full"]["host.disk"] == "/tmp has 0 bytes free."


def test_the_deadline_applies_without_our_ssh_settings(lab, tmp_path):
    (tmp_path / "ansible.cfg").write_text(f"[ssh_connection]\ncontrol_path_dir = {lab.folder}\n")
    hosts = [lab.hosts[name] for name in ("frozen", "full", "node01")]
    found = gate(lab, tmp_path, hosts, {"ANSIBLE_CONFIG": str(tmp_path / "ansible.cfg")})
    assert found["frozen"] == {"host.reachable": "The host gave no answer in 30 s."}
    assert (tmp_path / "fit.txt").read_text() == "node01\n"


def running(host):
    return host.run("ps -u ops -o args= | grep -v ^sshd:", check=False).stdout


@contextlib.contextmanager
def interrupted(*command):
    """Start Ansible as a terminal's foreground job, and press Ctrl-C when the block ends."""
    argv = [Path(sys.executable).with_name(command[0]), *map(str, command[1:])]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(argv, cwd=CHECKOUT, start_new_session=True, **quiet) as controller:
        try:
            yield
        finally:
            os.killpg(controller.pid, signal.SIGINT)


def test_ctrl_c_ends_a_hanging_tool(lab, tmp_path):
    host = lab.hosts["node02"]
    host.write("/opt/rocm/bin/rocminfo", "#!/bin/sh\nexec sleep 987\n", 0o755)
    inventory = lab.inventory(tmp_path / "cluster", [host], **QUICK, validate_read_timeout=600)
    with interrupted("ansible-playbook", "playbooks/validate.yml", "-i", inventory):
        wait_for(lambda: "sleep 987" in running(host), 120)
    wait_for(lambda: not running(host), 20)


def test_ctrl_c_ends_the_burn_in(lab, tmp_path):
    host = lab.hosts["node01"]
    settings = {**QUICK, "rocm_level": "burn_in", "validate_devices": "cpu", "validate_python": sys.executable}
    inventory = lab.inventory(tmp_path / "cluster", [host], **settings, rocm_report_dir=tmp_path)
    with interrupted("ansible-playbook", "playbooks/validate.yml", "-i", inventory):
        wait_for(lambda: running(host).count("gpuops-kernels") > 1, 120)
    wait_for(lambda: not running(host), 20)


def test_ctrl_c_ends_rccl_tests(lab, tmp_path):
    host = lab.hosts["node03"]
    host.write("/srv/all_reduce_perf", rccl.STAND_IN, 0o755)
    arguments = json.dumps({"binary": "/srv", "env": {"STAND_IN_FAULT": "hang"}})
    inventory = lab.inventory(tmp_path / "cluster", [host])
    with interrupted("ansible", "all", "-i", inventory, "-m", "gpuops.rocm.rccl_test", "-a", arguments):
        wait_for(lambda: "all_reduce_perf" in running(host), 120)
    wait_for(lambda: not running(host), 20)
