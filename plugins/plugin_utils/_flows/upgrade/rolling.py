"""How far an unfinished upgrade or reboot has got with a node, so that the next run goes on from there."""

import hashlib
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ....module_utils._base import files
from ....module_utils._base.errors import InputError
from ..._ledger.folder import make
from ..._run.paths import shown

KEPT_S = 86400  # a later run is for another reason
# Settings that may differ on a second try, since they change nothing on the node.
HOW_IT_RUNS = ("__", "validate_", "slurm_gpu_", "reboot_", "rocm_report_dir", "rocm_hosts", "rocm_allow_reboot")


def aim(settings: Mapping[str, Any], tags: list[list[str]]) -> str:
    """A fingerprint of the settings that the upgrade applies to a node."""
    own = {name: value for name, value in settings.items() if not name.startswith(HOW_IT_RUNS)}
    return hashlib.sha256(json.dumps([own, tags], sort_keys=True).encode()).hexdigest()


class Turn:
    def __init__(self, history_dir: str, work: str, host: str) -> None:
        self._top, self._path = history_dir, Path(history_dir, "turns", f"{work}-{quote(host, safe='')}.json")

    def _read(self) -> dict[str, Any]:
        stored = files.read_json(self._path, dict, "Delete it, and run again.", shown(self._path))
        return stored if stored and time.time() - self._path.stat().st_mtime < KEPT_S else {}

    def has_rebooted(self, boot_id: str) -> bool:
        return bool(self._read().get("boot_id", boot_id) != boot_id)

    def has_reached(self, wanted: str) -> bool:
        return self._read().get("reached") == wanted

    def note(self, **progress: str) -> None:
        """``boot_id`` before a reboot, and what it has ``reached`` once it is proven."""
        try:
            make(self._top, self._path.parent)
            files.write_new(self._path, files.dump_json({**self._read(), **progress}), 0o644)
        except OSError as error:
            raise InputError(f"{shown(self._path)} could not be written: {error}. Make room, and run again.") from None

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
