"""Clean up after a container or a conversion, also when this process is killed."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator, Sequence

WAIT_S = 30


@contextlib.contextmanager
def guarded(removal: Sequence[str]) -> Iterator[None]:
    """Run the command ``removal`` when the block ends."""
    # The guard acts when its input closes, for whatever reason. If we were killed, the engine may still have
    # been creating the container, hence the second try.
    script = 'read -r orderly || { "$@"; sleep 3; }; exec "$@"'
    guard = subprocess.Popen(
        ["/bin/sh", "-c", script, "gpuops-guard", *removal],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
    )  # fmt: skip
    try:
        yield
    finally:
        try:
            guard.communicate(b"yes\n", WAIT_S)
        except subprocess.TimeoutExpired:
            guard.kill()
