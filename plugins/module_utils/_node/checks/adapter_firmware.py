"""The firmware of the fabric's adapters."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._base import versions
from ..._base.findings import Finding, by_hand, fail, ok, unknown, warn
from ..._catalog.rdma import BAD_FIRMWARE, Firmware
from .node import Node, check


@check("rdma.firmware")
def no_known_bad_firmware(node: Node) -> Iterator[Finding]:
    """With `rocm_expect.gpu_initiated_rdma`, no Pollara or Thor2 has firmware that is known to be bad for it.

    Those versions have no other known problem, so without that setting they pass, with a note.
    """
    is_needed = node.expect.get("gpu_initiated_rdma")
    for port in node.fabric:
        known = [row for row in BAD_FIRMWARE if port.pcie and row.pci_id == port.pcie.id]
        version = port.firmware or ""
        if not known or not versions.numbers(version):
            if known and is_needed:
                yield unknown(port, f"The firmware version of {port} could not be read.")
            continue
        row = next((row for row in known if _has(row, version)), None)
        if row is None:
            yield ok(port, f"Its firmware {version} has no known problem.", observed=version)
            continue
        problem = "cannot do" if row.lacks_it else "is older than is advised for"
        summary = f"The firmware {version} of {port} {problem} GPU-initiated RDMA, which MoRI uses ({row.source})."
        if is_needed:
            fix = by_hand("node", f"Update the firmware to {row.advised}, with its driver and verbs provider.")
            yield (fail if row.lacks_it else warn)(port, summary, fix=fix, observed=version, expected=row.advised)
        else:
            yield ok(port, f"{summary} If jobs need that, set rocm_expect.gpu_initiated_rdma.", observed=version)


def _has(row: Firmware, version: str) -> bool:
    """Pollara's build number counts too, and is written both as -a-45 and as -a45."""

    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)]

    return versions.starts_with(version, row.series) and (not row.fixed_in or numbers(version) < numbers(row.fixed_in))
