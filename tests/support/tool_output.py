"""Listings of MI300X nodes of which we have no capture, in the layouts that the tools print."""

MI300X_BYTES = 206141652992


def amd_smi_table(gpus, celsius=43, uncorrectable=0, busy=0):
    """What a bare ``amd-smi`` prints since version 26. The readings are the first GPU's."""
    lines = [
        "| BDF                        GPU-Name | Mem-Uti   Temp   UEC       Power-Usage |",
        "| GPU  HIP-ID  OAM-ID  Partition-Mode | GFX-Uti    Fan               Mem-Usage |",
    ]
    for index in range(gpus):
        heat, errors, use = (43, 0, 0) if index else (celsius, uncorrectable, busy)
        lines += [
            f"| 0000:1{index}:00.0    AMD Instinct MI300X | 0 %      {heat} °C   {errors}           157/750 W |",
            f"|   {index}       {index}       1        SPX/NPS1 | {use} %        N/A           285/196592 MB |",
        ]
    return "\n".join(lines) + "\n"


def rocm_smi_table(partition_ids):
    rows = (
        f"{index}  2  0x74a1,  4254  48.0°C  142.0W  NPS4, CPX, {part}  122Mhz  900Mhz  0%  auto  750.0W  0%  0%"
        for index, part in enumerate(partition_ids)
    )
    return "\n".join(
        ["Device  Node  IDs  Temp  Power  Partitions  SCLK  MCLK  Fan  Perf  PwrCap  VRAM%  GPU%", *rows, ""]
    )


def rocminfo_agents(gpus):
    """A processor, and an agent for each ``(BDFID, compute units, KiB)``."""
    text = "Agent 1\n  Name: AMD EPYC 9474F\n  Device Type: CPU\n  BDFID: 0\n"
    for number, (location, units, kib) in enumerate(gpus, 2):
        text += (
            f"Agent {number}\n  Name: gfx942\n  Uuid: GPU-XX\n  Device Type: GPU\n  Chip ID: 29857(0x74a1)\n"
            f"  BDFID: {location}\n  Compute Unit: {units}\n"
            f"      Segment: GLOBAL; FLAGS: COARSE GRAINED\n      Size: {kib}({kib:#x}) KB\n"
            "      Segment: GROUP\n      Size: 64(0x40) KB\n"
        )
    return text
