"""How much room an image store has."""

from __future__ import annotations

import os
import shutil


def _nearest(path: str) -> str:
    """The path, or the closest parent that exists and that this user may look at."""
    path = os.path.abspath(path)
    return path if os.path.exists(path) else _nearest(os.path.dirname(path))


def free_bytes(path: str) -> int:
    return shutil.disk_usage(_nearest(path)).free


def same_file_system(one: str, other: str) -> bool:
    return os.stat(_nearest(one)).st_dev == os.stat(_nearest(other)).st_dev


def amount(size: float) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"
