"""The Slurm job that we run in, and which of the node's GPUs are its own.

Under ConstrainDevices the kernel hides the other GPUs. Without it only a variable keeps a job off them, and they are
hidden here in the same way, so that every stage sees what a step's programs would see.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._catalog.gpus import VISIBILITY
from ..probe.snapshot import Snapshot
from .kfd import KfdNode, Topology


class Job(NamedTuple):
    id: str
    given: list[str]  # Slurm's numbers for the step's GPUs on this node
    confined: bool  # the node's other GPUs cannot be opened
    variable: str | None  # the environment variable that picks the job's GPUs
    picked: list[str]  # its entries
    honoured: bool  # each entry names a GPU that exists


def narrow(snapshot: Snapshot, topology: Topology) -> tuple[Topology, Job | None]:
    """The topology without other jobs' GPUs and partitions, and the job that we run in."""
    env = snapshot.ask("job")
    if not env:
        return topology, None
    # A step without GPUs still inherits the batch script's list, but not its count.
    numbers = env.get("SLURM_STEP_GPUS") or env.get("SLURM_JOB_GPUS") if env.get("SLURM_GPUS_ON_NODE") else None
    given, nodes = _entries(numbers), in_runtime_order(topology)
    if not given:
        return topology, Job(env["SLURM_JOB_ID"], [], bool(topology.hidden_nodes), None, [], True)
    opened = [node for node in nodes if (snapshot.ask("device", render_node(node)) or {}).get("mine")]
    within = opened if len(opened) == len(given) else nodes  # an old kernel lists what it will not open
    own = snapshot.ask("variables", "") or {}
    variable = next((name for name in VISIBILITY[:3] if name in own), None)
    picked = _entries(own.get(variable))
    found = [_find(entry, within) for entry in picked]
    kept = {node.index for node in (found if variable else within) if node}
    gpus = [gpu._replace(nodes=[node for node in gpu.nodes if node.index in kept]) for gpu in topology.gpus]
    confined = bool(topology.hidden_nodes) or len(within) < len(nodes)
    return (
        Topology([gpu for gpu in gpus if gpu.nodes], topology.hidden_nodes + len(nodes) - len(kept)),
        Job(env["SLURM_JOB_ID"], given, confined, variable, picked, bool(picked) and all(found)),
    )


def in_runtime_order(topology: Topology) -> list[KfdNode]:
    """The KFD nodes in the order of ROCR_VISIBLE_DEVICES, which need not be that of the bus."""
    return sorted((node for gpu in topology.gpus for node in gpu.nodes), key=lambda node: node.index)


def render_node(node: KfdNode) -> str:
    return f"dev/dri/renderD{node.properties.get('drm_render_minor')}"


def _entries(value: str | None) -> list[str]:
    return re.findall(r"[^,\s]+", value or "")


def _find(entry: str, nodes: list[KfdNode]) -> KfdNode | None:
    if entry.isdecimal():
        return nodes[int(entry)] if int(entry) < len(nodes) else None
    uuid = entry.lower().removeprefix("gpu-")
    return next((node for node in nodes if f"{node.properties.get('unique_id', 0):016x}" == uuid), None)
