"""The reboots that are due on each host. docs/writing-a-role.md says where they come from."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import one_line
from . import commands
from .store import Stage, Store

REASONS: Stage[dict[str, list[str]]] = Stage("reboot_reasons")  # by role
REBOOTED: Stage[bool] = Stage("rebooted")
ALLOWED: Stage[bool] = Stage("reboot_allowed")
HELD: Stage[str] = Stage("reboot_held")


class Waiting(NamedTuple):
    reasons: tuple[str, ...]
    held: str  # why the run did not reboot it
    allowed: bool


def note(host: str, role: str, reasons: list[str]) -> None:
    """``reboot_reason`` stays set after the reboot that it asked for, and then counts no more."""
    store = Store()
    if role != "reboot" or not store.has(REBOOTED, host):
        store.put(REASONS, host, {**(store.get(REASONS, host) or {}), role: reasons})


def decide(host: str, allowed: bool) -> bool:
    store = Store()
    store.put(ALLOWED, host, allowed)
    if store.has(REBOOTED, host):
        store.put(HELD, host, "It has rebooted once in this run. Run again to reboot it once more.")
    elif not allowed:
        store.put(HELD, host, "Reboot it yourself, or run again with -e rocm_allow_reboot=true.")
    return bool(due([host])) and allowed and not store.has(REBOOTED, host)


def record(host: str, result: Mapping[str, Any]) -> None:
    """Keep what node_reboot returned."""
    if result.get("rebooted"):
        Store().put(REBOOTED, host, True)
        Store().put(REASONS, host, {})
    else:
        Store().put(HELD, host, str(result.get("msg", "")))


def due(hosts: Iterable[str]) -> dict[str, Waiting]:
    store, found = Store(), {}
    for name in hosts:
        if reasons := [reason for given in (store.get(REASONS, name) or {}).values() for reason in given]:
            held = store.get(HELD, name) or "The run did not get that far. Repair any error, and run again."
            found[name] = Waiting(tuple(dict.fromkeys(reasons)), held, store.get(ALLOWED, name) is not False)
    return found


def summary(hosts: Mapping[str, Waiting], variables: Mapping[str, Any]) -> str:
    alike: dict[Waiting, list[str]] = {}
    for name, waiting in hosts.items():
        alike.setdefault(waiting, []).append(name)
    lines = ["1 node needs a reboot" if len(hosts) == 1 else f"{len(hosts)} nodes need a reboot"]
    for waiting, names in alike.items():
        lines += ["", fold_hosts(names), *(f"  Why: {reason}" for reason in waiting.reasons)]
        lines.append(f"  Not rebooted. {waiting.held}")
    if not all(waiting.allowed for waiting in hosts.values()):
        lines += ["", f"To allow it: {commands.again(variables, '-e', 'rocm_allow_reboot=true')}"]
    return "\n".join(map(one_line, lines))
