"""Start the program under a Python or inside an image, and pass on what it reports.

Its source goes by standard input, so no file is written. That input stays open: the program ends itself when it
closes, which it does however this process dies.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from ..._base import pack, signals
from ..._catalog.gpus import VISIBILITY
from ..._containers import engines
from .program import supervisor
from .request import Request

_BOOT = """# gpuops-{name}
import importlib.util, json, sys
sys.path = [entry for entry in sys.path if entry]
sources, plan = json.loads(sys.stdin.buffer.readline())
class Payload:
    def find_spec(self, name, path=None, target=None):
        for end in (".py", "/__init__.py"):
            if (file := name.replace(".", "/") + end) in sources:
                return importlib.util.spec_from_loader(name, self, origin=file, is_package=end != ".py")
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(sources[module.__spec__.origin], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Payload())
importlib.import_module("{entry}").main(plan)
"""
Event = dict[str, Any]
DYING_S = 5  # a killed process keeps its GPU until the driver has taken its memory back

_GPU_VARIABLES = re.compile(rf"(HSA|NCCL|RCCL)_\w+|{'|'.join(VISIBILITY)}")


def command(request: Request, name: str, entry: ModuleType) -> list[str]:
    """What runs ``entry``, as gpuops-``name``. It reads ``[pack.sources(entry), plan]`` as one line of JSON.

    RCCL does not flush its warnings, and a worker ends by a signal: ``-u`` also takes the buffer from C's output.
    """
    boot = _BOOT.format(name=name, entry=pack.packed_name(entry))
    if request.backend == "native":  # with no site-packages, whose hooks could start the runtime before the fork
        return [request.python or ("python3" if request.image else sys.executable), "-ISu", "-c", boot]
    return [request.python or "python3", "-u", "-c", boot]


def events(request: Request, plan: Mapping[str, Any]) -> Iterator[Event]:
    """The program's events, then ``end``. Raises ``engines.UnavailableError`` without an engine or image."""
    program = command(request, "kernels", supervisor)
    message = json.dumps([pack.sources(supervisor), plan]).encode() + b"\n"
    seconds = plan["seconds"] + supervisor.GRACE_S
    if not request.image:
        yield from _watch(program, {}, message, seconds)
        return
    engine = engines.find_engine(request.engine, request.image)
    variables = {name: value for name, value in os.environ.items() if _GPU_VARIABLES.fullmatch(name)}
    with engines.transient(engine, request.image, program, variables) as (argv, env):
        yield from _watch(argv, env, message, seconds)


def _watch(argv: Sequence[str], env: Mapping[str, str], message: bytes, seconds: float) -> Iterator[Event]:
    with tempfile.TemporaryFile() as log:
        try:
            child = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0,
                env={**os.environ, **env}, start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            yield {"event": "end", "timed_out": False, "log": f"{argv[0]}: {error.strerror}"}
            return
        if not (child.stdin and child.stdout):
            raise AssertionError
        deadline = time.monotonic() + seconds
        with child.stdin, child.stdout:
            try:
                yield from _exchange(child.stdin.fileno(), child.stdout.fileno(), message, deadline)
            finally:
                child.stdin.close()  # the supervisor then removes its folder, and ends every worker
                _await_end(child.stdout.fileno(), 0.5)
                signals.to_group(child.pid)
                _await_end(child.stdout.fileno(), DYING_S)  # once we have ended, Slurm may start a job
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(2)
        log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
        lines = log.read().decode("utf-8", "replace").strip().splitlines() or [""]
        yield {"event": "end", "timed_out": time.monotonic() >= deadline, "log": lines[-1][:400]}


def _await_end(output: int, seconds: float) -> None:
    """Wait until the last worker has ended. Each holds the program's output open, so the pipe closes only then."""
    poll = select.poll()
    poll.register(output, 0)
    poll.poll(1000 * seconds)


def _exchange(to_child: int, from_child: int, message: bytes, deadline: float) -> Iterator[Event]:
    os.set_blocking(to_child, False)
    poll = select.poll()
    poll.register(to_child, select.POLLOUT)
    poll.register(from_child, select.POLLIN)
    poll.register(1, 0)  # reports only a hang-up: the connection has gone, and nobody waits for our answer
    pending = b""
    while time.monotonic() < deadline:
        ready = dict(poll.poll(1000))
        if 1 in ready:
            return
        if to_child in ready:
            message = _send(to_child, message)
            if not message:
                poll.unregister(to_child)
        if from_child in ready:
            data = os.read(from_child, 1 << 16)
            *lines, pending = (pending[-(1 << 20) :] + data).split(b"\n")
            for event in filter(None, map(_decode, lines)):
                yield event
                if event["event"] == "exit":
                    return
            if not data:
                return


def _send(fd: int, data: bytes) -> bytes:
    """Write what the pipe accepts, and return the rest."""
    try:
        return data[os.write(fd, data) :]
    except BrokenPipeError:
        return b""  # it did not start, and its log says why


def _decode(line: bytes) -> Event | None:
    mark = supervisor.MARK.encode()
    with contextlib.suppress(ValueError):
        return json.loads(line[len(mark) :]) if line.startswith(mark) else None
    return None
