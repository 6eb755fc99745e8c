"""A cluster in daily use, under real Slurm: holds, the site's one ledger, and idle tests. Each test ends all sound."""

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

USERS = {name: SETTINGS[name] for name in ("rocm_expect", "validate_skip", "fabric_checks")}
SQUEUE_THEN_END = """#!/bin/sh
/usr/bin/squeue "$@" && scancel {job}
timeout 20 sh -c 'until sinfo -h -N -o %N,%T | grep -qx node01,idle; do sleep 0.1; done'
"""


@pytest.fixture(scope="module")
def own():
    with site(2, {"Prolog": CHECK, "SlurmdTimeout": 10}, slurm_gpu_prove_hours=1) as made:
        yield made


@pytest.fixture(autouse=True)
def _all_in_service(own):
    yield
    own.slurm.wait(lambda: set(own.slurm.states().values()) == {"idle"}, "every node to be idle", 20)


def report(own, name="validate"):
    return json.loads(own.inventory.with_name(f"report-{name}").joinpath("report.json").read_text())["hosts"]


def test_idle_nodes_are_tested_in_turn_and_give_way_to_a_job(own):
    one = own.nodes[0]
    plant(one, {"do": "hang", "in": "exact"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(own.health_check, own.nodes))
    assert own.slurm.run("squeue -h -t all -o '%j %n'").stdout == "gpuops-idle-test node01\n"  # half of those due
    own.slurm.wait(lambda: one.run("pgrep -f gpuops-[k]ernels", check=False).stdout, "the idle test's kernels")
    job = own.slurm.batch("#!/bin/sh\n! pgrep -f gpuops-[k]ernels", "-w", "node01", "--gpus=8", timeout=60)
    assert job.status == 0, job.output
    plant(one)
    own.slurm.wait(lambda: own.slurm.states()["node01"] == "idle", "the job's end")
    own.health_check(one)
    own.slurm.finish(int(job.id) + 1)
    assert [node["proven"] is not None for node in own.status().values()] == [True, False]
    assert "never node02 under an hour ago node01" in own.play("status").text
    assert "host_last_proof_timestamp_seconds{" in one.run(f"{CHECK} --metrics /tmp/m >/dev/null; cat /tmp/m").stdout


@pytest.mark.parametrize("may_drain", [True, False])
def test_the_gate_loads_no_node_that_slurm_has_given_away(own, may_drain):
    job = own.slurm.run("salloc --no-shell -w node01 --gpus=1 2>&1").stdout.split()[4]  # it has no process yet
    rights = {} if may_drain else {"slurm_gpu_drain": False, "slurm_gpu_drain_host": ""}
    try:
        done = own.play("validate", **rights).refused(f"Slurm has given the node to the job {job}.", "1 of 2 nodes")
    finally:
        own.slurm.run(f"scancel {job}")
    assert [bool(host["measurements"]) for host in report(own).values()] == [False, True]
    assert ("Only root and Slurm's operators may drain" in done.text) != may_drain
    assert own.changes() == []


def test_the_gate_loads_no_node_whose_job_ends_just_after_it_was_left_in_service(own):
    """Slurm may start the next job there at any moment."""
    job = own.slurm.run("salloc --no-shell -w node01 --gpus=1 2>&1").stdout.split()[4]
    own.slurm.run("mkdir /opt/slow && ln -s /usr/bin/scontrol /opt/slow", user="root")
    own.slurm.controller.write("/opt/slow/squeue", SQUEUE_THEN_END.format(job=job), 0o755)
    done = own.play("validate", "-l", "node01", slurm_gpu_scontrol="/opt/slow/scontrol")
    assert "squeue" not in done.text
    assert (own.slurm.states()["node01"], report(own)["node01"]["measurements"]) == ("idle", {})
    done.refused(f"Slurm has given the node to the job {job}.", "Run again when the node is idle.")
    assert own.changes() == []


def test_a_reboot_waits_for_the_job_and_goes_on_after_a_kill(own):
    one, two = own.nodes
    words = own.words("reboot", rocm_level="quick")
    with running_job(own.slurm, "-w node02 --gpus=1") as job:
        kill_midway(*words, when=lambda: own.slurm.states()["node02"] == "draining")
        assert own.slurm.reasons()["node02"].startswith("gpuops: held: by reboot on ")
        assert (reboots(one), reboots(two), own.slurm.run(f"squeue -h -j {job} -o %T").stdout) == (1, 0, "RUNNING\n")
    with running_job(own.slurm, "-w node01 --gpus=1"):  # it is done, so nobody waits for this one
        assert "2 of 2 nodes are rebooted" in own.play("reboot", rocm_level="quick").passed().text
    assert (reboots(one), reboots(two), own.status()["node01"]["state"]) == (1, 1, "busy")
    own.slurm.wait(lambda: own.slurm.states()["node01"] == "idle", "the job's end")
    own.play("validate", "-l", "node01", rocm_level="quick").passed()


def test_what_the_health_check_finds_reaches_status_and_the_operator_once(own):
    one = own.nodes[0]
    with narrow_link(one):
        for _each in range(2):
            own.health_check(one)
            assert own.status()["node01"]["state"] == "unfit"
    own.health_check(one)
    assert (own.slurm.reasons(), own.status()["node01"]["state"]) == ({}, "fit")
    assert [(each["host"], each["state"], each["check"]) for each in own.changes()] == [
        ("node01", "unfit", "pcie.link"),
        ("node01", "fit", None),
    ]


def test_an_open_fault_outlives_a_reboot_and_the_prolog_sends_the_job_elsewhere(own):
    one = own.nodes[0]
    one.write("/root/kern.log", HANG)
    own.health_check(one)
    one.run("shutdown -r now")
    assert own.health_check(one).returncode == 1  # before any controller has taken its report in
    own.status()
    own.update(one, "undrain")
    with running_job(own.slurm, "-w node02 --exclusive"):
        job = own.slurm.run("sbatch --parsable -o /tmp/out --gpus=1 --wrap hostname").stdout.strip()
        assert list(own.slurm.wait(own.slurm.reasons, "the prolog's drain")) == ["node01"]
    assert own.slurm.finish(job).output == "node02\n"
    own.play("validate", "-l", "node01").passed()


def test_a_user_obeys_the_ledger_opens_a_fault_and_closes_none(own):
    two, start = own.nodes[1], "salloc -w node02 --gpus=8"
    as_user(own.slurm, f"! touch {own.ledger}/ledger/x")
    plant(two, WRONG, {**WRONG, "in": "sweep_scalar"})
    done, hosts = gate(own.slurm, start, rocm_level="standard", **USERS)
    assert "The tests that failed were handed in" in " ".join(done.stdout.split())
    assert not hosts["node02"]["first_sight"]
    plant(two)
    done, hosts = gate(own.slurm, start, rocm_level="standard", validate_mended="node02", **USERS)
    assert (hosts["node02"]["fit"], "A job of ops found" in done.stdout) == (False, True), done.stdout
    assert own.status()["node02"]["state"] == "unfit"
    own.play("validate", "-l", "node02").refused("compute.sweep failed on", "validate_seed=")  # it drew other operands
    own.health_check(two)
    assert list(own.slurm.reasons()) == ["node02"]
    assert "1 of 1 node mended" in own.play("repair").passed().text


def test_repair_takes_over_slurms_own_drain_only_on_request(own):
    own.update(own.nodes[0], "drain", "Kill task failed")
    own.update(own.nodes[1], "drain", "new fans")
    assert "No node needs repair" in own.play("repair").passed().text
    own.play("repair", repair_slurm_drains=True).passed()
    assert own.slurm.reasons() == {"node02": "new fans"}
    own.update(own.nodes[1], "resume")


def test_a_job_that_slurm_did_not_start_holds_its_node_until_it_has_ended(own):
    (own.shared / "wait.py").write_text("import time\ntime.sleep(600)\n")
    given = {"train_script": str(own.shared / "wait.py"), "train_python": sys.executable, "train_name": "wait"}
    given.update(rocm_level="quick", train_nodes=1, train_gpus=1)
    own.play("train", **given, train_wait=0).passed()
    assert own.slurm.reasons() == {"node01": "gpuops: held: by train wait"}
    own.play("validate").refused("The node is held by train wait.", "1 of 2 nodes")
    own.play("train", **given, train_action="stop").passed()


def test_accept_holds_the_nodes_until_it_is_stopped(own):
    own.play("accept", "-l", "node01", accept_wait=0).refused("nodes are still at work")
    assert own.slurm.reasons() == {"node01": "gpuops: held: by accept"}
    own.play("accept", "-l", "node01", accept_action="stop").passed()


def test_a_dead_node_is_power_cycled_once_slurm_has_lost_it_too(own, tmp_path):
    """Its daemons are stopped, and the site's command starts them."""
    two, log = own.nodes[1], tmp_path / "power"
    given = {"repair_power_command": f'echo "$1" >> {log}; touch {own.shared}/on', "rocm_allow_reboot": True}
    given["ansible_ssh_args"] = "-o ControlPath=none"  # an open connection would outlast sshd
    boot = f"until [ -e {own.shared}/on ]; do sleep 0.2; done; shutdown -r now; /usr/sbin/sshd; slurmd"
    slurmd = f"until [ -e {own.shared}/off ]; do sleep 0.2; done; kill $(cat /run/slurmd.pid)"
    two.run(f"setsid sh -c 'sleep 1; kill $(cat /run/sshd.pid); {slurmd}; {boot}' >/dev/null 2>&1 </dev/null &")
    own.slurm.wait(lambda: two.run("true", check=False).returncode, "sshd to end")
    own.play("repair", **given).refused("It was not reached, but Slurm has it as idle")
    assert not log.exists()
    (own.shared / "off").touch()
    own.slurm.wait(lambda: own.slurm.states()["node02"].endswith("*"), "Slurm to miss the node")
    assert "node02 Mended" in own.play("repair", **given).passed().text
    assert log.read_text() == "node02\n"


def test_the_roles_that_reboot_or_repartition_take_the_node_too(own):
    one, given = own.nodes[0], {"reboot_reason": "New firmware.", "rocm_allow_reboot": True}
    give_writable_sys(one)
    before, job = reboots(one), own.slurm.run("salloc --no-shell -w node01 --gpus=1 2>&1").stdout.split()[4]
    assert f"Not rebooted. Slurm has given the node to the job {job}." in role("reboot", one, **given).passed().text
    role("gpu_partition", one, gpu_partition_compute="CPX").refused(f"The Slurm job {job} is running.")
    own.slurm.run(f"scancel {job}")
    own.slurm.wait(lambda: own.slurm.states()["node01"] == "idle", "the job's end")
    own.slurm.run(": > /var/log/slurm/slurmctld.log", user="root")
    role("reboot", one, **given).passed()
    role("gpu_partition", one, gpu_partition_compute="CPX").passed()
    log = own.slurm.run("cat /var/log/slurm/slurmctld.log", user="root").stdout
    assert (reboots(one) - before, re.findall(r"held: by (\w+)", log)) == (1, ["reboot", "gpu_partition"])
