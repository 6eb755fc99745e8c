"""A run's results, by stage and host.

Ansible runs each task of each host in a process of its own, so the results are files. They lie in Ansible's private
temporary folder, which ends with ``ansible-playbook``. What is stored here is in no variable and in no task's output.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Generic, TypeVar

from ansible import constants

from ...module_utils._base.errors import InputError

T = TypeVar("T")
ALL_HOSTS = ""  # in place of a host's name, for a result that is the same for all


@dataclass(frozen=True)
class Stage(Generic[T]):
    """The key of one kind of result. ``T`` is its type, which must survive JSON: a TypedDict, say, but no tuple."""

    name: str


SECRET: Stage[str] = Stage("secret")
CHECKED: Stage[bool] = Stage("checked")
SETTINGS: Stage[dict[str, Any]] = Stage("settings")  # every host that takes part in a run has them
TIMES: Stage[int] = Stage("times")
CURRENT: Stage[str] = Stage("current")


def _file_name(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()


class Store:
    """One run's results. The default run is the whole of ``ansible-playbook``."""

    def __init__(self, run: str = "playbook") -> None:
        self._folder = Path(constants.DEFAULT_LOCAL_TMP, "gpuops", _file_name(run))

    def _path(self, stage: Stage[T], host: str) -> Path:
        return self._folder / stage.name / _file_name(host)

    def put(self, stage: Stage[T], host: str, value: T) -> None:
        """Store a value. Other hosts may read it in a later task, or under the lock."""
        path = self._path(stage, host)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([host, value], default=str))

    def get(self, stage: Stage[T], host: str = ALL_HOSTS) -> T | None:
        path = self._path(stage, host)
        return json.loads(path.read_bytes())[1] if path.exists() else None

    def has(self, stage: Stage[T], host: str = ALL_HOSTS) -> bool:
        return self._path(stage, host).exists()

    def has_any(self, stage: Stage[T]) -> bool:
        return (self._folder / stage.name).is_dir()

    def every(self, stage: Stage[T]) -> dict[str, T]:
        return dict(json.loads(path.read_bytes()) for path in (self._folder / stage.name).glob("*"))

    def count(self, stage: Stage[T]) -> int:
        return sum(1 for _path in (self._folder / stage.name).glob("*"))

    def clear(self, host: str = ALL_HOSTS) -> None:
        """Delete one host's results of every stage, or all of this run."""
        for stage in list(self._folder.glob("*")):
            if host == ALL_HOSTS:
                shutil.rmtree(stage)
            else:
                (stage / _file_name(host)).unlink(missing_ok=True)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """One host at a time. Every holder has a deadline of its own."""
        self._folder.parent.mkdir(exist_ok=True)
        with open(f"{self._folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def secret(self) -> str:
        """A random token, the same for all hosts of this run. Do not call it under the lock."""
        with self.lock():
            if not self.has(SECRET):
                self.put(SECRET, ALL_HOSTS, os.urandom(32).hex())
            return str(self.get(SECRET))


class Runs:
    """The runs of a role or playbook, which may come several times in one ``ansible-playbook``."""

    def __init__(self, name: str) -> None:
        self._name, self._index = name, Store(f"runs of {name}")

    def begin(self, host: str, place: str, settings: dict[str, Any]) -> None:
        """Begin a run. All hosts that reach ``place`` for the Nth time share one, even in different batches."""
        times = (self._index.get(TIMES, f"{place} {host}") or 0) + 1
        self._index.put(TIMES, f"{place} {host}", times)
        self.join(host, f"{place} {times}", settings)

    def join(self, host: str, run: str, settings: dict[str, Any]) -> None:
        """The host starts afresh in this run. The results of the others stay."""
        self._index.put(CURRENT, host, f"{self._name} {run}")
        store = self.current(host)
        store.clear(host)
        store.put(SETTINGS, host, settings)

    def has_begun(self, host: str) -> bool:
        return self._index.has(CURRENT, host)

    def current(self, host: str) -> Store:
        run = self._index.get(CURRENT, host)
        if run is None:
            raise InputError(f"This is a step of gpuops.rocm.{self._name}, which {host} has not begun. Use that.")
        return Store(run)


def check_once(path: str, check: Callable[[str], object]) -> None:
    """Call ``check(path)``, unless it has passed on this very file. With an entry for each host, it would cost N²."""
    try:
        found = Path(path).stat()
    except OSError:
        check(path)
        return
    name = f"{check.__module__} {check.__qualname__} {path} {found.st_ino} {found.st_size} {found.st_mtime_ns}"
    if not Store().has(CHECKED, name):
        check(path)
        Store().put(CHECKED, name, True)
