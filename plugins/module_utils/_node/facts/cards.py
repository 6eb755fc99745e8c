"""Which GPUs drive a screen, and what ROCR_VISIBLE_DEVICES calls each."""

from __future__ import annotations

from typing import NamedTuple

from ..._catalog.gpus import AMD
from ..probe.snapshot import Snapshot
from . import kfd, pci


class Card(NamedTuple):
    bdf: str
    ordinal: int  # of its first partition
    uuid: str | None
    display: bool | None  # whether a screen is plugged in; None where it has no connector


def read(snapshot: Snapshot) -> list[Card]:
    """Every GPU of the compute driver, also graphics built into the processor."""
    folders = pci.gpu_folders(snapshot)
    gpus = kfd.read(snapshot, set(folders)).gpus
    order = sorted(node.index for gpu in gpus for node in gpu.nodes)
    cards = []
    for bdf, (first, *_others), _links, _atomics in gpus:
        unique_id = first.properties.get("unique_id")
        display = pci.has_screen(snapshot, folders[bdf]) if bdf in folders else None
        cards.append(Card(bdf, order.index(first.index), f"GPU-{unique_id:016x}" if unique_id else None, display))
    return cards


def where_screens_can_be(snapshot: Snapshot) -> list[Card]:
    """Like ``read``, but empty on a server, whose AMD GPUs have no display connector."""
    connectors = snapshot.names(pci.DRM, r"card\d+-.+")
    owners = {f"{pci.DRM}/{name.partition('-')[0]}/device/vendor" for name in connectors}
    return read(snapshot) if any(snapshot.number(path) == AMD for path in sorted(owners)) else []
