"""Install an engine's packages where the node's version is too old, or absent."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from ..._base.versions import numbers, older
from ..._system.changes import SetupError, output
from ..._system.packages import Packages

Version = tuple[int, ...]


def shown(version: Version | None) -> str | None:
    return None if version is None else ".".join(map(str, version))


def version_of(program: str) -> Version | None:
    return numbers(output([program, "--version"])) if shutil.which(program) else None


class Need(NamedTuple):
    name: str
    version: Version | None  # the one installed
    minimum: str
    remedy: str  # what the user can do if no package is new enough

    @property
    def is_met(self) -> bool:
        return self.version is not None and not older(shown(self.version) or "", self.minimum)

    def __str__(self) -> str:
        if self.version:
            return f"{self.name} {shown(self.version)} is older than {self.minimum}"
        return f"{self.name} is not installed"

    def install(self, packages: Packages, names: Sequence[str], may_remove: bool) -> None:
        offered = packages.offered(names[0])
        if offered and older(offered, self.minimum):
            raise SetupError(f"{self}, and the node's repositories offer only {offered}. To continue, {self.remedy}.")
        packages.install(names, may_remove=may_remove)

    def confirm(self, package: str, version: Version | None) -> Version | None:
        """Return the version after the install. Raises SetupError if it is still missing or too old."""
        if not self._replace(version=version).is_met:
            now = shown(version) or "absent"
            raise SetupError(f"After installing {package}, {self.name} is {now}. To continue, {self.remedy}.")
        return version
