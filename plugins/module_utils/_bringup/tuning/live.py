"""The settings that take effect at once: sysctls, and the files of at_boot/knobs.py."""

from __future__ import annotations

import os
from pathlib import Path

from ..._system.changes import HEADER, Changes, Record, SetupError
from ..._system.systemd import BootUnit
from ..at_boot import knobs
from ..at_boot.knobs import Knob
from .targets import Targets

SYSCTL_FILE = "etc/sysctl.d/zz-gpuops-rocm.conf"  # after 99-sysctl.conf, which is /etc/sysctl.conf
AFTER = "systemd-modules-load.service tuned.service ondemand.service"


def converge(changes: Changes, root: Path, targets: Targets, record: Record) -> None:
    sysctls = [Knob(key.replace("/", "."), root / "proc/sys" / key, value) for key, value in targets.sysctls.items()]
    others = list(knobs.find(root, targets.plan))
    for knob in sysctls:
        if not knob.path.exists():
            changes.warnings.append(f"The kernel has no {knob.name} now, so that is only stored for the next boot.")
    if "governor" in targets.plan and not any(knob.path.name == "scaling_governor" for knob in others):
        changes.warnings.append("The kernel does not control the CPUs' frequency here, so there is no governor to set.")
    _set(changes, root, [knob for knob in sysctls if knob.path.exists()] + others, record)
    if targets.sysctls:
        lines = "".join(f"{key} = {value}\n" for key, value in targets.sysctls.items())
        changes.write(root / SYSCTL_FILE, HEADER + lines)
    else:
        changes.remove(root / SYSCTL_FILE)
    unit = BootUnit(root, "host-tuning")
    if targets.plan:
        unit.install(changes, knobs, targets.plan, "Tune the host for its GPUs", AFTER)
    else:
        unit.remove(changes)


def _set(changes: Changes, root: Path, wanted: list[Knob], record: Record) -> None:
    """Set these knobs, and restore those that an earlier run changed and this one no longer wants."""
    by_file = {str(knob.path.relative_to(root)): knob for knob in wanted}
    found = record.get("found", {})
    back = {file: Knob(was["name"], root / file, was["value"], was["offset"]) for file, was in found.items()}
    steps = [knob for file, knob in back.items() if file not in by_file and _is_same_device(knob, found[file])]
    due = [(knob, now) for knob in [*steps, *wanted] if (now := knob.read()) != knob.value]
    locked = sorted({knob.name for knob, _now in due if not os.access(knob.path, os.W_OK)})
    if locked:
        changes.warnings.append(f"Read-only here, as in a container, and so not set: {', '.join(locked)}.")
    due = [(knob, now) for knob, now in due if knob.name not in locked]
    first = {
        str(knob.path.relative_to(root)): {"name": knob.name, "value": now, "offset": knob.offset, "ids": _ids(knob)}
        for knob, now in due
    }
    record.put(found={**first, **found})
    for name, value in dict.fromkeys((knob.name, knob.value) for knob, _now in due):
        if changes.record(f"set {name} to {value}"):
            for knob in (knob for knob, _now in due if (knob.name, knob.value) == (name, value)):
                _write(changes, knob)
    record.put(found={file: was for file, was in record.get("found", {}).items() if file in by_file})


def _ids(knob: Knob) -> str | None:
    if knob.offset is None:
        return None
    return " ".join(knob.path.with_name(name).read_text().strip() for name in ("vendor", "device"))


def _is_same_device(knob: Knob, was: dict[str, str]) -> bool:
    """Whether the knob is still on the same device. After a boot, its bus address may belong to another."""
    return knob.path.exists() and _ids(knob) == was["ids"]


def _write(changes: Changes, knob: Knob) -> None:
    try:
        knob.write()
    except OSError as error:
        locked_down = " Secure Boot's lockdown forbids it; turn ACS off in the BIOS." if knob.offset else ""
        advice = locked_down if isinstance(error, PermissionError) else " Correct the value."
        raise SetupError(f"The kernel refused {knob.value} for {knob.name}: {error.strerror}.{advice}") from None
    if knob.read() != knob.value:
        changes.warnings.append(f"The kernel accepted {knob.value} for {knob.name}, but changed it to {knob.read()}.")
