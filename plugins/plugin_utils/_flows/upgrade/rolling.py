"""Which nodes an unfinished run of the playbook reboot has rebooted, so that the next does not reboot them again."""

import time
from pathlib import Path
from urllib.parse import quote

from ....module_utils._base import files
from ....module_utils._base.errors import InputError
from ..._ledger.folder import make
from ..._run.paths import shown

KEPT_S = 86400  # a later run is for another reason


class Turn:
    def __init__(self, history_dir: str, host: str) -> None:
        self._top, self._path = history_dir, Path(history_dir, "reboot", f"{quote(host, safe='')}.json")

    def is_over(self, boot_id: str) -> bool:
        stored = files.read_json(self._path, dict, "Delete it, and run again.", shown(self._path))
        return bool(stored and stored.get("boot_id") != boot_id and time.time() - self._path.stat().st_mtime < KEPT_S)

    def begin(self, boot_id: str) -> None:
        try:
            make(self._top, self._path.parent)
            files.write_new(self._path, files.dump_json({"boot_id": boot_id}), 0o644)
        except OSError as error:
            raise InputError(f"{shown(self._path)} could not be written: {error}. Make room, and run again.") from None

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
