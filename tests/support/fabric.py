"""A lab cluster for the checks across nodes, and the faults that tests put into it."""

import json
import shlex
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab import TEST_PYTHON
from tests.support.ansible import ansible

SUPPORT = Path(__file__).parent
PYTHON = "/usr/local/bin/torch-python"
WRAPPER = f'#!/bin/sh\nPYTHONPATH=/opt/support/faulty_collectives exec {shlex.quote(sys.executable)} "$@"\n'


def add_hosts(lab, count, **options):
    options = {"profile": None, "mounts": {**TEST_PYTHON, SUPPORT: "/opt/support"}, **options}
    hosts = [lab.add(f"node{len(lab.hosts) + 1:02}", **options) for _ in range(count)]
    on_all(hosts, lambda host: host.write(PYTHON, WRAPPER, 0o755))
    return hosts


def on_all(hosts, work):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(work, hosts))


def left_running(host):
    """The connecting user's processes, except SSH's own."""
    lines = host.run("ps -u ops -o stat=,args=", check=False).stdout.splitlines()
    return [line for line in lines if not line.startswith("Z") and "sshd" not in line]


def command(hosts, folder, **variables):
    """ansible-playbook's arguments for the role's run.yml, as validate calls it. Results are saved in ``folder``."""
    tasks = [
        {"ansible.builtin.import_role": {"name": "gpuops.rocm.fabric", "tasks_from": "run.yml"}},
        {
            "ansible.builtin.copy": {
                "content": "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, "
                "'__fabric_result'))) | to_json }}",
                "dest": f"{folder}/results.json",
            },
            "run_once": True,
            "delegate_to": "localhost",
        },
    ]
    (folder / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    settings = {"__fabric_python": PYTHON, "__fabric_devices": ["cpu"], **variables}
    inventory = hosts[0].lab.inventory(
        folder / "hosts", hosts, ansible_python_interpreter="/usr/bin/python3", **settings
    )
    return [folder / "play.yml", "-i", inventory, "--forks", "3"]


def run(hosts, *flags, **variables):
    """Each host's result, and Ansible's output."""
    folder = hosts[0].lab.folder / uuid.uuid4().hex
    folder.mkdir()
    done = ansible("ansible-playbook", *command(hosts, folder, **variables), *flags)
    assert done.returncode == 0, done.stdout
    return json.loads((folder / "results.json").read_text()), done.stdout


def mismatches(found, expected):
    """The summaries that are unexpected or lack the expected words, by key. A missing one is None."""
    return {
        key: found.get(key)
        for key in {*found, *expected}
        if key not in expected or expected[key] not in found.get(key, "")
    }


def complaints(results):
    """The summary of each finding that did not pass, by host, check and status."""
    return {
        (host, finding["check"], finding["status"]): finding["summary"]
        for host, result in results.items()
        for finding in result.get("findings", ())
        if finding["status"] != "pass"
    }
