"""The commands of the tutorial and the README, as they are printed, from a clone to a job on a lab host."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.lab import PODMAN, SETTINGS, USER, Lab
from tests.lab.system import SHORTCUTS
from tests.support import release
from tests.support.ansible import CHECKOUT
from tests.support.training import add_node

# Group variables outrank the inventory. The lab cannot pull the tutorial's image, so the job takes the tests' Python.
ON_THE_LAB = {
    **SETTINGS,
    "ansible_user": USER,
    "rocm_expect": {"gpus": 1, "memlock": "8MiB"},
    "rocm_images": [],
    "train_image": "",
    "train_python": sys.executable,
    "fabric_env": {"GLOO_SOCKET_IFNAME": "eth0", "NCCL_SOCKET_IFNAME": "eth0"},
}


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (CHECKOUT / page).read_text())


def shortcuts(folder):
    """As in the other tests, no run repeats the packing and compiling of an earlier one."""
    folder.mkdir()
    return {
        "TEST_PACKED_MODULES": str(folder),
        "TEST_BYTECODE": os.environ["TEST_BYTECODE"],
        "PYTHONPATH": f"{SHORTCUTS}/etc/python3.11",
        "ANSIBLE_CALLBACK_PLUGINS": f"{CHECKOUT}/tests/support/callbacks",
    }


def test_the_commands_lead_from_a_clone_to_a_job_and_leave_the_clone_as_it_was(tmp_path):
    clone, work = release.copy_of_checkout(tmp_path / "my clone"), tmp_path / "gpus"
    env = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.defpath}", "LC_ALL": "C.UTF-8"}
    env.update(shortcuts(tmp_path / "packed"))

    def shell(script, cwd=work, status=0):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=cwd, env=env, input="", capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    install, first_report, set_up, job = blocks("docs/tutorial.md", "sh")
    (inventory,), (script,) = blocks("docs/tutorial.md", "yaml"), blocks("docs/tutorial.md", "python")
    shell("git init -q && git add -A", clone)
    shell(install, clone)
    assert shell("git diff --name-only; git ls-files --others", clone) == ""

    (work / "cluster").write_text(inventory)
    (work / "hello.py").write_text(script)
    (work / "group_vars").mkdir()
    (work / "group_vars/gpu_nodes.yml").write_text(json.dumps(ON_THE_LAB))
    assert set(yaml.safe_load(inventory)["gpu_nodes"]["vars"]) <= set(ON_THE_LAB)
    with Lab() as lab:
        add_node(lab, "node01", packages=PODMAN).run(f"gpasswd --delete {USER} render; rm /etc/gpuops/fabric.env")
        env["ANSIBLE_SSH_COMMON_ARGS"] = f"-F {lab.ssh_config}"
        env["ANSIBLE_SSH_CONTROL_PATH_DIR"] = str(lab.folder)  # a socket's path must be short
        assert "0 of 1 nodes are fit (quick" in shell(first_report, status=2)
        assert "1 of 1 nodes are fit" in shell(set_up)
        assert "rank 0 of 1" in shell(job)

        # test_demo.py runs `make demo`. The install and the set-up are the tutorial's, which need no second run.
        _make, same_install, commands = blocks("README.md", "sh")
        assert (same_install, set_up in commands) == (install, True)
        assert "1 of 1 nodes are fit (quick" in shell(commands.replace(set_up, ""))
