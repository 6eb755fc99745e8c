"""An ordinary user's gate under real Slurm: the inventory, the connection through srun, and the sbatch example."""

import json
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import tools
from tests.support.ansible import CHECKOUT
from tests.support.cluster import (
    CLONE,
    FIRST,
    LAST,
    allocation,
    as_user,
    cluster,
    failures,
    gate,
    held,
    narrow_link,
    running_job,
    steps_so_far,
)

ALLOCATION = "examples/slurm/allocation.yml"
NO_FLOORS = {"memlock": "8MiB", "bf16_tflops": 0, "copy_gb_s": 0, "host_gb_s": 0, "peer_gb_s": 0}


@pytest.fixture(scope="module")
def slurm():
    with cluster(3) as started:
        started.nodes[0].run("sed -i 's/$/ Flags=amd_gpu_env/' /etc/slurm/gres.conf")
        started.restart(started.nodes[0])
        yield started


@pytest.fixture(autouse=True)
def _new_ledger(slurm):
    """A fault of one test would stay open in the next, whose allocation may not have its GPU."""
    as_user(slurm, "rm -rf ~/.local/state/gpuops*")


def listing(slurm, text):
    as_user(slurm, "cat > slurm.yml", stdin=f"plugin: gpuops.rocm.slurm\n{text}")
    return as_user(slurm, "ansible-inventory -i slurm.yml --list", check=False).stdout


def test_the_inventory_has_states_as_groups_and_keeps_a_reason_as_text(slurm):
    slurm.run("scontrol update nodename=node03 state=drain reason='State=IDLE {{ 6 * 7 }}'", user="root")
    try:
        found = json.loads(listing(slurm, "partition: gpu\r\nnodes: node[02-03]\r\n"))
        output = as_user(slurm, "ansible slurm_drain -i slurm.yml -m debug -a 'msg={{slurm_reason}}/{{slurm_gpus}}'")
    finally:
        slurm.run("scontrol update nodename=node03 state=resume", user="root")
    groups = {name: group["hosts"] for name, group in found.items() if "hosts" in group}
    both = ["node02", "node03"]
    assert groups == {"gpu_nodes": both, "slurm_idle": both, "slurm_partition_gpu": both, "slurm_drain": ["node03"]}
    assert "State=IDLE {{ 6 * 7 }}/8" in output.stdout
    assert "ansible_connection" not in found["_meta"]["hostvars"]["node02"]


@pytest.mark.parametrize(
    ("text", "words"), [("partiton: gpu", "Did you mean 'partition'?"), ("job: 99999", "Invalid job id")]
)
def test_a_wrong_inventory_lists_no_node(slurm, text, words):
    output = " ".join(listing(slurm, text).split())
    assert words in output
    assert "node01" not in output


def test_a_user_who_may_not_list_nodes_still_gets_the_allocations_nodes(slurm):
    task = "-m raw -a 'echo GPUs: $SLURM_STEP_GPUS'"
    slurm.configure(PrivateData="nodes")
    try:
        assert "denied" in slurm.run("scontrol show node 2>&1", check=False).stdout
        found = as_user(slurm, f"salloc -Q -w node02 --gpus-per-node=2 ansible gpu_nodes -i {ALLOCATION} {task}").stdout
    finally:
        slurm.configure(PrivateData="cloud")
    assert found.split() == ["node02", "|", "CHANGED", "|", "rc=0", ">>", "GPUs:", "0,1"]


def test_tasks_and_files_go_through_srun_and_stay_off_its_command_line(slurm):
    tasks = [
        {"copy": {"src": "/tmp/blob", "dest": "~/blob"}},
        {"fetch": {"src": "~/blob", "dest": "/tmp/back", "flat": True}},
        {"raw": "printf 'a\\\\b\\n\\n'; printf e >&2; exit 3", "register": "raw", "failed_when": "raw.rc != 3"},
        {"assert": {"that": ["raw.stdout | length == 5", "raw.stderr == 'e'"]}},
        {"raw": 'test "$SLURM_GPUS_ON_NODE" = 3'},
        {
            "shell": 'test "$TOKEN $(id -un)" = "se\'cret root" && pgrep -af "read -r [l]ine"',
            "environment": {"TOKEN": "se'cret"},
            "become": True,
            "register": "step",
        },
        {"assert": {"that": ["'cret' not in step.stdout"]}},
    ]
    as_user(slurm, "cat > play.yml", stdin=json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    start = "SLURM_LABELIO=1 salloc -N1 --ntasks=3 --gpus-per-task=1"
    as_user(slurm, f"head -c 3000000 /dev/urandom > /tmp/blob; {start} ansible-playbook -i {ALLOCATION} play.yml")
    slurm.run("cmp /tmp/blob /tmp/back")


def test_ctrl_c_ends_the_step(slurm):
    script = f"""set -m; ansible all -i {ALLOCATION} -a 'sleep 777' &
        until srun --overlap pgrep -xf 'sleep 777'; do sleep 1; done
        kill -INT -- -$!
        while squeue -sh | grep -q ansible; do sleep 1; done
        ! srun pgrep -xf 'sleep 777'"""
    as_user(slurm, f"timeout 200 salloc -N1 bash -c {shlex.quote(script)}")


def test_the_gate_checks_the_allocations_gpus_and_the_limits_that_steps_get(slurm):
    one, two, _three = slurm.nodes
    with running_job(slurm, "-w node01 --gpus=2"), held(one, 0), narrow_link(one, two):
        done, hosts = gate(slurm, "salloc -w node[01-02] --gpus-per-node=3")
        assert (done.returncode, failures(hosts)) == (0, set()), done.stdout
        assert hosts["node01"]["facts"]["job"]["given"] == ["2", "3", "4"]
        assert [gpu["bdf"][5:7] for gpu in hosts["node01"]["facts"]["gpus"] if gpu["partitions"]] == ["65", "75", "85"]
        done, hosts = gate(slurm, "ulimit -Sl 64; salloc -w node[01-02] --gpus=14")
    assert done.returncode == 2
    assert failures(hosts) == {
        (name, *what) for name in ("node01", "node02") for what in (("pcie.link", LAST), ("rdma.memlock", "job"))
    }


def test_the_standard_level_loads_the_allocations_gpus_on_every_node(slurm):
    """torch pretends to be a ROCm build that has the first GPU. The agents must outlive the steps that start them."""
    settings = json.dumps({"faults": [], "gpus": {"addresses": [FIRST], "arch": "gfx950"}})
    wrapper = f"#!/bin/sh\nexport FAULTY_TORCH='{settings}' PYTHONPATH={CLONE}/tests/support/faulty_torch\n"
    slurm.nodes[0].write("/usr/local/bin/pretend", f'{wrapper}exec {sys.executable} "$@"\n', 0o755)
    standard = {"rocm_level": "standard", "rocm_expect": NO_FLOORS, "validate_skip": ["rccl.*", "rdma.bandwidth"]}
    with held(slurm.nodes[0], 5):
        done, hosts = gate(slurm, "salloc -w node01 --gpus=1", validate_python="/usr/local/bin/pretend", **standard)
    assert done.returncode == 0, done.stdout
    assert list(hosts["node01"]["measurements"]["kernels"]["gpus"]) == [FIRST]
    done, hosts = gate(
        slurm, "salloc -N2 --gpus-per-node=1", validate_python=sys.executable, validate_devices=["cpu"], **standard
    )
    for host in hosts.values():
        passed = {(finding["check"], finding["subject"]) for finding in host["findings"] if finding["status"] == "pass"}
        assert ("collective.correct", "fabric") in passed, done.stdout
    assert len(hosts) == 2


@pytest.mark.parametrize(("needed", "status"), [(2, 0), (3, 1)])
def test_the_example_trains_on_the_fit_nodes_or_not_at_all(slurm, needed, status):
    for node in slurm.nodes:
        node.write("/srv/inventory/allocation.yml", "plugin: gpuops.rocm.slurm\n")
        node.write("/srv/inventory/group_vars/gpu_nodes.yml", "rocm_expect: {memlock: 8MiB}\n")
    command = "sh -c 'echo rank $NODE_RANK of $NNODES on $(hostname) with $SLURM_GPUS_ON_NODE meets $MASTER_ADDR'"
    submit = "LEVEL=quick INVENTORY=/srv/inventory/allocation.yml sbatch --parsable --nodes=3"
    with narrow_link(slurm.nodes[0]):
        job = slurm.finish(as_user(slurm, f"{submit} examples/slurm/train.sbatch {needed} {command}").stdout.strip())
    ranks = sorted(line for line in job.output.splitlines() if line.startswith("rank "))
    expected = ["rank 0 of 2 on node02 with 8 meets node02", "rank 1 of 2 on node03 with 8 meets node02"]
    assert (job.status, ranks) == (status, [] if status else expected), job.output
    assert ("Fit nodes: 2, and 3 are needed" in job.output) == bool(status)


def own_play(slurm, task, **play):
    role = {"name": "gpuops.rocm.validate"}
    tasks = [{**task, **{action: role for action in ("import_role", "include_role") if action in task}}]
    as_user(slurm, "cat > own.yml", stdin=json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks, **play}]))
    return "own.yml"


def python_with_prelude(slurm, node, first):
    """The variable for an interpreter that runs a shell command first on one node."""
    for each in slurm.nodes:
        each.write("/usr/local/bin/odd", f'#!/bin/sh\n{first if each is node else ""}\nexec python3 "$@"\n', 0o755)
    return {"ansible_python_interpreter": "/usr/local/bin/odd"}


def fit(hosts):
    return [name for name, host in hosts.items() if host["fit"]]


def why_unfit(host):
    return next(finding["summary"] for finding in host["findings"] if finding["check"] == "host.reachable")


def test_one_step_per_gpu_count_gives_the_same_findings_as_one_step_per_host(slurm):
    """Two nodes have 8 GPUs, and one has 3. A task that is delegated, even to its own host, goes host by host."""

    def run_gate(book):
        before = steps_so_far(slurm, job)
        done, hosts = gate(slurm, f"rm -rf ~/.local/state/gpuops*; SLURM_JOB_ID={job}", book=book)
        failed = re.findall(r"(?m)^(\S+) +: ok=.* failed=1", done.stdout)
        findings = {
            name: [
                (f["check"], f["subject"], f["status"], re.sub(r"[\d.]+ ", "", f["summary"])) for f in host["findings"]
            ]
            for name, host in hosts.items()
        }
        gpus = {name: host["facts"]["job"]["given"] for name, host in hosts.items()}
        return steps_so_far(slurm, job) - before - 1, (failed, gpus, findings)

    with allocation(slurm, "-N3 --gpus=19") as job, narrow_link(slurm.nodes[1], bdf=FIRST):
        steps, per_host = run_gate(own_play(slurm, {"import_role": None, "delegate_to": "{{ inventory_hostname }}"}))
        assert steps >= 3
        assert run_gate("playbooks/validate.yml") == (2, per_host)
    assert per_host[0] == ["node02"]
    assert sum(map(len, per_host[1].values())) == 19
    assert as_user(slurm, "ls ~/.local/state/gpuops*/hosts/*/*.json | wc -l").stdout.strip() == "3"


@pytest.mark.parametrize("core", ["ours", pytest.param("oldest", marks=pytest.mark.release)])
def test_a_users_play_shares_a_step_among_its_own_hosts_each_with_its_environment(slurm, core):
    start = ""
    if core != "ours":
        packages = next(tools.installed(core).parent.glob("lib/*/site-packages")).relative_to(CHECKOUT)
        start = f"ANSIBLE_CALLBACK_PLUGINS= PYTHONPATH={CLONE}/{packages}"
    interpreter = python_with_prelude(slurm, slurm.nodes[1], 'printf %s "$WORD" > /tmp/word')
    task = {"include_role": None, "when": "inventory_hostname != 'node03'"}
    book = own_play(slurm, task, environment={"WORD": "it's \\n\n{{ inventory_hostname }}"})
    with allocation(slurm, "-N3 --gpus-per-node=1") as job:
        done, hosts = gate(slurm, f"{start} SLURM_JOB_ID={job}", book=book, **interpreter)
        assert (done.returncode, fit(hosts), steps_so_far(slurm, job)) == (0, ["node01", "node02"], 1), done.stdout
        assert slurm.nodes[1].run("cat /tmp/word").stdout == "it's \\n\nnode02"
        done, hosts = gate(
            slurm, f"{start} SLURM_JOB_ID={job}", **python_with_prelude(slurm, slurm.nodes[1], "echo No; exit 9")
        )
        assert (fit(hosts), steps_so_far(slurm, job)) == (["node01", "node03"], 3), done.stdout
    assert re.findall(r"(?m)^(\S+) +: ok=.* failed=1", done.stdout) == ["node02"]
    assert why_unfit(hosts["node02"]) == "The checks did not run: No"


def test_a_bad_variable_of_one_host_stops_the_gate_before_any_step(slurm):
    level = json.dumps({"rocm_level": "{{ 'quik' if inventory_hostname == 'node02' else 'quick' }}"})
    with allocation(slurm, "-N3") as job:
        command = f"SLURM_JOB_ID={job} ansible-playbook playbooks/validate.yml -i {ALLOCATION} -e {shlex.quote(level)}"
        done = as_user(slurm, command, check=False)
        assert (done.returncode, steps_so_far(slurm, job)) == (2, 0), done.stdout
    assert "node02: rocm_level" in done.stdout


def test_a_check_that_hangs_on_one_node_is_ended_and_the_others_answer(slurm):
    interpreter = python_with_prelude(slurm, slurm.nodes[1], "sleep 777")
    with allocation(slurm, "-N3 --gpus-per-node=1") as job:
        done, hosts = gate(
            slurm, f"SLURM_JOB_ID={job}", validate_read_timeout=5, validate_connect_timeout=5, **interpreter
        )
        assert (fit(hosts), steps_so_far(slurm, job)) == (["node01", "node03"], 1), done.stdout
        slurm.wait(lambda: not slurm.nodes[1].run("pgrep -xf 'sleep 777'", check=False).stdout, "the reading to end")
    assert why_unfit(hosts["node02"]) == "The host gave no answer in 10 s."


def test_nodes_behind_a_hung_slurmd_in_the_launch_tree_still_answer(slurm):
    """In a tree of width 2, node01 passes the launch on to another node."""
    slurm.configure(TreeWidth=2)
    with allocation(slurm, "-N3 --gpus-per-node=1") as job:
        slurm.nodes[0].run("kill -STOP $(cat /run/slurmd.pid)")
        try:
            done, hosts = gate(slurm, f"SLURM_JOB_ID={job}", ansible_srun_timeout=10)
        finally:
            slurm.nodes[0].run("kill -CONT $(cat /run/slurmd.pid)")
    assert fit(hosts) == ["node02", "node03"], done.stdout
    assert "No job step started on node01 in 10 s" in why_unfit(hosts["node01"])


def test_a_node_that_dies_in_a_step_or_before_it_is_listed_and_the_others_go_on(slurm):
    dying = slurm.nodes[2]
    interpreter = python_with_prelude(slurm, dying, "touch /tmp/begun; sleep 777")
    slurm.nodes[1].run("sed -i '2s/^/sleep 3/' /usr/local/bin/odd")  # so it has yet to answer
    with allocation(slurm, "-N3 --gpus-per-node=1") as job, ThreadPoolExecutor() as pool:
        run = pool.submit(
            gate, slurm, f"SLURM_JOB_ID={job}", validate_read_timeout=5, validate_connect_timeout=5, **interpreter
        )
        slurm.wait(lambda: dying.run("ls /tmp/begun", check=False).stdout, "the reading to begin")
        dying.stop()
        done, hosts = run.result()
        assert fit(hosts) == ["node01", "node02"], done.stdout
        done, hosts = gate(slurm, f"SLURM_JOB_ID={job}", ansible_srun_timeout=10)
    assert fit(hosts) == ["node01", "node02"], done.stdout
    assert "job step" in why_unfit(hosts["node03"])
