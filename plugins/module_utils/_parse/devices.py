"""From the devices that a tool lists, which may be partitions, to one record for each physical GPU."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.errors import InputError
from .._catalog import gpus as catalog
from .gpu_metrics import COUNTERS

# What one tool says of one device, by these names. A name that the tool does not give is absent.
Device = dict[str, Any]
Gpu = dict[str, Any]

BDF = r"[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}\.[0-7]"
MAX_DEVICES = 4096
_WHOLE = r"(\d{1,20})\b.*"
_SIZE_UNITS = {"B": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30}  # the tools write MB for MiB


def _bytes(size: str) -> int:
    number, unit = size.split()
    return round(float(number) * _SIZE_UNITS[unit])


# name: (the form of a real value, its conversion). N/A and error texts fit none.
_FORMS: Mapping[str, tuple[str, Any]] = {
    "bdf": (f"({BDF})", str.lower),
    "device_id": (r"0x([0-9a-fA-F]{1,4})", lambda digits: f"0x{int(digits, 16):04x}"),
    "gfx": (r"(gfx(?:[6-9]|1\d)\d[0-9a-f])", str),  # some releases print gfx90a as gfx9010
    "name": (r"(?!N/A|0x)(.+)", str),
    "uuid": (r"(?!N/A|GPU-XX)(.+)", str),
    "render_minor": (r"renderD(\d{1,6})", int),
    **dict.fromkeys(("vram_bytes", "vram_used_bytes", "process_bytes"), (r"([1-9]\d{0,19}(?:\.\d+)? [KMG]?B)", _bytes)),
    "temperature_c": (r"(\d{1,4}(?:\.\d+)?).*", float),
    "power_cap_w": (r"([1-9]\d{0,4}(?:\.\d+)?).*", float),
    "process": (r"(?!N/A)(.+)", str),
    "asked": (r"(.+)", str),  # the tool has shown its sensors, whether or not they answered
    **dict.fromkeys(("pid", "correctable", "deferred", "vram_percent"), (_WHOLE, int)),
    **dict.fromkeys(("compute_units", "partition", "location", "uncorrectable", "busy_percent"), (_WHOLE, int)),
    **dict.fromkeys(("retired_pages", "pending_pages", "unretirable_pages", "xgmi_links_up"), (_WHOLE, int)),
    **dict.fromkeys(COUNTERS, (_WHOLE, int)),
}


class Listing:
    """Devices by the tool's own index, so that several commands' output about one machine adds up."""

    def __init__(self, tool: str) -> None:
        self.tool = tool
        self.by_index: dict[int, Device] = {}

    def note(self, index: int, **texts: object) -> None:
        if index not in self.by_index and len(self.by_index) == MAX_DEVICES:
            raise InputError(f"The text lists more than {MAX_DEVICES:,} devices. Pass one machine's output.")
        device = self.by_index.setdefault(index, {})
        for name, text in texts.items():
            form, convert = _FORMS[name]
            if found := re.fullmatch(form, str(text)) if text is not None else None:
                value = convert(found[1])
                if name in ("uncorrectable", "correctable", "deferred"):  # the total, or one block after another
                    device[name] = max(value, device.get(name, 0))
                elif device.setdefault(name, value) != value and name in ("bdf", "uuid", "location"):
                    raise InputError(
                        f"The text gives {self.tool}'s device {index} as both {device[name]} and {value}. "
                        "Pass one machine's output at a time."
                    )

    @property
    def devices(self) -> list[Device]:
        return [self.by_index[index] for index in sorted(self.by_index)]


def by_gpu(devices: Iterable[Device]) -> list[list[Device]]:
    """Group partitions by GPU. Their addresses differ only in the function; without those, their ids count up."""
    groups: list[list[Device]] = []
    latest: dict[object, list[Device]] = {}
    for device in devices:
        slot = device["bdf"][:-2] if "bdf" in device else device.get("slot")
        group = latest.get(slot)
        if group and ("bdf" in device or _continues(group[-1], device)):
            group.append(device)
        else:
            latest[slot] = [device]
            groups.append(latest[slot])
    if all("bdf" in group[0] for group in groups):
        groups.sort(key=lambda group: (len(group[0]["bdf"]), group[0]["bdf"]))
    return groups


def _continues(previous: Device, device: Device) -> bool:
    same_chip = "uuid" in device and device["uuid"] == previous.get("uuid")
    return bool(same_chip or device.get("partition", 0) > previous.get("partition", 0))


def record(partitions: list[Device]) -> Gpu:
    """A GPU with the keys of ``ansible_facts.rocm.gpus``, and the tool's own ``name`` for it."""
    known = {name: value for device in reversed(partitions) for name, value in device.items()}
    model = catalog.by_id(known.get("device_id")) or catalog.by_name(known.get("name"))
    units = [device.get("compute_units", 0) for device in partitions]
    return {
        "bdf": known["bdf"][:-1] + "0" if "bdf" in known else None,
        "device_id": known.get("device_id"),
        "model": model.name if model else None,
        "name": known.get("name"),
        "gfx": known.get("gfx") or (model.gfx if model else None),
        "compute_units": sum(units) if all(units) else None,
        "vram_bytes": catalog.own_memory(model, len(partitions), max(each.get("vram_bytes", 0) for each in partitions)),
        "xgmi_hive": None,  # none of the listings has it
        "partitions": [{key: device.get(key) for key in ("render_minor", "compute_units")} for device in partitions],
    }


def physical_gpus(devices: Iterable[Device]) -> list[Gpu]:
    return [record(partitions) for partitions in by_gpu(devices)]
