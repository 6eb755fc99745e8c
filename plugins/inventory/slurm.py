# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
from __future__ import annotations

DOCUMENTATION = r"""
name: slurm
short_description: The nodes of a Slurm allocation, partition or host list
version_added: 0.1.0
description:
  - Asks C(scontrol). The file's name must end in C(.yml) or C(.yaml).
  - With none of O(job), O(partition) and O(nodes), it lists the current allocation, and outside one every node. With
    several, it lists the nodes that they have in common.
  - The group C(gpu_nodes) holds those with GPUs, or all if Slurm counts GPUs on none of them.
  - Each state and flag is a group, such as C(slurm_idle), C(slurm_mixed), C(slurm_drain) and C(slurm_down), and so is
    each partition, as C(slurm_partition_NAME).
  - Each host has C(slurm_states), C(slurm_reason), C(slurm_partitions), C(slurm_features) and C(slurm_gpus).
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [gpuops.rocm.slurm]
  job:
    description: The number of a running job.
    type: raw
  partition:
    description: One or more partitions.
    type: raw
  nodes:
    description: Host lists as Slurm writes them, such as V(node[01-04,09]).
    type: raw
  connection:
    description: How to reach the nodes. V(auto) goes through C(srun) for a job's nodes, and over SSH otherwise.
    type: str
    choices: [auto, srun, ssh]
    default: auto
"""

EXAMPLES = r"""
---
# allocation.yml: inside salloc or sbatch, the job's nodes, reached through srun
plugin: gpuops.rocm.slurm

---
# gpu.yml: a partition, over SSH. Choose by state with -l slurm_idle.
plugin: gpuops.rocm.slurm
partition: gpu
keyed_groups:
  - key: slurm_features
    prefix: feature
"""

import os
import re
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable
from ansible.utils.unsafe_proxy import wrap_var

from ..module_utils._base import hostlist
from ..module_utils._base.errors import InputError, suggest
from ..module_utils._scheduler.scontrol import Node, Scontrol

KEYS = ("plugin", "job", "partition", "nodes", "connection")
CONSTRUCTED = ("strict", "compose", "groups", "keyed_groups", "use_extra_vars", "leading_separator")
# These exist even when empty, so that a pattern such as !slurm_down needs no such node.
USUAL_STATES = ("idle", "mixed", "allocated", "drain", "down")


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "gpuops.rocm.slurm"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        given = self._read_config_data(path)
        try:
            for key in given:
                if key not in KEYS + CONSTRUCTED:  # a misspelt filter would list the whole cluster
                    raise InputError(f"{path} has the unknown key {key!r}. {suggest(key, KEYS + CONSTRUCTED)}")
            job, partitions, names = (self._text(option) for option in ("job", "partition", "nodes"))
            job = job or ("" if partitions or names else os.environ.get("SLURM_JOB_ID", ""))
            nodes = _select(job, re.findall(r"[^\s,]+", partitions), hostlist.expand(names, "nodes"))
        except InputError as error:
            raise AnsibleParserError(str(error)) from None
        for group in ("gpu_nodes", *(f"slurm_{state}" for state in USUAL_STATES)):
            inventory.add_group(group)
        counted = any(node.gpus for node in nodes)
        for node in nodes:
            self._add(node, job, bool(node.gpus) or not counted)

    def _text(self, option: str) -> str:
        value = self.get_option(option)
        return ",".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value).strip()

    def _add(self, node: Node, job: str, has_gpus: bool) -> None:
        self.inventory.add_host(node.name)
        groups = [f"slurm_{state}" for state in node.states] + [f"slurm_partition_{name}" for name in node.partitions]
        for group in (["gpu_nodes"] if has_gpus else []) + groups:
            self.inventory.add_child(self.inventory.add_group(re.sub(r"\W", "_", group)), node.name)
        variables: dict[str, Any] = {
            "slurm_states": node.states,
            "slurm_reason": node.reason,
            "slurm_partitions": node.partitions,
            "slurm_features": node.features,
            "slurm_gpus": sum(node.gpus.values()),
        }
        if self.get_option("connection") == "srun" or (job and self.get_option("connection") == "auto"):
            variables.update(ansible_connection="gpuops.rocm.srun", **({"ansible_srun_job": job} if job else {}))
        elif node.address != node.name:
            variables["ansible_host"] = node.address
        for name, value in variables.items():
            self.inventory.set_variable(node.name, name, wrap_var(value))  # a reason is text, never a template
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, node.name, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), {}, node.name, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), {}, node.name, strict)


def _select(job: str, partitions: list[str], names: list[str]) -> list[Node]:
    slurm = Scontrol()
    in_job = slurm.job(job) if job else None
    try:
        known = slurm.nodes()
    except InputError:
        if not in_job or partitions:
            raise
        # Under PrivateData=nodes a user sees only the job.
        known = {name: Node(name, name, name, [], None, [], [], {"": n} if n else {}) for name, n in in_job.items()}
    in_use = {partition for node in known.values() for partition in node.partitions}
    for partition in partitions:
        if partition not in in_use:
            raise InputError(f"Slurm has no partition {partition!r} with nodes. {suggest(partition, in_use)}")
    for name in names:
        if name not in known:
            raise InputError(f"Slurm has no node {name!r}. `sinfo -N` lists those that it has.")
    chosen = set(names or known) & set(known if in_job is None else in_job)
    nodes = [node for node in known.values() if node.name in chosen]
    nodes = [node for node in nodes if not partitions or set(partitions) & set(node.partitions)]
    if not nodes:
        raise InputError("No node is in all of job, partition and nodes. Give only one of them.")
    return nodes
