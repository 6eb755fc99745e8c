"""A check is unknown if a file that it relies on is empty. A working kernel never leaves these files empty."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, unknown
from ..._base.words import listed
from ..facts.pci import BDF
from .node import Node, check

# For each check, a pattern for the ends of the paths that it relies on. Checks notice other missing data themselves.
EVIDENCE = {
    "gpu.count": r"devices/[^/]+/(vendor|class|device)",
    "gpu.idle": r"/(gpu_id|mem_info_vram_\w+)",
    "gpu.partition": r"/current_\w+_partition",
    "gpu.thermal": r"/(temp\d+_(input|crit)|gpu_busy_percent)",
    "pcie.link": r"/(current|max)_link_(speed|width)",
    "pcie.errors": r"/(aer_dev_\w+|pcie_replay_count)",
    "pcie.atomics": r"/io_links/\d+/properties",
    "driver.loaded": r"amdgpu/initstate",
    "driver.version": r"amdgpu/version",
    "host.memory": r"proc/mounts|/ue_count",
    "host.tuning": r"proc/cpuinfo|/(numa_balancing|transparent_hugepage/enabled|rp_filter|arp_\w+)",
    "kernel.log": r"proc/uptime",
    "rdma.ports": r"/ports/\d+/link_layer",
    "rdma.pcie": r"/((current|max)_link_(speed|width)|aer_dev_fatal)",
    "rdma.gid": r"/gid_attrs/types/\d+",
    "rdma.errors": r"/(counters|hw_counters|statistics)/\w+|random/boot_id",
    "net.interface": r"/net/[^/]+/(mtu|operstate)",
}
# These give a finding for each GPU or port.
PER_PART = ("gpu.idle", "gpu.thermal", "pcie.", "rdma.pcie", "rdma.gid", "rdma.errors")
RUN_AGAIN = by_hand(
    "node", "Run again. If that does not help, read kernel.log, and send a support bundle to the provider."
)


def _owners(node: Node, check_id: str, path: str) -> list[str | None]:
    """The GPUs or ports for which the check relies on this file. None stands for the whole node."""
    if path.startswith("/proc/sys/net/"):
        return [path.rpartition("/")[2]]
    if not check_id.startswith(PER_PART) or path.startswith("/proc/"):
        return [None]
    if "/kfd/" in path:  # the facts do not say which KFD folder belongs to which GPU
        return [gpu.bdf for gpu in node.gpus]
    names = {*path.split("/")} - {*re.findall(BDF, path)[:-1]}  # a path leads through the bridges above its device
    if check_id.startswith("rdma."):
        parts = {str(p): {p.device, p.interface, p.pcie and p.pcie.bdf, *p.bridges} for p in node.fabric}
    else:
        parts = {gpu.bdf: {hop.bdf for hop in gpu.link.hops} for gpu in node.readable if gpu.link}
    return [part for part, own in parts.items() if own & names]


def _register(check_id: str) -> None:
    @check(check_id)
    def evidence_is_there(node: Node) -> Iterator[Finding]:
        paths: dict[str | None, list[str]] = {}
        for path in (f"/{path}" for path in node.blank if re.search(f"({EVIDENCE[check_id]})$", path)):
            for owner in _owners(node, check_id, path):
                paths.setdefault(owner, []).append(path)
        for owner, own in paths.items():
            yield unknown(owner, f"Nothing could be read from {listed(own, 2)}.", fix=RUN_AGAIN)


for _check_id in EVIDENCE:
    _register(_check_id)
