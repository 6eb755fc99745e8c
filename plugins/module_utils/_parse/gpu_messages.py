"""What amdgpu and KFD say when something is wrong, and what each message means."""

from __future__ import annotations

from .._base.findings import REPLACE, Fix, by_hand, reboot
from .message import AMD, COOL, RESEAT, WATCH, Message

_HANG = reboot(
    "Reboot the node when it is idle. If it happens again, update the driver and firmware, or report the GPU."
)
_SIGN = by_hand(
    "node",
    "Enrol the key that DKMS signs with (mokutil --import), use the distribution's driver, or turn Secure Boot off.",
)
DEBUG_PROGRAM = by_hand(
    "job", "Debug the program; the hardware is not at fault. Run it with AMD_SERIALIZE_KERNEL=3 to find the call."
)

# A GPU that stopped answering. A program's bad pointer can bring these on.
HANGS = frozenset({"ring_timeout", "mes_timeout", "queue_hang", "gpu_reset"})

_ON_GPU = r"amdgpu|\[drm|kfd"

# Why a GPU did not start, if a nearby line says so. Healthy boots have such lines too, so alone they mean nothing.
NO_ADDRESS_SPACE = (
    "The driver could not start the GPU: the kernel found no address space for its BARs.",
    by_hand("node", "Boot with pci=realloc=off. In the BIOS, turn Above 4G decoding on, and SR-IOV off if unused."),
)
NO_FIRMWARE = (
    "The driver could not start the GPU: a firmware file is missing.",
    by_hand("node", "Install a newer linux-firmware or amdgpu-dkms-firmware, rebuild the initramfs, and reboot."),
)
# The driver's lines that look like errors, but that healthy machines log or that concern only a screen.
HARMLESS = (
    r"Direct firmware load|optional|SMU driver if version|Overdrive|runtime pm|[Ss]ecure ?[Dd]isplay|SECUREDISPLAY"
    r"|\b0 (?:new )?(?:\w+ hardware errors|poison)|no (?:un)?correctable|no user action"
    r"|Cannot find any crtc|queue evicted"
    r"|verification failed: signature|no suspend buffer|SW scheduler|BACO|PP_TABLE|MALL|\bRAP\b|HDCP|\bDTM\b"
    r"|psp gfx command (?:LOAD_TA|INVOKE_CMD)|infoframe|bogus alignment"
    r"|ROM (?:header|BAR)|BAR \d|VFCT|ATRM|Not enough PCI address space|ras.* is not (?:available|supported)"
    r"|\[drm:(?:dc|dm|dp|dce|dcn|link|amdgpu_dm)\w*|REG_WAIT|EDID|flip_done|commit wait|LTTPR|DMC?UB|DPCD|CRTC|\bAUX\b"
)

FATAL_INTERRUPT = Message(
    "uncorrectable_error",
    "fail",
    "A GPU raised an uncorrectable hardware error, and the log does not show which: any GPU may print this line.",
    reboot("Reboot the node, and send its support bundle, made with --become, to the provider or vendor."),
    (("ERREVENT_ATHUB_INTERRUPT", "(?i)uncorrectable hardware error"),),
    AMD + "amdgpu/amdgpu_ras.c",
)

GPU_MESSAGES = (
    FATAL_INTERRUPT,
    Message(
        "uncorrectable_error",
        "fail",
        "The GPU raised an uncorrectable hardware error.",
        REPLACE,
        (
            ("uncorrectable hardware error", r"\b[1-9]\d* (?:new )?uncorrectable hardware errors"),
            ("Uncorrectable error detected in UMC", None),
            ("RAS poison consumption", _ON_GPU),
            ("poison consumption detected", r"\b[1-9]\d* (?:new )?poison"),
            ("poison is consumed by ", None),
        ),
        AMD + "amdgpu/amdgpu_ras.c",
    ),
    Message(
        "bad_pages",
        "warn",
        "The GPU is close to its limit of retired memory pages.",
        Fix("node", "replace", "Plan to replace the GPU."),
        (("exceeds 90% of threshold", "RAS records"),),
        AMD + "amdgpu/amdgpu_ras_eeprom.c",
    ),
    Message(
        "bad_pages",
        "fail",
        "The GPU has passed its limit of retired memory pages.",
        Fix("node", "replace", "Replace the GPU."),
        (("reaches threshold value", "Saved bad pages"), ("exceed threshold", "RAS records")),
        AMD + "amdgpu/amdgpu_ras_eeprom.c",
    ),
    Message(
        "memory_test_failed",
        "fail",
        "The GPU's memory failed its test at start-up.",
        REPLACE,
        (("fw_status", "hbm (?:bist|memory) test failed|memory training failed"),),
        AMD + "amdgpu/amdgpu_ras.c",
    ),
    Message(
        "boot_failed",
        "fail",
        "The GPU's firmware failed to boot.",
        Fix("node", "replace", "Power the node off and on. If that does not help, have the vendor replace this GPU."),
        (("fw_status", r"firmware load failed|link training failed|data abort|Boot Controller"),),
        AMD + "amdgpu/amdgpu_ras.c",
    ),
    Message(
        "xgmi_failed",
        "fail",
        "The GPU could not join its XGMI hive.",
        by_hand("node", "Power the node off and on. If that does not help, have its XGMI links checked."),
        (("XGMI: ", r"XGMI: (?:Failed to (?:get|add|initialize)|[GS]et topology.* failure)"),),
        AMD + "amdgpu/amdgpu_xgmi.c",
    ),
    Message(
        "deferred_error",
        "warn",
        "The GPU found damaged memory that nothing has read yet.",
        WATCH,
        (("deferred hardware errors", r"\b[1-9]\d* (?:new )?deferred"), ("oison is created", _ON_GPU)),
        AMD + "amdgpu/amdgpu_ras.c",
    ),
    Message(
        "correctable_error",
        "warn",
        "The GPU corrected a hardware error.",
        WATCH,
        ((" correctable hardware errors", r"\b[1-9]\d* (?:new )?correctable"),),
        AMD + "amdgpu/amdgpu_ras.c",
    ),
    Message(
        "machine_check_record",
        "warn",
        "The GPU logged machine-check records, as it also does when a neighbour fails.",
        by_hand("node", "Look first at any GPU that raised an uncorrectable error. If there is none, watch the count."),
        (("Accelerator Check Architecture events logged", None), (".STATUS=0x", r"(?:aca|mca) entry")),
        AMD + "amdgpu/amdgpu_aca.c",
    ),
    Message(
        "probe_failed",
        "fail",
        "The driver could not start the GPU: IP discovery failed.",
        by_hand(
            "node",
            "Load the driver late: set amdgpu_driver_late_load=true, or boot with modprobe.blacklist=amdgpu and run "
            "`modprobe amdgpu` once the system is up.",
        ),
        (("invalid ip discovery", None), ("amdgpu_discovery_init failed", None)),
        AMD + "amdgpu/amdgpu_discovery.c",
    ),
    Message(
        "probe_failed",
        "fail",
        "The driver could not start the GPU.",
        by_hand(
            "node",
            "Read the lines before this one for the cause, such as missing firmware or no room for the GPU's address "
            "range. Then power the node off and on.",
        ),
        (
            ("Fatal error during GPU init", _ON_GPU),
            ("failed with error", r"amdgpu: probe of \S+ failed|probe with driver amdgpu failed"),
            ("NOT added due to errors", None),
            ("_init of IP block", r"(?:early|sw|hw|late)_init of IP block <\S+ failed"),
        ),
        AMD + "amdgpu/amdgpu_kms.c",
    ),
    Message(
        "module_failed",
        "fail",
        "The amdgpu module did not load: symbols that it needs are missing, or of another kernel.",
        by_hand(
            "node", "Install linux-modules-extra for the running kernel, or rebuild the module with `dkms autoinstall`."
        ),
        (
            ("Unknown symbol", r"\bamd(?:gpu|kcl|ttm|xcp|drm\w*|[_-]sched): "),
            ("disagrees about version of symbol", r"\bamd\w+: "),
        ),
        "kernel/module/main.c",
    ),
    Message(
        "no_atomics",
        "warn",
        "The GPU has no PCIe atomics, which RCCL and some kernels need.",
        by_hand("node", "If jobs fail, use a slot that is wired to the CPU, or enable atomics in the hypervisor."),
        (("PCIE atomic ops is not supported", None),),
        AMD + "amdgpu/amdgpu_device.c",
    ),
    Message(
        "atomics_rejected",
        "fail",
        "The driver left a GPU out of ROCm, because its slot has no PCIe atomics.",
        by_hand("node", "Move the card to a slot that is wired to the CPU, not to the chipset."),
        (("PCI rejects atomics", None),),
        AMD + "amdkfd/kfd_device.c",
    ),
    Message(
        "key_rejected",
        "fail",
        "Secure Boot rejected the key that the amdgpu module is signed with.",
        _SIGN,
        (("Key was rejected by service", r"\bamd(?:gpu|kcl|ttm|xcp|drm|[_-]sched)"),),
        "kmod: modprobe's text for EKEYREJECTED",
    ),
    Message(
        "key_rejected",
        "warn",
        "The kernel refused a module for its signature, and does not say which.",
        _SIGN,
        (
            (" is rejected", r"Loading of (?:unsigned module|module with \w+ \w+) is rejected"),
            ("unsigned module loading is restricted", None),
        ),
        "kernel/module/signing.c",
    ),
    Message(
        "gpu_lost",
        "fail",
        "The GPU no longer answers on the PCI bus.",
        RESEAT,
        (("device lost from bus", None), ("device inaccessible", _ON_GPU), ("SMU: response:0xFFFFFFFF", None)),
        AMD + "amdgpu/amdgpu_device.c",
    ),
    Message(
        "reset_failed",
        "fail",
        "A reset of the GPU failed.",
        by_hand("node", "Power the node off and on. Report the GPU if it recurs."),
        (
            ("GPU reset", r"GPU reset\(\d+\) failed|GPU reset end with ret = -"),
            ("ASIC reset failed", None),
            ("GPU Recovery Failed", None),
            (" reset failed", r"[Rr]ing \S+ reset failed|GPU (?:mode1|link) reset failed|Mode2 reset failed"),
            (" reset failure", r"[Rr]ing \S+ reset failure"),
            ("wedged, needs recovery", r"amdgpu"),
        ),
        AMD + "amdgpu/amdgpu_device.c",
    ),
    Message(
        "ring_recovered",
        "warn",
        "A program's work hung or ran too long. The driver cancelled it, and recovered.",
        DEBUG_PROGRAM,
        (
            ("but soft recovered", None),
            (" reset succe", r"[Rr]ing \S+ reset succe"),
        ),
        AMD + "amdgpu/amdgpu_job.c",
    ),
    Message(
        "ring_timeout",
        "fail",
        "Work on one of the GPU's rings timed out.",
        _HANG,
        ((" timeout, ", r"\bring \S+ timeout, (?:last )?signaled"),),
        AMD + "amdgpu/amdgpu_job.c",
    ),
    Message(
        "mes_timeout",
        "fail",
        "The GPU's scheduler (MES) did not answer the driver.",
        _HANG,
        (("failed to respon", r"MES(?:\(\d+\))? failed to respon"), ("MES might be in unrecoverable state", None)),
        AMD + "amdgpu/mes_v11_0.c",
    ),
    Message(
        "queue_hang",
        "fail",
        "The driver could not stop a compute queue.",
        _HANG,
        (
            ("preemption", r"[Qq]ueue (?:pipe \d+ queue \d+ )?preemption (?:failed|time out)|unsuccessful queues"),
            ("qcm fence wait loop timeout expired", None),
            ("Failed to evict process queues", None),
        ),
        AMD + "amdkfd/kfd_device_queue_manager.c",
    ),
    Message(
        "gpu_reset",
        "warn",
        "Someone reset the GPU on purpose.",
        by_hand("setup", "If that was not intended, look for a script that runs `amd-smi reset`."),
        (("GPU reset begin", r"Source: 5\b"),),  # AMDGPU_RESET_SRC_USER
        AMD + "amdgpu/amdgpu_device.c",
    ),
    Message(
        "gpu_reset",
        "fail",
        "The driver reset the GPU.",
        _HANG,
        (
            ("GPU reset begin", None),
            ("GPU reset(", r"GPU reset\(\d+\) succeeded"),
            ("VRAM is lost due to GPU reset", None),
        ),
        AMD + "amdgpu/amdgpu_device.c",
    ),
    Message(
        "reset_recovered",
        "warn",
        "The GPU hung, and the driver recovered it.",
        by_hand("node", "Read the lines before this one for what hung."),
        (("device wedged, but", r"amdgpu"),),
        "drivers/gpu/drm/drm_drv.c",
    ),
    Message(
        "queue_reset",
        "warn",
        "A program's compute queue hung. The driver reset that queue alone.",
        DEBUG_PROGRAM,
        (
            (" is reset", r"queue id \S+ at pasid"),
            ("Queues reset on process", None),
        ),
        AMD + "amdkfd/kfd_device_queue_manager.c",
    ),
    Message(
        "smu_timeout",
        "fail",
        "The GPU's power controller (SMU) stopped answering.",
        _HANG,
        (
            ("not done with your previous command", None),
            ("SMU is in hanged state", None),
            ("SMU: No response", None),
            ("SMU: bus error", None),
            ("is timeout (no response)", _ON_GPU),
            ("SMC is not ready", None),
            ("SMU may be not in the right state", None),
        ),
        AMD + "pm/swsmu/smu_cmn.c",
    ),
    Message(
        "resume_failed",
        "fail",
        "The GPU did not come back from sleep or from a reset.",
        by_hand("node", "Reboot. If it had been idle, keep it awake: add amdgpu.runpm=0 to the kernel's command line."),
        (("resume of IP block", r"block <\S+ failed"),),
        AMD + "amdgpu/amdgpu_ip.c",
    ),
    Message(
        "psp_failed",
        "fail",
        "The GPU's security processor (PSP) could not load its firmware.",
        by_hand(
            "node",
            "Power the node off and on. If that fails, reinstall the driver's firmware package. On cards with an "
            "Infinity Fabric bridge, then try without the bridge.",
        ),
        (("PSP ", r"PSP (?:load \S+(?: drv)? failed|firmware loading failed|resume failed|create ring failed)"),),
        AMD + "amdgpu/amdgpu_psp.c",
    ),
    Message(
        "register_timeout",
        "fail",
        "The GPU did not answer a request from the driver.",
        _HANG,
        (
            ("timeout waiting for kiq fence", None),
            ("failed to write reg", r"write reg \w+ wait reg"),
            ("Timeout waiting for VM flush", None),
        ),
        AMD + "amdgpu/amdgpu_gmc.c",
    ),
    Message(
        "ring_test_failed",
        "fail",
        "One of the GPU's rings failed the driver's self-test.",
        _HANG,
        (("test failed", r"(?:amdgpu|\[drm).*(?:ring \S+ (?:ib )?test failed|IB test failed on)"),),
        AMD + "amdgpu/amdgpu_ring.c",
    ),
    Message(
        "driver_page_fault",
        "warn",
        "The GPU had a page fault on one of the driver's own addresses.",
        by_hand("node", "Look for a hang just before it. If there is none, update the driver and firmware."),
        (("vmid:0 pasid:0", "page fault"),),
        AMD + "amdgpu/gmc_v9_0.c",
    ),
    Message(
        "page_fault",
        "warn",
        "A program used a GPU address that it does not own.",
        DEBUG_PROGRAM,
        (
            ("page fault (src_id", None),
            ("GPU fault detected", None),
            ("VM fault (0x", None),
            ("Sending SIGSEGV to process", None),
        ),
        AMD + "amdgpu/gmc_v9_0.c",
    ),
    Message(
        "illegal_instruction",
        "warn",
        "A program sent the GPU an illegal instruction.",
        DEBUG_PROGRAM,
        (
            ("command stream", "Illegal (?:opcode|instruction|register access) in"),
            ("sq_intr: error", None),
        ),
        AMD + "amdgpu/gfx_v9_0.c",
    ),
    Message(
        "overheated",
        "fail",
        "The GPU passed its critical temperature.",
        COOL,
        (("CTF) detected", None),),
        AMD + "pm/swsmu/amdgpu_smu.c",
    ),
    Message(
        "power_throttled",
        "warn",
        "The GPU slowed down at its power limit.",
        by_hand("node", "That is usual at full load. If this GPU alone is slow, see gpu.power."),
        (("expect performance decrease. PPT.", None),),
        AMD + "pm/swsmu/smu13/smu_v13_0_6_ppt.c",
    ),
    Message(
        "throttled",
        "warn",
        "The GPU slowed down because of heat.",
        COOL,
        (
            ("GPU thermal throttling temperature reached", None),
            ("GPU is throttled", None),
        ),
        AMD + "pm/swsmu/smu13/smu_v13_0_6_ppt.c",
    ),
    Message(
        "oversubscribed",
        "warn",
        "More queues or processes are on the GPU than it can schedule, so all run slowly.",
        by_hand("job", "Run fewer processes on each GPU, or lower GPU_MAX_HW_QUEUES."),
        (
            ("Runlist is getting oversubscribed", None),
            ("No more SDMA queue to allocate", None),
            ("DQM create queue type", r"failed\. ret -12"),
        ),
        AMD + "amdkfd/kfd_packet_manager.c",
    ),
    Message(
        "pinned_memory",
        "warn",
        "A program asked the GPU to map more host memory than the driver allows.",
        by_hand("job", "Pin less host memory, or run fewer processes."),
        (
            ("SVM mapping failed, exceeds resident", None),
            ("Failed to get user pages", None),
        ),
        AMD + "amdgpu/amdgpu_amdkfd_gpuvm.c",
    ),
    Message(
        "driver_warning",
        "warn",
        "The driver warned of an unexpected state.",
        by_hand("node", "If jobs misbehave, update the driver, and report the call trace to AMD."),
        (("WARNING: ", r"WARNING: .*/amd(?:gpu|kfd)/(?!\.\./display)"),),
        "kernel/panic.c",
    ),
    Message(
        "iommu_fault",
        "warn",
        "The IOMMU blocked a transfer by the GPU.",
        by_hand("node", "Boot with iommu=pt: add it to host_tuning_kernel_parameters."),
        (("IO_PAGE_FAULT", "amdgpu"),),
        "drivers/iommu/amd/iommu.c",
    ),
)
