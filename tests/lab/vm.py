"""The lab's one host with a kernel of its own: for systemd, Docker, udev, limits, GRUB and DKMS."""

import shutil
import subprocess
import time

from . import guest_disk
from .lab import Host
from .system import LabError, call

NAME, BOOT_S = "vm", 600
# Only these folders of /sys are simulated, so that the real kernel's modules and network stay visible.
SIMULATED = ("sys/bus", "sys/class/kfd", "sys/devices", "sys/kernel/iommu_groups")


class VirtualMachine(Host):
    play_timeout = 2400

    def restart(self):
        """From outside: the guest never powers itself off."""
        self.run("sync")
        self.stop()
        self._start()

    def share(self, port):
        """Let it reach a server on the machine's loopback, at the same ``127.0.0.1:PORT``, until it stops."""
        forward = ["-R", f"127.0.0.1:{port}:127.0.0.1:{port}", "-o", "ExitOnForwardFailure=yes"]
        argv = ["ssh", "-F", self.lab.ssh_config, "-fN", *forward, self.name]
        subprocess.run(argv, check=True, timeout=300, **dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL))

    def _start(self):
        self.lab._ask("boot", name=self.name, seed=str(self.lab.folder / "seed.tar"))
        deadline = time.monotonic() + BOOT_S
        probe = ["ssh", "-F", self.lab.ssh_config, "-o", "ConnectTimeout=20", "-l", "root", self.name]
        while subprocess.run([*probe, "true"], stdin=subprocess.DEVNULL, capture_output=True, timeout=300).returncode:
            if time.monotonic() > deadline:
                console = (self.lab.folder.parent / f"{self.name}.log").read_text(errors="replace")
                raise LabError(f"The virtual machine gave no login in {BOOT_S} s:\n{console[-3000:]}")
            time.sleep(2)
        self.run("systemctl is-system-running --wait", check=False, timeout=BOOT_S)


def add(lab):
    """Start it, with one simulated MI300X."""
    from tests.sim import write_node

    guest_disk.ensure()
    node, seed = write_node(lab.folder / "nodes" / NAME, "mi300x_single"), lab.folder / "seed"
    for folder in SIMULATED:
        shutil.copytree(node / folder, seed / "run/lab/node" / folder, symlinks=True)
    (seed / "etc/ssh").mkdir(parents=True)
    shutil.copy(lab.folder / "host_key", seed / "etc/ssh/ssh_host_ed25519_key")
    shutil.copy(lab.folder / "key.pub", seed / "etc/ssh/lab_key.pub")
    (seed / "etc/hostname").write_text(f"{NAME}\n")
    (seed / "etc/hosts").write_text(f"127.0.0.1 localhost {NAME}\n")
    call("tar", "-C", seed, "--owner=0", "--group=0", "--mode=u=rwX,go=rX", "-cf", f"{seed}.tar", "etc", "run")
    machine = lab.enlist(VirtualMachine(NAME, "10.0.2.15", lab._ask("guest_port"), node, [], lab))
    machine._start()
    return machine
