"""The role slurm_gpu and draining, under real Slurm. The tests share one cluster that slurm.yml has set up."""

import json
import re

import pytest

from tests.lab.play import Run, playbook, role, state
from tests.support import rocm_stand_in
from tests.support.ansible import CHECKOUT, ansible
from tests.support.cluster import CLONE, LAST, as_user, cluster, held, narrow_link, running_job

CHECK = "/usr/local/sbin/gpuops-node-check"
REASON = f"gpuops: pcie.link: {LAST} runs at x8, and the GPU supports x16."
SETTINGS = {
    "rocm_expect": {"memlock": "8MiB"},
    "rdma_memlock": "8MiB",
    "rdma_nofile": 16384,
    "slurm_gpu_drain": "yes",
    "slurm_gpu_edit_conf": True,
    "slurm_gpu_interval": 3600,
    "slurm_gpu_prolog_level": "standard",
    "validate_waivers": [{"check": "pcie.link", "hosts": "node04", "reason": "riser on order", "until": "2999-01-01"}],
}


def inventory(slurm, **variables):
    lab = slurm.controller.lab
    path = lab.inventory(lab.folder / "cluster", slurm.nodes, **variables)
    path.write_text(f"{path.read_text()}\n[slurm_hosts]\nlogin ansible_ssh_common_args='-F {lab.ssh_config}'\n")
    return path


@pytest.fixture(scope="module")
def slurm():
    with cluster(4) as started:
        for node in started.nodes:
            node.run("rm /etc/slurm/gres.conf")
        extra = json.dumps(SETTINGS)
        Run(ansible("ansible-playbook", "playbooks/slurm.yml", "-i", inventory(started), "-e", extra)).passed()
        for node in started.nodes:
            started.restart(node)
        started.run("scontrol reconfigure", user="root")
        yield started


@pytest.fixture(autouse=True)
def all_in_service(slurm):
    yield
    for name in slurm.reasons():
        slurm.run(f"scontrol update nodename={name} state=resume", user="root")
    slurm.wait(lambda: set(slurm.states().values()) == {"idle"}, "every node to be idle")


def health_check(node):
    """Run the node check as slurmd does."""
    return node.run(f"env -i SLURMD_NODENAME={node.name} {CHECK}", check=False)


def validate(slurm, *flags, **variables):
    given = {
        "rocm_level": "quick",
        "rocm_expect": {"memlock": "64KiB"},
        "rocm_report_dir": str(slurm.controller.lab.folder / "report"),
        "slurm_gpu_drain": True,
        "slurm_gpu_drain_host": "login",
        **variables,
    }
    return Run(ansible("ansible-playbook", "playbooks/validate.yml", "-i", inventory(slurm, **given), *flags))


def test_a_job_gets_only_rocr_visible_devices_and_inherits_slurmds_memlock_limit(slurm):
    script = "echo $ROCR_VISIBLE_DEVICES ${CUDA_VISIBLE_DEVICES-unset} $(ulimit -l)"
    with running_job(slurm, "-w node02 --gpus=2"):
        assert (
            slurm.run(f"ulimit -l 64; timeout 60 srun -w node02 --gpus=2 sh -c '{script}'").stdout == "2,3 unset 8192\n"
        )
    assert len({host.run("cat /etc/slurm/slurm.conf").stdout for host in slurm.hosts}) == 1


def test_slurmd_runs_the_check_which_drains_and_resumes_its_node(slurm):
    node = slurm.nodes[0]
    with narrow_link(node):
        slurm.restart(node)  # it runs the health check as it starts
        assert slurm.wait(slurm.reasons, "the drain") == {"node01": REASON}
    slurm.restart(node)
    slurm.wait(lambda: not slurm.reasons(), "the node to be resumed")


def test_the_check_leaves_other_drains_alone_and_honours_waivers(slurm):
    one, two, three, four = slurm.nodes
    slurm.run("scontrol update nodename=node[01-02] state=drain reason='new fans'", user="root")
    slurm.run("scontrol update nodename=node03 state=drain reason='gpuops: compute.exact: wrong'", user="root")
    before = slurm.reasons()
    with narrow_link(two, four):
        assert [health_check(node).returncode for node in (one, two, three, four)] == [0, 1, 0, 0]
    assert slurm.reasons() == before


def test_concurrent_checks_stay_within_the_drain_share(slurm):
    with narrow_link(*slurm.nodes[:3]):
        slurm.run(f"srun -w node[01-03] sh -c 'env -i SLURMD_NODENAME=$SLURMD_NODENAME {CHECK}; true'", user="root")
    assert list(slurm.reasons().values()) == [REASON]


def test_a_busy_gpu_drains_only_a_node_without_a_job(slurm):
    node = slurm.nodes[0]
    with held(node, 0):
        with running_job(slurm, "-w node01 --gpus=1"):
            slurm.wait(lambda: node.run("pgrep -x sleep -c").stdout != "1\n", "the job's script")
            assert (health_check(node).returncode, slurm.reasons()) == (0, {})
        slurm.wait(lambda: health_check(node).returncode == 1, "the job's last process to end")
    assert slurm.reasons()["node01"].startswith("gpuops: gpu.idle: ")


def test_a_user_checks_a_jobs_gpus_and_drains_nothing(slurm):
    with narrow_link(slurm.nodes[0]):
        statuses = [as_user(slurm, f"srun -w node01 --gpus={n} {CHECK}", check=False).returncode for n in (7, 8)]
    assert (statuses, slurm.reasons()) == ([0, 1], {})


def test_the_gate_drains_within_the_share_and_resumes(slurm):
    with narrow_link(*slurm.nodes[:2]):
        validate(slurm, "--check").refused("Would drain: node01")
        assert slurm.reasons() == {}
        validate(slurm).refused("Left as it is: node02. slurm_gpu_drain_share allows 1 of 4 nodes")
    assert slurm.reasons() == {"node01": REASON}
    slurm.run("scontrol update nodename=node02 state=drain reason='new fans'", user="root")
    text = validate(slurm).passed().text
    assert (text.count("Resumed: node01"), text.count("No node to")) == (1, 0)
    assert slurm.reasons() == {"node02": "new fans"}


def test_failures_of_the_run_or_its_settings_drain_no_node(slurm):
    one, *_others = slurm.nodes
    one.run("mv /usr/bin/python3.11 /usr/bin/away")
    try:
        run = validate(slurm, rocm_expect={"gpus": 16}, rocm_users=["nobody-here"], slurm_gpu_drain_share="50%")
    finally:
        one.run("mv /usr/bin/away /usr/bin/python3.11")
    run.refused("host.reachable", "3 nodes fail alike")
    assert slurm.reasons() == {}


def test_an_ordinary_user_is_told_who_may_drain(slurm):
    with narrow_link(slurm.nodes[0]):
        settings = "-e rocm_level=quick -e slurm_gpu_drain=true"
        command = f"ansible-playbook playbooks/validate.yml -i examples/slurm/allocation.yml {settings}"
        output = as_user(slurm, f"salloc -w node01 --gpus=8 {command}", check=False).stdout
    assert re.search("DRAINING FAILED: .* Only root and Slurm's operators may drain", output), output
    assert "0 of 1 node" in output


def test_bad_settings_change_nothing(slurm):
    before = state(slurm.nodes[0])
    role("slurm_gpu", slurm.nodes[0], slurm_gpu_drain_share=25).refused("Give a share from 0 to 1")
    assert state(slurm.nodes[0]) == before


def test_a_prolog_stops_a_job_only_by_draining_and_never_for_its_own_error(slurm):
    one, two, *_others = slurm.nodes
    slurm.configure(Prolog=CHECK)
    two.write("/etc/gpuops/node-check.json", "{")
    with narrow_link(one, two):
        assert slurm.run("srun -w node02 --gpus=1 echo ran").stdout == "ran\n"
        assert "ran" not in slurm.run("timeout 120 srun -w node01 --gpus=1 echo ran", check=False).stdout
    assert slurm.reasons() == {"node01": REASON}


def test_a_prolog_proves_the_jobs_own_gpus_with_the_kernels(slurm):
    node = slurm.nodes[0]
    slurm.configure(Prolog=CHECK)
    assert slurm.run("srun -w node01 --gpus=1 echo ran").stdout == "ran\n"  # a node without ROCm is not drained
    node.run(f"cp -a {CLONE}/{rocm_stand_in.prefix().relative_to(CHECKOUT)} /opt/rocm")
    node.write(
        rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings({"do": "wrong", "in": "exact", "on": LAST, "unit": 0})
    )
    assert slurm.run("srun -w node01 --gpus=2 echo ran").stdout == "ran\n"
    assert "ran" not in slurm.run("timeout 120 srun -w node01 --gpus=8 echo ran", check=False).stdout
    assert re.match(r"gpuops: compute.exact: .* on compute unit \[XCD 0, SE 0, CU 1\]", slurm.reasons()["node01"])
    assert (health_check(node).returncode, list(slurm.reasons())) == (0, ["node01"])  # `quick` cannot resume it
    by_hand = node.run(f"{CHECK} --level standard; echo $?; rm -r /opt/rocm").stdout
    assert by_hand.startswith("node01 is not fit (standard, simulated)") and by_hand.endswith("\n1\n")


def test_a_lost_gpu_does_not_rewrite_gres_conf(slurm):
    node = slurm.nodes[2]
    before = node.run("cat /etc/slurm/gres.conf").stdout
    (node.node / "sys/bus/pci/devices" / LAST).unlink()
    (node.node / "sys/class/kfd/kfd/topology/nodes/8").rename(node.node / "gone")
    run = playbook("playbooks/slurm.yml", [node], **SETTINGS).passed()
    assert "slurm.conf gives the node 8 GPUs, and it has 7" in run.text
    assert node.run("cat /etc/slurm/gres.conf").stdout == before
    assert "The node has 7 GPUs, and 8 are expected" in node.run(CHECK, check=False).stdout
