"""The host's libibverbs providers, for containers whose own do not match the host's drivers."""

from __future__ import annotations

import glob
import os
from pathlib import Path

from .._catalog.rdma import PROVIDERS

ASKED = Path("/etc/gpuops/host-provider")  # the role rdma writes it
INSIDE = "/opt/gpuops-rdma"
# In the order in which libibverbs would find them. Vendors' installers use /usr/local.
FOLDERS = (
    "usr/lib/*/libibverbs",
    "usr/lib64/libibverbs",
    "usr/local/lib*",
    "usr/local/lib/*",
    "usr/lib64",
    "usr/lib/*",
)


def of_host(root: str = "/") -> tuple[list[str], dict[str, str]]:
    """The mounts and variables that give a container the host's providers.

    Nothing of the image is hidden: libibverbs tries the providers in RDMAV_DRIVERS before its own. It adds the number
    of its private interface to each name, so it loads only one that was built for it.
    """
    drivers = {
        os.path.basename(os.path.realpath(path)) for path in glob.glob(f"{root}sys/class/infiniband/*/device/driver")
    }
    files: dict[str, str] = {}
    for name in sorted(PROVIDERS[driver] for driver in drivers if driver in PROVIDERS):
        for folder in FOLDERS:
            for path in sorted(glob.glob(f"{root}{folder}/lib{name}-rdmav*.so")):
                files.setdefault(os.path.basename(path), os.path.realpath(path))
    names = dict.fromkeys(f"{INSIDE}/{file.partition('-')[0]}" for file in files)
    mounts = [f"{path}:{INSIDE}/{file}:ro" for file, path in files.items()]
    return mounts, {"RDMAV_DRIVERS": ":".join(names)} if files else {}
