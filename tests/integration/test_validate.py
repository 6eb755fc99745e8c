"""The playbooks validate, support_bundle and diagnose, on simulated trees over the local connection."""

import json
import sys

import pytest

from tests.sim import write_node
from tests.support.ansible import CHECKOUT, ansible
from tests.support.captures import capture
from tests.support.faulty_torch import faulty_python
from tests.support.schema import conforms


def cluster(folder, nodes, extra="", profile="mi355x"):
    """Write the inventory ``cluster``. A tree's disk is this machine's, so that check is skipped."""
    lines = ["[gpu_nodes]"]
    for name, faults in nodes.items():
        lines.append(f"{name} ansible_connection=local rocm_root={write_node(folder / name, profile, faults)}")
    shared = f"[all:vars]\nansible_python_interpreter={sys.executable}\nvalidate_skip=host.disk"
    (folder / "cluster").write_text("\n".join([*lines, extra, shared, ""]))


def play(folder, name, *flags):
    return ansible("ansible-playbook", CHECKOUT / f"playbooks/{name}.yml", *flags, cwd=folder)


def last_report(folder):
    path = max((folder / "reports").glob("2*/report.json"), key=lambda each: each.stat().st_mtime)
    return conforms(json.loads(path.read_text())), path.parent


def troubles(host):
    return [(f["check"], f["status"], f["subject"]) for f in host["findings"] if f["status"] != "pass"]


def test_every_node_of_a_mixed_fleet_is_reported_and_its_bundle_gives_the_same_findings(tmp_path):
    nodes = {"node01": [], "node02": ["gpu_busy"], "node03": ["gpu_off_bus"], "node04": ["driver_inbox"]}
    cluster(tmp_path, nodes, "dead ansible_host=127.0.0.1 ansible_port=1\n[login]\nlogin01")
    (tmp_path / "node02/proc/4242/comm").write_text("{{ 6 * 7 }}\n")
    done = play(tmp_path, "validate", "-i", "cluster", "-e", "rocm_level=quick")
    report, folder = last_report(tmp_path)
    assert done.returncode == 2, done.stdout
    assert "2 of 5 nodes are fit (quick, " in done.stdout
    assert "in use by {{ 6 * 7 }} (pid 4242" in done.stdout
    assert f"Report: reports/{folder.name}/report.html" in done.stdout
    assert (folder / "fit.txt").read_text() == "node01\nnode04\n"
    assert (folder / "unfit.txt").read_text() == "node02\nnode03\ndead\n"
    assert ("gpu.count", "fail", "0000:f5:00.0") in troubles(report["hosts"]["node03"])
    assert "fleet.clock" in {finding["check"] for finding in report["hosts"]["node01"]["findings"]}
    assert report["hosts"]["node01"]["labels"] == ["simulated"]

    collected = play(tmp_path, "support_bundle", "-i", "cluster", "-l", "!dead", "-e", "support_bundle_dir=out")
    assert collected.returncode == 0, collected.stdout
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"{name}.tar.gz" for name in nodes]
    pasted = capture("rccl-tests/mi355x-all_reduce.txt")
    diagnosed = play(tmp_path, "diagnose", "-e", f"diagnose_paths=out,{pasted} validate_skip=host.disk")
    assert diagnosed.returncode == 0, diagnosed.stdout
    assert "Read 4 bundles. mi355x-all_reduce.txt holds rccl-tests output." in diagnosed.stdout
    replayed, _folder = last_report(tmp_path)
    assert [troubles(replayed["hosts"][name]) for name in nodes] == [troubles(report["hosts"][name]) for name in nodes]


def test_a_counter_that_grows_between_runs_is_reported_and_can_be_waived(tmp_path):
    cluster(tmp_path, {"node01": []})
    flags = ("-i", "cluster", "-e", "rocm_level=quick")
    assert play(tmp_path, "validate", *flags, "--check", "--diff").returncode == 0
    (tmp_path / "node01/sys/class/infiniband/mlx5_2/ports/1/counters/link_downed").write_text("5\n")
    assert "mlx5_2:1 has lost its link 5 times" in play(tmp_path, "validate", *flags).stdout
    (tmp_path / "waivers.yml").write_text(
        "validate_waivers: [{check: rdma.errors, reason: new cable, until: 2999-01-31}]"
    )
    done = play(tmp_path, "validate", *flags, "-e", "@waivers.yml")
    assert done.returncode == 0, done.stdout
    assert "Waived until 2999-01-31: new cable" in done.stdout


def test_a_report_is_written_when_no_host_is_reached(tmp_path):
    (tmp_path / "cluster").write_text("dead ansible_host=127.0.0.1 ansible_port=1\n")
    done = play(tmp_path, "site", "-i", "cluster")
    assert done.returncode != 0
    assert troubles(last_report(tmp_path)[0]["hosts"]["dead"]) == [("host.reachable", "unknown", None)]


@pytest.mark.parametrize("name", ["site", "validate"])
def test_an_inventory_with_no_hosts_fails_the_run(tmp_path, name):
    done = play(tmp_path, name, "-i", "misspelt")
    assert done.returncode != 0
    assert "The inventory has no hosts" in done.stdout


def test_standard_is_unknown_where_the_kernels_cannot_run(tmp_path):
    cluster(tmp_path, {"node01": []}, profile="radeon")
    assert play(tmp_path, "validate", "-i", "cluster").returncode == 2
    assert last_report(tmp_path)[0]["hosts"]["node01"]["verdict"] == "unknown"


def test_a_slow_node_is_measured_again_before_it_is_blamed(tmp_path):
    cluster(tmp_path, {"node01": []}, profile="radeon")
    (tmp_path / "cpu.yml").write_text("{validate_devices: cpu, validate_baseline: baseline.json}")
    flags = ("-i", "cluster", "-e", "@cpu.yml", "-e")
    done = play(tmp_path, "validate", *flags, f"validate_python={sys.executable} validate_save_baseline=true")
    assert done.returncode == 0, done.stdout
    assert "Kernels ran on the CPU" in done.stdout
    assert "Baseline: baseline.json, updated for 1 node" in done.stdout
    slow = faulty_python(tmp_path, {"do": "slow", "in": "speed", "seconds": 0.05})
    play(tmp_path, "validate", *flags, f"validate_python={slow}")
    host = last_report(tmp_path)[0]["hosts"]["node01"]
    assert "kernels_again" in host["measurements"]
    assert any("BF16 products" in f["summary"] and "in two runs" in f["summary"] for f in host["findings"])
