"""The whole job on the oldest supported ansible-core, whose templating turns null into an empty string."""

import json
import subprocess
import sys

from tests.lab import SETTINGS, TEST_PYTHON, Lab
from tests.support.ansible import CHECKOUT, ansible


def test_site_at_the_standard_level(tmp_path):
    tools = tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    subprocess.run(
        [tools / "pip", "install", "-q", "-r", CHECKOUT / "requirements/oldest.txt"], check=True, timeout=600
    )
    with Lab() as lab:
        for name in ("node01", "node02"):
            lab.add(name, profile="mi300x_single", mounts=TEST_PYTHON)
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
        done = ansible(tools / "ansible-playbook", "site.yml", "-i", lab.inventory(tmp_path / "cluster", **variables))
    assert done.returncode == 0, done.stdout
    findings = json.loads((tmp_path / "report/report.json").read_text())["hosts"]["node02"]["findings"]
    passed = {finding["check"] for finding in findings if finding["status"] == "pass"}
    assert {"gpu.access", "container.image", "compute.exact", "fabric.node", "fleet.drift"} <= passed, done.stdout
