"""The supervisors of a job hold a connection to the first, so that all stop when one fails or falls silent."""

from __future__ import annotations

import contextlib
import hmac
import json
import socket
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

HEARTBEAT_S = 1
HELLO_S = 30
MAX_MESSAGE = 4096
MAX_UNAUTHENTICATED = 64


class Halt(NamedTuple):
    state: str  # stopped by the user, halted for another node's sake, hung, or failed
    why: str


class _Peer:
    def __init__(self, handle: socket.socket, rank: int | None) -> None:
        handle.setblocking(False)
        self.handle, self.rank, self.unread, self.heard = handle, rank, b"", time.monotonic()
        self.news: Mapping[str, Any] = {}

    def send(self, *words: Any) -> None:
        with contextlib.suppress(OSError):  # a peer that is gone shows when we read
            self.handle.send(json.dumps(words).encode() + b"\n")

    def receive(self) -> list[Any] | None:
        """The peer's new messages; None once it has disconnected or sent something invalid."""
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
        self._listener: socket.socket | None = None
        self._peers: list[_Peer] = []
        self._awaited: set[int] = set()
        self._opened = self._last_heartbeat = time.monotonic()
        self._fresh: list[Mapping[str, Any]] = []
        self._lost: list[_Peer] = []
        self.silent: str | None = None

    def _proof(self, rank: int) -> str:
        return hmac.new(self.key.encode(), str(rank).encode(), "sha256").hexdigest()

    def listen(self, address: str) -> int:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server(
            (address, 0), family=family, backlog=len(self.names) + MAX_UNAUTHENTICATED
        )
        self._listener.setblocking(False)
        self._awaited = set(range(1, len(self.names)))
        return int(self._listener.getsockname()[1])

    def connect(self, address: str, port: int) -> None:
        peer = _Peer(socket.create_connection((address, port), HELLO_S), 0)
        peer.send("hello", self.rank, self._proof(self.rank))
        self._peers.append(peer)

    def descriptors(self) -> list[int]:
        return [handle.fileno() for handle in (self._listener, *(peer.handle for peer in self._peers)) if handle]

    def fresh_news(self) -> list[Mapping[str, Any]]:
        """The peers' news since the last call."""
        fresh, self._fresh = self._fresh, []
        return fresh

    def last_heard(self) -> dict[str, float]:
        """The time of each peer's last message, by name. Peers that finished normally are left out."""
        return {self.names[peer.rank]: peer.heard for peer in (*self._peers, *self._lost) if peer.rank is not None}

    def latest_news(self) -> list[Mapping[str, Any]]:
        return [peer.news for peer in self._peers if peer.rank is not None]

    def exchange(self, readable: Collection[int], news: Mapping[str, Any] | None = None) -> Halt | None:
        """Read the peers' messages, send them ``news``, and return a Halt if the job must end."""
        now = time.monotonic()
        for peer in list(self._peers):
            halt = self._receive(peer) if peer.handle.fileno() in readable else self._check_silence(peer, now)
            if halt:
                return halt
        if self._listener and self._listener.fileno() in readable:
            self._accept(self._listener)
        if self._awaited and now - self._opened > self.patience:
            return Halt("failed", f"{self.names[min(self._awaited)]} did not join in {self.patience:g} s.")
        if now - self._last_heartbeat > HEARTBEAT_S:
            self._last_heartbeat = now
            self._broadcast("alive", news)
        return None

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            self._peers.append(_Peer(listener.accept()[0], None))
        for oldest in [peer for peer in self._peers if peer.rank is None][:-MAX_UNAUTHENTICATED]:
            self._drop(oldest)

    def _check_silence(self, peer: _Peer, now: float) -> Halt | None:
        if peer.rank is None and now - peer.heard > HELLO_S:
            self._drop(peer)
        elif peer.rank is not None and now - peer.heard > self.patience:
            self.silent = self.names[peer.rank]
            return Halt("halted", f"{self.silent} was silent for {self.patience:g} s.")
        return None

    def _receive(self, peer: _Peer) -> Halt | None:
        messages, newest = peer.receive(), []
        for message in messages or ():
            peer.heard = time.monotonic()
            if peer.rank is None:
                self._authenticate(peer, message)
            if peer.rank is None or message == ["done"]:
                self._drop(peer)
                return None
            if message[:1] == ["halt"]:
                return Halt(*message[1:])
            if message[:1] == ["alive"] and message[1]:
                peer.news = message[1]
                newest = [peer.news]
        self._fresh += newest  # only the newest: an older message was queued, so it would understate a silence
        if messages is None:
            self._drop(peer)
            if peer.rank is not None:
                self._lost.append(peer)
                return Halt("halted", f"The connection to {self.names[peer.rank]} broke.")
        return None

    def _authenticate(self, peer: _Peer, message: list[Any]) -> None:
        rank = message[1] if len(message) == 3 and isinstance(message[1], int) else None
        if rank not in self._awaited or not hmac.compare_digest(ascii(message[2]), ascii(self._proof(rank))):
            return
        peer.rank = rank
        self._awaited.remove(rank)
        if not self._awaited and self._listener:
            self._listener.close()
            self._listener = None

    def _drop(self, peer: _Peer) -> None:
        self._peers.remove(peer)
        with contextlib.suppress(OSError):
            peer.handle.recv(1 << 20)  # closing with unread data would reset the connection, and lose our last message
        peer.handle.close()

    def _broadcast(self, *words: Any) -> None:
        for peer in self._peers:
            if peer.rank is not None:
                peer.send(*words)

    def close(self, halt: Halt | None) -> None:
        """Disconnect. With ``halt`` the other nodes end too; without it they continue."""
        if halt:
            self._broadcast("halt", halt.state if halt.state in ("stopped", "hung") else "halted", halt.why)
        else:
            self._broadcast("done")
        for peer in list(self._peers):
            self._drop(peer)
        if self._listener:
            self._listener.close()
        self._listener, self._awaited = None, set()
