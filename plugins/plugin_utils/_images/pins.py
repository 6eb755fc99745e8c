"""Which digest an image name stands for, and which names may be resolved."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._catalog.engines import is_image_file
from ...module_utils._containers.images import conversion, reference
from ...module_utils._containers.images.reference import Reference
from .lock import Entry

RUN_SITE_ONCE = "run the playbook site once"


def in_registries(names: Iterable[str], variable: str) -> dict[str, Reference]:
    """The parsed names, without the user's own image files, which have no digest."""
    return {name: reference.parse(name, variable) for name in names if not is_image_file(name)}


def on_node(name: str, settings: Mapping[str, Any]) -> str:
    """What the node's engine is given for an image: for Apptainer and Enroot, the path of its file."""
    return conversion.path_of(name, settings["rocm_container_engine"], settings["rocm_image_dir"])


def to_update(words: Iterable[str], images: Iterable[Reference], variable: str) -> set[str]:
    """The full names whose tags are to be resolved anew."""
    names: set[str] = set()
    for word in words:
        if word.lower() in ("all", "true", "yes"):
            names.update(str(image) for image in images if not image.digest)
        elif word.lower() not in ("none", "false", "no"):
            names.add(str(reference.parse(word, variable)))
    return names


def refuse_floating(
    images: Mapping[str, Reference],
    locked: Collection[str],
    update: Collection[str],
    variable: str,
    run: str = RUN_SITE_ONCE,
) -> None:
    for name, image in images.items():
        if image.floats and str(image) not in locked and str(image) not in update:
            raise InputError(
                f"{variable} has {name!r}, which means whatever was pushed last, and it is not locked. Name a "
                f"release's tag, or lock today's image: {run} with "
                f"-e container_images_update={name}"
            )


def describe(name: str, locked: Mapping[str, Entry], mirrors: Mapping[str, list[str]]) -> dict[str, Any]:
    """``candidates`` are the names under which a node may hold the image: Docker knows it only by its mirror's."""
    if is_image_file(name):
        return {"name": name, "pinned": None, "candidates": [name], "download_bytes": None}
    image = reference.parse(name)
    entry = locked.get(str(image))
    digest = image.digest or (entry["digest"] if entry else None)
    if digest is None:
        return {"name": name, "pinned": None, "candidates": [], "download_bytes": None}
    *mirrored, pinned = map(str, reference.sources(image._replace(digest=digest), mirrors))
    size = entry.get("download_bytes") if entry else None
    return {"name": name, "pinned": pinned, "candidates": [pinned, *mirrored], "download_bytes": size}
