"""Each injected fault is reported by exactly the checks listed with it."""

import os

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.checks.quick import suite

from tests.sim import write_node
from tests.support.nodes import check, complaints, named

LAST = "0000:f5:00.0"
ALICE = {"users": ["alice"]}


def fault(faults, findings, words, profile="mi355x", **arguments):
    """``findings`` is "CHECK STATUS, ...". ``words`` must be in the summary or fix of the first."""
    expected = [tuple(finding.split()) for finding in findings.split(", ")]
    name = "-".join(filter(None, [profile, faults.replace(" ", "+"), *arguments.get("expect", ())]))
    return pytest.param(profile, faults.split(), arguments, expected, words, id=name)


# fmt: off
FAULTS = [
    fault("", "rdma.qos unknown", "does not show the classes", "mi355x_roce", expect={"roce": "lossless"}),
    fault("gpu_missing", "gpu.count fail", f"{LAST} (MI355X) is on the PCI bus"),
    fault("gpu_off_bus", "gpu.count fail", "7 GPUs, and 8 are expected", expect={"gpus": 8}),
    fault("gpu_off_bus", "gpu.count fail", "7 GPUs, and the MI355X comes in sets of 8"),
    fault("gpu_off_bus", "gpu.count fail", "3 GPUs, and the MI300A comes in sets of 4", "mi300a"),
    fault("gpu_off_bus", "gpu.count fail", "MI308X comes in sets of 8", "mi308x"),
    fault("gpu_off_bus bmc_display in_container", "gpu.count fail", "7 GPUs"),
    fault("gpu_off_bus gpu_passed_through", "gpu.count fail", "7 GPUs"),
    fault("gpu_off_bus in_a_vm", "gpu.count warn", "sets of 8"),
    fault("gpu_off_bus", "gpu.count warn", "sets of 8", "mi300x_virtual"),
    fault("fewer_compute_units", "gpu.count fail", f"{LAST} has 224 compute units, and similar GPUs have 256"),
    fault("other_vbios", "driver.firmware warn", f"{LAST} has the VBIOS"),
    fault("", "gpu.count warn", "8 GPUs, and 4 are expected", expect={"gpus": 4}),
    fault("", "gpu.count fail", "MI355X, not MI300X", expect={"model": "AMD Instinct MI300X"}),
    fault("no_gpu", "gpu.count fail, driver.loaded fail", "No AMD GPU was found."),
    fault("no_gpu integrated_gpu", "gpu.count fail, driver.loaded fail", "integrated graphics"),
    fault("gpu_missing", "gpu.count warn", "only drives a display", "radeon_pair", expect={"gpus": 1}),
    fault("probe_failed", "gpu.count fail, kernel.log fail", "modprobe"),
    fault("probe_failed in_container", "gpu.count fail, kernel.log fail", LAST),
    fault("atomics_rejected", "pcie.atomics fail, gpu.count fail, kernel.log fail", "0000:06:00.0", "radeon_pair"),
    fault("no_atomics", "pcie.atomics fail", "no PCIe atomics", "radeon_pair"),
    fault("no_atomics", "pcie.atomics warn", "no PCIe atomics", "radeon"),
    fault("kfd_node_missing", "gpu.access fail", "/dev/kfd"),
    fault("render_node_missing", "gpu.access fail", "renderD128"),
    fault("not_in_render_group", "gpu.access fail", "-t gpu_access", **ALICE),
    fault("", "gpu.access unknown", "mallory is not known", users=["mallory"]),
    fault("gpu_busy", "gpu.idle fail", "python3 (pid 4242, user alice, container 3f9c2b7a51de, 64 GiB)"),
    fault("vram_leak", "gpu.idle warn", "16 GiB in use"),
    fault("vram_stranded", "gpu.idle fail", f"{LAST} has 280 GiB of 288 GiB in use, and no process holds it"),
    fault("vram_stranded monitor_running", "gpu.idle fail", "Reboot"),
    fault("vram_stranded holders_unlisted", "gpu.idle warn", "no process that we can see"),
    fault("vram_stranded holder_in_second_context", "gpu.idle fail", "pid 4242"),
    fault("ras_deferred", "gpu.ras warn", "40 deferred errors since boot"),
    fault("ras_many_corrected", "gpu.ras warn", "900000 corrected errors since boot"),
    fault("pages_worn_out", "gpu.ras warn", "500 retired pages"),
    fault("ras_without_memory", "gpu.ras unknown", "no error counter for its memory"),
    fault("ras_aca", "gpu.ras fail", "20 uncorrectable errors since boot (aca_umc)"),
    fault("ras_uncorrectable", "gpu.ras fail", "2 uncorrectable errors", "mi300x_virtual"),
    fault("ras_deferred", "gpu.ras warn", "40 deferred errors", "mi300x_virtual"),
    fault("ras_absent", "gpu.ras unknown", "Ask the provider", "mi300x_virtual"),
    fault("overheated", "gpu.thermal fail", "104 °C (junction), and its limit is 100 °C", "mi300x_virtual"),
    fault("power_capped", "gpu.power fail", "Ask the provider to raise it", "mi300x_virtual"),
    fault("throttled_by_heat", "gpu.throttle unknown", "do not tell when", "mi300x_virtual"),
    fault("xgmi_narrow", "xgmi.links warn", "x8", "mi300x_virtual"),
    fault("no_atomics", "pcie.atomics warn", "hypervisor", "mi300x_virtual"),
    fault("", "gpu.thermal unknown, gpu.ras unknown, gpu.power unknown, gpu.throttle unknown, pcie.link unknown, "
          "pcie.errors unknown", "Ask the provider", "mi300x_shared"),
    fault("host_link_x8", "pcie.link fail", "runs at x8", "mi300x_virtual"),
    fault("host_link_gen3", "pcie.link fail", "runs at 8 GT/s", "mi300x_virtual"),
    fault("host_link_gen3 in_a_vm", "pcie.link fail", "runs at 8 GT/s"),
    fault("host_link_withheld", "pcie.link unknown", "Ask the provider", "mi300x_virtual"),
    fault("pcie_naks", "pcie.errors warn", "50000 naks_received"),
    fault("warm_at_idle", "gpu.thermal warn", "well under 85 °C"),
    fault("link_gen1", "pcie.link fail", f"{LAST} runs at 2.5 GT/s, and the MI300X needs 32", "mi300x"),
    fault("all_links_gen3", "pcie.link fail", "0000:05:00.0 runs at 8 GT/s", "mi300x"),
    fault("bridge_gen3", "pcie.link fail", "8 GT/s"),
    fault("link_gen1 in_a_vm", "pcie.link fail", "2.5 GT/s"),
    fault("link_gen1", "pcie.link warn", "2.5 GT/s of 32", "mi210"),
    fault("aer_fatal_empty", "pcie.errors unknown", "no count of its fatal PCIe errors"),
    fault("aer_absent", "pcie.errors unknown", "no count of its fatal PCIe errors"),
    fault("fatal_flag", "pcie.errors fail", "1 fatal PCIe error"),
    fault("aer_many_corrected", "pcie.errors warn", "90000 corrected PCIe errors"),
    fault("pcie_many_replays", "pcie.errors warn", "50000 packets again"),
    fault("ras_uncorrectable", "gpu.ras fail", f"{LAST} has 2 uncorrectable errors since boot (umc)"),
    fault("ras_xgmi", "gpu.ras fail", "xgmi_wafl"),
    fault("ras_inaccessible", "gpu.ras unknown", "umc"),
    fault("ras_absent", "gpu.ras unknown", "no error counters"),
    fault("page_pending", "gpu.ras warn", "not yet retired"),
    fault("page_unretirable", "gpu.ras fail", "could not retire"),
    fault("overheated", "gpu.thermal fail", "104 °C (junction)"),
    fault("hot_at_idle", "gpu.thermal warn", "It is idle"),
    fault("one_partitioned", "gpu.partition warn", "CPX, and others SPX"),
    fault("one_nps4", "gpu.partition warn", "NPS4"),
    fault("cpx", "gpu.partition fail", "CPX, not SPX", expect={"compute_partition": "spx"}),
    fault("two_visibility_variables", "gpu.visibility warn", "ROCR_VISIBLE_DEVICES=2,3 and HIP_VISIBLE_DEVICES=0,1"),
    fault("visibility_out_of_range", "gpu.visibility fail", "names 8, and there are only 0 to 7"),
    fault("visibility_nested", "gpu.visibility fail, gpu.visibility warn", "only 0 to 1"),
    fault("visibility_empty", "gpu.visibility fail", "hides every GPU"),
    fault("visibility_subset in_container", "gpu.visibility fail", "only 0 to 1"),
    fault("card_replaced", "gpu.visibility fail", "GPU-00000000deadbeef, and there is no such card", "radeon_pair"),
    fault("screen_on_first", "gpu.isolation warn", "0000:03:00.0 drives a screen", "radeon_pair"),
    fault("screen_on_first integrated_gpu second_index_only", "gpu.isolation warn", "0000:03:00.0", "radeon_pair"),
    fault("three_workloads", "gpu.isolation warn, gpu.idle fail", "3 processes", "radeon"),
    fault("outside_hive", "xgmi.links fail", f"{LAST} is outside"),
    fault("no_hive", "xgmi.links fail", "None of the 8"),
    fault("xgmi_link_down", "xgmi.links fail", f"The XGMI link between 0000:05:00.0 and {LAST} is down."),
    fault("xgmi_link_down", "xgmi.links fail", "The XGMI link between", "mi300x"),
    fault("xgmi_link_down metrics_1_7 in_container", "xgmi.links fail", "The XGMI link between", "mi300x"),
    fault("xgmi_narrow", "xgmi.links warn", "x8 and 32 Gb/s, not x16"),
    fault("xgmi_slow", "xgmi.links warn", "25 Gb/s"),
    fault("xgmi_state_hidden", "xgmi.links unknown", "does not give the state"),
    fault("metrics_1_6", "xgmi.links unknown", "layout 1.6", "mi300x"),
    fault("metrics_1_5", "gpu.throttle unknown, xgmi.links unknown", "layout 1.5", "mi300x"),
    fault("metrics_unknown", "gpu.throttle unknown, xgmi.links unknown", "layout 1.42, which we cannot read"),
    fault("sensors_dead", "driver.loaded fail, gpu.thermal unknown", "gives no readings, and 7 other GPUs do"),
    fault("sensors_all_ones", "driver.loaded fail, gpu.thermal fail", "no longer answers"),
    fault("metrics_absent", "xgmi.links unknown, gpu.throttle unknown", "no gpu_metrics"),
    fault("power_capped", "gpu.power fail", f"{LAST} is capped at 400 W, and 1400 W is usual"),
    fault("all_power_capped", "gpu.power warn", "rocm_expect.power_cap_w"),
    fault("", "gpu.power fail", "339 W, and 350 W is expected", "radeon", expect={"power_cap_w": 350}),
    fault("throttled_by_heat", "gpu.throttle warn", "20% of the time by the heat of its memory"),
    fault("hotspot_flag", "gpu.throttle warn", "is being throttled", "mi210"),
    fault("page_unretirable kernel_6_1", "gpu.ras warn", "cannot say", "mi300x"),
    fault("slot_gen4", "pcie.link fail", "16 GT/s, and the MI355X needs 32"),
    fault("adapter_x4_gen3", "rdma.pcie fail", "x4 and 8 GT/s, or 32 Gb/s, and the port needs 400"),
    fault("adapter_gen4", "rdma.pcie fail", "16 GT/s", "mi355x_ionic"),
    fault("adapter_bridge_x8", "rdma.pcie fail", "x8", "mi355x_bnxt"),
    fault("adapters_are_gen4", "rdma.pcie warn", "252 Gb/s"),
    fault("adapter_aer_fatal", "rdma.pcie fail", "1 fatal PCIe error"),
    fault("carrier_uncounted", "rdma.errors unknown", "ionic_7:1 has no counter of link drops", "mi355x_ionic"),
    fault("selinux", "container.engine warn", "container_engine_selinux_devices=true"),
    fault("log_dead_drive", "kernel.log fail", "A drive has failed"),
    fault("log_nfs_stall", "kernel.log fail", "NFS server"),
    fault("log_blocked_task", "kernel.log warn", "stuck in the kernel"),
    fault("log_throttled", "kernel.log warn", "because of heat"),
    fault("log_ring_reset_failed", "kernel.log fail", "A reset of the GPU failed"),
    fault("log_unknown_error", "kernel.log unknown", "an error that we do not know"),
    fault("xgmi_all_links_down", "xgmi.links fail, xgmi.links warn", f"{LAST} has 0 of 7"),
    fault("link_x8", "pcie.link fail", f"{LAST} runs at x8, and the GPU supports x16."),
    fault("link_x8", "pcie.link fail", "x8", "future"),
    fault("bridge_x4", "pcie.link fail", "x4 behind the bridge 0000:f1:00.0"),
    fault("bridge_x4", "pcie.link fail", "x4 behind the bridge", "radeon"),
    fault("slot_x8", "pcie.link fail", "rocm_expect.pcie_width"),
    fault("slot_x4", "pcie.link warn", "no more lanes", "radeon"),
    fault("slot_gen4", "pcie.link fail", "16 GT/s, and the MI300X needs 32", "mi300x"),
    fault("slow_link_under_load", "pcie.link warn", "2.5 GT/s", "radeon"),
    fault("aer_fatal", "pcie.errors fail", "1 fatal PCIe error"),
    fault("aer_fatal_on_bridge", "pcie.errors fail", "The bridge 0000:f2:00.0"),
    fault("acs_on", "pcie.acs warn", "ACS on 0000:f2:00.0"),
    fault("acs_unreadable", "pcie.acs unknown", "--become"),
    fault("slot_x8", "pcie.slots warn", "0000:03:00.0 x16 and 0000:06:00.0 x8", "radeon_pair"),
    fault("amd_chipset_slot", "pcie.slots fail", "chipset slot", "radeon_pair"),
    fault("intel_chipset_slot", "pcie.slots warn", "behind 0000:00:1c.0", "radeon"),
    fault("iommu_translated", "pcie.slots warn", "-t host_tuning", "radeon_pair"),
    fault("wsl no_gpu", "pcie.slots warn, gpu.count unknown", "WSL", "radeon"),
    fault("", "pcie.slots fail", "678 W, and the supply gives 650", "radeon_pair", expect={"power_supply_watts": 650}),
    fault("idle_link_speed", "pcie.slots warn", "678 W", "radeon_pair", expect={"power_supply_watts": "850"}),
    fault("driver_unloaded", "driver.loaded fail, gpu.count fail", "modprobe amdgpu"),
    fault("blacklisted", "driver.loaded fail, gpu.count fail", "/etc/modprobe.d/blacklist-amdgpu.conf"),
    fault("blacklisted_at_boot", "driver.loaded fail, gpu.count fail", "modprobe.blacklist=nouveau,amdgpu"),
    fault("key_rejected", "driver.loaded fail, gpu.count fail, kernel.log warn", "Secure Boot"),
    fault("driver_stuck", "driver.loaded fail", "coming"),
    fault("driver_old", "driver.version fail", "the MI355X needs 6.14.14"),
    fault("driver_inbox", "driver.version fail", "6.16 is expected", expect={"driver_version": "6.16"}),
    fault("old_firmware", "driver.firmware warn", "is 23 on 8 GPUs. Below 24, RCCL"),
    fault("old_firmware scratch_kept_too_late", "driver.firmware warn", "-t fabric", "mi300x"),
    fault("old_firmware scratch_reclaimed", "driver.firmware warn", "HSA_NO_SCRATCH_RECLAIM is 0", "mi300x_single"),
    fault("rocm_6", "driver.version warn, rocm.runtime unknown", "ROCm 6.3 to 10.2", "mi300x"),
    fault("rocm_6", "rocm.version fail, driver.version warn, rocm.runtime unknown", "needs 7.0.1"),
    fault("rocm_7", "rocm.version fail, rocm.runtime unknown", "7.20 is expected", expect={"rocm_version": "7.20"}),
    fault("rocm_core_sdk", "rocm.runtime unknown", "were not run", expect={"rocm_version": 10}),
    fault("old_system", "os.support warn", "ubuntu 20.04"),
    fault("other_system", "os.support warn", "arch"),
    fault("", "container.image unknown, container.engine unknown", "No engine", images=["rocm/pytorch:1"]),
    fault("memory_lost", "host.memory fail", "3 TiB is expected", expect={"host_memory": "3TB"}),
    fault("memory_low", "host.memory warn", "878.9 MiB"),
    fault("memory_corrupted", "host.memory warn", "8 KiB of faulty memory"),
    fault("memory_uncorrectable", "host.memory fail", "1 uncorrectable error"),
    fault("shm_small", "host.memory fail", "64 MiB"),
    fault("root_read_only", "host.disk fail", "read-only"),
    fault("cmdline_joined", "host.disk fail", "512 GiB free", expect={"disk_free": "1T"}),
    fault("numa_balancing", "host.tuning warn", "-t host_tuning"),
    fault("deep_idle", "host.tuning warn", "C2"),
    fault("no_huge_pages", "host.tuning warn", "madvise", "mi300a"),
    fault("arp_flux", "host.tuning warn", "arp_ignore is 0 on rdma7", "mi355x_roce"),
    fault("cmdline_bare", "kernel.cmdline warn", "pci=realloc=off pci=bfsort iommu=pt"),
    fault("cmdline_undone", "kernel.cmdline warn", "Take iommu=off out"),
    fault("intel_cpu", "kernel.cmdline warn", "without intel_iommu=on"),
    fault("log_timeout", "kernel.log fail", LAST),
    fault("log_timeout_old", "kernel.log warn", "over 24 hours ago"),
    fault("log_timeout_old", "kernel.log fail", LAST, expect={"event_window_hours": 100}),
    fault("log_page_fault", "kernel.log warn", LAST),
    fault("log_unreadable", "kernel.log unknown", "--become"),
    fault("memlock_login", "rdma.memlock fail", "A login can lock 8 MiB"),
    fault("memlock_login", "rdma.memlock fail", "unlimited is needed", "radeon", expect={"memlock": "unlimited"}),
    fault("slurmd_running logind_running", "host.ipc warn", "playbooks/slurm.yml -i INVENTORY -l HOST -t slurm_gpu"),
    fault("memlock_slurmd", "rdma.memlock fail", "slurmd can lock 64 KiB"),
    fault("memlock_docker", "rdma.memlock warn", "Docker container"),
    fault("port_down", "rdma.ports fail", "mlx5_7:1 is DOWN"),
    fault("port_init", "rdma.ports fail", "subnet manager"),
    fault("port_slow", "rdma.ports fail", "200 Gb/s, and matching ports at 400"),
    fault("port_gone", "rdma.ports fail", "7 active ports, and 8", expect={"rdma_ports": 8}),
    fault("", "rdma.ports fail", "400 Gb/s, not 800", expect={"rdma_rate_gbit_s": 800}),
    fault("hca_misspelt", "rdma.ports fail", "names mlx5_12"),
    fault("gid_missing", "rdma.gid fail", "Give rdma7 an IP address", "mi355x_roce"),
    fault("gid_index_wrong", "rdma.gid fail", "NCCL_IB_GID_INDEX=3", "mi355x_roce"),
    fault("pollara_early_firmware", "rdma.firmware fail", "1.117.5-a-45", "mi355x_ionic",
          expect={"gpu_initiated_rdma": True}),
    fault("ifname_wrong", "net.interface fail", "ens1"),
    fault("ifname_down", "net.interface fail", "down"),
    fault("gloo_ifname_prefix", "net.interface fail", "GLOO_SOCKET_IFNAME=ens matches no interface"),
    fault("mtu_small", "net.interface warn", "rdma7 has an MTU of 1500", "mi355x_roce"),
    fault("mtu_small", "net.interface fail", "not 9000", "mi355x_roce", expect={"mtu": 9000}),
]

HEALTHY = [
    *((profile, "", {}) for profile in ("mi355x_roce", "mi300x", "mi300x_virtual", "mi300a", "future", "radeon")),
    ("mi355x", "", {"expect": {"gpus": 8, "model": "mi355x", "rdma_ports": 8, "driver_version": "6.16"}, **ALICE}),
    *((profile, "", {}) for profile in ("mi355x_ionic", "mi355x_bnxt", "mi350p", "mi210")),
    ("mi355x", "throttled_by_power xgmi_spare_port_down log_no_atomics selinux selinux_allows_devices", {}),
    ("mi355x", "all_power_capped", {"expect": {"power_cap_w": 700}}),
    ("mi355x_bnxt", "two_pci_domains carrier_flapping", {"expect": {"rdma_ports": 8}}),
    ("mi355x_ionic", "pollara_early_firmware", {}),
    ("radeon", "hotspot_flag", {}),
    *(("mi355x", one, {}) for one in ("slurmd_running", "logind_running")),
    ("mi355x", "slurmd_running logind_running logind_keeps_ipc", {}),
    ("mi355x", "cpx", {"expect": {"gpus": 8, "compute_partition": "CPX"}}),
    ("mi355x", "two_hives", {}),
    ("mi355x", "in_container", {"expect": {"gpus": 8}}),
    ("mi355x", "gpu_passed_through", {}),
    ("mi355x", "gpu_off_bus", {"expect": {"gpus": 7}}),
    ("mi355x", "vram_stranded cpx some_partitions_hidden", {}),
    ("mi355x", "warm_at_idle under_load", {}),
    ("mi210", "gpu_off_bus other_vbios fewer_compute_units ras_without_memory", {}),
    ("mi300x_virtual", "partition_mode_unknown xgmi_state_hidden pcie_naks", {}),
    ("radeon", "idle_link_speed vram_leak warm_at_idle fatal_flag new_integrated_gpu", {"expect": {"gpus": 1}}),
    ("mi355x", "bmc_display monitor_running page_retired", {"expect": {"gpus": 8}}),
    ("mi355x", "blacklisted_but_loaded probe_failed_then_loaded driver_inbox", {}),
    ("mi355x", "not_in_render_group kfd_open_to_all", ALICE),
    ("mi355x", "ras_corrected aer_corrected pcie_replays port_flapping port_symbol_errors", {}),  # few, and old
    ("mi355x", "log_page_fault_old log_segfault cmdline_joined rocky acs_on_root_port", {}),
    ("mi355x", "front_end_port_down spare_ports", {}),
    ("mi355x", "port_down hca_first_four", {}),
    ("mi355x", "port_down rdma_disabled", {}),
    ("mi355x", "port_down hca_excludes_last", {}),
    ("mi355x", "memlock_docker docker_default_ulimit ifname_prefix", {}),
    ("mi355x", "memlock_login visibility_subset", {"expect": {"memlock": "8MiB"}}),
    ("mi355x", "slot_x8", {"expect": {"pcie_width": 8}}),
    ("mi355x_roce", "gid_index_right", {"expect": {"mtu": 9000}}),
    ("mi300x_single", "memlock_login", {}),
    ("mi300x_single", "old_firmware scratch_kept", {}),
    ("radeon_pair", "old_firmware virtual_screen", {}),
    ("mi300x_virtual", "cmdline_bare deep_idle no_hive", {}),
    ("radeon", "integrated_gpu cmdline_bare numa_balancing memlock_login iommu_translated", {"expect": {"gpus": 1}}),
    ("radeon", "idle_link_width asleep", {}),
    ("radeon", "screen_on_first", {}),
    ("radeon_pair", "screen_on_first second_card_only", {}),
    ("radeon_pair", "screen_on_first second_index_only", {}),
    ("radeon_pair", "slots_x8", {"expect": {"power_supply_watts": 1000}}),
]
# fmt: on


@pytest.mark.parametrize(("profile", "faults", "arguments", "expected", "words"), FAULTS)
def test_a_fault_is_named(tmp_path, profile, faults, arguments, expected, words):
    result = check(write_node(tmp_path, profile, faults), **arguments)
    assert named(result) == sorted(expected)
    first = next(f for f in result["findings"] if (f["check"], f["status"]) == expected[0])
    assert words in f"{first['summary']} {first['fix']}"
    assert all(finding["fix"] for finding in complaints(result, ("warn", "fail")))
    assert (result["verdict"] == "fail") == any(status == "fail" for _check, status in expected)


@pytest.mark.parametrize(("profile", "oddities", "arguments"), HEALTHY, ids=lambda v: v if isinstance(v, str) else "")
def test_a_healthy_node_is_quiet(tmp_path, profile, oddities, arguments):
    result = check(write_node(tmp_path, profile, oddities.split()), **arguments)
    assert complaints(result) == []
    assert result["verdict"] == "pass"


def test_the_table_covers_every_check():
    named_here = {check_id for row in FAULTS for check_id, _status in row.values[3]}
    assert set(suite.ids) - named_here == {"rdma.routes"}  # tests/integration/test_rdma_routes.py covers it


def test_only_the_gpu_that_lost_its_links_is_blamed(tmp_path):
    result = check(write_node(tmp_path, faults="xgmi_all_links_down"))
    assert [finding["subject"] for finding in complaints(result, ["fail"])] == [LAST]


@pytest.mark.parametrize(
    ("free_blocks", "free_inodes", "status"), [(1 << 20, 10**6, "warn"), (100, 10**6, "fail"), (1 << 27, 3, "fail")]
)
def test_a_disk_low_on_space_or_inodes_warns_or_fails(tmp_path, free_blocks, free_inodes, status):
    disk = os.statvfs_result((4096, 4096, 1 << 28, free_blocks, free_blocks, 10**7, free_inodes, free_inodes, 0, 255))
    assert named(check(write_node(tmp_path, "radeon"), disk)) == [("host.disk", status)]


@pytest.mark.parametrize(
    ("profile", "faults", "drives"),
    [
        ("radeon_pair", "screen", [False, True]),
        ("radeon_pair", "screen_off", [False, False]),
        ("radeon", "virtual_screen", [False]),
        ("mi300x_single", [], [False]),
    ],
)
def test_a_gpu_drives_a_screen_when_a_physical_connector_is_enabled(tmp_path, profile, faults, drives):
    assert [gpu["drives_screen"] for gpu in check(write_node(tmp_path, profile, faults))["facts"]["gpus"]] == drives
