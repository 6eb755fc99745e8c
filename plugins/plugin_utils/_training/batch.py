"""The launcher slurm as a batch job: its keeper runs the usual srun in the allocation, and needs no controller."""

import base64
import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._base import pack
from ...module_utils._base.errors import InputError
from ...module_utils._slurm import keeper as keeper_program
from ...module_utils._workloads.training import queue
from . import shared, slurm
from .commands import Job, Launch
from .placement import Node


def is_wanted(settings: Mapping[str, Any]) -> bool:
    needs_keeper = settings["train_restarts"] or settings["train_stall_seconds"] or shared.folder(settings)
    return settings["train_launcher"] == "slurm" and bool(needs_keeper)


def refuse_node_options(settings: Mapping[str, Any]) -> None:
    placing = [word for word in settings["train_slurm_args"] if re.match(r"-[wxF]|--(nodelist|nodefile|exclude)", word)]
    if placing and is_wanted(settings):
        raise InputError(f"train_slurm_args has {placing[0]}, and the job chooses its own spares. Limit them with -l.")


def spares(job: Job, others: Sequence[Node]) -> list[Node]:
    """The other nodes on which the job's command would also work unchanged."""

    def needs(node: Node) -> set[object]:
        ready = node.ready
        return {ready["interpreter"], ready["slurm_cpus"], *ready["fabric_env"], *ready.get("gpu_flags", ())}

    covered = set().union(*map(needs, job.nodes))
    return [node for node in others if needs(node) <= covered]


def plan(job: Job, spare: Sequence[Node]) -> tuple[Launch, dict[str, str]]:
    """Like ``slurm.plan``. Slurm chooses the nodes among the job's own and the spares."""
    first, pool = job.nodes[0], [*job.nodes, *spare]
    work, launch = first.host.answer["work"], slurm.plan(job)[0]
    argv = list(launch["argv"])
    argv.remove(next(word for word in argv if word.startswith("--nodelist=")))
    argv.remove("--exclusive")  # the allocation is exclusive already; in a step, this would take cores away
    gres = [f"--gres=gpu:{first.gpus}"] if first.ready["slurm_has_gpus"] else []
    options = [
        f"--nodes={len(job.nodes)}", "--ntasks-per-node=1", *gres, "--exclusive", "--mem=0",
        *job.settings["train_slurm_args"],
        f"--job-name={job.unique}", "--export=ALL", "--requeue", f"--chdir={work}", "--open-mode=append",
    ]  # fmt: skip
    batch = {
        "options": options,
        "names": {node.name: node.ready["slurm_name"] for node in pool},
        "program": [first.ready["interpreter"], "-I", posixpath.join(work, queue.PROGRAM)],
    }
    # The keeper is the Slurm job, so it must not cancel that to clean up.
    return {**launch, "argv": argv, "clean_up": None, "batch": batch}, slurm.plan(job._replace(nodes=pool))[1]


def instructions(record: Mapping[str, Any], launch: Launch, pool: Sequence[Node]) -> dict[str, str]:
    """The keeper's plan, as a file's name and content."""
    settings = pool[0].host.settings
    content = {
        "record": record,
        "launch": launch,
        "directory": posixpath.dirname(posixpath.dirname(pool[0].host.answer["work"])),
        "secrets": settings["__train_secret_names"],
        "checks": {node.name: node.host.settings["__node_check"] for node in pool},
    }
    return {queue.PLAN: json.dumps(content)}


def keeper() -> str:
    """The keeper as an archive that Python runs, in base64."""
    return base64.b64encode(pack.archive(pack.sources(keeper_program))).decode()
