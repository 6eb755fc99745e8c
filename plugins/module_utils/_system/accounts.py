"""Users and groups. No user is ever created, and no user or group is ever deleted."""

from __future__ import annotations

import grp
import os
import pwd
from collections.abc import Iterable

from .._node.probe.accounts import connecting_user
from .changes import Changes, SetupError, read

User = pwd.struct_passwd


def names_of(names: Iterable[str] | None) -> list[str]:
    """The names without repeats. None stands for the connecting user."""
    return list(dict.fromkeys([connecting_user()] if names is None else names))


def find(names: Iterable[str] | None, variable: str) -> list[User]:
    """Look these users up, locally or in a directory. ``variable`` is what an error calls the list."""
    users, unknown = [], []
    for name in names_of(names):
        try:
            users.append(pwd.getpwnam(name))
        except (KeyError, ValueError):
            unknown.append(repr(name))
    if unknown:
        raise SetupError(
            f"{variable} names {', '.join(unknown)}, whom this node does not know. Check the spelling, create the "
            "account, or repair the node's link to its directory: `getent passwd NAME` must answer."
        )
    return users


def group_id(name: str) -> int | None:
    try:
        return grp.getgrnam(name).gr_gid
    except KeyError:
        return None


def groups_of(user: User) -> list[int]:
    return os.getgrouplist(user.pw_name, user.pw_gid)


def _local_groups() -> dict[str, list[str]]:
    rows = (line.split(":") for line in (read("/etc/group") or "").splitlines())
    return {row[0]: row[-1].split(",") for row in rows}


def is_local(group: str) -> bool:
    return group in _local_groups()


def members(group: str) -> list[str]:
    """The group's members in /etc/group."""
    return [name for name in _local_groups().get(group, ()) if name]


def outside(users: Iterable[User], group: str) -> list[User]:
    gid = group_id(group)
    return [user for user in users if user.pw_uid != 0 and gid not in groups_of(user)]


def join(changes: Changes, users: Iterable[User], group: str) -> list[User]:
    """Put users in a local group, creating it if needed. Returns the users who were added."""
    new = outside(users, group)
    if group_id(group) is None:
        changes.run(f"create the group {group}", ["groupadd", "--system", group])
    elif new and not is_local(group):
        names = ", ".join(user.pw_name for user in new)
        changes.warnings.append(f"The group {group} comes from a directory. Add {names} to it there.")
        return []
    for user in new:
        # Unlike usermod, gpasswd takes a user who is not in /etc/passwd.
        changes.run(f"add {user.pw_name} to the group {group}", ["gpasswd", "-a", user.pw_name, group])
    return new


def leave(changes: Changes, name: str, group: str) -> None:
    if name in members(group):
        changes.run(f"take {name} out of the group {group}", ["gpasswd", "-d", name, group])
