"""The PCI bus: AMD's display devices and accelerators, and the links above them."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from ..._catalog.gpus import AMD
from ..probe.snapshot import Snapshot

BUS, SLOTS, DRM = "sys/bus/pci/devices", "sys/bus/pci/slots", "sys/class/drm"
BDF = r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
GPU_CLASSES = (0x03, 0x12)  # display controller, processing accelerator
EXPRESS_CAPABILITY, DEVICE_STATUS, FATAL_ERROR = 0x10, 0x0A, 0b100
ACS_CAPABILITY, ACS_REDIRECT = 0x000D, 0b1100


class Hop(NamedTuple):
    bdf: str
    vendor: int | None
    device: int | None
    width: int | None
    max_width: int | None
    speed_gt_s: float | None
    max_speed_gt_s: float | None
    errors: dict[str, int]  # correctable, nonfatal, fatal
    acs_redirect: bool | None  # None where the registers are unreadable, and on root ports and endpoints


class Link(NamedTuple):
    width: int | None  # of the narrowest hop
    max_width: int | None  # the GPU's own
    speed_gt_s: float | None
    max_speed_gt_s: float | None
    narrowest: str | None
    hops: list[Hop]  # from the root port down to the GPU
    replays: int | None
    slows_at_idle: bool = False  # its table of power levels has several speeds


class AdapterLink(NamedTuple):
    bdf: str
    id: str  # vendor:device
    width: int | None  # the least on the way up to the first bridge that it shares with a GPU
    max_width: int | None  # the adapter's own
    speed_gt_s: float | None
    max_speed_gt_s: float | None
    fatal_errors: int | None


def gpu_folders(snapshot: Snapshot) -> dict[str, str]:
    """The sysfs folder of each AMD GPU, by bus address."""
    folders = {bdf: f"{BUS}/{bdf}" for bdf in snapshot.names(BUS, BDF)}
    if not folders:
        for card in snapshot.names(DRM, r"card\d+"):
            address = re.search(f"PCI_SLOT_NAME=({BDF})", snapshot.text(f"{DRM}/{card}/device/uevent") or "")
            if address:
                folders[address[1]] = f"{DRM}/{card}/device"
    return {
        bdf: folder
        for bdf, folder in folders.items()
        if snapshot.number(f"{folder}/vendor") == AMD and (snapshot.number(f"{folder}/class") or 0) >> 16 in GPU_CLASSES
    }


def driver(snapshot: Snapshot, folder: str) -> str | None:
    named = re.search(r"(?m)^DRIVER=(.+)", snapshot.text(f"{folder}/uevent") or "")
    return snapshot.ask("link_name", f"{folder}/driver") or (named[1] if named else None)


def _connectors(snapshot: Snapshot, folder: str) -> list[str]:
    """The folders of the card's physical connectors."""
    cards = [f"{folder}/drm/{card}" for card in snapshot.names(f"{folder}/drm", r"card\d+")]
    cards = cards or ([folder.removesuffix("/device")] if folder.startswith(DRM) else [])
    return [f"{card}/{name}" for card in cards for name in snapshot.names(card, r"card\d+-(?!Virtual-|Writeback-).+")]


def has_screen(snapshot: Snapshot, folder: str) -> bool | None:
    """Whether a screen is plugged into the card. None where the driver lists no connector."""
    states = [snapshot.text(f"{connector}/status") for connector in _connectors(snapshot, folder)]
    return "connected" in states if any(states) else None


def drives_screen(snapshot: Snapshot, folder: str) -> bool:
    """Whether the card sends a picture: a connector is enabled while it has an encoder (the kernel's drm_sysfs.c)."""
    return any(snapshot.text(f"{connector}/enabled") == "enabled" for connector in _connectors(snapshot, folder))


def chain(snapshot: Snapshot, folder: str) -> list[tuple[str, str]]:
    """Address and folder of each PCI device from the root port down to this one."""
    parts = (snapshot.ask("resolve", folder) or "").split("/")
    return [(part, "/".join(parts[: depth + 1])) for depth, part in enumerate(parts) if re.fullmatch(BDF, part)]


def slots(snapshot: Snapshot, devices: Iterable[str]) -> dict[str, str | None]:
    """The name of each device's physical slot, by bus address."""
    # A slot's address is a bus address with no function (the kernel's pci/slot.c).
    known = {snapshot.text(f"{SLOTS}/{name}/address"): name for name in snapshot.names(SLOTS)}
    return {bdf: _slot(snapshot, f"{BUS}/{bdf}", known) for bdf in devices}


def _slot(snapshot: Snapshot, folder: str, known: Mapping[str | None, str]) -> str | None:
    """The kernel's name for the slot, or else the firmware's label (pci/pci-label.c).

    Firmware may give either to a bridge above the device. Such a bridge counts while it leads to no other device, and
    its label only if that names a slot: others read "Root Port".
    """
    for height, (bdf, path) in enumerate(reversed(chain(snapshot, folder))):
        if height and len({_without_function(name) for name in snapshot.names(path, BDF)}) > 1:
            break
        if name := known.get(_without_function(bdf)):
            return name
        if (label := snapshot.text(f"{path}/label")) and (not height or "slot" in label.lower()):
            return label
    return None


def _without_function(bdf: str) -> str:
    return bdf.rpartition(".")[0]


def link(snapshot: Snapshot, bdf: str, folder: str, virtual_machine: bool, instinct: bool) -> Link:
    # A hypervisor's bridges report made-up links.
    above = [] if virtual_machine else chain(snapshot, folder)[:-1]
    hops = [_hop(snapshot, address, path, switch=depth > 0) for depth, (address, path) in enumerate(above)]
    hops.append(_hop(snapshot, bdf, folder, switch=False))
    if instinct and not virtual_machine and _flags_fatal_error(snapshot, folder):
        hops[-1].errors["fatal"] = hops[-1].errors.get("fatal") or 1
    narrowest = min((hop for hop in reversed(hops) if hop.width), key=lambda hop: hop.width or 0, default=None)
    return Link(
        width=_awake_width(snapshot, folder, narrowest.width) if narrowest else None,
        max_width=hops[-1].max_width,
        speed_gt_s=min((hop.speed_gt_s for hop in hops if hop.speed_gt_s), default=None),
        max_speed_gt_s=hops[-1].max_speed_gt_s,
        narrowest=narrowest.bdf if narrowest else None,
        hops=hops,
        replays=snapshot.number(f"{folder}/pcie_replay_count"),
        slows_at_idle=len(set(re.findall(r"([\d.]+)GT/s", snapshot.text(f"{folder}/pp_dpm_pcie") or ""))) > 1,
    )


def _flags_fatal_error(snapshot: Snapshot, folder: str) -> bool:
    """lspci's `FatalErr+`. It also shows an error that the firmware handled, and the kernel never counted."""
    header = bytes.fromhex(snapshot.ask("pci_header", f"{folder}/config") or "")
    offset, seen = header[0x34] if len(header) > 0x34 else 0, set()
    while offset and offset not in seen and offset + DEVICE_STATUS < len(header):
        if header[offset] == EXPRESS_CAPABILITY:
            return bool(header[offset + DEVICE_STATUS] & FATAL_ERROR)
        seen.add(offset)
        offset = header[offset + 1]
    return False


def adapter_link(snapshot: Snapshot, folder: str, above_gpus: Container[str]) -> AdapterLink | None:
    """An adapter's PCIe link. The bridges ``above_gpus`` are left out, since the GPUs' checks cover them."""
    devices = chain(snapshot, folder)
    if not devices:
        return None
    *above, own = devices
    hop = _hop(snapshot, *own, switch=False)
    hops = [hop, *(_hop(snapshot, bdf, path, switch=False) for bdf, path in above if bdf not in above_gpus)]
    return AdapterLink(
        bdf=hop.bdf,
        id=f"{hop.vendor or 0:04x}:{hop.device or 0:04x}",
        width=hop.width and min(each.width for each in hops if each.width),
        max_width=hop.max_width,
        speed_gt_s=hop.speed_gt_s and min(each.speed_gt_s for each in hops if each.speed_gt_s),
        max_speed_gt_s=hop.max_speed_gt_s,
        fatal_errors=hop.errors.get("fatal"),
    )


def _awake_width(snapshot: Snapshot, folder: str, width: int | None) -> int | None:
    """Radeon cards also shed lanes at idle. Their table of power levels says so, and gives the width under load."""
    levels = re.findall(r", x(\d+)(.*)", snapshot.text(f"{folder}/pp_dpm_pcie") or "")
    if any("*" in rest and int(lanes) == width for lanes, rest in levels):
        return max(int(lanes) for lanes, _rest in levels)
    return width


def _hop(snapshot: Snapshot, bdf: str, folder: str, switch: bool) -> Hop:
    def width(name: str) -> int | None:
        lanes = snapshot.number(f"{folder}/{name}")
        return lanes if lanes and 0 < lanes <= 32 else None  # 0, 63 and 255 mean "no answer"

    def speed(name: str) -> float | None:
        found = re.match(r"\d+(\.\d+)?", snapshot.text(f"{folder}/{name}") or "")
        return float(found[0]) if found else None

    errors = {}
    for kind in ("correctable", "nonfatal", "fatal"):
        counts = snapshot.pairs(f"{folder}/aer_dev_{kind}")
        if counts:
            errors[kind] = next((n for name, n in counts.items() if name.startswith("TOTAL")), sum(counts.values()))
    return Hop(
        bdf,
        snapshot.number(f"{folder}/vendor"),
        snapshot.number(f"{folder}/device"),
        width("current_link_width"),
        width("max_link_width"),
        speed("current_link_speed"),
        speed("max_link_speed"),
        errors,
        acs_redirect(bytes.fromhex(snapshot.ask("binary", f"{folder}/config") or "")) if switch else None,
    )


def acs_redirect(config: bytes) -> bool | None:
    """Whether a port sends peer traffic up to the CPU. Without root, only 64 bytes of its registers can be read."""
    if len(config) < 256:
        return None
    offset = acs_capability(config)
    return offset is not None and bool(config[offset + 6] & ACS_REDIRECT)


def acs_capability(config: bytes) -> int | None:
    """Where a port's ACS registers start."""
    offset, seen = 0x100, set()
    while offset >= 0x100 and offset not in seen and offset + 8 <= len(config):
        seen.add(offset)
        header = int.from_bytes(config[offset : offset + 4], "little")
        if header & 0xFFFF == ACS_CAPABILITY:
            return offset
        offset = header >> 20 & 0xFFC
    return None
