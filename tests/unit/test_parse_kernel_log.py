"""The kernel log parser. The sample lines are the kernel's format strings, filled in."""

# ruff: noqa: E501

from datetime import datetime

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.kernel_log import (
    MESSAGES,
    Scanner,
    parse_kernel_log,
    scan,
)
from hypothesis import given
from hypothesis import strategies as st

from tests.support.ansible import CHECKOUT
from tests.support.noise import WRAPS, noisy

A, B, NIC, PORT = "0000:05:00.0", "0000:65:00.0", "0000:9e:00.0", "0000:00:01.1"
GPU, OTHER = f"amdgpu {A}: amdgpu:", f"amdgpu {B}: amdgpu:"
FAULT = f"{GPU} [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32770)"
TIMEOUT = "ring comp_1.0.0 timeout, signaled seq=41, emitted seq=43"

# fmt: off
TROUBLE = [
    ("uncorrectable_error", "fail", None, f"amdgpu {A}: {{1}}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"),
    ("uncorrectable_error", "fail", None, f"amdgpu {A}: {{2}} Uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"),
    ("uncorrectable_error", "fail", A, f"amdgpu {A}: {{3}} socket: 1, die: 0, 1 new poison consumption detected in gfx block"),
    ("uncorrectable_error", "fail", A, f"{GPU} poison is consumed by source 239, kick off gpu reset flow"),
    ("uncorrectable_error", "fail", A, f"{GPU} socket: 2, die: 0, 1 new uncorrectable hardware errors detected in umc block"),
    ("uncorrectable_error", "fail", A, f"{GPU} Uncorrectable error detected in UMC inst: 1, chan_idx: 4"),
    ("uncorrectable_error", "fail", A, f"{GPU} GPU reset for gfx RAS poison consumption is issued!"),
    ("uncorrectable_error", "fail", A, f"{GPU} poison is consumed by client 10, kick off gpu reset flow"),
    ("bad_pages", "warn", A, f"{GPU} RAS records:120 exceeds 90% of threshold:128"),
    ("bad_pages", "fail", A, f"{GPU} RAS records:130 exceed threshold:128"),
    ("bad_pages", "fail", A, f"{GPU} Saved bad pages 128 reaches threshold value 128"),
    ("memory_test_failed", "fail", A, f"{GPU} socket: 1, aid: 0, hbm: 1, fw_status: 0x2, hbm bist test failed"),
    ("deferred_error", "warn", A, f"{GPU} socket: 2, die: 0, 2 new deferred hardware errors detected in umc block"),
    ("correctable_error", "warn", A, f"{GPU} 10 correctable hardware errors detected in umc block"),
    ("machine_check_record", "warn", A, f"{GPU} [Hardware Error]: Accelerator Check Architecture events logged"),
    ("machine_check_record", "warn", A, f"{GPU} [Hardware Error]: aca entry[00].STATUS=0x9800000000010000"),
    ("probe_failed", "fail", A, f"{GPU} get invalid ip discovery binary signature"),
    ("probe_failed", "fail", None, "[drm:amdgpu_discovery_set_ip_blocks [amdgpu]] *ERROR* amdgpu_discovery_init failed"),
    ("probe_failed", "fail", A, f"{GPU} Fatal error during GPU init"),
    ("probe_failed", "fail", A, f"amdgpu: probe of {A} failed with error -12"),
    ("probe_failed", "fail", A, f"amdgpu {A}: probe with driver amdgpu failed with error -22"),
    ("probe_failed", "fail", None, "kfd kfd: amdgpu: device 1002:74a1 NOT added due to errors"),
    ("atomics_rejected", "fail", None, "kfd kfd: amdgpu: skipped device 1002:744c, PCI rejects atomics 494<509"),
    ("key_rejected", "fail", None, "modprobe: ERROR: could not insert 'amdgpu': Key was rejected by service"),
    ("key_rejected", "warn", None, "Loading of module with unavailable key is rejected"),
    ("key_rejected", "warn", None, "Lockdown: modprobe: unsigned module loading is restricted; see man kernel_lockdown.7"),
    ("gpu_lost", "fail", A, f"{GPU} device lost from bus!"),
    ("gpu_lost", "fail", A, f"amdgpu {A}: Unable to change power state from D3cold to D0, device inaccessible"),
    ("gpu_lost", "fail", A, f"{GPU} SMU: response:0xFFFFFFFF for index:18 param:0x00000005 message:GetMetricsTable?"),
    ("reset_failed", "fail", A, f"{GPU} GPU reset(2) failed"),
    ("reset_failed", "fail", A, f"{GPU} ASIC reset failed with error, -62 for drm dev, {A}"),
    ("reset_failed", "fail", A, f"{GPU} GPU Recovery Failed: -62"),
    ("ring_recovered", "warn", A, f"{GPU} ring gfx_0.0.0 timeout, but soft recovered"),
    ("ring_timeout", "fail", A, f"{GPU} {TIMEOUT}"),
    ("ring_timeout", "fail", None, f"[drm:amdgpu_job_timedout [amdgpu]] *ERROR* {TIMEOUT}"),
    ("mes_timeout", "fail", None, "[drm:mes_v11_0_submit_pkt [amdgpu]] *ERROR* MES failed to response msg=3"),
    ("mes_timeout", "fail", A, f"{GPU} MES failed to respond to msg=REMOVE_QUEUE"),
    ("mes_timeout", "fail", A, f"{GPU} MES(1) failed to respond to msg=MISC (WAIT_REG_MEM)"),
    ("mes_timeout", "fail", A, f"{GPU} MES might be in unrecoverable state, issue a GPU reset"),
    ("queue_hang", "fail", A, f"{GPU} XCC 3: Queue preemption failed for queue with doorbell_id: 80004000"),
    ("queue_hang", "fail", A, f"{GPU} qcm fence wait loop timeout expired"),
    ("queue_hang", "fail", None, "amdgpu: Failed to evict process queues"),
    ("gpu_reset", "fail", A, f"{GPU} GPU reset begin!. Source:  3"),
    ("smu_timeout", "fail", A, f"{GPU} SMU: I'm not done with your previous command: SMN_C2PMSG_66:0x00000006"),
    ("smu_timeout", "fail", A, f"{GPU} SMU is in hanged state, failed to send smu message!"),
    ("ring_test_failed", "fail", A, f"amdgpu {A}: [drm:amdgpu_ring_test_helper] *ERROR* ring sdma0 test failed (-110)"),
    ("driver_page_fault", "warn", A, f"{GPU} [gfxhub] page fault (src_id:0 ring:169 vmid:0 pasid:0)"),
    ("page_fault", "warn", A, FAULT),
    ("page_fault", "warn", A, f"{GPU} GPU fault detected: 146 0x0480c40c"),
    ("page_fault", "warn", A, f"{GPU} VM fault (0x0c, vmid 8, pasid 32769) at page 72, read from 'TC3' (0x5) (196)"),
    ("illegal_instruction", "warn", None, "[drm:gfx_v11_0_bad_op_irq] *ERROR* Illegal opcode in command stream"),
    ("overheated", "fail", A, f"{GPU} ERROR: GPU over temperature range(SW CTF) detected!"),
    ("throttled", "warn", A, f"{GPU} WARN: GPU thermal throttling temperature reached, expect performance decrease. HBM."),
    ("iommu_fault", "warn", A, f"amdgpu {A}: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0012 address=0x1000 flags=0x0020]"),
    ("pcie_error", "fail", A, f"pcieport {PORT}: AER: Uncorrectable (Fatal) error message received from {A}"),
    ("pcie_error", "fail", A, f"amdgpu {A}: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=Transaction Layer"),
    ("pcie_error", "fail", PORT, f"pcieport {PORT}: DPC: containment event, status:0x1f01: unmasked uncorrectable error"),
    ("pcie_error", "fail", None, "[drm] PCI error: detected callback, state(2)!!"),
    ("pcie_error", "warn", B, f"xhci_hcd {B}: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer"),
    ("pcie_corrected", "warn", A, f"amdgpu {A}: PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)"),
    ("pcie_corrected", "warn", A, f"pcieport {PORT}: AER: Multiple Corrected error received: {A}"),
    ("machine_check", "fail", None, "mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 4: b200000000070f0f"),
    ("machine_check", "fail", None, "{2}[Hardware Error]: event severity: fatal"),
    ("machine_check", "fail", None, "mce: Uncorrected hardware memory error in user-access at 3f2a1000"),
    ("machine_check", "fail", None, "EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 page:0x1 offset:0x0 grain:32)"),
    ("previous_boot_error", "warn", None, "BERT: Error records from previous boot:"),
    ("host_error_logged", "warn", None, "mce: [Hardware Error]: Machine check events logged"),
    ("host_error_logged", "warn", None, "EDAC MC1: 3 CE on mc#1csrow#0channel#2 (page:0x1 offset:0x0 grain:64)"),
    ("nic_failed", "fail", NIC, f"mlx5_core {NIC}: poll_health:819:(pid 0): device's health compromised - reached miss count"),
    ("nic_failed", "fail", NIC, f"mlx5_core {NIC}: poll_health:795:(pid 0): Fatal error 1 detected"),
    ("nic_failed", "fail", NIC, f"mlx5_core {NIC}: CREATE_CQ(0x400) timeout. Will cause a leak of a command resource"),
    ("nic_failed", "fail", NIC, f"bnxt_en {NIC}: QPLIB: FW STALL Detected. cmdq[0xe]=0x3 waited (102 > 100) msec active 1"),
    ("nic_overheated", "warn", NIC, f"mlx5_core {NIC}: temp_warn:170:(pid 0): High temperature on sensors with bit set 0 1"),
    ("nic_module_error", "warn", NIC, f"mlx5_core {NIC}: Port module event[error]: module 0, Cable error, Bus stuck"),
    ("kernel_crash", "fail", None, "BUG: kernel NULL pointer dereference, address: 0000000000000008"),
    ("kernel_crash", "fail", None, "Kernel panic - not syncing: Fatal exception"),
    ("kernel_crash", "fail", None, "kernel BUG at mm/slub.c:553!"),
    ("kernel_crash", "fail", None, "general protection fault, probably for non-canonical address 0xdead000000000108: 0000"),
    ("kernel_crash", "fail", None, "Oops: invalid opcode: 0000 [#1] SMP NOPTI"),
    ("probe_failed", "fail", A, f"{GPU} hw_init of IP block <psp> failed -22"),
    ("deferred_error", "warn", A, f"{GPU} {{3}}Poison is created"),
    ("pcie_slot_down", "warn", PORT, f"pcieport {PORT}: pciehp: Slot(21): Link Down"),
    ("host_error_logged", "warn", PORT, f"pcieport {PORT}: AER: aer_status: 0x00004000, aer_mask: 0x00000000"),
    ("drive_error", "warn", None, "Buffer I/O error on dev nvme0n1, logical block 0, async page read"),
    ("drive_error", "warn", None, "EXT4-fs error (device md0): ext4_find_entry:1683: inode #2: comm ls: reading directory"),
    ("lustre_error", "warn", None, "LNetError: 105-4: Error -100 starting up LNI o2ib"),
    ("lustre_error", "warn", None, "LustreError: 4242:0:(events.c:632:ptlrpc_init_portals()) network initialisation failed"),
    ("nic_queue_error", "warn", NIC, f"mlx5_core {NIC}: mlx5_eq_async_int:220:(pid 0): CQ error on CQN 0x41, syndrome 0x1"),
    ("smu_timeout", "fail", A, f"{GPU} SMC is not ready"),
    ("resume_failed", "fail", A, f"{GPU} resume of IP block <smu> failed -5"),
    ("gpu_reset", "warn", A, f"{GPU} GPU reset begin!. Source:  5"),
    ("smu_timeout", "fail", A, f"{GPU} message: TransferTableSmu2Dram (28) param: 0x00000007 is timeout (no response)"),
    ("smu_timeout", "fail", A, f"{GPU} Msg issuing pre-check failed and SMU may be not in the right state!"),
    ("oversubscribed", "warn", A, f"{GPU} No more SDMA queue to allocate (16 total queues)"),
    ("oversubscribed", "warn", None, "amdgpu: process pid 7 DQM create queue type 1 failed. ret -12"),
    ("cpu_lockup", "warn", None, "watchdog: BUG: soft lockup - CPU#12 stuck for 26s! [python3:4711]"),
    ("out_of_memory", "warn", None, "Out of memory: Killed process 4711 (python3) total-vm:1024kB"),
    ("boot_failed", "fail", A, f"{GPU} socket: 2, aid: 0, fw_status: 0xe6, xgmi link training failed"),
    ("xgmi_failed", "fail", A, f"{GPU} XGMI: Failed to get hive id"),
    ("module_failed", "fail", None, "amdkcl: Unknown symbol drm_gem_object_free (err -2)"),
    ("module_failed", "fail", None, "amdgpu: disagrees about version of symbol ttm_bo_put"),
    ("no_atomics", "warn", A, f"{GPU} PCIE atomic ops is not supported"),
    ("reset_failed", "fail", A, f"{GPU} Ring gfx_0.0.0 reset failed"),
    ("reset_failed", "fail", A, f"{GPU} Ring gfx_0.0.0 reset failure"),
    ("reset_failed", "fail", A, f"amdgpu {A}: [drm] device wedged, needs recovery"),
    ("ring_recovered", "warn", A, f"{GPU} Ring sdma0 reset succeeded"),
    ("gpu_reset", "fail", A, f"{GPU} GPU reset(3) succeeded!"),
    ("gpu_reset", "fail", None, "[drm] VRAM is lost due to GPU reset!"),
    ("reset_recovered", "warn", A, f"amdgpu {A}: [drm] device wedged, but no recovery needed"),
    ("queue_reset", "warn", A, f"{GPU} queue id 0x2 at pasid 32770 is reset"),
    ("queue_reset", "warn", A, f"{GPU} Queues reset on process python3 tid 7 thread python3 pid 7"),
    ("smu_timeout", "fail", A, f"{GPU} SMU: No response msg_reg: 1a resp_reg: 0"),
    ("smu_timeout", "fail", A, f"{GPU} SMU: bus error for message: GetMetricsTable(9) response:0xFFFFFFFE"),
    ("psp_failed", "fail", A, f"{GPU} PSP load sos failed!"),
    ("register_timeout", "fail", A, f"{GPU} timeout waiting for kiq fence"),
    ("register_timeout", "fail", A, f"{GPU} failed to write reg 28b4 wait reg 28c6"),
    ("register_timeout", "fail", A, f"{GPU} Timeout waiting for VM flush ACK!"),
    ("page_fault", "warn", A, f"{GPU} Sending SIGSEGV to process pid 4242"),
    ("illegal_instruction", "warn", None, "amdgpu: sq_intr: error, se 1, data 0x0, sh 0, priv 1, wave_id 0"),
    ("power_throttled", "warn", A, f"{GPU} WARN: GPU is throttled, expect performance decrease. PPT."),
    ("throttled", "warn", A, f"{GPU} WARN: GPU is throttled, expect performance decrease. PPT and HBM."),
    ("oversubscribed", "warn", A, f"{GPU} Runlist is getting oversubscribed due to too many queues. Expect reduced ROCm performance."),
    ("pinned_memory", "warn", None, "amdgpu: SVM mapping failed, exceeds resident system memory limit"),
    ("pinned_memory", "warn", None, "amdgpu: init_user_pages: Failed to get user pages: -1"),
    ("driver_warning", "warn", None, "WARNING: CPU: 3 PID: 7 at drivers/gpu/drm/amd/amdgpu/amdgpu_irq.c:631 amdgpu_irq_put+0x46/0x70 [amdgpu]"),
    ("nic_failed", "fail", NIC, f"ionic {NIC}: FW heartbeat stalled at 4711"),
    ("drive_failed", "fail", None, "nvme nvme3: Disabling device after reset failure: -19"),
    ("drive_failed", "fail", None, "nvme nvme3: Removing after probe failure status: -19"),
    ("drive_failed", "fail", None, "nvme nvme3: Device not ready; aborting reset, CSTS=0x1"),
    ("drive_failed", "fail", None, "critical medium error, dev nvme3n1, sector 4096 op 0x0:(READ) flags 0x0"),
    ("drive_error", "warn", None, "nvme nvme3: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0x10"),
    ("drive_error", "warn", None, "nvme nvme3: I/O tag 5 (1005) opcode 0x2 (Read) QID 2 timeout, reset controller"),
    ("drive_error", "warn", None, "blk_update_request: I/O error, dev sda, sector 64"),
    ("drive_error", "warn", None, "md/raid1:md0: Disk failure on nvme1n1p2, disabling device."),
    ("file_system_failed", "fail", None, "EXT4-fs (md0): Remounting filesystem read-only"),
    ("file_system_failed", "fail", None, "XFS (md1): Log I/O Error (0x2) detected at xlog_ioend_work (fs/xfs/xfs_log.c:1).  Shutting down filesystem."),
    ("mount_stalled", "fail", None, "nfs: server filer not responding, still trying"),
    ("mount_stalled", "warn", None, "nfs: server filer not responding, timed out"),
    ("task_blocked", "warn", None, "INFO: task python3:4242 blocked in I/O wait for more than 122 seconds."),
    ("cpu_lockup", "warn", None, "watchdog: CPU4: Watchdog detected hard LOCKUP on cpu 4"),
    ("cpu_lockup", "warn", None, "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:"),
]
HARMLESS = [
    # node-scraper and ROCm/cvs flag these. Healthy machines log the first four, and rdma.errors counts link drops.
    f"pcieport {PORT}: EDR: EDR event received",  # a real containment has its own line
    "sched: RT throttling activated",
    "ACPI BIOS Error (bug): Could not resolve symbol [_SB.X], AE_NOT_FOUND",
    f"pcieport {PORT}: ASPM: current common clock configuration is inconsistent, reconfiguring",
    f"bnxt_en {NIC} rdma0: NIC Link is Down",
    f"amdgpu {A}: ROM [??? 0x00000000 flags 0x20000000]: can't assign; bogus alignment",
    f"amdgpu {A}: [drm] Failed to setup vendor infoframe on connector HDMI-A-1: -22",
    f"amdgpu {A}: {{3}} socket: 1, die: 0, 0 poison consumption detected in total in gfx block",
    "traps: python3[4711] general protection fault ip:7f0000000000 sp:7ffc00000000 error:0 in libc.so.6",
    f"amdgpu {A}: Direct firmware load for amdgpu/vega20_ta.bin failed with error -2",
    f"{GPU} SMU driver if version not matched",
    f"{GPU} RAP: optional rap ta ucode is not available",
    f"{GPU} 0 uncorrectable hardware errors detected in total in umc block",
    f"{GPU} socket: 0, die: 1, 0 correctable hardware errors detected in total in umc block",
    f"{GPU} ring gfx_0.0.0 uses VM inv eng 0 on hub 0",
    f"pci {B}: BAR 5 [mem size 0x00080000]: failed to assign",
    f"amdgpu {A}: [drm] *ERROR* [CRTC:85:crtc-0] flip_done timed out",
    "[drm:dc_dmub_srv_wait_idle [amdgpu]] *ERROR* Error waiting for DMUB idle: status=3",
    f"amdgpu {A}: [drm] Cannot find any crtc or sizes",
    "blender[812]: amdgpu: The CS has been cancelled because the context is lost. This context is innocent. error",
    "Modules linked in: amdgpu(OE) amdttm(OE) failover",
    "nvme nvme0: I/O tag 5 (1005) QID 2 timeout, completion polled",
    "I/O error, dev sr0, sector 0 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 0",
    "EXT4-fs (loop3): Remounting filesystem read-only",
    "nfs: server filer OK",
    "critical target error, dev nvme0n1, sector 64 op 0x3:(DISCARD) flags 0x800",
    f"{GPU} psp gfx command LOAD_TA(0x1) failed and response status is (0x7)",
    f"[drm] Initialized amdgpu 3.57.0 20150101 for {A} on minor 1",
    "amdgpu: Freeing queue vital buffer 0x7f0000000000, queue evicted",
    "amdkcl: module verification failed: signature and/or required key missing - tainting kernel",
    "modprobe: ERROR: could not insert 'vboxdrv': Key was rejected by service",
    f"pcieport {PORT}: AER: enabled with IRQ 28",
    f"pcieport {PORT}: DPC: error containment capabilities: Int Msg #0, RPExt+ PoisonedTLP+",
    f"mlx5_core {NIC} ens1np0: Link down",
    f"mlx5_core {NIC}: Port module event: module 0, Cable plugged",
    f"ast {B}: probe with driver ast failed with error -22",
    "EDAC MC0: Giving out device to module amd64_edac controller F19h_M10h",
    "python3[4711]: segfault at 0 ip 00007f0000000000 sp 00007ffc00000000 error 4 in libtorch.so",
    "Memory cgroup out of memory: Killed process 4711 (python3)",
    "sudo: ada : COMMAND=/usr/bin/grep GPU reset begin /var/log/kern.log",
]
# fmt: on

NOON = datetime.fromisoformat("2026-01-05T12:00:00+00:00").timestamp()
PREFIXES = [
    ("", None, None),
    ("[  123.456000] ", 123.456, None),
    ("<3>[  123.456000] ", 123.456, None),
    ("3,812,123456000,-;", 123.456, None),
    ("3,812,123456000,-,caller=T12;", 123.456, None),
    ("[Mon Jan  5 13:00:00 2026] ", None, NOON),
    ("Jan  5 13:00:00 node01 kernel: [  123.456000] ", 123.456, NOON),
    ("Jan 05 13:00:00.500000 node01 kernel: ", None, NOON + 0.5),
    ("Dec 31 13:00:00 node01 kernel: ", None, NOON - 5 * 86400),
    ("2026-01-05T07:00:00-0500 node01 kernel: ", None, NOON),
    ("2026-01-05T17:30:00,000000+05:30 ", None, NOON),
    ("2026-01-05T12:00:00.000Z node01 kernel: ", None, NOON),
    (f"{NOON:.6f} node01 kernel: ", None, NOON),
    ("2026-13-45T12:00:00Z node01 kernel: ", None, None),
]


def dmesg(*lines):
    """A log with dmesg's timestamps. Each argument is a line, or ``(seconds, line)``."""
    timed = [line if isinstance(line, tuple) else (100 + number, line) for number, line in enumerate(lines)]
    return "".join(f"[{seconds:12.6f}] {line}\n" for seconds, line in timed)


def brief(events):
    return [(event["kind"], event["severity"], event["bdf"]) for event in events]


@pytest.mark.parametrize(("kind", "severity", "bdf", "line"), TROUBLE)
def test_each_wording_gives_its_event_under_every_prefix(kind, severity, bdf, line):
    for prefix, _uptime, _timestamp in PREFIXES:
        assert brief(parse_kernel_log(prefix + line)) == [(kind, severity, bdf)]


def test_the_table_above_has_every_wording():
    literals = {literal for message in MESSAGES for literal, _pattern in message[4]}
    assert [literal for literal in literals if not any(literal in row[3] for row in TROUBLE)] == []


def test_the_docs_list_every_kind():
    page = (CHECKOUT / "docs" / "filters.md").read_text(encoding="utf-8")
    assert [message[0] for message in MESSAGES if f"`{message[0]}`" not in page] == []


@pytest.mark.parametrize("line", HARMLESS)
def test_harmless_lines_give_nothing(line):
    assert parse_kernel_log(dmesg(line)) == []


@pytest.mark.parametrize(("prefix", "uptime", "timestamp"), PREFIXES)
def test_each_prefix_gives_its_uptime_and_timestamp(prefix, uptime, timestamp):
    (event,) = scan(prefix + FAULT, now=NOON + 60, utc_offset_s=3600)
    assert (event["uptime_s"], event["timestamp"]) == (uptime, timestamp)


def test_a_missing_year_is_not_guessed():
    assert scan(f"Jan  5 13:00:00 node01 kernel: {FAULT}")[0]["timestamp"] is None


def test_repeats_are_counted_and_carry_the_last_time():
    (event,) = scan(dmesg((5, FAULT), (9, f"message repeated 3 times: [ {FAULT}]")))
    assert (event["count"], event["uptime_s"], event["line"]) == (4, 9, f"[ 5.000000] {FAULT}")


def interrupt(gpu, number=""):
    return f"{gpu} {number}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"


def counts(gpu, number=""):
    return f"{gpu} {number}socket: 6, die: 2, 20 new uncorrectable hardware errors detected in umc block"


HIVE_RESETS = [f"{GPU} GPU reset begin!", "[drm] VRAM is lost due to GPU reset!"]
HIVE_RESETS += [f"{gpu} GPU reset(1) succeeded!" for gpu in (GPU, OTHER)]


@pytest.mark.parametrize(
    ("lines", "blamed"),
    [
        ([interrupt(GPU, "{1}"), counts(OTHER, "{1}"), *HIVE_RESETS], [(B, "replace")]),
        ([interrupt(GPU), f"{GPU} {TIMEOUT}", counts(OTHER), *HIVE_RESETS], [(B, "replace")]),  # an older driver
        ([counts(OTHER), interrupt(GPU)], [(B, "replace")]),
        ([interrupt(GPU, "{1}"), interrupt(OTHER, "{1}"), *HIVE_RESETS], [(None, "reboot")]),
        ([interrupt(GPU, "{1}"), interrupt(GPU, "{2}"), counts(OTHER, "{2}")], [(None, "reboot"), (B, "replace")]),
        ([interrupt(GPU), (5000, counts(OTHER))], [(B, "replace"), (None, "reboot")]),
        ([counts(OTHER), (5000, f"{GPU} GPU reset begin!")], [(B, "replace"), (A, "reboot")]),
        ([counts(OTHER), f"{GPU} GPU reset begin!", f"{GPU} GPU reset(1) failed"], [(B, "replace"), (A, "by_hand")]),
        ([f"{GPU} {TIMEOUT}", *HIVE_RESETS], [(A, "reboot"), (A, "reboot")]),
        (HIVE_RESETS, [(None, "reboot")]),
        ([counts(OTHER), f"{GPU} Couldn't get PPT limit"], [(B, "replace")]),
    ],
)
def test_a_hive_wide_error_blames_the_gpu_that_counts_errors_or_no_gpu(lines, blamed):
    assert [(event["bdf"], event["action"]) for event in scan(dmesg(*lines))] == blamed


def test_the_reset_of_a_hive_as_the_driver_loads_is_no_fault_and_hides_no_later_one():
    load = [f"{gpu} Pending hive reset." for gpu in (GPU, OTHER)]
    for gpu in (GPU, OTHER):
        load += [f"{gpu} {words}" for words in ("MODE1 reset", "GPU reset succeeded, trying to resume")]
        load.append(f"{gpu} VRAM is lost due to GPU reset!")
    assert scan(dmesg(*load)) == []
    assert brief(scan(dmesg(*load, *HIVE_RESETS))) == [("gpu_reset", "fail", None)]


@pytest.mark.parametrize("width", [60, 72, 80, 100])
@pytest.mark.parametrize("wrap", WRAPS)
def test_a_wrapped_log_gives_the_same_events(wrap, width):
    for _kind, _severity, _bdf, line in TROUBLE:
        text = "".join(f"Jan  5 13:00:00 node01 kernel: {each}\n" for each in (*HARMLESS[5:9], line))
        assert brief(parse_kernel_log(WRAPS[wrap](text, width))) == brief(parse_kernel_log(text)), line


def test_a_log_gives_the_same_events_in_blocks_of_any_size():
    lines, scanner = EVERYTHING.splitlines(), Scanner()
    for start in range(0, len(lines), 40):
        scanner.feed("\n".join(lines[start : start + 40]))
    assert scanner.events() == scan(EVERYTHING)


@pytest.mark.parametrize(
    ("lines", "failures"),
    [
        ([FAULT, f"{GPU} {TIMEOUT}", "amdgpu: Failed to evict process queues", f"{GPU} GPU reset begin!"], []),
        ([FAULT, f"{OTHER} {TIMEOUT}"], ["ring_timeout"]),
        ([FAULT, (5000, f"{GPU} {TIMEOUT}")], ["ring_timeout"]),
        ([FAULT, (3, f"{GPU} {TIMEOUT}")], ["ring_timeout"]),  # the next boot
        ([f"{GPU} {TIMEOUT}", FAULT, f"{GPU} GPU reset begin!"], ["ring_timeout", "gpu_reset"]),
        ([FAULT, f"{GPU} GPU reset begin!", f"{GPU} GPU reset(1) failed"], ["reset_failed"]),
        ([FAULT.replace("vmid:3 pasid:32770", "vmid:0 pasid:0"), f"{GPU} {TIMEOUT}"], ["ring_timeout"]),
    ],
)
def test_only_a_hang_that_follows_a_programs_fault_on_that_gpu_is_excused(lines, failures):
    assert [event["kind"] for event in scan(dmesg(*lines)) if event["severity"] == "fail"] == failures


def test_a_failed_ip_discovery_is_one_event_that_suggests_a_late_load_and_ends_when_the_gpu_loads():
    failed = [row[3] for row in TROUBLE if row[0] == "probe_failed"][:4]
    (event,) = scan(dmesg(*failed, f"[drm] Initialized amdgpu 3.61.0 for {B} on minor 2"))
    assert event["bdf"] == A
    assert "modprobe.blacklist=amdgpu" in event["fix"]
    assert scan(dmesg(*failed, f"[drm] Initialized amdgpu 3.61.0 for {A} on minor 1")) == []


UNRECOGNISED = f"{GPU} Failed to send the power profile to the firmware"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (dmesg(UNRECOGNISED), True),
        (dmesg("[drm:amdgpu_gem_va_ioctl [amdgpu]] *ERROR* Couldn't update BO_VA (-12)"), True),
        (f"3,812,123456000,-;{GPU} the flux is low", True),  # an error by its level
        (f"6,812,123456000,-;{UNRECOGNISED}", False),
        (dmesg(UNRECOGNISED, f"{GPU} {TIMEOUT}"), False),  # a part of that report
        (dmesg(FAULT, f"{GPU}   MAPPING_ERROR: 0x1"), False),
        (dmesg(*(f"{GPU} [Hardware Error]: aca entry[00].{name}=0x1" for name in ("STATUS", "ADDR"))), False),
        (dmesg(UNRECOGNISED, f"{OTHER} {TIMEOUT}"), True),
        (dmesg((5, f"{GPU} {TIMEOUT}"), (9000, UNRECOGNISED)), True),
        (dmesg(f"{GPU} PCIE atomic ops is not supported", UNRECOGNISED), True),
    ],
)
def test_an_unrecognised_driver_error_is_unknown(text, shown):
    assert ("unknown" in [event["severity"] for event in scan(text)]) == shown


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([f"{GPU} {TIMEOUT}", f"{GPU} Ring comp_1.0.0 reset succeeded"], [("ring_recovered", "warn", A)]),
        ([f"{GPU} {TIMEOUT}"] * 2 + [f"{GPU} Ring a reset succeeded"], [("ring_timeout", "fail", A), ("ring_recovered", "warn", A)]),
        (["nfs: server a not responding, still trying", "nfs: server a OK"], [("mount_stalled", "warn", None)]),
        (["nfs: server a not responding, still trying", "nfs: server b OK"], [("mount_stalled", "fail", None)]),
        (["amdgpu: Unknown symbol x (err -2)", f"[drm] Initialized amdgpu 3.61.0 for {A} on minor 1"], []),
        (["nvme nvme3: Disabling device after reset failure: -19", FAULT, f"{GPU} {TIMEOUT}"], [("drive_failed", "fail", None), ("page_fault", "warn", A), ("ring_timeout", "warn", A)]),
    ],
)  # fmt: skip
def test_later_lines_change_what_earlier_ones_mean(lines, expected):
    assert brief(scan(dmesg(*lines))) == expected


@pytest.mark.parametrize(
    ("clue", "words"),
    [
        (f"amdgpu {A}: Direct firmware load for amdgpu/gc_9_5_0_mec.bin failed with error -2", "firmware file"),
        (f"pci {A}: BAR 0: no space for [mem size 0x4000000000 64bit pref]", "address space"),
        (f"pci {B}: BAR 0: no space for [mem size 0x4000000000 64bit pref]", "could not start the GPU."),
    ],
)
def test_a_failed_start_takes_its_cause_from_that_gpus_lines(clue, words):
    (event,) = scan(dmesg(clue, f"{GPU} Fatal error during GPU init"))
    assert words in event["summary"]


EVERYTHING = dmesg(*HARMLESS, *(row[3] for row in TROUBLE))


@given(noisy(EVERYTHING))
def test_noise_changes_nothing(data):
    assert parse_kernel_log(data) == parse_kernel_log(EVERYTHING)


@given(st.lists(st.sampled_from([row[3] for row in TROUBLE]) | st.text()), st.integers(0, 200))
def test_scan_takes_any_text_even_cut_off(lines, width):
    severities = [event["severity"] for event in scan("\n".join(line[:width] for line in lines))]
    assert severities == sorted(severities, key=["fail", "warn", "unknown"].index)


@pytest.mark.parametrize("text", ["", "dmesg: read kernel buffer failed: Operation not permitted"])
def test_text_that_is_no_kernel_log_is_an_error_for_the_filter_and_empty_for_scan(text):
    assert scan(text) == []
    with pytest.raises(InputError, match="not a kernel log"):
        parse_kernel_log(text)


@pytest.mark.parametrize("options", [{"now": "today"}, {"now": 1e30}, {"utc_offset_s": "+01:00"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        parse_kernel_log(FAULT, **options)


def test_gpus_that_were_reset_one_by_one_are_each_named():
    lines = [f"{gpu} {words}" for gpu in (GPU, OTHER) for words in ("GPU reset begin!", "GPU reset(1) succeeded!")]
    assert [event["bdf"] for event in scan(dmesg(*lines))] == [A, B]
