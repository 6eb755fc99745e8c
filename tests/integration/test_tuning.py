"""host_tuning's kernel parameters with Debian's real GRUB programs."""

import pytest

from tests.lab import SETTINGS, Lab
from tests.lab.play import playbook, role, state
from tests.support.mishaps import fill
from tests.support.reboots import reboots
from tests.support.tuning import give_grub

AMD = "pci=realloc=off pci=bfsort iommu=pt"
MENU = "/boot/grub/grub.cfg"


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


def grub_host(lab, name):
    host = lab.add(name)
    give_grub(host)
    return host


def test_kernel_parameters_are_appended_need_a_reboot_and_can_be_removed(lab):
    host = grub_host(lab, "debian")
    # As on cloud images: a drop-in that overwrites GRUB_CMDLINE_LINUX.
    host.write("/etc/default/grub.d/50-cloudimg-settings.cfg", 'GRUB_CMDLINE_LINUX="console=tty1 pci=noaer"\n')
    host.run("update-grub")
    files = f"cat {MENU} /etc/default/grub; find /etc /boot /usr/local /var/lib/gpuops-rocm -type f,l | sort"
    original, untouched = host.run(files).stdout, state(host)
    due = f"1 node needs a reboot debian Why: The kernel must boot with {AMD}. Not rebooted."

    assert due in role("host_tuning", host, "--check", rocm_allow_reboot=True).passed().text
    assert state(host) == untouched

    site = {**SETTINGS, "rocm_report_dir": lab.folder / "reports"}
    unfit = playbook("site.yml", [host], "-t", "host_tuning,validate", **site).refused("0 of 1 nodes are fit")
    assert due in unfit.text.rpartition("Report:")[2]
    assert f"ro console=tty1 pci=noaer {AMD} quiet" in host.run(f"grub-script-check {MENU} && cat {MENU}").stdout

    two_reasons = {"rocm_allow_reboot": True, "reboot_reason": "The firmware is new."}
    assert (
        "needs a reboot" not in playbook("playbooks/node.yml", [host], "-t", "host_tuning", **two_reasons).passed().text
    )
    assert AMD in host.run("cat /proc/cmdline").stdout

    assert role("host_tuning", host, rocm_allow_reboot=True).passed().changed == {"debian": 0}
    assert reboots(host) == 1

    assert f"The kernel must boot without {AMD}." in role("host_tuning", host, host_tuning_state="absent").passed().text
    after = host.run(files).stdout.replace("/var/lib/gpuops-rocm/host-tuning.json\n", "")
    assert after == original


def test_a_full_boot_partition_leaves_grub_cfg_intact_and_the_next_run_converges(lab):
    host = grub_host(lab, "full")
    menu = host.run(f"cat {MENU}").stdout
    host.run(f"mount -t tmpfs -o size=64k tmpfs /boot/grub && cat > {MENU}", stdin=menu)
    fill(host, "/boot/grub")
    role("host_tuning", host).refused("grub-mkconfig")
    assert host.run(f"cat {MENU}; ls /boot/grub").stdout == f"{menu}filler\ngrub.cfg\n"
    host.run("rm /boot/grub/filler")
    assert "The kernel must boot with" in role("host_tuning", host).passed().text
    assert AMD in host.run(f"cat {MENU}").stdout


def test_a_due_reboot_is_reported_once_even_if_every_host_then_fails(lab):
    host = grub_host(lab, "failing")
    for users, status in (("nobody-here", 2), ("ops", 0)):
        run = playbook("site.yml", [host], "--check", "-t", "host_tuning,gpu_access", **SETTINGS, rocm_users=users)
        assert (run.status, run.text.count("1 node needs a reboot")) == (status, 1), run
