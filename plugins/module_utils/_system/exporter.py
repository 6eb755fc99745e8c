"""AMD's metrics exporter holds the GPUs open, and must not run while the driver unloads or a partition changes.

Source: ROCm/device-metrics-exporter, docs/installation/deb-package.rst and the units in debian/.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._base import process
from . import systemd
from .changes import STATE, Changes, Record, complaint

PROGRAMS = ("amd-metrics-exp", "gpuagent")  # as the kernel names them, in 15 characters
UNIT_S = 180


def running() -> list[str]:
    """The exporter's units that are running or starting."""
    found = systemd.show(systemd.EXPORTER.split(), "ActiveState")
    return [name for name, unit in found.items() if unit["ActiveState"] not in ("inactive", "failed")]


@contextlib.contextmanager
def stopped(changes: Changes, units: list[str]) -> Iterator[None]:
    """Stop these units, and start them again whatever happens."""
    if not units:
        yield
        return
    record = Record(changes, "exporter", STATE)
    record.put(stopped=units)
    try:
        for unit in units:
            changes.run(f"stop {unit}", ["systemctl", "stop", unit], UNIT_S)
        yield
    finally:
        resume(changes, record)


def resume(changes: Changes, record: Record | None = None) -> None:
    """Start the units that this run or a killed one stopped. A failure only warns, so it cannot hide another."""
    record = record or Record(changes, "exporter", STATE)
    for unit in reversed(record.get("stopped", [])):
        if changes.record(f"start {unit}"):
            result = process.run(["systemctl", "start", unit], UNIT_S)
            if result.rc != 0:
                changes.warnings.append(f"{unit} did not start again. See `journalctl -u {unit}`. {complaint(result)}")
    if record.get("stopped"):
        record.forget()
