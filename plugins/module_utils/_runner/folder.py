"""What a node keeps of a detached run: its request, its progress, and each test's result and logs."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

from .._base import files
from .request import Test
from .result import Result, completed

RESULT_FORMAT = 2
LEAST_ROOM = 64 << 10


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.stop = path, path / "stop"
        self.damaged: dict[str, str] = {}  # for each file that could not be read, why

    def read(self, name: str, migrations: files.Migrations = ()) -> dict[str, Any]:
        """A file's content. A damaged file counts as missing, so its work is repeated."""
        try:
            fix = "What it held is done again."
            return files.read_json(self.path / f"{name}.json", dict, fix, migrations=migrations) or {}
        except files.DamagedFileError as error:
            self.damaged[name] = str(error)
            return {}

    def put(self, name: str, content: Mapping[str, Any]) -> None:
        files.write(self.path / f"{name}.json", files.dump_json(content, sort_keys=False), 0o600)

    def tests(self) -> list[Test]:
        return list(self.read("plan").get("steps", ()))

    def logs(self, test_id: str) -> Path:
        return self.path / "logs" / test_id

    def result(self, test: Test) -> Result:
        """The test's stored result, or an empty one if it ran with other arguments."""
        found = self.read(f"results/{test['id']}", [functools.partial(_from_format_1, test)])
        return cast(Result, found if found.get("arguments") == test["arguments"] else {})

    def keep(self, test: Test, result: Result) -> None:
        self.put(f"results/{test['id']}", {**result, "format": RESULT_FORMAT, "arguments": test["arguments"]})

    def drop(self, test: Test) -> None:
        (self.path / f"results/{test['id']}.json").unlink(missing_ok=True)

    def why_unwritable(self) -> str | None:
        """Why the folder cannot be written, or None. Only a real write detects a quota as well as a full disk."""
        probe = self.path / "room"
        try:
            files.write_new(probe, bytes(LEAST_ROOM), 0o600)
        except OSError as error:
            return (
                f"{self.path} cannot be written: {error.strerror}. Make room, or set validate_run_dir, and run again."
            )
        probe.unlink(missing_ok=True)
        return None

    @contextlib.contextmanager
    def lock(self) -> Iterator[IO[bytes] | None]:
        """Yield the lock, or None while a run holds it. The lock ends with its process, however that ends."""
        with open(self.path / "lock", "ab") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield stream

    def is_running(self) -> bool:
        if not os.path.exists(self.path / "lock"):
            return False
        with self.lock() as free:
            return not free

    def status(self) -> dict[str, Any]:
        """``state`` is none, running, lost (killed, or the node rebooted), paused, stopped or done."""
        running, state, tests = self.is_running(), self.read("state"), self.tests()
        if not tests:
            return {"state": "none"}
        # it had no room to record why it ended
        if not running and "ended" not in state and (why := self.why_unwritable()):
            state.update(ended="paused", why=why)
        passed = set(state.get("passed", ()))
        todo = [test for test in tests if test["id"] not in passed]
        current = next((test for test in todo if test["id"] == state.get("step")), None)
        spent = min(current["expected_s"], time.time() - state["since"]) if current and running else 0
        return {
            "state": "running" if running else state.get("ended", "lost"),
            "why": state.get("why", ""),
            "step": current and current["title"],
            "done": len(tests) - len(todo),
            "steps": len(tests),
            "left_s": round(sum(test["expected_s"] for test in todo) - spent),
            "most_s": round(sum(test["most_s"] for test in todo)),
            "folder": str(self.path),
        }


def _from_format_1(test: Test, old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no parts and no moment. The moment becomes 0, so the result closes no fault of the same boot."""
    old.setdefault("arguments", {})  # the fabric's had none
    if old["arguments"] != test["arguments"]:
        return old
    return dict(completed(test, old, dict.fromkeys(old.get("system", {}).get("serials", ()), 1), 0))
