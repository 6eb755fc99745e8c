"""The ledger's files.

No file is ever changed, and there is no lock: NFS or Lustre may limit a lock to one node, and a stopped run would
keep holding it. A write creates the next numbered file with link(2), which fails if another run got there first. The
loser reads again and repeats its change. Each finished day goes into its own file, which the gate never reads.
"""

import contextlib
import gzip
import json
import os
import random
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Callable, NamedTuple, TypeVar, cast

from ...module_utils._base import files
from ...module_utils._base.errors import InputError
from ...module_utils._runner.report import date
from ...module_utils._slurm import record
from . import day_file, format_1, published
from . import folder as folders
from .records import DAY_S, KEPT_DAYS, Day, Ledger, Machine, PackedDay, packed

T = TypeVar("T")

FORMAT = 2  # of a state file. Day files still have format 1.
WAIT_S = 120
KEPT_STATES = 3
KEPT_WRITES = 200
MOST_BYTES = files.MAX_JSON_BYTES
MOVE_IT = "Move it elsewhere, and the ledger goes back to the state before that one."


class State(NamedTuple):
    number: int
    ledger: Ledger
    ended: Day | None  # the day that the next write must put into its own file


def _state_path(folder: str, number: int) -> Path:
    return Path(folder, "ledger", f"state-{number:09}.json.gz")


def _numbers(folder: str) -> list[int]:
    try:
        names = os.listdir(Path(folder, "ledger"))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(
            f"The ledger in {folder} cannot be read: {error.strerror}. Set validate_history_dir."
        ) from None
    return sorted(int(found[1]) for name in names if (found := record.STATE.fullmatch(name)))


def may_write(folder: str) -> bool:
    return os.access(Path(folder, "ledger"), os.W_OK) or not _numbers(folder)


def newest_number(folder: str) -> int:
    return max(_numbers(folder), default=0)


def newest(folder: str) -> str:
    return str(_state_path(folder, newest_number(folder)))


def _unpack(path: Path, fix: str) -> bytes | None:
    """gzip's checksum shows damage that would still be JSON."""
    try:
        with gzip.open(path) as stream:
            return stream.read(MOST_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, EOFError, zlib.error) as error:
        raise files.DamagedFileError(f"The ledger's file {path} is damaged: {error}. {fix}") from None


def _load(path: Path, convert: Callable[[dict[str, Any]], T], fix: str, migrations: files.Migrations = ()) -> T | None:
    data = _unpack(path, fix)
    return None if data is None else files.parse_json(data, convert, fix, f"The ledger's file {path}", migrations)


def check(folder: str) -> None:
    """Raise InputError if the newest state cannot be read. A state in the current format is not parsed, for speed."""
    if not (_unpack(Path(newest(folder)), MOVE_IT) or b"").startswith(_text({"format": FORMAT})[:-1].encode() + b","):
        read(folder)


def _ledger(stored: dict[str, Any]) -> Ledger:
    stored.pop("standing", None)
    for machine in stored["machines"].values():
        machine.update({"proven": None, "slurm": False, "untold": [], **machine})
        for key in Machine.__annotations__.keys() - machine.keys():
            raise KeyError(key)
    return {
        **cast(Ledger, stored),
        "today": _day(stored["today"]),
        "days": list(stored["days"]),
        "writes": list(stored["writes"]),
        "taken": list(stored.get("taken", ())),
        "teller": stored.get("teller"),
    }


def _day(stored: dict[str, Any]) -> Any:
    return {"date": str(stored["date"]), "changes": dict(stored["changes"]), "figures": dict(stored["figures"])}


def _read(folder: str) -> tuple[int, Ledger]:
    number = None
    while number != (number := max(_numbers(folder), default=0)):  # later writes may remove it before we open it
        if not number:
            return 0, Ledger(number=0, machines={}, today=_new_day(0), days=[], writes=[], taken=[], teller=None)
        if ledger := _load(_state_path(folder, number), _ledger, MOVE_IT, [format_1.migrate]):
            return number, ledger
    raise files.DamagedFileError(
        f"The ledger's file {_state_path(folder, number)} is listed, but cannot be opened. {MOVE_IT}"
    )


def read(folder: str) -> Ledger:
    return _read(folder)[1]


def days(
    folder: str, ledger: Ledger, complain: Callable[[str], object], machines: Collection[str] = ()
) -> Iterator[PackedDay]:
    """The recorded days, oldest first. An unreadable day is left out, and ``complain`` is called with the reason.

    Given ``machines``, a day may lack the figures of the others.
    """
    for name in ledger["days"]:
        path = Path(folder, "ledger/days", name)
        try:
            some = day_file.read_some(path, machines) if 0 < len(machines) <= day_file.FEW_MACHINES else None
            if day := some or _load(path, _day, "That day is left out."):
                yield day
            else:
                complain(f"The ledger's file {path} is missing. That day is left out.")
        except InputError as error:
            complain(str(error))
    yield packed(ledger["today"])


def _new_day(now: float) -> Day:
    return {"date": date(now), "changes": {}, "figures": {}}


def _text(content: Mapping[str, Any]) -> str:
    return json.dumps({"format": files.FORMAT, **content}, separators=(",", ":"))


def _create(folder: str, path: Path, data: bytes) -> None:
    folders.make(folder, path.parent)
    files.write_new(path, data, 0o644, exclusive=True)


def read_for_update(folder: str, now: float) -> State:
    """The newest state, with a new day started if ``now`` is past its ``today``."""
    number, ledger = _read(folder)
    ledger["number"] = number + 1
    today = ledger["today"]
    if today["date"] in (date(now), date(now + DAY_S)):  # a long run may have begun before midnight
        return State(number, ledger, None)
    ledger["today"] = _new_day(now)
    if not today["changes"] and not today["figures"]:
        return State(number, ledger, None)
    ledger["days"] = [*ledger["days"], f"{today['date']}-{ledger['writes'][-1]}.json.gz"][-KEPT_DAYS:]
    # Expire by days of use, not by the calendar: a clock that is wrong for one run must not empty the ledger.
    if len(ledger["days"]) == KEPT_DAYS:
        oldest = min(ledger["days"])[:10]
        ledger["machines"] = {key: each for key, each in ledger["machines"].items() if date(each["seen"]) >= oldest}
    return State(number, ledger, today)


def update(folder: str, now: float, change: Callable[[Ledger], T], first: State | None = None) -> T:
    """Apply ``change`` to the newest state, save it, and return what ``change`` returned.

    ``change`` is called again whenever another run has written first. ``first`` is a state that was already read.
    """
    write_id, deadline = os.urandom(8).hex(), time.monotonic() + WAIT_S
    try:
        number, ledger, ended = first or read_for_update(folder, now)
        while time.monotonic() < deadline:
            began = time.monotonic()
            if ended:
                with contextlib.suppress(FileExistsError):  # another run has made it from the same state
                    _create(folder, Path(folder, "ledger/days", ledger["days"][-1]), day_file.pack(packed(ended)))
            result = change(ledger)
            ledger["writes"] = [*ledger["writes"], write_id][-KEPT_WRITES:]
            try:
                state = gzip.compress(_bounded(ledger, now).encode(), compresslevel=1)
                _create(folder, _state_path(folder, number + 1), state)
                # If a newer state exists, our number may have been used and deleted before. The list of writes, below,
                # tells whether ours counted.
                if _numbers(folder)[-1] == number + 1:
                    _tidy(folder, number + 1, ledger)
                    return result
            except FileExistsError:
                time.sleep(random.uniform(0, 4 * (time.monotonic() - began)))
            number, ledger, ended = read_for_update(folder, now)
            if write_id in ledger["writes"]:
                return result
    except OSError as error:
        fix = "Make room, or set validate_history_dir to a folder that can be written and has hard links."
        raise InputError(f"The ledger in {folder} could not be written: {error.strerror}. {fix}") from None
    raise InputError(f"Other runs have kept the ledger in {folder} busy for {WAIT_S} s. Run again.")


def _state_text(ledger: Ledger, now: float) -> str:
    """One JSON document, of which a node reads only the first line."""
    head = _text({"format": FORMAT, "standing": published.of(ledger, now)})
    return f"{head[:-1]},\n{json.dumps(ledger, separators=(',', ':'))[1:]}"


def _bounded(ledger: Ledger, now: float) -> str:
    """The state as text. If it would be too large to read back, the machines unseen for longest are dropped."""
    machines = ledger["machines"]
    while len(text := _state_text(ledger, now)) > MOST_BYTES and machines:
        for key in sorted(machines, key=lambda key: machines[key]["seen"])[: 1 + len(machines) // 10]:
            del machines[key]
            ledger["today"]["changes"].pop(key, None)
            ledger["today"]["figures"].pop(key, None)
    return text


def _tidy(folder: str, number: int, ledger: Ledger) -> None:
    """Remove old states, old days and temporary files. A recent temporary file may belong to a running write."""
    with contextlib.suppress(OSError):
        for old in _numbers(folder):
            if old <= number - KEPT_STATES:
                _state_path(folder, old).unlink(missing_ok=True)
        root, listed = Path(folder, "ledger"), set(ledger["days"])
        full = len(listed) == KEPT_DAYS
        aged = [path for path in root.glob("days/*.json.gz") if full and path.name < min(listed)]
        for path in [
            *aged,
            *(path for path in root.rglob(".gpuops-*.tmp") if time.time() - path.stat().st_mtime > DAY_S),
        ]:
            path.unlink(missing_ok=True)
