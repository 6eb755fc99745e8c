"""Let users open the GPUs' device files, or stop them."""

from __future__ import annotations

import contextlib
import glob
import grp
import os
import pwd
import stat
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import InputError
from .._base.words import listed
from .._system import accounts, acl
from .._system.accounts import User
from .._system.changes import HEADER, STATE, Changes, Record, SetupError, read

ROLE = "gpu_access"
UDEV_RULES = "/etc/udev/rules.d/70-gpuops-rocm.rules"
RULES = (
    'SUBSYSTEM=="kfd", GROUP="render", MODE="0660"\nSUBSYSTEM=="drm", KERNEL=="renderD*", GROUP="render", MODE="0660"\n'
)


def check_revoked(revoked: Iterable[str], admitted: Sequence[str]) -> None:
    for name in revoked:
        if name in admitted:
            raise InputError(
                f"gpu_access_revoke names {name}, whom the role would also give access. Set rocm_users to a list "
                "without that user."
            )


def converge(
    changes: Changes, users: list[str] | None, groups: list[str], revoke: list[str], state: str
) -> dict[str, Any]:
    people = accounts.find(users, "rocm_users") if state == "present" else []
    revoked = accounts.find(revoke, "gpu_access_revoke")
    check_revoked(revoke, [user.pw_name for user in people])
    if any(user.pw_uid == 0 for user in revoked):
        raise InputError("gpu_access_revoke names root, who can open every device. Take it out of the list.")
    devices, record = _devices(), Record(changes, ROLE)
    for user in revoked:
        _revoke(changes, record, user, groups, devices)
    if state == "present":
        _admit(changes, record, people, groups, devices)
        if users is not None and (unlisted := sorted(set().union(*record.get("joined", {}).values()) - set(users))):
            changes.warnings.append(
                f"rocm_users no longer names {listed(unlisted)}, whose access stays. gpu_access_revoke takes it away."
            )
    else:
        _undo(changes, record, users, groups, devices)
    return {"users": [user.pw_name for user in people], "devices": [str(device) for device in devices]}


def _admit(changes: Changes, record: Record, people: list[User], groups: list[str], devices: list[Path]) -> None:
    owners = {device: _opening_group(device) for device in devices if not _is_open_to_all(device)}
    closed = [device for device, group in owners.items() if group is None]
    owning = {device: group or "render" for device, group in owners.items()}
    joined = {group: _join(changes, record, people, group) for group in dict.fromkeys([*groups, *owning.values()])}
    if closed:
        _open_to_render(changes, record, closed)
    this_boot = Record(changes, ROLE, STATE)
    for user in people:
        if user.pw_uid in this_boot.get("barred", []):
            _drop_entries(changes, user, acl.NOTHING, devices)
            this_boot.put(barred=[uid for uid in this_boot.get("barred") if uid != user.pw_uid])
    if not changes.check_mode:
        for user in people:
            _require_access(user, devices)
        for device, group in owning.items():
            # A running process never gains a group, so an ACL entry gives it access until the device file is recreated.
            if joined[group]:
                with contextlib.suppress(OSError):  # with no access lists, the group works from the next login
                    acl.update(device, {user.pw_uid: acl.READ_WRITE for user in joined[group]})
    if not Path("/dev/kfd").exists():
        changes.warnings.append("There is no /dev/kfd, so access is not proven. Is the amdgpu driver loaded?")


def _devices() -> list[Path]:
    """/dev/kfd, and each render node that does not belong to another vendor."""
    vendors = {
        node: (read(f"/sys/class/drm/{node.name}/device/vendor") or "0x1002").strip()
        for node in sorted(Path("/dev/dri").glob("renderD*"))
    }
    return [*Path("/dev").glob("kfd"), *(node for node, vendor in vendors.items() if vendor == "0x1002")]


def _is_open_to_all(device: Path) -> bool:
    return device.stat().st_mode & 0o006 == 0o006


def _opening_group(device: Path) -> str | None:
    """The group that may use this device. Root's own does not count."""
    status = device.stat()
    if status.st_gid == 0 or status.st_mode & 0o060 != 0o060:
        return None
    try:
        return grp.getgrgid(status.st_gid).gr_name
    except KeyError:
        raise SetupError(
            f"{device} belongs to the group id {status.st_gid}, which has no name on this node. Give it one: "
            f"groupadd --gid {status.st_gid} gpu"
        ) from None


def _gpu_groups(groups: Iterable[str], devices: Iterable[Path]) -> list[str]:
    return list(dict.fromkeys([*groups, *filter(None, map(_opening_group, devices))]))


def _join(changes: Changes, record: Record, people: Sequence[User], group: str) -> list[User]:
    joined, new = record.get("joined", {}), {user.pw_name for user in accounts.outside(people, group)}
    if new and (accounts.group_id(group) is None or accounts.is_local(group)):
        record.put(joined={**joined, group: sorted(new.union(joined.get(group, ())))})
    return accounts.join(changes, people, group)


def _open_to_render(changes: Changes, record: Record, closed: Sequence[Path]) -> None:
    found = {str(device): [device.stat().st_gid, stat.S_IMODE(device.stat().st_mode)] for device in closed}
    record.put(devices={**record.get("devices", {}), **found})
    changes.write(UDEV_RULES, HEADER + RULES)  # for the next boot; udev notices a new file by itself
    if changes.record(f"give the group render {', '.join(map(str, closed))}"):
        for device in closed:
            os.chown(device, -1, grp.getgrnam("render").gr_gid)
            acl.open_to_group(device)


def _usable(user: User, devices: Sequence[Path]) -> list[Path]:
    """The devices that a new login of the user could open.

    It only tests the permissions, since opening a faulty GPU could hang.
    """
    script = 'for device; do [ -r "$device" ] && [ -w "$device" ] && echo "$device"; done'
    identity: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": accounts.groups_of(user)}
    argv = ["/bin/sh", "-c", script, "sh", *map(str, devices)]
    said = subprocess.run(argv, capture_output=True, text=True, timeout=30, cwd="/", check=False, **identity).stdout
    return [Path(line) for line in said.splitlines()]


def _require_access(user: User, devices: Sequence[Path]) -> None:
    usable = _usable(user, devices)
    for device in devices:
        if device not in usable:
            raise SetupError(
                f"{user.pw_name} still cannot open {device}. If its group comes from a directory, add the user to it "
                f"there. Otherwise see `getfacl {device}` and the mode of its folder."
            )


def _drop_entries(changes: Changes, user: User, rights: int, devices: Iterable[Path]) -> None:
    named = [device for device in devices if acl.users(device).get(user.pw_uid) == rights]
    if named and changes.record(f"take {user.pw_name} off the access list of {listed(named)}"):
        for device in named:
            acl.update(device, {user.pw_uid: None})


def _revoke(changes: Changes, record: Record, user: User, groups: list[str], devices: list[Path]) -> None:
    """Remove the user from the GPU groups, and deny the user in each device's ACL.

    The ACL is for open logins, since a running process never loses a group.
    """
    name, joined, this_boot = user.pw_name, record.get("joined", {}), Record(changes, ROLE, STATE)
    for group in _gpu_groups([*groups, *joined], devices):
        accounts.leave(changes, name, group)
    left = {group: [each for each in names if each != name] for group, names in joined.items()}
    record.put(joined={group: names for group, names in left.items() if names})
    unbarred = [device for device in devices if acl.users(device).get(user.pw_uid) != acl.NOTHING]
    if not all(map(acl.is_supported, unbarred)):
        changes.warnings.append(f"This /dev has no access lists, so open logins of {name} keep their access.")
    elif unbarred and changes.record(f"bar {name} from {listed(unbarred)}"):
        this_boot.put(barred=sorted({*this_boot.get("barred", []), user.pw_uid}))
        for device in unbarred:
            acl.update(device, {user.pw_uid: acl.NOTHING})
    if not changes.check_mode and (usable := _usable(user, devices)):
        raise SetupError(f"{name} can still open {usable[0]}. See its owner, group and mode: `ls -l {usable[0]}`.")
    changes.warnings += _remaining_access(user, devices, changes.check_mode)


def _remaining_access(user: User, devices: Sequence[Path], check_mode: bool) -> list[str]:
    name, gids, remains = user.pw_name, accounts.groups_of(user), []
    if pids := _holders(user, devices):
        remains.append(f"Processes of {name} have a GPU open, and keep it until they end: {listed(pids, 20)}.")
    for device in devices:
        group = _opening_group(device)
        # In check mode, the user has not left the local groups yet.
        is_member = group and accounts.group_id(group) in gids and not (check_mode and name in accounts.members(group))
        if is_member or _is_open_to_all(device):
            why = "is open to everyone" if _is_open_to_all(device) else f"is open to {group}, which {name} is still in"
            remains.append(f"{device} {why}. So {name} is barred only until the next boot or load of the driver.")
            break
    if accounts.group_id("docker") in gids:
        remains.append(f"{name} is in the group docker, and so can give a container the GPUs.")
    return remains


def _holders(user: User, devices: Iterable[Path]) -> list[int]:
    """The ids of the user's processes that have one of the devices open."""
    paths, pids = set(map(str, devices)), set()
    for folder in glob.glob("/proc/[0-9]*"):
        with contextlib.suppress(OSError):  # the process has ended
            if f"\nUid:\t{user.pw_uid}\t" in (read(f"{folder}/status") or ""):
                for link in glob.glob(f"{folder}/fd/*"):
                    with contextlib.suppress(OSError):
                        if os.readlink(link) in paths:
                            pids.add(int(os.path.basename(folder)))
    return sorted(pids)


def _undo(changes: Changes, record: Record, users: list[str] | None, groups: list[str], devices: list[Path]) -> None:
    """Undo the changes that the role has recorded. Release 0.1.0 kept no record, so its memberships stay."""
    joined = record.get("joined", {})
    for group, names in joined.items():
        for name in names:
            accounts.leave(changes, name, group)
            with contextlib.suppress(KeyError):  # the account has been deleted
                opened = [device for device in devices if _opening_group(device) == group]
                _drop_entries(changes, pwd.getpwnam(name), acl.READ_WRITE, opened)
    for group in _gpu_groups(groups, devices):
        members = set(accounts.members(group)) - set(joined.get(group, ()))
        if staying := [name for name in accounts.names_of(users) if name in members]:
            changes.warnings.append(
                f"The group {group} keeps {listed(staying)}: the role has no record of adding them, and release 0.1.0 "
                "kept none. gpu_access_revoke takes them out."
            )
    if joined:
        changes.warnings.append("Logins that are open keep their groups. gpu_access_revoke bars those too.")
    found = record.get("devices", {})
    if changes.remove(UDEV_RULES) and not found:
        changes.warnings.append("The devices stay open to the group render until the next boot or load of the driver.")
    for device in devices:
        if str(device) in found and _opening_group(device) == "render":
            gid, mode = found[str(device)]
            if changes.record(f"give {device} back its group and the mode {mode:04o}"):
                os.chown(device, -1, gid)
                device.chmod(mode)
    record.forget()
