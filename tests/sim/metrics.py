"""The binary file gpu_metrics. tests/integration/test_kernel_source.py checks these layouts against the kernel."""

import struct

NO_VALUE, WITHHELD = 0xFFFF, 2
THROTTLERS = ("prochot", "ppt", "socket_thm", "vr_thm", "hbm_thm")
ACCUMULATORS = ("accumulation_counter", *(f"{name}_residency_acc" for name in THROTTLERS))
PCIE_COUNTS = tuple(f"pcie_{name}_count_acc" for name in ("l0_to_recov", "replay", "nak_sent", "nak_rcvd"))


def _accumulators(start):
    return {name: (start + 4 * place, "I") for place, name in enumerate(ACCUMULATORS)}


def _xgmi(start):
    return {"xgmi_link_width": (start, "H"), "xgmi_link_speed": (start + 2, "H")}


def _pcie(link, counts, naks=True):
    fields = {"pcie_link_width": (link, "H"), "pcie_link_speed": (link + 2, "H")}
    places = [(counts, "Q"), (counts + 8, "Q"), *[(counts + 24, "I"), (counts + 28, "I")] * naks]
    return {**fields, **dict(zip(PCIE_COUNTS, places, strict=False))}


_SENSORS = {"temperature_hotspot": (4, "H"), "curr_socket_power": (10, "H"), "average_gfx_activity": (12, "H")}
_SINCE_7 = {**_SENSORS, **_accumulators(40), **_xgmi(72), "xgmi_link_status": (264, "8H"), "num_partition": (338, "H")}
_SINCE_7.update(_pcie(68, 104))
# By content revision: the size, and each field's offset and form.
LAYOUTS = {
    3: (120, {"temperature_hotspot": (6, "H"), "indep_throttle_status": (112, "Q")}),
    4: (288, {**_SENSORS, **_xgmi(52), **_pcie(48, 80, naks=False)}),
    5: (360, {**_SENSORS, **_xgmi(116), **_pcie(112, 144)}),
    6: (1664, {**_SENSORS, **_accumulators(32), **_xgmi(64), **_pcie(60, 96), "num_partition": (306, "H")}),
    7: (2208, _SINCE_7),
    8: (3872, _SINCE_7),
}
# Revision 9 describes itself: each field's id and form.
ATTRIBUTES = {
    "temperature_hotspot": (0, "H"),
    "curr_socket_power": (3, "H"),
    "average_gfx_activity": (4, "H"),
    **{name: (9 + place, "I") for place, name in enumerate(ACCUMULATORS)},
    "pcie_link_width": (16, "H"),
    "pcie_link_speed": (17, "H"),
    "xgmi_link_width": (18, "H"),
    "xgmi_link_speed": (19, "H"),
    **dict(zip(PCIE_COUNTS, [(24, "Q"), (25, "Q"), (27, "I"), (28, "I")], strict=True)),
    "xgmi_link_status": (31, "8H"),
    "num_partition": (38, "H"),
}
TYPES = "BbHhIiQq"


def values(gpu, peers, uptime_s):
    """A port that leads to no GPU is disabled, and the kernel then leaves its state as all ones."""
    return {
        "temperature_hotspot": 41,
        "curr_socket_power": 140,
        "average_gfx_activity": 0,
        "indep_throttle_status": 0,
        **dict.fromkeys(ACCUMULATORS, 0),
        "accumulation_counter": uptime_s * 1000,
        "pcie_link_width": gpu.pci.width or 16,  # a virtual function's own is 0
        "pcie_link_speed": round(10 * gpu.pci.speed),
        **dict.fromkeys(PCIE_COUNTS, 0),
        "xgmi_link_width": 16 if peers else 0,
        "xgmi_link_speed": 32 if peers else 0,
        "xgmi_link_status": [WITHHELD] * 8 if gpu.virtual else [NO_VALUE] * (8 - peers) + [1] * peers,
        "num_partition": gpu.partitions,
        **gpu.metrics,
    }


def pack(layout, fields):
    def packed(form, value):
        return struct.pack(f"<{form}", *(value if isinstance(value, list) else [value]))

    if layout in LAYOUTS:
        data = bytearray(b"\xff" * LAYOUTS[layout][0])
        for name, (offset, form) in LAYOUTS[layout][1].items():
            data[offset : offset + struct.calcsize(form)] = packed(form, fields[name])
    else:
        data = bytearray(struct.pack("<4xi", len(ATTRIBUTES)))
        for name, (number, form) in ATTRIBUTES.items():
            encoding = TYPES.index(form[-1]) << 20 | number << 10 | int(form[:-1] or 1)
            data += struct.pack("<Q", encoding) + packed(form, fields[name])
    data[:4] = struct.pack("<HBB", len(data), 1, layout)
    return bytes(data)
