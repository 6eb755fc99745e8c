"""The file in which the role slurm_gpu leaves the gate's settings for the check that runs with no controller."""

from __future__ import annotations

import os
from typing import Any

from ..._base import files
from ..._base.errors import InputError

PATH = "/etc/gpuops/node-check.json"
DEFAULTS: dict[str, Any] = {
    "host": None,  # its name in the inventory, which waivers go by
    "inventory": "",  # the ledger knows a node by its name and its inventory
    "gpus": None,  # the most that the role has seen on the node
    "rocm_root": "/",
    "rocm_expect": {},
    "rocm_users": [],
    "rocm_container_engine": None,
    "validate_skip": [],
    "validate_severity": {},
    "validate_waivers": [],
    "validate_commands": [],
    "validate_strict": False,
    "validate_read_timeout": 20,
    "validate_kernel_timeout": 300,
    "validate_history_dir": None,  # only where the node shares it
    "validate_history_days": 7,
    "validate_history_boots": 2,
    "slurm_gpu_interval": 300,
    "slurm_gpu_prove_hours": None,
    "slurm_gpu_prolog_level": "quick",
    "slurm_gpu_drain": False,
    "slurm_gpu_drain_share": 0.25,
    "slurm_gpu_scontrol": None,
    "slurm_conf": None,
}


def load(path: str | None, root: str | None) -> dict[str, Any]:
    """The settings from the named file, or else from the usual one, here or under the root, or else the defaults."""
    places = [path] if path else [PATH, f"{root or ''}{PATH}"]
    path = next(filter(os.path.exists, places), path)
    if not path:
        return dict(DEFAULTS)
    again = "Run the playbook slurm again."
    stored = files.read_json(path, dict, again)
    if stored is None:
        raise InputError(f"{path} is missing. {again}")
    return {**DEFAULTS, **stored}


def dump(settings: dict[str, Any]) -> str:
    return files.dump_json({name: settings.get(name, DEFAULTS[name]) for name in DEFAULTS}, sort_keys=False)
