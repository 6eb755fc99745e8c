"""repair under real Slurm, with a stand-in ROCm and stand-in reboots. The tests run in order."""

import json
import shlex
from pathlib import Path

import pytest

from tests.lab.play import Run
from tests.sim.faults import TIMEOUT
from tests.sim.files import UPTIME_S
from tests.support import rocm_stand_in
from tests.support.ansible import ansible, kill_midway
from tests.support.cluster import LAST, as_user, cluster, running_job
from tests.support.reboots import reboots, stand_in_for_reboot

HANG = f"[{UPTIME_S - 60}.000000] {TIMEOUT.format(gpu=LAST)}"
SITE_CHECK = {"id": "site.scratch", "command": "test -w /tmp", "fix": "Mount the scratch drive."}
SETTINGS = {
    "rocm_expect": {"memlock": "64KiB"},
    "rocm_allow_reboot": True,
    "repair_share": "100%",
    "repair_job_wait": 0,
    "slurm_gpu_drain": True,
    "slurm_gpu_drain_host": "login",
    "slurm_gpu_drain_share": 1,
    "validate_commands": [SITE_CHECK],
    "validate_skip": ["rdma.bandwidth", "rdma.gpu_direct", "rccl.*"],
}


@pytest.fixture(scope="module")
def slurm():
    """node01 needs a role and node02 a reboot. On node03 the fault comes back."""
    with cluster(3, mounts={rocm_stand_in.prefix(): "/opt/rocm"}) as started:
        one, two, three = started.nodes
        one.run("gpasswd -d ops render")
        for node in (two, three):
            node.write("/root/kern.log", f"{HANG}\n")
            node.run("mount --bind /root/kern.log /var/log/kern.log")
        stand_in_for_reboot(two, "echo '[1.000000] Linux version 6.8.0' > /root/kern.log")
        stand_in_for_reboot(three)
        yield started


@pytest.fixture(scope="module")
def arguments(slurm):
    lab = slurm.controller.lab
    places = {"validate_history_dir": str(lab.folder / "ledger"), "rocm_report_dir": str(lab.folder / "report")}
    path = lab.inventory(lab.folder / "cluster", slurm.nodes, **SETTINGS, **places)
    path.write_text(f"{path.read_text()}\n[slurm_hosts]\nlogin ansible_ssh_common_args='-F {lab.ssh_config}'\n")
    return ["playbooks/repair.yml", "-i", str(path)]


def test_check_mode_shows_the_plan_and_does_nothing(slurm, arguments):
    output = Run(ansible("ansible-playbook", *arguments, "--check")).passed().text
    assert (
        "Plan: drain, wait for its jobs, save a bundle, run the role gpu_access, prove at standard, resume." in output
    )
    assert "node[02-03] Why: kernel.log" in output
    assert (slurm.reasons(), [reboots(node) for node in slurm.nodes[1:]]) == ({}, [0, 0])


def test_a_node_with_a_job_is_only_drained_and_a_kill_leaves_all_drained(slurm, arguments):
    with running_job(slurm, "-w node01 --gpus=1"):
        kill_midway(*arguments, when=lambda: all(map(reboots, slurm.nodes[1:])))
        assert slurm.states() == {"node01": "draining", "node02": "drained", "node03": "drained"}
    assert "render" not in slurm.nodes[0].run("id ops").stdout


def test_the_next_run_resumes_two_and_writes_a_ticket_for_the_third(slurm, arguments):
    # Slurm sets a node down after an unexpected reboot, unless ReturnToService is 2.
    slurm.run(
        f"scontrol update nodename=node02 state=down reason={shlex.quote(slurm.reasons()['node02'])}", user="root"
    )
    done = Run(ansible("ansible-playbook", *arguments)).refused("2 of 3 nodes mended", "node[01-02] Mended.")
    slurm.wait(lambda: slurm.states() == {"node01": "idle", "node02": "idle", "node03": "drained"}, "two idle nodes")
    assert [reboots(node) for node in slurm.nodes[1:]] == [1, 1]
    folder = slurm.controller.lab.folder / "report"
    ticket = (folder / "ticket-node03.txt").read_text()
    serial = (slurm.nodes[2].node / f"sys/bus/pci/devices/{LAST}/serial_number").read_text().strip()
    assert all(each in ticket for each in (f"serial {serial}", "in 2 boots", "ring gfx_0.0.0", "UTC: reboot.")), done
    assert Path(ticket.split()[-1]).stat().st_size
    proof = json.loads((folder / "report.json").read_text())["hosts"]["node01"]
    assert {"site.scratch", "compute.exact"} <= {f["check"] for f in proof["findings"] if f["status"] == "pass"}


def test_a_node_with_a_ticket_is_not_rebooted_again(slurm, arguments):
    Run(ansible("ansible-playbook", *arguments)).refused("0 of 1 node mended", "Its ticket:")
    assert (reboots(slurm.nodes[2]), list(slurm.reasons())) == (1, ["node03"])


def test_the_daily_example_tests_the_idle_nodes_and_prints_only_on_failure(slurm):
    def daily(**variables):
        given = {"rocm_expect": {"memlock": "64KiB"}, "validate_skip": SETTINGS["validate_skip"], **variables}
        return as_user(slurm, f"examples/cron/daily.sh gpu -e '{json.dumps(given)}'", check=False)

    with running_job(slurm, "-w node01 --gpus=1"):
        done = daily()
        assert (done.returncode, done.stdout) == (0, "")
        hosts = json.loads(as_user(slurm, "cat reports/latest/report.json").stdout)["hosts"]
        assert {name: host["level"] for name, host in hosts.items()} == {"node02": "standard"}
        done = daily(rocm_level="quick", validate_commands=[{**SITE_CHECK, "command": "false"}])
        assert (done.returncode, "Fix: Mount the scratch drive." in done.stdout) == (2, True), done.stdout
