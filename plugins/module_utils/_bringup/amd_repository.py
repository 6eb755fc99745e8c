"""Add one of AMD's repositories, and ask what it offers."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import InputError
from .._base.versions import order, starts_with
from .._catalog import software
from .._catalog.repositories import Location, Platform
from .._system import repository
from .._system.changes import Changes, SetupError, complaint
from .._system.packages import Packages, System, insist, patiently
from .._system.repository import Repository

PRIORITY = 40  # dnf and zypper prefer the lowest number, and AMD's own files say 50
ARGUMENTS: dict[str, dict[str, Any]] = {
    "mirror": {"type": "str"},
    "key_fingerprint": {"type": "str", "no_log": False},
    "proxy": {"type": "str", "no_log": True},
    "allow_unsupported": {"type": "bool", "default": False},
}


class NoPackagesError(SetupError):
    """The server has the signing key, but no index for this repository."""


class Access(NamedTuple):
    """How a node reaches AMD's packages."""

    role: str
    mirror: str | None = None
    fingerprint: str | None = None
    proxy: str | None = None

    @classmethod
    def read(cls, role: str, options: Mapping[str, Any], prefix: str = "") -> Access:
        mirror, fingerprint, proxy = (options.get(prefix + name) for name in ("mirror", "key_fingerprint", "proxy"))
        if mirror and not re.fullmatch(r"(https?://|file:///)[\w.:/~%+\[\]-]+", mirror, re.ASCII):
            raise InputError(f"{role}_mirror must be a URL such as https://mirror.example.com/amd, with no login.")
        if proxy and not re.fullmatch(r"https?://\S+", proxy):
            raise InputError(f"{role}_proxy must be a URL such as http://proxy.example.com:3128.")
        fingerprint = fingerprint and repository.read_fingerprint(fingerprint, f"{role}_key_fingerprint")
        return cls(role, mirror and mirror.rstrip("/"), fingerprint, proxy)

    def use_proxy(self) -> None:
        """Set the proxy for this process and its package managers. That keeps a proxy's password off the disk."""
        if self.proxy:
            os.environ.update(http_proxy=self.proxy, https_proxy=self.proxy)


def platform(system: System) -> Platform:
    # a derivative uses its parent distribution's packages
    if system.family == "debian" and system.ids[0] not in ("debian", "ubuntu"):
        parent = next((each for each in software.SYSTEMS if each.suite == system.codename), None)
        if parent:
            return Platform("debian", parent.id, parent.release, system.codename)
    known = software.system(system.ids[0], system.version)
    return Platform(system.family, system.ids[0], system.version, (known and known.suite) or system.codename)


def describe(family: str, name: str, location: Location, mirror: str | None) -> Repository:
    url = f"{mirror or location.site}/{location.path}"
    if family == "debian":
        return Repository.for_apt(name, url, location.suite, "Components: main\nArchitectures: amd64")
    return Repository.for_rpm(name, url, url, family, name, f"priority={PRIORITY}\n")


class Source:
    """One repository. The constructor fetches its key and index, so that a mistake shows before the node changes."""

    def __init__(self, changes: Changes, packages: Packages, access: Access, name: str, location: Location) -> None:
        self.changes, self.packages, self.access, self.name = changes, packages, access, name
        self.family = System.here().family
        self.files = describe(self.family, name, location, access.mirror)
        self.key_url = f"{access.mirror or location.site}/{location.key_path}"
        if self.files.url.startswith("https:") and not os.path.exists("/etc/ssl/certs/ca-certificates.crt"):
            packages.ensure(["ca-certificates"])
        self.key = None if changes.check_mode else self._verify(location)

    def _verify(self, location: Location) -> str:
        role = self.access.role
        fingerprint, closed = self.access.fingerprint or location.fingerprint, f"set {role}_mirror or {role}_proxy"
        key = repository.fetch_key(self.key_url, fingerprint, "AMD's", closed, f"{role}_key_fingerprint")
        index = f"dists/{location.suite}/Release" if self.family == "debian" else "repodata/repomd.xml"
        errors = []
        for path in (location.path, *location.other_paths):
            self.files = describe(self.family, self.name, location._replace(path=path), self.access.mirror)
            try:
                repository.fetch(f"{self.files.url}/{index}")
            except OSError as error:
                errors.append(f"{self.files.url}/{index}: {error}")
            else:
                return key
        raise NoPackagesError(
            f"Could not get {'; nor '.join(errors)}. Check {role}_version, and that this release has packages for "
            "this system."
        )

    def add(self) -> None:
        if self.family == "debian" and repository.listed_elsewhere(self.files):
            self.changes.remove(self.files.path)
        else:
            self.files.write(self.changes, self.key, self.key_url)
        self.packages.stale = True
        if self.family != "debian" and self.key:
            insist("import AMD's key", ["rpm", "--import", self.files.key_path])

    def withdraw(self) -> None:
        self.changes.remove(self.files.path)
        self.changes.remove(self.files.key_path)

    def install(self, names: Sequence[str], folder: str, release: str = "", along: Sequence[str] = ()) -> None:
        """Install the newest versions that start with ``release``.

        Packages in ``along`` are installed only if offered.
        """
        if self.changes.check_mode:
            self.changes.record(f"install {', '.join(names)} from {self.files.url}")
            return
        self._refresh()
        wanted = {}
        for name in dict.fromkeys([*names, *along]):
            offered = [version for version in self._offered(name) if starts_with(version, release)]
            if offered:
                wanted[name] = max(offered, key=order)
            elif name in names:
                what = f"{name} {release}".strip()
                raise SetupError(f"{self.files.url} does not offer {what}.{self.packages.refresh_trouble}")
        self.packages.install_versions(wanted, folder)

    def _refresh(self) -> None:
        self.packages.refresh()
        if self.family == "rhel":
            self._ask(["dnf", "-qy", "makecache", "--refresh", f"--repo={self.name}"])
        elif self.family == "suse":
            self._ask(["zypper", "--non-interactive", "refresh", "--force", self.name])

    def _offered(self, name: str) -> list[str]:
        if self.family == "debian":
            argv = ["apt-cache", "madison", name]
            place = self.files.url.partition(":")[2].lstrip("/")  # apt prints file:///a as file:/a
            pattern = rf"\| *(\S+) \| \w+:/+{re.escape(place)}/? "
        elif self.family == "rhel":
            argv = ["dnf", "-qy", "repoquery", f"--repo={self.name}", "--queryformat=%{evr}\n", name]
            pattern = r"(?m)^(\d\S*)$"
        else:
            argv = ["zypper", "-nx", "search", "--details", "--match-exact", f"--repo={self.name}", name]
            pattern = r'kind="package" edition="([^"]+)"'
        return re.findall(pattern, self._ask(argv))

    def _ask(self, argv: Sequence[str]) -> str:
        result = patiently(argv)
        if result.rc not in (0, 104):  # zypper's "nothing found"
            raise SetupError(f"Could not read {self.files.url}: {complaint(result)}")
        return result.stdout
