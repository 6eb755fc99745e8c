"""Printed fixes work: inject a fault, see its finding, run the printed command, and see the check pass."""

import json
import re
import shlex

import pytest

from tests.lab import SETTINGS, Lab
from tests.lab.play import Run
from tests.support import rccl
from tests.support.ansible import ansible
from tests.support.reboots import reboots
from tests.support.tuning import give_grub, give_tree, give_writable_sys, unpack

# It only logs. A real reload applies the requested memory mode, but a simulated tree shows that mode at once.
MODPROBE = '#!/bin/sh\necho "$*" >> /var/lib/standin/modprobe\n'


class Site:
    def __init__(self, lab, hosts, **variables):
        self.reports = lab.folder / f"reports-{hosts[0].name}"
        lock = lab.folder / "images.lock.json"
        settings = {**SETTINGS, "rocm_report_dir": self.reports, "container_images_lock": lock, **variables}
        self.inventory = lab.inventory(lab.folder / f"cluster-{hosts[0].name}", hosts, **settings)

    def validate(self):
        """Every finding, each with its host."""
        ansible("ansible-playbook", "playbooks/validate.yml", "-i", self.inventory)
        hosts = json.loads((self.reports / "report.json").read_text())["hosts"]
        return [{**finding, "host": name} for name, host in hosts.items() for finding in host["findings"]]

    def repair(self, findings):
        """Run the findings' commands. Commands that differ only in their host are merged."""
        commands = {}
        for finding in findings:
            command = re.search(r"ansible-playbook .*", finding["fix"])[0]
            commands.setdefault(command.replace(f" -l {finding['host']} ", " -l HOSTS "), set()).add(finding["host"])
        for command, hosts in commands.items():
            Run(ansible(*shlex.split(command.replace("HOSTS", ",".join(hosts))))).passed()

    def assert_fixes_work(self, faults, findings=None):
        """``faults`` are (host, check, subject). Returns the findings after their repair."""
        problems = [f for f in findings or self.validate() if f["status"] != "pass" and key(f) in faults]
        assert set(map(key, problems)) == set(faults)
        self.repair(problems)
        after = self.validate()
        for host, check, _subject in faults:
            assert {f["status"] for f in after if key(f)[:2] == (host, check)} == {"pass"}, (host, check, after)
        return after


def key(finding):
    return finding["host"], finding["check"], finding["subject"]


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def test_the_printed_fixes_repair_host_and_gpu_settings(lab):
    server = lab.add("server", faults=["acs_on", "one_partitioned", "one_nps4", "deep_idle"])
    desk = lab.add("desk", "radeon_pair", ["screen_on_first", "iommu_translated"])
    for host in (server, desk):
        give_grub(host)
    give_writable_sys(server)
    server.run("rm /usr/local/bin/modprobe")
    server.write("/usr/local/bin/modprobe", MODPROBE, 0o755)
    # A lab host's /proc/sys is the machine's, so these two are tuned in copies of their simulated trees.
    apu = lab.add("apu", "mi300a", ["numa_balancing", "no_huge_pages"])
    roce = lab.add("roce", "mi355x_roce", ["arp_flux"])
    (tree,) = {give_tree(apu), give_tree(roce)}
    root = f"{{{{ '{tree}' if inventory_hostname in ['apu', 'roce'] else '/' }}}}"
    site = Site(lab, [server, desk, apu, roce], rocm_root=root, rocm_expect={}, rocm_allow_reboot=True)
    site.assert_fixes_work(
        [
            ("server", "kernel.cmdline", None),
            ("server", "host.tuning", "C2"),
            ("server", "pcie.acs", "0000:f5:00.0"),
            ("server", "gpu.partition", "0000:f5:00.0"),
            ("desk", "pcie.slots", None),
            ("desk", "gpu.isolation", "0000:03:00.0"),
            ("apu", "host.tuning", "numa_balancing"),
            ("apu", "host.tuning", "transparent_hugepage"),
            ("roce", "host.tuning", "arp_ignore"),
        ]
    )
    assert (reboots(server), reboots(desk)) == (1, 1)
    assert server.run("cat /var/lib/standin/modprobe").stdout == "--remove amdgpu\n--ignore-install amdgpu\n"


def test_the_printed_fixes_set_up_a_fresh_host(lab):
    host = lab.add("fresh")
    lab.registry.push("lab/debian:12")
    image = f"{lab.registry.address}/lab/debian:12"
    site = Site(lab, [host], rocm_images=[image])
    faults = [("fresh", "gpu.access", "ops"), ("fresh", "container.engine", None), ("fresh", "rdma.memlock", "login")]
    site.assert_fixes_work([("fresh", "container.image", image)], site.assert_fixes_work(faults))


def test_the_printed_fix_builds_missing_rccl_tests(lab, tmp_path):
    host = lab.add("builder")
    host.run("usermod --append --groups render,video ops")
    rccl_tar = tmp_path / "rccl.tar"
    assert ansible("python", "-m", rccl.__name__, rccl_tar).returncode == 0
    unpack(host, rccl_tar.read_bytes(), "/")
    source = {"rccl_tests_repository": "/srv/rccl-tests.bundle", "rccl_tests_ref": "v1"}
    Site(lab, [host], rocm_level="standard", **source).assert_fixes_work([("builder", "rccl.correct", None)])
