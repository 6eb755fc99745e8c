"""amd-smi: its opening table, those of ``monitor`` and ``xgmi``, and its other commands as text or JSON."""

import re
from collections.abc import Iterator
from typing import Any

from .devices import BDF, Device, Gpu, Listing, physical_gpus
from .text import clean_lines, decode, documents, wrong_kind

# Keys, alone or under their section, in lower case.
_KEYS = {
    "bdf": "bdf",
    "device_id": "device_id",
    "market_name": "name",
    "target_graphics_version": "gfx",
    "num_compute_units": "compute_units",
    "partition_id": "partition",
    "render": "render_minor",
    "vram.size": "vram_bytes",
    "vram_size": "vram_bytes",
    "vram_size_mb": "vram_bytes",
    "total_vram": "vram_bytes",
    "temperature.hotspot": "temperature_c",
    "total_uncorrectable_count": "uncorrectable",
    "gfx_activity": "busy_percent",
    "uncorrectable_count": "uncorrectable",
    "limit.socket_power": "power_cap_w",
    "process_info.name": "process",
    "process_info.pid": "pid",
    "vram_mem": "process_bytes",
    "used_vram": "vram_used_bytes",
    **dict.fromkeys(("total_correctable_count", "correctable_count", "single_ecc"), "correctable"),
    **dict.fromkeys(("total_deferred_count", "deferred_count"), "deferred"),
    "accumulation_counter": "samples",
    "prochot_accumulated": "prochot",
    "ppt_accumulated": "power",
    "socket_thermal_accumulated": "socket_heat",
    "vr_thermal_accumulated": "regulator_heat",
    "hbm_thermal_accumulated": "memory_heat",
    # The columns of monitor, in each release's words.
    "xcp": "partition",
    **dict.fromkeys(("gpu_t", "gpu_temp", "hotspot_temperature"), "temperature_c"),
    **dict.fromkeys(("gfx%", "gfx_util"), "busy_percent"),
    "pwr_cap": "power_cap_w",
    "double_ecc": "uncorrectable",
}
_PAGES = {"retired": "retired_pages", "pending": "pending_pages", "un_res": "unretirable_pages"}
_MONITOR = r"GPU(?: [A-Z_0-9%]+)* (?:POWER|GPU_T|GPU_TEMP|GFX%|GFX_UTIL|SINGLE_ECC|VRAM_USAGE|VRAM_USED)\b[A-Z_0-9% ]*"
_CELL = r"\S+(?: (?:W|\S{0,2}C|%|[MG]Hz|[KMG]?B|[MG]b/s)(?= |$))?"
_OTHER_DEVICE = r"(?:CPU|CORE|\w*NIC|\w*SWITCH): \d+$"
_UPPER_ROW = rf"\| ({BDF}) ([^|]*?) ?\| (?:\d+ %|N/A) (\d+ \S*C|N/A) (\S+) (?:\S+/(\d+) W)?"
_LOWER_ROW = r"\| (\d{1,6}) \S+ \S+ \S+ \| (\d+ %|N/A) [^|]*?(?:(\d+)/(\d+) ([MG]B) )?\|"


def parse_amd_smi(text: object) -> list[Gpu]:
    devices = read_devices(decode(text))
    if not devices:
        raise wrong_kind(text, "a list of GPUs from amd-smi", "amd-smi static")
    return physical_gpus(devices)


def read_devices(decoded: str) -> list[Device]:
    """The devices that amd-smi lists in this text; none in text of another kind."""
    listing = Listing("amd-smi")
    if re.search(r'"gpu"\s?:', decoded):
        for entry in _gpu_entries(documents(decoded, "amd-smi")):
            for section, key, value in _json_fields(entry):
                _note(listing, entry["gpu"], section, key, value)
    if "GPU:" in decoded:
        _read_text(listing, decoded)
    if "GPU-Name" in decoded:
        _read_table(listing, decoded)
    if any(column in decoded for column in ("GPU_T", "GFX%", "GFX_UTIL", "_ECC", "VRAM_US", " POWER")):
        _read_monitor(listing, decoded)
    if "LINK" in decoded:
        _read_links(listing, decoded)
    return listing.devices


def _note(listing: Listing, index: int, section: str, key: str, value: object) -> None:
    name = _KEYS.get(f"{section}.{key}".lower()) or _KEYS.get(key.lower())
    pages = _PAGES.get(section.lower()) if key.lower() == "page_address" else _PAGES.get(key.lower())
    if pages:  # one address after another, or the words that there is none
        listing.note(index)
        device = listing.by_index[index]
        device[pages] = device.get(pages, 0) + (key.lower() == "page_address")
    elif key.lower() == "process_info":
        listing.note(index)
    elif name:
        listing.note(index, asked="yes" if name == "temperature_c" else None)
        in_mib = name == "vram_bytes" and str(value).isdigit()  # early releases give no unit
        listing.note(index, **{name: f"{value} MB" if in_mib else value})


def _gpu_entries(found: list[Any]) -> Iterator[dict[str, Any]]:
    """Each GPU's entry: from a bare list before version 26, from ``gpu_data`` since, or alone for a single GPU."""
    for document in found:
        inner = document.get("gpu_data", document) if isinstance(document, dict) else document
        for entry in inner if isinstance(inner, list) else [inner]:
            if isinstance(entry, dict) and isinstance(entry.get("gpu"), int):
                yield entry


def _json_fields(content: object, section: str = "", key: str = "") -> Iterator[tuple[str, str, object]]:
    """Each value with its key, and the key above that."""
    if isinstance(content, list):
        for item in content:
            yield from _json_fields(item, section, key)
    elif not isinstance(content, dict):
        yield section, key, content
    elif "value" in content:
        yield section, key, f"{content['value']} {content.get('unit')}"
    else:
        for name, inner in content.items():
            yield from _json_fields(inner, key, name)


def _read_text(listing: Listing, decoded: str) -> None:
    """Indentation is often lost in a paste, so a key without a value is what opens a section."""
    index, section = None, ""
    for line in clean_lines(decoded):
        if found := re.fullmatch(r"GPU: (\d{1,6})", line):
            index, section = int(found[1]), ""
        elif re.match(_OTHER_DEVICE, line):
            index = None
        elif index is not None and (found := re.fullmatch(r"([A-Z_0-9]+):(?: (.*))?", line)):
            if found[2] is None:
                section = found[1]
            else:
                _note(listing, index, section, found[1], found[2])


def _read_table(listing: Listing, decoded: str) -> None:
    upper = None
    for line in clean_lines(decoded):
        if found := re.match(_UPPER_ROW, line):
            upper = found
        elif upper and (lower := re.match(_LOWER_ROW, line)):
            index = int(lower[1])
            listing.note(index, bdf=upper[1], temperature_c=upper[3], uncorrectable=upper[4], power_cap_w=upper[5])
            listing.note(index, asked="yes")
            listing.note(index, name=upper[2], device_id=upper[2])  # a GPU without a name shows its id
            listing.note(index, busy_percent=lower[2])
            listing.note(index, vram_used_bytes=f"{lower[3]} {lower[5]}", vram_bytes=f"{lower[4]} {lower[5]}")
            upper = None


def _read_monitor(listing: Listing, decoded: str) -> None:
    columns: list[str] = []
    for line in clean_lines(decoded):
        if re.fullmatch(_MONITOR, line[:400]):
            columns = line.split()
        elif not line[0].isdigit():
            columns = []
        elif columns and len(cells := re.findall(_CELL, line.replace("/ ", "/"))) == len(columns):
            row = dict(zip(columns, cells))
            if re.fullmatch(r"\d{1,6}", row["GPU"]):
                listing.note(int(row["GPU"]))
                for column, cell in row.items():
                    _note(listing, int(row["GPU"]), "", column, cell)


def _read_links(listing: Listing, decoded: str) -> None:
    """Read the tables of `amd-smi xgmi`, in which U is up, D down and X disabled."""
    for line in clean_lines(decoded):
        if (row := re.fullmatch(rf"GPU(\d{{1,6}}) ({BDF})((?: (?:[UDX]|SELF))+)", line)) and "U" in row[3]:
            listing.note(int(row[1]), bdf=row[2], xgmi_links_up=row[3].count("U"))
        elif row := re.match(rf"GPU(\d{{1,6}}) ({BDF}) (?:\d+ Gb/s|N/A) ", line):  # the table of rates
            listing.note(int(row[1]), bdf=row[2])
