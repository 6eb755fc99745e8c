"""The binary file gpu_metrics, by the layouts of the kernel's kgd_pp_interface.h."""

from __future__ import annotations

import struct
from typing import NamedTuple

# The firmware's counter of samples, and then of those in which each limit held the clocks down.
COUNTERS = ("samples", "prochot", "power", "socket_heat", "regulator_heat", "memory_heat")
PCIE_ERRORS = ("recoveries", "replays", "naks_sent", "naks_received")


def _pcie(link: int, recoveries: int, naks: bool = True) -> dict[str, int]:
    counts = dict(zip(PCIE_ERRORS, (0, 8, 24, 28) if naks else (0, 8)))
    return {"pcie_width": link, "pcie_speed": link + 2, **{name: recoveries + at for name, at in counts.items()}}


# Format 1, by content revision: the size, and the offsets of the fields that we read.
LAYOUTS: dict[int, tuple[int, dict[str, int]]] = {
    1: (96, {}),
    2: (104, {}),
    3: (120, {"flags": 112}),
    4: (288, {"width": 52, "speed": 54, **_pcie(48, 80, naks=False)}),
    5: (360, {"width": 116, "speed": 118, **_pcie(112, 144)}),
    6: (1664, {"counters": 32, "width": 64, "speed": 66, **_pcie(60, 96)}),
    7: (2208, {"counters": 40, "width": 72, "speed": 74, "links": 264, **_pcie(68, 104)}),
    8: (3872, {"counters": 40, "width": 72, "speed": 74, "links": 264, **_pcie(68, 104)}),
}
_FORMS = {"flags": "Q", "counters": "6I", "width": "H", "speed": "H", "links": "8H"}
_FORMS.update(zip(("pcie_width", "pcie_speed", *PCIE_ERRORS), "HHQQII"))
# Revision 9 is a list of attributes, each after a word that gives its type, id and number of values.
ATTRIBUTES = {**dict.fromkeys(range(9, 15), "counters"), 18: "width", 19: "speed", 31: "links"}
ATTRIBUTES.update(zip((16, 17, 24, 25, 27, 28), ("pcie_width", "pcie_speed", *PCIE_ERRORS)))
_TYPES = "BbHhIiQq"
_HEAT_FLAGS = 0xFFFF << 32  # the temperature and PROCHOT bits of amdgpu_smu.h
_STATES = {0: "down", 1: "up"}  # a port that is disabled, or hidden from a guest, has any other value


class Metrics(NamedTuple):
    """The fields that we use. One that the layout lacks is None or empty."""

    layout: str
    known: bool = False
    xgmi_links: list[str] = []  # noqa: RUF012
    xgmi_width: int | None = None
    xgmi_gbit_s: int | None = None  # of a lane
    throttle: dict[str, int] = {}  # noqa: RUF012
    throttled_by_heat: bool | None = None  # at this moment
    pcie_width: int | None = None  # of the real link, which a virtual machine cannot see on its bus
    pcie_gt_s: float | None = None
    pcie_errors: dict[str, int] = {}  # noqa: RUF012


def parse(data: bytes) -> Metrics | None:
    if len(data) < 4:
        return None
    size, major, minor = struct.unpack_from("<HBB", data)
    layout = f"{major}.{minor}"
    try:
        if major == 1 and minor == 9:
            fields = _attributes(data)
        elif major == 1 and minor in LAYOUTS and size == LAYOUTS[minor][0]:
            fields = {name: _values(_FORMS[name], data, offset) for name, offset in LAYOUTS[minor][1].items()}
        else:
            return Metrics(layout)
    except (struct.error, IndexError):
        return Metrics(layout)
    flags = fields.get("flags", [None])[0]
    counts = {name: count for name, count in zip(COUNTERS, fields.get("counters", ())) if count is not None}
    lanes, tenths = (fields.get(name, [None])[0] for name in ("pcie_width", "pcie_speed"))
    return Metrics(
        layout,
        known=True,
        xgmi_links=[_STATES[state] for state in fields.get("links", ()) if state in _STATES],
        xgmi_width=fields.get("width", [None])[0] or None,
        xgmi_gbit_s=fields.get("speed", [None])[0] or None,
        throttle=counts if len(counts) == len(COUNTERS) and counts["samples"] else {},
        throttled_by_heat=None if flags is None else bool(flags & _HEAT_FLAGS),
        pcie_width=lanes or None,
        pcie_gt_s=tenths / 10 if lanes and tenths else None,  # where the firmware gives no link, the driver says 2.5
        pcie_errors={name: count for name in PCIE_ERRORS if (count := fields.get(name, [None])[0]) is not None},
    )


def _values(form: str, data: bytes, offset: int) -> list[int | None]:
    """A field's values, with None for all ones, which is how the driver marks a value that it cannot fill."""
    ones = (1 << 8 * struct.calcsize(form[-1])) - 1
    return [None if value == ones else value for value in struct.unpack_from(f"<{form}", data, offset)]


def _attributes(data: bytes) -> dict[str, list[int | None]]:
    found, offset = {}, 8
    for _attribute in range(struct.unpack_from("<I", data, 4)[0]):
        (word,) = struct.unpack_from("<Q", data, offset)
        form = f"{word & 0x3FF}{_TYPES[word >> 20 & 0xF]}"
        found[word >> 10 & 0x3FF] = _values(form, data, offset + 8)
        offset += 8 + struct.calcsize(f"<{form}")
    fields: dict[str, list[int | None]] = {}
    for number, name in ATTRIBUTES.items():
        fields.setdefault(name, []).extend(found.get(number) or [None])
    return fields


def shares(before: dict[str, int], after: dict[str, int]) -> dict[str, float]:
    """For each limit, the share of the time between two readings that it throttled. Empty if a counter wrapped."""
    gained = {name: after[name] - before.get(name, 0) for name in after}
    samples = gained.pop("samples", 0)
    if samples <= 0 or not all(0 <= count <= samples for count in gained.values()):
        return {}
    return {name: count / samples for name, count in gained.items()}
