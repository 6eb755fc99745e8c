"""The Docker daemon: its settings file, and when it may be restarted."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base import files, process
from .._system import systemd
from .._system.changes import STATE, Changes, SetupError, complaint, output, read

DAEMON_JSON = Path("/etc/docker/daemon.json")
RESTART_DUE = STATE / "docker-restart-due"  # holds the id of the daemon that has not read the settings
UNIT = "docker.service"
# Root's own client settings must not point these commands at another machine.
CLIENT = ["docker", "--host", "unix:///var/run/docker.sock"]
START_S = 300


def settings() -> dict[str, Any]:
    try:
        found = json.loads((read(DAEMON_JSON) or "").strip() or "{}")
    except ValueError as error:
        raise SetupError(f"{DAEMON_JSON} is not valid JSON ({error}). Repair it; it was left as it is.") from None
    if not isinstance(found, dict):
        raise SetupError(f"{DAEMON_JSON} must hold one JSON object. Repair it; it was left as it is.")
    return found


def merge(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Merge objects and extend lists, so that none of the site's settings is dropped."""
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, Mapping) and isinstance(old.get(key), Mapping):
            merged[key] = merge(old[key], value)
        elif isinstance(value, list) and isinstance(old.get(key), list):
            merged[key] = old[key] + [item for item in value if item not in old[key]]
        else:
            merged[key] = value
    return merged


def _difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of ``one`` that differ in ``other``.

    Diffs show only these, since the rest may hold a proxy's password.
    """
    return {
        key: _difference(value, other[key]) if isinstance(value, dict) and isinstance(other.get(key), dict) else value
        for key, value in one.items()
        if key not in other or other[key] != value
    }


def _dump(value: Mapping[str, Any]) -> str:
    return json.dumps(value, indent=2) + "\n"


def _unit() -> dict[str, str]:
    return systemd.show([UNIT], "ActiveState", "UnitFileState", "MainPID").get(UNIT, {})


def is_busy() -> bool:
    """Whether containers are running. A daemon that is up but does not answer counts as busy."""
    if _unit().get("ActiveState") in ("inactive", "failed"):
        return False
    listing = process.run([*CLIENT, "ps", "--quiet"], 60)
    return bool(listing.stdout.strip()) if listing.rc == 0 else listing.timed_out or bool(_unit())


def configure(changes: Changes, wanted: Mapping[str, Any], allow_restart: bool, restart_variable: str) -> bool:
    """Merge ``wanted`` into daemon.json, and return whether a daemon is running with those settings.

    ``restart_variable`` is the variable that the warning tells the user to set.
    """
    return apply(changes, merge(settings(), wanted), allow_restart, restart_variable)


def apply(changes: Changes, new: Mapping[str, Any], allow_restart: bool, restart_variable: str) -> bool:
    """Like ``configure``, but ``new`` is the whole content of daemon.json."""
    old = settings()
    backup = DAEMON_JSON.read_bytes() if DAEMON_JSON.exists() else b"{}\n"
    unit = _unit()
    if new != old:
        _validate(new)
        diff = (f"{DAEMON_JSON} (changed keys)", _dump(_difference(old, new)), _dump(_difference(new, old)))
        if changes.record(f"change settings in {DAEMON_JSON}", diff):
            files.write(DAEMON_JSON, _dump(new))
            files.write(RESTART_DUE, unit.get("MainPID", ""))
        if not unit and not changes.check_mode:
            changes.warnings.append(f"systemd has no {UNIT} here. Restart Docker yourself to apply {DAEMON_JSON}.")
    if unit.get("ActiveState") != "active":
        return False
    if new == old and read(RESTART_DUE) != unit["MainPID"]:
        return True
    if not allow_restart and is_busy():
        changes.warnings.append(
            f"Docker needs a restart to apply {DAEMON_JSON}, and containers are running. Run again when they have "
            f"ended, or set {restart_variable}: true."
        )
        return False
    if changes.record("restart Docker"):
        _restart(backup if new != old else None)
    return not changes.check_mode


def _validate(new: Mapping[str, Any]) -> None:
    if not shutil.which("dockerd"):
        return
    with tempfile.NamedTemporaryFile("w", suffix=".json") as draft:
        draft.write(_dump(new))
        draft.flush()
        result = process.run(["dockerd", "--validate", "--config-file", draft.name], 60)
    if result.rc != 0 and "unknown flag: --validate" not in result.stderr:  # it came with Docker 23
        said = complaint(result).replace(draft.name, str(DAEMON_JSON))
        raise SetupError(f"Docker refuses the merged settings, so {DAEMON_JSON} was left as it is: {said}")


def _try_restart() -> process.Result:
    # Docker's unit allows three starts a minute, and an install and two roles use them all.
    process.run(["systemctl", "reset-failed", UNIT, "docker.socket"], 60)
    return process.run(["systemctl", "restart", UNIT], START_S)


def _restart(backup: bytes | None) -> None:
    result = _try_restart()
    if result.rc == 0:
        RESTART_DUE.unlink(missing_ok=True)
        return
    outcome = ""
    if backup is not None:
        files.write(DAEMON_JSON, backup)
        back = _try_restart().rc == 0
        outcome = f" The old {DAEMON_JSON} is back, and Docker {'runs' if back else 'still does not start'}."
    raise SetupError(
        f"Docker did not start with the new settings.{outcome} A common cause is a setting that is also a flag in "
        f"`systemctl cat docker`. See `journalctl -u docker`. {complaint(result)}"
    )


def start(changes: Changes) -> None:
    """Start the daemon, and enable it at boot."""
    unit = _unit()
    if unit.get("UnitFileState") == "disabled":
        changes.run("start Docker at boot", ["systemctl", "enable", UNIT])
    if unit and unit["ActiveState"] != "active":
        changes.run("start Docker", ["systemctl", "start", UNIT], START_S)
    if not changes.check_mode:
        try:
            output([*CLIENT, "version"])
        except SetupError as error:
            advice = "See `systemctl status docker`." if systemd.running() else "With no systemd, start it yourself."
            raise SetupError(f"Docker is installed and does not answer. {advice} {error}") from None
