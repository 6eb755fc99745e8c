"""The callback brief with a user's own tasks around the gate, on simulated trees over the local connection."""

import re

import pytest

from tests.support import tools
from tests.support.ansible import BRIEF, CHECKOUT, ansible

from .test_validate import cluster

PLAY = r"""
- hosts: all
  gather_facts: false
  tasks:
    - {name: Greet, debug: {msg: "hello {{ item }}\e[2J"}, loop: [one]}
    - {name: Write, copy: {content: "new\n", dest: "{{ inventory_hostname }}.txt"}}
    - {name: Whisper, raw: "echo hunter2; exit 3", no_log: true, ignore_errors: true}
    - {name: Swap, raw: "exit 2", failed_when: false}
    - block: [{name: Count, raw: "echo not {{ item }}; test {{ item }} = 1", loop: [1, 2]}]
      rescue: [{name: Quiet, set_fact: {went_on: true}}]
    - {gpuops.rocm.preflight: {roles: primas}, ignore_errors: true}
    - import_role: {name: gpuops.rocm.validate}
      vars: {rocm_level: quick}
"""


@pytest.mark.parametrize(
    "core", [None, *(pytest.param(name, marks=pytest.mark.release) for name in ("oldest", "newest"))]
)
def test_it_prints_changes_errors_and_debug_once_and_the_summary_last(tmp_path, core):
    dead = "\n".join(f"dead{port} ansible_host=127.0.0.1 ansible_port={port}" for port in (1, 2))
    cluster(tmp_path, {"node01": [], "node02": ["gpu_off_bus"]}, dead)
    (tmp_path / "own.yml").write_text(PLAY)
    program = "ansible-playbook"
    if core:
        program = tools.installed(core, "3.13" if core == "newest" else None) / program
    env = {**BRIEF, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")}
    done = ansible(program, "own.yml", "-i", "cluster", "--diff", cwd=tmp_path, env=env)
    before, summary = re.split(r"(?m)^(?=\d of \d nodes are fit)", done.stdout)

    assert re.findall(r"(?m)^(?:ok|ignored|rescued|FAILED|UNREACHABLE)  .*", before) == [
        "ok  dead[1-2],node[01-02]  Greet",
        "UNREACHABLE  dead[1-2]  Write",
        "ignored  node[01-02]  Whisper",
        "rescued  node[01-02]  Count",
        "ignored  node[01-02]  gpuops.rocm.preflight",
    ], done.stdout
    for words in ("    hello one [2J\n", "changed  node02  Write\n", "\n+new\n", "item 2: ", "stdout: not 2"):
        assert words in before, done.stdout
    assert "changed  node[01-02]  Swap\n" in before
    assert re.search(r"The task is at \S+/own.yml:9\n", before)
    assert not re.search(r"hunter2|Quiet|TASK|Origin|CallbackTaskResult|\x1b", done.stdout)
    assert re.search(r"node02 +FAIL +gpu.count", summary)
    assert summary.strip().splitlines()[-1].startswith("Report: ")
    assert done.returncode
