"""The arguments of ``gpu_verify``, checked before anything starts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ..._base.errors import InputError, suggest
from ..._base.findings import matches
from ..._containers import engines
from ..._node import expectations
from .program.device import SEEDS

MAX_CPUS = 16
MAX_SECONDS = 7 * 24 * 3600
BACKENDS = ("auto", "native", "torch")
TORCH_IMAGES = r"torch|primus|vllm|sglang|megatron"  # in the name of an image that should hold PyTorch
OWN_PYTHONS = ("~/pytorch/*/venv/bin/python", "~/primus-env/venv/bin/python")  # the defaults of our roles
KERNEL_STAGES = ("torch", "compute", "memory", "link", "collective")


class Request(NamedTuple):
    python: str | None = None
    image: str | None = None
    engine: str | None = None
    devices: tuple[str, ...] = ()  # bus addresses, the runtime's numbers, or cpu and cpu:N
    level: str = "standard"
    timeout: float = 300
    duration: float = 600
    expect: Mapping[str, Any] = {}
    skip: tuple[str, ...] = ()
    backend: str = "auto"
    try_images: tuple[str, ...] = ()
    try_pythons: tuple[str, ...] = OWN_PYTHONS
    seed: int | None = None
    sweep_seconds: float = 0

    @property
    def on_cpu(self) -> bool:
        return any(name.startswith("cpu") for name in self.devices)

    def wants(self, check_id: str) -> bool:
        return (self.level != "quick" or check_id == "torch.build") and not matches(check_id, self.skip)


def parse(arguments: Mapping[str, Any], check_ids: Collection[str]) -> Request:
    given = {name: arguments[name] for name in Request._fields if arguments.get(name) not in (None, "")}
    given.update(
        devices=_devices(given.get("devices", ())),
        expect=expectations.parse(given.get("expect")),
        skip=tuple(_words(given.get("skip", ()))),
    )
    request = Request(**given)
    if request.python and request.image:
        raise InputError("Both python and image are set. Give only the one that your job will use.")
    for image in filter(None, (request.image, *request.try_images)):
        engines.check_image_name(image)
    if request.backend == "native" and request.on_cpu:
        raise InputError(
            "The native back end runs only on GPUs. Take cpu out of the devices, or use the back end torch."
        )
    for name, seconds in (("timeout", request.timeout), ("duration", request.duration)):
        if not 1 <= seconds <= MAX_SECONDS:
            raise InputError(f"{name} is {seconds:g}. Give a number of seconds from 1 to {MAX_SECONDS} (a week).")
    if not 0 <= (request.seed or 0) < SEEDS:
        raise InputError(f"seed is {request.seed}. Give one from 0 to {SEEDS - 1}, as in measurements.seed.")
    if not 0 <= request.sweep_seconds <= MAX_SECONDS:
        raise InputError(f"sweep_seconds is {request.sweep_seconds:g}. Give a number from 0 to {MAX_SECONDS} (a week).")
    for pattern in request.skip:
        # A play hands one list to every module, so the ids of other stages pass.
        if pattern.partition(".")[0] in KERNEL_STAGES and not any(matches(each, [pattern]) for each in check_ids):
            raise InputError(f"skip has {pattern!r}, which names no check. {suggest(pattern, check_ids)}")
    return request


def _words(items: Iterable[Any]) -> list[str]:
    return [word for item in items for word in re.findall(r"[^\s,]+", str(item))]


def _devices(items: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(map(device_name, _words(items))))
    cpus = sum(name.startswith("cpu") for name in names)
    if cpus and cpus < len(names):
        raise InputError("devices names both the CPU and GPUs. Give one kind, or leave it out to test every GPU.")
    if cpus > MAX_CPUS:
        raise InputError(f"devices names {cpus} CPU devices. Give at most {MAX_CPUS}.")
    return names


def device_name(text: str) -> str:
    name = text.lower()
    address = re.fullmatch(r"([0-9a-f]{4,8}:)?([0-9a-f]{2}:[0-9a-f]{2})\.[0-7]", name)
    number = re.fullmatch(r"(?:cuda:)?([0-9]{1,4})", name)
    if address:
        return f"{int((address[1] or '0:')[:-1], 16):04x}:{address[2]}.0"
    if number:
        return str(int(number[1]))
    if re.fullmatch(r"cpu(:[0-9]{1,4})?", name):
        return name
    raise InputError(
        f'devices has {text!r}. Give a bus address in quotes ("0000:05:00.0"; without them YAML may read a number), '
        "the runtime's number for a GPU, or cpu."
    )
