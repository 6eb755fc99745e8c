"""Which workspace or server has which GPUs. The node keeps the record, so it holds across roles, runs and users."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..._base import files
from ..._system.changes import Changes, SetupError
from .devices import Node, name_gpus

FOLDER = Path("/var/lib/gpuops/claims")


class Claim(NamedTuple):
    key: str
    owner: str  # as messages name it
    gpus: list[str]  # bus addresses
    share: bool = False
    memory: float = 0  # the fraction of each GPU's memory that it reserves at its start


def read_record(path: Path, keys: Collection[str]) -> dict[str, Any] | None:
    """The given keys of a JSON record that we wrote; None if there is no such file."""
    return files.read_json(path, lambda record: {key: record[key] for key in keys}, "Delete it, and run again.")


def others(keys: Collection[str]) -> list[Claim]:
    records = (read_record(path, Claim._fields) for path in sorted(FOLDER.glob("*.json")) if path.stem not in keys)
    return [Claim(**record) for record in records if record]


def check(claim: Claim, held: Iterable[Claim], node: Node) -> None:
    """Refuse a claim on GPUs that are already claimed, unless one side has ``share`` and both fit in memory."""
    memory, who = dict.fromkeys(claim.gpus, claim.memory), claim.owner[:1].upper() + claim.owner[1:]
    for other in held:
        both = [gpu for gpu in node.gpus if gpu.bdf in claim.gpus and gpu.bdf in other.gpus]
        if both and not (claim.share or other.share):
            raise SetupError(
                f"{who} and {other.owner} would both have {name_gpus(both)}. Give each its own devices, remove one "
                "with `state: absent`, or allow it with `share: true`."
            )
        for gpu in both:
            memory[gpu.bdf] += other.memory
            if claim.memory and memory[gpu.bdf] > 1.0001:
                raise SetupError(
                    f"{who} shares {name_gpus([gpu])} with {other.owner}, and together the servers would take "
                    f"{memory[gpu.bdf]:.0%} of its memory. Lower their gpu_memory_utilization."
                )


def save(changes: Changes, claim: Claim) -> None:
    changes.write(FOLDER / f"{claim.key}.json", files.dump_json(claim._asdict()))


def release(changes: Changes, key: str) -> None:
    remove(changes, FOLDER / f"{key}.json")


def remove(changes: Changes, path: Path) -> None:
    if path.exists() and changes.record(f"remove {path}"):
        path.unlink()
