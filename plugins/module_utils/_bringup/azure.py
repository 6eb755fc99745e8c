"""Detect an Azure machine, its series, and what installs its driver."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from .._base import http
from .._base.errors import InputError
from .._catalog import azure as catalog
from .._catalog.compatibility import Machine, Objection
from .._catalog.software import RHEL_REBUILDS
from .._system.changes import MAX_FILE_BYTES, Changes, SetupError, read
from .survey import Survey, survey

METADATA_TIMEOUT_S = 5


class Azure(NamedTuple):
    series: catalog.Series | None
    driver_from: str | None  # image or extension


def is_azure(root: Path = Path("/")) -> bool:
    """Hyper-V elsewhere has the same vendor and product name, but not this tag."""
    return (read(root / "sys/class/dmi/id/chassis_asset_tag") or "").strip() == catalog.ASSET_TAG


def identify(node: Survey, root: Path = Path("/")) -> Azure | None:
    if not is_azure(root):
        return None
    series = next((each for each in catalog.SERIES if each.model in node.machine.models), None)
    service, versions = (root / path.lstrip("/") for path in catalog.IMAGE_FILES)
    # The same list is in Azure's images for other vendors' GPUs.
    image = service.exists() or "ROCM" in (read(versions) or "")
    extension = any(path.is_dir() for path in root.glob(f"{catalog.EXTENSION.lstrip('/')}-*"))
    return Azure(series, "extension" if extension else "image" if image else None)


def against_system(series: catalog.Series | None, machine: Machine) -> list[Objection]:
    name = "rhel" if machine.os_id in RHEL_REBUILDS else machine.os_id
    if series is None or name in series.systems:
        return []
    return [Objection(f"Azure supports {series.name} with {', '.join(series.systems)}, and this is {name}.", False)]


def read_url(url: str | None, name: str) -> str | None:
    if url and not re.fullmatch(r"https?://[^\s@#]+", url):
        raise InputError(f"{name} must be an http URL with no login. docs/azure.md has Azure's.")
    return url


def _ask(url: str) -> dict[str, Any]:
    try:  # the service would refuse a request through a proxy
        options: dict[str, Any] = {"headers": {"Metadata": "true"}, "use_proxy": False, "follow_redirects": False}
        document = json.loads(http.request(url, METADATA_TIMEOUT_S, MAX_FILE_BYTES, **options).content())
        compute = document.get("compute", document) if isinstance(document, dict) else None
        if not isinstance(compute, dict) or not isinstance(compute.get("vmSize"), str):
            raise ValueError("its answer has no vmSize")
    except (OSError, ValueError) as error:
        raise SetupError(
            f"Could not ask the metadata service at {url}: {error}. Correct azure_gpu_metadata_url, or unset it."
        ) from None
    return compute


def describe(changes: Changes, metadata_url: str | None, root: Path = Path("/")) -> dict[str, Any]:
    url = read_url(metadata_url, "metadata_url")
    node = survey(str(root)) if is_azure(root) else None
    found = node and identify(node, root)
    if not node or not found:
        return {"azure": False, "series": None, "driver_from": None, "size": None, "image": None}
    series, size, image = found.series, None, None
    if url:
        compute = _ask(url)  # only these fields leave here: the rest holds tags, keys and custom data
        size = compute["vmSize"]
        image = ":".join(str(compute[key]) for key in ("publisher", "offer", "sku", "version") if compute.get(key))
        series = series or next((each for each in catalog.SERIES if re.search(each.size, size, re.I)), None)
    if series and len(node.gpus) < (series.gpus or 1):
        changes.warnings.append(
            f"{size or series.name} has {series.gpus or 1} {series.model}, and the PCI bus shows {len(node.gpus)}. If "
            "they do not appear within minutes of boot, redeploy the machine."
        )
    name = series.name if series else None
    return {"azure": True, "series": name, "driver_from": found.driver_from, "size": size, "image": image or None}
