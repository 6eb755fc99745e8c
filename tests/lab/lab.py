"""The lab as tests see it. docs/development.md describes it."""

import contextlib
import functools
import json
import os
import re
import select
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import layers, tree
from .registry import Registry
from .system import CHECKOUT, LabError, call, root_module

USER = "ops"
# Mount these, and hosts can run ``sys.executable`` with the tests' packages, torch among them.
TEST_PYTHON = {path: path for path in (sys.base_prefix, sys.prefix) if path != "/usr"}
# What site.yml needs to know of a light host: it has no GPU to load, cannot run dockerd, and has low hard limits.
SETTINGS = {
    "rocm_level": "quick",
    "rocm_container_engine": "podman",
    "rocm_expect": {"gpus": 8, "model": "MI355X", "memlock": "8MiB"},
    "rdma_memlock": "8MiB",
    "rdma_nofile": 16384,
}


@dataclass
class Host:
    name: str
    address: str  # as other hosts reach it
    port: int  # its sshd, on the machine's loopback
    node: Path  # the simulated tree; a change under sys/ shows on the host at once
    lent: list[str]  # where it sees folders of the machine
    lab: "Lab"
    play_timeout = 600

    def run(self, command, user="root", check=True, stdin="", timeout=300):
        """Run a shell command in a new SSH login."""
        argv = ["ssh", "-F", self.lab.ssh_config, "-l", user, self.name, command]
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=timeout)
        if check and done.returncode:
            raise LabError(f"{self.name}: {command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def write(self, path, text, mode=0o644):
        folder, path = shlex.quote(os.path.dirname(path)), shlex.quote(path)
        self.run(f"mkdir -p {folder} && cat > {path} && chmod {mode:o} {path}", stdin=text)

    def install(self, *packages):
        """Install some of ``tree.OFFERED``."""
        self.run(f"apt-get update && DEBIAN_FRONTEND=noninteractive apt-get -y install {shlex.join(packages)}")

    def stop(self):
        """Cut the power."""
        self.lab._ask("stop", name=self.name)


class Lab:
    """Throwaway hosts. Use it in a ``with`` block; it also ends when this process dies.

    All labs share ``cap.CAP``. The arguments add a lower cap, which the labs that name the same one share.
    """

    def __init__(self, max_processes=None, max_memory=None, max_disk=None):
        self.hosts = {}
        given = {"processes": max_processes, "memory": max_memory, "disk": max_disk}
        self._lower_cap = {kind: most for kind, most in given.items() if most is not None}

    def __enter__(self):
        tree.ensure()
        self._keeper = subprocess.Popen(
            root_module("keeper"), cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        try:
            self.folder = Path(self._ask("open", uid=os.getuid(), gid=os.getgid(), lower_cap=self._lower_cap))
            self.ssh_config, self.shared = self.folder / "ssh_config", self.folder / "shared"
            self.shared.mkdir()
            self.shared.chmod(0o777)
            for name in ("key", "host_key"):
                call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name)
            (self.folder / "known_hosts").write_text(f"lab {(self.folder / 'host_key.pub').read_text()}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        with contextlib.suppress(BrokenPipeError):
            self._keeper.stdin.close()
        self._keeper.wait(600)
        self._keeper.stdout.close()

    def add(self, name, profile="mi355x", faults=(), node=None, mounts=None, packages=(), forwards=False):
        """Start a fresh host.

        ``profile`` and ``faults`` go to ``tests.sim.write_node``; ``profile=None`` has no hardware. Or give ``node``,
        a tree that exists, which many hosts may share. ``mounts`` maps the machine's folders to read-only ones there.
        ``packages`` are installed already, without those that they recommend. The install is cached for later hosts.
        A host that ``forwards`` is a router.
        """
        if name in self.hosts or not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            raise LabError(f"{name!r} is taken, or is no host name.")
        from tests.sim import write_node  # the root side imports this package, and needs none of that

        umask = os.umask(0o022)  # the host's users must be able to read the tree
        try:
            if node is None and profile:
                write_node(self.folder / "nodes" / name, profile=profile, faults=faults, machine=name)
            node = Path(node or self.folder / "nodes" / name).resolve()
            (node / "sys/fs/cgroup").mkdir(parents=True, exist_ok=True)
        finally:
            os.umask(umask)
        mounts = {str(Path(source).resolve()): str(target) for source, target in (mounts or {}).items()}
        files = {"layers": [str(layers.ensure(packages))] if packages else [], "mounts": mounts}
        options = {"forwards": forwards, "shortcuts": "LAB_SHORTCUTS" in os.environ}
        started = self._ask("add", name=name, node=str(node), **files, **options)
        return self.enlist(Host(name, **started, node=node, lent=list(mounts.values()), lab=self))

    def enlist(self, host):
        self.hosts[host.name] = host
        self._write_ssh_config()
        return host

    def connect(self, cables):
        """Give hosts new interfaces. Each cable is ``(host, interface, other host, other interface)``."""
        self._ask("connect", cables=cables)

    def share(self, port):
        """Let hosts reach a server on the machine's loopback, at the same ``127.0.0.1:PORT``."""
        self._ask("share", port=port)

    @functools.cached_property
    def registry(self):
        return Registry(self._ask("registry"))

    def inventory(self, path, hosts=None, **variables):
        """Write an inventory of these hosts (default: all) with these group variables, and return its path."""
        lines = [f"{host.name} ansible_port={host.port}" for host in hosts or self.hosts.values()]
        reach = {"ansible_user": USER, "ansible_ssh_common_args": f"-F {self.ssh_config}"}
        settings = [f"{name}={_literal(value)}" for name, value in {**reach, **variables}.items()]
        Path(path).write_text("\n".join(["[gpu_nodes]", *lines, "", "[gpu_nodes:vars]", *settings, ""]))
        return Path(path)

    def _write_ssh_config(self):
        ports = "".join(f"Host {host.name}\n  Port {host.port}\n" for host in self.hosts.values())
        self.ssh_config.write_text(
            f"{ports}Host *\n  HostName 127.0.0.1\n  User {USER}\n  HostKeyAlias lab\n  BatchMode yes\n"
            f"  IdentitiesOnly yes\n  IdentityFile {self.folder}/key\n  UserKnownHostsFile {self.folder}/known_hosts\n"
            "  KexAlgorithms ecdh-sha2-nistp256\n"
        )

    def _ask(self, verb, **arguments):
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([verb, arguments]), file=self._keeper.stdin, flush=True)
        line = self._keeper.stdout.readline() if select.select([self._keeper.stdout], [], [], 600)[0] else ""
        answer = json.loads(line) if line else {"error": "The lab has ended; its last messages are on standard error."}
        if "error" in answer:
            raise LabError(answer["error"])
        return answer["result"]


def _literal(value):
    return repr(json.loads(json.dumps(value, default=str)))
