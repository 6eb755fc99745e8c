"""Lab hosts whose boot and hardware settings can be changed, though they share the machine's kernel.

Plain files and copies of the simulated tree are laid over /proc and /sys, in the host's own mount namespace.
"""

import subprocess

from tests.lab.play import STANDINS
from tests.support.reboots import stand_in_for_reboot

# A boot gives the kernel the parameters of the menu's first entry.
BOOT = 'awk \'$1 == "linux" { $1 = ""; print; exit }\' /boot/grub/grub.cfg > /var/lib/standin/cmdline'


def give_grub(host, at_boot=""):
    """Real GRUB on what looks like bare metal, with a reboot that reads its menu and then runs ``at_boot``."""
    host.run("sh -e", stdin=(STANDINS / "grub-host").read_text())
    stand_in_for_reboot(host, f"{BOOT}\n{at_boot}")


def give_writable_sys(host):
    host.run("mkdir /data/sys && cp -a /sys/. /data/sys && mount --bind /data/sys /sys")


def unpack(host, archive, folder):
    argv = ["ssh", "-F", host.lab.ssh_config, "-l", "root", host.name, f"mkdir -p {folder} && tar -C {folder} -x"]
    subprocess.run(argv, input=archive, check=True, timeout=120)


def give_tree(host):
    """Copy the whole simulated node to the host, and return its place, for rocm_root."""
    unpack(host, subprocess.check_output(["tar", "-C", host.node, "-c", "."]), "/data/node")
    return "/data/node"
