"""Put the check, its settings and its timer on a node."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base import files, pack
from ..._base.errors import InputError
from ..._system import systemd
from ..._system.changes import HEADER, Changes, read
from .. import record
from . import examine, idle, main, settings, site

PROGRAM = Path("/usr/local/sbin/gpuops-node-check")
SERVICE = systemd.Unit("gpuops-node-check.service", wanted_by=None)
TIMER = systemd.Unit("gpuops-node-check.timer", wanted_by="timers.target")


def check_path(path: str, name: str) -> None:
    """Refuse a path that needs quoting: unit files and slurm.conf each treat quotes, spaces, # and % differently."""
    if not re.fullmatch(r"/[\w./+@-]+", path, re.ASCII):
        raise InputError(f"{name} is {path!r}. Give an absolute path of letters, digits and ./+@_-")


def program(changes: Changes, given: Mapping[str, Any], gpus: int) -> None:
    earlier = 0
    with contextlib.suppress(InputError):
        earlier = settings.load(None, None)["gpus"] or 0
    # Never lower the count, or a rerun would hide a lost GPU.
    most = given.get("rocm_expect", {}).get("gpus") or max(gpus, earlier)
    changes.write(
        settings.PATH, settings.dump({**given, "gpus": most, "validate_history_dir": _shared(changes, given)})
    )
    sources = pack.sources(main)
    digest = hashlib.sha256(repr(sources).encode() + importlib.util.MAGIC_NUMBER).hexdigest()
    header = f"#!{sys.executable} -IS\n# Written by gpuops.rocm: {digest}\n".encode()
    current = os.access(PROGRAM, os.X_OK) and PROGRAM.read_bytes().startswith(header)
    if not current and changes.record(f"install {PROGRAM}"):
        PROGRAM.parent.mkdir(parents=True, exist_ok=True)
        packed = pack.archive(sources, compiled=True, header=header)
        files.write_new(PROGRAM, packed, 0o755)  # slurmd must never find it without its mode


def _shared(changes: Changes, given: Mapping[str, Any]) -> str | None:
    """The ledger's folder, if this host has it too. In a dry run the controller has not made its inbox."""
    folder = given.get("validate_history_dir")
    if folder and not os.path.isdir(folder if changes.check_mode else os.path.join(folder, record.INBOX)):
        changes.warnings.append(
            f"{folder} is not shared with this host, so its check neither sees the ledger nor reports to it. "
            "Put validate_history_dir on a file system that the controller and the nodes mount."
        )
        return None
    return folder


def timer(changes: Changes, folder: str | None, seconds: int) -> None:
    if not folder:
        _remove_timer(changes)
        return
    if not os.path.isdir(folder) and changes.record(f"create {folder}"):
        os.makedirs(folder)
    title = "[Unit]\nDescription=Check the GPU node for node_exporter\n"
    service = f"ExecStart={PROGRAM} --metrics {folder}/gpuops_rocm.prom\nSuccessExitStatus=1\nTimeoutStartSec=60\n"
    beat = f"OnActiveSec=10\nOnUnitActiveSec={seconds}\nAccuracySec=5\n\n[Install]\nWantedBy=timers.target\n"
    written = [
        SERVICE.install(changes, f"{HEADER}{title}\n[Service]\nType=oneshot\n{service}"),
        TIMER.install(changes, f"{HEADER}{title}\n[Timer]\n{beat}"),
    ]
    if systemd.running():
        active = systemd.show([TIMER.name], "ActiveState").get(TIMER.name, {}).get("ActiveState") == "active"
        if any(written) or not active:
            systemd.reload(changes)
            changes.run(f"start {TIMER.name}", ["systemctl", "restart", TIMER.name])


def remove(changes: Changes) -> None:
    _remove_timer(changes)
    for path in (PROGRAM, examine.HISTORY, site.HANDED_IN, idle.SUBMITTED, idle.ENDED, idle.LOG):
        changes.remove(path, show=False)
    changes.remove(settings.PATH)


def _remove_timer(changes: Changes) -> None:
    if TIMER.path.exists():
        if systemd.show([TIMER.name]):
            changes.run(f"stop {TIMER.name}", ["systemctl", "stop", TIMER.name])
        if metrics := re.search(r"--metrics (\S+)", read(SERVICE.path) or ""):
            changes.remove(metrics[1])  # or node_exporter would keep serving stale metrics
        SERVICE.remove(changes)
        TIMER.remove(changes)
        systemd.reload(changes)
