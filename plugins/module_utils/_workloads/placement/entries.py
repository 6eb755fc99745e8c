"""Lists of named workspaces or servers, read as people write them. No error shows a value that may be a secret."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, Callable

from ..._base.errors import InputError, suggest
from ..._catalog.gpus import VISIBILITY
from ..._containers.images import reference
from ..._node import expectations

MAX_ENTRIES = 64
MAX_CHARACTERS = 32 << 10
Reader = Callable[[Any], Any]

_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|KEY)$", re.I)
_LOGIN_IN_URL = re.compile(r"://[^/\s]*@")


def read(raw: Any, variable: str, readers: Mapping[str, Reader], defaults: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each entry with every key of ``readers``. Reading the result again changes nothing."""
    items = as_list(raw)
    if len(items) > MAX_ENTRIES or not all(isinstance(item, Mapping) and item.get("name") for item in items):
        raise InputError(f"{variable} must be a list of at most {MAX_ENTRIES} mappings, each with a name.")
    entries = []
    for item in items:
        where = f"{variable}[{expectations.read(name, item['name'], f'A name in {variable}')}]"
        for key in item:
            if key not in readers:
                raise InputError(f"{where} has the unknown key {key!r}. {suggest(key, readers)}")
        given = {**defaults, **{key: value for key, value in item.items() if value not in (None, "")}}
        entries.append({key: value_of(reader, given.get(key), f"{where}.{key}") for key, reader in readers.items()})
    names = [entry["name"] for entry in entries]
    for twice in (each for each in names if names.count(each) > 1):
        raise InputError(f"{variable} has the name {twice} twice. Give each its own.")
    return entries


def value_of(reader: Reader, value: Any, where: str) -> Any:
    if value is None or value == "":
        return None
    if len(str(value)) > MAX_CHARACTERS:
        raise InputError(f"{where} is longer than {MAX_CHARACTERS} characters.")
    if _LOGIN_IN_URL.search(str(value)):
        raise InputError(f"{where} has a login in a URL, which logs would show. Take it out.")
    try:
        return reader(value)
    except ValueError as error:
        may_be_secret = isinstance(value, (Mapping, list, tuple)) or re.search("--|=", str(value))
        shown = "is not valid" if may_be_secret else f"is {value!r}"
        raise InputError(f"{where} {shown}. {error}") from None


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [] if value in (None, "") else [value]


def text(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError("Put it in quotes: YAML reads 2.10 and 2.1 as the same number.")
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError("Give text, in quotes.")
    result = str(value).strip("\ufeff \t\r\n")
    if not result or not result.isprintable():
        raise ValueError("Give one line of text.")
    return result


def matching(pattern: str, advice: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if not re.fullmatch(pattern, text(value), re.ASCII):
            raise ValueError(advice)
        return text(value)

    return convert


name = matching(r"[A-Za-z0-9][\w.-]{0,47}", "Use up to 48 letters, digits, dots, dashes and underscores.")
state = matching("present|absent", "Use present or absent.")
url = matching(r"https?://[\w.:\[\]-]+(/[\w./+%~-]*)?", "Give a URL that starts with https:// or http://.")


def positive(value: Any) -> int:
    if expectations.count(value) < 1:
        raise ValueError("Give 1 or more.")
    return expectations.count(value)


def image(value: Any) -> str:
    reference.parse(text(value))
    return text(value)


def folder(value: Any) -> str:
    """An absolute path that can be mounted in a container."""
    path = os.path.normpath(text(value))
    if not re.fullmatch(r"/[^/:][^:]*", path):
        raise ValueError("Give an absolute path on the node, other than /, with no colon in it.")
    return path


def volumes(value: Any) -> list[str]:
    found = []
    for item in as_list(value):
        paths = text(item).split(":")
        mode = paths.pop() if paths[-1] in ("ro", "rw") else "rw"
        if len(paths) not in (1, 2):
            raise ValueError("Write each as PATH, or as PATH:PATH_INSIDE, with :ro after it for read-only.")
        found.append(f"{folder(paths[0])}:{folder(paths[-1])}:{mode}")
    return found


def check_volumes(given: list[str] | None, owner: str) -> None:
    """Refuse a volume whose source is missing. Docker would create it, on whatever disk holds its parent."""
    for source in (volume.split(":")[0] for volume in given or ()):
        if not os.path.exists(source):
            raise InputError(f"{owner} has the volume {source}, which is not on the node. Is its drive mounted?")


def variables(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError("Give a mapping, such as {NCCL_DEBUG: INFO}.")
    for key, item in value.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(key), re.ASCII):
            raise ValueError("A variable's name has only letters, digits and underscores.")
        if _SECRET_NAME.search(key):
            raise ValueError(f"{key} looks like a secret, and logs show these values. The docs say where secrets go.")
        if key in VISIBILITY:
            raise ValueError(f"Choose GPUs with devices, and leave {key} out.")
        if not isinstance(item, (str, int, float)) or not str(item).rstrip("\r\n").isprintable():
            raise ValueError(f"Give {key} one line of text.")
    return {
        str(key): str(int(item) if isinstance(item, bool) else item).rstrip("\r\n")
        for key, item in sorted(value.items())
    }
