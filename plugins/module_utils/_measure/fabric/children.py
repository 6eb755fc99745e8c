"""Programs that an agent starts, on the host or in an image. None outlives the agent, however that ends."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import IO, Any, Callable, NamedTuple

from ..._base import signals
from ..._containers import engines

STOP_S = 3
# Ends a program that does not watch its input when that closes. TERM comes first, so that mpirun ends its ranks.
# The group that it signals is the program's own: we start it in a new session, and so does an engine.
_WATCH_STDIN = (
    f'exec 3<&0; {{ trap "" TERM; read -r _ <&3; kill -TERM 0; sleep {STOP_S}; kill -KILL 0; }} >/dev/null 2>&1 & '
    'exec "$@" </dev/null 3<&-'
)


class Environment(NamedTuple):
    """Where a program runs, and with which variables."""

    env: Mapping[str, str]
    image: str | None = None
    engine: engines.Engine | None = None


class Child(NamedTuple):
    """A running program.

    We avoid asyncio's process class, which reaps a program as soon as it ends: the rest of its process group could then
    not be signalled.
    """

    pid: int
    stdin: asyncio.WriteTransport
    stdout: asyncio.StreamReader
    log: IO[bytes]  # standard error

    def exit_code(self) -> int | None:
        return signals.exit_code(self.pid)

    async def wait(self) -> bytes:
        """Wait for its end, and return the output that has not been read. The caller has the deadline."""
        rest = await self.stdout.read()
        await _ended(self.pid)
        return rest

    def output(self) -> str:
        size = os.fstat(self.log.fileno()).st_size
        return os.pread(self.log.fileno(), 4000, max(0, size - 4000)).decode("utf-8", "replace").strip()

    def last_lines(self) -> str:
        return " ".join(self.output().splitlines()[-2:])[-300:] or "no message"


async def in_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    """Do blocking work in a thread of its own, which may be left behind: a read of a dead mount never returns."""
    loop = asyncio.get_running_loop()
    future = loop.create_future()

    def run() -> None:
        resolve: Callable[[Any], None]
        try:
            resolve, value = future.set_result, work(*arguments)
        except Exception as error:
            resolve, value = future.set_exception, error
        with contextlib.suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(lambda: None if future.done() else resolve(value))

    threading.Thread(target=run, daemon=True).start()
    return await future


@contextlib.asynccontextmanager
async def running(environment: Environment, command: Sequence[str], interactive: bool = False) -> AsyncIterator[Child]:
    """Run ``command`` while the block lasts. An ``interactive`` one reads its input, and ends when that closes."""
    argv, env = (
        list(command) if interactive else ["/bin/sh", "-c", _WATCH_STDIN, "gpuops-fabric", *command],
        environment.env,
    )
    with contextlib.ExitStack() as files:
        container = contextlib.ExitStack()
        if environment.engine and environment.image:
            argv, env = container.enter_context(engines.transient(environment.engine, environment.image, argv, env))
        log = files.enter_context(tempfile.TemporaryFile())
        loop, stdout = asyncio.get_running_loop(), asyncio.StreamReader(limit=1 << 20)
        process = reading = None
        try:
            process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0,
                env={**os.environ, **env}, start_new_session=True,
            )  # fmt: skip
            stdin = (await loop.connect_write_pipe(asyncio.Protocol, process.stdin))[0]
            files.callback(stdin.close)
            reading = (await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdout), process.stdout))[0]
            files.callback(reading.close)
            try:
                yield Child(process.pid, stdin, stdout, log)
            finally:
                if interactive:
                    stdin.close()
        finally:
            if process:
                await _stop(process, reading)
            await in_thread(container.close)


async def _stop(process: subprocess.Popen[bytes], output: asyncio.ReadTransport | None) -> None:
    """Stop the process group, and wait until its output closes too.

    A shell ends at once, while the MPI daemon under it is still ending its ranks.
    """
    for number in (signal.SIGTERM, signal.SIGKILL):
        signals.to_group(process.pid, number)
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(_ended(process.pid, output), STOP_S)
    process.poll()


async def _ended(pid: int, output: asyncio.ReadTransport | None = None) -> None:
    while signals.exit_code(pid) is None or (output and not output.is_closing()):
        await asyncio.sleep(0.01)
