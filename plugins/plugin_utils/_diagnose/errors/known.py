"""An error that a job or a tool prints, with its cause and fix."""

from typing import NamedTuple

from ....module_utils._base.findings import Action, Blame


class KnownError(NamedTuple):
    id: str
    part: str  # a key of PARTS
    cause: str
    fix: str
    # In lower case. A line must have every part of one wording, and no part that starts with "!". " & " separates
    # the parts. A line that RCCL logs for information matches only a wording with "nccl info" in it.
    wordings: tuple[str, ...]
    source: str  # the program whose source has the words, or a public report
    # "node" only if the line shows that the cause is on that machine, in hardware or software, and not shared.
    blame: Blame = "setup"
    action: Action = "by_hand"  # replace or reboot only where the line proves a fault of the hardware
    severity: str = "fail"  # warn: the job goes on after it
    effect_of: tuple[str, ...] = ()  # it is left out where one of these is found
    unless: tuple[str, ...] = ()  # it is harmless if any of these occurs anywhere in the text
    only_with: str = ""  # it is a normal wait unless this occurs somewhere in the text and no progress follows
    # A looser pattern for what failed, in any program's words. It is tried only on a log's first error line, in lower
    # case, followed by the file and the function that raised it.
    subject: str = ""
    is_vague: bool = False  # it says only that something failed, so any cause in the same log explains it


NO_DEVICE = ("driver_not_loaded", "kfd_missing", "kfd_denied", "kfd_broken", "selinux", "gpu_too_new")
GPU_FAULTS = ("ecc", "gpu_hang", "bad_pointer", "kernel_trap")
# What ends or stops one rank in the middle of a job, so that the others wait for it.
RANK_ENDS = (
    *GPU_FAULTS, "launch_failure", "gpu_out_of_memory", "host_out_of_memory", "queue_resources", "disk_full",
    "disk_quota", "gpu_direct", "port_down", "rdma_path", "rdma_completion",
)  # fmt: skip
