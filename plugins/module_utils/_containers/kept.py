"""A long-running container, for interactive work."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .._base import process
from .._system.changes import Changes, SetupError, output
from .kinds.base import ENGINE_TIMEOUT_S
from .kinds.oci import OciEngine

START_S = 1800  # a rootless engine may first copy the whole image
FLAGS = ("--detach", "--restart=unless-stopped")


class Kept:
    """The container of this name, if there is one.

    Its label is a digest of its settings, which leaves out the login's limits.
    """

    def __init__(self, engine: OciEngine, name: str) -> None:
        self.engine, self.name = engine, name
        result = process.run([engine.program, "container", "inspect", name], ENGINE_TIMEOUT_S)
        if result.timed_out:
            raise SetupError(f"{engine.name} gave no answer in {ENGINE_TIMEOUT_S} s. Is it stuck?")
        self.found: dict[str, Any] = json.loads(result.stdout)[0] if result.rc == 0 else {}
        self.labels = self.found.get("Config", {}).get("Labels") or {}

    def start(self, changes: Changes) -> None:
        if not self.found["State"]["Running"]:
            changes.run(f"start the container {self.name}", [self.engine.program, "start", self.name], START_S)

    def remove(self, changes: Changes) -> None:
        if self.found:
            changes.run(f"remove the container {self.name}", self.engine.removal(self.name), START_S)

    def replace(self, changes: Changes, image: str, argv: Sequence[str], values: Mapping[str, str]) -> None:
        """``argv`` and ``values`` are from ``OciEngine.run_arguments``."""
        self.remove(changes)
        if changes.record(f"create the container {self.name} from {image}"):
            try:
                output(argv, START_S, values)
            except SetupError:
                process.run(self.engine.removal(self.name), ENGINE_TIMEOUT_S)
                raise
