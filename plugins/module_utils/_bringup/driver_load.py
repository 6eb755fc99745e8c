"""Have the amdgpu module loaded, now and at each boot."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._base import process
from .._base.errors import InputError
from .._catalog import gpus
from .._catalog.azure import Series
from .._system import systemd
from .._system.changes import HEADER, Changes, Record, SetupError, complaint, read
from .._system.systemd import EXPORTER, JOB_STARTERS

CONF = "/etc/modprobe.d/gpuops-rocm-amdgpu.conf"
SCRIPT = "/usr/local/sbin/gpuops-load-amdgpu"
UNIT = systemd.Unit("gpuops-amdgpu.service")
GPU_WAIT_S = 900
LOAD_S = 600
OTHERS_WAIT_S = 1800
# Where an image or an administrator would put a `modprobe amdgpu`.
BOOT_FILES = (
    "etc/systemd/system/*.service", "etc/init.d/*", "etc/rc.local", "etc/rc.d/rc.local", "etc/crontab", "etc/cron.d/*",
    "var/spool/cron/root", "var/spool/cron/*/root", "var/lib/cloud/scripts/per-boot/*",
)  # fmt: skip
UNIT_TEXT = f"""{HEADER}[Unit]
Description=Load the amdgpu driver once the system is up
After=network.target
Before={JOB_STARTERS} {EXPORTER} display-manager.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={SCRIPT}
TimeoutStartSec={GPU_WAIT_S + LOAD_S}

[Install]
WantedBy=multi-user.target
"""


def read_options(options: Mapping[str, Any] | None, name: str) -> dict[str, str]:
    found = {str(key): str(int(value) if isinstance(value, bool) else value) for key, value in (options or {}).items()}
    for key, value in found.items():
        if not re.fullmatch(r"\w+", key, re.ASCII) or not re.fullmatch(r"[\w.,:;/+-]+", value, re.ASCII):
            raise InputError(f"{name} has {key!r}: {value!r}. Give parameters of amdgpu, such as {{noretry: 1}}.")
    return found


def conf_text(blacklist: bool, options: Mapping[str, str]) -> str:
    lines = ["blacklist amdgpu\n"] if blacklist else []
    lines += [f"options amdgpu {key}={value}\n" for key, value in sorted(options.items())]
    return HEADER + "".join(lines) if lines else ""


def script_text(series: Series | None) -> str:
    lines = [f"#!/bin/sh\n{HEADER}"]
    model = gpus.by_name(series.model) if series else None
    if series and series.gpus and model:
        ids = " ".join(f"-e {device:#x}" for device in model.ids + model.virtual_ids)
        lines.append(
            f"for _each in $(seq {GPU_WAIT_S // 5}); do\n"
            f'    [ "$(cat /sys/bus/pci/devices/*/device | grep -cx {ids})" -ge {series.gpus} ] && break\n'
            "    sleep 5\ndone\n"
        )
    lines += [f"modprobe -r {module}\n" for module in (series.unload if series else ())]
    return "".join(lines) + "exec modprobe --ignore-install amdgpu\n"


def other_loaders(root: Path = Path("/")) -> list[str]:
    """The files, other than ours, that load the driver at boot."""
    found = []
    for path in sorted(path for pattern in BOOT_FILES for path in root.glob(pattern) if path.is_file()):
        with contextlib.suppress(OSError, InputError):
            if re.search(r"(?m)^[^#\n]*\bmodprobe +(-[^r\s]\S* +)*amdgpu\b", read(path) or ""):
                found.append(f"/{path.relative_to(root)}")
    return found


def _running(paths: Sequence[str]) -> str | None:
    """The first of these paths that is a running script, or a folder with a running script."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program, *words = (folder / "cmdline").read_text(errors="replace").split("\0")
            script = next((word for word in words if not word.startswith("-")), "")
            if script and re.search(r"(^|/)((ba|da)?sh|python[\d.]*)$", program):
                script = os.path.normpath(os.path.join(os.readlink(folder / "cwd"), script))
                for path in paths:
                    if script.startswith(path):
                        return path
    return None


def wait_for(paths: Sequence[str]) -> bool:
    """Wait for someone else's installer or loader to finish. Returns whether one was running."""
    first = paths and _running(paths)
    if first and not process.poll(lambda: not _running(paths), OTHERS_WAIT_S, 2):
        raise SetupError(f"{first} is still running after {OTHERS_WAIT_S // 60} minutes. Run again when it has ended.")
    return bool(first)


def configure(changes: Changes, record: Record, text: str) -> None:
    """The initramfs has its own copy of modprobe.d, and may load the driver before the disk is mounted."""
    if text:
        changes.write(CONF, text)
    else:
        changes.remove(CONF)
    if record.get("initramfs", "") != text:
        tools = (["update-initramfs", "-u", "-k", "all"], ["dracut", "--force", "--regenerate-all"])
        argv = next((argv for argv in tools if shutil.which(argv[0])), None)
        if argv:
            changes.run("rebuild the initramfs", argv, 1800)
        record.set(initramfs=text)


def set_unit(changes: Changes, wanted: bool, series: Series | None) -> None:
    before = len(changes.actions)
    if wanted:
        changes.write(SCRIPT, script_text(series))
        if os.path.exists(SCRIPT) and not os.access(SCRIPT, os.X_OK) and changes.record(f"make {SCRIPT} executable"):
            os.chmod(SCRIPT, 0o755)
        UNIT.install(changes, UNIT_TEXT)
    else:
        UNIT.remove(changes)
        changes.remove(SCRIPT)
    if len(changes.actions) > before:
        systemd.reload(changes)


def load(changes: Changes, series: Series | None) -> None:
    if changes.record("load amdgpu"):
        for module in series.unload if series else ():
            process.run(["modprobe", "-r", module], 60)
        conf = read(CONF) or ""
        options = [f"{key}={value}" for key, value in (series.options if series else {}).items() if key not in conf]
        result = process.run(["modprobe", "--ignore-install", "amdgpu", *options], LOAD_S)
        if result.rc != 0:
            rejected = "Secure Boot rejected its key. " if "rejected" in result.stderr else ""
            raise SetupError(f"Could not load amdgpu: {rejected}{complaint(result)}\n`dmesg` may say more.")
