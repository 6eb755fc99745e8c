"""Which devices to load, and with how much. The checks use the same functions, so the two cannot disagree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

LEGACY_IPC, NO_PEER_TO_PEER, PROTOCOL = "HSA_ENABLE_IPC_MODE_LEGACY", "NCCL_P2P_DISABLE", "NCCL_PROTO"
BUSY_SHARE = 0.25  # of a GPU's memory; a desktop session takes less


def is_named(device: Mapping[str, Any], name: str) -> bool:
    return name in (device["key"], str(device["ordinal"]))


def chosen(devices: Sequence[Mapping[str, Any]], plan: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The devices to test, in bus order: the named ones, or else all except integrated graphics beside real GPUs."""
    if plan["devices"]:
        found = [device for device in devices if any(is_named(device, name) for name in plan["devices"])]
    else:
        found = [device for device in devices if not _is_built_in(device, plan)] or list(devices)
    return sorted(found, key=lambda device: (device["key"], device["ordinal"]))


def _is_built_in(device: Mapping[str, Any], plan: Mapping[str, Any]) -> bool:
    integrated = device["integrated"] or device["arch"] in plan["integrated_archs"]
    return integrated and device["key"] not in plan["amd_gpus"]


def needs_rccl(plan: Mapping[str, Any]) -> bool:
    """Whether an all-reduce over AMD GPUs is due, as far as can be told before the runtime starts."""
    idle = [key for key in plan["amd_gpus"] if key not in plan["busy"]]
    return "all_reduce" in plan["steps"] and len(idle) > 1 and len(plan["devices"]) != 1


def small_sizes(size: int) -> tuple[int, int]:
    """The bytes of the all-reduces before the timed one of ``size``. RCCL has other protocols for small messages."""
    return 8, min(1 << 20, size // 4)


def has_code(arch: str, built_for: Sequence[str]) -> bool:
    """Whether a ROCm build covers the target. CUDA compiles for a newer GPU as it loads."""
    if not arch.startswith("gfx") or not built_for:
        return True
    major, minor = arch[3:-2], arch[-2]
    family = "9-4" if major == "9" and minor in "45" else major
    names = {arch, f"gfx{family}-generic", f"gfx{major}-{minor}-generic", "amdgcnspirv"}
    return any(name.split(":")[0] in names for name in built_for)


def pattern_room(device: Mapping[str, Any], plan: Mapping[str, Any], apus: int, host_available: int) -> int:
    """The most memory that a device's patterns may take. ``apus`` is how many devices share the host's memory."""
    # Partitions that share one memory may each report all of it.
    room: int = min(device["total_bytes"], plan["partition_bytes"].get(device["key"], device["total_bytes"]))
    if device["key"] in plan["screens"]:
        room //= 2  # the desktop has the other half to grow in
    return min(room, host_available // 2 // apus) if is_apu(device, plan) else room


def is_apu(device: Mapping[str, Any], plan: Mapping[str, Any]) -> bool:
    return bool(device["integrated"]) or device["key"] in plan["apus"]


def is_occupied(total_bytes: int, free_bytes: int) -> bool:
    """Whether someone whom we cannot see, as from inside a container, is using the GPU."""
    return total_bytes - free_bytes > max(BUSY_SHARE * total_bytes, 4 << 30)
