"""Azure's virtual machines with AMD GPUs.

Sources, as of software.DATE: Microsoft's pages on ROCm and on the AMD GPU Driver Extension, and Azure/azhpc-images.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

ASSET_TAG = "7783-7084-3265-9085-8269-3286-77"  # in the DMI data of every Azure machine
IMAGE_FILES = ("/etc/systemd/system/rocmstartup.service", "/opt/azurehpc/component_versions.txt")
EXTENSION = "/var/lib/waagent/Microsoft.HpcCompute.AmdGpuDriverLinux"  # and its version
EXTENSION_LOG = "/var/log/azure/amd-vmext-status"


class Series(NamedTuple):
    name: str
    model: str
    size: str  # a pattern for the names of its sizes
    systems: tuple[str, ...]
    gpus: int | None = None  # where all must have appeared before the driver loads
    unload: tuple[str, ...] = ()
    options: Mapping[str, str] = {}


SERIES = (
    Series("ND MI300X v5", "MI300X", r"ND\w*_MI300X_v5", ("ubuntu", "rhel", "sles", "azurelinux"),
           gpus=8, unload=("hyperv_drm",), options={"ip_block_mask": "0x7f"}),
    Series("NGads V620", "PRO V620", r"NG\w*_V620_v1", ("ubuntu",)),
    Series("NVads V710 v5", "PRO V710", r"NV\w*_V710_v5", ("ubuntu", "rhel")),
)  # fmt: skip
