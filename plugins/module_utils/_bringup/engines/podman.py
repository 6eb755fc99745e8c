"""Provide Podman, from the distribution's packages."""

from __future__ import annotations

from typing import Any

from ..._system import accounts
from ..._system.changes import Changes
from ..._system.packages import Packages, System
from .. import data_root, podman
from .install import Need, Version, version_of


def provide(changes: Changes, options: dict[str, Any]) -> Version | None:
    users = [user for user in accounts.find(options["podman_users"], "rocm_users") if user.pw_uid]
    moving = data_root.must_move("podman", options["data_root"], users)
    version = version_of("podman")
    need = Need("podman", version, options["podman_min_version"], "lower container_engine_podman_min_version")
    if not need.is_met:
        need.install(Packages(changes), ["podman"], options["allow_replace"])
        version = None if changes.check_mode else need.confirm("podman", version_of("podman"))
    if moving:
        data_root.move_podman(changes, options["data_root"], users)
    elif not need.version and System.here().family == "debian" and podman.storage_conf() == podman.PLAIN_STORAGE:
        # With no such file, as on Debian 12, users get the vfs driver, which copies the whole image for each layer.
        changes.write(podman.STORAGE_CONF, podman.PLAIN_STORAGE)
    lacking = podman.lacking_id_ranges(user.pw_name for user in users)
    if lacking:
        changes.warnings.append(
            f"Podman without root needs a range in /etc/subuid and /etc/subgid for {', '.join(lacking)}. Add ones that "
            "no account uses, the same on each node."
        )
    return version
