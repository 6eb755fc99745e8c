"""The checks across nodes on lab hosts: real SSH, torch with gloo, Podman and Open MPI."""

import base64
import json
import os
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import rails
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.rccl.locate import COLLECTIVES

from tests.lab import PODMAN, TEST_PYTHON, Lab
from tests.support import fabric, rccl, tools
from tests.support.ansible import CHECKOUT, ansible
from tests.support.fabric_faults import FAULTS, cut, dead_first_node, dead_node, faulty, mistakes, wrong_sums
from tests.support.processes import wait_for

NO_TORCH = ["fabric.*", "collective.*"]
ONLY_RCCL = {"fabric_rccl_tests": "always", "rccl_tests_min_bytes": "1G", "__fabric_skip": ["cluster.*", "rdma.*"]}
TWO_RAILS = "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1\n"


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def eight(lab):
    return fabric.add_hosts(lab, 8)


@pytest.fixture(scope="module")
def open_mpi_5():
    """Open MPI 5 works only at the path where it was installed."""
    return tools.conda("openmpi-5", "openmpi=5").resolve()


@pytest.fixture(scope="module")
def three(lab, open_mpi_5):
    """Simulated RoCE nodes with Debian's Open MPI 4, and stand-ins for perftest and rccl-tests."""
    mounts = {**TEST_PYTHON, fabric.SUPPORT: "/opt/support", open_mpi_5: open_mpi_5}
    hosts = fabric.add_hosts(lab, 3, profile="mi355x_roce", mounts=mounts, packages=["openmpi-bin"])
    script = f"""set -e
        mkdir -p /opt/rccl-tests /etc/gpuops; printf '{TWO_RAILS}' > /etc/gpuops/fabric.env
        for name in {" ".join(COLLECTIVES)}; do ln -s /opt/support/mpi_stand_in.py /opt/rccl-tests/${{name}}_perf; done
        ln -s /opt/support/perftest_stand_in.py /usr/local/bin/ib_write_bw"""
    fabric.on_all(hosts, lambda host: host.run(script))
    return hosts


def assert_complaints(results, expected):
    found = fabric.complaints(results)
    assert set(found) == set(expected), found
    assert [found[key] for key in expected if expected[key] not in found[key]] == []


def assert_nothing_left(hosts, seconds=10):
    wait_for(lambda: not any(fabric.on_all(hosts, fabric.left_running)), seconds)


@pytest.mark.parametrize("fault", FAULTS)
def test_only_the_faulty_nodes_are_blamed(eight, fault):
    options = {"silently": False} if fault is dead_node else {}  # dead_first_node covers the silent death
    hosts = eight[:5] if fault in (wrong_sums, dead_node, dead_first_node) else eight
    results, expected = fault(hosts, random.Random(fault.__name__), **options)
    eight[: len(hosts)] = hosts  # the fault replaced any host that it killed
    assert mistakes(results, expected) == {}
    assert_nothing_left(eight)


def test_torch_loads_the_nodes_and_the_fabric_together(eight):
    results, _output = fabric.run(eight[:2], __fabric_skip=["cluster.*"], __fabric_load_seconds=1)
    assert fabric.complaints(results) == {}
    assert ["fabric under load" in str(own["findings"]) for own in results.values()] == [True, True]


def test_two_nodes_that_cannot_connect_are_blamed_as_a_pair(eight):
    with cut(*eight[:2]):
        results, _output = fabric.run(eight[:2], __fabric_skip=["cluster.*"])
    assert_complaints(results, {(host.name, "fabric.link", "fail"): "no connection" for host in eight[:2]})
    assert_nothing_left(eight[:2])


def test_a_port_in_use_an_unshared_folder_and_unsuitable_nodes_are_reported(eight):
    first, second, unlike, no_torch, busy = hosts = eight[:5]
    first.run("/usr/sbin/sshd -p 29500 -o PidFile=/run/squatter.pid")
    fabric.on_all([first, second, unlike], lambda host: host.run("install -d -o ops /data/job"))
    try:
        results, _output = fabric.run(
            hosts,
            fabric_shared_paths=["/data/job"],
            __fabric_devices=f"{{{{ ['cpu:0', 'cpu:1'] if inventory_hostname != '{unlike.name}' else ['cpu'] }}}}",
            __fabric_python=f"{{{{ 'python3' if inventory_hostname == '{no_torch.name}' else '{fabric.PYTHON}' }}}}",
            __fabric_eligible=f"{{{{ inventory_hostname != '{busy.name}' }}}}",
        )
    finally:
        first.run("kill $(cat /run/squatter.pid)")
    expected = {(host.name, "cluster.shared_fs", "fail"): "No node sees" for host in (first, second, unlike)}
    expected[first.name, "cluster.rendezvous", "fail"] = "already in use"
    expected[unlike.name, "fabric.node", "unknown"] = "no other node has 1 x CPU"
    expected[no_torch.name, "collective.correct", "unknown"] = "No module named 'torch'"
    expected[no_torch.name, "cluster.shared_fs", "fail"] = "no such file"
    assert_complaints(results, expected)
    assert results[second.name]["measurements"]["together"]["nodes"] == 2
    assert results[busy.name]["skipped"]
    assert first.run("ls -A /data/job").stdout == ""


def test_a_shared_folder_passes_and_the_token_is_not_shown(tmp_path):
    """Both hosts are local, so they share a folder. The play copies the token from the run's private folder."""
    (tmp_path / "shared").mkdir()
    join = {"address": "127.0.0.1", "skip": [*NO_TORCH, "cluster.rendezvous", "rdma.*"]}
    join["shared_paths"] = [f"{tmp_path}/shared"]
    steps = [{"step": "join", **join}, {"step": "start"}, {"step": "run"}, {"step": "report"}]
    tasks = [{"gpuops.rocm.collective_bench": step, "register": "result"} for step in steps]
    tasks.append({"assert": {"that": "'2 nodes read the file' in result.findings[0].summary"}})
    tasks.append({"shell": f"cp {tmp_path}/local/*/gpuops/*/secret/* {tmp_path}/token", "run_once": True})
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    flags = ["-i", "a,b", "-c", "local", "-vvvv", "-e", f"ansible_python_interpreter={sys.executable}"]
    done = ansible("ansible-playbook", tmp_path / "play.yml", *flags, env={"ANSIBLE_LOCAL_TEMP": f"{tmp_path}/local"})
    assert done.returncode == 0, done.stdout
    assert json.loads((tmp_path / "token").read_text())[1] not in done.stdout
    assert list((tmp_path / "shared").iterdir()) == []


def test_nothing_is_left_when_the_controller_is_killed(eight, tmp_path):
    hosts = eight[:2]
    tools = Path(sys.executable).parent
    argv = [tools / "ansible-playbook", *fabric.command(hosts, tmp_path, fabric_patience=10)]
    env = {**os.environ, "ANSIBLE_LOCAL_TEMP": str(tmp_path), "LC_ALL": "C.UTF-8"}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with faulty("hang", hosts[1]), subprocess.Popen(argv, cwd=CHECKOUT, env=env, **quiet) as controller:
        try:
            wait_for(lambda: not hosts[1].run("test -e /tmp/collective-fault-struck", check=False).returncode, 120)
            assert all(fabric.on_all(hosts, fabric.left_running))
        finally:
            workers = Path(f"/proc/{controller.pid}/task/{controller.pid}/children").read_text().split()
            for pid in (controller.pid, *map(int, workers)):
                os.kill(pid, signal.SIGKILL)
    assert_nothing_left(hosts, 45)


def test_the_checks_run_in_an_image_and_leave_no_container(lab):
    hosts, registry = fabric.add_hosts(lab, 2, packages=PODMAN), lab.registry
    registry.push("lab/torch:1", files={"/usr/local/bin/python3": f'#!/bin/sh\nexec {sys.executable} "$@"\n'})
    image, volumes = f"{registry.address}/lab/torch:1", json.dumps([f"{path}:{path}:ro" for path in TEST_PYTHON])

    def prepare(host):
        host.write("/etc/containers/containers.conf.d/50-torch.conf", f"[containers]\nvolumes = {volumes}\n")
        host.run(f"podman pull --quiet {image}", user="ops")

    fabric.on_all(hosts, prepare)
    results, _output = fabric.run(hosts, __fabric_python="", __fabric_image=image)
    assert_complaints(results, {})
    assert [results[host.name]["measurements"]["together"]["nodes"] for host in hosts] == [2, 2]
    assert [host.run("podman ps --all --quiet", user="ops").stdout for host in hosts] == ["", ""]


def test_rccl_tests_run_under_mpirun_and_a_slow_port_is_named(three):
    three[1].write("/etc/rdma-rates", '{"mlx5_1": 190}')
    three[2].write("/etc/gpuops/fabric.env", "NCCL_IB_HCA==mlx5_2:1,mlx5_3:1\nNCCL_IB_TC=104\n")
    three[2].write("/etc/rdma-rates", '{"tclass": 104}')
    results, _output = fabric.run(three, fabric_rccl_tests="always", rccl_tests_min_bytes="1G")
    three[2].run("rm /etc/rdma-rates")
    assert_complaints(results, {(three[1].name, "rdma.bandwidth", "fail"): "mlx5_1:1 reaches 190 Gb/s"})
    measured = results[three[2].name]["measurements"]
    assert {name: run["gpus"] for name, run in measured["rccl_tests"].items()} == dict.fromkeys(COLLECTIVES, 3)
    assert [pair["gbit_s"] for pair in measured["rails"]["mlx5_2:1"]] == [390, 390]
    assert three[2].run("cat /tmp/rank-hca /tmp/rank-tc").stdout == "=mlx5_2:1,mlx5_3:1" + "104"
    assert_nothing_left(three)


def test_open_mpi_5_runs_rccl_tests_and_each_rank_has_its_own_nodes_variables(three, open_mpi_5):
    hosts = three[1:]
    fabric.on_all(hosts, lambda host: host.run("rm -f /tmp/rank-hca"))
    hosts[1].write("/etc/gpuops/fabric.env", "NCCL_IB_HCA==mlx5_2:1,mlx5_3:1\n")
    variables = {
        "fabric_mpirun": f"{open_mpi_5}/bin/mpirun",
        "rccl_tests_env": {"LD_LIBRARY_PATH": f"{open_mpi_5}/lib"},
    }
    results, _output = fabric.run(hosts, **ONLY_RCCL, **variables)
    assert_complaints(results, {})
    measured = results[hosts[1].name]["measurements"]["rccl_tests"]
    assert {name: run["gpus"] for name, run in measured.items()} == dict.fromkeys(COLLECTIVES, 2)
    assert [host.run("cat /tmp/rank-hca").stdout for host in hosts] == ["=mlx5_0:1,mlx5_1:1", "=mlx5_2:1,mlx5_3:1"]
    assert_nothing_left(hosts)


def test_an_mpi_daemon_that_cannot_start_gives_unknown_with_its_error(three):
    hosts = three[:2]
    hosts[1].run("chmod -x /usr/bin/orted")
    try:
        results, _output = fabric.run(hosts, **ONLY_RCCL)
    finally:
        hosts[1].run("chmod +x /usr/bin/orted")
    assert_complaints(results, {(host.name, "rccl.correct", "unknown"): "orted: Permission denied" for host in hosts})
    assert_nothing_left(hosts)


def test_an_mpirun_that_exits_at_once_gives_unknown_with_its_error(three, open_mpi_5):
    variables = {"fabric_mpirun": f"{open_mpi_5}/bin/mpirun", "rccl_tests_env": {"PRTE_MCA_rmaps": "nonesuch"}}
    results, _output = fabric.run(three[:2], **ONLY_RCCL, **variables)
    assert_complaints(results, {(host.name, "rccl.correct", "unknown"): "nonesuch" for host in three[:2]})


def test_a_hung_mpirun_is_ended_and_a_dead_rail_of_two_nodes_blames_the_pair(three):
    hosts = three[:2]
    hosts[1].write("/etc/rdma-rates", '{"mlx5_0": 0}')
    variables = {"rccl_tests_env": {"STAND_IN_FAULT": "hang"}, "rccl_tests_timeout": 8}
    results, _output = fabric.run(hosts, fabric_rccl_tests="always", **variables)
    words = {"rccl.correct": "had not ended in 8 s", "rdma.bandwidth": "Completion with error"}
    assert_complaints(results, {(host.name, check, "fail"): words[check] for host in hosts for check in words})
    assert_nothing_left(hosts)


def test_a_rail_too_slow_to_be_measured_is_named_as_such(three):
    hosts = three[:2]
    hosts[1].write("/etc/rdma-rates", '{"mlx5_0": 0.04}')
    results, _output = fabric.run(hosts, __fabric_skip=[*NO_TORCH, "cluster.*", "rccl.*"])
    assert_complaints(results, {(host.name, "rdma.bandwidth", "fail"): "too slow for ib_write_bw" for host in hosts})


def test_the_real_perftest_takes_our_flags(three):
    host = three[2]
    host.install("--no-install-recommends", "perftest")
    flags = " ".join(rails.flags({"device": "mlx5_0", "port": 1, "gid": 3, "tclass": 104, "sl": 3}, 18515))
    ours, misspelt = (host.run(f"/usr/bin/ib_write_bw {flags}{end}", check=False) for end in ("", "z"))
    assert "Parser function exited" in misspelt.stderr
    assert "Parser function exited" not in ours.stderr
    assert "Couldn't get context for the device" in ours.stderr  # it found the simulated device


def test_the_printed_fix_builds_rccl_tests_with_mpi_which_then_runs_across_nodes(three, tmp_path):
    first, second = hosts = three[:2]
    fabric.on_all(hosts, lambda host: host.run("rm -r /opt/rccl-tests /etc/rdma-rates", check=False))
    results, _output = fabric.run(hosts, **ONLY_RCCL)
    assert_complaints(results, {(host.name, "rccl.correct", "unknown"): "no all_reduce_perf" for host in hosts})
    (fix,) = (finding["fix"] for finding in results[first.name]["findings"] if finding["status"] == "unknown")

    rccl.pack(tmp_path / "rccl.tar")
    first.run("base64 -d | tar -C / -x", stdin=base64.b64encode((tmp_path / "rccl.tar").read_bytes()).decode())
    source = {"rccl_tests_repository": "/srv/rccl-tests.bundle", "rccl_tests_ref": "v1"}
    inventory = first.lab.inventory(tmp_path / "cluster", **source)
    done = ansible(*shlex.split(fix.replace("INVENTORY", str(inventory)).replace("HOST", first.name)))
    assert done.returncode == 0, done.stdout
    second.run("base64 -d | tar -C /opt -x", stdin=first.run("tar -C /opt -c gpuops | base64").stdout)

    results, _output = fabric.run(hosts, **ONLY_RCCL, rccl_tests_env={"PYTHONPATH": "/opt/support"})
    assert_complaints(results, {})
    assert set(results[second.name]["measurements"]["rccl_tests"]) == set(COLLECTIVES)
