"""The rules of the role train, and what its job needs of a node."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._catalog.engines import FILE_FORMATS
from ...module_utils._measure.rccl.request import variables
from ...module_utils._workloads.primus import upstream
from .._training import batch, secrets
from .images import names_on_node

KINDS = ("train_model", "train_config", "train_command", "train_script")
# The launcher sets these, differently on each node.
OWN_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "NNODES", "NODE_RANK", "GPUS_PER_NODE", "RANK", "WORLD_SIZE")
MAX_SCRIPT_BYTES = 1 << 19
WAIT_S, LONGEST_WAIT_S = 900, 30 * 86400
SHORTEST_STALL_S = 5  # nodes tell each other of their output once a second
# Two jobs are the same job if these variables are equal.
IDENTITY = (
    *KINDS, "train_precision", "train_args", "train_env", "train_launcher", "train_nodes", "train_gpus", "train_python",
    "train_image", "train_mounts", "train_data_dir", "train_slurm_args",
)  # fmt: skip


def check(settings: dict[str, Any]) -> None:
    for name in ("train_args", "train_command", "train_slurm_args"):
        settings[name] = _words(settings[name], name)
    settings["train_env"] = _variables(settings["train_env"])
    given = secrets.gather(settings["train_secrets"])
    secrets.refuse_exposed(given, {name: settings[name] for name in IDENTITY})
    settings["__train_secret_names"] = sorted(given)
    starts = settings["train_action"] in ("start", "restart")
    _check_restarts_and_stalls(settings)
    is_unnamed = not any(settings[name] for name in KINDS) and (starts or not settings["train_name"])
    if is_unnamed or settings["train_action"] == "list":
        settings.update(train_name=None, __train_needs={})  # valid in an inventory; only starting it is refused
        return
    _check_kind(settings)
    _check_launcher(settings, starts)
    settings["train_name"] = _name(settings)
    identity = json.dumps([settings[name] for name in IDENTITY], sort_keys=True)
    if starts and settings["train_project"]:
        _check_project(settings)
    settings["__train_identity"] = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    settings["__train_script_file"] = _script_file(settings) if starts else None
    settings["__train_needs"] = _needs(settings) if starts else {}


def _words(given: Any, name: str) -> list[str]:
    if isinstance(given, str):
        try:
            return shlex.split(given)
        except ValueError as error:
            raise InputError(f"{name} cannot be split into words: {error}. Give it as a list.") from None
    words = given if isinstance(given, list) else [] if given is None else [given]
    if not all(isinstance(word, (str, int, float)) for word in words):
        raise InputError(f"{name} must be a command line, or a list of its words, such as [--training.steps, 100].")
    return [str(word).lower() if isinstance(word, bool) else str(word) for word in words]


def _variables(given: Mapping[str, Any]) -> dict[str, str]:
    found = variables(given, "train_env")
    for name in found:
        if name in OWN_VARIABLES:
            raise InputError(
                f"train_env sets {name}, which the launcher provides. Use train_nodes, train_gpus, fabric_address or "
                "fabric_rendezvous_port."
            )
        if name == "DOCKER_IMAGE":
            raise InputError("train_env cannot set DOCKER_IMAGE, which is read earlier. Set primus_image.")
    return found


def _check_restarts_and_stalls(settings: dict[str, Any]) -> None:
    launcher, restarts, stall = (settings[f"train_{name}"] for name in ("launcher", "restarts", "stall_seconds"))
    if stall and stall < SHORTEST_STALL_S:
        raise InputError(f"train_stall_seconds is {stall}. Give {SHORTEST_STALL_S} or more, or 0 for no limit.")
    if launcher == "kubernetes" and (restarts or stall or settings["train_project"]):
        raise InputError(
            "train_restarts, train_stall_seconds and train_project need our supervisor, which a pod lacks. Unset them."
        )
    if launcher == "kubernetes" and settings["rocm_container_engine"] in FILE_FORMATS:
        raise InputError(
            f"A pod cannot run the image files of {settings['rocm_container_engine']}. Unset rocm_container_engine, or "
            "set train_launcher to slurm or ssh."
        )
    batch.refuse_node_options(settings)
    if settings["train_wait"] is None:
        settings["train_wait"] = LONGEST_WAIT_S if restarts and launcher != "slurm" else WAIT_S


def _check_project(settings: dict[str, Any]) -> None:
    given, script = os.path.expanduser(settings["train_project"]), os.path.normpath(settings["train_script"] or "/")
    if script.startswith(("/", "~", "../")):
        raise InputError("train_project needs a train_script within it, such as train.py or scripts/train.py.")
    places = _places(given, settings)
    root = next((place for place in places if (place / script).is_file()), None)
    if not root:
        raise InputError(f"There is no {script} in {' or '.join(map(str, places))}. Correct train_project.")
    settings.update(train_project=os.path.realpath(root), train_script=script)


def _places(given: str, settings: Mapping[str, Any]) -> list[Path]:
    return list(dict.fromkeys(Path(folder, given) for folder in (settings["__inventory_dir"], os.getcwd())))


def _check_kind(settings: dict[str, Any]) -> None:
    chosen = [name for name in KINDS if settings[name]]
    if len(chosen) > 1:
        raise InputError(f"{' and '.join(chosen)} are set, and each says what to run. Keep one.")
    precision = settings["train_precision"] = settings["train_precision"].strip().upper()
    if precision not in upstream.PRECISIONS:
        raise InputError(f"train_precision is {precision!r}, not one of {', '.join(upstream.PRECISIONS)}.")
    if settings["train_model"]:
        settings["train_model"] = upstream.model(settings["train_model"], "train_model")
        if settings["primus_backend"] == "maxtext":
            raise InputError("train_model picks a config of torchtitan. For maxtext, name one in train_config.")
    if settings["train_python"] and settings["train_image"]:
        raise InputError("train_python and train_image are both set. Keep the one that the script runs under.")
    if chosen and not settings["train_script"] and (settings["train_python"] or settings["train_image"]):
        raise InputError("train_python and train_image are for train_script. For Primus, set primus_image.")


def _check_launcher(settings: dict[str, Any], starts: bool) -> None:
    launcher = settings["train_launcher"]
    if launcher == "single":
        if (settings["train_nodes"] or 1) > 1:
            raise InputError(f"train_nodes is {settings['train_nodes']}, and train_launcher is single. Use ssh.")
        settings["train_nodes"] = 1
    if "--" in settings["train_slurm_args"] or any(word[0:1] != "-" for word in settings["train_slurm_args"][:1]):
        raise InputError("train_slurm_args takes options of srun, such as --partition=gpu --time=8:00:00.")
    if launcher != "kubernetes":
        return
    if settings["train_action"] != "start":
        raise InputError(
            "Kubernetes keeps this job. Use `kubectl get job NAME`, `kubectl logs job/NAME` and `kubectl delete -f "
            "MANIFEST`; NAME is in the manifest."
        )
    if starts and not (settings["train_image"] if settings["train_script"] else settings["__primus_image"]):
        raise InputError("Kubernetes needs an image. Set train_image, or for Primus set primus_install to container.")


def _name(settings: Mapping[str, Any]) -> str:
    if settings["train_name"]:
        return str(settings["train_name"])
    if settings["train_model"]:
        return f"{settings['train_model']}-{settings['train_precision']}"
    words = [word for word in settings["train_command"][:2] if not word.startswith("-")]
    stem = Path(settings["train_script"] or settings["train_config"] or "-".join(words)).stem
    return re.sub(r"[^A-Za-z0-9._-]+", "-", stem).strip("._-")[:63] or "job"


def _script_file(settings: Mapping[str, Any]) -> str | None:
    """A relative path names a file on the controller, which is sent to the nodes."""
    given = settings["train_script"]
    if not given or given.startswith(("/", "~")) or settings["train_project"]:
        return None
    places = _places(given, settings)
    found = next((place for place in places if place.is_file()), None)
    if not found:
        raise InputError(f"There is no {' or '.join(map(str, places))}. For a script on the nodes, give its full path.")
    if found.stat().st_size > MAX_SCRIPT_BYTES:
        raise InputError(f"{found} is over {MAX_SCRIPT_BYTES >> 10} KiB. Put it on the nodes, and give that path.")
    return str(found)


def _needs(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The argument ``needs`` of train_job."""
    python, images = None, settings["__primus_images"]
    if settings["train_script"]:
        is_sent = settings["__train_script_file"] or settings["train_project"]
        paths = {"script": None if is_sent else settings["train_script"]}
        image = settings["train_image"] or (None if settings["train_python"] else settings["__image"])
        images = names_on_node(image, "train_image", settings) if image else []
        python = None if image else settings["train_python"] or settings["validate_python"] or "python3"
    else:
        paths = {
            "checkout": settings["primus_dir"],
            "env_dir": None if images else settings["primus_env_dir"],
            "config": settings["train_config"],
            "data": settings["train_data_dir"],
        }
    return {
        "port": settings["fabric_rendezvous_port"],
        "paths": {name: path for name, path in paths.items() if path},
        "mounts": [*settings["fabric_shared_paths"], *settings["train_mounts"]] if images else [],
        "project_script": settings["train_project"] and settings["train_script"],
        "python": python,
        "images": images,
        "engine": settings["rocm_container_engine"],
        "config": settings["train_model"] and f"{settings['train_model']}-{settings['train_precision']}",
        "slurm": settings["train_launcher"] == "slurm",
        "in_pod": settings["train_launcher"] == "kubernetes",
    }
