"""Which machine in the ledger a host is: by its GPUs' serial numbers first, and only then by its name and ids.

No one id will do. An image clones /etc/machine-id, a new installation changes it, only root reads the board's UUID, a
virtual function shows no serial number, and GPUs get replaced.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from . import faults
from .records import Ledger, Machine, new_machine, note

MOST_INVENTORIES = 8


class Identity(NamedTuple):
    name: str
    inventory: str
    ids: dict[str, str]
    serials: dict[str, str]
    answered: bool


def identity(name: str, inventory: str, facts: Mapping[str, Any]) -> Identity:
    """A host's identity from its facts, which are empty if it was unreachable.

    A serial number that several GPUs share is a placeholder, and is dropped.
    """
    ids = {key: value for key in ("board_id", "system_id") if (value := facts.get("host", {}).get(key))}
    serials = {gpu["bdf"]: gpu["serial"] for gpu in facts.get("gpus", ()) if len((gpu["serial"] or "").strip("0")) > 3}
    counts = Counter(serials.values())
    return Identity(
        name, inventory, ids, {bdf: each for bdf, each in serials.items() if counts[each] == 1}, bool(facts)
    )


def _agrees(machine: Machine, seen: Identity, key: str) -> bool | None:
    return machine["ids"][key] == seen.ids[key] if key in machine["ids"] and key in seen.ids else None


def _has_same_gpus(machine: Machine, seen: Identity) -> bool:
    """Whether most of the serial numbers match.

    A single GPU may have been moved, so the name or an id must then match too.
    """
    known, now = set(machine["serials"].values()), set(seen.serials.values())
    board, system = _agrees(machine, seen, "board_id"), _agrees(machine, seen, "system_id")
    is_confirmed = len(known & now) > 1 or board or system or machine["name"] == seen.name
    return board is not False and 2 * len(known & now) > min(len(known), len(now)) and bool(is_confirmed)


def _is_same_machine(machine: Machine, seen: Identity) -> bool:
    """Whether a machine of the same name is this host, for when the serial numbers have not decided."""
    known, now = set(machine["serials"].values()), set(seen.serials.values())
    board, system = _agrees(machine, seen, "board_id"), _agrees(machine, seen, "system_id")
    here = machine["names"].get(seen.inventory) == seen.name
    if board is False or not machine["first_seen"]:
        return False
    if not known or not now:
        return bool(system or (here and (board or system is None)))
    # If all GPUs are new, this is another server with a cloned machine id, unless the board id matches.
    return here and bool(board or (system and (known & now or len(known) == 1)))


class Index:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._named: dict[tuple[str, str], Machine] = {}
        self._namesakes: dict[str, list[Machine]] = {}
        self._by_serial: dict[str, Machine] = {}
        machines = sorted(ledger["machines"].values(), key=lambda each: (each["written"], each["seen"]))
        for machine in machines:
            self._namesakes.setdefault(machine["name"], []).insert(0, machine)
            self._named.update(dict.fromkeys(machine["names"].items(), machine))
            for fault in machine["faults"]:
                if fault["serial"] and faults.closed_by(fault) != "moved":
                    self._by_serial[fault["serial"]] = machine
        for machine in machines:
            self._by_serial.update(dict.fromkeys(machine["serials"].values(), machine))

    def named(self, name: str, inventory: str) -> Machine | None:
        """The machine that last answered to this name in this inventory."""
        return self._named.get((inventory, name))

    def members(self, inventories: Collection[str], hosts: Collection[str]) -> dict[str, Machine]:
        """By name, the machines of these hosts that have ever answered."""
        found = (
            (name, each) for (source, name), each in self._named.items() if source in inventories and name in hosts
        )
        return {name: machine for name, machine in found if machine["first_seen"]}

    def holder(self, serial: str) -> Machine | None:
        """The machine in which this GPU was last seen."""
        return self._by_serial.get(serial)

    def identify(self, hosts: list[Identity], at: float) -> dict[str, Machine]:
        """Each host's machine, which is added if it is new. No two hosts get the same machine."""
        found: dict[str, Machine] = {}
        taken: set[str] = set()

        def before(seen: Identity) -> list[Machine]:
            return list(filter(None, [self.named(seen.name, seen.inventory)]))

        def holders(seen: Identity) -> Iterable[Machine]:
            return filter(None, map(self.holder, seen.serials.values()))

        def namesakes(seen: Identity) -> list[Machine]:
            return [*before(seen), *self._namesakes.get(seen.name, ())]

        for candidates, fits in (
            (before, _has_same_gpus),
            (holders, _has_same_gpus),
            (namesakes, _has_same_gpus),
            (namesakes, lambda machine, seen: seen.answered and _is_same_machine(machine, seen)),
            (before, lambda machine, seen: not seen.answered or not machine["first_seen"]),
        ):
            for seen in (seen for seen in hosts if seen.name not in found):
                if machine := next((m for m in candidates(seen) if m["id"] not in taken and fits(m, seen)), None):
                    found[seen.name] = machine
                    taken.add(machine["id"])
        for seen in hosts:
            if seen.name not in found:
                machine = found[seen.name] = new_machine(seen.name, at)
                self._ledger["machines"][machine["id"]] = machine
        for seen in hosts:
            self._give_name(found[seen.name], seen, taken, at)
        return found

    def _give_name(self, machine: Machine, seen: Identity, present: set[str], at: float) -> None:
        before = self.named(seen.name, seen.inventory)
        places = [seen.inventory]
        if before and before is not machine:
            places = [source for source, name in before["names"].items() if name == seen.name and source not in places]
            places.append(seen.inventory)
            before["names"] = {source: name for source, name in before["names"].items() if source not in places}
            if not before["first_seen"]:  # a placeholder for a host that had never answered
                self._forget(before)
            elif before["id"] not in present:
                sentence = "Another machine had this name before. Its record is kept apart."
                note(self._ledger, machine, at, "replaced", sentence)
        if seen.name not in (machine["name"], machine["names"].get(seen.inventory)):
            note(self._ledger, machine, at, "renamed", f"It was called {machine['name']} before.")
        for source in places:
            if self._named.get((source, old := machine["names"].pop(source, ""))) is machine:
                del self._named[source, old]
            machine["names"][source], self._named[source, seen.name] = seen.name, machine
        machine["names"] = dict(list(machine["names"].items())[-MOST_INVENTORIES:])
        machine["name"], machine["ids"] = seen.name, {**machine["ids"], **seen.ids}

    def _forget(self, machine: Machine) -> None:
        del self._ledger["machines"][machine["id"]]
        self._ledger["today"]["changes"].pop(machine["id"], None)
