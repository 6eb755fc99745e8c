"""Put the project that the controller sent into the job's work folder, beside what the job has written there."""

from __future__ import annotations

import base64
import io
import json
import zipfile
from pathlib import Path

from ..._base import files
from ..._base.errors import InputError

SENT = ".gpuops-sent"


def unpack(archive: str, work: Path) -> None:
    """Unpack the project.

    Files that an earlier version had and this one lacks are removed, or the job could still import them.
    """
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))) as project:
        names = project.namelist()
        earlier = json.loads((work / SENT).read_bytes()) if (work / SENT).exists() else []
        for name in (*names, *earlier):
            if name.startswith("/") or ".." in name.split("/"):
                raise InputError(f"The project's file {name} would lie outside {work}.")
        for name in set(earlier) - set(names):
            (work / name).unlink(missing_ok=True)
        files.write(work / SENT, json.dumps(names))
        for entry in project.infolist():
            path = work / entry.filename
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_new(path, project.read(entry), entry.external_attr >> 16 & 0o777)
