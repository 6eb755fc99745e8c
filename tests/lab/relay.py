"""Carry TCP connections between network namespaces, so that the machine needs no interface or route."""

import contextlib
import socket
import threading

from . import linux


def _background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def listen(outer, port, inner, address):
    """Accept on loopback ``port`` (0: any) in one namespace and connect to ``address`` in another. Returns the port."""
    with linux.network(outer):
        server = socket.create_server(("127.0.0.1", port), backlog=128)

    def accept():
        while True:
            _background(_carry, server.accept()[0], inner, address)

    _background(accept)
    return server.getsockname()[1]


def _carry(near, inner, address):
    with near, contextlib.suppress(OSError):
        with linux.network(inner):
            far = socket.create_connection(address, timeout=3)
        with far:
            far.settimeout(None)
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=_copy, args=(far, near), daemon=True)
            back.start()
            _copy(near, far)
            back.join()


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
