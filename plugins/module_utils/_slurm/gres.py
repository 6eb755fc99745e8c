"""This node's line in gres.conf. The file may be shared, so every other line stays as it is."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._base import hostlist
from .._node.facts import gpus, job
from .._node.probe.snapshot import Snapshot
from .._scheduler.scontrol import Node

MARK = "# gpuops.rocm"


class Devices(NamedTuple):
    physical: int
    files: list[str]  # one for each partition, in the runtime's order: Slurm's numbers go into ROCR_VISIBLE_DEVICES
    doubt: str | None  # why the list may be incomplete


def survey(snapshot: Snapshot) -> Devices:
    found = gpus.read(snapshot, virtual_machine=False)
    ours = {f"dev/dri/renderD{part.render_minor}" for gpu in found.counted for part in gpu.partitions}
    files = [f"/{path}" for path in map(job.render_node, job.in_runtime_order(found.topology)) if path in ours]
    lost = [gpu.bdf for gpu in found.counted if not gpu.partitions]
    doubt = f"the compute driver does not offer {', '.join(lost)}" if lost else None
    return Devices(len(found.counted), files, "the driver did not answer in time" if snapshot.stalled() else doubt)


def line(node: Node, files: list[str]) -> str:
    """The node's line. Without the flag, Slurm also sets CUDA_VISIBLE_DEVICES, and HIP would filter the GPUs twice."""
    kind = "".join(f" Type={name}" for name in node.gpus if name)
    return f"NodeName={node.name} Name=gpu{kind} File={','.join(files)} Flags=amd_gpu_env {MARK}"


def _is_for(row: str, name: str) -> bool:
    names = re.search(r"(?i)\bNodeName\s*=\s*(\S+)", row)
    return not names or name in hostlist.expand(names[1].strip('"'), "A NodeName in gres.conf")


def obstacle(text: str, node: Node, devices: Devices) -> str | None:
    """Why the file must be left alone."""
    counted = sum(node.gpus.values())
    if devices.doubt:
        return f"{devices.doubt}."
    if len(node.gpus) > 1:
        return "slurm.conf gives the node several types of GPU."
    if counted and counted != len(devices.files):
        return f"slurm.conf gives the node {counted} GPUs, and it has {len(devices.files)}. Fix the one that is wrong."
    for row in text.splitlines():
        code = row.partition("#")[0]
        about_gpus = re.search(r'(?i)\bName\s*=\s*"?gpu\b|\bAutoDetect\s*=\s*(?!off)\w|^\s*Include\s', code)
        if about_gpus and MARK not in row and _is_for(code, node.name):
            ours = line(node, devices.files)
            return f"it has its own line, `{code.strip()}`. Delete that to get `{ours}`, or set slurm_gpu_gres=false."
    return None


def merge(text: str, node: Node, files: list[str]) -> str:
    rows = text.splitlines()
    own = [number for number, row in enumerate(rows) if MARK in row and row.startswith(f"NodeName={node.name} ")]
    rows = [row for number, row in enumerate(rows) if number not in own]
    rows.insert(own[0] if own else len(rows), line(node, files))
    return "\n".join(rows) + "\n"


def written_for(name: str) -> re.Pattern[bytes]:
    return re.compile(rf"(?m)^NodeName={re.escape(name)} .*{re.escape(MARK)}.*\n?".encode())
