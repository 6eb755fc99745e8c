"""The kernel's side of dcbnl for bnxt_en and mlx5, after bnxt_dcb.c and en_dcbnl.c, for the real `dcb` to talk to."""

import contextlib
import errno
import os
import shutil
import socket
import struct
import subprocess
import threading
from dataclasses import dataclass, field

from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe import dcb

SET, GET, DELETE = 20, 21, 27
ETS, PFC, APPS, DGRAM, DSCP = 1, 2, 3, 3, 5
# In place of libmnl's two calls that reach the kernel.
SHIM = r"""
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
static int fd = -1;
ssize_t mnl_socket_sendto(const void *nl, const void *buf, size_t size) {
    struct sockaddr_un to = {AF_UNIX, "\0" ADDRESS};
    if (fd < 0 && connect(fd = socket(AF_UNIX, SOCK_SEQPACKET, 0), (void *)&to, 3 + strlen(ADDRESS))) return -1;
    return send(fd, buf, size, 0);
}
ssize_t mnl_socket_recvfrom(const void *nl, void *buf, size_t size) { return recv(fd, buf, size, 0); }
"""


def attribute(kind, data):
    return struct.pack("=HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


@dataclass
class Interface:
    driver: str
    pfc: int = 0
    ets: bytes = bytes(59)
    apps: set = field(default_factory=set)  # selector, priority, protocol
    has_agent: bool = False  # its firmware does DCBX

    def shown(self):
        apps = b"".join(attribute(1, struct.pack("=BBH", *app)) for app in sorted(self.apps))
        return attribute(ETS, self.ets) + attribute(PFC, bytes([8, self.pfc, *bytes(134)])) + attribute(APPS, apps)

    def change(self, command, given):
        """Apply a SET or a DELETE. Returns 0 or an errno."""
        if self.has_agent:
            return errno.EINVAL
        self.ets, self.pfc = given.get(ETS, self.ets), given[PFC][1] if PFC in given else self.pfc
        for _kind, data in dcb.attributes(given.get(APPS, b"")):
            app = struct.unpack("=BBH", data)
            if self.driver == "mlx5_core" and app[0] != DSCP:
                return errno.EINVAL
            if command == DELETE and app not in self.apps:
                return errno.ENOENT
            if command == SET and self.driver == "mlx5_core":
                self.apps = {old for old in self.apps if old[2] != app[2]}
            elif command == SET and app in self.apps:
                return errno.EEXIST
            self.apps ^= {app}
        return 0


class Kernel(dict):
    """The interfaces, by name."""

    def answer(self, request):
        _size, kind, _flags, number, _pid, _family, command, _pad = struct.unpack_from(dcb.HEADER, request)
        given = dict(dcb.attributes(request[20:]))
        interface = self.get(given[dcb.DCB_ATTR_IFNAME].rstrip(b"\0").decode())
        end = struct.pack("=IHHIIi", 36, 2, 0, number, 0, 0 if interface else -errno.EOPNOTSUPP) + request[:16]
        if not interface:
            return end
        if command == GET:
            body = attribute(dcb.DCB_ATTR_IEEE, interface.shown())
        else:
            error = interface.change(command, dict(dcb.attributes(given[dcb.DCB_ATTR_IEEE])))
            body = attribute(dcb.DCB_ATTR_IEEE, struct.pack("b", -error))
        return struct.pack(dcb.HEADER, 20 + len(body), kind, 0, number, 0, 0, command, 0) + body + end

    def read(self, name):
        """What the probe would read."""
        reply = self.answer(dcb.request(name))
        return dcb.parse(reply[: struct.unpack_from("=I", reply)[0]])

    @contextlib.contextmanager
    def serving(self, folder):
        """Put a wrapper for the real `dcb` in ``folder``. While this is open, it reaches these interfaces only."""
        address, real = f"gpuops-dcb-{os.getpid()}", shutil.which("dcb", path="/usr/sbin:/sbin:/usr/bin")
        build = ["gcc", "-shared", "-fPIC", f'-DADDRESS="{address}"', "-xc", "-", "-o", folder / "shim.so"]
        subprocess.run(build, input=SHIM, text=True, check=True)
        (folder / "dcb").write_text(f'#!/bin/sh\nLD_PRELOAD={folder}/shim.so exec {real} "$@"\n')
        (folder / "dcb").chmod(0o755)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
            server.bind(f"\0{address}")
            server.listen()
            thread = threading.Thread(target=self._serve, args=(server,), daemon=True)
            thread.start()
            try:
                yield self
            finally:
                server.shutdown(socket.SHUT_RDWR)
                thread.join(10)

    def _serve(self, server):
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    while request := client.recv(1 << 16):
                        client.send(self.answer(request))
