"""The model cache: where it lies, what it lacks, and filling it. Its layout is that of HF_HOME."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Callable

from ..._containers import engines
from ..._containers.images.store import amount, free_bytes
from ..._system.changes import SetupError, read
from .hub import Hub
from .model import Model

ON_THE_ROOT_DISK = "/var/cache/gpuops/hf"
KEEP_FREE = 2 << 30
STALLED_S = 900
_NOT_FOR_DATA = re.compile(r"/(boot|dev|etc|home|media|nix|proc|root|run|snap|sys|tmp|usr|var)?(/.*)?")
_PASSED_ON = re.compile(r"(?i:(https?|all|no)_proxy)|HF_(HUB_(DISABLE_XET|\w+_TIMEOUT)|XET_\w+)")

# Run by the image's own huggingface_hub. The token comes by standard input, so no engine records it.
_PROGRAM = """import glob, json, sys
from huggingface_hub import snapshot_download
asked = json.loads(sys.stdin.readline())
snapshot_download(asked["name"], revision=asked["commit"], token=asked["token"] or False,
                  allow_patterns=[glob.escape(path) for path in asked["files"]])
"""


def data_drive(mounts: str, size: Callable[[str], int] = lambda path: shutil.disk_usage(path).total) -> str | None:
    """/data where that is mounted; else the largest local drive, if the root disk is smaller."""
    rows = [line.split() for line in mounts.splitlines() if len(line.split()) > 3]
    if any(row[1] == "/data" for row in rows):
        return "/data"
    local = [
        path
        for _source, path, kind, options, *_rest in rows
        if kind in ("ext4", "xfs", "btrfs", "zfs") and "rw" in options.split(",")
        if re.fullmatch(r"[\w./-]+", path) and not _NOT_FOR_DATA.fullmatch(path)
    ]
    return max((path for path in local if size(path) > size("/")), key=size, default=None)


def default_folder() -> str:
    drive = data_drive(read("/proc/mounts") or "") or ("/data" if os.path.isdir("/data") else None)
    return f"{drive}/hf" if drive else ON_THE_ROOT_DISK


def check_folder(folder: str) -> None:
    if os.path.isfile(folder) or not (folder == ON_THE_ROOT_DISK or os.path.isdir(os.path.dirname(folder))):
        raise SetupError(
            f"The model cache is {folder}, which must be a folder, or a new name in a folder that exists. Is the drive "
            "mounted? vllm_cache_dir moves it."
        )


def _repository(folder: str, model: Model) -> Path:
    return Path(folder, "hub", f"models--{model.name.replace('/', '--')}")


def snapshot(folder: str, model: Model) -> str:
    return str(_repository(folder, model) / "snapshots" / model.commit) if model.commit else model.name


def missing(folder: str, model: Model) -> dict[str, int]:
    place = Path(snapshot(folder, model))
    return {name: size for name, size in model.files.items() if _size(place / name) != size}


def _size(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.stat().st_size
    return None


def key(model: Model) -> tuple[str, str | None, frozenset[str]]:
    """Models with the same key are one download."""
    return model.name, model.commit, frozenset(model.files)


def check_room(folder: str, models: Iterable[Model]) -> None:
    lacking = {key(model): sum(missing(folder, model).values()) for model in models if model.commit}
    wanted, free = sum(lacking.values()), free_bytes(folder)
    if wanted and wanted + KEEP_FREE > free:
        names = " and ".join(name for (name, *_rest), size in lacking.items() if size)
        raise SetupError(
            f"The download of {names} takes {amount(wanted)}, and {folder} has {amount(free)} free, of which "
            f"{amount(KEEP_FREE)} must stay free. Free space, or set vllm_cache_dir to a folder on a larger drive."
        )


def _received(folder: str, model: Model) -> int:
    """The bytes downloaded so far. They are counted in blocks, since a client may size a file before it fills it."""
    total = 0
    for path in (_repository(folder, model) / "blobs").glob("*"):
        with contextlib.suppress(OSError):
            total += path.stat().st_blocks * 512
    return total


def download(
    engine: engines.Engine, image: str, hub: Hub, folder: str, model: Model, report: Callable[[str], None]
) -> None:
    lacking = missing(folder, model)
    for path in (Path(snapshot(folder, model), name) for name in lacking):
        # This file has the wrong size, and the client would not download it again.
        if path.exists() and path.resolve().is_relative_to(Path(folder).resolve()):
            path.resolve().unlink()
    env = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    env.update(HF_HOME=folder, HF_ENDPOINT=hub.url, HF_HUB_DISABLE_PROGRESS_BARS="1", HF_HUB_DISABLE_TELEMETRY="1")
    asked = {"name": model.name, "commit": model.commit, "token": hub.token, "files": list(lacking)}
    container = engines.transient(engine, image, ["python3", "-c", _PROGRAM], env, folder)
    with container as (argv, values), tempfile.TemporaryFile() as log:
        child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=log, stderr=log, env={**os.environ, **values})
        try:
            _watch(child, json.dumps(asked).encode() + b"\n", folder, model, report)
        finally:
            child.kill()
            child.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - 1500))
        said = log.read().decode("utf-8", "replace").strip()
    if missing(folder, model):
        raise SetupError(f"The download of {model.name} failed. Run again; whole files are kept. It said:\n{said}")


def _watch(
    child: subprocess.Popen[bytes], given: bytes | None, folder: str, model: Model, report: Callable[[str], None]
) -> None:
    total, before = sum(missing(folder, model).values()), _received(folder, model)
    last, moved = before, time.monotonic()
    while time.monotonic() - moved < STALLED_S:
        report(f"downloading {model.name}: {amount(min(total, max(0, last - before)))} of {amount(total)}")
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.communicate(given, 2)
            return
        given, now = None, _received(folder, model)
        if now != last:
            last, moved = now, time.monotonic()
    raise SetupError(
        f"The download of {model.name} made no progress for {STALLED_S} s. Check the network, and run again."
    )
