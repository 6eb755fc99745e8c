"""The supervisors of a job hold a connection to the first, so that all stop when one fails or falls silent."""

from __future__ import annotations

import contextlib
import hmac
import json
import socket
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

BEAT_S = 1
GREETING_S = 30
MAX_MESSAGE = 4096
MAX_STRANGERS = 64


class Halt(NamedTuple):
    state: str  # stopped by the user, halted for another node's sake, hung, or failed
    why: str


class _Peer:
    def __init__(self, handle: socket.socket, rank: int | None) -> None:
        handle.setblocking(False)
        self.handle, self.rank, self.unread, self.heard = handle, rank, b"", time.monotonic()
        self.news: Mapping[str, Any] = {}

    def say(self, *words: Any) -> None:
        with contextlib.suppress(OSError):  # a peer that is gone shows when we read
            self.handle.send(json.dumps(words).encode() + b"\n")

    def hear(self) -> list[Any] | None:
        """Its new messages; None once it has hung up, or talks nonsense."""
        try:
            data = self.handle.recv(MAX_MESSAGE)
            *lines, self.unread = (self.unread + data).split(b"\n")
            messages = [list(json.loads(line)) for line in lines]
        except BlockingIOError:
            return []
        except (OSError, ValueError, TypeError, RecursionError):
            return None
        return messages if data and len(self.unread) < MAX_MESSAGE else None


class Link:
    def __init__(self, names: Sequence[str], rank: int, key: str, patience: float) -> None:
        self.names, self.rank, self.key, self.patience = names, rank, key, patience
        self._door: socket.socket | None = None
        self._peers: list[_Peer] = []
        self._awaited: set[int] = set()
        self._opened = self._beat = time.monotonic()
        self._fresh: list[Mapping[str, Any]] = []
        self._lost: list[_Peer] = []
        self.silent: str | None = None

    def _proof(self, rank: int) -> str:
        return hmac.new(self.key.encode(), str(rank).encode(), "sha256").hexdigest()

    def listen(self, address: str) -> int:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._door = socket.create_server((address, 0), family=family, backlog=len(self.names) + MAX_STRANGERS)
        self._door.setblocking(False)
        self._awaited = set(range(1, len(self.names)))
        return int(self._door.getsockname()[1])

    def connect(self, address: str, port: int) -> None:
        peer = _Peer(socket.create_connection((address, port), GREETING_S), 0)
        peer.say("hello", self.rank, self._proof(self.rank))
        self._peers.append(peer)

    def descriptors(self) -> list[int]:
        return [handle.fileno() for handle in (self._door, *(peer.handle for peer in self._peers)) if handle]

    def fresh_news(self) -> list[Mapping[str, Any]]:
        """What the others have told since the last call."""
        fresh, self._fresh = self._fresh, []
        return fresh

    def heard(self) -> dict[str, float]:
        """By name, when each of those that have not taken leave last spoke."""
        return {self.names[peer.rank]: peer.heard for peer in (*self._peers, *self._lost) if peer.rank is not None}

    def latest_news(self) -> list[Mapping[str, Any]]:
        return [peer.news for peer in self._peers if peer.rank is not None]

    def tend(self, readable: Collection[int], news: Mapping[str, Any] | None = None) -> Halt | None:
        """Hear the others, tell them ``news``, and say if the job must end."""
        now = time.monotonic()
        for peer in list(self._peers):
            halt = self._hear(peer) if peer.handle.fileno() in readable else self._miss(peer, now)
            if halt:
                return halt
        if self._door and self._door.fileno() in readable:
            self._admit(self._door)
        if self._awaited and now - self._opened > self.patience:
            return Halt("failed", f"{self.names[min(self._awaited)]} did not join in {self.patience:g} s.")
        if now - self._beat > BEAT_S:
            self._beat = now
            self._broadcast("alive", news)
        return None

    def _admit(self, door: socket.socket) -> None:
        with contextlib.suppress(OSError):
            self._peers.append(_Peer(door.accept()[0], None))
        for stranger in [peer for peer in self._peers if peer.rank is None][:-MAX_STRANGERS]:
            self._drop(stranger)

    def _miss(self, peer: _Peer, now: float) -> Halt | None:
        if peer.rank is None and now - peer.heard > GREETING_S:
            self._drop(peer)
        elif peer.rank is not None and now - peer.heard > self.patience:
            self.silent = self.names[peer.rank]
            return Halt("halted", f"{self.silent} was silent for {self.patience:g} s.")
        return None

    def _hear(self, peer: _Peer) -> Halt | None:
        messages, newest = peer.hear(), []
        for message in messages or ():
            peer.heard = time.monotonic()
            if peer.rank is None:
                self._welcome(peer, message)
            if peer.rank is None or message == ["done"]:
                self._drop(peer)
                return None
            if message[:1] == ["halt"]:
                return Halt(*message[1:])
            if message[:1] == ["alive"] and message[1]:
                peer.news = message[1]
                newest = [peer.news]
        self._fresh += newest  # an older one has waited, and so would understate a silence
        if messages is None:
            self._drop(peer)
            if peer.rank is not None:
                self._lost.append(peer)
                return Halt("halted", f"The connection to {self.names[peer.rank]} broke.")
        return None

    def _welcome(self, peer: _Peer, message: list[Any]) -> None:
        rank = message[1] if len(message) == 3 and isinstance(message[1], int) else None
        if rank not in self._awaited or not hmac.compare_digest(ascii(message[2]), ascii(self._proof(rank))):
            return
        peer.rank = rank
        self._awaited.remove(rank)
        if not self._awaited and self._door:
            self._door.close()
            self._door = None

    def _drop(self, peer: _Peer) -> None:
        self._peers.remove(peer)
        with contextlib.suppress(OSError):
            peer.handle.recv(1 << 20)  # closing with unread data would reset the connection, and lose our last word
        peer.handle.close()

    def _broadcast(self, *words: Any) -> None:
        for peer in self._peers:
            if peer.rank is not None:
                peer.say(*words)

    def close(self, halt: Halt | None) -> None:
        """Take leave: with ``halt`` the others end too, and without they go on."""
        if halt:
            self._broadcast("halt", halt.state if halt.state in ("stopped", "hung") else "halted", halt.why)
        else:
            self._broadcast("done")
        for peer in list(self._peers):
            self._drop(peer)
        if self._door:
            self._door.close()
        self._door, self._awaited = None, set()
