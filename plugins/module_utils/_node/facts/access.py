"""Who can open the GPUs' device files."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..probe.snapshot import Snapshot

READ_WRITE = 0b110
ACL_USER, ACL_OWNING_GROUP, ACL_GROUP = 0x02, 0x04, 0x08


class Denial(NamedTuple):
    user: str
    path: str
    group: str
    mode: str
    needs_new_login: bool


class Access(NamedTuple):
    users: list[str]
    unknown_users: list[str]
    missing: list[str]
    denied: list[Denial]


def read(snapshot: Snapshot, render_minors: list[int], users: tuple[str, ...]) -> Access | None:
    """None where the root has no /dev. With no ``users``, the connecting user is checked."""
    if not snapshot.has("dev"):
        return None
    me, invoker = snapshot.ask("account"), snapshot.ask("invoker")
    users = users or ((invoker,) if invoker else ())
    accounts = {user: snapshot.ask("account", user) for user in users} or ({me["name"]: me} if me else {})
    paths = ["dev/kfd", *(f"dev/dri/renderD{minor}" for minor in render_minors)]
    devices = {path: snapshot.ask("device", path) for path in paths}
    denied = []
    for user, account in accounts.items():
        for path, device in devices.items():
            if account and device:
                by_rights = may_open(account, device)
                is_me = not users or (snapshot.meta["root"] == "/" and me and account["uid"] == me["uid"])
                if not (device["mine"] if is_me else by_rights):
                    group = snapshot.ask("group", str(device["gid"])) or str(device["gid"])
                    denied.append(Denial(user, f"/{path}", group, f"{device['mode']:04o}", by_rights))
    return Access(
        users=[user for user, account in accounts.items() if account],
        unknown_users=[user for user, account in accounts.items() if not account],
        missing=[f"/{path}" for path, device in devices.items() if not device],
        denied=denied,
    )


def may_open(account: dict[str, Any], device: dict[str, Any]) -> bool:
    """The POSIX rule: the owner, a named user, any group, or else others. With an ACL, the group bits are its mask."""
    mode, uid, gids = device["mode"], account["uid"], account["gids"]
    if uid in (0, device["uid"]):
        return uid == 0 or bool(mode >> 6 & READ_WRITE == READ_WRITE)
    acl = device["acl"] or [[ACL_OWNING_GROUP, 0b111, 0]]
    rights = [bits for tag, bits, who in acl if tag == ACL_USER and who == uid] or [
        bits
        for tag, bits, who in acl
        if (tag == ACL_GROUP and who in gids) or (tag == ACL_OWNING_GROUP and device["gid"] in gids)
    ]
    if rights:
        return any(bits & mode >> 3 & READ_WRITE == READ_WRITE for bits in rights)
    return bool(mode & READ_WRITE == READ_WRITE)
