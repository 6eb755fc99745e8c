"""RDMA's user space, and the limits that it needs in logins, services and containers."""

from __future__ import annotations

import contextlib
import glob
import json
import resource
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._base import files
from .._base.errors import InputError
from .._containers import provider
from .._node import expectations
from .._system import accounts, limits, source, systemd
from .._system.changes import HEADER, STATE, Changes, Record, read
from .._system.limits import Limits
from .._system.packages import Packages, System
from . import docker, podman
from . import perftest as perftest_build

NAME = "99-gpuops-rocm.conf"
PAM_FILE = Path("/etc/security/limits.d", NAME)
MANAGER_FILE = f"/etc/systemd/system.conf.d/{NAME}"
UNIT_FILE = f"/etc/systemd/system/{{}}.d/{NAME}"
# The role slurm_gpu also writes SLURMD_FILE, so that file stays for as long as SLURM_GPU_SETTINGS exists.
SLURMD_FILE, SLURM_GPU_SETTINGS = UNIT_FILE.format("slurmd.service"), "/etc/gpuops/node-check.json"
PACKAGES = {
    "debian": ["rdma-core", "ibverbs-providers", "ibverbs-utils", "perftest"],
    "rhel": ["rdma-core", "libibverbs", "libibverbs-utils", "perftest"],
    "suse": ["rdma-core", "libibverbs", "libibverbs-utils", "perftest"],
}


def read_memlock(value: Any, name: str) -> int:
    try:
        size = expectations.limit(value)
    except ValueError:
        size = 0
    if limits.below(size, 1 << 20) or size >= 1 << 62:
        raise InputError(f"{name} is {value!r}. Give `unlimited`, or a size of 1MiB or more, such as 64GiB.")
    return size >> 10 << 10 if size > 0 else size  # pam_limits counts in KiB


def converge(
    changes: Changes,
    packages: list[str] | None,
    memlock: Any,
    nofile: int,
    services: list[str],
    users: list[str] | None,
    allow_restart: bool,
    docker_keeps: list[str],
    host_provider: bool | None,
    state: str = "present",
    perftest: dict[str, str] | None = None,
) -> dict[str, Any]:
    if state == "absent":
        _undo(changes, allow_restart, docker_keeps)
        return {"limits": {}, "proven": {}}
    if perftest:
        source.check(perftest, "")
    people = accounts.find(users, "rocm_users")
    wanted = grantable(changes, {"memlock": read_memlock(memlock, "memlock"), "nofile": nofile})
    if shutil.which("dockerd"):
        docker.settings()  # a damaged file stops us before any change
    if packages is None:  # a vendor's stack brings its own libraries, which the distribution's would break
        packages = [] if shutil.which("ofed_info") else PACKAGES[System.here().family]
    Packages(changes).ensure(packages)
    record = _record(changes)
    record.set(limits=wanted)
    if host_provider:
        changes.write(
            provider.ASKED, f"{HEADER}# While this file is here, our containers get the host's RDMA providers.\n"
        )
    elif host_provider is False:
        changes.remove(provider.ASKED)
    changes.write(PAM_FILE, limits.pam_file(wanted))
    manager = changes.write(MANAGER_FILE, limits.manager_file(wanted))
    units = [name if name.endswith(".service") else f"{name}.service" for name in services]
    limit_services(changes, units, wanted, reload=manager)
    engines = _engines(changes, record, wanted, allow_restart, docker_keeps)
    proven: dict[str, Any] = {}
    if not changes.check_mode:
        for user in people:
            proven[f"login {user.pw_name}"] = limits.login(changes, user.pw_name, wanted, PAM_FILE)
        if systemd.running():
            proven["service"] = limits.service(changes, wanted)
        for client, its_limits in engines:
            proven[client[0]] = _prove_container(changes, client, its_limits)
    if perftest:
        perftest_build.converge(changes, perftest)
    return {"limits": wanted, "proven": proven}


def grantable(changes: Changes, asked: Limits) -> Limits:
    granted = {name: limits.grantable(name, value) for name, value in asked.items()}
    for name, value in granted.items():
        if value != asked[name]:
            changes.warnings.append(
                f"rdma_{name} is {limits.shown(asked[name])}, but this node cannot grant more than {value}, so that "
                "is set. If the node is a container, raise its limit from outside."
            )
    return granted


def limit_services(changes: Changes, units: Sequence[str], wanted: Limits, reload: bool = False) -> None:
    """A drop-in is written even for a unit that is not there, since slurmd often comes later."""
    written = [changes.write(UNIT_FILE.format(unit), limits.unit_file(wanted)) for unit in units]
    reload_settings(changes, reload or any(written))
    for unit, state in systemd.show(units, "MainPID", "LimitMEMLOCKSoft", "LimitNOFILESoft").items():
        if not changes.check_mode:
            at_start = {name: expectations.limit(state[f"Limit{name.upper()}Soft"]) for name in wanted}
            limits.demand(unit, at_start, wanted, f"See which file overrides ours: systemctl cat {unit}")
        if int(state["MainPID"]):
            raise_running(changes, unit, int(state["MainPID"]), wanted)


def reload_settings(changes: Changes, changed: bool) -> None:
    """Reload systemd if its settings changed, or if an earlier run was interrupted before its reload."""
    due = STATE / "reload-due"
    if systemd.running() and (changed or due.exists()) and changes.record("reload systemd's settings"):
        files.write(due, b"")
        systemd.reload(changes)
        due.unlink()


def raise_running(changes: Changes, unit: str, pid: int, wanted: Limits) -> None:
    """Raise the limits of a running service. The processes that it starts inherit them, so it needs no restart."""
    with contextlib.suppress(ProcessLookupError):
        for name, value in wanted.items():
            soft, hard = resource.prlimit(pid, limits.RESOURCES[name])
            if limits.below(soft, value) and changes.record(f"raise {name} of the running {unit}"):
                resource.prlimit(pid, limits.RESOURCES[name], (value, value if limits.below(hard, value) else hard))


def _engines(
    changes: Changes, record: Record, wanted: Limits, allow_restart: bool, keeps: list[str]
) -> list[tuple[list[str], Limits]]:
    """Set each installed engine's defaults, and return the clients of those that now apply them, with their limits."""
    clients = []
    if shutil.which("podman"):
        text = podman.limits_conf(podman.earlier_confs(), wanted)
        if text or podman.LIMITS_CONF.exists():
            changes.write(podman.LIMITS_CONF, text)
        clients.append((["podman"], wanted))
    ours = {name: value for name, value in wanted.items() if name not in keeps}
    if shutil.which("dockerd") and ours:
        record.set(docker_had={**{name: _docker_now().get(name) for name in ours}, **record.get("docker_had", {})})
        if docker.configure(changes, {"default-ulimits": _for_docker(ours)}, allow_restart, "rdma_allow_restart"):
            clients.append((docker.CLIENT, ours))
    return clients


def _prove_container(changes: Changes, client: Sequence[str], wanted: Limits) -> Any:
    """Measure the limits inside a container.

    That takes a second, so the result is reused until the next boot or a change to the settings.
    """
    paths = [str(PAM_FILE), str(docker.DAEMON_JSON), "/etc/containers/containers.conf"]
    paths += glob.glob(f"{podman.LIMITS_CONF.parent}/*")
    settings = {path: Path(path).stat().st_mtime_ns for path in paths if Path(path).exists()}
    record = STATE / f"{client[0]}-limits.json"
    known = json.loads(read(record) or "{}")
    if known.get("settings") == settings:
        return known["found"]
    found = limits.container(changes, client, wanted)
    if found:
        files.write(record, json.dumps({"settings": settings, "found": found}))
    return found


def _for_docker(wanted: Limits) -> dict[str, Any]:
    return {name: {"Name": name, "Soft": value, "Hard": value} for name, value in wanted.items()}


def _docker_now() -> dict[str, Any]:
    return dict(docker.settings().get("default-ulimits") or {})


def _record(changes: Changes) -> Record:
    """The role's record: the limits that it set, and Docker's earlier entries (None where Docker had none).

    Release 0.1.0 kept no record. In that case the limits are read from its PAM file, and Docker's entries that equal
    them count as ours.
    """
    record = Record(changes, "rdma")
    if not record.get("limits") and (earlier := limits.in_pam_file(read(PAM_FILE) or "")):
        now = _docker_now() if shutil.which("dockerd") else {}
        ours = [name for name, entry in _for_docker(earlier).items() if now.get(name) == entry]
        record.set(limits=earlier, docker_had=dict.fromkeys(ours))
    return record


def _undo(changes: Changes, allow_restart: bool, docker_keeps: list[str]) -> None:
    """Undo the role's settings. Packages stay, since other software may need them by now."""
    record = _record(changes)
    if shutil.which("dockerd") or record.get("docker_had"):
        _restore_docker(changes, record, allow_restart, docker_keeps)
    drop_ins = sorted(glob.glob(UNIT_FILE.format("*")))
    if SLURMD_FILE in drop_ins and Path(SLURM_GPU_SETTINGS).exists():
        drop_ins.remove(SLURMD_FILE)
    removed = [changes.remove(path) for path in (MANAGER_FILE, *drop_ins)]
    reload_settings(changes, any(removed))
    for path in (podman.LIMITS_CONF, provider.ASKED):
        changes.remove(path)
    perftest_build.remove(changes)
    if changes.remove(PAM_FILE):
        changes.warnings.append("Running logins, services and containers keep their limits until they restart.")
    record.forget()


def _restore_docker(changes: Changes, record: Record, allow_restart: bool, keeps: list[str]) -> None:
    new, now, ours = docker.settings(), _docker_now(), _for_docker(record.get("limits", {}))
    # An entry that has been edited since is the site's.
    restored = {
        name: had
        for name, had in record.get("docker_had", {}).items()
        if name not in keeps and now.get(name) == ours[name]
    }
    if restored:
        new["default-ulimits"] = {name: entry for name, entry in {**now, **restored}.items() if entry is not None}
        if not new["default-ulimits"]:
            del new["default-ulimits"]
    docker.apply(changes, new, allow_restart, "rdma_allow_restart")
