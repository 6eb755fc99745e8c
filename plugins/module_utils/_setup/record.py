"""What a role has to remember on a node: which things are its own."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .changes import Changes, SetupError, read, replace

FOLDER = Path("/var/lib/gpuops-rocm")


class Record:
    def __init__(self, changes: Changes, role: str, folder: Path = FOLDER) -> None:
        self._changes, self._path = changes, folder / f"{role}.json"
        try:
            self._data = {**json.loads(read(self._path) or "{}")}
        except (ValueError, TypeError):
            raise SetupError(f"{self._path} is damaged. Delete it, and run again.") from None

    def get(self, key: str, otherwise: Any = None) -> Any:
        return self._data.get(key, otherwise)

    def set(self, **values: Any) -> None:
        if any(self._data.get(key) != value for key, value in values.items()):
            self._data.update(values, format=1)
            if not self._changes.check_mode:
                replace(self._path, json.dumps(self._data, indent=2).encode())

    def forget(self) -> None:
        self._data = {}
        if not self._changes.check_mode:
            self._path.unlink(missing_ok=True)


def delete(changes: Changes, path: str | Path) -> None:
    if (Path(path).is_symlink() or Path(path).exists()) and changes.record(f"remove {path}"):
        Path(path).unlink()
