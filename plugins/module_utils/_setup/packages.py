"""Install packages with apt, dnf or zypper. Nothing is asked of the network while nothing is missing."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Sequence
from typing import NamedTuple

from .. import _process
from .changes import Changes, SetupError, complaint, read

LOCK_WAIT_S = 600  # a fresh cloud machine is often busy with unattended upgrades
DEADLINE_S = 3600
FAMILIES = {"debian": "debian", "ubuntu": "debian", "rhel": "rhel", "fedora": "rhel", "suse": "suse", "sles": "suse"}
_ENV = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "ZYPP_LOCK_TIMEOUT": str(LOCK_WAIT_S)}
_APT = ["apt-get", "-qy", "-o", "Dpkg::Options::=--force-confdef", "-o", "Dpkg::Options::=--force-confold"]


class System(NamedTuple):
    ids: tuple[str, ...]  # its own, then those that it is like
    major: str
    codename: str

    @classmethod
    def parse(cls, os_release: str) -> System:
        fields = {key: value.strip("\"' ") for key, value in re.findall(r"^(\w+)=(.*)$", os_release, re.M)}
        return cls(
            (fields.get("ID", "linux"), *fields.get("ID_LIKE", "").split()),
            fields.get("VERSION_ID", "").split(".")[0],
            fields.get("UBUNTU_CODENAME") or fields.get("VERSION_CODENAME", ""),
        )

    @classmethod
    def here(cls) -> System:
        return cls.parse(read("/etc/os-release") or read("/usr/lib/os-release") or "")

    @property
    def family(self) -> str:
        for name in self.ids:
            if name in FAMILIES:
                return FAMILIES[name]
        raise SetupError(
            f"Packages can be installed on Debian, Ubuntu, the RHEL family and SLES, and this is {self.ids[0]}. "
            "Install them yourself; the role then only configures them."
        )


def installed(names: Sequence[str]) -> list[str]:
    if System.here().family == "debian":
        listing = _process.run(["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", "--", *names], 60).stdout
        return [name for name in names if f"{name} installed" in listing.splitlines()]
    return [name for name in names if _process.run(["rpm", "--query", "--quiet", name], 60).rc == 0]


def install_command(family: str, names: Sequence[str], may_remove: bool) -> list[str]:
    """Each of these also upgrades a named package that is installed."""
    if family == "debian":
        return [*_APT, *([] if may_remove else ["--no-remove"]), "install", *names]
    if family == "rhel":
        return ["dnf", "-y", "--best", "install", *(["--allowerasing"] if may_remove else []), *names]
    return ["zypper", "--non-interactive", "install", *(["--force-resolution"] if may_remove else []), *names]


class Packages:
    def __init__(self, changes: Changes) -> None:
        self.changes = changes
        self.stale = True  # set it again after adding a repository
        self._refresh_trouble = ""

    def ensure(self, names: Sequence[str]) -> None:
        present = installed(names) if names else []
        missing = [name for name in names if name not in present]
        if missing:
            self.install(missing)

    def install(self, names: Sequence[str], may_remove: bool = False) -> None:
        argv = install_command(System.here().family, names, may_remove)
        if self.changes.record(f"install {', '.join(names)}"):
            self._refresh()
            result = _patiently(argv)
            if result.rc != 0:
                raise SetupError(f"Could not install {', '.join(names)}: {complaint(result)}{self._refresh_trouble}")

    def offered(self, name: str) -> str | None:
        """The version that apt would install; None where that is not known."""
        if not shutil.which("apt-cache") or System.here().family != "debian":
            return None
        if not self.changes.check_mode:
            self._refresh()
        found = re.search(r"Candidate: (?:\d+:)?(\d+(\.\d+)*)", _process.run(["apt-cache", "policy", name], 120).stdout)
        return found[1] if found else None

    def _refresh(self) -> None:
        # dnf and zypper refresh by themselves. One broken source need not matter, so only a failed install tells of it.
        if self.stale and System.here().family == "debian":
            said = _patiently([*_APT, "update"]).stderr.strip()
            self._refresh_trouble = f"\n`apt-get update` had said: {said[-1000:]}" if said else ""
        self.stale = False


def _patiently(argv: Sequence[str]) -> _process.Result:
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        result = _process.run(argv, DEADLINE_S, env=_ENV)
        if result.rc == 0 or "Could not get lock" not in result.stderr or time.monotonic() > deadline:
            return result
        time.sleep(2)
