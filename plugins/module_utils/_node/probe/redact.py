"""Take secrets, and on request what identifies a site, out of a bundle."""

import ipaddress
import os
import re
from collections.abc import Iterable
from typing import Any, Callable

REMOVED = "[removed]"
_NAME = r"[\w.-]{0,40}(?:token|secret|passw(?:or)?d|passphrase|credential|[_.-]key|apikey|sshkey|signature)[\w.-]{0,20}"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'&]+)"""
_SECRETS = (
    (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)", REMOVED),
    (r"(?i)\b(bearer|authorization: basic) +[\w.~+/=-]{8,}", rf"\1 {REMOVED}"),
    (rf"""(?i)(?<![\w.-])((?:{_NAME}|key|sig)["']?(?:=|: ?(?=["']))|--{_NAME} +){_VALUE}""", rf'\1"{REMOVED}"'),
    (r"(?i)\b((?:password|token|secret): +)\S+", rf"\1{REMOVED}"),
    (r"(://)[^\s/@]{1,500}@", rf"\1{REMOVED}@"),
    (r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[bp]-|dckr_pat_|AKIA|eyJ)[\w.-]{16,}", REMOVED),
)  # fmt: skip

_IPV4 = r"(?<![\w.-])(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?![\w-]|\.\d)"
_COLON_HEX = r"(?i)(?<![\w:.])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,24}(?![\w:]|\.\d)"
_UUID = r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
_LABELLED = (
    r"""(?i)((?:serial[ _]?(?:number|num)?|unique[ _]id|hive_id|guid)["']?[ \t]*[:= ][ \t]*["']?|\bGPU-)"""
    r"((?=[\w-]*\d)[\w-]{6,})"
)


def is_secret(name: str) -> bool:
    """Whether a variable is secret, by its name. With ``no_log`` in a spec, ansible-core 2.16 refuses Vault values."""
    return bool(re.search(r"_(token|api_key|proxy|logins|secrets|notify|power_command)($|\.)", name))


def without_secrets(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = re.sub(pattern, replacement, text)
    return text


def everywhere(value: Any, change: Callable[[str], str]) -> Any:
    """The same data with ``change`` applied to each text in it."""
    if isinstance(value, dict):
        return {key: everywhere(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [everywhere(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class Mask:
    """Gives each host name, address and serial number a stand-in of the same form: equal values stay equal."""

    def __init__(self, host_names: Iterable[str], serials: Iterable[str]) -> None:
        self._numbers: dict[str, int] = {}
        self._own = os.urandom(4).hex()
        names = sorted({name for name in host_names if name and name != "localhost"}, key=len, reverse=True)
        self._names = "|".join(map(re.escape, names))
        self._serials = "|".join(
            re.escape(serial) for serial in sorted(serials, key=len, reverse=True) if len(serial) > 3
        )

    def _number(self, value: str) -> int:
        return self._numbers.setdefault(value.lower(), len(self._numbers) + 1)

    def _serial(self, value: str) -> str:
        return f"{self._number(value):012d}"

    def text(self, text: str) -> str:
        if self._names:
            text = re.sub(rf"(?i)(?<![\w-])(?:{self._names})(?:\.[a-z][\w-]*)*(?![\w-])", "masked-host", text)
        text = re.sub(_UUID, lambda found: f"00000000-0000-0000-0000-{self._serial(found[0])}", text)
        text = re.sub(_LABELLED, lambda found: found[1] + self._serial(found[2]), text)
        if self._serials:
            text = re.sub(self._serials, lambda found: self._serial(found[0]), text)
        text = re.sub(_IPV4, lambda found: str(ipaddress.IPv4Address("240.0.0.0") + self._number(found[0])), text)
        return re.sub(_COLON_HEX, lambda found: self._address(found[0]), text)

    def _address(self, value: str) -> str:
        """MAC and IPv6 addresses and GIDs. What checks read in them stays: link-local, IPv4-mapped, or empty."""
        groups = value.split(":")
        is_address = len(groups) >= 6 or ("::" in value and len(value) > 4) or list(map(len, groups)) == [4] * 4
        if not is_address or re.fullmatch(r"(fe80)?[0:]*", value):
            return value
        start = re.match(r"fe80:|(0000:){5}ffff:", value)
        return f"{start[0] if start else '2001:db8:'}:{self._number(value):x}"

    def neighbour(self, heard: dict[str, Any]) -> dict[str, Any]:
        """Mask an LLDP neighbour. A random prefix keeps the switches of different bundles from looking the same."""
        return {**heard, **{key: f"masked-{self._own}-{self._number(heard[key])}" for key in ("id", "name", "port")}}

    def file(self, path: str, text: str) -> str:
        if path == "proc/net/route":  # its addresses are in hex
            return re.sub(r"\b(?!0{8})[0-9A-F]{8}\b", "FFFFFFFF", text)
        if path == "proc/net/if_inet6":
            return re.sub(r"(?m)^(fe80)?[0-9a-f]{28,32}", lambda found: (found[1] or "2001").ljust(32, "0"), text)
        # These hold versions that can pass for addresses, and words that can pass for a host's name.
        if (
            re.search(r"(os-?release|fw_ver|version|/uevent|/name|_label|/cpuinfo|/boot_id)$", path)
            and path != "proc/version"
        ):
            return text
        return self.text(text)
