"""The node's GPUs, numbered from 0 in bus order, and the ways to name some of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..._base.errors import InputError
from ..._measure.kernels.request import device_name
from ..._measure.kernels.sensors import users
from ..._node.facts import gpus as gpu_facts
from ..._node.probe.snapshot import Snapshot
from ..._node.probe.take import take
from .entries import as_list

READ_S = 30
_ADVICE = 'Give GPU numbers (0-3, or [0, 1]), bus addresses in quotes ("0000:05:00.0"), or all.'


class Gpu(NamedTuple):
    number: int
    bdf: str
    device_id: str | None
    gfx: str | None
    vram_bytes: int | None
    render_minors: list[int]  # one for each partition; none where the driver does not offer the GPU
    ordinals: list[int]  # HIP's numbers, which follow the KFD topology and count integrated graphics
    used_by: str


class Node(NamedTuple):
    gpus: list[Gpu]
    simulated: bool = False

    @property
    def usable(self) -> list[Gpu]:
        return [gpu for gpu in self.gpus if gpu.render_minors]

    def select(self, names: Sequence[str], owner: str) -> list[Gpu]:
        """The GPUs that ``names``, from ``parse``, stand for."""
        if not self.usable:
            raise InputError(f"{owner} needs a GPU, and the driver offers none. The validate playbook says why.")
        if list(names) == ["all"]:
            return self.usable
        known = {key: gpu for gpu in self.gpus for key in (str(gpu.number), gpu.bdf)}
        for name in names:
            if name not in known:
                raise InputError(
                    f"{owner} asks for GPU {name}, and the node has {name_gpus(self.gpus)}. devices takes GPU numbers, "
                    "not a count: the first two are 0-1."
                )
            if not known[name].render_minors:
                raise InputError(
                    f"{owner} asks for GPU {name}, which the driver does not offer. The validate playbook says why."
                )
        return [gpu for gpu in self.gpus if str(gpu.number) in names or gpu.bdf in names]


def read(root: str = "/") -> Node:
    def ask(snapshot: Snapshot) -> gpu_facts.Gpus:
        return gpu_facts.read(snapshot, virtual_machine=False)

    snapshot = take(root, ask, READ_S)
    found = ask(snapshot)
    nodes = sorted(
        (node.index, node.properties.get("drm_render_minor")) for g in found.topology.gpus for node in g.nodes
    )
    order = [minor for _index, minor in nodes]
    gpus = []
    for number, gpu in enumerate(found.counted):
        minors = [part.render_minor for part in gpu.partitions if part.render_minor]
        used_by = users({"holders": [holder._asdict() for holder in gpu.holders]})
        ordinals = [order.index(minor) for minor in minors]
        gpus.append(Gpu(number, gpu.bdf, gpu.device_id, gpu.gfx, gpu.vram_bytes, minors, ordinals, used_by))
    return Node(gpus, bool(snapshot.meta["simulated"]))


def parse(value: Any) -> list[str]:
    """Numbers and bus addresses; or ``all`` or ``cpu`` alone."""
    words = re.findall(r"[^\s,\[\]]+", re.sub(r"\s*-\s*", "-", ",".join(map(str, as_list(value))).lower()))
    if words in (["all"], ["cpu"]):
        return words
    names: list[str] = []
    for word in words or [""]:
        span = re.fullmatch(r"([0-9]{1,3})-([0-9]{1,3})", word)
        try:
            named = [str(n) for n in range(int(span[1]), int(span[2]) + 1)] if span else [device_name(word)]
        except InputError:
            named = []
        if not named or word.startswith("cpu"):
            raise ValueError(_ADVICE)
        names += named
    return list(dict.fromkeys(names))


def name_gpus(gpus: Iterable[Gpu]) -> str:
    """The GPUs' numbers for a message, such as ``GPUs 0-3,6``."""
    numbers = sorted(gpu.number for gpu in gpus)
    starts, ends = ([n for n in numbers if n + step not in numbers] for step in (-1, 1))
    spans = ",".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends))
    return f"GPU{'s' if len(numbers) > 1 else ''} {spans}" if numbers else "no GPU"
