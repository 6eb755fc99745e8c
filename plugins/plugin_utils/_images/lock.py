"""The lock file: for each tag, the digest that every node gets."""

import hashlib

# To isinstance, JSON's true is an int.
# pylint: disable=unidiomatic-typecheck
import json
import os
import re
from pathlib import Path
from typing import Any, Callable

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._base.files import mutex
from ...module_utils._containers.images import reference
from ...module_utils._containers.images.reference import Reference

WAIT_S = 30

Entry = dict[str, Any]  # digest, and download_bytes where the registry told it
LOCK_WAIT_S = 30  # a host that is slow to reach the registry holds up the others for no longer


def read(path: Path) -> dict[str, Entry]:
    """The entries by full name; none where there is no file yet."""
    return dict(_document(path)["images"])


def record(path: Path, name: str, entry: Entry, replace: bool) -> Entry:
    """Add an entry, and return the one that is stored: another run may have locked the name in the meantime."""
    path = Path(os.path.realpath(path))  # a link to a shared lock stays a link
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Lock the folder: the file gets replaced, and a separate lock file would litter the user's repository.
        with mutex(path.parent, WAIT_S) as held:
            if not held:
                raise InputError(f"Another program has held {path.parent} for {WAIT_S} s. Run again when it is done.")
            document = _document(path)
            images = document["images"]
            if name not in images or (replace and images[name]["digest"] != entry["digest"]):
                images[name] = entry
                document = {"format": files.FORMAT, **document, "images": dict(sorted(images.items()))}
                files.write(path, json.dumps(document, indent=2) + "\n")
            return dict(images[name])
    except OSError as error:
        raise InputError(
            f"The image lock {path} cannot be written: {error.strerror}. Set container_images_lock to a writable path."
        ) from None


def _document(path: Path) -> dict[str, Any]:
    fix = "Restore it from version control, or delete it to resolve every tag anew."
    return files.read_json(path, _checked, fix, f"The image lock {path} (container_images_lock)") or {"images": {}}


def _checked(document: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(document.get("images"), dict):
        raise ValueError('it needs a mapping of "images"')
    entries = [_checked_entry(name, entry) for name, entry in document["images"].items()]
    return {**document, "images": files.without_repeats(entries)}


def _checked_entry(name: str, entry: Any) -> tuple[str, Entry]:
    try:
        image = reference.parse(name, "it")
    except InputError as error:
        raise ValueError(str(error)) from None
    if not isinstance(entry, dict) or not re.fullmatch(reference.DIGEST, str(entry.get("digest"))):
        raise ValueError(f'{name} needs a "digest" of sha256: and 64 digits.')
    size = entry.get("download_bytes")
    if size is not None and (type(size) is not int or size < 0):
        raise ValueError(f'the "download_bytes" of {name} must be a whole number.')
    return str(image), entry


class Session:
    def __init__(self, scratch: Path, path: Path, write: bool) -> None:
        self.path, self.write = path, write
        self.folder = scratch / f"gpuops-images-{hashlib.sha256(f'{write}{path.resolve()}'.encode()).hexdigest()[:16]}"
        self.resolved = self.folder / "resolved" / "lock.json"

    def pin(self, image: Reference, replace: bool, resolve: Callable[[Reference], Entry]) -> tuple[Entry, bool]:
        """The entry for all hosts, and whether this host resolved it."""
        name = str(image)
        self.folder.mkdir(exist_ok=True)
        with mutex(self.folder, LOCK_WAIT_S):
            entry = read(self.resolved).get(name)
            mine = entry is None
            if entry is None:
                # Where two hosts did ask, and the tag moved in between, the first answer stands.
                entry = record(self.resolved, name, resolve(image), replace=False)
            return record(self.path, name, entry, replace) if self.write else entry, mine
