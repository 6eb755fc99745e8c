"""accept and a long burn-in on 4 lab hosts with one fork, and stand-ins for AMD's software. The tests run in order."""

import base64
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.lab import Lab
from tests.lab.play import Run
from tests.sim.faults import TIMEOUT
from tests.sim.files import UPTIME_S
from tests.support import browser, fabric, rccl, rocm_stand_in, vendor
from tests.support.ansible import ansible, kill_midway
from tests.support.cluster import LAST, held
from tests.support.processes import wait_for
from tests.support.reboots import stand_in_for_reboot

FAULTS = {"node01": {}, "node02": {"slow_gpu": 3}, "node03": {"dead_path": (1, 6)}, "node04": {"failed_action": True}}
VENDOR_STEPS = [f"rvs_{name}" for name in ("gpup", "gst", "iet", "mem", "pebb", "peqt", "pbqt")]
VENDOR_STEPS += [f"transferbench_{name}" for name in ("a2a", "p2p", "example")]
RUNNER = "pgrep -of 'code[.]zip'"


@pytest.fixture(scope="module")
def hosts():
    with Lab() as lab:
        mounts = {rocm_stand_in.prefix(): "/opt/rocm", fabric.SUPPORT: "/opt/support"}
        hosts = [lab.add(name, profile="mi300x", mounts=mounts) for name in FAULTS]
        for host in hosts:
            vendor.install(host, agfhc=False, seconds=0.5, **FAULTS[host.name])
            host.write("/srv/all_reduce_perf", rccl.STAND_IN, 0o755)
            host.run("ln -s /opt/support/perftest_stand_in.py /usr/local/bin/ib_write_bw")
            stand_in_for_reboot(host)
        yield hosts


@pytest.fixture(scope="module")
def folder(hosts):
    return hosts[0].lab.folder / "report"


@pytest.fixture(scope="module")
def options(hosts, folder):
    variables = {
        "ansible_become": True,
        "rocm_expect": {"memlock": "64KiB"},
        "rocm_report_dir": str(folder),
        "validate_history_dir": str(folder.with_name("ledger")),
        "validate_skip": ["gpu.access", "rdma.gpu_direct"],
        "rccl_tests_binary": "/srv",
        "accept_profile": "full",
        "accept_burn_in_seconds": 1,
    }
    return ["-i", str(hosts[0].lab.inventory(folder.with_name("cluster"), hosts, **variables)), "-f", "1"]


def play(name, options, *flags, **variables):
    return Run(ansible("ansible-playbook", f"playbooks/{name}.yml", *options, *flags, "-e", json.dumps(variables)))


def measuring_runs(host):
    """The start time and command of each measuring run of AMD's tools on the host."""
    lines = (line.split(" ", 1) for line in host.run(f"cat {vendor.RUNS}; true").stdout.splitlines())
    return [(float(at), words.strip()) for at, words in lines if words.split()[1:] not in ([], ["-g"])]


def rows(folder):
    nodes = json.loads((folder / "accept.json").read_text())["nodes"]
    return {name: {row["id"]: row for row in node["rows"]} for name, node in nodes.items()}


def test_check_mode_estimates_the_time_and_starts_nothing(hosts, options):
    assert "node01: It would run, in about" in play("accept", options, "--check", "-l", "node01").passed().text
    assert hosts[0].run("ls /root/gpuops-runs", check=False).returncode


def test_all_nodes_run_in_parallel_and_continue_without_the_controller(hosts, options):
    one, last = hosts[0], hosts[-1]
    vendor.install(one, agfhc=False, seconds=3600)  # following this node occupies the only fork
    kill_midway("playbooks/accept.yml", *options, when=lambda: all(map(measuring_runs, hosts)))
    assert len(measuring_runs(last)) < len(VENDOR_STEPS)
    wait_for(lambda: len(measuring_runs(last)) == len(VENDOR_STEPS), 300)
    assert len(measuring_runs(one)) == 1
    one.run(f"runner=$({RUNNER}); kill -9 $runner $(pgrep -P $runner); shutdown -r now")
    vendor.install(one, agfhc=False)
    assert "node01: Cut off" in play("accept", options, "-l", "node01", accept_action="status").passed().text


def test_a_rerun_repeats_no_finished_step_and_names_each_fault(hosts, options, folder):
    cut_off = measuring_runs(hosts[0])[-1][1]
    done = play("accept", options).refused("Not accepted: 0 of 4 nodes", "Simulated")
    for host in hosts:
        counts = Counter(words for _at, words in measuring_runs(host))
        assert len(counts) == len(VENDOR_STEPS)
        assert {words for words, count in counts.items() if count > 1} <= ({cut_off} if host is hosts[0] else set())
    found = rows(folder)
    failed = {name: {key for key, row in own.items() if row["status"] == "fail"} for name, own in found.items()}
    assert failed["node01"] == set(), done
    assert "0000:75:00.0" in found["node02"]["rvs_gst"]["notes"][0]
    assert all(bdf in found["node03"]["transferbench_a2a"]["notes"][0] for bdf in ("0000:15:00.0", "0000:e5:00.0"))
    assert "rvs_mem" in failed["node04"]
    assert "all_reduce_perf -b 8 -e 8G -f 2 -g 8" in (folder / found["node01"]["rccl"]["logs"][0]).read_text()
    ticket = (folder / "ticket-node02.txt").read_text()
    assert all(words in ticket for words in ("GPU: 0000:75:00.0, MI300X, serial", "gst_single.conf", "node02.tar.gz"))


def test_the_html_page_works_offline_fits_the_window_and_prints(folder, tmp_path):
    with browser.chromium(tmp_path / "profile") as page:
        page.open(folder / "accept.html")
        assert len(page.seen("Network.requestWillBeSent")) == 1
        links = page.value("[...document.links].map(a => decodeURIComponent(a.getAttribute('href')))")
        assert all((folder / link).is_file() for link in links if not link.startswith("#"))
        assert page.value("document.documentElement.scrollWidth <= innerWidth")
        pdf = base64.b64decode(page.call("Page.printToPDF")["data"])
    assert 5 <= pdf.count(b"/Type /Page\n") <= 21


def test_a_busy_node_is_not_loaded(hosts, options):
    before = measuring_runs(hosts[1])
    with held(hosts[1], 0):
        done = play("accept", options, "-l", "node02", accept_action="restart")
    done.refused("node02: Paused. The GPUs are in use by", "0 of 14 steps have ended")
    assert measuring_runs(hosts[1]) == before


def test_nodes_with_signed_steps_are_accepted_after_the_pair_test_and_become_the_baseline(hosts, options, folder):
    play("ledger", options, "-l", "node02", ledger_action="clear", ledger_reason="New GPU").passed()
    given = {"accept_skip": VENDOR_STEPS, "accept_baseline": "accepted.json"}
    play("accept", options, "-l", "node01,node02", **given).refused("Not accepted", "By hand:")
    first = rows(folder)
    assert "It did not run with node[03-04], which this run leaves out." in first["node02"]["pairs"]["notes"]
    inventory = Path(options[1])
    inventory.write_text(re.sub(r"(?m)^node0[34] .*\n", "", inventory.read_text()))
    steps = {key for own in first.values() for key, row in own.items() if row["status"] != "pass"} - {"pairs"}
    signed = [{"step": sorted(steps), "by": "the buyer"}]
    done = play("accept", options, **given, accept_signed=signed).passed()
    assert rows(folder)["node02"]["pairs"]["status"] == "pass"
    assert all(words in done.text for words in ("Accepted: 2 of 2 nodes", "accepted.json, updated for 2 nodes"))
    assert rows(folder)["node02"]["pairs"]["started"] == first["node02"]["pairs"]["started"]


def test_a_stopped_burn_in_resumes_and_reports_errors_logged_in_between(hosts, options):
    node, limit = hosts[0], ["-l", "node01"]
    given = {"rocm_level": "burn_in", "validate_burn_in_seconds": 600, "validate_burn_in_part_seconds": 2}
    first = "/root/gpuops-runs/node01/burn_in/results/burn_in_1.json"
    kill_midway(
        "playbooks/validate.yml",
        *options,
        *limit,
        "-e",
        json.dumps(given),
        when=lambda: not node.run(f"test -e {first}", check=False).returncode,
    )
    assert "node01: Stopped." in play("accept", options, *limit, accept_action="stop").passed().text
    assert node.run(f"{RUNNER}; pgrep -f 'gpuops[-]kernels'", check=False).stdout == ""
    node.write("/root/kern.log", f"[{UPTIME_S - 1}.000000] {TIMEOUT.format(gpu=LAST)}\n")
    node.run("mount --bind /root/kern.log /var/log/kern.log")
    node.run(f"""sed -i '0,/"status": "pass"/s//"status": "warn"/' {first}""")  # shows that it is reused
    node.write("/root/gpuops-runs/node01/burn_in/state.json", "")
    done = play("validate", options, *limit, **{**given, "validate_burn_in_seconds": 4})
    done.refused("0 of 1 nodes are fit (burn_in", "FAIL kernel.log", "warn torch.build")
    assert "node01: /root/gpuops-runs/node01/burn_in/state.json is damaged: it is empty." in done.text
    report = json.loads((node.lab.folder / "report/report.json").read_text())["hosts"]["node01"]
    assert report["measurements"]["kernels"]["burn_in"]
    assert node.run(f"test -e {first}", check=False).returncode
