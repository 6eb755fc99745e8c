"""The lab's root side. It answers one JSON request a line, and ends when its standard input closes.

The keeper is process 1 of a process namespace, with a mount and a network namespace of its own. When it ends, for
any reason, the kernel ends every host and drops every mount and interface. Its parent then deletes the lab's folder.
"""

import contextlib
import fcntl
import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from . import cap, linux, qemu, relay
from .system import CACHE, CHECKOUT, PATH, LabError, call
from .tree import BUILD

RUNNING = CACHE / "running"
NETWORK = ipaddress.ip_network("10.77.0.0/16")
REGISTRY = ("127.0.0.1", 5000)  # in the keeper's namespace


class Keeper:
    def __init__(self, folder):
        self.folder = folder
        self.hosts = {}  # name: (address, its network namespace)
        self.processes = {}
        self.shared_ports = {}  # port on every host's loopback: (namespace, address)
        self.machine = os.open("/proc/self/ns/net", os.O_RDONLY)
        linux.unshare(linux.NEW_MOUNT | linux.NEW_NET)
        linux.mount("proc", "/proc", "proc")
        self.machines_mounts = set(cap.tmpfs_mounts("self"))
        _mount_own_run()
        self.hub = os.open("/proc/self/ns/net", os.O_RDONLY)
        call("ip", "-batch", "-", input="link set lo up\nlink add hub type bridge\nlink set hub up\n")
        call("ip", "address", "add", f"{NETWORK[1]}/{NETWORK.prefixlen}", "dev", "hub")
        (folder / "disk").mkdir(mode=0o700)
        # The product wants a /dev/shm of 8 GiB. Each host gets a folder of this one, so all together have no more.
        (folder / "shm").mkdir()
        linux.mount("tmpfs", folder / "shm", "tmpfs", "mode=700,size=8g")
        self._write_names()

    def open(self, uid, gid, lower_cap):
        cap.enforce(self.folder, lower_cap, self.machines_mounts)
        work = self.folder / "work"
        work.mkdir(mode=0o700)
        os.chown(work, uid, gid)
        return str(work)

    def add(self, name, forwards, **spec):
        number = len(self.hosts) + 11
        address = str(NETWORK[number])
        link = f"link add v{number} type veth peer name eth0 netns {name}\nlink set v{number} master hub up\n"
        call("ip", "-batch", "-", input=f"netns add {name}\n{link}")
        inside = f"link set lo up\naddress add {address}/{NETWORK.prefixlen} dev eth0\nlink set eth0 up\n"
        call("ip", "-netns", name, "-batch", "-", input=inside)
        if forwards:  # a setting of the new namespace alone
            call("ip", "netns", "exec", name, "tee", "/proc/sys/net/ipv4/ip_forward", input="1")
        namespace = os.open(f"/run/netns/{name}", os.O_RDONLY)
        for port, target in self.shared_ports.items():
            relay.listen(namespace, port, *target)
        spec.update(name=name, folder=str(self.folder))
        self._start(name, [sys.executable, "-B", "-m", "tests.lab.boot", json.dumps(spec)], (address, 22))
        self.hosts[name] = (address, namespace)
        self._write_names()
        return {"address": address, "port": relay.listen(self.machine, 0, self.hub, (address, 22))}

    def connect(self, cables):
        lines = ("link add {1} netns {0} type veth peer name {3} netns {2}\n".format(*cable) for cable in cables)
        call("ip", "-batch", "-", input="".join(lines))

    def guest_port(self):
        return relay.listen(self.machine, 0, self.hub, qemu.SSH)

    def boot(self, name, seed):
        self._start(name, qemu.command(self.folder / f"disk/{name}.qcow2", seed), qemu.SSH)

    def stop(self, name):
        process = self.processes[name]
        process.terminate()
        process.wait(60)

    def share(self, port):
        self._share(port, self.machine, ("127.0.0.1", port))

    def registry(self):
        storage = {"filesystem": {"rootdirectory": str(self.folder / "disk/.registry")}}
        settings = {"version": "0.1", "storage": storage, "http": {"addr": "{}:{}".format(*REGISTRY)}}
        Path("/run/registry.yml").write_text(json.dumps(settings))
        self._start(".registry", [BUILD / "tools/usr/bin/docker-registry", "serve", "/run/registry.yml"], REGISTRY)
        port = relay.listen(self.machine, 0, self.hub, REGISTRY)
        self._share(port, self.hub, REGISTRY)
        return port

    def _share(self, port, *target):
        self.shared_ports[port] = target
        for _address, namespace in self.hosts.values():
            relay.listen(namespace, port, *target)

    def _write_names(self):
        names = "".join(f"{address} {name}\n" for name, (address, _namespace) in self.hosts.items())
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")

    def _start(self, name, argv, address):
        log = self.folder / f"{name}.log"
        with open(log, "w") as out:
            process = self.processes[name] = subprocess.Popen(
                argv, cwd=CHECKOUT, env={"PATH": PATH}, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(address, timeout=2):
                return
            time.sleep(0.05)
        process.terminate()
        raise LabError(f"{name} did not start:\n{log.read_text()[-2000:]}")


def _mount_own_run():
    """Keep the checkout in sight if it lies there, as on a drive under /run/media."""
    checkout = os.open(CHECKOUT, os.O_PATH)
    linux.mount("tmpfs", "/run", "tmpfs")
    if CHECKOUT.is_relative_to("/run"):
        CHECKOUT.mkdir(parents=True)
        linux.bind(f"/proc/self/fd/{checkout}", CHECKOUT)
    os.close(checkout)


def _serve(folder):
    linux.die_with_parent()
    Path("/proc/self/oom_score_adj").write_text("500")
    keeper = Keeper(folder)
    for line in sys.stdin:
        verb, arguments = json.loads(line)
        try:
            answer = {"result": getattr(keeper, verb)(**arguments)}
        except (LabError, OSError, subprocess.TimeoutExpired) as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


def _delete(folder):
    # The lab's mounts exist only in its own namespaces, so none lies under the folder here.
    call("rm", "-rf", "--one-file-system", folder, timeout=600)


def _claim_folder():
    """A new folder, locked while we live. Folders that nobody holds were left by a power cut or a SIGKILL."""
    RUNNING.mkdir(exist_ok=True)
    with open(CACHE / "running.lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for old in RUNNING.iterdir():
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(os.open(old, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
                _delete(old)
        folder = Path(tempfile.mkdtemp(prefix="lab-", dir=RUNNING))
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    folder.chmod(0o711)
    return folder


def main():
    os.umask(0o022)
    with contextlib.suppress(PermissionError):
        os.setsid()  # Ctrl-C is for the owner, which then closes our input
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    folder = _claim_folder()
    try:
        ours = os.open("/proc/self/ns/pid", os.O_RDONLY)
        linux.unshare(linux.NEW_PID)
        keeper = os.fork()
        if not keeper:
            try:
                _serve(folder)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        linux.enter(ours)
        signal.signal(signal.SIGTERM, lambda *_: os.kill(keeper, signal.SIGKILL))
        os.waitpid(keeper, 0)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    finally:
        _delete(folder)


if __name__ == "__main__":
    try:
        main()
    except PermissionError as error:
        sys.exit(f"lab: {error}. The lab needs a machine, or a privileged container, where root may make namespaces.")
