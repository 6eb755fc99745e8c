"""Apply new settings, and roll back to the last working ones if they fail."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..._system import systemd
from ..._system.changes import Changes, SetupError
from . import ready, release, unit
from .ready import NotServingError
from .release import Release

SYSTEMCTL_S = 600
RECENT_S = 600


def groups(releases: Sequence[Release], working: Mapping[str, Release]) -> list[list[Release]]:
    """Servers that take over each other's GPUs or ports must change together, and go back together."""

    def takes_from(one: Release, other: Release) -> bool:
        old = working.get(other.name)
        if old is None or other.runs_as(old) or one.runs_as(working.get(one.name)):
            return False
        return one.port == old.port or bool(set(one.claim.gpus) & set(old.claim.gpus))

    found: list[list[Release]] = []
    for new in releases:
        tied = [group for group in found if any(takes_from(new, each) or takes_from(each, new) for each in group)]
        found = [*(group for group in found if group not in tied), [*(each for group in tied for each in group), new]]
    return found


class Switch:
    def __init__(
        self, changes: Changes, working: Mapping[str, Release], timeout: float, report: Callable[[str], None]
    ) -> None:
        self.changes, self.working, self.timeout, self.report = changes, working, timeout, report
        self.answers: dict[str, str] = {}
        self.failures: list[dict[str, Any]] = []

    def _systemctl(self, verb: str, name: str) -> None:
        words = [verb, unit.name_of(name)]
        self.changes.run(f"systemctl {' '.join(words)}", ["systemctl", *words], SYSTEMCTL_S)

    def remove(self, name: str) -> None:
        exists = (unit.UNITS / unit.name_of(name)).exists()
        if exists:
            self._stop(name)
            self._systemctl("disable", name)
        release.erase(self.changes, name)
        if exists:
            systemd.reload(self.changes)

    def apply(self, group: Sequence[Release]) -> None:
        old = {new.name: self.working.get(new.name) for new in group}
        due = [new for new in group if not (new.runs_as(old[new.name]) and release.is_installed(new))]
        current = group[0]
        try:
            for current in due:
                self._stop(current.name)
            for current in group:
                self._serve(current, current in due)
        except (NotServingError, SetupError, OSError) as error:
            failure = {"name": current.name, "summary": str(error), "log": getattr(error, "log", "")}
            self.failures.append({**failure, "outcome": self._roll_back(due)})
            return
        for new in group:
            release.remember(self.changes, new)

    def _stop(self, name: str) -> None:
        if ready.status(name).get("ActiveState", "inactive") != "inactive":
            self.report(f"stopping {name}")
            self._systemctl("stop", name)

    def _serve(self, new: Release, install: bool) -> None:
        if install:
            release.install(self.changes, new)
            systemd.reload(self.changes)
        now, since = ready.status(new.name), time.time()
        if install or now.get("ActiveState") != "active":
            self._systemctl("restart", new.name)  # `start` would sit out the pause between two automatic restarts
        else:
            since -= RECENT_S
        if not self.changes.check_mode:
            self.answers[new.name] = ready.wait(new, since, self.timeout, self.report)
        if now.get("UnitFileState") != "enabled":
            self._systemctl("enable", new.name)

    def _roll_back(self, due: Sequence[Release]) -> str:
        said = []
        # New servers first, since they may hold the GPUs or ports that the others had.
        for new in sorted(due, key=lambda each: each.name in self.working):
            self.answers.pop(new.name, None)
            try:
                if new.name in self.working:
                    self._stop(new.name)
                else:
                    self.remove(new.name)
                    said.append(f"{new.name} has never worked, so its service was removed. Its model is kept.")
            except (SetupError, OSError) as error:
                said.append(f"{new.name} could not be stopped: {error}")
        for old in (self.working[new.name] for new in due if new.name in self.working):
            try:
                self._serve(old, install=True)
                said.append(f"{old.name} is back on its last working settings, and answers at {old.url}.")
            except (NotServingError, SetupError, OSError) as error:
                said.append(f"{old.name} IS DOWN: its last working settings were put back, and fail too. {error}")
        return (
            " ".join(said) or "Its settings have not changed, so it was left to systemd, which restarts it if it dies."
        )
