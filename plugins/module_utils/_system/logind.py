"""What systemd-logind does at logout: it may kill what the login leaves running, and delete the user's shared memory.

The rules for killing are those of manager_shall_kill and session_stop_scope in systemd's src/login. Lingering does not
help: it keeps the user's own service manager, and not the processes of a login.
"""

from __future__ import annotations

import pwd
import re
import shlex
from pathlib import Path

from .._base import files, process
from .._base.errors import InputError
from .._catalog.host import LOGIND_DROP_IN
from . import systemd
from .changes import HEADER, STATE, Changes, output, read

CGROUP = Path("/proc/self/cgroup")
DROP_INS = "/etc/systemd/logind.conf.d"
# logind itself is asked, since its files do not show the default that it was built with.
ASK = (
    "busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager",
    "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers",
)  # fmt: skip
ASK_S = 10
UNIT = "systemd-logind.service"
KEEP_IPC = Path(DROP_INS, LOGIND_DROP_IN)
REREAD_DUE = STATE / "logind-reread-due"


def keep_ipc(changes: Changes, wanted: bool = True) -> None:
    """Stop a logout from deleting the user's shared memory, or undo that.

    A Slurm job does not count as a login, so logind would delete the files of a running job.
    """
    changed = changes.write(KEEP_IPC, f"{HEADER}[Login]\nRemoveIPC=no\n") if wanted else changes.remove(KEEP_IPC)
    if not changed and not REREAD_DUE.exists():
        return
    is_active = systemd.show([UNIT], "ActiveState").get(UNIT, {}).get("ActiveState") == "active"
    if is_active and changes.record(f"have {UNIT} reread its settings"):
        files.write(REREAD_DUE, b"")  # if the signal fails, the next run sends it
        output(["systemctl", "kill", "--signal=HUP", UNIT])  # older releases of the unit cannot be reloaded
        REREAD_DUE.unlink()


def require_survival() -> None:
    """Raise InputError if a process that we detach would be killed at logout."""
    if why := kills_at_logout():
        raise InputError(f"Nothing was started: {why}")


def kills_at_logout() -> str | None:
    """Why logind would kill our processes, with the fix. None if it would not, or does not answer."""
    user = _login_user()
    if user is None:
        return None
    rows = [shlex.split(line) for line in process.run(ASK, ASK_S).stdout.splitlines()]  # b true, or as 2 "ann" "bob"
    if len(rows) != 3:
        return None
    kills_all, only, excluded = rows[0] == ["b", "true"], rows[1][2:], rows[2][2:]
    if user in (excluded or ["root"]) or not (user in only if only else kills_all):
        return None
    names = user if excluded else f"root {user}"  # each file adds to the list, and any list ends root's exemption
    text = shlex.join(["[Login]", f"KillExcludeUsers={names}"])
    path = shlex.quote(f"{DROP_INS}/zz-keep-{user}.conf")
    return (
        f"systemd-logind kills the processes of {user} when the SSH login ends "
        f"({'KillOnlyUsers' if only else 'KillUserProcesses=yes'}). Exempt the user, on the node: "
        f"`sudo mkdir -p {DROP_INS} && printf '%s\\n' {text} | sudo tee {path} && "
        "sudo systemctl kill --signal=HUP systemd-logind`"
    )


def _login_user() -> str | None:
    """The owner of the login that we run in, also under sudo. None in a service, a Slurm step or a container."""
    session = re.search(r"(?m)/user-(\d+)\.slice/session-[^/\n]+\.scope(/|$)", read(CGROUP) or "")
    try:
        return pwd.getpwuid(int(session[1])).pw_name if session else None
    except KeyError:
        return None
