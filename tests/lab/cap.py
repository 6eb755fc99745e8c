"""One cap for all the labs on this machine together. A cgroup would be exact, but would change the machine.

Each keeper writes what its lab uses into the lab's folder, and reads what the others use. When a sum passes the cap,
the lab with the largest share ends.
"""

import contextlib
import fcntl
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

from .system import PATH

CAP = {"processes": 2000, "memory": 8 << 30, "disk": 16 << 30}  # tmpfs counts as memory
INTERVAL = 0.5


def enforce(folder, lower, machines_mounts):
    """Watch the keeper's lab from now on. ``lower`` is a second cap, shared by the labs that name the same one."""
    used = dict.fromkeys(CAP, 0)
    record = os.open(folder / "usage", os.O_WRONLY | os.O_CREAT)
    fcntl.flock(record, fcntl.LOCK_EX)  # for as long as the lab lives

    def watch():
        while True:
            used.update(_processes_and_memory(machines_mounts))
            own = {"name": folder.name, "cap": lower, "used": dict(used)}
            os.pwrite(record, json.dumps(own).ljust(512).encode(), 0)
            labs = [own, *(lab for lab in _running_labs(folder.parent) if lab["name"] != folder.name)]
            for cap, sharing in ((CAP, labs), (lower, [lab for lab in labs if lab["cap"] == lower])):
                if why := excess(folder.name, sharing, cap):
                    sys.exit(why)
            time.sleep(INTERVAL)

    def watch_disk():
        for size in _sizes_on_disk(folder, step=min(CAP["disk"], lower.get("disk", CAP["disk"])) // 16):
            used["disk"] = size

    for work in (watch, watch_disk):
        threading.Thread(target=_end_lab_after, args=(work,), daemon=True).start()


def excess(name, labs, cap):
    """Why the lab of this name must end, if it must."""
    for kind, most in cap.items():
        total = sum(lab["used"][kind] for lab in labs)
        share, largest = max((lab["used"][kind], lab["name"]) for lab in labs)
        if total > most and largest == name:
            total, most, share = (n if kind == "processes" else f"{n >> 20} MiB" for n in (total, most, share))
            return f"ended for passing the cap on {kind}: all labs have {total} of {most}, and this one has {share}"
    return None


def _end_lab_after(work):
    """End the lab when a watcher stops for any reason, so that no lab runs without its cap."""
    try:
        work()
    except BaseException as error:
        print(f"lab: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _running_labs(running):
    for path in running.glob("*/usage"):
        with contextlib.suppress(OSError, ValueError), open(path) as record:
            try:
                fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield json.load(record)


def _processes_and_memory(machines_mounts):
    pids = [entry for entry in os.listdir("/proc") if entry.isdigit()]
    memory, namespaces, in_tmpfs = 0, set(), {}
    for pid in pids:
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_bytes()
            memory += sum(int(kib) << 10 for kib in re.findall(rb"\nRss(?:Anon|Shmem):\s+(\d+)", status))
            if (namespace := os.readlink(f"/proc/{pid}/ns/mnt")) not in namespaces:
                in_tmpfs.update(_tmpfs_usage(pid, {*machines_mounts, *in_tmpfs}))
                namespaces.add(namespace)
    return {"processes": len(pids), "memory": memory + sum(in_tmpfs.values())}


def tmpfs_mounts(pid):
    """Where the process sees each tmpfs, by device number."""
    found = re.findall(rb"(?m)^\d+ \d+ (\d+):(\d+) \S+ (\S+) .* - tmpfs ", Path(f"/proc/{pid}/mountinfo").read_bytes())
    return {
        os.makedev(int(major), int(minor)): re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), path)
        for major, minor, path in reversed(found)
    }


def _tmpfs_usage(pid, left_out):
    for device, path in tmpfs_mounts(pid).items():
        place = f"/proc/{pid}/root".encode() + path
        with contextlib.suppress(OSError):
            if device not in left_out and os.stat(place).st_dev == device:  # else another mount covers it
                yield device, _bytes_used(place)


def _bytes_used(path):
    space = os.statvfs(path)
    return (space.f_blocks - space.f_bfree) * space.f_frsize


def _sizes_on_disk(folder, step):
    """The folder's size, measured whenever ``step`` more bytes were written to its file system: a walk is costly."""
    before, written = _bytes_used(folder), 0
    while True:
        time.sleep(INTERVAL)
        now = _bytes_used(folder)
        before, written = now, written + max(0, now - before)
        if written > step:
            written = 0
            # du fails when a file goes away under it, and still prints the sum.
            done = subprocess.run(["du", "-sx", "--block-size=1", folder], env={"PATH": PATH}, capture_output=True)
            yield int(done.stdout.split()[0])
