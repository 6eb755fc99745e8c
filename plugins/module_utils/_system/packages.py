"""Install and hold packages with apt, dnf or zypper. The network is used only if a package is missing."""

from __future__ import annotations

import fnmatch
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .._base import process
from .._parse.text import parse_os_release
from .changes import Changes, SetupError, complaint, output, read

LOCK_WAIT_S = 600  # a fresh cloud machine is often busy with unattended upgrades
DEADLINE_S = 3600
FAMILIES = {"debian": "debian", "ubuntu": "debian", "rhel": "rhel", "fedora": "rhel", "suse": "suse", "sles": "suse"}
_ENV = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "ZYPP_LOCK_TIMEOUT": str(LOCK_WAIT_S)}
_APT = ["apt-get", "-qy", "-o", "Dpkg::Options::=--force-confdef", "-o", "Dpkg::Options::=--force-confold"]
_LOCKED = r"Could not get lock|locked by another process|System management is locked|can't create transaction lock"
_FULL = r"No space left on device|enough free space|needs [\d.]+ ?\w+ (more space )?on the \S+ filesystem"
# What apt says after a run that was killed, and the command that it asks for.
_REPAIRS = {
    "dpkg was interrupted": ["dpkg", "--force-confdef", "--force-confold", "--configure", "-a"],
    "--fix-broken install": [*_APT, "--no-remove", "--fix-broken", "install"],
}
DNF_CONF = "/etc/dnf/dnf.conf"  # dnf 4 has no drop-ins
DNF_MARK = "# gpuops.rocm holds the packages on the next line, and will undo edits to it.\n"
# The packages that bring a new kernel. Debian's have no version in their names.
KERNELS = {
    "debian": ("linux-*", r"linux-(image-|headers-)?(generic|azure|aws|gcp|oracle|oem|virtual|(cloud-|rt-)?amd64).*"),
    "rhel": ("kernel*", r"kernel(-uek)?(-core|-modules.*)?"),
    "suse": ("kernel-*", r"kernel-(default|azure)"),
}


class System(NamedTuple):
    ids: tuple[str, ...]  # os-release's ID, then its ID_LIKE
    major: str
    codename: str
    version: str = ""

    @classmethod
    def parse(cls, os_release: str) -> System:
        fields = parse_os_release(os_release)
        return cls(
            (fields.get("ID", "linux"), *fields.get("ID_LIKE", "").split()),
            fields.get("VERSION_ID", "").split(".")[0],
            fields.get("UBUNTU_CODENAME") or fields.get("VERSION_CODENAME", ""),
            fields.get("VERSION_ID", ""),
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
        listing = process.run(["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", "--", *names], 60).stdout
        return [name for name in names if f"{name} installed" in listing.splitlines()]
    return [name for name in names if process.run(["rpm", "--query", "--quiet", name], 60).rc == 0]


def versions(pattern: str, unfinished: bool = False) -> dict[str, str]:
    """The version of each installed package that a glob names. ``unfinished`` adds those that dpkg left halfway."""
    if System.here().family == "debian":
        argv = ["dpkg-query", "-Wf", "${Package} ${Version} ${db:Status-Status}\n", "--", pattern]
    else:
        argv = ["rpm", "--query", "--all", "--queryformat", "%{NAME} %{VERSION}-%{RELEASE} installed\n", pattern]
    rows = [line.split() for line in process.run(argv, 60).stdout.splitlines()]
    return {
        name: version
        for name, version, status in (row for row in rows if len(row) == 3)
        if fnmatch.fnmatchcase(name, pattern)
        and (status == "installed" or (unfinished and status not in ("config-files", "not-installed")))
    }


def superseded(pattern: str) -> list[str]:
    """The old copies that a killed upgrade left: rpm installs all new packages before it erases any."""
    if System.here().family == "debian":
        return []
    form = "%{INSTALLTID} %{NAME}.%{ARCH} %{NAME}-%{VERSION}-%{RELEASE}.%{ARCH}\n"
    listing = process.run(["rpm", "--query", "--all", "--queryformat", form, pattern], 60).stdout
    rows = sorted(re.findall(r"(?m)^(\d+) (\S+) (\S+)$", listing), key=lambda row: int(row[0]))
    latest = {name: copy for _when, name, copy in rows}
    return [copy for _when, name, copy in rows if copy != latest[name]]


def install_command(family: str, names: Sequence[str], may_remove: bool) -> list[str]:
    """The command that installs these packages. It also upgrades any that are installed."""
    if family == "debian":
        return [*_APT, *([] if may_remove else ["--no-remove"]), "install", *names]
    if family == "rhel":
        return ["dnf", "-y", "--best", "install", *(["--allowerasing"] if may_remove else []), *names]
    return ["zypper", "--non-interactive", "install", *(["--force-resolution"] if may_remove else []), *names]


class Packages:
    def __init__(self, changes: Changes) -> None:
        self.changes = changes
        self.stale = True  # set it again after adding a repository
        self.refresh_trouble = ""

    def ensure(self, names: Sequence[str]) -> None:
        present = installed(names) if names else []
        missing = [name for name in names if name not in present]
        if missing:
            self.install(missing)

    def try_ensure(self, names: Sequence[str]) -> str:
        """Like ``ensure``, for optional packages. Returns the error, if any, instead of raising it."""
        try:
            self.ensure(names)
        except SetupError as error:
            del self.changes.actions[-1], self.changes.diffs[-1]  # or every run would report a change
            return str(error)
        return ""

    def install(self, names: Sequence[str], may_remove: bool = False) -> None:
        self._change(f"install {', '.join(names)}", install_command(System.here().family, names, may_remove))

    def install_versions(self, wanted: Mapping[str, str], folder: str) -> None:
        """Install these versions, also over newer or held ones. ``folder`` is where most of their files go."""
        family = System.here().family
        names = [f"{name}{'-' if family == 'rhel' else '='}{version}" for name, version in wanted.items()]
        flags = {"debian": ["--allow-downgrades", "--allow-change-held-packages"], "suse": ["--oldpackage"]}
        argv = install_command(family, [*flags.get(family, []), *names], may_remove=False)
        if family == "debian" and not self.changes.check_mode:
            _check_room(argv, folder)
        self._change(f"install {', '.join(names)}", argv)

    def remove(self, names: Sequence[str]) -> None:
        """Remove these packages, and those that depend on them."""
        argv = {
            "debian": [*_APT, "--allow-change-held-packages", "remove"],
            "rhel": ["dnf", "-y", "--noautoremove", "remove"],
            "suse": ["zypper", "--non-interactive", "remove"],
        }[System.here().family]
        self._change(f"remove {', '.join(names)}", [*argv, *names], refresh=False)

    def erase_superseded(self, pattern: str) -> None:
        """Erase the old copies, which dnf and zypper never do. A package may still need one, so install afterwards."""
        copies = superseded(pattern)
        if copies:
            self._change(f"erase the superseded {', '.join(copies)}", ["rpm", "--erase", "--nodeps", *copies])

    def _change(self, action: str, argv: Sequence[str], refresh: bool = True) -> None:
        if self.changes.record(action):
            if refresh:
                self.refresh()
            insist(action, argv, self.refresh_trouble)

    def offered(self, name: str) -> str | None:
        """The version that apt would install; None where that is not known."""
        if not shutil.which("apt-cache") or System.here().family != "debian":
            return None
        if not self.changes.check_mode:
            self.refresh()
        found = re.search(r"Candidate: (?:\d+:)?(\d+(\.\d+)*)", process.run(["apt-cache", "policy", name], 120).stdout)
        return found[1] if found else None

    def refresh(self) -> None:
        # dnf and zypper refresh by themselves. One broken source need not matter, so only a failed install reports it.
        if self.stale and System.here().family == "debian":
            said = patiently([*_APT, "update"]).stderr.strip()
            self.refresh_trouble = f"\n`apt-get update` had said: {said[-1000:]}" if said else ""
        self.stale = False


def patiently(argv: Sequence[str]) -> process.Result:
    """Run a package manager: wait for its lock, and first finish what an interrupted run left undone."""
    result = _when_unlocked(argv)
    for sign, repair in _REPAIRS.items():
        if result.rc != 0 and sign in result.stdout + result.stderr:
            _when_unlocked(repair)
            result = _when_unlocked(argv)
    return result


def insist(action: str, argv: Sequence[str], remark: str = "") -> None:
    result = patiently(argv)
    if result.rc != 0:
        raise SetupError(f"Could not {action}: {_cause(result)}{complaint(result)}{remark}")


def _when_unlocked(argv: Sequence[str]) -> process.Result:
    def has_run(result: process.Result) -> bool:
        return result.rc == 0 or not re.search(_LOCKED, result.stdout + result.stderr)

    return process.poll(lambda: process.run(argv, DEADLINE_S, env=_ENV), LOCK_WAIT_S, 2, until=has_run)


def _cause(result: process.Result) -> str:
    said = result.stdout + result.stderr
    if re.search(_FULL, said):
        return "a disk is full. Free some space, and run again.\n"
    if re.search(_LOCKED, said):
        return f"another program held the package lock for {LOCK_WAIT_S} s. Run again when it has ended.\n"
    # apt and zypper print the unmet dependencies on stdout. Their stderr only says that something is wrong.
    unmet = re.search(r"(?s)The following packages have unmet dependencies.*|Problem: .*", result.stdout)
    return f"{unmet[0].strip()[:1000]}\n" if unmet and result.stderr.strip() else ""


def _check_room(argv: Sequence[str], folder: str) -> None:
    """Refuse an install that would not fit. rpm checks that itself, but dpkg fills the disk."""
    plan = process.run([argv[0], "--print-uris", *argv[1:]], 300, env=_ENV).stdout
    size = re.search(r"([\d.]+) ([kMG]?)B of additional disk space", plan.replace(",", ""))
    folder = folder if os.path.isdir(folder) else "/"  # dpkg removes an empty /opt
    needed, free = float(size[1]) * 1000 ** " kMG".index(size[2] or " ") if size else 0, shutil.disk_usage(folder).free
    if needed > free:
        raise SetupError(
            f"The disk of {folder} is too full: the packages take {needed / 1e6:.0f} MB, and {free / 1e6:.0f} MB are "
            "free. Free some space, and run again."
        )


def kernel_packages() -> list[str]:
    glob, pattern = KERNELS[System.here().family]
    names = [name for name in versions(glob) if re.fullmatch(pattern, name)]
    return [name for name in names if not re.search(r"-(tools|headers|cloud-tools)-\d", name)]


def with_excludes(conf: str, names: Collection[str]) -> str:
    """dnf.conf with our line. dnf adds up `exclude` and `excludepkgs`, so ours takes the name that is free."""
    conf = re.sub(re.escape(DNF_MARK) + r".*\n", "", conf)
    if not names:
        return conf
    key = "exclude" if re.search(r"(?m)^excludepkgs\s*=", conf) else "excludepkgs"
    if re.search(rf"(?m)^{key}\s*=", conf):
        raise SetupError(f"{DNF_CONF} has both exclude and excludepkgs. Join them in one line.")
    line = f"{DNF_MARK}{key}={','.join(sorted(names))}\n"
    conf, found = re.subn(r"(?m)^\[main\].*\n?", f"[main]\n{line}", conf, count=1)
    return conf if found else f"[main]\n{line}{conf}"


def apply(changes: Changes, wanted: Collection[str], ours: Collection[str]) -> None:
    """Hold the packages ``wanted``. Release the others in ``ours``, which we held before."""
    family = System.here().family
    if family == "rhel":
        old = read(DNF_CONF) or ""
        if with_excludes(old, wanted) != old:
            changes.write(DNF_CONF, with_excludes(old, wanted))
        return
    if family == "debian":
        held = re.findall(r"(?m)^([^\s:]+)\S*\s+hold$", output(["dpkg", "--get-selections", *wanted, *ours]))
        commands = {"release": ["apt-mark", "unhold"], "hold": ["apt-mark", "hold"]}
    else:
        held = re.findall(r"(?m)^solvable_name: (\S+)", read("/etc/zypp/locks") or "")
        commands = {"release": ["zypper", "-n", "removelock"], "hold": ["zypper", "-n", "addlock"]}
    todo = {"release": set(ours).intersection(held).difference(wanted), "hold": set(wanted).difference(held)}
    for verb, names in todo.items():
        if names and changes.record(f"{verb} {', '.join(sorted(names))}"):
            insist(f"{verb} {', '.join(sorted(names))}", [*commands[verb], *sorted(names)])
