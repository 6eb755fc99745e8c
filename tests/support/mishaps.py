"""Failures of a lab host and its package manager: a power cut, a held lock, a full disk."""

import contextlib

# Kills the module that the test started and the programs between it and this script, as a power cut would.
POWER_CUT = """
pid=$$
while pid=$(ps -o ppid= -p $pid | tr -d ' '); do
    chain="$pid $chain"
    case $(ps -o comm= -p $pid) in python*) exec kill -9 $chain ;; sshd) exit 1 ;; esac
done
"""
HOLD_LOCK = """
import fcntl, os, sys, time
lock = open(sys.argv[1], "w")
if os.fork() == 0:
    os.closerange(0, 3)
    fcntl.lockf(lock, fcntl.LOCK_EX)
    open("/run/locked", "w").close()
    while os.path.exists("/run/locked"):
        time.sleep(0.2)
"""
# For ``before`` of software.module: give up on a lock at once, or let it go when the module first sleeps for it.
IMPATIENT = "packages.LOCK_WAIT_S = 0"
RELEASED = (
    "import os, time; time.sleep = lambda s, real=time.sleep: (s >= 0.5 and os.system('rm -f /run/locked'), real(s))"
)


@contextlib.contextmanager
def locked(host, path):
    host.run(f"python3 - {path}; until [ -e /run/locked ]; do sleep 0.1; done", stdin=HOLD_LOCK)
    try:
        yield
    finally:
        host.run("rm -f /run/locked")


def fill(host, folder):
    """Fill the small tmpfs mounted at ``folder``. It refuses any other folder, which is on the machine's own disk."""
    found = host.run(f"findmnt --noheadings --bytes --output FSTYPE,SIZE --mountpoint {folder}", check=False).stdout
    assert found.split()[:1] == ["tmpfs"] and int(found.split()[1]) < 1 << 20, f"{folder} is no small disk: {found}"
    assert "No space left" in host.run(f"head -c 1M /dev/zero > {folder}/filler", check=False).stderr
