"""Users' entries in a file's access list, with no need for setfacl."""

from __future__ import annotations

import errno
import os
import struct
from collections.abc import Mapping
from pathlib import Path

NOTHING, READ_WRITE = 0, 6
# The kernel's form of an access list (linux/posix_acl_xattr.h): a version, then sorted (tag, permissions, id).
_ACL, _ENTRY, _NO_ID = "system.posix_acl_access", struct.Struct("<HHI"), 0xFFFFFFFF
_USER, _NAMED_GROUP = 2, 8
_OWNER, _GROUP, _MASK, _OTHER = ((tag, _NO_ID) for tag in (1, 4, 16, 32))


def is_supported(path: Path) -> bool:
    try:
        os.getxattr(path, _ACL)
    except OSError as error:
        return error.errno != errno.ENOTSUP
    return True


def _entries(path: Path) -> dict[tuple[int, int], int]:
    try:
        return {(tag, who): may for tag, may, who in _ENTRY.iter_unpack(os.getxattr(path, _ACL)[4:])}
    except OSError:
        mode = path.stat().st_mode
        return {_OWNER: mode >> 6 & 7, _GROUP: mode >> 3 & 7, _OTHER: mode & 7}


def users(path: Path) -> dict[int, int]:
    """The rights of each user id that has an entry. They override those of the user's groups and of others."""
    return {who: may for (tag, who), may in _entries(path).items() if tag == _USER}


def update(path: Path, rights: Mapping[int, int | None]) -> None:
    """Set these user ids' entries; None removes one. No other user's or group's rights change."""
    entries = _entries(path)
    mask = entries.pop(_MASK, entries[_GROUP])
    for uid, may in rights.items():
        if may is None:
            entries.pop((_USER, uid), None)
        else:
            entries[_USER, uid] = may
    if any(tag in (_USER, _NAMED_GROUP) for tag, _who in entries):
        entries[_MASK] = mask
    else:  # the kernel turns such a list back into a plain mode
        entries[_GROUP] &= mask
    _store(path, entries)


def open_to_group(path: Path) -> None:
    """Where a file has a list, chmod changes only its mask, and not what the file's own group may do."""
    path.chmod(path.stat().st_mode | READ_WRITE << 3)
    if _MASK in (entries := _entries(path)):
        _store(path, {**entries, _GROUP: entries[_GROUP] | READ_WRITE})


def _store(path: Path, entries: Mapping[tuple[int, int], int]) -> None:
    packed = b"".join(_ENTRY.pack(tag, may, who) for (tag, who), may in sorted(entries.items()))
    os.setxattr(path, _ACL, struct.pack("<I", 2) + packed)
