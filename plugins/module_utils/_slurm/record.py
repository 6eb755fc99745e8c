"""The site's ledger, as a node sees it on a shared file system.

A node never writes the ledger. It reads its own standing from the first line of the newest state file, and leaves its
results in an inbox. The next run on a controller adds them to the ledger.
"""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import json
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, TypedDict, cast
from urllib.parse import quote

from .._base import files
from .._base.errors import InputError
from .._base.findings import Finding
from .._node.probe.take import in_child

INBOX, FROM_JOBS, WAITING = "ledger/inbox", "ledger/from-jobs", "ledger/waiting"
STATE = re.compile(r"state-(\d{9})\.json\.gz")
REPORT = re.compile(r"(?P<key>.+)\.(?P<ns>\d{19})\.(?P<kind>pass|proof|fail)\.json\.gz")
MOST_REPORTS = 20  # for each node, in case no controller empties the inbox
ANSWER_S = 5
OTHERS_S = 2  # for the nodes that have become due in the same round of health checks


class Standing(TypedDict, total=False):
    """What the ledger says of one machine."""

    proven: float | None
    gpus: int | None  # the count that a person has accepted
    faults: list[Finding]  # those that are open, each with ``by_node`` if the node's own check has shown it
    excused: list[dict[str, Any]]  # check and subject; for an event that is past, also its boot, name and mark
    settled: list[str]


def key(host: str, inventory: str) -> str:
    """A host's key. It includes the inventory, since another cluster may have a host of the same name."""
    return f"{quote(host, safe='')[-150:]}-{hashlib.sha256(inventory.encode(errors='replace')).hexdigest()[:12]}"


def unpack(data: bytes) -> dict[str, Any]:
    return files.parse_json(gzip.decompress(data), dict, "", "A node's report")


class Record:
    def __init__(self, folder: str, host: str, inventory: str) -> None:
        self._top, self._key = Path(folder), key(host, inventory)

    def _as_owner(self, work: Callable[[], Any]) -> Any:
        """Run ``work`` in a child process, as the inbox's owner: a file server may hang, and may not trust root."""

        def answer() -> bytes:
            try:
                if os.geteuid() == 0:
                    owner = (self._top / INBOX).stat()
                    os.setgroups([])
                    os.setgid(owner.st_gid)
                    os.setuid(owner.st_uid)
                return json.dumps({"answer": work()}).encode()
            except Exception as error:
                return json.dumps({"error": str(error)}).encode()

        said = json.loads(in_child(answer, ANSWER_S) or '{"error": "no answer in time"}')
        if "error" in said:
            raise InputError(f"The ledger in {self._top} could not be used: {said['error']}")
        return said["answer"]

    def _own_reports(self) -> list[re.Match[str]]:
        found = map(REPORT.fullmatch, sorted(os.listdir(self._top / INBOX)))
        return [each for each in found if each and each["key"] == self._key]

    def standing(self) -> Standing:
        """What the ledger says of this node, with the node's reports that are still in the inbox."""
        return cast(Standing, self._as_owner(self._read))

    def _read(self) -> Standing:
        waiting: list[Finding] = []
        proofs = []
        for report in self._own_reports():  # read these first: one that goes meanwhile is then in the state
            proofs += [int(report["ns"]) / 1e9] * (report["kind"] == "proof")
            with contextlib.suppress(FileNotFoundError):
                if report["kind"] == "fail":
                    waiting += unpack((self._top / INBOX / report[0]).read_bytes())["lasting"]
        found = self._published()
        proven = max([found.get("proven") or 0, *proofs]) or None
        return {**found, "proven": proven, "faults": [*found.get("faults", ()), *waiting]}

    def _published(self) -> Standing:
        for _each in range(3):  # later writes may remove it before we open it
            newest = max(filter(STATE.fullmatch, os.listdir(self._top / "ledger")), default=None)
            if not newest:
                return {}
            with contextlib.suppress(FileNotFoundError), gzip.open(self._top / "ledger" / newest) as stream:
                line = stream.readline(files.MAX_JSON_BYTES)
                head = json.loads(line[:-2] + b"}" if line.endswith(b",\n") else line)
                return cast(Standing, head.get("standing", {}).get(self._key, {}))
        raise InputError("it keeps changing")

    def hand_in(self, kind: str, report: Mapping[str, Any]) -> None:
        data = gzip.compress(json.dumps({"format": files.FORMAT, **report}).encode())

        def write() -> None:
            earlier = sorted(self._own_reports(), key=lambda each: each["kind"] == "fail")
            files.write_new(self._top / INBOX / f"{self._key}.{time.time_ns()}.{kind}.json.gz", data, 0o644)
            for old in earlier[: max(0, len(earlier) + 1 - MOST_REPORTS)]:
                (self._top / INBOX / old[0]).unlink(missing_ok=True)

        self._as_owner(write)

    def queue(self, since: float, fresh_s: float) -> tuple[int, int]:
        """Join the queue for an idle test, longest unproven node first. Returns our place and the queue's length."""

        def look() -> list[int]:
            own = self._top / WAITING / f"{int(since):012}.{self._key}"
            is_new = not own.exists()
            own.touch()
            time.sleep(OTHERS_S * is_new)
            now, names = own.stat().st_mtime, []  # by the file server's clock
            for path in sorted(own.parent.iterdir()):
                with contextlib.suppress(FileNotFoundError):
                    if path != own and (path.name.endswith(own.name[12:]) or now - path.stat().st_mtime > fresh_s):
                        path.unlink()
                    else:
                        names.append(path.name)
            return [names.index(own.name), len(names)]

        place, count = self._as_owner(look)
        return place, count

    def leave_queue(self, since: float) -> None:
        self._as_owner(lambda: (self._top / WAITING / f"{int(since):012}.{self._key}").unlink(missing_ok=True))
