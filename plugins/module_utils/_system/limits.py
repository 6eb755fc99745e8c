"""Resource limits: what a node can grant, how each file spells them, and what a process really has."""

from __future__ import annotations

import os
import re
import resource
import shlex
import shutil
import tarfile
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._base import process
from .._node.expectations import UNLIMITED
from .changes import HEADER, Changes, SetupError, complaint, read

# Keyed by pam_limits' names: memlock in bytes, and nofile.
Limits = Mapping[str, int]
RESOURCES = {"memlock": resource.RLIMIT_MEMLOCK, "nofile": resource.RLIMIT_NOFILE}
_ROWS = {"memlock": "Max locked memory", "nofile": "Max open files"}
SHOW = ["/bin/cat", "/proc/self/limits"]


def below(value: int, wanted: int) -> bool:
    return value != UNLIMITED and (wanted == UNLIMITED or value < wanted)


def shown(value: int, unlimited: str = "unlimited") -> str:
    return unlimited if value == UNLIMITED else str(value)


def parse(text: str, hard: bool = False) -> dict[str, int]:
    """The limits in a process's ``/proc/PID/limits``."""
    rows = {name: re.search(rf"^{row} +(\w+) +(\w+)", text, re.M) for name, row in _ROWS.items()}
    values = {name: row[2 if hard else 1] for name, row in rows.items() if row}
    return {name: UNLIMITED if value == "unlimited" else int(value) for name, value in values.items()}


def grantable(name: str, wanted: int) -> int:
    """As much of ``wanted`` as root can set here. Asking for more can lock logins out and stop every container."""
    if name == "nofile":
        wanted = min(wanted, int(read("/proc/sys/fs/nr_open") or wanted))
    flag = f"-l {shown(wanted if wanted == UNLIMITED else wanted >> 10)}" if name == "memlock" else f"-n {wanted}"
    if process.run(["/bin/sh", "-c", f"ulimit {flag}"], 30).rc == 0:
        return wanted
    ceiling = parse(read("/proc/1/limits") or "", hard=True).get(name, resource.getrlimit(RESOURCES[name])[1])
    return ceiling if below(ceiling, wanted) else wanted


def pam_file(limits: Limits) -> str:
    """The text for limits.d. Locked memory is in KiB there, and on Debian ``*`` does not include root."""
    values = {**limits, "memlock": limits["memlock"] >> 10}  # -1 stays -1
    return HEADER + "".join(f"{who} - {name} {shown(values[name])}\n" for who in ("*", "root") for name in limits)


def in_pam_file(text: str) -> dict[str, int]:
    """The limits that ``pam_file`` was given."""
    rows = re.findall(r"(?m)^root - (memlock|nofile) (unlimited|\d+)$", text)
    return {name: UNLIMITED if n == "unlimited" else int(n) << (10 if name == "memlock" else 0) for name, n in rows}


def unit_file(limits: Limits) -> str:
    return HEADER + "[Service]\n" + "".join(f"Limit{n.upper()}={shown(v, 'infinity')}\n" for n, v in limits.items())


def manager_file(limits: Limits) -> str:
    """systemd's default for all services. It leaves the file limit alone: above 1024, it breaks users of select()."""
    return f"{HEADER}[Manager]\nDefaultLimitMEMLOCK={shown(limits['memlock'], 'infinity')}\n"


def demand(what: str, found: Limits, wanted: Limits, advice: str) -> None:
    for name, value in wanted.items():
        if below(found[name], value):
            got = f"{name} {shown(found[name])}, not {shown(value)}"
            raise SetupError(f"{what} gets {got}. {advice}")


def _judge(changes: Changes, what: str, result: process.Result, wanted: Limits, advice: str) -> dict[str, int] | None:
    found = parse(result.stdout)
    if set(found) != set(RESOURCES):
        changes.warnings.append(f"{what} could not be started, so its limits are not proven: {complaint(result)}")
        return None
    demand(what, found, wanted, advice)
    return found


def _in_login(user: str, argv: Sequence[str]) -> process.Result:
    # Start low, or a PAM stack without pam_limits would pass with what we inherited.
    script = 'ulimit -S -l 0; ulimit -S -n 256; exec su -s /bin/sh -c "$1" -- "$2"'
    return process.run(["/bin/sh", "-c", script, "sh", shlex.join(argv), user], 120, cwd="/")


def login(changes: Changes, user: str, wanted: Limits, ours: Path) -> dict[str, int] | None:
    result = _in_login(user, SHOW)
    others = [path for path in [Path("/etc/security/limits.conf"), *sorted(ours.parent.glob("*.conf"))] if path != ours]
    rivals = [str(path) for path in others if re.search(r"^[^#\n]*\s(memlock|nofile)\s", read(path) or "", re.M)]
    advice = f"Remove the lower limit from {' or '.join(rivals)}." if rivals else "Enable pam_limits in /etc/pam.d."
    return _judge(changes, f"A new login of {user}", result, wanted, advice)


def service(changes: Changes, wanted: Limits) -> dict[str, int] | None:
    result = process.run(["systemd-run", "--quiet", "--wait", "--pipe", "--collect", *SHOW], 60)
    advice = "See which file overrides ours: systemd-analyze cat-config systemd/system.conf"
    return _judge(changes, "A new service", result, {"memlock": wanted["memlock"]}, advice)


def container(changes: Changes, client: Sequence[str], wanted: Limits) -> dict[str, int] | None:
    """Check a new container's limits. The node may have no image, so a temporary empty one mounts its programs."""
    name = f"gpuops-rocm-limits-{uuid.uuid4().hex[:8]}"
    image = f"localhost/{name}:1"
    mounts = [f"--volume={path}:{path}:ro" for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.isdir(path)]
    flags = ["--rm", f"--name={name}", "--pull=never", "--network=none", "--security-opt=label=disable", *mounts]
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(f"{folder}/empty.tar", "w") as archive:
            archive.addfile(tarfile.TarInfo("empty"))
        result = process.run([*client, "import", f"{folder}/empty.tar", image], 120)
    if result.rc == 0:
        result = _in_login("root", [shutil.which(client[0]) or client[0], *client[1:], "run", *flags, image, *SHOW])
        if result.timed_out:
            process.run([*client, "rm", "--force", name], 60)
        process.run([*client, "rmi", image], 60)
    advice = "Another of the engine's settings files sets its default ulimits; remove them there."
    return _judge(changes, f"A new {client[0]} container", result, wanted, advice)
