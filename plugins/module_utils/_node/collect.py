"""Write a node's support bundle."""

from __future__ import annotations

import io
import json
import os
import re
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base import process
from .._base.errors import InputError
from .._base.files import write_new
from . import expectations
from .checks.quick import suite
from .facts import host, tools
from .facts.node import Wanted, describe
from .inspect import SETTINGS, judge, wanted_by
from .probe import bundle, redact
from .probe.snapshot import Snapshot
from .probe.take import take

CPER = ("amd-smi", "ras", "--cper", "--severity", "all")  # the GPUs' error records, which AMD asks for in a return
MOST_RECORDS = 200
# For the people who read a bundle. No check depends on them.
COMMANDS = (
    ("amd-smi", "version"),
    ("amd-smi", "static"),
    ("amd-smi", "metric"),
    ("amd-smi", "static", "--json"),
    ("amd-smi", "metric", "--json"),
    ("amd-smi", "bad-pages", "--json"),
    ("amd-smi", "xgmi", "--json"),
    CPER,
    ("ipmitool", "sel", "list", "last", "500"),  # the BMC's event log; elist can take minutes
    ("rocm-smi", "-a"),
    ("dkms", "status"),
    ("lspci", "-d", "1002:", "-vvnn"),
)
HOST_NAME_FILES = ("proc/sys/kernel/hostname", "etc/hostname")


def destination(dest: str | None, name: str | None) -> str:
    """The archive's path. It may replace an earlier bundle, and nothing else."""
    path = dest or ""
    if not dest or os.path.isdir(dest) or dest.endswith("/"):
        path = os.path.join(path, re.sub(r"[^\w.-]", "_", name or "node") + ".tar.gz")
    if dest and not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK):
        raise InputError(f"dest is {dest!r}, whose folder is missing or not writable. Create it, or leave dest out.")
    if dest and os.path.lexists(path):
        try:
            bundle.load(path)
        except InputError:
            raise InputError(f"{path} exists, and is not a support bundle. Give another dest.") from None
    return path


def collect(arguments: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    settings = {name: arguments[name] for name in SETTINGS if arguments.get(name)}
    settings["expect"] = expectations.parse(settings.get("expect"))
    name = arguments.get("name") or (None if arguments["mask"] else os.uname().nodename)
    path = destination(arguments.get("dest"), name)
    wanted = wanted_by(settings, suite.ids)
    if bundle.is_unpacked(arguments["root"]):
        snapshot, stored = bundle.load(arguments["root"])
        settings = {**settings, **stored}
    else:
        snapshot = take(arguments["root"], lambda asked: _ask_all(asked, wanted), arguments["timeout"])
    snapshot.meta["host"] = name
    snapshot.answers = redact.everywhere(snapshot.answers, redact.without_secrets)
    if arguments["mask"]:
        _mask(snapshot, arguments.get("host_names") or [])
    result = judge(snapshot, settings, suite.ids)
    if not check_mode:
        path = path if arguments.get("dest") else os.path.join(tempfile.mkdtemp(prefix="gpuops-bundle-"), path)
        records = {} if arguments["mask"] else _cper_records(snapshot, arguments["timeout"])  # they hold serial numbers
        _write(path, {**bundle.contents(snapshot, settings), **_for_people(snapshot, result), **records})
    return {"path": path, "verdict": result["verdict"], "findings": result["findings"]}


def _ask_all(snapshot: Snapshot, wanted: Wanted) -> None:
    describe(snapshot, wanted)
    for path in HOST_NAME_FILES:
        snapshot.text(path)
    for program, *options in COMMANDS:
        found = snapshot.ask("program", program)
        if found:
            tools.run(snapshot, found, *options)


def _cper_records(snapshot: Snapshot, timeout: float) -> dict[str, bytes]:
    """The GPUs' CPER error records by file name, if amd-smi can list them."""
    program = snapshot.ask("program", CPER[0]) if snapshot.meta["source"] == "live" else None
    if not program or tools.run(snapshot, program, *CPER[1:]).rc != 0:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        process.run([program, *CPER[1:], "--folder", folder, "--file-limit", str(MOST_RECORDS)], timeout)
        return {f"cper/{path.name}": path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def _mask(snapshot: Snapshot, more_names: list[str]) -> None:
    names = [*more_names, os.uname().nodename, *filter(None, map(snapshot.text, HOST_NAME_FILES))]
    serials = [text.strip() for question, text in snapshot.answers.items() if question.endswith("/serial_number")]
    serials += host.serials(snapshot)
    mask = redact.Mask([*names, *(name.partition(".")[0] for name in names if name[:1].isalpha())], serials)
    for question, answer in snapshot.answers.items():
        kind, _space, argument = question.partition(" ")
        if kind == "text":
            snapshot.answers[question] = mask.file(argument, answer)
        elif kind in ("kernel_log", "command", "variables"):
            snapshot.answers[question] = redact.everywhere(answer, mask.text)
        elif kind == "lldp":
            snapshot.answers[question] = [mask.neighbour(each) for each in answer]
        elif kind == "fingerprint":
            snapshot.answers[question] = None
        elif kind == "binary" and argument.endswith("/config"):
            snapshot.answers[question] = _without_serial(bytearray.fromhex(answer)).hex()


def _without_serial(config: bytearray) -> bytearray:
    """PCI registers with the Device Serial Number capability blanked."""
    for offset in range(0x100, len(config) - 11, 4):
        if config[offset : offset + 2] == b"\x03\x00" and config[offset + 2] & 0xF == 1:
            config[offset + 4 : offset + 12] = bytes(8)
    return config


def _for_people(snapshot: Snapshot, result: Mapping[str, Any]) -> dict[str, str]:
    facts = result["facts"]
    versions = {
        "system": [facts["host"]["os_id"], facts["host"]["os_version"]],
        "kernel": facts["host"]["kernel"],
        "driver": facts["driver"]["version"],
        "rocm": facts["rocm"]["installed"],
        "engine": facts["engine"] and [facts["engine"]["name"], facts["engine"]["version"]],
        "gpus": {
            gpu["bdf"]: {"model": gpu["model"], "vbios": gpu["vbios"], **gpu["firmware"]} for gpu in facts["gpus"]
        },
    }
    files = {"findings.json": json.dumps(result["findings"], indent=1), "versions.json": json.dumps(versions, indent=1)}
    files["kernel.log"] = describe(snapshot, wanted_by({}, ["kernel.log"])).kernel_log or "It could not be read.\n"
    for question, answer in snapshot.answers.items():
        if question.startswith("command ") and "journalctl" not in question:
            argv = json.loads(question.partition(" ")[2])
            program = next(index for index, word in enumerate(argv) if word.startswith("/"))
            words = " ".join([os.path.basename(argv[program]), *argv[program + 1 :]])
            status = "timed out" if answer[0] is None else f"exit status {answer[0]}"
            files[f"commands/{re.sub(r'[^A-Za-z0-9]+', '-', words)[:90].strip('-')}.txt"] = (
                f"{answer[1]}{answer[2]}\n# {words}: {status}\n"
            )
    return files


def _write(path: str, texts: Mapping[str, str | bytes]) -> None:
    packed, now = io.BytesIO(), int(time.time())
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for name, text in texts.items():
            data, member = text.encode("utf-8", "replace") if isinstance(text, str) else text, tarfile.TarInfo(name)
            member.size, member.mtime = len(data), now
            archive.addfile(member, io.BytesIO(data))
    try:
        write_new(path, packed.getvalue(), 0o600)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}. Make room, or give another dest.") from None
