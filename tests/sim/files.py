"""Write a simulated node's files, in the formats of the captures and of the kernel's source."""

import os
import struct
from pathlib import Path

from . import metrics

UPTIME_S = 10 * 86400
KFD = "sys/class/kfd/kfd"
SERIAL = "sys/class/dmi/id/product_serial"
CMDLINE = "BOOT_IMAGE=/vmlinuz-6.8.0-60-generic root=/dev/md0 ro pci=realloc=off pci=bfsort iommu=pt"
MODES = {1: "SPX", 2: "DPX", 4: "QPX", 8: "CPX"}
PORT_COUNTERS = ("link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors", "port_xmit_data")
PCIE, XGMI = 2, 11
FOLDER = object()  # as a file's content: make an empty folder there
# By PCI driver: some of the names in hw_counters/.
HW_COUNTERS = {
    "mlx5_core": ("out_of_buffer", "packet_seq_err", "local_ack_timeout_err", "req_transport_retries_exceeded"),
    "bnxt_en": ("rx_pkts", "rx_roce_errors", "to_retransmits", "max_retry_exceeded", "unrecoverable_err"),
    "ionic": ("rx_rdma_ucast_pkts", "req_rx_pkt_seq_err", "tx_rdma_ack_timeout", "req_tx_retry_excd_err"),
}


class Link(str):
    """A symbolic link to this path from the root."""


def lines(pairs):
    return "\n".join(f"{name} {value}" for name, value in pairs.items())


def limits(memlock):
    return (
        f"{'Limit':<26}{'Soft Limit':<21}{'Hard Limit':<21}Units\n"
        f"{'Max locked memory':<26}{memlock!s:<21}{memlock!s:<21}bytes"
    )


def meminfo(total_kib=3170000000, available_kib=3100000000, corrupted_kib=0):
    rows = {"MemTotal": total_kib, "MemFree": available_kib, "MemAvailable": available_kib}
    return "\n".join(
        f"{name + ':':<16}{kib:>8} kB" for name, kib in {**rows, "HardwareCorrupted": corrupted_kib}.items()
    )


def aer(kind, count=0):
    first, total = {"correctable": ("RxErr", "COR"), "nonfatal": ("DLP", "NONFATAL"), "fatal": ("DLP", "FATAL")}[kind]
    return lines({first: count, f"TOTAL_ERR_{total}": count})


def folder_of(device):
    above = folder_of(device.parent) if device.parent else f"sys/devices/pci{device.bdf[:7]}"
    return f"{above}/{device.bdf}"


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def config_space(device):
    """The header, a PCI Express capability, and then AER and ACS."""

    def link(speed, width):
        return {2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5}[speed] | (width & 0x3F) << 4

    config, bridge = bytearray(4096), device.pci_class == 0x060400
    struct.pack_into("<HHHHI", config, 0, device.vendor, device.device, 0x0006, 0x0010, device.pci_class << 8)
    config[0x0E], config[0x34] = bridge, 0x40
    struct.pack_into("<BBH6xH", config, 0x40, 0x10, 0, 0x62 if bridge else 0x02, device.fatal_flag << 2)
    struct.pack_into(
        "<IHH", config, 0x4C, link(device.max_speed, device.max_width), 0, link(device.speed, device.width)
    )
    struct.pack_into("<I", config, 0x100, 0x0001 | 1 << 16 | 0x140 << 20)
    struct.pack_into("<IHH", config, 0x140, 0x000D | 1 << 16, 0x5F, 0x1D if device.acs else 0)
    return bytes(config)


def pci_files(device, bound=True, more=None):
    driver = device.driver if bound else None
    own = {
        "vendor": f"0x{device.vendor:04x}",
        "device": f"0x{device.device:04x}",
        "class": f"0x{device.pci_class:06x}",
        "uevent": f"{f'DRIVER={driver}{os.linesep}' if driver else ''}PCI_SLOT_NAME={device.bdf}",
        "driver": Link(f"sys/bus/pci/drivers/{driver}") if driver else None,
        "numa_node": int(device.bdf[5:7], 16) // 128,
        "current_link_width": device.width,
        "max_link_width": device.max_width,
        "current_link_speed": f"{device.speed} GT/s PCIe",
        "max_link_speed": f"{device.max_speed} GT/s PCIe",
        "config": config_space(device),
        "irq": 0,
        "resource": "\n".join([" ".join([f"0x{0:016x}"] * 3)] * 7),
        "modalias": f"pci:v{device.vendor:08X}d{device.device:08X}sv00000000sd00000000"
        + "bc{:02X}sc{:02X}i{:02X}".format(*device.pci_class.to_bytes(3, "big")),
        **{f"aer_dev_{kind}": aer(kind) for kind in ("correctable", "nonfatal", "fatal")},
    }
    return {
        **(pci_files(device.parent) if device.parent else {}),
        **under(folder_of(device), {**own, **(more or {}), **device.files}),
        f"sys/bus/pci/devices/{device.bdf}": Link(folder_of(device)),
        f"sys/bus/pci/drivers/{driver}/{device.bdf}": Link(folder_of(device)) if driver else None,
        f"sys/bus/pci/slots/{device.slot}/address": device.bdf[:-2] if device.slot else None,
    }


def amdgpu_files(gpu, number, peers, batch):
    files = {"mem_info_vram_total": gpu.vram, "mem_info_vram_used": 297762816, "gpu_busy_percent": 0}
    files["unique_id"] = f"{gpu.unique_id:016x}" if gpu.unique_id else None
    files.update(vbios_version=gpu.vbios, revision="0x00", subsystem_vendor="0x1002", subsystem_device="0x0000")
    if gpu.layout:
        files["gpu_metrics"] = metrics.pack(gpu.layout, metrics.values(gpu, peers, UPTIME_S))
    if gpu.pci.pci_class == 0x120000:
        files.update(current_compute_partition=MODES[gpu.partitions], current_memory_partition="NPS1")
        files.update(available_compute_partition="SPX, DPX, QPX, CPX", available_memory_partition="NPS1, NPS4")
        if not gpu.virtual and not gpu.apu:  # amdgpu_fru_eeprom.c
            files["serial_number"] = f"{batch}{gpu.pci.bdf[5:7].upper()}37"
    if gpu.ras:
        files.update({f"ras/{block}_err_count": "ue: 0\nce: 0" for block in ("gfx", "sdma", "xgmi_wafl")})
        if not gpu.apu:  # amdgpu_ras.c
            files.update({"ras/umc_err_count": "ue: 0\nce: 0\nde: 0", "ras/gpu_vram_bad_pages": b""})
        files["ras/features"] = "feature mask: 0x87"
    if not gpu.virtual:  # amdgpu_nbio.c
        files["pcie_replay_count"] = 0
    if gpu.shares_gpu:  # amdgpu_pm.c
        files.update(gpu_busy_percent=None, unique_id=None)
    else:
        limit = 0 if gpu.virtual else 100000  # smu_v13_0_6_ppt.c
        sensors = {"temp2_label": "junction", "temp2_input": 41000, "temp2_crit": limit, "power1_input": 140000000}
        sensors.update(dict.fromkeys(["power1_cap", "power1_cap_default"], gpu.watts * 10**6), name="amdgpu")
        files.update(under(f"hwmon/hwmon{2 + number}", {**sensors, **gpu.sensors}))
    return files


def drm_files(node):
    """A card and a render node for each partition. All but a GPU's first belong to a platform device."""
    files = {}
    for number, (gpu, part) in enumerate(partitions(node)):
        device = f"sys/devices/platform/amdgpu_xcp_{number}" if part else folder_of(gpu.pci)
        for name in (f"card{number}", f"renderD{128 + number}"):
            files[f"{device}/drm/{name}/device"] = Link(device)
            files[f"sys/class/drm/{name}"] = Link(f"{device}/drm/{name}")
        if gpu.screen is not None:
            name = f"card{number}-{gpu.connector}-{number + 1}"
            folder = f"{device}/drm/card{number}/{name}"
            files[f"{folder}/status"] = "connected" if gpu.screen else "disconnected"
            files[f"{folder}/enabled"] = "enabled" if gpu.screen and not gpu.screen_off else "disabled"
            files[f"sys/class/drm/{name}"] = Link(folder)
    return files


def partitions(node):
    return [(gpu, part) for gpu in node.gpus if gpu.in_kfd for part in range(gpu.partitions)]


def gpu_id(index):
    return 20000 + index


def io_link(kind, source, target, flags=1):
    speed = {"weight": 15 if kind == XGMI else 20, "min_bandwidth": 64000, "max_bandwidth": 64000}
    return lines({"type": kind, "node_from": source, "node_to": target, **speed, "flags": flags})


def kfd_files(node):
    """KFD lists a link to every GPU of a hive, whatever the state of the wires (kfd_crat.c)."""
    parts = partitions(node)
    zeros = dict.fromkeys(["simd_count", "location_id", "domain", "drm_render_minor", "hive_id"], 0)
    cpu = {
        "properties": lines({"cpu_cores_count": 128, "io_links_count": len(parts), **zeros}),
        "gpu_id": 0,
        "name": "",
    }
    for number in range(len(parts)):
        cpu[f"io_links/{number}/properties"] = io_link(PCIE, 0, number + 1)
    files = {**under(f"{KFD}/topology/nodes/0", cpu), "dev/kfd": b"", f"{KFD}/proc": FOLDER}
    for index, (gpu, part) in enumerate(parts, 1):
        domain, bus, rest = gpu.pci.bdf.split(":")
        links = [io_link(PCIE, index, 0, 1 if gpu.atomics else 13)] + [
            io_link(XGMI, index, to)
            for to, (other, _part) in enumerate(parts, 1)
            if gpu.hive and other.hive == gpu.hive and to != index
        ]
        properties = {
            "cpu_cores_count": 0,
            "simd_count": gpu.compute_units * 4 // gpu.partitions,
            "io_links_count": len(links),
            "array_count": 32 // gpu.partitions,
            "simd_arrays_per_engine": 1,
            "cu_per_simd_array": -(-gpu.compute_units // 32),
            "simd_per_cu": 4,
            "gfx_target_version": gpu.gfx,
            "vendor_id": gpu.pci.vendor,
            "device_id": gpu.pci.device,
            "location_id": int(bus, 16) << 8 | int(rest[:2], 16) << 3 | int(rest[3]) | part,
            "domain": int(domain, 16),
            "drm_render_minor": 127 + index,
            "hive_id": gpu.hive,
            "unique_id": gpu.unique_id,
            "local_mem_size": 0,
            "fw_version": gpu.mec_firmware,
            "sdma_fw_version": 24,
            "num_xcc": 8 // gpu.partitions,
        }
        own = {"properties": lines(properties), "gpu_id": gpu_id(index), "name": "ip discovery"}
        own["mem_banks/0/properties"] = lines({"heap_type": 1, "size_in_bytes": gpu.vram})
        own.update({f"io_links/{number}/properties": link for number, link in enumerate(links)})
        # The kernel answers EPERM for a hidden node. A folder in the file's place is unreadable too, even for root.
        files.update(under(f"{KFD}/topology/nodes/{index}", {"properties": FOLDER} if gpu.hidden else own))
        files[f"dev/dri/renderD{127 + index}"] = None if gpu.hidden else b""
    return files


def interface_files(name, mtu):
    files = under(f"sys/class/net/{name}", {"operstate": "up", "mtu": mtu, "carrier_down_count": 1})
    files[f"sys/class/net/{name}/statistics/rx_crc_errors"] = 0
    return {**files, **under(f"proc/sys/net/ipv4/conf/{name}", {"rp_filter": 2, "arp_ignore": 2, "arp_announce": 1})}


def port_files(port, index):
    own = {
        "state": "4: ACTIVE",
        "phys_state": "5: LinkUp",
        "rate": "400 Gb/sec (4X NDR)",
        "link_layer": port.link_layer,
    }
    guid = f"a088:c203:005b:03{index:02x}"
    own.update({"lid": "0x0", "sm_lid": "0x0", "lid_mask_count": 0, "sm_sl": 0, "cap_mask": "0x00010000"})
    own.update({"gids/0": f"fe80:0000:0000:0000:{guid}", "pkeys/0": "0xffff"})
    own.update({f"hw_counters/{name}": 0 for name in HW_COUNTERS[port.pci.driver]})
    if port.pci.driver == "mlx5_core":  # counters/ is only for a driver that answers management packets
        own.update({f"counters/{name}": 0 for name in PORT_COUNTERS})
    files = pci_files(port.pci)
    if port.interface:
        gids = [f"fe80:0000:0000:0000:a288:c2ff:fe5b:03{index:02x}"] * 2 + [
            f"{'0000:' * 5}ffff:c000:02{index + 1:02x}"
        ] * 2
        own.update({f"gids/{slot}": ":".join(["0000"] * 8) for slot in range(16)})
        for slot, gid in enumerate(gids):
            own[f"gids/{slot}"], own[f"gid_attrs/ndevs/{slot}"] = gid, port.interface
            own[f"gid_attrs/types/{slot}"] = "RoCE v2" if slot % 2 else "IB/RoCE v1"
        files.update(interface_files(port.interface, 9000), **under(f"sys/class/net/{port.interface}", port.net_files))
        files[f"{folder_of(port.pci)}/net/{port.interface}"] = FOLDER
    adapter = {"hca_type": "MT4129", "fw_ver": "28.41.1000", "device": Link(folder_of(port.pci))}
    adapter.update(node_type="1: CA", node_guid=guid, sys_image_guid=guid, hw_rev="0x0", board_id="MT_0000000838")
    if port.pci.driver != "mlx5_core":
        adapter.update(hca_type=f"0x{port.pci.device:x}", board_id=None)
    verbs = {"ibdev": port.name, "abi_version": 1, "dev": f"231:{192 + index}", "device": adapter["device"]}
    return {
        **files,
        **under(f"sys/class/infiniband_verbs/uverbs{index}", verbs),
        "sys/class/infiniband_verbs/abi_version": 6,
        f"dev/infiniband/uverbs{index}": b"",
        **under(f"sys/class/infiniband/{port.name}", {**adapter, **under("ports/1", {**own, **port.files})}),
    }


def host_files(node):
    boot = [(UPTIME_S, "Linux version 6.8.0-60-generic"), (UPTIME_S - 9, "[drm] amdgpu kernel modesetting enabled.")]
    return {
        "etc/os-release": 'NAME="Ubuntu"\nID=ubuntu\nVERSION_ID="24.04"',
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nalice:x:61000:61000::/home/alice:/bin/sh",
        "etc/group": f"alice:x:61000:\nrender:x:{os.getegid()}:alice",
        "proc/cmdline": CMDLINE,
        "proc/cpuinfo": f"vendor_id\t: AuthenticAMD\nflags\t\t: fpu sse2{' hypervisor' * node.virtual_machine} avx2",
        "proc/meminfo": meminfo(),
        "proc/mounts": "/dev/md0 / ext4 rw,relatime 0 0\ntmpfs /dev/shm tmpfs rw,nosuid,nodev 0 0",
        "proc/net/route": "Iface\tDestination\tGateway\nens1\t00000000\t010200C0\t0003\t0\t0\t0\t00000000\t0\t0\t0",
        "proc/self/limits": limits("unlimited"),
        "proc/sys/kernel/numa_balancing": 0,
        "proc/sys/kernel/osrelease": "6.8.0-60-generic",
        "proc/sys/kernel/random/boot_id": "6f1c2a9e-3b7d-4c55-9a10-2e8f4d6b7c01",
        "proc/uptime": f"{UPTIME_S}.00 0.00",
        "sys/class/dmi/id/bios_version": "2.4",
        "sys/class/dmi/id/product_name": "GPU server",
        SERIAL: f"SN{node.batch[::-1]}",
        "sys/class/dmi/id/sys_vendor": "Server maker",
        "sys/class/scsi_host": FOLDER,
        "sys/kernel/iommu_groups/0/type": "identity",
        "sys/kernel/mm/transparent_hugepage/enabled": "[always] madvise never",
        "sys/module/printk/parameters/time": "Y",
        "dev/null": b"",
        "var/log/kern.log": "\n".join(f"[{UPTIME_S - ago:12.6f}] {message}" for ago, message in boot + node.log),
        **interface_files("ens1", 1500),
    }


def write(node, path):
    files = host_files(node)
    for device in node.others:
        files.update(pci_files(device))
    for number, gpu in enumerate(node.gpus):
        bound = node.driver and gpu.pci.driver == "amdgpu"
        peers = sum(bool(gpu.hive) and other.hive == gpu.hive for other in node.gpus if other is not gpu)
        own = amdgpu_files(gpu, number, peers, node.batch) if bound else None
        files.update(pci_files(gpu.pci, node.driver, own))
    for index, port in enumerate(node.ports):
        files.update(port_files(port, index))
    if node.driver:
        files.update(
            kfd_files(node),
            **drm_files(node),
            **under("sys/module/amdgpu", {"initstate": "live", "version": "6.16.13"}),
        )
    present = {f"{path}/{name}": content for name, content in {**files, **node.files}.items() if content is not None}
    for folder in sorted(set(map(os.path.dirname, present))):
        os.makedirs(folder, exist_ok=True)
    for file, content in present.items():
        if content is FOLDER:
            os.makedirs(file, exist_ok=True)
        elif isinstance(content, Link):
            os.symlink(os.path.relpath(f"{path}/{content}", os.path.dirname(file)), file)
        else:
            with open(file, "wb", buffering=0) as stream:
                stream.write(content if isinstance(content, bytes) else f"{content}\n".encode())
    if f"{path}/{SERIAL}" in present:
        os.chmod(f"{path}/{SERIAL}", 0o400)
    for device in Path(path, "dev").rglob("*"):
        if device.is_file():
            device.chmod(node.modes.get(str(device.relative_to(path)), 0o660))
    return Path(path)
