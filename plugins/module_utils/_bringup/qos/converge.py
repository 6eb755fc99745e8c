"""Set the site's traffic classes on the fabric's RoCE ports, now and at each boot, or undo that."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._base.errors import InputError
from ..._base.words import listed
from ..._measure.fabric import environment
from ..._node.facts import network, qos
from ..._node.facts.network import Port
from ..._node.probe.snapshot import Snapshot
from ..._system import busy, machine
from ..._system.changes import Changes, Record, SetupError
from ..._system.systemd import BootUnit
from ..at_boot import classes
from . import adapters, login, site
from .adapters import Adapter, Site, State

AFTER = "network.target network-online.target systemd-modules-load.service openibd.service"
HOLD_S = 900
KINDS = {qos.THOR: adapters.Thor, qos.CONNECTX: adapters.ConnectX}


def converge(changes: Changes, root: str, state: str, **others: Any) -> dict[str, Any]:
    """The module fabric_host: set the adapters, and then write the environment file for jobs."""
    wanted, classes_here = site.read(others.pop("qos"), "qos"), Classes(changes, Path(root))
    if root != "/" and (classes_here.is_set if state == "absent" else wanted):
        raise InputError("fabric_qos runs commands on the node's own adapters. Leave rocm_root at /.")
    if state == "absent":
        classes_here.undo()
    elif not wanted and classes_here.is_set:
        changes.warnings.append(
            "An earlier fabric_qos is still set at each boot. Set it again, or undo it with fabric_state=absent."
        )
    set_class = (lambda ports: classes_here.set(ports, wanted)) if wanted else None
    return environment.converge(changes, root, state=state, set_class=set_class, **others)


class Classes:
    def __init__(self, changes: Changes, root: Path) -> None:
        self._changes, self._root = changes, root
        self._unit, self._record = BootUnit(root, qos.UNIT), Record(changes, "fabric-qos", root)
        self._before: dict[str, State] = self._record.get("before", {})  # of each port, as we first found it
        self._nicctl: adapters.Nicctl | None = None
        self._spared: list[str] = []

    @property
    def is_set(self) -> bool:
        return bool(self._before)

    def set(self, ports: Sequence[Port], wanted: Site) -> dict[str, str]:
        """Set the ports, and return the variables that put jobs in the class.

        Ports that left the fabric are restored.
        """
        names = list(map(str, qos.roce_ports(ports)))
        found = self._adapters([*names, *self._before])
        now = {name: adapter.read() for name, adapter in found.items()}
        before, ours = {**now, **self._before}, [name for name in found if name in names]
        targets = {name: found[name].wanted(before[name], wanted) if name in ours else before[name] for name in found}
        self._switch(found, now, targets, before)
        if not ours:
            return {}
        # After a boot a port is as we first found it.
        steps = {name: found[name].steps(before[name], targets[name]) for name in ours}
        plan = {"site": dict(wanted), "spared": self._spared, "ports": steps}
        self._unit.install(self._changes, classes, plan, "Set the traffic classes of the RoCE adapters", AFTER)
        has_strict = all(isinstance(found[name], adapters.Pollara) for name in ours)
        return {qos.TC: str(4 * wanted["dscp"]), **({qos.FIFO_TC: str(4 * wanted["cnp_dscp"])} if has_strict else {})}

    def undo(self) -> None:
        if found := self._adapters(list(self._before)):
            self._switch(found, {name: adapter.read() for name, adapter in found.items()}, self._before, self._before)
        self._unit.remove(self._changes)
        self._record.forget()

    def _adapters(self, names: Sequence[str]) -> dict[str, Adapter]:
        """An adapter for each of these ports that can safely be set. The others get a warning."""

        def survey(snapshot: Snapshot) -> list[tuple[Port, str, bool]]:
            ports = [port for port in network.ports(snapshot) if str(port) in names]
            return [(port, qos.wired(snapshot, port) or "", qos.is_virtual(snapshot, port)) for port in ports]

        ports = machine.ask(self._root, survey) if names else []
        carriers = login.interfaces(self._root) if ports else set()
        found: dict[str, Adapter] = {}
        left: dict[str, list[str]] = {}
        for port, interface, is_virtual in ports:
            if port.driver == qos.POLLARA and not is_virtual:
                self._nicctl = self._nicctl or adapters.Nicctl()
            if interface in carriers or not carriers.isdisjoint(self._affected_interfaces(port)):
                left.setdefault("the login of this run goes through it", []).append(str(port))
            elif is_virtual:
                left.setdefault("a virtual function gets its classes from its host", []).append(str(port))
            elif port.driver == qos.POLLARA and self._nicctl:
                found[str(port)] = adapters.Pollara(self._root, port, interface, self._nicctl)
            elif port.driver in KINDS and interface:
                found[str(port)] = KINDS[port.driver](self._root, port, interface)
            else:
                left.setdefault("it is not a Pollara, Thor2 or ConnectX with an interface", []).append(str(port))
        for why, own_names in left.items():
            self._changes.warnings.append(f"fabric_qos leaves {listed(own_names, 8)} alone: {why}.")
            self._spared += own_names
        if self._nicctl:
            ours = sum(isinstance(each, adapters.Pollara) for each in found.values())
            self._nicctl.is_all_ours = ours == len(self._nicctl.cards)
        return found

    def _affected_interfaces(self, port: Port) -> list[str]:
        """The interfaces that the port's settings affect. A Pollara has several functions behind its own bridge."""
        device = (self._root / network.RDMA / port.device / "device").resolve()
        card = next((path for path in device.parents if self._nicctl and path.name in self._nicctl.cards), None)
        beside = [path for path in (self._root / network.NET).iterdir() if card in (path / "device").resolve().parents]
        return [path.name for path in (*device.glob("net/*"), *beside)]

    def _switch(
        self,
        found: Mapping[str, Adapter],
        now: Mapping[str, State],
        targets: Mapping[str, State],
        before: dict[str, State],
    ) -> None:
        wrong = [name for name in found if now[name] != targets[name]]
        holds = wrong and not self._changes.check_mode
        with busy.holding("fabric_qos", HOLD_S, str(self._root)) if holds else contextlib.nullcontext():
            if wrong and (work := busy.running(str(self._root))):
                raise SetupError(f"{work} Traffic classes change only on an idle node. Run again when that has ended.")
            self._record.put(before=before)
            for name in wrong:
                if self._changes.record(f"set the classes of {name}", (name, _text(now[name]), _text(targets[name]))):
                    self._set_port(found[name], now[name], targets[name])

    def _set_port(self, adapter: Adapter, now: State, target: State) -> None:
        """Each port is read back before the next is touched."""
        trouble = classes.apply(self._root, adapter.steps(now, target))
        if not trouble:
            if self._nicctl:
                self._nicctl.refresh()
            shown = adapter.read()
            wrong = [key for key in target if shown[key] != target[key]]
            if wrong:
                trouble = f"It accepted the commands, but shows:\n{_text({key: shown[key] for key in wrong})}"
        if trouble:
            raise SetupError(
                f"{adapter.port} was not set. {trouble} An agent for DCBX, in its firmware or as lldpad, may own these "
                "settings. Turn that off and run again, or go back with fabric_state=absent."
            )


def _text(state: State) -> str:
    """A line for each setting. The map of marks is given by priority."""
    marks = state.get("dscp", {})
    by_priority = {
        to: " ".join(sorted((m for m in marks if marks[m] == to), key=int)) for to in sorted(set(marks.values()))
    }
    lines = [f"{key}: {json.dumps(value, sort_keys=True)}\n" for key, value in sorted(state.items()) if key != "dscp"]
    return "".join([*(f"priority {to}: DSCP {own}\n" for to, own in by_priority.items()), *lines])
