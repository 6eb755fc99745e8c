"""rocminfo, whole or as ``grep -E 'Marketing Name|gfx'`` leaves it."""

from __future__ import annotations

import re
from collections import Counter

from .devices import Device, Gpu, Listing, by_gpu, physical_gpus
from .text import clean_lines, decode, wrong_kind

_KEYS = {"Marketing Name": "name", "Uuid": "uuid", "BDFID": "location", "Compute Unit": "compute_units"}


def parse_rocminfo(text: object) -> list[Gpu]:
    """The GPUs; an empty list where rocminfo ran and found only processors."""
    devices = read_devices(decode(text))
    if devices is None:
        raise wrong_kind(text, "a list of agents from rocminfo", "rocminfo")
    return physical_gpus(devices)


def read_devices(decoded: str) -> list[Device] | None:
    """The GPU agents in this text, or None for text of another kind."""
    if "Name:" not in decoded:
        return None
    listing = Listing("rocminfo")
    agent, numbered, is_gpu, global_pool, has_cpu = 0, False, False, False, False
    for line in clean_lines(decoded):
        key, _colon, value = line.partition(":")
        value = value.strip()
        if found := re.fullmatch(r"Agent (\d{1,6})", line):
            agent, numbered, is_gpu = int(found[1]), True, False
        elif key == "Name" and re.fullmatch(r"gfx[0-9a-f]+", value):
            agent, is_gpu = agent + (is_gpu or not numbered), True
            listing.note(agent, gfx=value)
        elif key == "Device Type" and value == "CPU":
            has_cpu = numbered
        elif key == "Segment":
            global_pool = value.startswith("GLOBAL")
        elif is_gpu:
            listing.note(agent, **_fields(key, value, global_pool))
    return _with_addresses(listing.devices) if listing.devices or has_cpu else None


def _fields(key: str, value: str, global_pool: bool) -> dict[str, str]:
    if key == "Chip ID":
        return {"device_id": value.partition("(")[2].rstrip(")")}
    if key == "Size" and global_pool:  # each global pool is another view of the same memory
        return {"vram_bytes": re.sub(r"\(0x[0-9a-f]+\)", "", value)}
    return {_KEYS[key]: value} if key in _KEYS else {}


def _with_addresses(devices: list[Device]) -> list[Device]:
    """BDFID leaves out the PCI domain. It is taken as 0, unless two GPUs share a BDFID or one sits at 00:00."""
    for device in devices:
        if "location" in device:
            device["slot"], device["partition"] = divmod(device["location"] & 0xFFFF, 8)
    slots = Counter(group[0].get("slot") for group in by_gpu(devices))
    if all(slot and count == 1 for slot, count in slots.items()):
        for device in devices:
            device["bdf"] = f"0000:{device['slot'] >> 5:02x}:{device['slot'] & 31:02x}.{device['partition']}"
    return devices
