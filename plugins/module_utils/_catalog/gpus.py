"""The GPUs that we know, and their floors.

Ids come from ROCm/gpu-operator, libdrm's amdgpu.ids and, for the MI450X, ROCm/ROCmValidationSuite; floors from
ROCm/system-acceptance-docs and, for copies in memory, the defaults of Primus's node_smoke. The MI350X's
floor for products, and the power of the MI325X and later, are the targets in the configs of ROCm/ROCmValidationSuite.

These floors are about 80% of a published figure:

    MI300X products    635 TFLOP/s in torch, on a gfx942 (facebookexperimental/triton#2891)
    MI325X, MI355X     785 and 1,521 in torch (HazyResearch/HipKittens, analysis/bf16_gemm)
    The host link      56 GB/s for 64 MB over PCIe 5 x16 (ROCm/system-acceptance-docs, the sample of RVS's PEBB)
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

AMD = 0x1002
# The variables that limit which GPUs a program sees. The others count within what the first one leaves.
VISIBILITY = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
MOST_RADEON_WORKLOADS = 2  # at once, by AMD's guide to several Radeon cards
# The most parts that each compute mode makes. A memory mode NPSn needs at least n (the kernel's aqua_vanjaram.c).
COMPUTE_MODES = {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4, "CPX": 8}
MEMORY_MODES = {f"NPS{parts}": parts for parts in (1, 2, 3, 4, 6, 8)}
# By architecture and sensor, for a driver that gives no limit. `amd-smi static` shows these slowdown temperatures on
# the MI300, or 95 for the memory with older firmware. The MI350 is taken to have the same.
CRITICAL_C = {gfx: {"junction": 100, "mem": 105} for gfx in ("gfx942", "gfx950")}
IDLE_C = 85  # AMD's guide wants an idle Instinct GPU well under this
MOST_RETIRED_PAGES = 128  # where the driver calls an MI200, MI300X or MI350 worn out (the kernel's amdgpu_ras.c)


class Model(NamedTuple):
    name: str
    gfx: str
    ids: tuple[int, ...]
    virtual_ids: tuple[int, ...] = ()
    family: str = "instinct"  # or "radeon"
    full_set: int | None = None  # the GPUs of a whole board or hive, over which all_reduce_gb_s holds
    all_reduce_gb_s: float | None = None  # rccl-tests, in place, bus bandwidth at 8 GiB
    link_gt_s: float | None = None  # its PCIe link keeps this speed, also at idle
    min_rocm: str | None = None
    memory_gib: int | None = None  # of the models that can be partitioned
    apu: bool = False  # its memory is the host's
    bf16_tflops: float | None = None  # torch, 8192^3
    copy_gb_s: float | None = None  # torch, device to device
    host_gb_s: float | None = None  # pinned memory, in the faster direction
    peer_gb_s: float | None = None  # TransferBench, one way
    power_w: int | None = None  # its usual cap
    baseboard: bool = False  # it sits on a board whose XGMI links join all its GPUs; a PCIe card does not


_BOARD: dict[str, Any] = {"baseboard": True, "full_set": 8, "link_gt_s": 32, "copy_gb_s": 2000, "host_gb_s": 45}
_MI300X = {**_BOARD, "all_reduce_gb_s": 304, "peer_gb_s": 33.9}
_MI350X = {**_BOARD, "all_reduce_gb_s": 350, "memory_gib": 288, "min_rocm": "7.0.1"}
XGMI_WIDTH, XGMI_GBIT_S = 16, 32  # the minimum for a baseboard's link, from the MI300 on (the kernel's amdgpu_xgmi.c)

# fmt: off
MODELS = (
    Model("MI100", "gfx908", (0x738C, 0x738E), full_set=4, all_reduce_gb_s=72),
    Model("MI210", "gfx90a", (0x740F,), (0x7410,)),
    Model("MI250", "gfx90a", (0x740C, 0x7408), full_set=8, all_reduce_gb_s=125),
    Model("MI300A", "gfx942", (0x74A0,), full_set=4, all_reduce_gb_s=230, apu=True, baseboard=True),
    Model("MI300X", "gfx942", (0x74A1, 0x74A9), (0x74B5, 0x74BD), memory_gib=192, power_w=750, bf16_tflops=520,
          **_MI300X),
    Model("MI308X", "gfx942", (0x74A2, 0x74A8), (0x74B6, 0x74BC), memory_gib=192, link_gt_s=32, baseboard=True,
          full_set=8),
    Model("MI325X", "gfx942", (0x74A5,), (0x74B9,), memory_gib=256, power_w=1000, min_rocm="6.3.2", bf16_tflops=640,
          **_MI300X),
    Model("MI350P", "gfx950", (0x75A8,), (0x75B8,), memory_gib=144, power_w=450, link_gt_s=32, min_rocm="7.0.1"),
    Model("MI350X", "gfx950", (0x75A0,), (0x75B0,), power_w=1000, bf16_tflops=956, **_MI350X),
    Model("MI355X", "gfx950", (0x75A3,), (0x75B3,), power_w=1400, bf16_tflops=1200, **_MI350X),
    Model("MI450X", "gfx1250", (0x75C1,)),
    Model("RX 7600", "gfx1102", (0x7480,), family="radeon"),
    Model("RX 7800", "gfx1101", (0x747E,), family="radeon"),
    Model("RX 7900", "gfx1100", (0x744C,), family="radeon"),
    Model("RX 9060", "gfx1200", (0x7590,), family="radeon"),
    Model("RX 9070", "gfx1201", (0x7550,), family="radeon"),
    Model("PRO W6800", "gfx1030", (0x73A3,), family="radeon"),
    Model("PRO W7700", "gfx1101", (0x7470,), family="radeon"),
    Model("PRO W7800", "gfx1100", (0x745E, 0x7449), family="radeon"),
    Model("PRO W7900", "gfx1100", (0x7448, 0x744A, 0x744B), family="radeon"),
    Model("AI PRO R9700", "gfx1201", (0x7551,), family="radeon"),
    Model("PRO V620", "gfx1030", (0x73A1,), (0x73AE,), family="radeon"),
    Model("PRO V710", "gfx1101", (0x7460,), (0x7461,), family="radeon"),
)

# Graphics built into Ryzen and older processors: the AMD_IS_APU ids of the kernel's amdgpu_drv.c, and later ones.
INTEGRATED_IDS = frozenset({
    0x1114, 0x13C0, 0x1435, 0x1506, 0x150E, 0x1586, 0x15BF, 0x15C8, 0x15D8, 0x15DD, 0x15E7, 0x1636, 0x1638, 0x163F,
    0x164C, 0x164D, 0x164E, 0x1681, 0x1900, 0x1901, 0x1902, 0x9874, 0x98E4,
})
INTEGRATED_GFX = frozenset({
    "gfx902", "gfx909", "gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1037", "gfx1103", "gfx1150", "gfx1151",
    "gfx1152", "gfx1153", "gfx1154", "gfx1170", "gfx1171",
})
# fmt: on

_BY_ID = {device_id: model for model in MODELS for device_id in model.ids + model.virtual_ids}


def by_id(device_id: int | str | None) -> Model | None:
    """The model with this PCI device id, given as a number or as ``0x74a1``."""
    if device_id is None:
        return None
    return _BY_ID.get(int(device_id, 16) if isinstance(device_id, str) else device_id)


def on_baseboard(device_id: str | None) -> bool:
    model = by_id(device_id)
    return bool(model and model.baseboard)


def is_integrated(device_id: str | None, gfx: str | None) -> bool:
    return int(device_id or "0", 16) in INTEGRATED_IDS or gfx in INTEGRATED_GFX


def name_key(name: str) -> str:
    """A model's name without its brand and variant: ``AMD Instinct MI300X VF`` gives ``mi300x``."""
    compact = re.sub(r"[^a-z0-9]", "", name.lower())
    found = re.search(r"mi\d{2,3}[apx]?|(?:rx|[wvr])\d{3,4}|\d{4}", compact)
    key = found.group() if found else compact
    return "mi250" if key == "mi250x" else f"rx{key}" if key.isdigit() else key


def by_name(name: str | None) -> Model | None:
    key = name_key(name or "")
    return next((model for model in MODELS if name_key(model.name) == key), None)


def own_memory(model: Model | None, partitions: int, shown: int) -> int | None:
    """A GPU's total memory, from what one partition shows. Some drivers show the partition's share, others all."""
    if partitions == 1 or not shown:
        return shown or None
    whole = (model.memory_gib or 0) << 30 if model else 0
    return next((shown * n for n in (1, 2, 3, 4, 6, 8) if 0.95 * whole < shown * n <= whole), None)
