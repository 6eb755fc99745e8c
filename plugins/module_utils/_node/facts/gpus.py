"""One record for each physical GPU, joined from the PCI bus and the KFD topology."""

from __future__ import annotations

from typing import NamedTuple

from ..._catalog import gpus as catalog
from ..._parse import gpu_metrics
from ..probe.snapshot import Snapshot
from . import holders, job, kfd, pci, sensors

BMC_IDS = (0x4752, 0x515E)  # Rage XL and ES1000, the display chips of old server boards
PASSTHROUGH_DRIVERS = ("vfio-pci", "pci-stub", "pciback", "gim")
PASSED_THROUGH = "given to a virtual machine"  # a reason to ignore a GPU; reports store it
STRANDED_SHARE = 0.1  # of a GPU's memory: vLLM, for one, asks for the other nine tenths


class Partition(NamedTuple):
    render_minor: int | None
    compute_units: int | None


class Gpu(NamedTuple):
    bdf: str
    device_id: str | None
    model: str | None
    gfx: str | None
    compute_units: int | None
    vram_bytes: int | None
    xgmi_hive: str | None
    partitions: list[Partition]  # none where the GPU is hidden, or the compute driver did not take it
    family: str | None  # instinct or radeon
    virtual: bool
    driver: str | None
    hidden: bool  # it belongs to another container or job
    xgmi_peers: list[str] | None
    atomics: bool | None
    firmware: dict[str, int]
    holders: list[holders.Holder]
    serial: str | None = None
    vbios: str | None = None
    numa_node: int | None = None
    compute_partition: str | None = None
    memory_partition: str | None = None
    link: pci.Link | None = None
    ras: sensors.Ras | None = None
    temperatures: list[sensors.Temperature] = []  # noqa: RUF012
    power_w: float | None = None
    power_cap_w: float | None = None
    vram_used_bytes: int | None = None
    busy_percent: int | None = None
    asleep: bool = False
    drives_screen: bool = False
    default_power_cap_w: float | None = None
    metrics: gpu_metrics.Metrics | None = None
    slot: str | None = None
    vram_stranded: bool = False  # much of its memory stayed in use while we watched, and no process holds any

    def __str__(self) -> str:
        return self.bdf


class Ignored(NamedTuple):
    bdf: str
    device_id: str | None
    reason: str
    kfd_nodes: int


class Gpus(NamedTuple):
    counted: list[Gpu]
    ignored: list[Ignored]
    topology: kfd.Topology
    job: job.Job | None


def read(snapshot: Snapshot, virtual_machine: bool, watch_memory: bool = False) -> Gpus:
    folders = pci.gpu_folders(snapshot)
    topology, own_job = job.narrow(snapshot, kfd.read(snapshot, set(folders)))
    owner = {node.index: gpu.bdf for gpu in topology.gpus for node in gpu.nodes}
    held = holders.read(snapshot)
    only_on_bus = [kfd.KfdGpu(bdf, [], None, None) for bdf in folders if bdf not in owner.values()]
    counted, ignored = [], []
    for seen in sorted(topology.gpus + only_on_bus, key=lambda gpu: (len(gpu.bdf), gpu.bdf)):
        folder = folders.get(seen.bdf)
        gpu = _identify(snapshot, seen, folder, owner, held)
        if folder and not _why_ignored(gpu, seen):
            gpu = _with_device(snapshot, gpu, folder, virtual_machine)
        if reason := _why_ignored(gpu, seen):  # its readings may tell what its id does not
            ignored.append(Ignored(gpu.bdf, gpu.device_id, reason, len(seen.nodes)))
            continue
        gpu = gpu._replace(hidden=bool(topology.hidden_nodes) and not seen.nodes and gpu.driver == "amdgpu")
        if topology.hidden_nodes and gpu.compute_partition not in (None, "SPX"):
            gpu = gpu._replace(vram_used_bytes=None)  # others' partitions count in it
        if watch_memory and _seems_stranded(gpu, seen) and holders.can_see(snapshot):
            # The driver forgets a process before it has wiped and freed its memory (the kernel's kfd_process.c).
            gpu = gpu._replace(vram_stranded=bool(snapshot.ask("steady", f"{folder}/mem_info_vram_used")))
        counted.append(gpu)
    return Gpus(counted, ignored, topology, own_job)


def _seems_stranded(gpu: Gpu, seen: kfd.KfdGpu) -> bool:
    """Whether memory is in use with no process holding it. Not for Radeon: a desktop uses its memory without KFD."""
    is_unheld = bool(seen.nodes) and all(node.gpu_id for node in seen.nodes) and not gpu.holders
    is_filled = (gpu.vram_used_bytes or 0) > STRANDED_SHARE * (gpu.vram_bytes or 0) > 0
    return gpu.family == "instinct" and is_unheld and is_filled


def _identify(
    snapshot: Snapshot,
    seen: kfd.KfdGpu,
    folder: str | None,
    owner: dict[int, str],
    held: dict[int, list[holders.Holder]],
) -> Gpu:
    first = seen.nodes[0].properties if seen.nodes else {}
    device_id = first.get("device_id") or (snapshot.number(f"{folder}/device") if folder else None)
    model = catalog.by_id(device_id)
    gfx = kfd.gfx_name(first.get("gfx_target_version")) or (model.gfx if model else None)
    partitions = [Partition(node.properties.get("drm_render_minor"), _compute_units(node)) for node in seen.nodes]
    peers = None if seen.xgmi_to is None else {owner.get(index, seen.bdf) for index in seen.xgmi_to} - {seen.bdf}
    return Gpu(
        bdf=seen.bdf,
        device_id=f"0x{device_id:04x}" if device_id else None,
        model=model.name if model else None,
        gfx=gfx,
        compute_units=sum(partition.compute_units or 0 for partition in partitions) or None,
        vram_bytes=catalog.own_memory(model, len(seen.nodes), max((n.vram_bytes or 0 for n in seen.nodes), default=0)),
        xgmi_hive=str(first["hive_id"]) if first.get("hive_id") else None,
        partitions=partitions,
        family=model.family if model else _family(snapshot, folder),
        virtual=bool(model and device_id in model.virtual_ids),
        driver=(pci.driver(snapshot, folder) if folder else None) or ("amdgpu" if seen.nodes else None),
        hidden=False,
        xgmi_peers=None if peers is None else sorted(peers),
        atomics=seen.atomics,
        firmware={
            name: first[key] for name, key in (("mec", "fw_version"), ("sdma", "sdma_fw_version")) if key in first
        },
        holders=[holder for node in seen.nodes for holder in held.get(node.gpu_id or -1, ())],
    )


def _compute_units(node: kfd.KfdNode) -> int | None:
    per_unit = node.properties.get("simd_per_cu")
    return node.properties["simd_count"] // per_unit if per_unit else None


def _family(snapshot: Snapshot, folder: str | None) -> str | None:
    """For a GPU that the catalog lacks: only Radeon cards are VGA devices, and only Instinct are accelerators."""
    return {0x0300: "radeon", 0x1200: "instinct"}.get((snapshot.number(f"{folder}/class") or 0) >> 8 if folder else 0)


def _why_ignored(gpu: Gpu, seen: kfd.KfdGpu) -> str | None:
    device_id = int(gpu.device_id or "0", 16)
    if gpu.driver in PASSTHROUGH_DRIVERS:
        return PASSED_THROUGH
    if gpu.model:
        return None
    with_cpu_cores = any(node.properties.get("cpu_cores_count") for node in seen.nodes)
    # The kernel gives the formats 2 and 3 of gpu_metrics only to Ryzen processors.
    as_ryzen = gpu.family != "instinct" and gpu.metrics and gpu.metrics.layout.startswith(("2.", "3."))
    if with_cpu_cores or as_ryzen or catalog.is_integrated(gpu.device_id, gpu.gfx):
        return "integrated graphics"
    return "a display adapter" if device_id in BMC_IDS or gpu.driver == "radeon" else None


def _mode(snapshot: Snapshot, path: str) -> str | None:
    mode = snapshot.text(path)
    return None if mode == "UNKNOWN" else mode


def _with_device(snapshot: Snapshot, gpu: Gpu, folder: str, virtual_machine: bool) -> Gpu:
    asleep = snapshot.text(f"{folder}/power/runtime_status") == "suspended"
    numa_node = snapshot.number(f"{folder}/numa_node")
    return gpu._replace(
        virtual=gpu.virtual or snapshot.ask("link_name", f"{folder}/physfn") is not None,
        vram_bytes=snapshot.number(f"{folder}/mem_info_vram_total") or gpu.vram_bytes,
        serial=snapshot.text(f"{folder}/serial_number") or None,
        vbios=snapshot.text(f"{folder}/vbios_version") or None,
        numa_node=None if numa_node == -1 else numa_node,
        compute_partition=_mode(snapshot, f"{folder}/current_compute_partition"),
        memory_partition=_mode(snapshot, f"{folder}/current_memory_partition"),
        link=pci.link(snapshot, gpu.bdf, folder, virtual_machine, gpu.family == "instinct"),
        ras=sensors.ras(snapshot, folder),
        temperatures=sensors.temperatures(snapshot, folder),
        power_w=sensors.watts(snapshot, folder, "power1_input", "power1_average"),
        power_cap_w=sensors.watts(snapshot, folder, "power1_cap"),
        vram_used_bytes=snapshot.number(f"{folder}/mem_info_vram_used"),
        busy_percent=snapshot.number(f"{folder}/gpu_busy_percent"),
        asleep=asleep,
        default_power_cap_w=sensors.watts(snapshot, folder, "power1_cap_default"),
        metrics=None if asleep else sensors.metrics(snapshot, folder),  # older drivers would wake it
        drives_screen=pci.drives_screen(snapshot, folder),
    )
