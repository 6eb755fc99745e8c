"""Become one host: an overlay of the tree with its own namespaces, a simulated node's hardware, and sshd."""

import contextlib
import json
import os
import resource
import shutil
import signal
import socket
import stat
import sys
from pathlib import Path

from . import linux
from .system import OVERLAY, PATH, SHORTCUTS, call, lay
from .tree import BUILD

# Hosts share the machine's kernel, so their root loses what could change it. Without sys_resource, limits are the
# same on every machine.
DROPPED = {
    "sys_module": 16, "sys_rawio": 17, "sys_pacct": 20, "sys_boot": 22, "sys_resource": 24, "sys_time": 25,
    "mac_admin": 33, "syslog": 34, "wake_alarm": 35,
}  # fmt: skip
REFUSED = ("reboot", "shutdown", "poweroff", "halt", "kexec", "modprobe", "insmod", "rmmod", "dmesg")
# (soft, hard). The soft limits are low so that a test can tell when a role has raised them.
LIMITS = {resource.RLIMIT_MEMLOCK: (64 << 10, 8 << 20), resource.RLIMIT_NOFILE: (1024, 16384)}
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
SIMULATED = ("proc/cmdline", "proc/meminfo", "proc/sys/kernel/numa_balancing", "var/log/kern.log")


def _folder(path):
    path.mkdir(parents=True, exist_ok=True)
    return path


def _take_shortcuts(root):
    lay(SHORTCUTS, root)
    (BUILD / "bytecode").mkdir(mode=0o700, exist_ok=True)  # open to the users of hosts, and not to the machine's
    shared = _folder(BUILD / "bytecode/shared")
    shared.chmod(0o1777)
    linux.bind(shared, _folder(root / "var/cache/lab-bytecode"), writable=True)


def _lay_files(root, spec, work):
    lay(OVERLAY, root)
    if spec["shortcuts"]:
        _take_shortcuts(root)
    root.chmod(0o755)
    shutil.copytree(root / "etc/skel/.config", root / "home/ops/.config")
    (root / "etc/hostname").write_text(f"{spec['name']}\n")
    (root / "etc/sudoers.d/lab").chmod(0o440)
    for program in REFUSED:
        (root / "usr/local/bin" / program).symlink_to("../sbin/refuse")
    for source, name, mode in (("host_key", "ssh_host_ed25519_key", 0o600), ("key.pub", "lab_key.pub", 0o644)):
        shutil.copyfile(work / source, root / "etc/ssh" / name)
        (root / "etc/ssh" / name).chmod(mode)


def _device(path, numbers, mode, group=0):
    os.mknod(_folder(path.parent) / path.name, stat.S_IFCHR, os.makedev(*numbers))
    os.chown(path, 0, group)
    path.chmod(mode)


def _make_dev(root, node, shared_memory):
    dev = root / "dev"
    linux.mount("tmpfs", dev, "tmpfs", "mode=755,size=1m")
    for name, numbers in DEVICES.items():
        _device(dev / name, numbers, 0o666)
    linux.mount("devpts", _folder(dev / "pts"), "devpts", "newinstance,ptmxmode=666,mode=620,gid=5")
    shared_memory.chmod(0o1777)
    linux.bind(shared_memory, _folder(dev / "shm"), writable=True)
    linux.mount("mqueue", _folder(dev / "mqueue"), "mqueue")
    links = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
    for name, target in links.items():
        (dev / name).symlink_to(target)
    groups = {line.split(":")[0]: int(line.split(":")[2]) for line in (root / "etc/group").read_text().splitlines()}
    kinds = {"kfd": (0o660, "render"), "dri/renderD*": (0o660, "render"), "dri/card*": (0o660, "video")}
    for pattern, (mode, group) in {**kinds, "infiniband/*": (0o666, "root")}.items():
        for path in (node / "dev").glob(pattern):
            _device(root / path.relative_to(node), DEVICES["null"], mode, groups[group])


def _make_proc_and_sys(root, node):
    linux.mount("proc", root / "proc", "proc")
    for name in ("sys", "sysrq-trigger", "irq", "bus", "fs"):
        if (root / "proc" / name).exists():
            linux.bind(root / "proc" / name, root / "proc" / name)
    linux.bind(node / "sys", root / "sys")
    linux.mount("tmpfs", root / "sys/fs/cgroup", "tmpfs", "ro,size=4k")  # crun reads this mount's type
    for name in SIMULATED:
        if (node / name).exists():
            if not name.startswith("proc/"):
                (root / name).touch()
            if (root / name).exists():
                linux.bind(node / name, root / name)


def _make_root(spec):
    lab = Path(spec["folder"])
    disk = lab / "disk" / spec["name"]
    root = _folder(disk / "root")
    lower = ":".join([*(f"{layer}/upper" for layer in spec["layers"]), f"{BUILD}/root"])
    layers = f"lowerdir={lower},upperdir={_folder(disk / 'upper')},workdir={_folder(disk / 'work')}"
    linux.mount("overlay", root, "overlay", layers)
    _lay_files(root, spec, lab / "work")
    _make_dev(root, Path(spec["node"]), _folder(lab / "shm" / spec["name"]))
    _make_proc_and_sys(root, Path(spec["node"]))
    linux.mount("tmpfs", root / "run", "tmpfs", "mode=755,size=256m")
    _folder(root / "run/sshd")
    _folder(root / "run/lock").chmod(0o1777)
    for name in ("var/lib/containers", "data"):  # an image store cannot lie on an overlay
        linux.bind(_folder(disk / name), _folder(root / name), writable=True)
    shutil.move(root / "home", disk)  # nor can a user's
    for path in [disk / "home/ops", *(disk / "home/ops").rglob("*")]:
        os.chown(path, 1000, 1000)
    linux.bind(disk / "home", _folder(root / "home"), writable=True)
    linux.bind(lab / "hosts", root / "etc/hosts")
    linux.bind(BUILD / "apt", _folder(root / "srv/apt"))
    # Every host may write to it, as to a cluster's file server. It has the same path on the machine.
    shared = str(lab / "work/shared")
    for source, target in {**spec["mounts"], shared: shared}.items():
        linux.bind(source, _folder(root / target.lstrip("/")), writable=source == shared)
        for parent in Path(target.lstrip("/")).parents:  # such as /root, which would keep users out
            (root / parent).chmod((root / parent).stat().st_mode | 0o055)
    return root


def _boot(spec):
    linux.die_with_parent()
    with open(f"/run/netns/{spec['name']}") as network:
        linux.enter(network.fileno())
    linux.unshare(linux.NEW_MOUNT | linux.NEW_UTS | linux.NEW_IPC)
    socket.sethostname(spec["name"])
    os.chdir(_make_root(spec))
    call("pivot_root", ".", "mnt")
    os.chdir("/")
    linux.detach("/mnt")
    linux.share_mounts()
    for kind, (soft, hard) in LIMITS.items():
        with contextlib.suppress(ValueError):  # the machine's own hard limit is lower
            resource.setrlimit(kind, (soft, hard))
    for number in DROPPED.values():
        linux.drop_capability(number)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # bash reaps orphans, and lets a test restart sshd.
    os.execve("/bin/bash", ["bash", "-c", "/usr/sbin/sshd && while :; do sleep infinity; done"], {"PATH": PATH})


def main():
    spec = json.loads(sys.argv[1])
    linux.unshare(linux.NEW_PID)
    first = os.fork()
    if not first:
        _boot(spec)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(first, signal.SIGKILL))
    os.waitpid(first, 0)


if __name__ == "__main__":
    main()
