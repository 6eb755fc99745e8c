"""`make demo`, in a copy of the project that has a user's own files in it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.ansible import CHECKOUT

USERS = {
    "cluster": "[gpu_nodes]\nmine.invalid\n",
    ".rocm-images.lock.json": '{"format": 1, "images": {}}\n',
    "group_vars/all.yml": "rocm_level: burn_in\nansible_user: me\n",
}


def left_out(folder, names):
    local = ("reports", "cluster", "group_vars", "host_vars")
    return [name for name in names if name.startswith(".") or name in local] if Path(folder) == CHECKOUT else []


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "my clone"
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=left_out)
    (folder / ".venv/bin").mkdir(parents=True)
    # Stands for the install, which needs the network.
    (folder / ".venv/bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / ".venv/bin/python").chmod(0o755)
    (folder / ".venv/run.ok").touch()
    for name, text in USERS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    yield folder
    assert {name: (folder / name).read_text() for name in USERS} == USERS


def demo(folder):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # Its own process group, as a terminal would give it, and a careful user's umask.
    return subprocess.Popen(["make", "demo"], cwd=folder, text=True, process_group=0, umask=0o077, **pipes)


def lab_folder(output):
    return Path(re.search(r"-i (\S+)/work/cluster", output)[1])


def test_the_demo_brings_up_three_hosts_and_removes_them(clone):
    with demo(clone) as make:
        output = make.communicate(timeout=800)[0]
    assert make.returncode == 0, output
    assert "3 of 3 nodes are fit (quick" in output
    page = clone / re.search(r"Report: (.+)", output)[1]
    assert json.loads(page.with_name("report.json").read_text())["verdict"] == "pass"
    assert not lab_folder(output).exists()


def test_ctrl_c_removes_the_hosts(clone):
    with demo(clone) as make:
        output = ""
        while "Set up the container engine" not in output and make.poll() is None:
            output += make.stdout.readline()
        assert lab_folder(output).exists()
        os.killpg(make.pid, signal.SIGINT)
        output += make.communicate(timeout=120)[0]
    assert make.returncode != 0
    assert "Removing the hosts" in output
    # No traceback of ours. Ansible prints its own when the signal comes while it forks a worker.
    assert not re.search(r'File ".*tests/lab/', output), output
    assert not lab_folder(output).exists()
