"""Packages of newer Debian suites, unpacked once under .cache/ and never installed. Delete a folder to renew it."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..lab.system import CACHE, CHECKOUT, KEYRING, PATH, LabError, as_root, call, install_packages

# The first choice that works is taken. Each names the preferred suite, then the one that it builds on.
SUITES = [("experimental", "sid"), ("sid",), ("testing",)]

# Read after the machine's own settings: its proxy still applies, but not its sources, pins, state or hooks.
APT_CONF = """
Dir::State "{work}"; Dir::State::status "{work}/status"; Dir::Cache "{work}";
Dir::Etc::SourceList "{work}/sources.list"; Dir::Etc::SourceParts "{work}/empty";
Dir::Etc::Preferences "{work}/status"; Dir::Etc::PreferencesParts "{work}/empty";
#clear APT::Update;
#clear APT::Default-Release;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
Acquire::Languages "none"; Acquire::Retries "2";
"""

# The shell stays as process 1. As process 1, Python would ignore most signals.
ENTER = """set -e
root=$1 checkout=$2 node=$3 bytecode=$4
shift 4
mount --bind "$root" "$root"
mount -t tmpfs tmpfs "$root/tmp"
mount -t tmpfs tmpfs "$root/dev"
mkdir -m 1777 "$root/dev/shm"
mknod -m 666 "$root/dev/null" c 1 3
mknod -m 666 "$root/dev/urandom" c 1 9
mount -t proc -o ro proc "$root/proc"
for path in ${node:+sys proc/cpuinfo}; do mount --bind -o ro "$node/$path" "$root/$path"; done
mkdir -p "$root/checkout" "$root/bytecode" "$bytecode"
mount --bind "$bytecode" "$root/bytecode"
mount --bind -o ro "$checkout" "$root/checkout"
mount -t tmpfs -o ro tmpfs "$root/checkout/.cache"
mount -o remount,bind,ro "$root"
env -i "$@" || exit
"""


def run(root, argv, stdin="", env=None, timeout=120, node=""):
    """Run a program of ``root``, with /checkout (read-only), an empty /tmp, no network, and a node's /sys."""
    settings = {"PATH": "/usr/bin:/usr/sbin", "HOME": "/tmp", "LC_ALL": "C.UTF-8", **(env or {})}
    settings["PYTHONPYCACHEPREFIX"] = "/bytecode"  # a package that is only unpacked has no bytecode
    command = as_root(
        *("timeout", "--signal=KILL", timeout + 5),  # for a caller who may not signal root's processes
        *("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--propagation=private", "--net", "--pid"),
        *("--kill-child", "sh", "-c", ENTER, "sh", root, CHECKOUT, node, CACHE / "bytecode"),
        *(f"{name}={value}" for name, value in settings.items()),
        *(shutil.which("chroot", path=PATH), root, *argv),
    )
    text = isinstance(stdin, str)
    return subprocess.run(command, input=stdin, env={"PATH": PATH}, capture_output=True, text=text, timeout=timeout)


class Suite:
    def __init__(self, suites, work):
        mirror = os.environ.get("LAB_MIRROR", "http://deb.debian.org/debian")
        for name in ("lists/partial", "archives/partial", "empty", "alone"):
            (work / name).mkdir(parents=True)
        (work / "status").touch()
        sources = (f"deb [signed-by={KEYRING}] {mirror} {name} main\n" for name in suites)
        (work / "sources.list").write_text("".join(sources))
        (work / "apt.conf").write_text(APT_CONF.format(work=work))
        self._work = work
        self._apt = functools.partial(call, "apt-get", "-qq", "-c", work / "apt.conf", "-t", suites[0], timeout=600)
        call("apt-get", "-qq", "-c", work / "apt.conf", "update", "--error-on=any", timeout=300)

    def download(self, *packages):
        """Download these packages without their dependencies, and return the .deb files."""
        self._apt("download", *packages, cwd=self._work / "alone")
        return sorted(self._work.glob("alone/*.deb"))

    def unpack(self, root, *packages):
        """A root with these packages, and all that they depend on."""
        self._apt("install", "--download-only", "--no-install-recommends", *packages)
        for name in ("dev", "proc", "sys", "tmp"):
            (root / name).mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        for package in self._work.glob("archives/*.deb"):
            call("dpkg-deb", "--extract", package, root, timeout=300)


def made(name, make, suites=SUITES):
    """The folder that ``make(suite, folder)`` has filled. The test is skipped if no suite works."""
    recipe = hashlib.sha256(Path(make.__code__.co_filename).read_bytes()).hexdigest()[:8]
    folder = CHECKOUT / ".cache" / f"{name}-{recipe}"
    if failures := _make(folder, make, tuple(suites)):
        reason = "\n".join([f"No Debian suite gave {name}. LAB_MIRROR chooses another mirror.", *failures])
        if pytest := sys.modules.get("pytest"):  # the demo runs without it
            pytest.skip(reason)
        raise LabError(reason)
    return folder


@functools.cache
def _make(folder, make, choices):
    """Fill the folder from the first suite that works. Returns [] then, and otherwise why each suite failed."""
    failures = []
    folder.parent.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.is_dir():
            return []
        install_packages({KEYRING: "debian-archive-keyring"})
        for suites in choices:
            with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as temporary:
                build = Path(temporary, "build")
                build.mkdir()
                try:
                    make(Suite(suites, Path(temporary)), build)
                except (LabError, subprocess.TimeoutExpired) as error:
                    failures.append(f"{suites[0]}: {error}")
                else:
                    build.rename(folder)
                    return []
    return failures
