"""The machine around the GPUs: system, memory, disks, tuning and limits."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._catalog.host import DEEP_IDLE_STATE
from ..._parse.text import parse_os_release
from ..expectations import UNLIMITED
from ..probe.snapshot import Snapshot
from . import logind
from .cards import Card, where_screens_can_be

USE_DEVICES = "sys/fs/selinux/booleans/container_use_devices"
SERVICES = "slurmd,dockerd,containerd"
# The first is the number on the label, which a maker's support asks for. Only root may read either.
SERIAL_FILES = ("sys/class/dmi/id/product_serial", "sys/class/dmi/id/chassis_serial")
# Such as "Default string", "To Be Filled By O.E.M.", "N/A", "0000000000" and "0123456789".
NO_SERIAL = r"(?i)\D* \D*|.{,4}|unknown|invalid|empty|[0x.-]+|0?1234567(89?0?)?"


class Disk(NamedTuple):
    path: str
    free_bytes: int
    free_inodes: int | None


class Host(NamedTuple):
    os_id: str | None
    os_version: str | None
    kernel: str | None
    cmdline: list[str] | None
    cpu_vendor: str | None
    virtual_machine: bool
    wsl: bool
    boot_id: str | None
    uptime_s: int | None
    memory_bytes: int | None
    available_bytes: int | None
    corrupted_bytes: int | None
    memory_errors: int | None  # uncorrectable, from EDAC
    shm_bytes: int | None
    root_read_only: bool
    iommu: str | None  # off, passthrough or translated
    numa_balancing: int | None
    huge_pages: str | None
    deep_idle: bool | None  # the C2 state
    memlock: dict[str, int | None]  # the soft limit of this login and of each running service; -1 is unlimited
    cards: list[Card]  # on a workstation
    product: str | None = None
    bios: str | None = None
    selinux_denies_devices: bool = False  # to containers
    system_id: str | None = None  # a fingerprint of /etc/machine-id, which an image may have cloned
    board_id: str | None = None  # and of the firmware's UUID, which only root may read
    vendor: str | None = None
    serial: str | None = None
    remove_ipc: logind.RemoveIpc | None = None  # read only where slurmd runs


def read(snapshot: Snapshot) -> Host:
    release = parse_os_release(snapshot.text("etc/os-release") or snapshot.text("usr/lib/os-release") or "")
    cpu = snapshot.text("proc/cpuinfo") or ""
    vendor = re.search(r"vendor_id\s*: (\S+)", cpu)
    version = re.match(r"Linux version (\S+)", snapshot.text("proc/version") or "")
    kernel = snapshot.text("proc/sys/kernel/osrelease") or (version[1] if version else None)
    cmdline = _cmdline(snapshot)
    memory = {name: kib << 10 for name, kib in snapshot.pairs("proc/meminfo").items()}
    mounts = snapshot.text("proc/mounts") or ""
    huge_pages = re.search(r"\[(\w+)\]", snapshot.text("sys/kernel/mm/transparent_hugepage/enabled") or "")
    edac = "sys/devices/system/edac/mc"
    errors = [snapshot.number(f"{edac}/{name}/ue_count") or 0 for name in snapshot.names(edac, r"mc\d+")]
    memlock = _memlock(snapshot)
    return Host(
        os_id=release.get("ID"),
        os_version=release.get("VERSION_ID"),
        kernel=kernel,
        cmdline=cmdline,
        cpu_vendor=vendor[1] if vendor else None,
        virtual_machine=bool(re.search(r"(?m)^flags.* hypervisor\b", cpu)),
        wsl="microsoft" in (kernel or "").lower(),
        boot_id=snapshot.text("proc/sys/kernel/random/boot_id"),
        uptime_s=snapshot.number("proc/uptime"),
        memory_bytes=memory.get("MemTotal"),
        available_bytes=memory.get("MemAvailable"),
        corrupted_bytes=memory.get("HardwareCorrupted"),
        memory_errors=sum(errors) if errors else None,
        shm_bytes=_shm(mounts, memory.get("MemTotal")),
        root_read_only=bool(re.search(r"(?m)^\S+ / (ext4|xfs) ro[, ]", mounts)),
        iommu=_iommu(snapshot, cmdline or []),
        numa_balancing=snapshot.number("proc/sys/kernel/numa_balancing"),
        huge_pages=huge_pages[1] if huge_pages else None,
        deep_idle=_deep_idle(snapshot),
        memlock=memlock,
        cards=where_screens_can_be(snapshot),
        product=snapshot.text("sys/class/dmi/id/product_name") or None,
        bios=snapshot.text("sys/class/dmi/id/bios_version") or None,
        selinux_denies_devices=snapshot.number("sys/fs/selinux/enforce") == 1 and snapshot.number(USE_DEVICES) == 0,
        system_id=snapshot.ask("fingerprint", "etc/machine-id"),
        board_id=snapshot.ask("fingerprint", "sys/class/dmi/id/product_uuid"),
        vendor=snapshot.text("sys/class/dmi/id/sys_vendor") or None,
        serial=next(iter(serials(snapshot)), None),
        remove_ipc=logind.read(snapshot) if "slurmd" in memlock else None,
    )


def serials(snapshot: Snapshot) -> list[str]:
    """The machine's serial numbers, without the placeholders that firmware shows for a missing one."""
    return [text for text in map(snapshot.text, SERIAL_FILES) if text and not re.fullmatch(NO_SERIAL, text)]


def disks(snapshot: Snapshot, paths: list[str]) -> list[Disk]:
    """One entry for each file system that holds one of the paths."""
    found: dict[int, Disk] = {}
    for path in paths:
        disk = snapshot.ask("disk", path.lstrip("/"))
        if disk and disk["total_bytes"]:
            found.setdefault(disk["id"], Disk(path, disk["free_bytes"], disk["free_inodes"]))
    return list(found.values())


def _cmdline(snapshot: Snapshot) -> list[str] | None:
    """The parameters that bear on GPUs. Others, such as a netboot URL, can hold secrets and stay out of reports."""
    text = snapshot.text("proc/cmdline")
    wanted = r"(pci|(amd_|intel_)?iommu|amdgpu|nomodeset|transparent_hugepage|numa_balancing|\S*blacklist)\b"
    return None if text is None else [word for word in text.split() if re.match(wanted, word)]


def _shm(mounts: str, memory_bytes: int | None) -> int | None:
    options = re.findall(r"(?m)^\S+ /dev/shm tmpfs (\S+)", mounts)
    if not options:
        return None
    size = re.search(r"\bsize=(\d+)k", options[-1])
    return int(size[1]) << 10 if size else memory_bytes and memory_bytes // 2


def _iommu(snapshot: Snapshot, cmdline: list[str]) -> str | None:
    groups = snapshot.names("sys/kernel/iommu_groups")
    if not groups and not snapshot.names("sys/class/iommu"):
        return "off" if snapshot.has("sys/kernel/iommu_groups") or snapshot.has("sys/class/iommu") else None
    identity = groups and snapshot.text(f"sys/kernel/iommu_groups/{groups[0]}/type") == "identity"
    return "passthrough" if identity or {"iommu=pt", "iommu.passthrough=1"} & set(cmdline) else "translated"


def _deep_idle(snapshot: Snapshot) -> bool | None:
    folder = "sys/devices/system/cpu/cpu0/cpuidle"
    for state in snapshot.names(folder, r"state\d+"):
        if snapshot.text(f"{folder}/{state}/name") == DEEP_IDLE_STATE:
            return snapshot.number(f"{folder}/{state}/disable") == 0
    return None


def _memlock(snapshot: Snapshot) -> dict[str, int | None]:
    limits: dict[str, int | None] = {}
    for name, pid in {"login": "self", **(snapshot.ask("processes", SERVICES) or {})}.items():
        soft = re.search(r"Max locked memory\s+(\d+|unlimited)", snapshot.text(f"proc/{pid}/limits") or "")
        limits[name] = None if not soft else UNLIMITED if soft[1] == "unlimited" else int(soft[1])
    # A container inherits containerd's limit, unless Docker has a default of its own.
    containerd = limits.pop("containerd", None)
    if "dockerd" in limits:
        dockerd, default = limits.pop("dockerd"), snapshot.ask("docker_memlock", "etc/docker/daemon.json")
        limits["docker"] = next((limit for limit in (default, containerd, dockerd) if limit is not None), None)
    return limits
