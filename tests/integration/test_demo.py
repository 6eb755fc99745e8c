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

from tests.support import rocm_stand_in
from tests.support.ansible import CHECKOUT

USER_FILES = {
    "cluster": "[gpu_nodes]\nmine.invalid\n",
    ".rocm-images.lock.json": '{"format": 1, "images": {}}\n',
    "group_vars/all.yml": "rocm_level: burn_in\nansible_user: me\n",
}


def not_copied(folder, names):
    local = ("reports", "cluster", "group_vars", "host_vars")
    return [name for name in names if name.startswith(".") or name in local] if Path(folder) == CHECKOUT else []


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "my clone"
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=not_copied)
    (folder / ".venv/bin").mkdir(parents=True)
    # Replaces the install, which needs the network.
    (folder / ".venv/bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / ".venv/bin/python").chmod(0o755)
    (folder / ".venv/run.ok").touch()
    (folder / ".cache").symlink_to(rocm_stand_in.prefix().parent)
    for name, text in USER_FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    yield folder
    assert {name: (folder / name).read_text() for name in USER_FILES} == USER_FILES


def demo(folder):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # Its own process group, as a terminal would give it, and a careful user's umask.
    return subprocess.Popen(["make", "demo"], cwd=folder, text=True, process_group=0, umask=0o077, **pipes)


def lab_folder(output):
    return Path(re.search(r"The working folder is (\S+)/work/gpus", output)[1])


def test_the_demo_names_a_compute_unit_that_stays_faulty_after_a_reboot(clone):
    with demo(clone) as make:
        output = make.communicate(timeout=800)[0]
    assert make.returncode == 0, output
    assert "The GPUs are simulated" in output
    # The README's excerpt: its commands, verdicts and compute unit.
    key_lines = re.compile(r"(?m)^\$ .*|\d of 3 nodes are fit \(\w+|XCD\s+\d,\s+SE\s+\d,\s+CU\s+\d")
    shown = key_lines.findall((CHECKOUT / "README.md").read_text())
    assert len(shown) >= 5
    assert [words for words in shown if " ".join(words.split()) not in " ".join(output.split())] == []

    paths = [
        clone / folder / "report.json" for folder in dict.fromkeys(re.findall(r"(reports/\w[^/]*)/report", output))
    ]
    node02 = [json.loads(path.read_text())["hosts"]["node02"] for path in paths]
    failures = [{each["check"] for each in host["findings"] if each["status"] == "fail"} for host in node02]
    assert failures == [set(), {"compute.exact"}, {"host.history"}]
    assert [host["level"] for host in node02] == ["standard", "standard", "quick"]
    assert node02[1]["facts"]["host"]["boot_id"] != node02[2]["facts"]["host"]["boot_id"]
    assert not (clone / "reports/latest").is_symlink()
    assert not lab_folder(output).exists()


def test_ctrl_c_removes_the_hosts(clone):
    with demo(clone) as make:
        output = ""
        while "changed " not in output and make.poll() is None:
            output += make.stdout.readline()
        assert lab_folder(output).exists()
        os.killpg(make.pid, signal.SIGINT)
        output += make.communicate(timeout=120)[0]
    assert make.returncode != 0
    assert "Removing the hosts" in output
    # No traceback of ours. Ansible prints its own when the signal comes while it forks a worker.
    assert not re.search(r'File ".*tests/lab/', output), output
    assert not lab_folder(output).exists()
