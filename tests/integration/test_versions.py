"""site.yml on the oldest and the newest supported ansible-core, on nodes with the oldest and the newest Python.

Before 2.19, ansible-core's templating turns null into an empty string.
"""

import json
import re
import sys

import pytest

from tests.lab import SETTINGS, TEST_PYTHON, Lab
from tests.support import tools
from tests.support.ansible import ansible

pytestmark = pytest.mark.release


@pytest.mark.parametrize(("core", "controller"), [("oldest", None), ("newest", "3.13")])
def test_site_passes_at_the_standard_level(tmp_path, core, controller):
    with Lab() as lab:
        for version in ("3.9", "3.13"):
            python = tools.python(version)
            host = lab.add(f"python{version[2:]}", profile="mi300x_single", mounts={**TEST_PYTHON, python: python})
            (tmp_path / "host_vars").mkdir(exist_ok=True)
            (tmp_path / "host_vars" / host.name).write_text(f"ansible_python_interpreter: {python}/bin/python")
        lab.registry.push("lab/debian:12")
        variables = {
            **SETTINGS,
            "rocm_level": "standard",
            "rocm_expect": {"gpus": 1},
            "rocm_images": [f"{lab.registry.address}/lab/debian:12"],
            "rocm_report_dir": tmp_path / "report",
            "validate_devices": ["cpu"],
            "validate_python": sys.executable,
        }
        inventory = lab.inventory(tmp_path / "cluster", **variables)
        done = ansible(tools.installed(core, controller) / "ansible-playbook", "site.yml", "-i", inventory)
    assert done.returncode == 0, done.stdout
    # ansible-core 2.16.20 warns of its own task that checks a role's arguments.
    assert not re.search(r"DEPRECATION WARNING\]: (?!Using a mapping for `action`)", done.stdout), done.stdout
    for host in json.loads((tmp_path / "report/report.json").read_text())["hosts"].values():
        passed = {finding["check"] for finding in host["findings"] if finding["status"] == "pass"}
        assert {"gpu.access", "container.image", "compute.exact", "fabric.node", "fleet.drift"} <= passed, done.stdout
