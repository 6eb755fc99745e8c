"""Find out what the user's paths hold, and judge each bundle and text as a host of its own."""

import bz2
import dataclasses
import glob
import gzip
import itertools
import lzma
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast

from ...module_utils._base.errors import InputError, WrongKindError
from ...module_utils._base.findings import verdict
from ...module_utils._base.words import listed, several
from ...module_utils._node.checks.quick import suite
from ...module_utils._node.inspect import replay
from ...module_utils._node.probe import bundle
from ...module_utils._parse.text import decode, read_blocks
from ...module_utils._runner.report import Report
from .._gate.result import Answer, HostRun
from .._report.assemble import assemble
from .job_findings import ANY_CLUSTER, Cluster
from .text import diagnose_blocks

COMPRESSED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
NOTHING_KNOWN = "no known error"
MOST_SOURCES = 10_000


def diagnose(
    paths: list[str], text: str | None, settings: Mapping[str, Any], cluster: Cluster = ANY_CLUSTER
) -> tuple[Report, str]:
    """The report, and lines that say what each source was."""
    started, settings = time.time(), {**settings, "rocm_level": "quick"}
    if not paths and not (text or "").strip():
        raise InputError("There is nothing to diagnose. Pass -e diagnose_paths=FILE_OR_FOLDER, or diagnose_text.")
    found, skipped_files = [], []
    for given in paths:
        own, skipped = _from_given(given, settings, cluster)
        found += own
        skipped_files += skipped
    found += [_from_text("text", [decode(text)], settings, cluster)] if text else []
    runs: dict[str, HostRun] = {}
    for run, _what in found:
        name = next(name for n in range(len(found)) if (name := f"{run.name}#{n + 1}" if n else run.name) not in runs)
        runs[name] = dataclasses.replace(run, name=name)
    bundles = sum(what is None for _run, what in found)
    lines = [f"Read {several(bundles, 'bundle')}."] if bundles else []
    lines += [f"{name} holds {what}." for name, (_run, what) in zip(runs, found) if what]
    lines += [f"Skipped, as neither a bundle nor a known log: {listed(skipped_files)}."] if skipped_files else []
    return assemble(list(runs.values()), started), " ".join(lines)


def _from_given(
    given: str, settings: Mapping[str, Any], cluster: Cluster
) -> tuple[list[tuple[HostRun, str | None]], list[str]]:
    """The bundles and logs under a path, and the names of the files skipped as binary or uninformative."""
    found, refused = [], {}
    for path in _expand(given):
        try:
            found.append(_from_path(path, settings, cluster))
        except WrongKindError as error:
            refused[os.path.basename(path)] = error
    if not found:
        raise next(iter(refused.values()))
    informative = [each for each in found if each[1] != NOTHING_KNOWN]
    return informative or found, [*refused, *(run.name for run, what in found if informative and what == NOTHING_KNOWN)]


def _expand(given: str) -> Iterator[str]:
    given = os.path.expanduser(given.strip())
    paths = [given] if os.path.exists(given) else sorted(glob.glob(given))
    if not paths:
        raise InputError(f"diagnose_paths names {given!r}, and there is no such file in {os.getcwd()}.")
    for path in paths:
        inside = list(itertools.islice(_walk(path), MOST_SOURCES + 1))
        if not 0 < len(inside) <= MOST_SOURCES:
            found = f"over {MOST_SOURCES:,} files" if inside else "no bundle or file"
            raise InputError(f"The folder {path} holds {found}. Name the folder that holds the bundles or logs.")
        yield from inside


def _walk(path: str) -> Iterator[str]:
    if not os.path.isdir(path) or bundle.is_unpacked(path):
        yield path
        return
    for name in sorted(glob.glob(os.path.join(glob.escape(path), "*"))):
        if not (os.path.islink(name) and os.path.isdir(name)):
            yield from _walk(name)


def _from_path(path: str, settings: Mapping[str, Any], cluster: Cluster) -> tuple[HostRun, str | None]:
    """A bundle, or a log, which may be compressed as kern.log.2.gz is."""
    if os.path.isdir(path):
        return _from_bundle(path, settings), None
    if not os.path.isfile(path):
        raise WrongKindError(f"{path} is not a regular file. Save the text to a file first.")
    try:
        with open(path, "rb") as raw:
            head = raw.read(6)
        opener = next((opener for magic, opener in COMPRESSED.items() if head.startswith(magic)), open)
        with opener(path, "rb") as stream:
            if stream.read(512)[257:262] != b"ustar":
                stream.seek(0)
                return _from_text(os.path.basename(path), read_blocks(stream), settings, cluster)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        why = getattr(error, "strerror", None) or f"it is damaged or cut off ({error}). Copy it again"
        raise InputError(f"{path} cannot be read: {why}.") from None
    return _from_bundle(path, settings), None


def _from_bundle(path: str, settings: Mapping[str, Any]) -> HostRun:
    result, expect, host = replay(path, {"expect": settings["rocm_expect"]}, suite.ids)
    name = host or re.sub(r"\.(tar|tgz).*", "", os.path.basename(os.path.abspath(path)))
    return HostRun(str(name), {**settings, "rocm_expect": expect}, cast(Answer, result), offline=True)


def _from_text(name: str, blocks: Iterable[str], settings: Mapping[str, Any], cluster: Cluster) -> tuple[HostRun, str]:
    try:
        result = diagnose_blocks(blocks, settings["rocm_expect"], cluster)
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    models = sorted({gpu["model"] or gpu["gfx"] or "unnamed" for gpu in result["gpus"]})
    gpus = f" that lists {several(len(result['gpus']), 'GPU')} ({listed(models)})" if models else ""
    kinds = listed(kind.removesuffix(" output") for kind in result["kinds"])
    is_log = {"job output", "training log", "kernel log"}.issuperset(result["kinds"])
    quiet = ", with no known error" if is_log and verdict(result["findings"]) == "pass" else ""
    what = f"{kinds} output{gpus}{quiet}" if kinds else NOTHING_KNOWN
    return HostRun(name, settings, {"findings": result["findings"]}, offline=True), what
