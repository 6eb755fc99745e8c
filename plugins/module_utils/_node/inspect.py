"""Check one node, or its bundle: snapshot, facts, findings."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.errors import InputError, suggest
from .._base.findings import Finding, matches, verdict
from .._catalog.engines import ENGINE_OPTION
from .._parse.kernel_log import scan
from . import expectations, site_checks
from .checks.quick import Node, for_the_job, suite
from .facts import counters
from .facts.node import Wanted, describe, plain
from .facts.tools import WantedImage
from .probe import bundle
from .probe.snapshot import Snapshot
from .probe.take import DEFAULT_TIMEOUT, take

# The arguments that node_check and support_bundle share. A bundle stores their values.
SETTINGS: dict[str, dict[str, Any]] = {
    "expect": {"type": "dict", "default": {}},
    "users": {"type": "list", "elements": "str", "default": []},
    "engine": ENGINE_OPTION,
    "images": {"type": "list", "elements": "raw", "default": []},
    "history": {"type": "dict", "default": {}},
    "history_dir": {"type": "str"},  # the action plugin turns it into history
}


def check_patterns(patterns: Iterable[str], known: list[str], name: str) -> None:
    for pattern in patterns:
        if not any(matches(check_id, [pattern]) for check_id in known):
            raise InputError(f"{name} names {pattern!r}, and there is no such check. {suggest(pattern, known)}")


def wanted_by(settings: Mapping[str, Any], ids: Iterable[str]) -> Wanted:
    ids = set(ids)
    return Wanted(
        users=tuple(settings.get("users") or ()),
        engine=settings.get("engine"),
        images=tuple(map(_image, settings.get("images") or ())),
        ask_engine=bool(ids & {"container.engine", "container.image", "host.disk"}),
        ask_rocm="rocm.runtime" in ids,
        ask_qos="rdma.qos" in ids,
        read_log=bool(ids & {"kernel.log", "gpu.count", "pcie.atomics", "driver.loaded"}),
        watch_memory="gpu.idle" in ids,
        from_login=not settings.get("daemon"),
        ask_slurm=not settings.get("daemon"),
        ask_switches=not settings.get("daemon"),
        own=tuple(settings.get("own") or ()),
    )


def _image(entry: Any) -> WantedImage:
    if isinstance(entry, str):
        return WantedImage(entry, entry if "@" in entry else None, [entry])
    if not isinstance(entry, Mapping) or "name" not in entry:
        raise InputError(f"images has {entry!r}. Give an image's name, best as NAME@sha256:DIGEST.")
    pinned = entry.get("pinned")
    return WantedImage(entry["name"], pinned, entry.get("candidates") or [pinned or entry["name"]])


def inspect(arguments: Mapping[str, Any], daemon: bool = False) -> dict[str, Any]:
    """The result of node_check. A bundle is judged by its stored settings, unless the arguments override them.

    ``daemon`` says that no login started this process, so its own limits say nothing about a job's.
    """
    only, skip = arguments.get("checks") or [], arguments.get("skip") or []
    check_patterns(only, suite.ids, "checks")
    check_patterns(skip, suite.ids, "skip")
    ids = [check_id for check_id in suite.ids if (not only or matches(check_id, only)) and not matches(check_id, skip)]
    if not ids:
        raise InputError("checks and skip leave no check to run. Skip fewer.")
    settings = {name: arguments[name] for name in SETTINGS if arguments.get(name)}
    expect = expectations.parse(settings.get("expect"))
    root = arguments.get("root") or "/"
    path = arguments.get("bundle") or (root if bundle.is_unpacked(root) else None)
    commands = site_checks.parse(arguments.get("commands") or [], "commands")
    if path:
        return _with(replay(path, {**settings, "expect": expect}, ids)[0], site_checks.run(commands, live=False))
    settings.update(daemon=daemon, own=arguments.get("own"))
    wanted = wanted_by(settings, ids)
    moment = time.monotonic()  # since the boot, so it tells the order of two results whatever the clocks say
    snapshot = take(root, lambda asked: describe(asked, wanted), arguments.get("timeout", DEFAULT_TIMEOUT))
    most_s = arguments.get("most_command_s", site_checks.MOST_TIMEOUT_S)
    return {**_with(judge(snapshot, settings, ids), site_checks.run(commands, root == "/", most_s)), "moment": moment}


def _with(result: dict[str, Any], more: list[Finding]) -> dict[str, Any]:
    findings = result["findings"] + more
    return {**result, "findings": findings, "verdict": verdict(findings)}


def replay(path: str, given: Mapping[str, Any], ids: list[str]) -> tuple[dict[str, Any], dict[str, Any], str | None]:
    """A bundle's result, the expectations that it was judged by, and the name of its host."""
    snapshot, stored = bundle.load(path)
    with bundle.replaying(path):
        expect = {**expectations.parse(stored.get("expect")), **given["expect"]}
        return judge(snapshot, {**stored, **given, "expect": expect}, ids), expect, snapshot.meta["host"]


def judge(snapshot: Snapshot, settings: Mapping[str, Any], ids: list[str]) -> dict[str, Any]:
    wanted, meta = wanted_by(settings, ids), snapshot.meta
    evidence = describe(snapshot, wanted)
    log = evidence.kernel_log
    events = None if log is None else scan(log, meta["taken_at"], meta["utc_offset_s"])
    expect = expectations.parse(settings.get("expect"))
    node = Node(evidence, wanted, expect, settings.get("history") or {}, events, snapshot.blank())
    findings = plain(for_the_job(node, suite.run(node, only=ids)))
    return {
        "verdict": verdict(findings),
        "findings": findings,
        "facts": plain(evidence.facts),
        "history": counters.remember(node.counters, node.host.boot_id, node.booted_at),
    }
