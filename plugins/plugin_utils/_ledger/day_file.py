"""A finished day's file, from which one machine's figures can be read without unpacking the whole fleet's.

It is one JSON document, in several gzip members. The first member has all but the figures, and under ``parts`` the
first machine and the size of each further member. Those have the figures, in the order of the machines' ids.
"""

import bisect
import gzip
import itertools
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from ...module_utils._base import files
from .records import PackedDay

MACHINES_IN_A_PART = 8
FEW_MACHINES = 50  # more would touch many parts, and a whole file reads faster than all its parts
GZIP = 16 + zlib.MAX_WBITS
BLOCK_BYTES = 4096


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _member(text: str) -> bytes:
    return gzip.compress(text.encode(), compresslevel=1)


def pack(day: PackedDay) -> bytes:
    ids = sorted(day["figures"])
    members = {}
    for at in range(0, len(ids), MACHINES_IN_A_PART):
        entries = _json({key: day["figures"][key] for key in ids[at : at + MACHINES_IN_A_PART]})[1:-1]
        members[ids[at]] = _member(f",{entries}" if at else entries)
    parts = {first: len(member) for first, member in members.items()}
    head = _json({"format": files.FORMAT, "date": day["date"], "changes": day["changes"], "parts": parts})
    return b"".join([_member(f'{head[:-1]},"figures":{{'), *members.values(), _member("}}")])


def read_some(path: Path, machines: Iterable[str]) -> PackedDay | None:
    """The day with these machines' figures. None if the file has no parts or is damaged: read it whole then."""
    try:
        with path.open("rb") as stream:
            head = json.loads(_next_member(stream) + b"}}")
            if head["format"] != files.FORMAT:
                return None
            firsts = list(head["parts"])
            starts = list(itertools.accumulate(head["parts"].values(), initial=stream.tell()))
            figures = {}
            for part in {bisect.bisect(firsts, key) - 1 for key in machines} - {-1}:
                stream.seek(starts[part])
                figures.update(json.loads(b"{" + _next_member(stream).removeprefix(b",") + b"}"))
            return {"date": str(head["date"]), "changes": dict(head["changes"]), "figures": figures}
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError):
        return None


def _next_member(stream: BinaryIO) -> bytes:
    """Unpack one member, which has a checksum of its own, and leave the stream at its end."""
    unpacker, data = zlib.decompressobj(GZIP), bytearray()
    while not unpacker.eof:
        if not (block := stream.read(BLOCK_BYTES)) or len(data) > files.MAX_JSON_BYTES:
            raise EOFError
        data += unpacker.decompress(block)
    stream.seek(-len(unpacker.unused_data), 1)
    return bytes(data)
