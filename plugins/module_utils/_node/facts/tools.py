"""What programs on a live node say: ROCm's own tools and the container engine."""

from __future__ import annotations

import json
from typing import NamedTuple

from ..._catalog.engines import DEFAULTS, ENGINES, FILE_FORMATS
from ..probe.snapshot import Snapshot

ROCM_TOOLS = {"rocminfo": (), "amd-smi": ("list", "--json")}


class Output(NamedTuple):
    rc: int | None  # None after a time-out
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return lines[-1].strip()[:300] if lines else f"exit status {self.rc}"


class Image(NamedTuple):
    name: str
    pinned: str | None
    present: bool | None  # None where the engine could not say
    id: str | None = None
    held_as: str | None = None  # the reference under which the engine has it
    problem: str | None = None  # of an image file that is there and cannot be used


class Engine(NamedTuple):
    name: str
    installed: bool
    version: str | None = None
    data_root: str | None = None
    error: str | None = None
    images: list[Image] = []  # noqa: RUF012


class WantedImage(NamedTuple):
    name: str
    pinned: str | None
    candidates: list[str]  # the references under which the engine may hold it


def run(snapshot: Snapshot, *argv: str) -> Output:
    return Output(*(snapshot.ask("command", json.dumps(argv)) or (None, "", "")))


def rocm_tools(snapshot: Snapshot, share: bool) -> dict[str, Output]:
    """The output of each tool that is installed, free of the variables that hide GPUs from it.

    If a job has only a ``share`` of the partitions, only rocminfo runs, and it keeps the job's variables.
    """
    if share:
        path = snapshot.ask("program", "rocminfo")
        return {"rocminfo": run(snapshot, path)} if path else {}
    unset = ("env", "-u", "ROCR_VISIBLE_DEVICES", "-u", "HIP_VISIBLE_DEVICES", "-u", "CUDA_VISIBLE_DEVICES")
    programs = {name: snapshot.ask("program", name) for name in ROCM_TOOLS}
    return {name: run(snapshot, *unset, path, *ROCM_TOOLS[name]) for name, path in programs.items() if path}


def engine(snapshot: Snapshot, wanted: str | None, images: tuple[WantedImage, ...]) -> Engine | None:
    """The wanted engine, else the installed one. None where no engine is installed or called for."""
    programs = {name: snapshot.ask("program", name) for name in ([wanted] if wanted else DEFAULTS)}
    if programs.get("docker") and programs.get("podman") and not snapshot.ask("program", "dockerd"):
        del programs["docker"]  # only a client, or podman-docker's wrapper
    name, program = next(((name, path) for name, path in programs.items() if path), (wanted or DEFAULTS[0], None))
    if not program:
        return Engine(name, installed=False) if (wanted or images) and snapshot.meta["root"] == "/" else None
    info = run(snapshot, *ENGINES[name].version_command(program))
    version, _space, data_root = info.stdout.strip().partition(" ")
    if info.rc != 0 or not version[:1].isdigit():
        why = f"no answer in {snapshot.meta['timeout']:g} s" if info.rc is None else info.complaint
        return Engine(name, installed=True, error=why)
    if name in FILE_FORMATS:
        return Engine(name, True, version, images=[_image_file(snapshot, FILE_FORMATS[name], each) for each in images])
    return Engine(name, True, version, data_root or None, None, [_image(snapshot, program, image) for image in images])


def _image_file(snapshot: Snapshot, file_format: str, image: WantedImage) -> Image:
    if not image.candidates:
        return Image(image.name, image.pinned, False)
    answer = snapshot.ask("image_file", f"{file_format} {image.candidates[0]}")
    if answer is None:
        return Image(image.name, image.pinned, None)
    path, image_id, problem = answer
    if image_id and image.pinned and not image.pinned.endswith(image_id):
        image_id, problem = None, "it is not the file that was made from that digest"
    return Image(image.name, image.pinned, bool(image_id), image_id, path if image_id else None, problem)


def _image(snapshot: Snapshot, program: str, image: WantedImage) -> Image:
    for reference in image.candidates:
        found = run(snapshot, program, "image", "inspect", "--format", "{{.Id}}", "--", reference)
        if found.rc is None:
            return Image(image.name, image.pinned, None)
        if found.rc == 0:
            return Image(image.name, image.pinned, True, found.stdout.strip().removeprefix("sha256:"), reference)
    return Image(image.name, image.pinned, False)
