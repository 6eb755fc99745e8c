"""The GPUs of one baseboard must match each other. Separate cards need not."""

from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, fail, power_cycle, warn
from ..._catalog.gpus import on_baseboard
from ..facts.gpus import Gpu
from .node import Node, check

ONE_BUNDLE = by_hand("node", "Ask the provider or vendor to install the same firmware bundle on all GPUs.")


def _on_the_board(node: Node) -> list[Gpu]:
    return [gpu for gpu in node.gpus if on_baseboard(gpu.device_id)]


@check("gpu.count")
def as_many_compute_units(node: Node) -> Iterator[Finding]:
    """On a baseboard, the GPUs that are not partitioned have the same number of compute units."""
    whole = [gpu for gpu in _on_the_board(node) if gpu.compute_partition == "SPX"]
    most = max((gpu.compute_units or 0 for gpu in whole), default=0)
    for gpu in whole:
        if gpu.compute_units and gpu.compute_units < most:
            summary = f"{gpu} has {gpu.compute_units} compute units, and similar GPUs have {most}."
            fix = power_cycle("Power-cycle the node. If that does not help, send the support bundle to the provider.")
            yield fail(gpu, summary, fix=fix, observed=gpu.compute_units, expected=most)


@check("driver.firmware")
def one_vbios(node: Node) -> Iterator[Finding]:
    """The GPUs of a baseboard have the same VBIOS. One that differs warns."""
    versions = {gpu.bdf: gpu.vbios for gpu in _on_the_board(node) if gpu.vbios}
    usual = max(versions.values(), key=list(versions.values()).count, default=None)
    for bdf, version in versions.items():
        if version != usual:
            summary = f"{bdf} has the VBIOS {version}, and others {usual}."
            yield warn(bdf, summary, fix=ONE_BUNDLE, observed=version, expected=usual)
