"""Add a vendor's package repository, and check its signing key."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._base import http
from .._base.errors import InputError
from .._parse.text import decode
from .changes import HEADER, MAX_FILE_BYTES, Changes, SetupError, read

_BLOCK = (
    r"-----BEGIN PGP PUBLIC KEY BLOCK-----\n(?:[^\n]+\n)*?\n([A-Za-z0-9+/\n]+={0,2})\n(?:=.{4}\n)?-----END [A-Z ]+-----"
)
_PRIMARY_KEYS = (5, 6)


class Repository(NamedTuple):
    url: str
    key_path: str
    path: str
    text: str

    @classmethod
    def for_apt(cls, name: str, url: str, suite: str, more: str) -> Repository:
        key = f"/etc/apt/keyrings/{name}.asc"
        text = f"{HEADER}Types: deb\nURIs: {url}\nSuites: {suite}\n{more}\nSigned-By: {key}\n"
        return cls(url, key, f"/etc/apt/sources.list.d/{name}.sources", text)

    @classmethod
    def for_rpm(cls, name: str, url: str, base_url: str, family: str, title: str, more: str = "") -> Repository:
        key, folder = f"/etc/pki/rpm-gpg/RPM-GPG-KEY-{name}", "yum.repos.d" if family == "rhel" else "zypp/repos.d"
        text = f"{HEADER}[{name}]\nname={title}\nbaseurl={base_url}\nenabled=1\n{more}gpgcheck=1\ngpgkey=file://{key}\n"
        return cls(url, key, f"/etc/{folder}/{name}.repo", text)

    def write(self, changes: Changes, key: str | None, key_url: str) -> None:
        """In check mode the key has not been fetched, and is None."""
        if key is None:
            changes.record(f"fetch {key_url} and check its fingerprint")
        else:
            changes.write(self.key_path, key)
        changes.write(self.path, self.text)


def read_fingerprint(typed: str, name: str) -> str:
    digits = re.sub(r"^0X|[\s:]", "", typed.upper())
    if not re.fullmatch("[0-9A-F]{40}", digits):
        raise InputError(f"{name} is {typed!r}. Give all 40 hex digits, as `gpg --show-keys` prints them.")
    return digits


def listed_elsewhere(repository: Repository) -> bool:
    """Whether another file lists this URL. apt stops working if a source is listed twice with different keys."""
    ours = Path(repository.path)
    files = [path for path in ours.parent.glob("*") if path.suffix in (".list", ".sources", ".repo") and path != ours]
    pattern = rf"^[^#\n]*{re.escape(repository.url)}(?![\w.-])"
    return any(re.search(pattern, read(path) or "", re.M) for path in [Path("/etc/apt/sources.list"), *files])


def fetch(url: str) -> bytes:
    """Download up to MAX_FILE_BYTES from a URL. Raises OSError."""
    return http.request(url, 60, MAX_FILE_BYTES).content()


def fetch_key(url: str, fingerprint: str, whose: str, when_closed: str, fingerprint_variable: str = "") -> str:
    try:
        key, found = first_block(decode(fetch(url)))
    except (OSError, ValueError) as error:
        raise SetupError(
            f"Could not get {whose} signing key from {url}: {error}. On a closed network, {when_closed}."
        ) from None
    if found != [fingerprint]:
        own_key = f"If your mirror signs with a key of its own, set {fingerprint_variable}."
        raise SetupError(
            f"The key at {url} has the fingerprint {', '.join(found)}, not {fingerprint}, so it was not trusted. "
            + (own_key if fingerprint_variable else f"To get on, {when_closed}.")
        )
    return key


def first_block(text: str) -> tuple[str, list[str]]:
    """The first armoured block, and the fingerprint of each primary key in it. Raises ValueError if there is none."""
    found = re.search(_BLOCK, text)
    if not found:
        raise ValueError("it is not an armoured OpenPGP key")
    keys = [body for tag, body in _packets(base64.b64decode(found[1])) if tag in _PRIMARY_KEYS]
    hashes = [hashlib.sha1(b"\x99" + len(key).to_bytes(2, "big") + key, usedforsecurity=False) for key in keys]
    return found[0] + "\n", [each.hexdigest().upper() for each in hashes]


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        tag, start, length = _header(data[:6].ljust(6, b"\0"))
        if start + length > len(data) or length > 0xFFFF:
            raise ValueError("the key is cut off or damaged")
        yield tag, data[start : start + length]
        data = data[start + length :]


def _header(head: bytes) -> tuple[int, int, int]:
    """A packet's tag, and where its body starts and how long it is."""
    if head[0] >> 6 == 2 and head[0] & 3 != 3:  # the old form
        start = 1 + (1 << (head[0] & 3))
        return head[0] >> 2 & 15, start, int.from_bytes(head[1:start], "big")
    if head[0] >> 6 == 3:
        if head[1] < 192:
            return head[0] & 63, 2, head[1]
        if head[1] < 224:
            return head[0] & 63, 3, ((head[1] - 192) << 8) + head[2] + 192
        if head[1] == 255:
            return head[0] & 63, 6, int.from_bytes(head[2:], "big")
    raise ValueError("the key is damaged")
