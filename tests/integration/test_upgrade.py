"""upgrade.yml on lab hosts. The upgrade is a kernel parameter, and a stand-in simulates each reboot."""

import re

import pytest

from tests.lab import SETTINGS, Lab
from tests.lab.play import playbook
from tests.support.reboots import reboots
from tests.support.tuning import give_grub, give_writable_sys

WIDTH = "/sys/bus/pci/devices/0000:f5:00.0/current_link_width"


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def upgrade(hosts, *flags, **variables):
    ours = {
        **SETTINGS,
        "rocm_report_dir": hosts[0].lab.folder / "reports",
        "validate_skip": ["gpu.access", "container.engine", "rdma.memlock"],
        "host_tuning_kernel_parameters": "pcie_aspm=off",
        "rocm_allow_reboot": True,
    }
    return playbook("playbooks/upgrade.yml", hosts, "-t", "host_tuning", *flags, **{**ours, **variables})


def test_the_upgrade_stops_at_a_batch_that_got_worse_and_continues_after_a_repair(lab):
    hosts = first, busy, harmed, last = [lab.add(f"node{n}", faults=["gpu_busy"] * (n == 2)) for n in (1, 2, 3, 4)]
    give_writable_sys(harmed)
    for host in (first, harmed, last):
        give_grub(host, at_boot=f"echo 8 > {WIDTH}" if host is harmed else "")

    stopped = upgrade(hosts, upgrade_batches="1, 2, 1")
    stopped.refused(
        "1 of 4 nodes are upgraded. The upgrade has stopped.",
        "node3 is worse than before: pcie.link went from pass to fail: 0000:f5:00.0 runs at x8",
        "node2: Left out. The GPUs are in use by",
        "node4: Not touched.",
    )
    assert re.search(r"\nTo go on: ansible-playbook playbooks/upgrade.yml -i \S+ -t host_tuning\n", stopped.output)
    assert stopped.output.count("PLAY [Upgrade a batch]") == 2
    assert list(map(reboots, (first, harmed, last))) == [1, 1, 0]
    assert [stopped.changed[host.name] for host in (busy, last)] == [0, 0]

    # A rerun still compares node3 with its state before the upgrade.
    upgrade([harmed, last]).refused("node3 is worse than before", "node4: Not touched.")

    harmed.run(f"echo 16 > {WIDTH}")
    done = upgrade([busy, harmed, last], upgrade_batches="100%").refused("2 of 3 nodes are upgraded node2: Left out.")
    assert re.findall(r"(?m)^(\w+) +: ok=.* failed=1", done.output) == ["node2"]
    assert list(map(reboots, (first, harmed, last))) == [1, 1, 1]
    assert "pcie_aspm=off" in last.run("cat /proc/cmdline").stdout

    more = {"host_tuning_kernel_parameters": "nowatchdog", "rocm_allow_reboot": False}
    upgrade([first, last], **more).refused(
        "node1: Changed, and not proven until it has rebooted.",
        "node4: Not touched.",
        "1 node needs a reboot node1 Why: The kernel must boot with nowatchdog.",
    )
