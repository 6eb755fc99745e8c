"""From an image's name to its digest and size, with no engine."""

import hashlib
import json
import os
import re
import time
from typing import Any

from .access import Access, pause_s
from .client import Client, ImageError
from .reference import DIGEST, Reference, sources


def architecture() -> str:
    """This machine's architecture, as images name it."""
    machine = os.uname().machine
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def resolve(image: Reference, access: Access, wanted_architecture: str) -> dict[str, Any]:
    """``digest`` and ``download_bytes``. For an image of several platforms the digest is the index's."""
    errors: dict[Reference, ImageError] = {}
    remaining = sources(image, access.mirrors)
    for attempt in range(access.retries + 1):
        if attempt:
            time.sleep(pause_s(attempt))
        for source in remaining:
            try:
                return _describe(Client(source, access), wanted_architecture)
            except ImageError as error:
                errors[source] = error
        remaining = [source for source in remaining if errors[source].transient]
        if not remaining:
            break
    raise ImageError(" ".join(map(str, errors.values())))


def _describe(client: Client, wanted_architecture: str) -> dict[str, Any]:
    image = client.image
    try:
        digest, manifest = _fetch(client, image.digest or image.tag or "latest")
        if "manifests" in manifest:
            manifest = _fetch(client, _for_platform(image, manifest["manifests"], wanted_architecture))[1]
        return {"digest": digest, "download_bytes": sum(int(layer["size"]) for layer in manifest["layers"])}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise ImageError(
            f"{image.registry} sent something that is not an OCI or Docker v2 manifest for {image}. "
            "Is it a registry, or is a proxy answering in its place?"
        ) from None


def _fetch(client: Client, tag_or_digest: str) -> tuple[str, Any]:
    body = client.manifest(tag_or_digest)
    digest = f"sha256:{hashlib.sha256(body).hexdigest()}"  # of what we read, not what a header claims
    if ":" in tag_or_digest and digest != tag_or_digest:
        raise ImageError(f"{client.host} sent content that does not match {tag_or_digest}. Check it and any proxy.")
    return digest, json.loads(body)


def _for_platform(image: Reference, entries: list[dict[str, Any]], wanted_architecture: str) -> str:
    offered: dict[str, str] = {}
    for entry in entries:
        platform = entry.get("platform") or {"os": "linux", "architecture": wanted_architecture}
        offered.setdefault(f"{platform['os']}/{platform['architecture']}", entry["digest"])
    offered.pop("unknown/unknown", None)  # attestations
    digest = offered.get(f"linux/{wanted_architecture}")
    if digest is None:
        raise ImageError(
            f"{image} is built for {', '.join(offered) or 'nothing'}, and the node is linux/{wanted_architecture}. "
            "Use another tag."
        )
    if not re.fullmatch(DIGEST, digest):
        raise ValueError(digest)
    return digest
