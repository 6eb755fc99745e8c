"""The system calls that Python lacks before 3.12."""

import contextlib
import ctypes
import os
import signal

NEW_MOUNT, NEW_UTS, NEW_IPC, NEW_PID, NEW_NET = 0x20000, 0x4000000, 0x8000000, 0x20000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE, _SHARED = 1, 32, 4096, 16384, 1 << 18, 1 << 20
_PR_SET_PDEATHSIG, _PR_CAPBSET_DROP = 1, 24
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result, what):
    if result:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def unshare(flags):
    """A new mount namespace is always made private, so that no mount reaches the machine."""
    _check(_libc.unshare(flags), "unshare")
    if flags & NEW_MOUNT:
        mount("none", "/", flags=_RECURSIVE | _PRIVATE)


def mount(source, target, kind="", options="", flags=0):
    words = [os.fsencode(word) for word in (source, target, kind, options)]
    _check(_libc.mount(*words[:3], ctypes.c_ulong(flags), words[3]), f"mount {source} on {target}")


def bind(source, target, writable=False):
    mount(source, target, flags=_BIND)
    if not writable:
        mount("none", target, flags=_BIND | _REMOUNT | _READ_ONLY)


def share_mounts():
    """As systemd does. The mounts were private, so they are shared only with namespaces made from this one."""
    mount("none", "/", flags=_RECURSIVE | _SHARED)


def detach(target):
    _check(_libc.umount2(os.fsencode(target), 2), f"umount {target}")


def die_with_parent():
    _check(_libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)), "prctl")


def drop_capability(number):
    _check(_libc.prctl(_PR_CAPBSET_DROP, ctypes.c_ulong(number)), "prctl")


def enter(descriptor):
    _check(_libc.setns(descriptor, 0), "setns")


@contextlib.contextmanager
def network(descriptor):
    """Sockets that this thread makes inside the block belong to another network namespace."""
    with open("/proc/thread-self/ns/net") as home:
        enter(descriptor)
        try:
            yield
        finally:
            enter(home.fileno())
