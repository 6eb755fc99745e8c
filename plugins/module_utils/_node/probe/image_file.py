"""Tell whether an image file of Apptainer or Enroot is whole, and which digest it was made from."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import struct
from pathlib import Path
from typing import NamedTuple

RECORD = "source.json"  # beside each file that we convert: the image's name and digest, and the file's fingerprint
SAMPLE_BYTES = 1 << 20
_CONVERTED = r"/[a-z]+-([0-9a-f]{64})/image\.[a-z]+$"


class ImageFile(NamedTuple):
    path: str
    id: str | None = None  # the digest that it was made from; for a user's own file, its fingerprint
    problem: str | None = None  # None with no id: the file is not there


def converted_path(folder: str, digest: str, file_format: str) -> str:
    """The file and its record have a folder to themselves, so that one rename publishes both."""
    return f"{folder}/{file_format}-{digest.removeprefix('sha256:')}/image.{file_format}"


def fingerprint(path: str | Path, file_format: str) -> str:
    """A hash of the size and both ends, which hold the time of the build and the tables of its files.

    Raises ValueError unless it is a whole image.
    """
    with open(path, "rb") as stream:
        head, size = stream.read(SAMPLE_BYTES), os.fstat(stream.fileno()).st_size
        stream.seek(max(0, size - SAMPLE_BYTES))
        tail = stream.read(SAMPLE_BYTES)
    if len(head) >= 128 and head[32:41] == b"SIF_MAGIC" and file_format == "sif":
        stated = sum(struct.unpack_from("<qq", head, 112))  # where its data starts, and how long that is
    elif len(head) >= 96 and head.startswith(b"hsqs"):  # Apptainer runs a bare SquashFS too
        stated = struct.unpack_from("<Q", head, 40)[0]
    else:
        raise ValueError(f"it is not a .{file_format} image")
    if size < stated:
        raise ValueError(f"it is cut off after {size} of {stated} bytes")
    return hashlib.sha256(f"{size}".encode() + head + tail).hexdigest()


def read(name: str, file_format: str) -> ImageFile:
    path = os.path.expanduser(name)
    real = Path(os.path.realpath(path))
    try:
        found = fingerprint(real, file_format)
    except FileNotFoundError:
        return ImageFile(path)
    except OSError as error:
        return ImageFile(path, problem=f"it cannot be read ({error.strerror})")
    except ValueError as error:
        return ImageFile(path, problem=str(error))
    ours = re.search(_CONVERTED, str(real))
    if not ours:
        return ImageFile(path, found)
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(real.with_name(RECORD).read_bytes())
        if (record["digest"], record["fingerprint"]) == (f"sha256:{ours[1]}", found):
            return ImageFile(path, ours[1])
    return ImageFile(path, problem="it is not the file that was made from that digest")
