"""What a store lacks, and whether there is room for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..._base.errors import InputError
from ..kinds.base import Engine, Stored
from . import reference, resolve
from .access import Access
from .client import ImageError
from .store import amount, free_bytes, same_file_system


class Wanted(NamedTuple):
    name: str
    image: reference.Reference  # with its digest
    tag: str | None  # the name by which people will run it; the tag also keeps it from `image prune`
    download_bytes: int | None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Wanted:
        named = reference.parse(entry["name"], "images")
        image = reference.parse(entry.get("pinned") or entry["name"], "images")
        if image.digest is None:
            raise InputError(f"images has {entry['name']!r} with no digest. Pin it with gpuops.rocm.image_lock first.")
        return cls(entry["name"], image, None if named.digest else str(named), entry.get("download_bytes"))


class Step(NamedTuple):
    wanted: Wanted
    stored: Stored | None  # if it is already stored, only its tag is missing or points elsewhere


def steps(engine: Engine, images: Iterable[Wanted], access: Access) -> list[Step]:
    todo = []
    for wanted in images:
        stored = find(engine, wanted, access)
        tagged = engine.find([wanted.tag]) if stored and wanted.tag else stored
        if not stored or not tagged or tagged.id != stored.id:
            todo.append(Step(wanted, stored))
    return todo


def find(engine: Engine, wanted: Wanted, access: Access) -> Stored | None:
    stored = engine.find(map(str, reference.sources(wanted.image, access.mirrors)))
    if stored and stored.architecture not in ("", resolve.architecture()):
        # Engines pull such an image with no more than a warning.
        raise ImageError(
            f"{wanted.name} is built for {stored.architecture}, and the node is {resolve.architecture()}. "
            f"Use another tag, or build it with --platform linux/{resolve.architecture()} and update the lock."
        )
    return stored


def with_size(step: Step, access: Access) -> Step:
    """Add the download size of an image that was named by digest, and so is not in the lock.

    The size stays unknown if only the engine can reach the registry.
    """
    wanted = step.wanted
    if step.stored is None and wanted.download_bytes is None:
        with contextlib.suppress(ImageError):
            found = resolve.resolve(wanted.image, access._replace(retries=0), resolve.architecture())
            wanted = wanted._replace(download_bytes=found["download_bytes"])
    return step._replace(wanted=wanted)


def check_room(engine: Engine, todo: Iterable[Step], keep_free: int, unpack_factor: float) -> None:
    missing = {str(step.wanted.image): step.wanted for step in todo if step.stored is None}.values()
    root, staging = engine.folders() if missing else (None, None)
    if root is None:
        return
    sizes = [wanted.download_bytes or 0 for wanted in missing]
    names = ", ".join(wanted.name for wanted in missing)
    need, free = sum(sizes) * unpack_factor, free_bytes(root)
    if free < need + keep_free:
        raise ImageError(
            f"{root} has {amount(free)} free. Pulling {names} takes about {amount(need)}, and {amount(keep_free)} must "
            f"be left. Free some space, or {engine.store_fix}. If the node has most of the "
            "layers already, lower container_images_unpack_factor or container_images_keep_free."
        )
    staged = max(sizes) * (1 + unpack_factor if engine.unpacks_in_staging else 1)
    if not staging or not unpack_factor:
        return
    # A converted file is about as large as its download, and is written while the unpacked layers are there.
    beside = sum(sizes) if engine.unpacks_in_staging and same_file_system(root, staging) else 0
    if (beside or not same_file_system(root, staging)) and free_bytes(staging) < staged + beside:
        raise ImageError(
            f"{engine.name.title()} downloads into {staging}, which has {amount(free_bytes(staging))} free, and needs "
            f"{amount(staged + beside)} there for {names}. Free some space, or {engine.staging_fix}."
        )
