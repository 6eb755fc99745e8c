"""What the driver and ROCm roles need to know about a node, and how they enforce the compatibility table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._catalog.compatibility import Machine, Objection
from .._node import expectations
from .._node.facts import gpus, host, software
from .._node.probe.snapshot import Snapshot
from .._node.probe.take import take
from .._system.changes import Changes, SetupError


class Survey(NamedTuple):
    gpus: list[gpus.Gpu]
    host: host.Host
    driver: software.Driver
    rocm: software.Rocm
    stalled: bool

    @property
    def machine(self) -> Machine:
        targets = tuple(gpu.gfx for gpu in self.gpus if not gpu.hidden)
        return software.machine(self.gpus, self.host)._replace(targets=targets)

    @property
    def working(self) -> bool:
        """Whether the driver has taken a GPU. A hanging driver counts too, since new packages would not fix it."""
        return self.driver.loaded and (self.stalled or any(gpu.partitions or gpu.hidden for gpu in self.gpus))


def _describe(snapshot: Snapshot) -> Survey:
    machine = host.read(snapshot)
    found = gpus.read(snapshot, machine.virtual_machine).counted
    driver = software.driver(snapshot, bound=any(gpu.driver == "amdgpu" for gpu in found))
    return Survey(found, machine, driver, software.rocm(snapshot), bool(snapshot.stalled()))


def survey(root: str = "/") -> Survey:
    return _describe(take(root, _describe))


def _release(value: Any) -> str:
    text = expectations.version(value)
    if not re.fullmatch(r"\d{1,3}(\.\d{1,3}){1,2}", text, re.ASCII):
        raise ValueError('Give a release of two or three numbers, such as "7.2" or "7.2.4".')
    return text


def read_release(value: Any, name: str) -> str | None:
    return None if value in (None, "") else expectations.read(_release, value, name)


def refuse(objections: Iterable[Objection], role: str, allowed: bool) -> None:
    bad = dict.fromkeys(each.text for each in objections if each.known_bad)
    if bad and not allowed:
        raise SetupError(f"{' '.join(bad)} Choose other versions, or set {role}_allow_unsupported: true.")


def enforce(changes: Changes, objections: Sequence[Objection], role: str, allowed: bool) -> None:
    """Refuse what is known to be bad, and warn of the rest."""
    refuse(objections, role, allowed)
    changes.warnings += dict.fromkeys(each.text for each in objections)
