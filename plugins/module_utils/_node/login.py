"""Whether the SSH login that runs this module has older groups, limits or variables than a new login would get."""

from __future__ import annotations

import contextlib
import glob
import os
import time

# What decides a login's groups, limits and environment. A folder changes when a file leaves it.
SETTINGS = (
    "/etc/group",
    "/etc/environment",
    "/etc/security/limits.conf",
    "/etc/security/limits.d",
    "/etc/security/limits.d/*.conf",
)


def is_stale() -> bool:
    """Whether a setting has changed since this login began. Ansible reuses logins, so an earlier run may be why."""
    began = _began()
    if began is None:
        return False
    for path in (path for pattern in SETTINGS for path in glob.glob(pattern)):
        with contextlib.suppress(OSError):
            if began <= os.stat(path).st_ctime <= time.time():  # a later time is from a clock that was wrong
                return True
    return False


def _began() -> float | None:
    """When the nearest sshd above this process started. None if there is none."""
    pid = os.getppid()
    with contextlib.suppress(OSError, ValueError, IndexError):
        while pid:
            with open(f"/proc/{pid}/stat", "rb") as stream:
                name, _bracket, rest = stream.read().partition(b"(")[2].rpartition(b")")
            fields = rest.split()  # from the third in proc_pid_stat(5)
            if name.startswith(b"sshd"):
                booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
                return booted + int(fields[19]) / os.sysconf("SC_CLK_TCK")
            pid = int(fields[1])
    return None
