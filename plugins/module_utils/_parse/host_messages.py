"""What the kernel says of a fault in the bus, the processors, the adapters, the drives or itself."""

from __future__ import annotations

from .._base.findings import REPLACE, by_hand, reboot
from .message import COOL, RESEAT, WATCH, Message

_DRIVE = by_hand("node", "Check the drive with `nvme smart-log` or smartctl, and replace it if it has failed.")
_SERVER = by_hand("link", "Check the file server, and the network to it.")

HOST_MESSAGES = (
    Message(
        "pcie_error",
        "fail",
        "A PCIe link had an error that it could not correct.",
        RESEAT,
        (
            ("(Fatal)", r"Uncorrect\w+ \(Fatal\)"),
            ("(Non-Fatal)", r"(?:amdgpu|mlx5_core|ionic|bnxt_en|pcieport) \S+ (?:AER: )?PCIe Bus Error"),
            ("containment event", "DPC"),
            ("PCI error: detected callback", None),
        ),
        "drivers/pci/pcie/aer.c",
    ),
    Message(
        "pcie_error",
        "warn",
        "A request to a PCIe device failed, and its link stayed up.",
        WATCH,
        (("(Non-Fatal)", r"Uncorrect\w+ \(Non-Fatal\)"),),
        "drivers/pci/pcie/aer.c",
    ),
    Message(
        "pcie_slot_down",
        "warn",
        "A PCIe slot lost its link or its card.",
        by_hand("node", "Unless someone pulled a drive, see if a GPU, an adapter or a drive is missing."),
        (("Slot(", r"pciehp: Slot\(\S+ (?:Link Down|Card not present)"),),
        "drivers/pci/hotplug/pciehp_ctrl.c",
    ),
    Message(
        "pcie_corrected",
        "warn",
        "A PCIe link corrected an error.",
        by_hand("node", "Reseat the card if the count keeps growing."),
        (("severity=Correct", None), ("AER: ", r"Correct\w+ error (?:message )?received")),
        "drivers/pci/pcie/aer.c",
    ),
    Message(
        "machine_check",
        "fail",
        "The host's processor, memory or bus had an uncorrected error.",
        REPLACE,
        (
            (
                "[Hardware Error]",
                r"Machine Check Exception|Uncorrected, software|System Fatal error"
                r"|\{\d+\}\[Hardware Error\]: event severity: (?:fatal|recoverable)",
            ),
            ("Uncorrected hardware memory error", None),
            ("EDAC ", r"EDAC \S+ [1-9]\d* UE "),
        ),
        "arch/x86/kernel/cpu/mce/core.c",
    ),
    Message(
        "previous_boot_error",
        "warn",
        "The firmware recorded a hardware error before this boot.",
        WATCH,
        (("Error records from previous boot", None),),
        "drivers/acpi/apei/bert.c",
    ),
    Message(
        "host_error_logged",
        "warn",
        "The host logged a hardware error, and ran on.",
        WATCH,
        (
            (
                "[Hardware Error]",
                "Machine check events logged|(?:Corrected|Deferred) error, no|event severity: corrected",
            ),
            ("EDAC ", r"EDAC \S+ [1-9]\d* CE "),
            ("AER: aer_status: ", None),  # the firmware's report of a PCIe error; its severity has a line of its own
        ),
        "arch/x86/kernel/cpu/mce/core.c",
    ),
    Message(
        "nic_failed",
        "fail",
        "A network adapter's firmware stopped working.",
        by_hand("node", "Power the node off and on. If it recurs, update the adapter's firmware or replace it."),
        (
            ("health compromised", None),
            ("Fatal error ", r"mlx5_core .*Fatal error \d+ detected"),
            ("Will cause a leak of a command resource", None),
            ("FW STALL Detected", None),
            ("FW heartbeat stalled", None),
        ),
        "drivers/net/ethernet/mellanox/mlx5/core/health.c",
    ),
    Message(
        "nic_overheated",
        "warn",
        "A network adapter is too hot.",
        COOL,
        (("High temperature on sensors", None),),
        "drivers/net/ethernet/mellanox/mlx5/core/events.c",
    ),
    Message(
        "nic_queue_error",
        "warn",
        "A completion queue of a network adapter overflowed or broke.",
        WATCH,
        (("CQ error on CQN", None),),
        "drivers/net/ethernet/mellanox/mlx5/core/eq.c",
    ),
    Message(
        "nic_module_error",
        "warn",
        "A network port's cable or transceiver reports an error.",
        by_hand("node", "Reseat or replace it."),
        (("Port module event[error]", None),),
        "drivers/net/ethernet/mellanox/mlx5/core/events.c",
    ),
    Message(
        "drive_failed",
        "fail",
        "A drive has failed.",
        _DRIVE,
        (
            ("Disabling device after reset failure", None),
            ("Removing after probe failure", r"nvme"),
            ("Device not ready; aborting", r"nvme"),
            (" error, dev nvme", r"(?:I/O|critical \w+) error, dev nvme\d+n\d(?!.*(?:DISCARD|WRITE_ZEROES))"),
        ),
        "drivers/nvme/host/pci.c",
    ),
    Message(
        "drive_error",
        "warn",
        "A drive gave an error, or had to be reset.",
        _DRIVE,
        (
            ("controller is down; will reset", None),
            (" timeout, ", r"nvme\d+: I/O .* timeout, (?:reset|disable) controller"),
            (" error, dev ", r"(?:I/O|critical \w+) error, dev (?:sd|vd|md)"),
            ("Disk failure on ", r"raid"),
            ("Buffer I/O error on dev", r"dev(?:ice)? (?:nvme|sd|vd|md)"),
            ("EXT4-fs error (device ", r"device (?!loop)"),
        ),
        "drivers/nvme/host/pci.c",
    ),
    Message(
        "file_system_failed",
        "fail",
        "A file system stopped after an error.",
        by_hand("node", "Check the drive under it, and run fsck or xfs_repair."),
        (
            ("Remounting filesystem read-only", r"EXT4-fs \((?!loop)"),
            ("Shutting down filesystem", r"XFS \((?!loop)\S+ (?!User initiated)"),
        ),
        "fs/ext4/super.c",
    ),
    Message(
        "mount_stalled",
        "fail",
        "An NFS server does not answer, so anything that uses its mount hangs.",
        _SERVER,
        (("not responding, still trying", None),),
        "net/sunrpc/clnt.c",
    ),
    Message(
        "mount_stalled",
        "warn",
        "An NFS server did not answer for a while.",
        _SERVER,
        (("not responding, timed out", None),),
        "net/sunrpc/clnt.c",
    ),
    Message(
        "lustre_error",
        "warn",
        "Lustre could not start its network, or lost a server.",
        _SERVER,
        (("LNetError: ", "starting up LNI"), ("LustreError: ", "network initialisation failed|was evicted")),
        "Lustre, which is not in Linux",
    ),
    Message(
        "task_blocked",
        "warn",
        "A process was stuck in the kernel for minutes.",
        by_hand("node", "Read the call trace after this line: it names the driver or file system that held it."),
        ((" for more than ", r"INFO: task .* blocked.* for more than \d+ seconds"),),
        "kernel/hung_task.c",
    ),
    Message(
        "kernel_crash",
        "fail",
        "The kernel hit a bug of its own, and may now be unstable.",
        reboot("Reboot the node. Report the call trace to whoever supplies the module that it names."),
        (
            ("BUG: ", "BUG: (?:kernel NULL pointer|unable to handle)"),
            ("Kernel panic - not syncing", None),
            ("kernel BUG at ", None),
            ("general protection fault", "protection fault[,:]"),  # a program's has "ip:" after it
            ("Oops: ", r"Oops: .*\[#\d+\]"),
        ),
        "arch/x86/mm/fault.c",
    ),
    Message(
        "cpu_lockup",
        "warn",
        "A processor was stuck in the kernel.",
        by_hand("node", "Read the call trace after this line."),
        (
            ("soft lockup - CPU", None),
            ("hard LOCKUP", None),
            ("detected stall", r"rcu"),
        ),
        "kernel/watchdog.c",
    ),
    Message(
        "out_of_memory",
        "warn",
        "The host ran out of memory, and the kernel killed a process.",
        by_hand("job", "Make the job use less host memory: fewer loader workers, or less offloading."),
        (("Out of memory: Kill", None),),
        "mm/oom_kill.c",
    ),
)
