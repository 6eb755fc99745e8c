"""Turn a tool's output, as people save and paste it, into clean text, JSON documents or settings."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any, BinaryIO

from .._base.errors import InputError, WrongKindError

MAX_BYTES = 256 * 2**20
_BLOCK_BYTES = 2**20
MAX_LINE = 4096  # tools print nothing near this; a longer line is cut, which bounds what a pattern can cost

# Patterns are strings here, so that importing this file compiles nothing.
_ESCAPES = r"(?:\x1b|\^\[|#033|\\x1b|\\033|\\u001b)\[[0-9;?]{0,32}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,256}\x07|\x1b\(B"
_PREFIX = (
    r"(?:(?:"
    r"\[(?:rank|default) ?\d+\]:?"  # torchrun
    r"|\[\d+,\d+\] ?<std(?:out|err)>:"  # mpirun --tag-output
    r"|\[[\w.@-]+,\d+\] ?<std(?:out|err)>:"  # the same in Open MPI 5
    r"|\d{1,6}:(?= |$)"  # srun --label
    r"|\[\d{1,6}\](?= |$)"  # mpiexec -prepend-rank
    r"|\[pod/[^\] ]+\]"  # kubectl logs --prefix
    r"|\(\w+ pid=\d+[^)]{0,40}\)"  # Ray, vLLM
    r"|[\w.-]+[-_]\d+ \|(?= |$)"  # docker compose
    r"|\d{4}-\d\d-\d\dT[\d:.]+Z(?= |$)"  # docker logs --timestamps, CI logs
    r"|>(?= |$)"  # quoted in a mail or an issue
    r") ?){1,8}"
)
_PROMPT = (
    r"(?:\([\w.-]+\) )?"
    r"(?:[\w.-]+@[\w.-]+(?::[^ $#]*| [~/][^ $#]*)? ?[$#%>]"
    r"|\[[\w.-]+@[^\]]+\] ?[$#]"
    r"|(?:ba|z)?sh-[\d.]+[$#]"
    r"|[~/][^ $#]* ?[$#]"
    r"|PS [A-Z]:\\[^>]*>"
    r"|\$)(?: |$)"
)
_JSON_LINE = r'["}\]]|[\[{][\[{ ]*(?:["}\]]|$)|(?:-?[\d.]+|null|true|false),?$'


def _utf16_order(head: bytes) -> str | None:
    """The codec, where these bytes begin a UTF-16 file. Without a mark, every other byte of ASCII is zero."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) * 3 > len(head) and min(even, odd) * 8 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _from_bytes(data: bytes) -> str:
    codec = _utf16_order(data[:512])
    if codec:
        # Ansible strips a last byte that looks like white space, which leaves half a character.
        return data[: len(data) & ~1].decode(codec, "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        text = data.decode("utf-8", "replace")
    # Nothing but errors beyond ASCII: a Windows code page, not UTF-8 with a damaged spot.
    return data.decode("cp1252", "replace") if text.replace("\ufffd", "").isascii() else text


def _from_str(text: str) -> str:
    """Undo a wrong decoding: a file lookup reads every file as UTF-8, and keeps or replaces what does not fit."""
    if text.startswith(("\ufffd\ufffd", "\xff\xfe", "\xfe\xff")) and "\0" in text[:8]:
        return text[2:].replace("\0", "")
    if "\0" in text[:8] or (not text.isascii() and re.search("[\ud800-\udfff]", text)):
        try:
            return _from_bytes(text.encode("utf-8", "surrogateescape"))
        except UnicodeEncodeError:
            return _from_bytes(text.encode("utf-8", "replace"))
    return text


def decode(data: object) -> str:
    """Text with ``\\n`` line ends, and without byte-order marks, NULs or colour. The lines are otherwise as given."""
    if not isinstance(data, (str, bytes, bytearray)):
        kind = "nothing" if data is None else "a mapping" if hasattr(data, "keys") else f"a {_type_name(data)}"
        raise InputError(f"Expected text, and got {kind}. Pass the command's stdout, or the file's content.")
    if len(data) > MAX_BYTES:
        raise InputError(f"The text is larger than {MAX_BYTES >> 20} MiB. Pass the part that matters, such as its end.")
    text = _from_str(str(data)) if isinstance(data, str) else _from_bytes(bytes(data))
    text = text.replace("\0", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = text.replace("\ufeff", "").replace("\xef\xbb\xbf", "").replace("\u200b", "").replace("\xa0", " ")
    if any(mark in text for mark in ("\x1b", "^[[", "#033[", "\\x1b[", "\\033[", "\\u001b[")):
        text = re.sub(_ESCAPES, "", text)
    return text


def _type_name(value: object) -> str:
    """The name of a value's built-in type. Ansible wraps values in classes whose names mean nothing to a user."""
    return next((kind.__name__ for kind in (list, bool, int, float) if isinstance(value, kind)), type(value).__name__)


def squeeze(line: str, width: int = MAX_LINE) -> str:
    """One line without indentation, and with single spaces."""
    return " ".join(line.split())[:width]


def without_prefix(line: str) -> str:
    """A squeezed line without what launchers and log collectors put before it."""
    prefix = re.match(_PREFIX, line)
    return line[prefix.end() :] if prefix else line


def is_prompt(line: str) -> bool:
    """Whether a squeezed line is a shell's prompt, with or without the command typed at it."""
    return re.match(_PROMPT, line[:MAX_LINE]) is not None


def blocks(text: str) -> Iterator[str]:
    """Decoded text in runs of whole lines, so that a large log is never held twice."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + 2**16)
        end = len(text) if end < 0 else end
        yield text[start:end]
        start = end + 1


def read_blocks(stream: BinaryIO) -> Iterator[str]:
    """A file of any size, decoded, in runs of whole lines."""
    codec = _utf16_order(stream.read(512))
    stream.seek(0)
    source: IO[Any] = io.TextIOWrapper(stream, codec, "replace") if codec else stream
    while block := source.read(_BLOCK_BYTES) + source.readline(_BLOCK_BYTES):
        yield decode(block).removesuffix("\n")


def clean_lines(data: object, width: int = MAX_LINE) -> Iterator[str]:
    """What the tool printed: squeezed lines without rank prefixes. Blank lines and prompts are left out.

    Lines that other programs wrote in between stay, so a parser must pass over what it does not know.
    """
    lines = (without_prefix(squeeze(line, width)) for block in blocks(decode(data)) for line in block.split("\n"))
    return (line for line in lines if line and not is_prompt(line))


def wrong_kind(data: object, wanted: str, how: str) -> WrongKindError:
    """The error for text of another kind. ``how`` is a command that prints the right kind."""
    first = next(clean_lines(data), None)
    seen = "it is empty" if first is None else f"it begins {first[:80]!r}"
    return WrongKindError(f"The text is not {wanted}: {seen}. Pass what `{how}` prints.")


def documents(text: str, tool: str) -> list[Any]:
    """Every JSON document in a text. One that is cut off is an error, or it could pass for a node with fewer GPUs."""
    joined = "\n".join(line for line in clean_lines(text, MAX_BYTES) if re.match(_JSON_LINE, line))
    opening, decoder = re.compile(r"[\[{]"), json.JSONDecoder()
    found, position = [], 0
    while start := opening.search(joined, position):
        try:
            document, position = decoder.raw_decode(joined, start.start())
        except (ValueError, RecursionError):
            raise InputError(f"The JSON of {tool} is cut off or damaged. Pass all that the command printed.") from None
        found.append(document)
    return found


def parse_os_release(text: str) -> dict[str, str]:
    return {key: value.strip("\"' \t\r") for key, value in re.findall(r"(?m)^(\w+)=(.*)$", text)}
