"""The KFD topology: the GPUs as the compute driver sees them."""

from __future__ import annotations

from typing import NamedTuple

from ..probe.snapshot import Snapshot

NODES = "sys/class/kfd/kfd/topology/nodes"
XGMI, NO_ATOMICS = 11, 0b1100
VRAM_HEAPS = (1, 2)


class KfdNode(NamedTuple):
    index: int  # type: ignore[assignment]
    properties: dict[str, int]
    gpu_id: int | None
    vram_bytes: int | None


class KfdGpu(NamedTuple):
    bdf: str
    nodes: list[KfdNode]  # one for each partition
    xgmi_to: list[int] | None  # node indexes
    atomics: bool | None


class Topology(NamedTuple):
    gpus: list[KfdGpu]
    hidden_nodes: int  # the device cgroup of a container or a Slurm job keeps us from reading these


def gfx_name(version: int | None) -> str | None:
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else None


def _bdf(domain: int, location: int) -> str:
    return f"{domain:04x}:{location >> 8:02x}:{location >> 3 & 0x1F:02x}.{location & 7}"


def read(snapshot: Snapshot, on_bus: set[str]) -> Topology:
    groups: list[tuple[str, list[KfdNode]]] = []
    cpus, hidden = set(), 0
    for name in snapshot.names(NODES, r"\d+"):
        properties = snapshot.pairs(f"{NODES}/{name}/properties")
        if "simd_count" not in properties:
            hidden += 1
        elif properties["simd_count"]:
            gpu_id = snapshot.number(f"{NODES}/{name}/gpu_id")
            _place(KfdNode(int(name), properties, gpu_id, _vram(snapshot, name, properties)), groups, on_bus)
        else:
            cpus.add(int(name))
    return Topology([_with_links(snapshot, bdf, nodes, cpus) for bdf, nodes in groups], hidden)


def _place(node: KfdNode, groups: list[tuple[str, list[KfdNode]]], on_bus: set[str]) -> None:
    """Add a KFD node to the group of its physical GPU.

    Partitions differ in their function bits. So do virtual functions, but those are on the bus themselves.
    """
    domain, location = node.properties.get("domain"), node.properties.get("location_id", 0)
    bdf = _bdf(domain or 0, location)
    if domain is None:  # an old kernel: take the domain from the bus, where that settles it
        same = [address for address in on_bus if address.endswith(bdf[4:])]
        bdf = same[0] if len(same) == 1 else bdf
    if bdf not in on_bus:
        bdf = f"{bdf[:-1]}0"
    for address, nodes in groups:
        if address == bdf and all(other.properties.get("location_id", 0) != location for other in nodes):
            nodes.append(node)
            return
    groups.append((bdf, [node]))


def _vram(snapshot: Snapshot, name: str, properties: dict[str, int]) -> int | None:
    folder = f"{NODES}/{name}/mem_banks"
    banks = [snapshot.pairs(f"{folder}/{bank}/properties") for bank in snapshot.names(folder)]
    size = sum(bank.get("size_in_bytes", 0) for bank in banks if bank.get("heap_type") in VRAM_HEAPS)
    return size or properties.get("local_mem_size") or None


def _with_links(snapshot: Snapshot, bdf: str, nodes: list[KfdNode], cpus: set[int]) -> KfdGpu:
    # Partitions share their GPU's links, so the first speaks for all: 500 files in place of 4,000 in CPX mode.
    folder = f"{NODES}/{nodes[0].index}/io_links"
    links = [snapshot.pairs(f"{folder}/{link}/properties") for link in snapshot.names(folder)]
    to_cpu = [link for link in links if link.get("node_to") in cpus and "flags" in link]
    return KfdGpu(
        bdf,
        nodes,
        [link.get("node_to", -1) for link in links if link.get("type") == XGMI] if links and all(links) else None,
        not any(link["flags"] & NO_ATOMICS for link in to_cpu) if to_cpu else None,
    )
