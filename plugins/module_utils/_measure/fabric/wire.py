"""Connections between the agents of one run.

Both ends prove that they know the run's token before anything else is read, and sign each message. The token itself
never travels.
"""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import json
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping, Sequence
from typing import Any, Callable

Message = dict[str, Any]
Member = Mapping[str, Any]  # name, address and port of an agent, and what it reported of its node

CONNECT_S = 10
NONCE, SIGNATURE = 16, 32
MAX_BYTES = 256 << 20
BACKLOG = 4096
ERRORS = (OSError, EOFError, asyncio.TimeoutError)
# A silent peer is dropped after about 15 s. Its kernel answers the probes, however busy the node is.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 5, "TCP_USER_TIMEOUT": 15000}
RELAYS = 3
HEAD_START_S = 1  # how long the direct route is tried before the relays
HELLO = {"do": "hello"}


def why(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, EOFError):
        return "the connection closed"
    return str(error) or "no answer in time"


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self._keys, self._counts = [b"", b""], [0, 0]  # for sending, and for receiving
        with contextlib.suppress(OSError):
            handle = writer.get_extra_info("socket")
            handle.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                handle.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    async def handshake(self, token: str, server: str, calling: bool) -> None:
        """The server's name is part of the proof, since two nodes may have one private address."""
        ours, self._counts = os.urandom(NONCE), [0, 0]  # through a relay, this is the connection's second greeting
        self.writer.write(ours)
        theirs = await self.reader.readexactly(NONCE)
        session = (ours + theirs if calling else theirs + ours) + server.encode()
        sides = (b"caller", b"server") if calling else (b"server", b"caller")
        self._keys = [hmac.digest(token.encode(), side + session, "sha256") for side in sides]
        if calling:
            self.writer.write(self._sign(0, b""))
        await self._verify(b"")
        if not calling:
            self.writer.write(self._sign(0, b""))

    def _sign(self, direction: int, body: bytes) -> bytes:
        self._counts[direction] += 1
        return hmac.digest(self._keys[direction], self._counts[direction].to_bytes(8, "big") + body, "sha256")

    async def _verify(self, body: bytes) -> None:
        if not hmac.compare_digest(await self.reader.readexactly(SIGNATURE), self._sign(1, body)):
            raise ConnectionError("the peer is not part of this run")

    def send(self, message: Mapping[str, Any]) -> None:
        body = json.dumps(message).encode()
        self.writer.write(len(body).to_bytes(4, "big") + body + self._sign(0, body))

    async def receive(self) -> Message:
        size = int.from_bytes(await self.reader.readexactly(4), "big")
        if size > MAX_BYTES:
            raise ConnectionError("the message is too long")
        body = await self.reader.readexactly(size)
        await self._verify(body)
        return dict(json.loads(body))

    async def closed(self) -> None:
        """Wait until the other end hangs up."""
        with contextlib.suppress(*ERRORS):
            await self.reader.read(1)

    async def join(self, other: Channel) -> None:
        """Pass bytes both ways until either end closes."""
        await asyncio.gather(_copy(self, other), _copy(other, self))

    def close(self) -> None:
        self.writer.close()


async def _copy(source: Channel, target: Channel) -> None:
    with contextlib.closing(target), contextlib.suppress(*ERRORS):
        while data := await source.reader.read(1 << 16):
            target.writer.write(data)
            await target.writer.drain()


async def dial(address: str, port: int) -> Channel:
    return Channel(*await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_S))


def listener(address: str, port: int = 0) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family, backlog=BACKLOG)


@contextlib.asynccontextmanager
async def serving(handle: socket.socket, serve: Callable[[Channel], Awaitable[None]]) -> AsyncIterator[int]:
    """Serve each connection while the block lasts. Gives the port."""

    async def one(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(*ERRORS):
            await serve(Channel(reader, writer))

    with contextlib.closing(await asyncio.start_server(one, sock=handle, backlog=BACKLOG)):
        yield handle.getsockname()[1]


class Caller:
    """Calls agents.

    ``term`` numbers the run's coordinators, and an agent ignores any older than the newest it has seen.
    """

    def __init__(self, token: str, term: int = 0) -> None:
        self.token, self.term = token, term

    async def open(self, member: Member, request: Mapping[str, Any], via: Member | None = None) -> Channel:
        place = member["address"], member["port"]
        channel = await (self.pipe(via, *place) if via else dial(*place))
        try:
            await asyncio.wait_for(channel.handshake(self.token, member["name"], calling=True), 2 * CONNECT_S)
        except BaseException:
            channel.close()
            raise
        channel.send({**request, "term": self.term})
        return channel

    async def ask(self, member: Member, request: Mapping[str, Any], limit: float, via: Member | None = None) -> Message:
        with contextlib.closing(await self.open(member, request, via)) as channel:
            return await asyncio.wait_for(channel.receive(), limit)

    async def pipe(self, via: Member, address: str, port: int) -> Channel:
        """A plain connection that ``via`` makes for us."""
        channel = await self.open(via, {"do": "pipe", "address": address, "port": port})
        try:
            answer = await asyncio.wait_for(channel.receive(), 2 * CONNECT_S)
            if "trouble" in answer:
                raise ConnectionError(answer["trouble"])
        except BaseException:
            channel.close()
            raise
        return channel

    @contextlib.asynccontextmanager
    async def tunnel(self, member: Member, port: int) -> AsyncIterator[int]:
        """A port on our loopback that leads to one on the member's, for programs that know no token."""
        await self.ask(member, {"do": "hello"}, CONNECT_S)  # a cut link shows here, and not as a time-out later

        async def forward(near: Channel) -> None:
            await near.join(await self.pipe(member, "127.0.0.1", port))

        async with serving(listener("127.0.0.1"), forward) as near_port:
            yield near_port


class Peers:
    """The coordinator's route to each agent: direct, or through another agent where that link is cut."""

    def __init__(self, caller: Caller, members: Sequence[Member], me: str) -> None:
        self.caller, self.me = caller, me
        self.members = {member["name"]: member for member in members}
        self.lost: dict[str, str] = {}  # and why
        self._silent: set[str] = set()  # the lost nodes that do not answer; the other lost ones still have an agent
        self._via: dict[str, Member | None] = {}

    def alive(self, names: Iterable[str], stage: str | None = None) -> list[str]:
        return [name for name in names if name not in self.lost and stage in (None, *self.members[name]["stages"])]

    async def connect(self) -> None:
        """Find a route to each agent, and drop the members that have none."""
        direct = [asyncio.ensure_future(self._try(name, None)) for name in self.members]
        await asyncio.wait(direct, timeout=2 * HEAD_START_S)  # by then it is known who can relay
        await asyncio.gather(*direct, *(self._find_route(name) for name in self.members if name not in self._via))
        self.members = {name: member for name, member in self.members.items() if name in self._via}

    async def _try(self, name: str, via: Member | None) -> bool:
        try:
            await asyncio.sleep(HEAD_START_S if via else 0)
            await self.caller.ask(self.members[name], HELLO, CONNECT_S, via)
        except ERRORS:
            return False
        self._via[name] = via
        return True

    async def _find_route(self, name: str) -> bool:
        near = [other for other in self.alive(self._via) if not self._via[other] and other not in (name, self.me)]
        relays = [self.members[other] for other in near[:: max(1, len(near) // RELAYS)][:RELAYS]]
        tries = [asyncio.ensure_future(self._try(name, via)) for via in (None, *relays)]
        try:
            for attempt in asyncio.as_completed(tries):
                if await attempt:
                    return True
            return False
        finally:
            for task in tries:
                task.cancel()

    async def ask(self, name: str, request: Mapping[str, Any], seconds: float) -> Message:
        async with self.holding(name, request, seconds) as answer:
            return answer

    async def ask_all(self, names: Sequence[str], request: Mapping[str, Any], seconds: float) -> dict[str, Message]:
        """Ask these nodes at once, and return the answers of those that are still alive."""
        answers = await asyncio.gather(*(self.ask(name, request, seconds) for name in names))
        return {name: answer for name, answer in zip(names, answers) if name not in self.lost}

    @contextlib.asynccontextmanager
    async def holding(self, name: str, request: Mapping[str, Any], seconds: float) -> AsyncIterator[Message]:
        """Yield the agent's first answer, or ``trouble``. The agent keeps its port or file until the block ends."""
        with contextlib.ExitStack() as stack:
            try:
                channel = await self.caller.open(self.members[name], request, self._via[name])
                stack.callback(channel.close)
                answer = await asyncio.wait_for(channel.receive(), seconds)
            except ERRORS as error:
                answer = {"trouble": why(error)}
                if name not in self.lost and not await self._find_route(name):
                    self.lost.setdefault(name, answer["trouble"])
                    self._silent.add(name)
            if answer.get("gone") and request["do"] != "ready":
                self.lost.setdefault(name, answer["trouble"])
            yield answer

    async def keep_alive(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self.ask_all(self.alive(self.members), HELLO, 2 * CONNECT_S)

    async def stop_all(self) -> None:
        """End the other agents, and wait until they have cleaned up. Relays go last."""
        others = set(self._via) - self._silent - {self.me}
        for relayed in (True, False):
            names = [name for name in others if bool(self._via[name]) == relayed]
            calls = (self.caller.ask(self.members[name], {"do": "quit"}, 20, self._via[name]) for name in names)
            await asyncio.gather(*calls, return_exceptions=True)
