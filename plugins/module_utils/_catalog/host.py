"""What a host should give its GPUs. Sources: ROCm/system-acceptance-docs, and the defaults of Primus's node_smoke."""

from __future__ import annotations

GIB = 1 << 30

MEMLOCK_BYTES = 32 * GIB
SHM_BYTES = 8 * GIB
EVENT_WINDOW_HOURS = 24
CLOCK_SKEW_S = 5

# Ours: room for logs and compiled kernels, and the point at which a job is sure to run out.
DISK_FREE_BYTES = 10 * GIB
DISK_FULL_BYTES = GIB // 2

INSTINCT_CMDLINE = ("pci=realloc=off", "pci=bfsort", "iommu=pt")
INTEL_CMDLINE = ("intel_iommu=on",)
ROCE_SYSCTLS = {"rp_filter": 2, "arp_ignore": 2, "arp_announce": 1}
