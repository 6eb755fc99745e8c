"""The functions that tasks name with ``do: FLOW.FUNCTION``. Ansible imports them all once, before it forks."""

from collections.abc import Mapping
from typing import Any, Callable

from ...module_utils._base.errors import InputError
from . import hold, hosts, ledger, primus, reboot, train, train_login, validate
from .accept import steps as accept
from .repair import steps as repair
from .upgrade import steps as upgrade

FLOWS = {
    "accept": accept,
    "hold": hold,
    "hosts": hosts,
    "ledger": ledger,
    "primus": primus,
    "reboot": reboot,
    "repair": repair,
    "train": train,
    "train_login": train_login,
    "upgrade": upgrade,
    "validate": validate,
}


def function(name: str) -> Callable[..., Mapping[str, Any] | None]:
    flow, _dot, own = name.partition(".")
    found = getattr(FLOWS.get(flow), own, None)
    if own.startswith("_") or not found or getattr(found, "__module__", None) != FLOWS[flow].__name__:
        raise InputError(f"gpuops.rocm.flow has no function {name!r}. It is for this collection's own tasks.")
    return found
