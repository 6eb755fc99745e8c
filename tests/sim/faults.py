"""Named changes to a simulated node: faults, and unusual but healthy states. Most act on the last GPU or port."""

from .files import CMDLINE, FOLDER, KFD, UPTIME_S, aer, gpu_id, limits, meminfo, under
from .metrics import NO_VALUE
from .model import GIB, Device, Gpu, Port, address

CHANGES = {}
CONTAINER = "3f9c2b7a51de" + "0" * 52
DOWN = {"state": "1: DOWN", "phys_state": "3: Disabled", "rate": "40 Gb/sec (4X QDR)"}


def change(function):
    CHANGES[function.__name__] = function
    return function


def files(entries):
    return lambda node: node.files.update(entries)


def gpu_files(entries):
    return lambda node: node.gpus[-1].pci.files.update(entries)


def port_files(entries):
    return lambda node: node.ports[-1].files.update(entries)


def gpu(**values):
    return lambda node: vars(node.gpus[-1]).update(values)


def every_gpu(**values):
    return lambda node: [vars(each).update(values) for each in node.gpus]


def adapter(**values):
    return lambda node: vars(node.ports[-1].pci).update(values)


def net_files(entries):
    return lambda node: node.ports[-1].net_files.update(entries)


def hop(up, **values):
    """Change the device ``up`` levels above the last GPU."""

    def apply(node):
        device = node.gpus[-1].pci
        for _ in range(up):
            device = device.parent
        vars(device).update(values)

    return apply


def logs(*messages, ago=60):
    return lambda node: node.log.extend((ago, message.format(gpu=node.gpus[-1].pci.bdf)) for message in messages)


def environment(text):
    return files({"etc/environment": text})


def both(*changes):
    return lambda node: [each(node) for each in changes]


def service(name, memlock):
    return files({"proc/812/comm": name, "proc/812/limits": limits(memlock)})


def holder(vram):
    own = {"proc/4242/comm": "python3", "proc/4242/status": "Name:\tpython3\nUid:\t61000\t61000\t61000\t61000"}
    own["proc/4242/cgroup"] = f"0::/system.slice/docker-{CONTAINER}.scope"
    return files({**own, f"{KFD}/proc/4242/vram_{gpu_id(1)}": vram})


@change
def gpu_off_bus(node):
    node.gpus.pop()


@change
def no_gpu(node):
    node.gpus, node.ports, node.driver = [], [], False


@change
def driver_unloaded(node):
    node.driver = False


@change
def cpx(node):
    for each in node.gpus:
        each.partitions = 8


@change
def two_hives(node):
    for each in node.gpus[4:]:
        each.hive += 1


@change
def no_hive(node):
    for each in node.gpus:
        each.hive = 0


@change
def xgmi_link_down(node):
    """The link between the first and the last GPU. Both report it."""
    for each in (node.gpus[0], node.gpus[-1]):
        each.metrics["xgmi_link_status"] = [NO_VALUE, 0, *[1] * 6]


@change
def xgmi_all_links_down(node):
    for each in node.gpus:
        each.metrics["xgmi_link_status"] = [NO_VALUE, *[1] * 6, 0]
    node.gpus[-1].metrics["xgmi_link_status"] = [NO_VALUE, *[0] * 7]


@change
def two_pci_domains(node):
    """udev then names half of the adapters rocep..., and the others roceP1p...."""
    for index, port in enumerate(node.ports):
        port.name = f"roce{'P1' if index >= 4 else ''}p{int(port.pci.bdf[5:7], 16)}s0"


@change
def in_container(node):
    for each in node.gpus[2:]:
        each.hidden = True


@change
def integrated_gpu(node):
    pci = Device(address(0x7A), 0x1002, 0x164E, 0x030000, None, "amdgpu")
    node.gpus.insert(0, Gpu(pci, 100306, 2, GIB // 2, ras=False))


@change
def new_integrated_gpu(node):
    """An unknown device id: only its gpu_metrics, of format 3, shows that it is integrated."""
    pci = Device(address(0x7A), 0x1002, 0x1AF0, 0x038000, None, "amdgpu", files={"gpu_metrics": b"\x08\x01\x03\x00"})
    node.gpus.insert(0, Gpu(pci, 130100, 2, GIB // 2, ras=False))


@change
def all_links_gen3(node):
    for each in node.gpus:
        each.pci.speed = each.pci.parent.speed = 8.0


@change
def screen_on_first(node):
    next(each for each in node.gpus if each.screen is not None).screen = True


@change
def old_firmware(node):
    """The MEC firmware is one version below what RCCL requires."""
    for each in node.gpus:
        each.mec_firmware = 23 if each.gfx == 90500 else 176


@change
def no_uuids(node):
    for each in node.gpus:
        each.unique_id = 0


@change
def three_workloads(node):
    node.files.update({f"{KFD}/proc/{pid}/vram_{gpu_id(1)}": GIB for pid in (4242, 4243, 4244)})


@change
def powersave(node):
    offered = {"scaling_governor": "powersave", "scaling_available_governors": "performance powersave"}
    for cpu in range(3):
        node.files.update(under(f"sys/devices/system/cpu/cpu{cpu}/cpufreq", offered))


@change
def bmc_display(node):
    node.others.append(Device(address(0xC2), 0x1A03, 0x2000, 0x030000, None, "ast"))
    node.others.append(Device(address(0xC3), 0x1002, 0x515E, 0x030000, None, None))


@change
def slots_x8(node):
    for each in node.gpus:
        slot = each.pci.parent.parent
        slot.width = slot.parent.width = slot.parent.max_width = 8


@change
def front_end_port_down(node):
    pci = Device(address(0x31), 0x15B3, 0x101D, 0x020000, None, "mlx5_core")
    node.ports.insert(0, Port("mlx5_bond_0", pci, "Ethernet", "bond0", DOWN))


@change
def spare_ports(node):
    for number, state in enumerate([DOWN, {"rate": "200 Gb/sec (4X HDR)"}]):
        pci = Device(address(0x41, 0, number), 0x15B3, 0x1021, 0x020700, None, "mlx5_core")
        node.ports.insert(0, Port(f"mlx5_{8 + number}", pci, files=state))


BLACKLIST = files({"etc/modprobe.d/blacklist-amdgpu.conf": "# cloud image\nblacklist amdgpu"})
TIMEOUT = "amdgpu {gpu}: amdgpu: ring gfx_0.0.0 timeout, signaled seq=9, emitted seq=11"
PAGE_FAULT = "amdgpu {gpu}: amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32770)"
PROBE_FAILED = "amdgpu: probe of {gpu} failed with error -22"
NO_DISCOVERY = "amdgpu {gpu}: amdgpu: amdgpu_discovery_init failed"
LATER = (UPTIME_S + 100) * 1000
BOOT = UPTIME_S - 20
EMPTY_GID = ":".join(["0000"] * 8)

# fmt: off
CHANGES.update(
    gpu_missing=gpu(in_kfd=False),
    gpu_passed_through=both(gpu(in_kfd=False), hop(0, driver="vfio-pci")),
    probe_failed=both(gpu(in_kfd=False), hop(0, driver=None), logs(NO_DISCOVERY, PROBE_FAILED, ago=BOOT)),
    probe_failed_then_loaded=logs(PROBE_FAILED, ago=BOOT),
    atomics_rejected=both(
        gpu(in_kfd=False), logs("kfd kfd: amdgpu: skipped device 1002:744c, PCI rejects atomics 494<509", ago=BOOT)),
    no_atomics=gpu(atomics=False),
    kfd_node_missing=files({"dev/kfd": None}),
    render_node_missing=files({"dev/dri/renderD128": None}),
    not_in_render_group=files({"etc/group": "alice:x:61000:"}),
    kfd_open_to_all=lambda node: node.modes.update(
        dict.fromkeys(["dev/kfd", *(f"dev/dri/renderD{128 + n}" for n in range(8))], 0o666)),
    gpu_busy=holder(64 * GIB),
    monitor_running=holder(0),
    vram_leak=gpu_files({"mem_info_vram_used": 16 * GIB}),
    vram_stranded=gpu_files({"mem_info_vram_used": 280 * GIB}),
    holders_unlisted=files({f"{KFD}/proc": None}),
    holder_in_second_context=files({f"{KFD}/proc/4242/context_1/vram_{gpu_id(8)}": 280 * GIB}),
    some_partitions_hidden=files({f"{KFD}/topology/nodes/{n}/properties": FOLDER for n in range(58, 65)}),
    in_a_vm=lambda node: vars(node).update(virtual_machine=True),
    fewer_compute_units=gpu(compute_units=224),
    other_vbios=gpu(vbios="113-M355-01-1K1-000C"),
    partition_mode_unknown=gpu_files({"current_compute_partition": "UNKNOWN"}),
    ras_uncorrectable=gpu_files({"ras/umc_err_count": "ue: 2\nce: 0\nde: 0"}),
    ras_xgmi=gpu_files({"ras/xgmi_wafl_err_count": "ue: 1\nce: 0"}),
    ras_corrected=gpu_files({"ras/umc_err_count": "ue: 0\nce: 400\nde: 0"}),
    ras_many_corrected=gpu_files({"ras/umc_err_count": "ue: 0\nce: 900000\nde: 0"}),
    ras_deferred=gpu_files({"ras/umc_err_count": "ue: 0\nce: 0\nde: 40"}),
    ras_aca=gpu_files({"ras/umc_err_count": None, "ras/aca_umc": "ue: 20\nce: 0\nde: 0"}),
    ras_without_memory=gpu_files({"ras/umc_err_count": None}),
    ras_inaccessible=gpu_files({"ras/umc_err_count": "Query currently inaccessible"}),
    ras_absent=gpu(ras=False),
    page_retired=gpu_files({"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R"}),
    pages_worn_out=gpu_files({"ras/gpu_vram_bad_pages": "\n".join(f"{n:#010x} : 0x00001000 : R" for n in range(500))}),
    page_pending=gpu_files({"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : P"}),
    page_unretirable=gpu_files({"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : F"}),
    overheated=gpu(sensors={"temp2_input": 104000}),
    hot_at_idle=gpu(sensors={"temp2_input": 93000}),
    warm_at_idle=gpu(sensors={"temp2_input": 86000}),
    under_load=gpu_files({"gpu_busy_percent": 99}),
    asleep=both(gpu(sensors={"temp2_input": None}), gpu_files({"power/runtime_status": "suspended"})),
    power_capped=gpu(sensors={"power1_cap": 400 * 10**6}),
    all_power_capped=every_gpu(sensors={"power1_cap": 700 * 10**6}),
    throttled_by_heat=gpu(metrics={"hbm_thm_residency_acc": UPTIME_S * 200}),
    throttled_for_a_minute=gpu(metrics={"prochot_residency_acc": 60_000, "accumulation_counter": LATER}),
    throttled_by_power=every_gpu(metrics={"ppt_residency_acc": UPTIME_S * 600}),
    hotspot_flag=gpu(metrics={"indep_throttle_status": 1 << 36}),
    metrics_1_5=every_gpu(layout=5),
    metrics_1_6=every_gpu(layout=6),
    metrics_1_7=every_gpu(layout=7),
    metrics_1_8=every_gpu(layout=8),
    no_readings=gpu(layout=None, sensors=dict.fromkeys(["temp2_input", "power1_input", "power1_cap"])),
    sensors_dead=gpu(sensors=dict.fromkeys(["temp2_input", "temp3_input"])),
    sensors_all_ones=gpu(sensors={"temp2_input": 511000}),
    metrics_unknown=every_gpu(layout=42),
    metrics_absent=every_gpu(layout=None),
    xgmi_narrow=gpu(metrics={"xgmi_link_width": 8}),
    xgmi_slow=gpu(metrics={"xgmi_link_speed": 25}),
    xgmi_state_hidden=every_gpu(metrics={"xgmi_link_status": [0] * 8}),
    xgmi_spare_port_down=every_gpu(metrics={"xgmi_link_status": [0, *[1] * 7]}),
    kernel_6_1=files({"sys/module/amdgpu/version": None, "proc/sys/kernel/osrelease": "6.1.0-37-amd64"}),
    selinux=files({"sys/fs/selinux/enforce": 1, "sys/fs/selinux/booleans/container_use_devices": "0 0"}),
    selinux_allows_devices=files({"sys/fs/selinux/booleans/container_use_devices": "1 1"}),
    other_bios=files({"sys/class/dmi/id/bios_version": "2.1"}),
    adapter_x4_gen3=adapter(width=4, speed=8.0),
    adapter_gen4=adapter(speed=16.0),
    adapters_are_gen4=lambda node: [vars(each.pci).update(speed=16.0, max_speed=16.0) for each in node.ports],
    adapter_bridge_x8=lambda node: vars(node.ports[-1].pci.parent).update(width=8),
    adapter_aer_fatal=adapter(files={"aer_dev_fatal": aer("fatal", 1)}),
    carrier_flapping=net_files({"carrier_down_count": 41}),
    carrier_uncounted=net_files({"carrier_down_count": None}),
    crc_errors=net_files({"statistics/rx_crc_errors": 700}),
    ionic_retries_exceeded=port_files({"hw_counters/req_tx_retry_excd_err": 2}),
    bnxt_unrecoverable=port_files({"hw_counters/unrecoverable_err": 1}),
    mlx5_ack_timeouts=port_files({"hw_counters/local_ack_timeout_err": 5000}),
    log_dead_drive=logs("nvme nvme3: Disabling device after reset failure: -19"),
    log_nfs_stall=logs("nfs: server filer not responding, still trying"),
    log_blocked_task=logs("INFO: task python3:4242 blocked for more than 122 seconds."),
    log_throttled=logs("amdgpu {gpu}: amdgpu: WARN: GPU is throttled, expect performance decrease. HBM."),
    log_ring_reset_failed=logs("amdgpu {gpu}: amdgpu: Ring gfx_0.0.0 reset failed"),
    log_unknown_error=logs("amdgpu {gpu}: amdgpu: Failed to send the power profile to the firmware"),
    log_no_atomics=logs("amdgpu {gpu}: amdgpu: PCIE atomic ops is not supported"),
    screen=gpu(screen=True),
    screen_off=gpu(screen=True, screen_off=True),
    virtual_screen=gpu(screen=True, connector="Virtual"),
    scratch_kept=environment("HSA_NO_SCRATCH_RECLAIM=1"),
    scratch_reclaimed=environment("HSA_NO_SCRATCH_RECLAIM=0"),
    scratch_kept_too_late=files({"etc/rccl.conf": "HSA_NO_SCRATCH_RECLAIM=1"}),
    one_partitioned=gpu(partitions=8),
    one_nps4=gpu_files({"current_memory_partition": "NPS4"}),
    two_visibility_variables=environment("HIP_VISIBLE_DEVICES=0,1\nexport ROCR_VISIBLE_DEVICES='2,3'"),
    visibility_out_of_range=environment("HIP_VISIBLE_DEVICES=0,8"),
    visibility_nested=environment("HIP_VISIBLE_DEVICES=4,5\nROCR_VISIBLE_DEVICES=4,5"),
    visibility_empty=environment('CUDA_VISIBLE_DEVICES=""'),
    visibility_subset=environment("HIP_VISIBLE_DEVICES=4,5,6,7"),
    second_card_only=environment("ROCR_VISIBLE_DEVICES=GPU-0a1b2c3d4e5f6071"),
    second_index_only=environment("HIP_VISIBLE_DEVICES=1"),
    card_replaced=environment("ROCR_VISIBLE_DEVICES=GPU-00000000deadbeef"),
    outside_hive=gpu(hive=0),
    link_x8=hop(0, width=8),
    bridge_x4=hop(2, width=4),
    slot_x4=both(hop(3, width=4, max_width=4), hop(2, width=4)),
    slot_x8=both(hop(3, width=8, max_width=8), hop(2, width=8)),
    slot_gen4=hop(3, speed=16.0, max_speed=16.0),
    link_gen1=hop(0, speed=2.5),
    bridge_gen3=hop(2, speed=8.0),
    idle_link_speed=both(
        hop(0, speed=2.5), gpu_files({"pp_dpm_pcie": "0: 2.5GT/s, x16 78Mhz *\n1: 16.0GT/s, x16 623Mhz "})),
    idle_link_width=both(
        hop(2, width=1, speed=2.5), gpu_files({"pp_dpm_pcie": "0: 2.5GT/s, x1 78Mhz *\n1: 16.0GT/s, x16 623Mhz "})),
    slow_link_under_load=both(hop(0, speed=2.5), gpu_files({"gpu_busy_percent": 99})),
    aer_fatal=gpu_files({"aer_dev_fatal": aer("fatal", 1)}),
    aer_fatal_on_bridge=hop(1, files={"aer_dev_fatal": aer("fatal", 1)}),
    aer_fatal_empty=gpu_files({"aer_dev_fatal": b""}),
    aer_absent=gpu_files({f"aer_dev_{kind}": None for kind in ("correctable", "nonfatal", "fatal")}),
    fatal_flag=hop(0, fatal_flag=True),
    aer_nonfatal=gpu_files({"aer_dev_nonfatal": aer("nonfatal", 1)}),
    aer_many_corrected=gpu_files({"aer_dev_correctable": aer("correctable", 90000)}),
    aer_corrected=gpu_files({"aer_dev_correctable": aer("correctable", 900)}),
    pcie_replays=gpu_files({"pcie_replay_count": 500}),
    pcie_many_replays=gpu_files({"pcie_replay_count": 50000}),
    pcie_naks=gpu(metrics={"pcie_nak_rcvd_count_acc": 50000}),
    pcie_recoveries=gpu(metrics={"pcie_l0_to_recov_count_acc": 500}),
    host_link_x8=gpu(metrics={"pcie_link_width": 8}),
    host_link_gen3=gpu(metrics={"pcie_link_speed": 80}),
    host_link_withheld=gpu(metrics={"pcie_link_width": 0, "pcie_link_speed": 25}),
    acs_on=hop(1, acs=True),
    acs_on_root_port=hop(3, acs=True),
    acs_unreadable=hop(1, files={"config": bytes(64)}),
    amd_chipset_slot=hop(3, device=0x43F5),
    intel_chipset_slot=hop(3, vendor=0x8086, device=0x7A38, bdf=address(0, 0x1C)),
    iommu_translated=files({"proc/cmdline": "ro quiet", "sys/kernel/iommu_groups/0/type": "DMA-FQ"}),
    wsl=files({"proc/sys/kernel/osrelease": "5.15.167.4-microsoft-standard-WSL2"}),
    blacklisted=both(driver_unloaded, BLACKLIST),
    blacklisted_but_loaded=BLACKLIST,
    blacklisted_at_boot=both(driver_unloaded, files({"proc/cmdline": f"{CMDLINE} modprobe.blacklist=nouveau,amdgpu"})),
    key_rejected=both(driver_unloaded, logs("Loading of module with unavailable key is rejected", ago=BOOT)),
    driver_stuck=files({"sys/module/amdgpu/initstate": "coming"}),
    driver_old=files({"sys/module/amdgpu/version": "6.12.12"}),
    driver_inbox=files({"sys/module/amdgpu/version": None}),
    rocm_7=files({"opt/rocm-7.2.0/.info/version": "7.2.0-43"}),
    rocm_6=files({"opt/rocm-6.2.4/.info/version": "6.2.4-139"}),
    rocm_core_sdk=files({"opt/rocm/core-10.0/.info/version": "10.0.0"}),
    old_system=files({"etc/os-release": 'ID=ubuntu\nVERSION_ID="20.04"'}),
    other_system=files({"etc/os-release": "ID=arch"}),
    rocky=files({"etc/os-release": 'ID="rocky"\nVERSION_ID="9.6"'}),
    memory_lost=files({"proc/meminfo": meminfo(2900000000, 2800000000)}),
    memory_low=files({"proc/meminfo": meminfo(available_kib=900000)}),
    memory_corrupted=files({"proc/meminfo": meminfo(corrupted_kib=8)}),
    memory_uncorrectable=files({"sys/devices/system/edac/mc/mc0/ue_count": 1}),
    shm_small=files({"proc/mounts": "shm /dev/shm tmpfs rw,size=65536k 0 0"}),
    root_read_only=files({"proc/mounts": "/dev/md0 / ext4 ro,relatime 0 0"}),
    numa_balancing=files({"proc/sys/kernel/numa_balancing": 1}),
    deep_idle=files(under("sys/devices/system/cpu/cpu0/cpuidle/state2", {"name": "C2", "disable": 0})),
    no_huge_pages=files({"sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never"}),
    pollara_early_firmware=files({"sys/class/infiniband/ionic_7/fw_ver": "1.117.1-a-7"}),
    arp_flux=files({"proc/sys/net/ipv4/conf/rdma7/arp_ignore": 0}),
    cmdline_bare=files({"proc/cmdline": "ro quiet"}),
    cmdline_joined=files({"proc/cmdline": "ro pci=realloc=off,bfsort iommu=pt"}),
    cmdline_undone=files({"proc/cmdline": f"{CMDLINE} iommu=off"}),
    intel_cpu=files({"proc/cpuinfo": "vendor_id\t: GenuineIntel"}),
    log_timeout=logs(TIMEOUT),
    log_timeout_old=logs(TIMEOUT, ago=3 * 86400),
    log_page_fault=logs(PAGE_FAULT),
    log_page_fault_old=logs(PAGE_FAULT, ago=3 * 86400),
    log_segfault=logs("python3[4242]: segfault at 0 ip 00007f1 sp 00007ff error 4 in libc.so.6"),
    log_unreadable=files({"var/log/kern.log": None}),
    memlock_login=files({"proc/self/limits": limits(8 << 20)}),
    memlock_slurmd=service("slurmd", 65536),
    slurmd_running=service("slurmd", "unlimited"),
    logind_running=files({"proc/640/comm": "systemd-logind"}),
    logind_keeps_ipc=files({"etc/systemd/logind.conf": "[Login]\nRemoveIPC=no"}),
    memlock_docker=service("dockerd", 8 << 20),
    docker_default_ulimit=files({"etc/docker/daemon.json": '{"default-ulimits": {"memlock": {"Soft": -1}}}'}),
    port_down=port_files(DOWN),
    port_init=port_files({"state": "2: INIT"}),
    port_slow=port_files({"rate": "200 Gb/sec (2X NDR)"}),
    port_gone=lambda node: node.ports.pop(),
    port_flapping=port_files({"counters/link_downed": 4}),
    port_symbol_errors=port_files({"counters/symbol_error": 700}),
    rdma_disabled=environment("NCCL_IB_DISABLE=1"),
    hca_misspelt=environment("NCCL_IB_HCA=mlx5_0,mlx5_12"),
    hca_first_four=environment("NCCL_IB_HCA==mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1"),
    hca_excludes_last=environment("NCCL_IB_HCA=^mlx5_7"),
    gid_missing=port_files({"gids/2": EMPTY_GID, "gids/3": EMPTY_GID}),
    gid_index_wrong=environment("NCCL_IB_GID_INDEX=1"),
    gid_index_right=environment("NCCL_IB_GID_INDEX=3"),
    ifname_wrong=environment("NCCL_SOCKET_IFNAME=eth0"),
    ifname_down=both(environment("NCCL_SOCKET_IFNAME=ens"), files({"sys/class/net/ens1/operstate": "down"})),
    ifname_prefix=environment("NCCL_SOCKET_IFNAME=ens"),
    gloo_ifname_prefix=environment("GLOO_SOCKET_IFNAME=ens"),
    mtu_small=files({"sys/class/net/rdma7/mtu": 1500}),
)
# fmt: on
