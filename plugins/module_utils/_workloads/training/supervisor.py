"""The process that stays on a node with a job: it keeps the log, records the end, and stops the job when told."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._base import process, signals
from ..._system.background import detach
from . import ranks
from .link import Halt, Link
from .runs import Run, open_private, process_identity
from .stall import Examine, StallWatch

MARK = "GPUOPS_RUN"  # in the environment of a job's processes, which torchrun puts in sessions of their own
LAST_OUTPUT_S = 5  # when another node fails, this one may be about to print the true cause
GRACE_S = 30
HUNG_GRACE_S = 2  # a job that hangs saves nothing more
CLEAN_UP_S = 60
NOTE_S = 10
MAX_LINE = 1 << 16
REMOVED = b"[removed]"


def _as_printed(secret: str) -> set[str]:
    """The forms in which a secret may be printed: plain, escaped by repr() or JSON, and escaped twice."""
    forms = {secret, repr(secret.encode())[2:-1]}
    for _depth in range(2):
        for form in list(forms):
            among_quotes = repr(f'{form}"')[1:-2]  # there repr() escapes an apostrophe too
            forms |= {repr(form)[1:-1], ascii(form)[1:-1], among_quotes}
            forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for only in (True, False)}
    return forms


class Log:
    """Whole lines, without the secrets. A full disk loses lines, not the job."""

    def __init__(self, path: Path, secrets: Iterable[str]) -> None:
        self._file = open_private(str(path), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        forms = {form.encode() for secret in secrets if secret for form in _as_printed(secret)}
        self._secrets = sorted(forms, key=len, reverse=True)
        self._held = b""

    def add(self, data: bytes) -> bytes:
        """Returns what was written. No data means the end."""
        text = self._held + data
        for secret in self._secrets:
            text = text.replace(secret, REMOVED)
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 if data else len(text)
        if len(text) - end > MAX_LINE:
            end = max(end, len(text) - max(map(len, self._secrets), default=0))
        self._held = text[end:]
        with contextlib.suppress(OSError):
            os.write(self._file, text[:end])
        return text[:end]


def start(run: Run, launch: Mapping[str, Any], secrets: Mapping[str, str], link: Link, port: int | None = None) -> None:
    """Start ``launch``: its ``argv``, ``env`` and ``cwd``, its ``clean_up`` command, its ``mark`` and ``grace_s``.

    With ``begins``, a pattern, the job counts as waiting until a line of its output matches. ``stall_s`` is the
    limit of ``StallWatch``.
    """
    ready, report_fd = os.pipe()
    detach(lambda: _serve(Supervisor(run, launch, secrets, link, port), report_fd))
    os.close(report_fd)
    with open(ready, "rb") as stream:
        trouble = stream.read() if select.select([stream], [], [], CLEAN_UP_S)[0] else b"it did not answer"
    if trouble:
        raise OSError(f"The job's supervisor did not start: {trouble.decode(errors='replace')}")


def _serve(supervisor: Supervisor, report_fd: int) -> None:
    try:
        supervisor.begin()
    except Exception as error:  # the controller must be told of any error
        os.write(report_fd, repr(error).encode())
        raise
    os.close(report_fd)
    supervisor.work()


class Supervisor:
    def __init__(
        self,
        run: Run,
        launch: Mapping[str, Any],
        secrets: Mapping[str, str],
        link: Link,
        port: int | None = None,
        examine: Examine | None = None,
    ) -> None:
        self.run, self.launch, self.secrets, self.link = run, launch, secrets, link
        self.signalled: Halt | None = None
        self.log = Log(run.log, secrets.values())
        own = examine or (lambda: {self._name(): ranks.examine(run)})
        self.stall_watch = StallWatch(launch.get("stall_s"), own)
        self._status_written, self._end_by = -math.inf, math.inf
        now = time.time()
        self.status: dict[str, Any] = {
            "state": "running", "started": now, "working": None if launch.get("begins") else now, "port": port,
            "pid": os.getpid(), "birth": process_identity(os.getpid()),
            "clean_up": launch.get("clean_up"), "mark": launch.get("mark"),
        }  # fmt: skip

    def begin(self) -> None:
        def note(number: int, _frame: Any) -> None:
            why = f"The supervisor on {self._name()} got {signal.Signals(number).name}, as at a shutdown or a logout."
            self.signalled = Halt("failed", why)

        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, note)
        self.run.put("state", self.status)

    def _name(self) -> str:
        return self.link.names[self.link.rank]

    def work(self) -> None:
        env = {**os.environ, **self.launch["env"], **self.secrets}
        if self.launch.get("mark"):
            env[MARK] = self.launch["mark"]
        halt: Halt | None
        try:
            child = subprocess.Popen(
                self.launch["argv"], cwd=self.launch["cwd"], env=env, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            code, halt = None, Halt("failed", f"The command could not be started on {self._name()}: {error}.")
            self.link.close(halt)
        else:
            code, halt = self._follow(child)
        end = halt or Halt("failed" if code else "succeeded", "")
        ended = {**self.status, "state": end.state, "why": end.why, "exit": code, "ended": time.time()}
        ended["signalled"] = bool(self.signalled)
        remove_leftovers(self.status)
        for _attempt in range(60):  # a full disk may clear
            with contextlib.suppress(OSError):
                self.run.put("state", ended)
                return
            time.sleep(10)

    def _follow(self, child: subprocess.Popen[bytes]) -> tuple[int | None, Halt | None]:
        """The exit status, and why the job was ended if it did not end by itself."""
        pipes = [child.stdout.fileno()] if child.stdout else []
        halt = None
        while signals.exit_code(child.pid) is None and not halt:
            readable = self._pump(pipes, 0.2)
            halt = (
                self.link.exchange(readable, self.stall_watch.news())
                or self.signalled
                or self._requested_halt()
                or self._hung()
            )
        heard = self.link.last_heard()
        self.link.close(halt or (Halt("halted", f"{self._name()} failed.") if signals.exit_code(child.pid) else None))
        if halt and halt.state != "stopped":
            # A restart relies on this: a node that is cut off ends its part within train_patience.
            self._end_by = min(heard.values(), default=math.inf) + self.link.patience
        heard = {name: time.time() - (time.monotonic() - when) for name, when in heard.items()}
        self._update_status(ending=True, heard=heard, silent=self.link.silent, **self.stall_watch.status())
        if halt and halt.state == "halted" and self._await(child, pipes, self._capped(LAST_OUTPUT_S)):
            halt = None
        # srun needs its time, to end the tasks on the other nodes.
        is_hurried = halt and halt.state == "hung" and not self.launch.get("begins")
        grace = HUNG_GRACE_S if is_hurried else self.launch.get("grace_s", GRACE_S)
        for number, seconds in ((signal.SIGTERM, self._capped(grace)), (signal.SIGKILL, 5)):
            signals.to_group(child.pid, number)
            self._await(child, pipes, seconds)
        if time.monotonic() >= self._end_by:
            remove_leftovers(self.status)
        deadline = time.monotonic() + LAST_OUTPUT_S
        while pipes and self._pump(pipes, 0.2) and time.monotonic() < deadline:
            pass
        self.log.add(b"")
        return child.poll(), halt  # reaped only now, so that its group's id stayed ours

    def _capped(self, seconds: float) -> float:
        return min(seconds, self._end_by - time.monotonic())

    def _hung(self) -> Halt | None:
        """A Halt if the job hangs. The first node decides, since only it is connected to all the others."""
        if not self.status["working"]:
            return None
        for news in self.link.fresh_news():
            self.stall_watch.merge(news)
        others = self.link.latest_news()
        is_hung, now = self.stall_watch.is_hung(others), self.stall_watch.status()
        changed = [key for key, value in now.items() if value != self.status.get(key)]
        if changed and (changed != ["last_step"] or time.monotonic() - self._status_written > NOTE_S):
            self._update_status(**now)
        return Halt("hung", "") if is_hung and not (self.link.rank and others) else None

    def _requested_halt(self) -> Halt | None:
        try:
            request = self.run.request()
        except OSError:  # a shared disk's hiccup must not end the job
            return None
        return Halt(**request) if request else None

    def _await(self, child: subprocess.Popen[bytes], pipes: list[int], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while signals.exit_code(child.pid) is None and time.monotonic() < deadline:
            self._pump(pipes, 0.1)
        return signals.exit_code(child.pid) is not None

    def _pump(self, pipes: list[int], seconds: float) -> set[int]:
        """Wait for output or a message, log the output, and return what can be read."""
        poll = select.poll()
        for descriptor in (*pipes, *self.link.descriptors()):
            poll.register(descriptor, select.POLLIN)
        readable = {descriptor for descriptor, _event in poll.poll(1000 * seconds)}
        for pipe in readable.intersection(pipes):
            data = os.read(pipe, MAX_LINE)
            written = self.log.add(data)
            if data:
                self.stall_watch.hear(written)
            else:
                pipes.remove(pipe)
            if not self.status["working"] and re.search(self.launch["begins"].encode(), written, re.M):
                self._update_status(working=time.time())
        return readable

    def _update_status(self, **news: Any) -> None:
        self.status.update(news)
        self._status_written = time.monotonic()
        with contextlib.suppress(OSError):
            self.run.put("state", self.status)


def remove_leftovers(status: Mapping[str, Any]) -> None:
    """End what is left of a run: its container or its place in a queue, and the processes that carry its mark."""
    clean_up: Sequence[str] | None = status.get("clean_up")
    if status.get("mark"):
        signals.kill_marked(MARK, status["mark"])
    if clean_up:
        process.run(clean_up, CLEAN_UP_S)
