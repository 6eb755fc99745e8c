"""Call many nodes of a job in one job step, in such a way that a broken node cannot block the others.

Slurm gives a step up when one node refuses it, and a hung slurmd also keeps it from the nodes that it should pass it
on to. So no node gets its work before all have begun, and a step that cannot go on is replaced by smaller ones.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import selectors
import shlex
import subprocess
import time
import zlib
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from ...module_utils._base import pack
from ...module_utils._runner.in_step import serve
from ...module_utils._scheduler.scontrol import Scontrol, SlurmError
from . import srun
from .actions import timed_out

QUIET_S = 5  # when no further node has begun for this long, the nodes that have begun go ahead
MOST_STEPS = 64  # at a time
KEPT_BYTES = 4000  # of what a node or srun prints
# A step that some tasks have left, or whose node is down, goes on, whatever slurm.conf says.
_OPTIONS = ("--ntasks-per-node=1", "--label", "--no-kill", "--kill-on-bad-exit=0", "--wait=0")
# As srun._STEP, but the command is on no command line even on the node: it has the environment of every node.
_STEP = r"""echo "$0 begun $SLURMD_NODENAME"; IFS= read -r line || exit; cd 2>/dev/null; exec 3>&1
{ (eval "$(printf %b "$line")") 9>&1 >&3 2>&3 3>&-; printf '\n%s ended %d\n' "$0" $? >&3; } | cat"""
_BOOT = f"""import sys, tempfile
table, code = sys.stdin.buffer.readline(), tempfile.TemporaryFile()
code.write(sys.stdin.buffer.read())
code.flush()
sys.path = ["/proc/self/fd/%d" % code.fileno()] + [entry for entry in sys.path if entry]
from {pack.packed_name(serve)} import main
main(sys.argv[1], sys.argv[2], table)"""


class Call(NamedTuple):
    step: srun.Step  # as for this node alone
    python: str  # a shell command that starts Python in the task's environment, with "$@"
    arguments: Mapping[str, Any]
    seconds: float  # for an answer or a sign of life


class Answer(NamedTuple):
    result: dict[str, Any]  # the module's, or what Ansible would give a task whose host is lost or too slow
    asked_at: float
    at: float


def ask(module: ModuleType, calls: Mapping[str, Call], stays: bool = False) -> dict[str, Answer]:
    """Each node's answer. ``module`` is from ``in_step``. With ``stays``, a step lasts while its programs run."""
    with selectors.DefaultSelector() as pipes:
        return _FanOut(module, calls, pipes).run(stays)


class _Group(NamedTuple):
    nodes: list[str]
    is_half: bool = False


class _Launch:
    """One srun, and what its nodes have said."""

    def __init__(self, step: srun.Step, group: _Group) -> None:
        nodes = group.nodes
        self.nodes, self.mark = nodes, srun.new_mark()
        self.process = srun.start([*step.argv(nodes), *_OPTIONS, "/bin/sh", "-c", _STEP, self.mark])
        self.begun: dict[bytes, str] = {}  # by the number of its task
        self.parts = {node: bytearray() for node in nodes}
        self.printed = {node: bytearray() for node in nodes}
        self.out, self.err, self.unsent = b"", bytearray(), memoryview(b"")
        # If no node begins, one slurmd may stand before all others. If none of a half does, a prolog is running.
        self.quiet_since = math.inf if group.is_half or len(nodes) == 1 else time.monotonic()
        self.asked_at = 0.0
        self.open = {self.process.stdout, self.process.stderr}


class _FanOut:
    def __init__(self, module: ModuleType, calls: Mapping[str, Call], pipes: selectors.BaseSelector) -> None:
        self._module, self._calls, self._pipes = module, calls, pipes
        self._code = pack.archive({**pack.sources(module), **pack.sources(serve)})
        self._answers: dict[str, Answer] = {}
        self._deadlines = {node: time.monotonic() + self._patience(node) for node in calls}
        self._running: list[_Launch] = []
        self._started: list[subprocess.Popen[bytes]] = []
        alike: dict[int, list[str]] = {}  # a step can ask for only one number of GPUs
        for node, call in calls.items():
            alike.setdefault(call.step.gpus[node], []).append(node)
        self._waiting = [_Group(nodes) for nodes in alike.values()]

    def run(self, stays: bool) -> dict[str, Answer]:
        try:
            while self._waiting or self._running:
                while self._waiting and len(self._running) < MOST_STEPS:
                    self._launch(self._waiting.pop())
                self._listen(0.2)
                for launch in list(self._running):
                    self._review(launch, stays)
        finally:
            for launch in list(self._running):
                self._leave(launch, end=True)
            srun.reap(self._started)
        return self._answers

    def _patience(self, node: str) -> float:
        return min(self._calls[node].step.patience, self._calls[node].seconds)

    def _launch(self, group: _Group) -> None:
        try:
            launch = _Launch(self._calls[group.nodes[0]].step, group)
        except SlurmError as error:
            self._lose(group.nodes, str(error))
            return
        self._running.append(launch)
        self._started.append(launch.process)
        for pipe in filter(None, launch.open):
            self._pipes.register(pipe, selectors.EVENT_READ, launch)

    def _listen(self, seconds: float) -> None:
        """Read output for that long, or until a step ends. A review after each line would cost N²."""
        until = time.monotonic() + seconds
        while self._running and all(launch.open for launch in self._running) and time.monotonic() < until:
            for key, _event in self._pipes.select(seconds):
                launch = key.data
                if key.fileobj is launch.process.stdin:
                    launch.unsent = srun.send(key.fd, launch.unsent)
                    if not launch.unsent:
                        self._close(key.fileobj)
                elif not (chunk := os.read(key.fd, 1 << 16)):
                    self._close(key.fileobj)
                    launch.open.discard(key.fileobj)
                elif key.fileobj is launch.process.stderr:
                    launch.err = (launch.err + chunk)[-KEPT_BYTES:]
                else:
                    *lines, launch.out = (launch.out + chunk).split(b"\n")
                    for line in lines:
                        self._hear(launch, line)

    def _hear(self, launch: _Launch, line: bytes) -> None:
        label, _colon, text = line.lstrip().partition(b": ")
        marked = re.search(rb"%s (\w+) (\S*)" % launch.mark.encode(), text)
        kind, value = (marked[1].decode(), marked[2]) if marked else ("", b"")
        if kind == "begun" and value.decode() in launch.parts:
            launch.begun[label], launch.quiet_since = value.decode(), time.monotonic()
            if len(launch.begun) == len(launch.nodes):
                self._give_work(launch)
        elif not (node := launch.begun.get(label)) or node in self._answers:
            return
        elif kind == serve.PART:
            launch.parts[node] += value
        elif kind == serve.ALIVE:
            self._deadlines[node] = time.monotonic() + self._calls[node].seconds
        elif kind == "ended":
            self._answers[node] = Answer(_result(launch, node, value.decode()), launch.asked_at, time.time())
        else:
            launch.printed[node] = (launch.printed[node] + text + b"\n")[-KEPT_BYTES:]

    def _give_work(self, launch: _Launch) -> None:
        calls, alike = {node: self._calls[node] for node in launch.nodes}, dict[str, list[str]]()
        for node, call in calls.items():
            alike.setdefault(call.python, []).append(shlex.quote(node))
            self._deadlines[node] = time.monotonic() + call.seconds
        words = shlex.join(["-c", _BOOT, launch.mark, pack.packed_name(self._module)])
        cases = "".join(f"{'|'.join(nodes)}) {python};; " for python, nodes in alike.items())
        command = srun.one_line(f'set -- {words}; case "$SLURMD_NODENAME" in {cases}esac')
        table = serve.table({node: call.arguments for node, call in calls.items()})
        launch.unsent, launch.asked_at = memoryview(command + table + self._code), time.time()
        if launch.process.stdin:
            self._pipes.register(launch.process.stdin, selectors.EVENT_WRITE, launch)

    def _review(self, launch: _Launch, stays: bool) -> None:
        now, begun = time.monotonic(), set(launch.begun.values())
        late = [node for node in self._unanswered(launch.nodes) if now > self._deadlines[node]]
        for node in late:
            if launch.asked_at:
                self._answers[node] = Answer(timed_out(self._calls[node].seconds), launch.asked_at, time.time())
            elif node not in begun:
                self._lose([node], srun.not_started(node, self._patience(node), launch.err))
        left = self._unanswered(launch.nodes)
        is_stuck = not launch.asked_at and (len(left) < len(launch.nodes) or now > launch.quiet_since + QUIET_S)
        if left and launch.open and not is_stuck:
            return
        if stays and launch.asked_at and launch.open:
            self._started.remove(launch.process)
        self._leave(launch, end=is_stuck or (bool(late) and not stays))
        if left:
            self._replace(launch, left, begun)

    def _replace(self, launch: _Launch, left: list[str], begun: set[str]) -> None:
        """Each new step is smaller than the old one, so this ends. Only a node that had begun gets more time."""
        if len(launch.nodes) == 1:
            self._lose(left, srun.broken_off(left[0], bool(begun), launch.err))
            return
        for node in begun:
            self._deadlines[node] = time.monotonic() + self._patience(node)
        if not begun and not launch.open:  # Slurm has refused the step, as when the job or one of its nodes has gone
            left = self._still_in_job(left)
        groups = [_Group([node for node in left if (node in begun) == has]) for has in (True, False)]
        if _Group(launch.nodes) in groups:
            groups = [_Group(half, is_half=True) for half in (left[: len(left) // 2], left[len(left) // 2 :])]
        self._waiting += [group for group in groups if group.nodes]

    def _still_in_job(self, nodes: list[str]) -> list[str]:
        job = self._calls[nodes[0]].step.job
        try:
            present = Scontrol().job(job)
            self._lose(set(nodes) - set(present), f"The node has left the job {job}, so no job step starts on it.")
        except SlurmError as error:
            self._lose(nodes, str(error))
        return self._unanswered(nodes)

    def _unanswered(self, nodes: list[str]) -> list[str]:
        return [node for node in nodes if node not in self._answers]

    def _lose(self, nodes: Iterable[str], why: str) -> None:
        for node in nodes:
            self._answers[node] = Answer({"unreachable": True, "msg": why}, time.time(), time.time())

    def _leave(self, launch: _Launch, end: bool) -> None:
        self._running.remove(launch)
        if end:
            launch.process.terminate()
        for pipe in (launch.process.stdin, launch.process.stdout, launch.process.stderr):
            self._close(pipe)

    def _close(self, pipe: Any) -> None:
        with contextlib.suppress(KeyError, ValueError):
            self._pipes.unregister(pipe)
        pipe.close()


def _result(launch: _Launch, node: str, status: str) -> dict[str, Any]:
    try:
        return dict(serve.decode(bytes(launch.parts.pop(node))))
    except (ValueError, zlib.error):
        printed = launch.printed[node].decode("utf-8", "replace").strip()
        return {"failed": True, "msg": printed or f"Python ended with the status {status}, and gave no answer."}
