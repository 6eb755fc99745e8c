"""Build the Debian tree that all hosts share, once per recipe.

A build has ``root/`` (the tree), ``apt/`` (the hosts' package repository), ``tools/``, and ``image.tar.gz`` with
the digest of what it holds.
"""

import fcntl
import gzip
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .system import CACHE, CHECKOUT, KEYRING, LabError, call, contained, install_packages, root_module

SUITE = "bookworm"
BASE = ["python3", "python3-apt", "openssh-server", "sudo", "iproute2", "procps"]
# What hosts can install, with all that it depends on.
OFFERED = [
    *("podman", "crun", "catatonit", "uidmap", "slirp4netns", "fuse-overlayfs", "ca-certificates"),
    *("docker.io", "apparmor", "gnupg", "systemd", "udev", "libnss-extrausers", "acl"),
    *("rdma-core", "ibverbs-providers", "ibverbs-utils", "perftest", "openmpi-bin", "libopenmpi-dev", "nftables"),
    *("git", "make", "gcc", "g++", "libc6-dev", "python3-venv", "curl"),
    *("dkms", "linux-headers-amd64", "kmod", "grub2-common", "pciutils", "environment-modules", "unattended-upgrades"),
    *("apt-utils", "dnf", "zypper", "rpm", "createrepo-c"),
    *("slurmctld", "slurmd", "slurm-client", "munge", "lldpd"),
]
# The virtual machine has a build of its own, which is as opt-in as it is.
FOR_GUEST = os.environ.get("LAB_GUEST") == "1"
if FOR_GUEST:
    OFFERED += ["systemd-sysv", "dbus", "libpam-systemd", "linux-image-amd64", "grub-pc-bin"]
TOOLS = ["docker-registry"]  # unpacked, never installed: the package would start a service on every address
# The image keeps a shell, the usual tools and Python. Each file costs every pull its time.
NOT_IN_IMAGE = [
    *("./dev/*", "./etc/ssh", "./var/cache/*", "./var/lib/*", "./var/log/*", "./usr/share/*", "./usr/sbin/*"),
    *("./usr/bin/perl*", "./usr/bin/ssh*", "./usr/bin/apt*", "./usr/bin/dpkg*", "./usr/lib/apt", "./usr/lib/openssh"),
    *(f"./usr/lib/*-gnu/{name}*" for name in ("gconv", "perl", "security", "libapt", "libdb", "libgnutls", "libp11")),
    "./usr/lib/python3/*",
    *(f"./usr/lib/python3*/{name}" for name in ("lib2to3", "pydoc_data", "test", "encodings/[cm]*")),
]
# Under emulation, unpacking xz is most of an install. So the guest's larger packages are packed anew.
REPACK = """set -e
mount -t tmpfs tmpfs /mnt
for package in $(find /var/cache/apt/archives -name '*.deb' -size +500k ! -name 'linux-image-*'); do
    dpkg-deb --raw-extract "$package" /mnt/files
    dpkg-deb --nocheck -Zzstd -z1 --build /mnt/files "$package"
    rm -r /mnt/files
done
"""

BUILD = CACHE / f"tree-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]}{'-guest' if FOR_GUEST else ''}"


def ensure():
    install_packages()
    if not BUILD.is_dir():
        print(f"lab: building a Debian tree in {BUILD} (once; about 2 minutes)", file=sys.stderr)
        if subprocess.run(root_module("tree"), cwd=CHECKOUT, timeout=3600).returncode:
            raise LabError("The tree could not be built; see above. LAB_MIRROR chooses another Debian mirror.")


def _download(root, build):
    for name in ("resolv.conf", "hosts"):
        shutil.copyfile(f"/etc/{name}", root / "etc" / name)
    contained("chroot", root, "apt-get", "update")
    contained(
        "chroot", root, "apt-get", "-y", "--download-only", "--no-install-recommends", "install", *OFFERED, *TOOLS
    )
    if FOR_GUEST:
        contained("chroot", root, "sh", "-c", REPACK)
    (build / "apt").mkdir()
    for package in (root / "var/cache/apt/archives").glob("*.deb"):
        if package.name.split("_")[0] in TOOLS:
            call("dpkg-deb", "--extract", package, build / "tools")
        else:
            package.rename(build / "apt" / package.name.replace("%3a", "."))
    index(build / "apt")
    _fetch_dockerd(root, build)
    contained("chroot", root, "apt-get", "clean")
    shutil.rmtree(root / "var/lib/apt/lists")
    (root / "var/lib/apt/lists/partial").mkdir(parents=True)
    for name in ("resolv.conf", "hosts", "hostname"):
        (root / "etc" / name).write_text("")


def _fetch_dockerd(root, build):
    """Debian 13's dockerd, which has ``--validate``. Hosts find it under /srv/apt/trixie, and never start it."""
    sources = root / "etc/apt/sources.list"
    sources.write_text(sources.read_text().replace(SUITE, "trixie"))
    contained("chroot", root, "sh", "-c", "apt-get update && apt-get download docker.io")
    (package,) = root.glob("docker.io_*.deb")
    call("dpkg-deb", "--extract", package, build / "apt/trixie")
    package.unlink()
    sources.write_text(sources.read_text().replace("trixie", SUITE))


def index(folder):
    """Write the ``Packages`` file of a folder of packages."""
    entries = [
        f"{call('dpkg-deb', '--field', path)}Filename: ./{path.name}\nSize: {path.stat().st_size}\n"
        f"SHA256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n"
        for path in sorted(folder.glob("*.deb"))
    ]
    (folder / "Packages").write_text("\n".join(entries))


def _build(build):
    root = build / "root"
    root.mkdir(parents=True)
    mirror = os.environ.get("LAB_MIRROR", "http://deb.debian.org/debian")
    options = ["--variant=minbase", f"--keyring={KEYRING}", f"--include={','.join(BASE)}"]
    contained("debootstrap", *options, SUITE, root, mirror)
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    _download(root, build)
    for key in root.glob("etc/ssh/ssh_host_*"):
        key.unlink()
    skipped = [f"--exclude={pattern}" for pattern in NOT_IN_IMAGE]
    call(
        "tar", "-C", root, "--numeric-owner", *skipped, "-I", "gzip -1", "-cf", build / "image.tar.gz", ".", timeout=600
    )
    plain = gzip.decompress((build / "image.tar.gz").read_bytes())
    (build / "image.digest").write_text(f"sha256:{hashlib.sha256(plain).hexdigest()}")
    call("chroot", root, "groupadd", "--system", "render")
    call("chroot", root, "useradd", "--create-home", "--shell=/bin/bash", "--groups=sudo,users", "--password=*", "ops")
    root.chmod(0o700)  # the machine's users have no business with the tree's setuid programs


def main():
    os.umask(0o022)
    CACHE.mkdir(exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not BUILD.is_dir():
            partial = CACHE / "partial"
            call("rm", "-rf", "--one-file-system", partial, timeout=600)
            _build(partial)
            partial.rename(BUILD)


if __name__ == "__main__":
    try:
        main()
    except (LabError, KeyboardInterrupt) as error:
        sys.exit(str(error) or 130)
