"""Import into the ledger what the nodes' own checks and the users' jobs have left in its inboxes."""

import contextlib
import gzip
import os
import pwd
import stat
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._slurm.record import FROM_JOBS, INBOX, WAITING
from .._gate.result import HostRun
from .._ledger import disk, from_jobs
from .._ledger import folder as folders
from .._ledger.identity import Index
from .._ledger.records import Ledger

MOST_BYTES = 8 << 20
MOST_FROM_JOBS = 200  # in one go
# Values for the gate's settings that a node's own check does not send.
NODE_DEFAULTS: dict[str, Any] = {
    "validate_mended": [], "validate_devices": [], "validate_backend": "native", "validate_python": None,
    "validate_baseline": None, "validate_save_baseline": False, "fabric_checks": True, "__on_cpu": False,
    "__image": None,
}  # fmt: skip
DAMAGED = (InputError, OSError, EOFError, zlib.error, LookupError, TypeError, ValueError, AttributeError)


def prepare(folder: str) -> bool:
    """Make the inboxes, and say whether any was missing."""
    missing = [name for name in (INBOX, WAITING, FROM_JOBS) if not Path(folder, name).is_dir()]
    for name in missing:
        folders.make(folder, Path(folder, name))
    if FROM_JOBS in missing:
        Path(folder, FROM_JOBS).chmod(0o1777)
    return bool(missing)


def _names(folder: str) -> list[str]:
    def listed(box: str) -> list[str]:
        with contextlib.suppress(OSError):
            return sorted(f"{box}/{name}" for name in os.listdir(Path(folder, box)) if name.endswith(".json.gz"))
        return []

    return listed(INBOX) + listed(FROM_JOBS)[:MOST_FROM_JOBS]


def catch_up(folder: str, now: float, save: bool = True) -> disk.State | None:
    """Import the inboxes. If the result is not stored, for lack of ``save`` or of permission, return it."""
    if not _names(folder):
        return None
    with contextlib.suppress(InputError):
        if save and disk.may_write(folder):
            for name in disk.update(folder, now, lambda ledger: _take_in(ledger, folder, now)):
                with contextlib.suppress(OSError):
                    Path(folder, name).unlink()
            return None
    state = disk.read_for_update(folder, now)
    _take_in(state.ledger, folder, now)
    return state


def _read(path: Path) -> tuple[dict[str, Any], int]:
    """A file's content and owner. Anyone may have put it there."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
        status = os.fstat(stream.fileno())
        data = gzip.GzipFile(fileobj=stream).read(MOST_BYTES) if stat.S_ISREG(status.st_mode) else b""
    return files.parse_json(data, dict, "", str(path)), status.st_uid


def _user(uid: int) -> str:
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return f"the user {uid}"


def _take_in(ledger: Ledger, folder: str, now: float) -> list[str]:
    """Import the files, and return those to delete. That includes damaged ones: a node repeats what still holds."""
    # Not at the top: status calls catch_up, and mostly has nothing to judge. These two load all of the gate's checks.
    from .._ledger.memory import Memory
    from .assemble import assemble

    names, taken = _names(folder), set(ledger["taken"])
    runs: dict[tuple[str, str], list[HostRun]] = {}
    index = Index(ledger)
    for name in (name for name in names if name not in taken):
        with contextlib.suppress(*DAMAGED):
            content, uid = _read(Path(folder, name))
            if name.startswith(FROM_JOBS):
                from_jobs.take_in(ledger, content, _user(uid), now)
            else:
                run = _run_of(content, folder, index, now)
                if run.profile and run.results():  # here, so that one odd report cannot stop the others
                    runs.setdefault((run.settings["__inventory"], run.name), []).append(run)
    for inventory, together in _rounds(runs):
        hosts = {each["names"][inventory] for each in ledger["machines"].values() if inventory in each["names"]}
        memory = Memory(together, hosts | {run.name for run in together}, {folder: disk.State(0, ledger, None)})
        assemble(together, now, memory=memory)
    ledger["taken"] = names
    return names


def _rounds(runs: Mapping[tuple[str, str], list[HostRun]]) -> Iterator[tuple[str, list[HostRun]]]:
    """Split the runs into rounds, each for one inventory and with at most one run of a node."""
    rounds: dict[tuple[int, str], list[HostRun]] = {}
    for (inventory, _name), own in runs.items():
        for number, run in enumerate(own):
            rounds.setdefault((number, inventory), []).append(run)
    yield from ((inventory, together) for (_number, inventory), together in sorted(rounds.items()))


def _run_of(content: Mapping[str, Any], folder: str, index: Index, now: float) -> HostRun:
    given, at = content["settings"], min(content["at"], now)
    own = {"validate_history_dir": folder, "rocm_level": content["level"], "__inventory": given["inventory"]}
    machine = index.named(given["host"], given["inventory"])
    is_of_an_earlier_boot = machine and machine["boot"] and at < machine["boot"]["began"]
    reading: Any = {**content["reading"], "at": at, **({"ledger_number": 0} if is_of_an_earlier_boot else {})}
    return HostRun(
        given["host"], {**given, **NODE_DEFAULTS, **own, "__started": at}, reading, content["tests"], by_node=True
    )
