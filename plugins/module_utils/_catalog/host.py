"""The host settings that GPUs need. Sources: ROCm/system-acceptance-docs, and the defaults of Primus's node_smoke."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

GIB = 1 << 30

MEMLOCK_BYTES = 32 * GIB
LOGIND_DROP_IN = "zz-gpuops-rocm.conf"  # logind reads drop-ins in the order of their names, and the last one wins
SHM_BYTES = 8 * GIB
EVENT_WINDOW_HOURS = 24
CLOCK_SKEW_S = 5

# Our own choices: room for logs and compiled kernels, and the point at which a job is sure to run out.
DISK_FREE_BYTES = 10 * GIB
DISK_FULL_BYTES = GIB // 2

INSTINCT_CMDLINE = ("pci=realloc=off", "pci=bfsort", "iommu=pt")
INTEL_CMDLINE = ("intel_iommu=on",)
PASSTHROUGH = "iommu=pt"
# What undoes each of those, by the kernel's Documentation/admin-guide/kernel-parameters.txt.
RIVALS = {
    "pci=realloc=off": ("pci=realloc", "pci=realloc=on"),
    "pci=bfsort": ("pci=nobfsort",),
    "iommu=pt": ("iommu=off", "iommu=nopt", "iommu.passthrough=0"),
    "intel_iommu=on": ("intel_iommu=off",),
}
ROCE_SYSCTLS = {"rp_filter": 2, "arp_ignore": 2, "arp_announce": 1}
DEEP_IDLE_STATE = "C2"


class Profile(NamedTuple):
    """What the checks demand of one kind of host, and so what the role host_tuning sets."""

    cmdline: tuple[str, ...] = ()
    numa_balancing_off: bool = False
    deep_idle_off: bool = False
    huge_pages: str | None = None

    def parameters(self, cpu_vendor: str | None) -> tuple[str, ...]:
        return self.cmdline + (INTEL_CMDLINE if self.cmdline and cpu_vendor == "GenuineIntel" else ())


PROFILES = {
    "instinct": Profile(INSTINCT_CMDLINE, numa_balancing_off=True, deep_idle_off=True),
    "mi300a": Profile(INSTINCT_CMDLINE, numa_balancing_off=True, deep_idle_off=True, huge_pages="always"),
    "virtual_machine": Profile(numa_balancing_off=True),  # the bus, the IOMMU and idle states are the hypervisor's
    "radeon": Profile(),  # several cards behind an IOMMU also need PASSTHROUGH
    "none": Profile(),
}


def profile_name(families: Iterable[str | None], models: Iterable[str | None], bare_metal: bool) -> str:
    families = set(families)
    if "instinct" in families:
        return "virtual_machine" if not bare_metal else "mi300a" if "MI300A" in models else "instinct"
    return "radeon" if "radeon" in families else "none"


def options(cmdline: Iterable[str]) -> list[str]:
    """The command line with one option in each item: ``pci=a,b`` is ``pci=a pci=b``."""
    found = []
    for word in cmdline:
        key, _equals, values = word.partition("=")
        found += [f"{key}={value}" for value in values.split(",")] if key in ("pci", "iommu", "intel_iommu") else [word]
    return found


def rival(parameter: str, cmdline: Iterable[str]) -> str | None:
    """The option that undoes a parameter, unless the parameter comes after it."""
    last = [option for option in options(cmdline) if option == parameter or option in RIVALS.get(parameter, ())][-1:]
    return last[0] if last and last[0] != parameter else None


def lacking(parameters: Iterable[str], cmdline: Iterable[str]) -> list[str]:
    """The parameters that are not in force on a kernel's command line."""
    given = options(cmdline)
    return [word for word in parameters if any(each not in given or rival(each, given) for each in options([word]))]
