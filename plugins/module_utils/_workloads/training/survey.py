"""Whether a node has what a job needs, and all that the controller must know to write the node's command."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base import process
from ..._base.errors import InputError
from ..._base.findings import by_hand, failure
from ..._containers import engines
from ..._measure.fabric import address
from ..._measure.fabric.jobs import fabric_variables
from ..._system import logind
from ..._system.changes import complaint
from ..primus import checkout, images, upstream

LOCAL_FILE_SYSTEMS = ("ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay")
OUT_OF_SERVICE = ("drain", "down", "fail", "inval", "maint")  # how such states of a Slurm node begin
SET_UP = "Run the primus playbook."


def survey(needs: Mapping[str, Any], host: str) -> dict[str, Any]:
    """``lack`` says what is missing, or is None."""
    found: dict[str, Any] = {
        "lack": None,
        "hostname": socket.gethostname(),
        "addresses": addresses(),
        "interpreter": sys.executable,
        "fabric_env": fabric_variables(),
        "port": free_port(needs["port"]),
        "paths": {name: os.path.expanduser(path) for name, path in needs["paths"].items()},
        "mounts": [os.path.expanduser(mount) for mount in needs["mounts"]],
    }
    try:
        _files(found["paths"], found["mounts"])
        if needs["in_pod"]:
            return found
        if "checkout" in found["paths"]:
            found.update(_primus(found["paths"], needs["config"]))
        found["content"] = content(found["paths"])
        if needs["python"]:
            found["python"] = _python(needs["python"])
        if needs["images"]:
            found.update(_image(needs, found))
        if needs["slurm"]:
            found.update(_slurm([host, found["hostname"], found["hostname"].split(".")[0]]))
        else:
            logind.require_survival()
    except engines.UnavailableError as error:
        found.update(lack=str(error), problem=failure(error)["problem"])
    except InputError as error:
        found["lack"] = str(error)
    return found


def addresses() -> dict[str, str]:
    try:
        return address.live()
    except OSError:  # a sandbox may not list its interfaces, and one node needs none
        return {}


def free_port(wanted: int) -> int:
    try:
        handle = socket.create_server(("", wanted))
    except OSError:
        handle = socket.create_server(("", 0))
    with handle:
        return int(handle.getsockname()[1])


def _files(paths: Mapping[str, str], mounts: list[str]) -> None:
    if "script" in paths and not os.path.isfile(paths["script"]):
        raise InputError(f"There is no {paths['script']}. Put it there, or give train_script a relative path.")
    for source in (mount.split(":")[0] for mount in mounts):
        if not os.path.exists(source):
            raise InputError(f"There is no {source} to mount. Create it, or correct train_mounts.")


def content(paths: Mapping[str, str]) -> str | None:
    """A digest of the script or config on this node, to detect edits."""
    name = paths.get("script") or paths.get("config")
    try:
        return hashlib.sha256(Path(paths.get("checkout", ""), name).read_bytes()).hexdigest() if name else None
    except OSError:  # a container may be able to read it
        return None


def _python(name: str) -> str:
    program = shutil.which(os.path.expanduser(name))
    if not program:
        raise InputError(f"There is no program {name}. Set train_python or train_image to one that has PyTorch.")
    return program


def _primus(paths: Mapping[str, str], config: str | None) -> dict[str, Any]:
    root = Path(paths["checkout"])
    if not (root / upstream.CLI).is_file():
        raise InputError(f"There is no Primus in {root}. {SET_UP}")
    if "env_dir" in paths and not Path(paths["env_dir"], upstream.PYTHON).exists():
        raise InputError(f"There is no bare-metal install in {paths['env_dir']}. {SET_UP}")
    if "config" in paths and not (root / paths["config"]).is_file():
        raise InputError(f"There is no {root / paths['config']}. Correct train_config.")
    data = Path(paths.get("data") or root / "data")
    return {
        "commit": checkout.head(root),
        "configs": sorted(path.parent.name for path in root.glob(upstream.config_path("*", config))) if config else [],
        "data": str(data),
        "data_is_local": _file_system(data) in LOCAL_FILE_SYSTEMS,
        "tokenizers": sorted(path.parent.name for path in data.glob(upstream.TOKENIZERS)),
    }


def _file_system(path: Path) -> str | None:
    real = Path(os.path.realpath(path))
    mounts = (line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines())
    kinds = {Path(fields[1]): fields[2] for fields in mounts}
    return next((kinds[each] for each in (real, *real.parents) if each in kinds), None)


def _image(needs: Mapping[str, Any], found: Mapping[str, Any]) -> dict[str, Any]:
    is_primus = "checkout" in needs["paths"]
    names, warning = images.on_node(needs["images"]) if is_primus else (needs["images"], None)
    fix = by_hand("setup", SET_UP) if is_primus else engines.PULL_IT
    engine, stored = images.find(needs["engine"], names, fix)
    hardware = engine.hardware()
    return {
        "engine": engine.program,
        "engine_name": engine.name,
        "in_srun": bool(needs["slurm"] and engine.is_in_srun()),
        "gpu_flags": list(hardware.flags),
        "mounts": [*hardware.mounts, *found["mounts"]],
        "fabric_env": {**hardware.env, **found["fabric_env"]},
        "image": stored.reference,
        "image_id": (stored.reference.partition("@")[2] or stored.id).removeprefix("sha256:"),
        "warning": warning,
    }


def _slurm(names: list[str]) -> dict[str, Any]:
    result = process.run(["sinfo", "--noheader", "--Node", "--format=%N %T %G"], 60)
    if result.rc != 0:
        raise InputError(f"Slurm does not answer: {complaint(result)}")
    nodes = {fields[0]: fields[1:3] for fields in map(str.split, result.stdout.splitlines()) if len(fields) > 2}
    name = next((name for name in names if name in nodes), None)
    if name is None:
        raise InputError(f"Slurm has no node named {names[0]}. Give the host its NodeName in the inventory.")
    state, resources = nodes[name]
    if state.startswith(OUT_OF_SERVICE):
        raise InputError(f"Slurm has it as {state}. See `sinfo -R`.")
    return {"slurm_name": name, "slurm_has_gpus": "gpu" in resources, "slurm_cpus": _slurm_cpus(name)}


def _slurm_cpus(name: str) -> int:
    """The CPUs that a job can have. CPUEfctv, since Slurm 22.05, leaves out the cores reserved for the system."""
    result = process.run(["scontrol", "show", "node", name], 60)
    counts = re.findall(r"\bCPU(?:Efctv|Tot)=(\d+)", result.stdout)
    if not counts:
        raise InputError(f"Slurm does not say how many CPUs it has: {complaint(result)}")
    return min(map(int, counts))
