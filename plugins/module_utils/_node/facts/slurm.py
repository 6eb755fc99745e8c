"""The node's state, jobs and holder in Slurm, as seen from outside a job."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ..probe.snapshot import Snapshot
from .holders import running_job


class Slurm(NamedTuple):
    name: str | None  # None where Slurm did not answer
    states: list[str]
    reason: str | None
    jobs: list[str]
    holder: str | None  # a run of ours that has taken the node


def read(snapshot: Snapshot, own: Collection[str] = ()) -> Slurm | None:
    """For a node that runs slurmd. ``own`` has the job and the holder on whose behalf we look, which are left out."""
    said = snapshot.ask("slurm")
    if said is None:
        return None
    jobs = said["jobs"] if said else list(filter(None, [running_job(snapshot)]))
    holder = None if said.get("holder") in own else said.get("holder")
    theirs = [job for job in jobs if job not in own]
    return Slurm(said.get("name"), said.get("states", []), said.get("reason"), theirs, holder)
