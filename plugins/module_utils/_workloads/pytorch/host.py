"""Root's part of the workspaces: who has which GPUs, and what the node must offer."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from typing import Any

from ..._base import process
from ..._containers import engines
from ..._system import accounts, systemd
from ..._system.changes import Changes, SetupError
from ..._system.packages import Packages, System
from ..placement import claims, devices, entries
from .workspaces import Workspace, choose_wheels, gpus_of, parse, present

LINGER = "/var/lib/systemd/linger"


def converge(changes: Changes, workspaces: Any, engine: str | None, record: bool) -> dict[str, Any]:
    asked, node, user = parse(workspaces, "workspaces"), devices.read(), accounts.connecting_user()
    keys = {workspace["name"]: f"pytorch.{user}.{workspace['name']}" for workspace in asked}
    held = claims.others(list(keys.values()))
    wanted: list[claims.Claim] = []
    for workspace in present(asked):
        name, gpus = workspace["name"], gpus_of(workspace, node)
        entries.check_volumes(workspace["volumes"], f"The workspace {name}")
        if workspace["method"] == "venv":
            choose_wheels(workspace, gpus)
        owner = f"the workspace {name} of {user}"
        claim = claims.Claim(keys[name], owner, [gpu.bdf for gpu in gpus], bool(workspace["share"]))
        claims.check(claim, [*held, *wanted], node)
        wanted.append(claim)
    if record:
        for claim in wanted:
            claims.save(changes, claim)
        for key in set(keys.values()) - {claim.key for claim in wanted}:
            claims.release(changes, key)
    else:
        _prepare(changes, present(asked), engine or engines.default_engine(), user)
    return {}


def _prepare(changes: Changes, workspaces: Sequence[Workspace], engine: str, user: str) -> None:
    pythons = sorted({workspace["python"] for workspace in workspaces if workspace["method"] == "venv"})
    Packages(changes).ensure([package for python in pythons for package in _venv_packages(python)])
    has_container = any(each["method"] == "container" for each in workspaces)
    rootless = has_container and user != "root" and engines.as_oci_engine(engines.KINDS[engine](engine)).needs_linger
    if rootless and systemd.running() and shutil.which("loginctl") and not os.path.exists(f"{LINGER}/{user}"):
        changes.run(f"let the containers of {user} outlive a login", ["loginctl", "enable-linger", user])


def _venv_packages(python: str) -> list[str]:
    """The package that gives this Python venv, which Debian ships separately.

    A Python outside /usr/bin is the user's, so root does not run it.
    """
    path = os.path.realpath(shutil.which(python) or python)
    if not path.startswith("/usr/bin/"):
        return []
    if not os.path.exists(path):
        raise SetupError(f"There is no {python} on the node. Install it, or name another in pytorch_python.")
    whole = process.run([path, "-I", "-c", "import ensurepip"], 60).rc == 0
    return [] if whole or System.here().family != "debian" else [f"{os.path.basename(path)}-venv"]
