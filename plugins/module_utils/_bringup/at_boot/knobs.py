"""Set what the kernel forgets at each boot. Usage: knobs.py PLAN.json

The role host_tuning calls this file, and installs a copy for a unit to run. So it imports nothing of the collection.
"""

# This runs outside any module.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

CPUS = "sys/devices/system/cpu"
ACS_ID, ACS_CONTROL = b"\x0d\x00", 6
# Request and completion redirect, and egress control: what the kernel's pci=disable_acs_redir clears.
ACS_REDIRECTS = 0b101100


class Knob(NamedTuple):
    name: str  # shared by the same file of every CPU
    path: Path
    value: str
    offset: int | None = None  # of one byte among a PCI device's registers

    def read(self) -> str:
        if self.offset is not None:
            return str(_registers(self.path, self.offset, 1)[0])
        text = self.path.read_text()
        chosen = re.search(r"\[(\S+)\]", text)
        return chosen[1] if chosen else " ".join(text.split())

    def write(self) -> None:
        descriptor = os.open(self.path, os.O_WRONLY | (os.O_TRUNC if self.offset is None else 0))
        try:
            if self.offset is None:
                os.write(descriptor, f"{self.value}\n".encode())
            else:
                os.pwrite(descriptor, bytes([int(self.value)]), self.offset)
        finally:
            os.close(descriptor)


def _registers(path: Path, offset: int, size: int) -> bytes:
    with open(path, "rb", buffering=0) as stream:
        return os.pread(stream.fileno(), size, offset)


def find(root: Path, plan: Mapping[str, Any]) -> Iterator[Knob]:
    """The files that a plan applies to in this boot, whichever CPUs are online and however the bus is numbered."""
    huge_pages = root / "sys/kernel/mm/transparent_hugepage/enabled"
    if plan.get("huge_pages") and huge_pages.exists():
        yield Knob("transparent huge pages", huge_pages, plan["huge_pages"])
    for path in sorted(root.glob(f"{CPUS}/cpu[0-9]*/cpufreq/scaling_governor")) if plan.get("governor") else ():
        online = path.parents[1] / "online"
        if not online.exists() or online.read_text().strip() != "0":
            yield Knob("the CPU governor", path, plan["governor"])
    for name in sorted(root.glob(f"{CPUS}/cpu[0-9]*/cpuidle/state*/name")) if plan.get("idle_state") else ():
        if name.read_text().strip() == plan["idle_state"]:
            yield Knob(f"`disable` of the idle state {plan['idle_state']}", name.with_name("disable"), "1")
    for folder in sorted(root.glob("sys/bus/pci/devices/*")) if plan.get("acs") else ():
        ids = [int((folder / name).read_text(), 16) for name in ("vendor", "device")]
        for offset in (offset for *kind, offset in plan["acs"] if kind == ids):
            found = _registers(folder / "config", offset, 8)
            if found[:2] == ACS_ID:
                value = str(found[ACS_CONTROL] & ~ACS_REDIRECTS)
                yield Knob("the switches' ACS control", folder / "config", value, offset + ACS_CONTROL)


def apply(root: Path, plan: Mapping[str, Any]) -> list[str]:
    """Set all that can be set, and return what could not."""
    troubles = []
    for knob in find(root, plan):
        try:
            if knob.read() != knob.value:
                knob.write()
        except OSError as error:
            troubles.append(f"{knob.path}: {error.strerror}")
    return troubles


if __name__ == "__main__":
    sys.exit("\n".join(apply(Path("/"), json.loads(Path(sys.argv[1]).read_text()))) or 0)
