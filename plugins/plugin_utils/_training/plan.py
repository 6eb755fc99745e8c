"""Whether a job is to be started, and then how."""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import several
from ...module_utils._workloads.primus import upstream
from . import commands, kubernetes, placement, slurm
from .hosts import Host, job_state

SHARED = ("train_name", "train_action", "train_launcher", "train_nodes")
NO_TOKEN = (
    "Primus needs HF_TOKEN to fetch the model's tokenizer. Export it on the controller, or put it in train_secrets, "
    "from Vault."
)


def decide(hosts: Sequence[Host], check_mode: bool) -> dict[str, Any]:
    """``start`` says whether to validate and launch. If not, ``watch`` has the hosts to follow."""
    settings, found = _shared_settings(hosts), job_state(hosts)
    name, action = settings["train_name"], settings["train_action"]
    if not name:
        which = "" if action in ("start", "restart") else ", as when the job was started, or train_name"
        raise InputError(f"Set train_model (such as llama3.1_8B), train_config, train_command or train_script{which}.")
    if action not in ("start", "restart"):
        if not found:
            silent = {host.name: host.trouble for host in hosts if not host.reached}
            first = f"No node knows a job named {name} in {settings['train_dir']}. Check train_name, and the user."
            raise InputError("\n".join([first, *placement.reasons(silent)]))
        request = {"id": None, "state": "stopped", "why": ""} if action == "stop" else {}
        return {"start": False, "watch": [], "stop": request}
    if found and settings["train_launcher"] != "kubernetes":
        is_same = found.record["identity"] == settings["__train_identity"]
        if is_same and action == "start":
            return {"start": False, "watch": _ends(found.record["supervised"]) * (found.state == "running"), "stop": {}}
        where = fold_hosts(found.record["nodes"])
        if found.state == "running":
            raise InputError(
                f"{name} is running on {where}{'' if is_same else ', with other settings'}. Stop it first with "
                "-e train_action=stop, or give the new job another train_name."
            )
        if found.state == "unknown" and not any(map(found.status, found.members)):
            raise InputError(f"{name} may still run on {where}, which did not answer. Reach it, or change train_name.")
    left_out = placement.obstacles(hosts)
    placement.insist(len(hosts) - len(left_out), settings["train_nodes"], left_out)
    return {"start": True, "warnings": _warnings(hosts, check_mode), "validate": {h.name: _runtime(h) for h in hosts}}


def _shared_settings(hosts: Sequence[Host]) -> Mapping[str, Any]:
    for host in hosts:
        for name in (name for name in SHARED if host.settings[name] != hosts[0].settings[name]):
            raise InputError(f"{name} differs between {hosts[0].name} and {host.name}. Run one job at a time, with -l.")
    return hosts[0].settings


def _ends(names: Sequence[str]) -> list[str]:
    """torchtitan prints its steps on the first node, and Megatron on the last."""
    return list(dict.fromkeys([names[0], names[-1]]))


def _warnings(hosts: Sequence[Host], check_mode: bool) -> list[str]:
    settings = hosts[0].settings
    found = placement.reasons({host.name: host.ready["warning"] for host in hosts if host.ready.get("warning")})
    if not settings["train_script"] and settings["__primus_warning"]:
        found.append(settings["__primus_warning"])
    has_token = "HF_TOKEN" in settings["__train_secret_names"] or settings["train_launcher"] == "kubernetes"
    if settings["train_model"] and not has_token:
        if not check_mode:
            raise InputError(NO_TOKEN)
        found.append(NO_TOKEN)
    return found


def _runtime(host: Host) -> dict[str, str]:
    """What validation runs its kernels under: the job's own PyTorch, unless the user has chosen."""
    settings, ready = host.settings, host.ready
    python, image = settings["validate_python"], settings["validate_image"]
    has_torch = settings["train_script"] or settings["primus_backend"] != "maxtext"
    if not python and not image and has_torch and ready and not ready["lack"]:
        env_dir = ready["paths"].get("env_dir")
        python, image = f"{env_dir}/{upstream.PYTHON}" if env_dir else ready.get("python"), ready.get("image")
    return {"python": python or "", "image": image or ""}


def launch(hosts: Sequence[Host], unfit: Collection[str], validated: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The ``record`` of the new run, the ``launches`` and ``files`` of its nodes, and all that as ``text``."""
    candidates, left_out = placement.choose(hosts, unfit, validated)
    settings = hosts[0].settings
    job = commands.Job(candidates[: settings["train_nodes"]], os.urandom(8).hex())
    names, first, launcher = [node.name for node in job.nodes], job.nodes[0], settings["train_launcher"]
    if job.is_primus:
        commands.check_tokenizer(job)
    size = f"{several(len(names), 'node')} with {several(first.gpus, 'rank')} each"
    lines = [f"{settings['train_name']}: {size}, on {fold_hosts(names)}"]
    lines += [f"Left out: {reason}" for reason in placement.reasons(left_out)]
    if launcher == "kubernetes":
        lines[0] = f"{settings['train_name']}: {size}, among {fold_hosts(node.name for node in candidates)}"
        return {"manifest": kubernetes.manifest(job, candidates), "text": "\n".join(lines)}
    files: dict[str, str] = {}
    if launcher == "slurm":
        launches = {}
        launches[first.name], files = slurm.plan(job)
    else:
        launches = {name: commands.launch(job, rank) for rank, name in enumerate(names)}
    typed = {name: commands.as_typed(each) for name, each in launches.items()}
    lines += [f"\n{name}:\n  {command}" for name, command in typed.items()]
    lines += [f"\n{first.host.answer['work']}/{name}, on each node:\n{text.rstrip()}" for name, text in files.items()]
    if settings["__train_secret_names"]:
        lines.append(f"\nIn the environment too, and not shown: {', '.join(settings['__train_secret_names'])}")
    record = {
        "id": job.id,
        "number": 1 + max((host.answer["record"]["number"] for host in hosts if host.answer.get("record")), default=0),
        "created": time.time(),
        "name": settings["train_name"],
        "unique": job.unique,
        "identity": settings["__train_identity"],
        "launcher": launcher,
        "slurm_engine": first.ready.get("engine") if launcher == "slurm" else None,
        "nodes": names,
        "supervised": list(launches),
        "gpus": first.gpus * len(names),
        "gpu_model": first.model,
        "labels": sorted({label for name in names for label in validated[name]["labels"]}),
        "command": typed[first.name],
        "left_out": placement.reasons(left_out),
        "price_per_gpu_hour": settings["train_price_per_gpu_hour"],
    }
    files = {**commands.sent_files(settings), **files}
    return {"record": record, "launches": launches, "files": files, "text": "\n".join(lines)}


def confirm(record: Mapping[str, Any], starts: Sequence[Host]) -> dict[str, Any]:
    """If a node did not start, the others are not to wait for it."""
    for host in (host for host in starts if host.name in record["nodes"]):
        if not host.reached or (host.answer["status"] or {}).get("state") == "halted":
            return {"watch": [], "stop": {"id": record["id"], "state": "halted", "why": f"{host.name} failed."}}
    return {"watch": _ends(record["supervised"]), "stop": {}}
