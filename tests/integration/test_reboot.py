"""The reboot role on lab hosts, where a stand-in for shutdown changes the boot id."""

import json
import re

import pytest

from tests.lab import Lab
from tests.lab.play import playbook
from tests.support.reboots import reboots, stand_in_for_reboot


def hand_over(role, reasons):
    return {
        "ansible.builtin.import_role": {"name": "gpuops.rocm.reboot", "tasks_from": "hand_over.yml"},
        "vars": {"__reboot_for": role, "__reboot_reasons": reasons},
    }


def play(hosts, tasks, *flags, **variables):
    path = hosts[0].lab.folder / "reboots.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    return playbook(path, hosts, *flags, **variables)


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def test_a_node_reboots_once_and_only_if_nothing_forbids_it(lab):
    hosts = {name: lab.add(name, faults=["gpu_busy"] * (name == "busy")) for name in ("due", "busy", "fine", "barred")}
    for host in hosts.values():
        stand_in_for_reboot(host)
    hosts["due"].write("/home/ops/.bashrc", "echo Welcome\n")
    hosts["controller"] = lab.add("controller", node=hosts["fine"].node)  # it has the machine's own boot id
    reasons = "{{ [] if inventory_hostname == 'fine' else ['The driver is new.'] }}"
    tasks = [hand_over("first", reasons), hand_over("second", reasons)]
    run = play(list(hosts.values()), tasks, rocm_allow_reboot="{{ inventory_hostname != 'barred' }}").passed()
    assert [reboots(hosts[name]) for name in ("due", "busy", "fine", "barred")] == [1, 0, 0, 0]
    last = run.text.rpartition("4 nodes need a reboot")[2]
    for name, reason_not_rebooted in {
        "due": "It has rebooted once in this run.",
        "busy": "The GPUs are in use by a process (pid 4242, 64 GiB).",
        "barred": "Reboot it yourself, or run again with -e rocm_allow_reboot=true.",
        "controller": "This playbook runs on its kernel",
    }.items():
        assert f"{name} Why: The driver is new. Not rebooted. {reason_not_rebooted}" in last, run
    assert re.search(r"\nTo allow it: ansible-playbook \S+/reboots.yml -i \S+ -e rocm_allow_reboot=true\n", run.output)


def test_it_waits_for_the_boot_to_finish_and_no_longer_than_the_deadline(lab):
    slow, stuck = lab.add("slow", profile=None), lab.add("stuck", profile=None)
    stand_in_for_reboot(slow, at_boot="touch /tmp/booting && chown ops /tmp/booting")
    stand_in_for_reboot(stuck, at_boot="false")
    answer = "{ rm /tmp/booting && echo starting || echo running; } | tee -a /tmp/answers"
    slow.write("/usr/local/bin/systemctl", f"#!/bin/sh\n{answer}\n", 0o755)
    tasks = [{"ansible.builtin.import_role": {"name": "gpuops.rocm.reboot"}}]
    timeout = "{{ 1 if inventory_hostname == 'stuck' else 600 }}"
    run = play([slow, stuck], tasks, rocm_allow_reboot=True, reboot_reason="It is time.", reboot_timeout=timeout)
    run.refused("1 s after it was told to reboot, the node has not gone down.", "1 node needs a reboot stuck Why:")
    assert slow.run("cat /tmp/answers").stdout.split() == ["running", "starting", "running"]
