"""The arguments of ``collective_bench``, checked before anything starts."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any

from ..._base.errors import InputError
from ..._base.findings import matches
from ..._catalog.engines import ENGINE_OPTION
from ..kernels import request as kernels
from ..rccl import request as rccl
from ..rccl.locate import PREFIX

STAGES = {
    "collective": ("fabric.node", "fabric.link", "fabric.switch", "collective.correct", "collective.bandwidth"),
    "rendezvous": ("cluster.rendezvous",),
    "shared": ("cluster.shared_fs",),
    "rails": ("rdma.bandwidth",),
    "rccl": ("rccl.correct", "rccl.bandwidth"),
}
MOST_LOAD_S = 300
LIMITS = {
    "timeout": (1, kernels.MAX_SECONDS),
    "trial_timeout": (1, 3600),
    "patience": (10, 3600),
    "rendezvous_port": (1024, 65535),
    "min_gb_s": (0, 100000),
    "slow_share": (0, 0.99),
}
RCCL_OPTIONS: dict[str, dict[str, Any]] = {
    "run": {"type": "str", "choices": ["auto", "always", "never"], "default": "auto"},
    "mpirun": {"type": "str"},
    "binary": {"type": "str"},
    "prefix": {"type": "str", "default": PREFIX},
    "image": {"type": "list", "elements": "str", "default": []},
    "min_bytes": {"type": "str", "default": "8"},
    "max_bytes": {"type": "str", "default": "8G"},
    "factor": {"type": "int", "default": 2},
    "timeout": {"type": "int", "default": 300},
    "env": {"type": "dict", "default": {}},
}
ARGUMENTS: dict[str, dict[str, Any]] = {
    "step": {"type": "str", "choices": ["join", "start", "run", "report"], "required": True},
    "backend": {"type": "str", "choices": list(kernels.BACKENDS), "default": "auto"},
    "python": {"type": "str"},
    "image": {"type": "str"},
    "engine": ENGINE_OPTION,
    "devices": {"type": "list", "elements": "str", "default": []},
    "level": {"type": "str", "choices": ["quick", "standard", "burn_in"], "default": "standard"},
    "timeout": {"type": "float", "default": 1800},
    "load_seconds": {"type": "float", "default": 0},
    "trial_timeout": {"type": "float", "default": 120},
    "patience": {"type": "float", "default": 60},
    "address": {"type": "str"},
    "rendezvous_port": {"type": "int", "default": 29500},
    "all_pairs": {"type": "bool", "default": False},
    "min_gb_s": {"type": "float", "default": 0},
    "slow_share": {"type": "float"},
    "shared_paths": {"type": "list", "elements": "str", "default": []},
    "rccl_tests": {"type": "dict", "options": RCCL_OPTIONS, "apply_defaults": True},
    "facts": {"type": "dict"},
    "skip": {"type": "list", "elements": "str", "default": []},
    "session": {"type": "dict"},
    "token": {"type": "str", "no_log": True},
}


def check(arguments: Mapping[str, Any], prefix: str = "") -> None:
    """Check the options that the role's variables and the module's arguments share."""
    for name, (low, high) in LIMITS.items():
        value = arguments[prefix + name]
        if value is not None and not low <= value <= high:
            raise InputError(f"{prefix}{name} is {value:g}. Give a number from {low} to {high}.")
    if address := arguments[f"{prefix}address"]:
        try:
            usable = not ipaddress.ip_address(address).is_unspecified
        except ValueError:
            usable = False
        if not usable:
            raise InputError(
                f"{prefix}address is {address!r}. Give the IP address at which other nodes reach this one."
            )
    check_paths(arguments[f"{prefix}shared_paths"], f"{prefix}shared_paths")


def check_paths(paths: list[str], name: str) -> None:
    for path in paths:
        if not re.fullmatch(r"/+[^/\0\n][^\0\n]*", path):
            raise InputError(f"{name} has {path!r}. Give a folder's absolute path, such as /shared/checkpoints.")


def parse(arguments: Mapping[str, Any]) -> tuple[kernels.Request, rccl.Request]:
    check(arguments)
    if not 0 <= arguments["load_seconds"] <= MOST_LOAD_S:
        raise InputError(f"load_seconds is {arguments['load_seconds']:g}. Give a number from 0 to {MOST_LOAD_S}.")
    rccl.images(arguments["rccl_tests"]["image"])
    own = {name: arguments[name] for name in ("backend", "python", "image", "engine", "devices")}
    return kernels.parse(own, ()), rccl.Request.of({**arguments["rccl_tests"], "gpus": 1}, "")


def stages(arguments: Mapping[str, Any]) -> list[str]:
    """The stages to run: each has at least one check that is not skipped."""
    wanted = [name for name, ids in STAGES.items() if not all(matches(each, arguments["skip"]) for each in ids)]
    run, on_cpu = arguments["rccl_tests"]["run"], parse(arguments)[0].on_cpu
    if "rccl" in wanted and (run == "never" or "collective" not in wanted or (run == "auto" and on_cpu)):
        wanted.remove("rccl")
    return [] if arguments["level"] == "quick" else wanted
