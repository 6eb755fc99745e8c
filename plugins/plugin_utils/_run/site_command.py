"""Run a shell command of the site's on the controller. It may hold a secret, so it is in no message or command line."""

from ...module_utils._base import process
from ...module_utils._base.words import one_line
from ...module_utils._node.probe.redact import without_secrets
from ...module_utils._system.changes import complaint


def run(name: str, command: str, seconds: float, *arguments: str, stdin: bytes = b"") -> str | None:
    """Run the command, and return why it failed, if it did. ``name`` is the variable that holds it."""
    argv = ["/bin/sh", "-c", 'eval "$GPUOPS_COMMAND"', name, *arguments]
    ended = process.run(argv, seconds, stdin=stdin, env={"GPUOPS_COMMAND": command})
    return None if ended.rc == 0 else f"{name} failed: {one_line(without_secrets(complaint(ended)))[-300:]}"
