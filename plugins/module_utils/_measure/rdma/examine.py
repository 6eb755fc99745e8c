"""One run of ``rdma_check``: measure, and judge."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base.findings import by_hand, matches, verdict
from ..._node.facts import cards
from ..._node.probe.take import take
from ..fabric import rails
from . import cables, container, gpu_direct
from .checks import Record, suite

BUILD_PERFTEST = by_hand(
    "setup", "Put a perftest that was built with --enable-rocm first on the PATH, or skip rdma.gpu_direct."
)


def examine(facts: Mapping[str, Any], image: str | None, engine: str | None, skip: Sequence[str]) -> dict[str, Any]:
    record = Record([port for port in facts["rdma_ports"] if port["fabric"] and port["state"] == "ACTIVE"])
    if record.ports and image and not matches("rdma.container", skip):
        record = record._replace(opened=container.ask(image, engine))
    if record.ports and not matches("rdma.gpu_direct", skip):
        record = _with_paths(record, facts)
    if record.ports and not matches("rdma.errors", skip):
        record = record._replace(cables=cables.read(record.ports))
    findings = suite.run(record, skip=skip)
    figures = {path.gpu: {"port": path.port, "gbit_s": path.gbit_s} for path in record.paths}
    rates = ("serial", "raw_ber", "effective_ber")
    of_cables = {port: {name: getattr(cable, name) for name in rates} for port, cable in record.cables.items()}
    measured = {name: found for name, found in (("gpu_direct", figures), ("cables", of_cables)) if found}
    return {"verdict": verdict(findings), "findings": findings, "measurements": measured}


def _with_paths(record: Record, facts: Mapping[str, Any]) -> Record:
    if not shutil.which(rails.PROGRAM):
        return record._replace(not_measured=(f"There is no {rails.PROGRAM} on the PATH.", BUILD_PERFTEST))
    if not (ways := gpu_direct.ways()):
        return record._replace(not_measured=(f"This {rails.PROGRAM} has no --use_rocm.", BUILD_PERFTEST))
    if any(gpu["holders"] for gpu in facts["gpus"]):
        return record._replace(not_measured=("A process is using the GPUs.", by_hand("job", "Run again when idle.")))
    ordinals = {card.bdf: card.ordinal for card in cards.read(take("/", cards.read))}
    paths = gpu_direct.nearest(facts, ordinals)
    return record._replace(paths=gpu_direct.measure(paths, ways)) if paths else record
