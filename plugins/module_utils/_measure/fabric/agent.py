"""The process that stays on a node for one run. It does what the run's coordinator asks, and may be that coordinator.

It ends when told to, or after a while with no request. Work ends when whoever asked for it hangs up.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import signal
import socket
import time
from collections.abc import Awaitable, Mapping
from typing import Any, Callable

from ..._containers import engines
from ..kernels.program.supervisor import MARK
from . import children, cluster, mpi, rails, wire
from .coordinator import Coordinator
from .wire import Channel, Message

CLEAN_UP_S = 45


class Ranks:
    """The program that runs this node's ranks."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self._answers: dict[int, asyncio.Future[Message]] = {0: asyncio.get_running_loop().create_future()}
        self._stdin: asyncio.WriteTransport | None = None
        self._ending: str | None = None

    async def run(self) -> None:
        """Run the program until it ends or this is cancelled."""
        settings = self.settings
        try:
            engine = None
            if settings["image"]:
                engine = await children.in_thread(engines.find_engine, settings["engine"], settings["image"])
            environment = children.Environment(settings["env"], settings["image"], engine)
            async with children.running(environment, settings["command"], True) as child:
                self._stdin = child.stdin
                self._send([settings["sources"], settings["plan"]])
                async for line in child.stdout:
                    if line.startswith(MARK.encode()):
                        answer = json.loads(line[len(MARK) :])
                        self._resolve(answer.pop("id"), answer)
                self._ending = f"its ranks' program ended: {child.last_lines()}"
        except engines.UnavailableError as error:
            self._ending = f"its ranks' program could not run: {error.summary}"
        except (OSError, ValueError) as error:
            self._ending = f"its ranks' program could not run: {error}"
        for number in self._answers:
            self._resolve(number, {"trouble": self._ending, "gone": True})

    def _resolve(self, number: int, answer: Message) -> None:
        if not self._answers[number].done():
            self._answers[number].set_result(answer)

    def _send(self, message: Any) -> None:
        if not self._stdin:
            raise AssertionError
        with contextlib.suppress(OSError):
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def ready(self) -> Message:
        """``kind``, ``ranks``, ``size``, ``on_cpu`` and the ``store``'s port; or ``trouble``."""
        return await asyncio.shield(self._answers[0])

    async def reduce(self, order: Mapping[str, Any]) -> Message:
        if self._ending:
            return {"trouble": self._ending, "gone": True}
        number = len(self._answers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._send({**order, "id": number})
        try:
            return await self._answers[number]
        except asyncio.CancelledError:
            if number == len(self._answers) - 1:
                self._send({})
            raise


class Agent:
    def __init__(self, settings: Mapping[str, Any], token: str) -> None:
        self.settings, self.me, self.caller = settings, settings["me"], wire.Caller(token)
        self.ranks = Ranks(settings)
        self.login_user = cluster.login_user() if "shared" in self.me["stages"] else None
        self.mpi_environment = children.Environment({})  # until rccl-tests is found
        self._work: set[asyncio.Future[Any]] = set()
        self._last_request = self._polled = time.monotonic()
        self._ending, self._ended = asyncio.Event(), asyncio.Event()
        self._coordinating: tuple[Coordinator, asyncio.Future[Message]] | None = None

    async def run(self, handle: socket.socket) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._ending.set)
        if "collective" in self.me["stages"]:
            self._spawn(self.ranks.run())
        async with wire.serving(handle, self.serve):
            while not self._ending.is_set() and time.monotonic() < self._last_request + self.settings["idle_s"]:
                if self._coordinating and time.monotonic() > self._polled + 1.5 * self.settings["patience"]:
                    await self._stop_peers()  # the controller has gone
                    self._coordinating = None
                await asyncio.sleep(0.1)
        for task in self._work:
            task.cancel()
        if self._work:
            await asyncio.wait(self._work, timeout=CLEAN_UP_S)
        self._ended.set()
        await asyncio.sleep(0.1)  # for the last answers to leave

    def _spawn(self, work: Awaitable[Any]) -> asyncio.Future[Any]:
        task = asyncio.ensure_future(work)
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        return task

    async def serve(self, channel: Channel) -> None:
        await asyncio.wait_for(channel.handshake(self.caller.token, self.me["name"], calling=False), 2 * wire.CONNECT_S)
        request = await asyncio.wait_for(channel.receive(), 2 * wire.CONNECT_S)
        if request["term"] < self.caller.term:
            return
        self.caller.term, self._last_request = request["term"], time.monotonic()
        if request["do"] == "pipe":
            await self._pipe(request, channel)
        elif request["do"] in ("quit", "stop"):
            if request["do"] == "stop":
                await self._stop_peers()
            self._ending.set()
            await self._ended.wait()
            channel.send({})
        else:
            work, hang_up = self._spawn(self._answer(request, channel)), asyncio.ensure_future(channel.closed())
            await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
            for task in (work, hang_up):
                task.cancel()

    async def _answer(self, request: Message, channel: Channel) -> None:
        try:
            channel.send(await _HANDLERS[request["do"]](self, request, channel))
        except wire.ERRORS as error:
            channel.send({"trouble": wire.why(error)})
        except Exception as error:  # a bug in our code must not look like a dead node
            channel.send({"trouble": repr(error)})

    async def _pipe(self, request: Message, channel: Channel) -> None:
        try:
            far = await wire.dial(request["address"], request["port"])
        except wire.ERRORS as error:
            channel.send({"trouble": wire.why(error)})
            return
        channel.send({})
        await channel.join(far)

    async def _stop_peers(self) -> None:
        if self._coordinating:
            coordinator, task = self._coordinating
            task.cancel()
            await coordinator.peers.stop_all()
            if coordinator.peers.caller.term == self.caller.term:
                self._ending.set()

    async def hello(self, _request: Message, _channel: Channel) -> Message:
        return {}

    async def ready(self, _request: Message, _channel: Channel) -> Message:
        return await self.ranks.ready()

    async def reduce(self, request: Message, _channel: Channel) -> Message:
        order, head = request["order"], request["head"]
        if head["name"] == self.me["name"]:
            return await self.ranks.reduce(order)
        async with self.caller.tunnel(head, order["store"]) as port:
            return await self.ranks.reduce({**order, "store": port})

    async def coordinate(self, request: Message, _channel: Channel) -> Message:
        """Start the run if this is the first call, and wait a little for its record."""
        self._polled = time.monotonic()
        if not self._coordinating:
            coordinator = Coordinator(
                wire.Caller(self.caller.token, request["term"]), request["members"], self.settings
            )
            self._coordinating = coordinator, self._spawn(coordinator.run())
        with contextlib.suppress(asyncio.TimeoutError):
            return {"record": await asyncio.wait_for(asyncio.shield(self._coordinating[1]), request["seconds"])}
        return {}


_HANDLERS: dict[str, Callable[[Agent, Message, Channel], Awaitable[Message]]] = {
    "hello": Agent.hello,
    "ready": Agent.ready,
    "reduce": Agent.reduce,
    "coordinate": Agent.coordinate,
    "hold_port": cluster.hold_port,
    "call_port": cluster.call_port,
    "write_file": cluster.write_file,
    "read_file": cluster.read_file,
    "perftest_server": rails.serve,
    "perftest": rails.measure,
    "find_mpi": mpi.find,
    "mpirun": mpi.launch,
    "mpi_daemon": mpi.daemon,
}
