"""The questions that can be put to a node. Each public method takes one string and returns plain data."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import stat
import struct
import time
from typing import Any

from . import accounts, kernel_log

MAX_FILE_BYTES = 1 << 20
STEADY_S = 10
SLURM_S = 5
LLDP_S = 3
# Only these variables are ever recorded: the rest of an environment holds tokens.
VARIABLES = (
    r"(?:HIP|ROCR|CUDA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|(?:NCCL|GLOO)_SOCKET_IFNAME|NCCL_IB_[A-Z_]+"
    r"|HSA_NO_SCRATCH_RECLAIM|HSA_ENABLE_IPC_MODE_LEGACY|USING_AINIC|RCCL_AINIC_ROCE|NCCL_CUMEM_ENABLE"
)
JOB = ("SLURM_JOB_ID", "SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS")
# These describe the reader's own namespaces. In a pod, the node's are those of its first process.
PER_PROCESS = ("proc/mounts", "proc/net/")


class Reader:
    def __init__(self, root: str, deadline: float) -> None:
        self.root = root.rstrip("/")
        self.live = not self.root
        self._deadline = deadline

    def _path(self, path: str) -> str:
        if not self.live and path.startswith(PER_PROCESS) and os.path.exists(f"{self.root}/proc/1/{path[5:]}"):
            path = f"proc/1/{path[5:]}"
        # Links in /sys and /proc are relative. Elsewhere an absolute one must not lead out of the root.
        return f"{self.root}/{path if self.live or path.startswith(('sys/', 'proc/')) else self.resolve(path)}"

    def _bytes(self, path: str, most: int = MAX_FILE_BYTES) -> bytes:
        with open(self._path(path), "rb") as stream:
            return stream.read(most)

    def resolve(self, path: str) -> str:
        """The path with its links followed, inside the root."""
        done: list[str] = []
        todo, followed = path.split("/"), 0
        while todo:
            part = todo.pop(0)
            here = "/".join([self.root, *done, part])
            if part == "..":
                done = done[:-1]
            elif part not in ("", ".") and os.path.islink(here):
                followed += 1
                if followed > 40:
                    raise OSError(errno.ELOOP, path)
                target = os.readlink(here)
                if target.startswith("/"):
                    done, target = [], target.removeprefix(f"{self.root}/")
                todo = target.split("/") + todo
            elif part not in ("", "."):
                done.append(part)
        return "/".join(done)

    def text(self, path: str) -> str:
        # /proc/cpuinfo is slow to generate for hundreds of cores, and the first one tells us all that we need.
        data = self._bytes(path, 4096 if path == "proc/cpuinfo" else MAX_FILE_BYTES)
        text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        # Other mounts name servers and accounts.
        return "".join(re.findall(r"(?m)^\S+ (?:/|/dev/shm) .*\n?", text)) if path == "proc/mounts" else text

    def fingerprint(self, path: str) -> str | None:
        """A hash of a machine's id. machine-id(5) says that the id itself must not leave the machine."""
        value = self.text(path).strip().lower()
        is_id = re.fullmatch(r"[0-9a-f-]{32,36}", value) and value.strip("0-") and value.strip("f-")
        return hashlib.sha256(f"gpuops.rocm {value}".encode()).hexdigest()[:16] if is_id else None

    def binary(self, path: str) -> str:
        return self._bytes(path, 4096).hex()

    def pci_header(self, path: str) -> str:
        """A device's first 256 bytes of registers, or 64 without root. The rest are left untouched."""
        with open(self._path(path), "rb", buffering=0) as stream:
            return stream.read(256).hex()

    def steady(self, path: str) -> bool | None:
        """Whether a file's number stays within 1% for STEADY_S. None where the deadline leaves too little time."""
        first, end = int(self.text(path)), time.monotonic() + STEADY_S
        if end > self._deadline:
            return None
        while time.monotonic() < end:
            time.sleep(STEADY_S / 50)
            if abs(int(self.text(path)) - first) > first / 100:
                return False
        return True

    def listing(self, path: str) -> list[str]:
        def natural(name: str) -> list[Any]:
            return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]

        return sorted(os.listdir(self._path(path)), key=natural)

    def link_name(self, path: str) -> str:
        return os.path.basename(os.readlink(f"{self.root}/{path}"))

    def device(self, path: str) -> dict[str, Any]:
        """Who may open a device file, and whether this process may."""
        real = self._path(path)
        status = os.stat(real)
        try:
            acl = list(struct.iter_unpack("<HHI", os.getxattr(real, "system.posix_acl_access")[4:]))
        except OSError:
            acl = []
        return {
            "mode": stat.S_IMODE(status.st_mode),
            "uid": status.st_uid,
            "gid": status.st_gid,
            "acl": [list(entry) for entry in acl],
            "mine": os.access(real, os.R_OK | os.W_OK),
        }

    def disk(self, path: str) -> dict[str, int | None]:
        real = self._path(path)
        space = os.statvfs(real)
        return {
            "id": os.stat(real).st_dev,
            "total_bytes": space.f_blocks * space.f_frsize,
            "free_bytes": space.f_bavail * space.f_frsize,
            "free_inodes": space.f_favail if space.f_files else None,
        }

    def variables(self, path: str) -> dict[str, str]:
        """The GPU and fabric variables that a file sets or, with no path, that this process has."""
        if not path:
            return {name: value for name, value in os.environ.items() if re.fullmatch(VARIABLES, name)}
        lines = self.text(path).replace("\0", "\n")
        found = re.findall(rf"""(?m)^[ \t]*(?:export[ \t]+)?({VARIABLES})=["']?([^"'\s#]*)""", lines)
        return dict(found)

    def records(self, variable: str) -> bool:
        """Whether ``variables`` would give this one. An older bundle has no answer, and proves nothing about it."""
        return bool(re.fullmatch(VARIABLES, variable))

    def docker_memlock(self, path: str) -> int | None:
        """The one value that we need of daemon.json, which may also hold a proxy's password."""
        try:
            return int(json.loads(self.text(path))["default-ulimits"]["memlock"]["Soft"])
        except (ValueError, KeyError, TypeError):
            return None

    def processes(self, names: str) -> dict[str, str]:
        """The first process id of each of the comma-separated program names."""
        wanted, found = names.split(","), {}
        for pid in sorted(filter(str.isdigit, os.listdir(self._path("proc"))), key=int, reverse=True):
            try:
                name = self._bytes(f"proc/{pid}/comm", 64).decode("utf-8", "replace").strip()
            except OSError:
                continue
            if name in wanted:
                found[name] = pid
        return found

    def account(self, user: str) -> dict[str, Any] | None:
        """A user by name or id, or with "" the one that we run as."""
        return accounts.lookup(user) if self.live or not user else accounts.lookup_in_files(user, self.text)

    def invoker(self, _nothing: str) -> str | None:
        """Who became root to run us."""
        return accounts.connecting_user() if self.live and os.geteuid() == 0 else None

    def job(self, _nothing: str) -> dict[str, str] | None:
        """What Slurm has told us, if we run in a step or batch script. salloc's shell on a login node is neither."""
        inside = self.live and "SLURM_JOB_ID" in os.environ and "SLURMD_NODENAME" in os.environ
        return {name: os.environ[name] for name in JOB if name in os.environ} if inside else None

    def slurm(self, _nothing: str) -> dict[str, Any] | None:
        """What Slurm's controller says of this node. None inside a job or a script that slurmd started."""
        if not self.live or "SLURMD_NODENAME" in os.environ:
            return None
        from ..._scheduler import jobs, scontrol  # slow to import, and only a node with slurmd is asked

        try:
            return jobs.here(scontrol.Scontrol(timeout=min(SLURM_S, (self._deadline - time.monotonic()) / 4)))
        except scontrol.SlurmError:
            return {}

    def group(self, gid: str) -> str | None:
        return accounts.group_name(gid, None if self.live else self.text)

    def kernel_log(self, path: str) -> str:
        return kernel_log.read(self._path(path), mixed=os.path.basename(path) in ("messages", "syslog"))

    def address(self, interface: str) -> bool | None:
        """Whether an interface has an IPv4 address. Only a live node can say."""
        if not self.live:
            return None
        import fcntl
        import socket

        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
            try:
                fcntl.ioctl(handle, 0x8915, struct.pack("256s", interface.encode()[:15]))  # SIOCGIFADDR
            except OSError:
                return False
        return True

    def qos(self, interface: str) -> dict[str, Any] | None:
        from . import dcb  # sockets are slow to import, and only RoCE needs this

        return dcb.read(interface) if self.live else None

    def routes(self, interface_and_gid: str) -> dict[str, Any] | None:
        if not self.live:
            return None
        from . import routes  # as slow to import, and as rarely needed

        return routes.read(*interface_and_gid.split())

    def lldp(self, _nothing: str) -> list[dict[str, Any]] | None:
        """The neighbours that lldpd has heard. It answers root and its own group, and on Debian the group adm."""
        program = self.program("lldpcli") or self.program("/usr/sbin/lldpcli")  # a user's PATH lacks that folder
        if not program:
            return None
        from ..._base.process import run
        from ..._parse.lldp import neighbours

        timeout = min(LLDP_S, max(0.1, self._deadline - time.monotonic()))
        return neighbours(run([program, "-f", "json0", "show", "neighbors"], timeout).stdout)

    def program(self, name: str) -> str | None:
        """Where a program is installed. Under another root no command runs, so none is found."""
        folders = [*os.environ.get("PATH", "").split(":"), "/opt/rocm/bin"] if self.live else []
        paths = (os.path.join(folder, name) for folder in folders if folder)
        return next(
            (os.path.abspath(path) for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None
        )

    def admin_program(self, name: str) -> str | None:
        """Like ``program``, but it also looks in sbin. It returns "" if a live node lacks the program."""
        if not self.live:
            return None
        paths = (f"{folder}/{name}" for folder in ("/usr/local/sbin", "/usr/sbin"))
        return self.program(name) or next((path for path in paths if os.access(path, os.X_OK)), "")

    def image_file(self, format_and_path: str) -> list[str | None] | None:
        from . import image_file  # only Apptainer and Enroot need it

        file_format, _space, path = format_and_path.partition(" ")
        return list(image_file.read(path, file_format)) if self.live else None

    def command(self, argv: str) -> list[Any] | None:
        """Exit status (None after a time-out), output and error output of a command given as a JSON list."""
        if not self.live:
            return None
        from ..._base.process import run

        return list(run(json.loads(argv), max(0.1, self._deadline - time.monotonic())))
