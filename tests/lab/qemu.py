"""The command line of the lab's virtual machine."""

from .guest_disk import DISK
from .system import call

SSH = ("127.0.0.1", 2222)  # in the keeper's namespace


def command(disk, seed):
    """It is emulated, reaches no network, and writes to ``disk`` alone. A reboot from inside ends it."""
    if not disk.exists():
        call("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", DISK, disk)
    return [
        "qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "3072",
        "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci",
        "-drive", f"file={disk},format=qcow2,if=virtio,cache=unsafe",
        "-drive", f"file={seed},format=raw,if=virtio,readonly=on",
        "-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:{}:{}-:22".format(*SSH),
    ]  # fmt: skip
