"""A cluster in daily use, under real Slurm: holds, the shared ledger, and idle tests.

Each test leaves every node idle.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.play import role
from tests.support.ansible import kill_midway
from tests.support.cluster import as_user, gate, narrow_link, running_job
from tests.support.reboots import reboots
from tests.support.tuning import give_writable_sys
from tests.support.unattended import CHECK, HANG, SETTINGS, WRONG, plant, site
from tests.support.vault import vault_flags, vaulted

SECRET = "hunter2hunter2"
USER_SETTINGS = {name: SETTINGS[name] for name in ("rocm_expect", "validate_skip", "fabric_checks")}
SQUEUE_THEN_END = """#!/bin/sh
/usr/bin/squeue "$@" && scancel {job}
timeout 20 sh -c 'until sinfo -h -N -o %N,%T | grep -qx node01,idle; do sleep 0.1; done'
"""


@pytest.fixture(scope="module")
def cluster():
    with site(2, {"Prolog": CHECK, "SlurmdTimeout": 10}, slurm_gpu_prove_hours=1) as made:
        yield made


@pytest.fixture(autouse=True)
def _all_in_service(cluster):
    yield
    cluster.slurm.wait(lambda: set(cluster.slurm.states().values()) == {"idle"}, "every node to be idle", 20)


def report(cluster, name="validate"):
    return json.loads(cluster.inventory.with_name(f"report-{name}").joinpath("report.json").read_text())["hosts"]


def test_idle_nodes_are_tested_in_turn_and_give_way_to_a_job(cluster):
    one = cluster.nodes[0]
    plant(one, {"do": "hang", "in": "exact"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(cluster.health_check, cluster.nodes))
    # Only half of the nodes that are due get their test at once.
    assert cluster.slurm.run("squeue -h -t all -o '%j %n'").stdout == "gpuops-idle-test node01\n"
    cluster.slurm.wait(lambda: one.run("pgrep -f gpuops-[k]ernels", check=False).stdout, "the idle test's kernels")
    job = cluster.slurm.batch("#!/bin/sh\n! pgrep -f gpuops-[k]ernels", "-w", "node01", "--gpus=8", timeout=60)
    assert job.status == 0, job.output
    plant(one)
    cluster.slurm.wait(lambda: cluster.slurm.states()["node01"] == "idle", "the job's end")
    cluster.health_check(one)
    cluster.slurm.finish(int(job.id) + 1)
    assert [node["proven"] is not None for node in cluster.status().values()] == [True, False]
    assert "never node02 under an hour ago node01" in cluster.play("status").text
    assert "host_last_proof_timestamp_seconds{" in one.run(f"{CHECK} --metrics /tmp/m >/dev/null; cat /tmp/m").stdout


@pytest.mark.parametrize("may_drain", [True, False])
def test_the_gate_loads_no_node_that_is_allocated_to_a_job(cluster, may_drain):
    job = cluster.slurm.run("salloc --no-shell -w node01 --gpus=1 2>&1").stdout.split()[4]  # it has no process yet
    rights = {} if may_drain else {"slurm_gpu_drain": False, "slurm_gpu_drain_host": ""}
    try:
        done = cluster.play("validate", **rights).refused(f"Slurm has given the node to the job {job}.", "1 of 2 nodes")
    finally:
        cluster.slurm.run(f"scancel {job}")
    assert [bool(host["measurements"]) for host in report(cluster).values()] == [False, True]
    assert ("Only root and Slurm's operators may drain" in done.text) != may_drain
    assert cluster.changes() == []


def test_the_gate_loads_no_node_whose_job_ends_just_after_it_was_left_in_service(cluster):
    """Slurm may start the next job there at any moment."""
    job = cluster.slurm.run("salloc --no-shell -w node01 --gpus=1 2>&1").stdout.split()[4]
    cluster.slurm.run("mkdir /opt/slow && ln -s /usr/bin/scontrol /opt/slow", user="root")
    cluster.slurm.controller.write("/opt/slow/squeue", SQUEUE_THEN_END.format(job=job), 0o755)
    done = cluster.play("validate", "-l", "node01", slurm_gpu_scontrol="/opt/slow/scontrol")
    assert "squeue" not in done.text
    assert (cluster.slurm.states()["node01"], report(cluster)["node01"]["measurements"]) == ("idle", {})
    done.refused(f"Slurm has given the node to the job {job}.", "Run again when the node is idle.")
    assert cluster.changes() == []


def test_a_reboot_waits_for_the_job_and_resumes_after_the_playbook_is_killed(cluster):
    one, two = cluster.nodes
    words = cluster.words("reboot", rocm_level="quick")
    with running_job(cluster.slurm, "-w node02 --gpus=1") as job:
        kill_midway(*words, when=lambda: cluster.slurm.states()["node02"] == "draining")
        assert cluster.slurm.reasons()["node02"].startswith("gpuops: held: by reboot on ")
        assert (reboots(one), reboots(two), cluster.slurm.run(f"squeue -h -j {job} -o %T").stdout) == (
            1,
            0,
            "RUNNING\n",
        )
    with running_job(cluster.slurm, "-w node01 --gpus=1"):  # node01 has rebooted, so nothing waits for this job
        assert "2 of 2 nodes are rebooted" in cluster.play("reboot", rocm_level="quick").passed().text
    assert (reboots(one), reboots(two), cluster.status()["node01"]["state"]) == (1, 1, "busy")
    cluster.slurm.wait(lambda: cluster.slurm.states()["node01"] == "idle", "the job's end")
    cluster.play("validate", "-l", "node01", rocm_level="quick").passed()


def test_what_the_health_check_finds_reaches_status_and_the_operator_once(cluster):
    one = cluster.nodes[0]
    with narrow_link(one):
        for _each in range(2):
            cluster.health_check(one)
            assert cluster.status()["node01"]["state"] == "unfit"
    cluster.health_check(one)
    assert (cluster.slurm.reasons(), cluster.status()["node01"]["state"]) == ({}, "fit")
    assert [(each["host"], each["state"], each["check"]) for each in cluster.changes()] == [
        ("node01", "unfit", "pcie.link"),
        ("node01", "fit", None),
    ]


def test_an_open_fault_outlives_a_reboot_and_the_prolog_sends_the_job_elsewhere(cluster):
    one = cluster.nodes[0]
    one.write("/root/kern.log", HANG)
    cluster.health_check(one)
    one.run("shutdown -r now")
    assert cluster.health_check(one).returncode == 1  # before any controller has collected its report
    cluster.status()
    cluster.update(one, "undrain")
    with running_job(cluster.slurm, "-w node02 --exclusive"):
        job = cluster.slurm.run("sbatch --parsable -o /tmp/out --gpus=1 --wrap hostname").stdout.strip()
        assert list(cluster.slurm.wait(cluster.slurm.reasons, "the prolog's drain")) == ["node01"]
    assert cluster.slurm.finish(job).output == "node02\n"
    cluster.play("validate", "-l", "node01").passed()


def test_an_ordinary_user_reads_the_ledger_and_can_open_a_fault_but_not_close_it(cluster):
    two, start = cluster.nodes[1], "salloc -w node02 --gpus=8"
    as_user(cluster.slurm, f"! touch {cluster.ledger}/ledger/x")
    plant(two, WRONG, {**WRONG, "in": "sweep_scalar"})
    done, hosts = gate(cluster.slurm, start, rocm_level="standard", **USER_SETTINGS)
    assert "The tests that failed were handed in" in " ".join(done.stdout.split())
    assert not hosts["node02"]["first_sight"]
    plant(two)
    done, hosts = gate(cluster.slurm, start, rocm_level="standard", validate_mended="node02", **USER_SETTINGS)
    assert (hosts["node02"]["fit"], "A job of ops found" in done.stdout) == (False, True), done.stdout
    assert cluster.status()["node02"]["state"] == "unfit"
    # The fault stays open, since this run has another seed.
    cluster.play("validate", "-l", "node02").refused("compute.sweep failed on", "validate_seed=")
    cluster.health_check(two)
    assert list(cluster.slurm.reasons()) == ["node02"]
    assert "1 of 1 node mended" in cluster.play("repair").passed().text


def test_repair_takes_over_slurms_own_drain_only_on_request(cluster):
    cluster.update(cluster.nodes[0], "drain", "Kill task failed")
    cluster.update(cluster.nodes[1], "drain", "new fans")
    assert "No node needs repair" in cluster.play("repair").passed().text
    cluster.play("repair", repair_slurm_drains=True).passed()
    assert cluster.slurm.reasons() == {"node02": "new fans"}
    cluster.update(cluster.nodes[1], "resume")


def test_a_job_that_slurm_did_not_start_holds_its_node_until_it_has_ended(cluster):
    (cluster.shared / "wait.py").write_text("import time\ntime.sleep(600)\n")
    given = {"train_script": str(cluster.shared / "wait.py"), "train_python": sys.executable, "train_name": "wait"}
    given.update(rocm_level="quick", train_nodes=1, train_gpus=1)
    cluster.play("train", **given, train_wait=0).passed()
    assert cluster.slurm.reasons() == {"node01": "gpuops: held: by train wait"}
    cluster.play("validate").refused("The node is held by train wait.", "1 of 2 nodes")
    cluster.play("train", **given, train_action="stop").passed()


def test_accept_holds_the_nodes_until_it_is_stopped(cluster):
    cluster.play("accept", "-l", "node01", accept_wait=0).refused("nodes are still at work")
    assert cluster.slurm.reasons() == {"node01": "gpuops: held: by accept"}
    cluster.play("accept", "-l", "node01", accept_action="stop").passed()


def test_a_dead_node_is_power_cycled_once_slurm_has_lost_it_too(cluster, tmp_path):
    """Its daemons are stopped, and the site's command, a secret from Vault, starts them."""
    two, log = cluster.nodes[1], tmp_path / "power"
    cluster.play("validate", "-l", "node02", rocm_level="quick").passed()  # repair leaves a node that it has never seen
    command = f'echo "$1" >> {log}; touch {cluster.shared}/on # {SECRET}'
    flags = ["-vvv", *vault_flags(tmp_path, f"repair_power_command: {vaulted(command)}")]
    # An open connection would outlast sshd.
    given = {"rocm_allow_reboot": True, "ansible_ssh_args": "-o ControlPath=none"}
    boot = f"until [ -e {cluster.shared}/on ]; do sleep 0.2; done; shutdown -r now; /usr/sbin/sshd; slurmd"
    slurmd = f"until [ -e {cluster.shared}/off ]; do sleep 0.2; done; kill $(cat /run/slurmd.pid)"
    two.run(f"setsid sh -c 'sleep 1; kill $(cat /run/sshd.pid); {slurmd}; {boot}' >/dev/null 2>&1 </dev/null &")
    cluster.slurm.wait(lambda: two.run("true", check=False).returncode, "sshd to end")
    cluster.play("repair", *flags, **given).refused("It was not reached, but Slurm has it as idle")
    assert not log.exists()
    (cluster.shared / "off").touch()
    cluster.slurm.wait(lambda: cluster.slurm.states()["node02"].endswith("*"), "Slurm to miss the node")
    text = cluster.play("repair", *flags, **given).passed().text
    assert "node02 Mended" in text and SECRET not in text
    assert log.read_text() == "node02\n"


def test_the_roles_reboot_and_gpu_partition_hold_the_node_too(cluster):
    one, given = cluster.nodes[0], {"reboot_reason": "New firmware.", "rocm_allow_reboot": True}
    give_writable_sys(one)
    before, job = reboots(one), cluster.slurm.run("salloc --no-shell -w node01 --gpus=1 2>&1").stdout.split()[4]
    assert f"Not rebooted. Slurm has given the node to the job {job}." in role("reboot", one, **given).passed().text
    role("gpu_partition", one, gpu_partition_compute="CPX").refused(f"The Slurm job {job} is running.")
    cluster.slurm.run(f"scancel {job}")
    cluster.slurm.wait(lambda: cluster.slurm.states()["node01"] == "idle", "the job's end")
    cluster.slurm.run(": > /var/log/slurm/slurmctld.log", user="root")
    role("reboot", one, **given).passed()
    role("gpu_partition", one, gpu_partition_compute="CPX").passed()
    log = cluster.slurm.run("cat /var/log/slurm/slurmctld.log", user="root").stdout
    assert (reboots(one) - before, re.findall(r"held: by (\w+)", log)) == (1, ["reboot", "gpu_partition"])
