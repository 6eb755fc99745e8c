"""Take the site's own Enroot, and give it a hook for AMD's devices."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any

from ..._base.versions import numbers
from ..._system.changes import HEADER, Changes, SetupError, read
from ..._system.packages import Packages
from .install import Need, Version

OLDEST = "3.4"
# The name sorts after 99-mellanox.sh, whose choice of RDMA devices stands.
HOOK_NAME = "99-rocm-gpuops.sh"
HOOK = f"""#!/bin/sh
{HEADER}# Show AMD's GPUs and the RDMA devices where ENROOT_RESTRICT_DEV hides them. Groups and cgroups still apply.
rdma=/dev/infiniband
if [ -n "${{MELLANOX_VISIBLE_DEVICES-}}" ] || grep -q '^MELLANOX_VISIBLE_DEVICES=' "$ENROOT_ENVIRON"; then rdma=; fi
for device in /dev/kfd /dev/dri $rdma; do
    if [ -e "$device" ] && [ ! -e "$ENROOT_ROOTFS$device" ]; then
        echo "$device $device none x-create=auto,rbind,rw,nosuid,noexec,private" >> "$ENROOT_MOUNTS"
    fi
done
"""
WAY_OUT = "install it from https://github.com/NVIDIA/enroot/releases, or set rocm_container_engine: apptainer"


def provide(changes: Changes, _options: dict[str, Any]) -> Version | None:
    program = shutil.which("enroot")
    # Enroot is a script that names its version and its folder. To run it would make folders, in check mode too.
    script = (read(program) or "") if program else ""
    version = re.search(r'ENROOT_VERSION="([^"]+)"', script)
    folder = re.search(r'ENROOT_SYSCONF_PATH\s+"(/[^"]+)"', script)
    if program and not (version and folder):
        raise SetupError(f"{program} is not Enroot's own script, so its hooks cannot be found. Put that first on PATH.")
    need = Need("enroot", numbers(version[1]) if version else None, OLDEST, WAY_OUT)
    if not need.is_met or not folder:
        raise SetupError(f"{need}. The role uses the site's own: {WAY_OUT}.")
    # Without Pyxis, Enroot starts an image file through these. Before version 4 it always needs both.
    Packages(changes).ensure([name for name in ("squashfuse", "fuse-overlayfs") if not shutil.which(name)])
    hook = Path(folder[1], "hooks.d", HOOK_NAME)
    written = changes.write(hook, HOOK)
    if (written or not os.access(hook, os.X_OK)) and changes.record(f"make {hook} executable"):
        hook.chmod(0o755)
    return need.version
