"""The hardware of a simulated node, and the profiles that tests choose from."""

from dataclasses import dataclass, field

GIB = 1 << 30
HIVE = 11806858168547542311
BUSES = (0x05, 0x15, 0x65, 0x75, 0x85, 0x95, 0xE5, 0xF5)


@dataclass
class Device:
    """A PCI device. ``files`` adds to or replaces what is in its sysfs folder; None removes a file."""

    bdf: str
    vendor: int
    device: int
    pci_class: int = 0x060400
    parent: "Device | None" = None
    driver: "str | None" = "pcieport"
    width: int = 16
    max_width: int = 16
    speed: float = 32.0
    max_speed: float = 32.0
    acs: bool = False
    fatal_flag: bool = False  # in its status register
    slot: "str | None" = None  # the name of the slot that has its address
    files: dict = field(default_factory=dict)


@dataclass
class Gpu:
    pci: Device
    gfx: int
    compute_units: int
    vram: int
    hive: int = 0
    partitions: int = 1
    in_kfd: bool = True
    hidden: bool = False
    atomics: bool = True
    ras: bool = True
    virtual: bool = False
    shares_gpu: bool = False  # a virtual function that is one of several on its GPU gets no sensors
    apu: bool = False
    watts: int = 750  # its default power cap
    vbios: str = "113-M3000100-102"
    unique_id: int = 0
    mec_firmware: int = 177
    screen: "bool | None" = None  # whether a screen is plugged in; None: the GPU has no connector
    screen_off: bool = False  # nothing has set a mode on it
    connector: str = "DP"
    sensors: dict = field(default_factory=dict)  # in its hwmon folder
    layout: "int | None" = 8  # of gpu_metrics, whose format is 1
    metrics: dict = field(default_factory=dict)  # fields of gpu_metrics, by the kernel's names


@dataclass
class Port:
    name: str
    pci: Device
    link_layer: str = "InfiniBand"
    interface: "str | None" = None
    files: dict = field(default_factory=dict)  # in the port's folder
    net_files: dict = field(default_factory=dict)  # in its interface's folder


@dataclass
class Node:
    gpus: list
    ports: list = field(default_factory=list)
    others: list = field(default_factory=list)  # PCI devices
    driver: bool = True
    virtual_machine: bool = False
    log: list = field(default_factory=list)  # (seconds ago, message)
    files: dict = field(default_factory=dict)  # by their paths from the root
    modes: dict = field(default_factory=dict)
    batch: str = "69241200"  # part of the node's serial number and of its GPUs' serial numbers


def address(bus, device=0, function=0):
    return f"0000:{bus:02x}:{device:02x}.{function}"


def instinct(device, gfx, compute_units, vram_gib, count=8, ports=True, hive=HIVE, **details):
    """Each GPU shares a PCIe switch with one RDMA port."""
    node = Node([])
    for index, bus in enumerate(BUSES[:count]):
        root = Device(address(bus - 5, 1, 1), 0x1022, 0x153E)
        switch = Device(address(bus - 4), 0x1000, 0xC030, parent=root)
        down = [Device(address(bus - 3, slot), 0x1000, 0xC030, parent=switch) for slot in (0, 1)]
        down[0].slot, down[1].slot = str(21 + index), str(31 + index)  # on the bridges, as in the capture of lspci
        pci = Device(address(bus), 0x1002, device, 0x120000, down[0], "amdgpu")
        node.gpus.append(Gpu(pci, gfx, compute_units, vram_gib * GIB - (16 << 20), hive if count > 1 else 0, **details))
        node.gpus[-1].unique_id = 0xE3AA1B2C3D4E5F00 + index
        if ports:
            node.ports.append(
                Port(f"mlx5_{index}", Device(address(bus + 1), 0x15B3, 0x1021, 0x020700, down[1], "mlx5_core"))
            )
    return node


def mi355x():
    return instinct(0x75A3, 90500, 256, 288, watts=1400, vbios="113-M355-01-1K1-010C", layout=9)


def roce(stem="mlx5_", **adapter):
    node = mi355x()
    for index, port in enumerate(node.ports):
        port.name, port.link_layer, port.interface = f"{stem}{index}", "Ethernet", f"rdma{index}"
        vars(port.pci).update(pci_class=0x020000, **adapter)
    return node


def virtual(**details):
    node = instinct(0x74B5, 90402, 304, 192, virtual=True, **details)
    node.virtual_machine = True
    for index, gpu in enumerate(node.gpus):
        gpu.pci = Device(f"{index + 2:04x}:00:00.0", 0x1002, 0x74B5, 0x120000, None, "amdgpu", width=0, max_width=255)
    return node


def radeon(count):
    """Each card has a switch on board, so its own link always reads x16. The slot is two hops up."""
    node = Node([])
    for index in range(count):
        bus, slow = 3 + 3 * index, {"speed": 16.0, "max_speed": 16.0}
        root = Device(address(0, 1, index + 1), 0x1022, 0x14DB, **slow)
        up = Device(address(bus - 2), 0x1002, 0x1478, parent=root, slot=str(index + 1), **slow)
        down = Device(address(bus - 1), 0x1002, 0x1479, parent=up, **slow)
        pci = Device(address(bus), 0x1002, 0x744C, 0x030000, down, "amdgpu", **slow)
        node.gpus.append(Gpu(pci, 110000, 96, 24 * GIB - (16 << 20), ras=False, watts=339, screen=False, layout=3))
        node.gpus[-1].unique_id = 0x0A1B2C3D4E5F6070 + index
    return node


PROFILES = {
    "mi355x": mi355x,
    "mi355x_roce": roce,
    "mi355x_ionic": lambda: roce("ionic_", vendor=0x1DD8, device=0x1002, driver="ionic"),
    "mi355x_bnxt": lambda: roce("bnxt_re", vendor=0x14E4, device=0x1760, driver="bnxt_en"),
    "mi350p": lambda: instinct(0x75A8, 90500, 128, 144, count=4, ports=False, hive=0, watts=600, layout=9),
    "mi210": lambda: instinct(0x740F, 90010, 104, 64, count=4, ports=False, watts=300, layout=3),
    "mi300x": lambda: instinct(0x74A1, 90402, 304, 192),
    "mi308x": lambda: instinct(0x74A2, 90402, 80, 192, watts=650),
    "mi300x_single": lambda: instinct(0x74A1, 90402, 304, 192, count=1, ports=False),
    "mi300x_virtual": virtual,
    "mi300x_shared": lambda: virtual(shares_gpu=True, ras=False, layout=None),
    "mi300a": lambda: instinct(0x74A0, 90402, 228, 128, count=4, ports=False, watts=550, apu=True),
    "future": lambda: instinct(0x75F0, 130000, 512, 432, watts=2000, layout=9),
    "radeon": lambda: radeon(1),
    "radeon_pair": lambda: radeon(2),
}
