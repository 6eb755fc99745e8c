"""What the lab's two commands share: they clean up after any signal, and end with a message, not a traceback."""

import signal
import subprocess
import sys

from .system import CHECKOUT, LabError


def run(argv, env=None, cwd=CHECKOUT, quiet=False):
    """Run a program in the foreground, and give it time to end if we are interrupted."""
    with subprocess.Popen(argv, cwd=cwd, env=env, stdout=subprocess.DEVNULL if quiet else None) as child:
        try:
            return child.wait()
        except BaseException:
            child.terminate()
            try:
                child.wait(10)
            except subprocess.TimeoutExpired:
                child.kill()
            raise


def main(work):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    try:
        sys.exit(work())
    except (LabError, OSError) as error:
        sys.exit(f"lab: {error}")
