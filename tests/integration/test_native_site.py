"""site.yml at its default level, on lab hosts with a stand-in ROCm and no PyTorch. The tests run in order."""

import json
import re
import shlex
import shutil

import pytest

from tests.lab import PODMAN, SETTINGS, Lab
from tests.lab.play import Run, playbook
from tests.support import fabric, rocm_stand_in
from tests.support.ansible import ansible
from tests.support.processes import wait_for

# Only the settings that a lab host needs: it runs no dockerd, and has low hard limits.
MINIMAL_SETTINGS = {
    **{name: SETTINGS[name] for name in ("rocm_container_engine", "rdma_memlock", "rdma_nofile")},
    "rocm_expect": {"memlock": SETTINGS["rocm_expect"]["memlock"]},
}
NO_STAND_IN = {("rocm.runtime", "unknown"), ("rccl.correct", "unknown")}  # rocminfo, amd-smi and rccl-tests


@pytest.fixture(scope="module")
def rocm(tmp_path_factory):
    return shutil.copytree(rocm_stand_in.prefix(), tmp_path_factory.mktemp("opt") / "rocm", symlinks=True)


@pytest.fixture(scope="module")
def hosts(rocm):
    with Lab() as lab:
        mounts = {rocm: "/opt/rocm", fabric.SUPPORT: "/opt/support"}
        hosts = [lab.add(name, mounts=mounts, packages=PODMAN) for name in ("node01", "node02", "node03")]
        for host in hosts:
            host.run(
                "ln -s /opt/support/perftest_stand_in.py /usr/local/bin/ib_write_bw && ! python3 -c 'import torch'"
            )
        yield hosts


@pytest.fixture(scope="module")
def first_run(hosts, tmp_path_factory):
    return play("site.yml", hosts, tmp_path_factory.mktemp("reports"))


def play(path, hosts, reports):
    done = playbook(path, hosts, **MINIMAL_SETTINGS, rocm_report_dir=reports)
    assert (reports / "report.json").exists(), done
    return done, json.loads((reports / "report.json").read_text())["hosts"]


def summaries(host, check):
    return " ".join(finding["summary"] for finding in host["findings"] if finding["check"] == check)


def problems(host):
    return {(each["check"], each["status"]) for each in host["findings"] if each["status"] != "pass"} - NO_STAND_IN


def test_fresh_nodes_are_proven_fit_alone_and_together(hosts, first_run):
    done, report = first_run
    assert "3 of 3 nodes are fit (standard" in done.passed().text
    assert "Simulated, or read from files and not from a running kernel: node[01-03]" in done.text
    for host in report.values():
        assert problems(host) == set()
        assert "sees 8 GPUs. The kernels use it with no PyTorch" in summaries(host, "torch.build")
        assert summaries(host, "compute.exact").count(f"on each of {rocm_stand_in.UNITS} compute units") == 8
        assert "over 8 devices" in summaries(host, "collective.correct")
        assert "over 3 nodes is right" in summaries(host, "collective.correct")
        assert "380 GB/s" in summaries(host, "fabric.node")
    wait_for(lambda: "python" not in str(fabric.on_all(hosts, fabric.left_running)), 10)  # Podman keeps one process
    assert [host.run("find /tmp /dev/shm /home -name 'gpuops-kernels-*'").stdout for host in hosts] == [""] * 3


@pytest.mark.usefixtures("first_run")
def test_a_node_that_computes_wrongly_is_named_with_its_unit_and_the_others_stay_fit(hosts, tmp_path):
    fault = {"do": "wrong", "in": "exact", "on": "0000:65:00.0", "unit": 5}
    hosts[1].write(rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings(fault))
    done, report = play("playbooks/validate.yml", hosts, tmp_path)
    done.refused("2 of 3 nodes are fit", "node02 FAIL compute.exact", "[XCD 7, SE 0, CU 8]", fault["on"])
    assert (tmp_path / "fit.txt").read_text().split() == ["node01", "node03"]
    assert [problems(host) for host in report.values()] == [set(), {("compute.exact", "fail")}, set()]
    assert "380 GB/s" in summaries(report["node01"], "collective.bandwidth")

    hosts[1].write(rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings())
    printed = re.search(r"node02: (ansible-playbook .*)", done.output)[1]
    pasted = Run(ansible(*shlex.split(printed))).passed().text
    assert "1 of 1 nodes are fit (standard" in pasted
    assert "The tests across nodes did not run, since no second fit node was in the run: node02" in pasted


@pytest.mark.usefixtures("first_run")
def test_a_burn_in_loads_gpus_and_fabric_together_and_names_the_faulty_gpu(hosts):
    gpus = ["0000:05:00.0", "0000:65:00.0"]
    fault = {"do": "wrong", "in": "exact", "on": gpus[1], "unit": 5}
    hosts[1].write(rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings(fault))
    native = {"__fabric_python": "", "__fabric_devices": gpus, "__fabric_skip": ["cluster.*", "rdma.*", "rccl.*"]}
    try:
        results, _output = fabric.run(hosts[:2], **native, __fabric_load_seconds=2)
    finally:
        hosts[1].write(rocm_stand_in.SETTINGS_FILE, rocm_stand_in.settings())
    assert set(fabric.complaints(results)) == {("node02", "collective.correct", "fail")}
    assert [each["subject"] for each in results["node02"]["findings"] if each["status"] == "fail"] == gpus[1:]
    assert "Every sum is right in 2 s of products and all-reduces on 2 nodes" in summaries(
        results["node01"], "collective.correct"
    )


@pytest.mark.usefixtures("first_run")
def test_missing_libraries_are_named_with_the_command_that_installs_them(hosts, rocm, tmp_path):
    for library in (*rocm.glob("lib/librocblas.*"), *rocm.glob("lib/librccl.*")):
        library.unlink()
    inventory = hosts[0].lab.inventory(tmp_path / "cluster", hosts[:1])
    module = "-m", "gpuops.rocm.gpu_verify", "-a", "devices=0,1", "--tree", tmp_path
    ansible("ansible", "-i", inventory, "all", *module)
    findings = json.loads((tmp_path / "node01").read_text())["findings"]
    found = {(each["summary"].split(",")[0], each["fix"]) for each in findings if each["status"] != "pass"}
    command = "sudo apt install rocm-hip-libraries"
    assert found == {("There is no librocblas", command), ("There is no librccl", command)}
