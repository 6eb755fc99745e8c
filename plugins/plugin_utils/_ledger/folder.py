"""The ledger's folder, which several operators may share."""

import contextlib
import os
import stat
from pathlib import Path

from ...module_utils._base.errors import InputError
from ...module_utils._slurm.standalone import settings as node_settings


def place(given: str | None) -> str:
    """The ledger's folder: validate_history_dir, else the site's folder, else the user's own."""
    usual = os.path.join(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "gpuops-rocm")
    return os.path.abspath(os.path.expanduser(given or of_the_site() or usual))


def of_the_site() -> str | None:
    """The ledger folder that the role slurm_gpu has configured on this host, if any."""
    with contextlib.suppress(InputError):
        return node_settings.load(None, None)["validate_history_dir"]
    return None


def make(top: str, folder: Path) -> None:
    """Create a folder under ``top``. If ``top`` is group-writable, the new folders get its group and mode."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = os.stat(top)
    if shared.st_mode & stat.S_IWGRP:
        for each in (each for each in (folder, *folder.parents) if Path(top) in each.parents):
            with contextlib.suppress(PermissionError):  # it belongs to another operator, who has already set it up
                os.chown(each, -1, shared.st_gid)
            with contextlib.suppress(PermissionError):
                each.chmod(shared.st_mode & 0o777 | stat.S_ISGID)
