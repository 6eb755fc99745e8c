"""Whether a job is to be started, and then how."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import several
from ...module_utils._catalog.engines import FILE_FORMATS
from ...module_utils._workloads.primus import upstream
from ...module_utils._workloads.training import attempts, supervisor
from . import batch, commands, kubernetes, placement, project, shared, slurm
from .hosts import Host, JobState, job_state

SHARED = ("train_name", "train_action", "train_launcher", "train_nodes", "train_restarts", "train_stall_seconds")
NO_TOKEN = (
    "Primus needs HF_TOKEN to fetch the model's tokenizer. Export it on the controller, or put it in train_secrets, "
    "from Vault."
)


def decide(hosts: Sequence[Host], check_mode: bool, content: str | None = None) -> dict[str, Any]:
    """``start`` says whether to validate and launch. If not, ``watch`` has the hosts to follow.

    ``content`` is the digest of the files that the controller would send.
    """
    settings, found = _shared_settings(hosts), job_state(hosts)
    name, action = settings["train_name"], settings["train_action"]
    if action == "list":
        return {"start": False}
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
        is_edited, is_live = _is_edited(found, hosts, content), found.state in ("running", "unknown")
        if is_same and action == "start" and (is_live or not is_edited):
            watch = _watched(found.record) * (found.state == "running")
            warnings = [f"{name} is still running the files from before your edit."] * is_edited
            return {"start": False, "watch": watch, "stop": {}, "warnings": warnings}
        where = fold_hosts(found.record["nodes"])
        if found.state == "running":
            raise InputError(
                f"{name} is running on {where}{'' if is_same else ', with other settings'}. Stop it first with "
                "-e train_action=stop, or give the new job another train_name."
            )
        if found.state == "unknown" and not any(map(found.status, found.members)):
            raise InputError(f"{name} may still run on {where}, which did not answer. Reach it, or change train_name.")
    left_out = placement.obstacles(hosts)
    placement.require_enough(len(hosts) - len(left_out), settings["train_nodes"], left_out)
    return {"start": True, "warnings": _warnings(hosts, check_mode), "validate": {h.name: runtime(h) for h in hosts}}


def _is_edited(found: JobState, hosts: Sequence[Host], content: str | None) -> bool:
    """Whether the job's files have changed since it started. False for a record of 0.1.0, which has no digest."""
    on_node = (host.ready.get("content") for host in hosts if host.name == found.record["nodes"][0])
    then, now = found.record.get("content"), content or next(on_node, None)
    return bool(then and now and then != now)


def _shared_settings(hosts: Sequence[Host]) -> Mapping[str, Any]:
    for host in hosts:
        for name in (name for name in SHARED if host.settings[name] != hosts[0].settings[name]):
            raise InputError(f"{name} differs between {hosts[0].name} and {host.name}. Run one job at a time, with -l.")
    return hosts[0].settings


def _watched(record: Mapping[str, Any]) -> list[str]:
    """The nodes to follow: torchtitan prints its steps on the first, and Megatron on the last.

    Any node knows of a batch job.
    """
    names = record["nodes" if record.get("batch") else "supervised"]
    return list(dict.fromkeys([names[0], names[-1]]))


def warnings_of_nodes(hosts: Sequence[Host]) -> list[str]:
    return placement.reasons({host.name: host.ready["warning"] for host in hosts if host.ready.get("warning")})


def _warnings(hosts: Sequence[Host], check_mode: bool) -> list[str]:
    settings, found = hosts[0].settings, warnings_of_nodes(hosts)
    if not settings["train_script"] and settings["__primus_warning"]:
        found.append(settings["__primus_warning"])
    has_token = "HF_TOKEN" in settings["__train_secret_names"] or settings["train_launcher"] == "kubernetes"
    if settings["train_model"] and not has_token:
        if not check_mode:
            raise InputError(NO_TOKEN)
        found.append(NO_TOKEN)
    return found


def runtime(host: Host) -> dict[str, str]:
    """What validation runs its kernels under: the job's own PyTorch, unless the user has chosen."""
    settings, ready = host.settings, host.ready
    python, image = settings["validate_python"], settings["validate_image"]
    has_torch = settings["train_script"] or settings["primus_backend"] != "maxtext"
    if not python and not image and has_torch and ready and not ready["lack"]:
        env_dir = ready["paths"].get("env_dir")
        python, image = f"{env_dir}/{upstream.PYTHON}" if env_dir else ready.get("python"), ready.get("image")
    return {"python": python or "", "image": image or ""}


def _restart_nodes(
    candidates: Sequence[placement.Node], left_out: dict[str, str], earlier: Sequence[attempts.Attempt]
) -> list[placement.Node]:
    """The nodes of a restart, in rank order. A spare takes the bad node's ranks, and the other nodes keep theirs."""
    before, by_name = earlier[-1]["nodes"], {node.name: node for node in candidates}
    usable = attempts.usable(list(by_name), earlier, len(before))
    for each in earlier:
        blamed = {name: why for name, why in each["blamed"].items() if name not in usable}
        left_out.update({name: f"It was blamed for run {each['run']}. {why}" for name, why in blamed.items()})
    placement.require_enough(len(usable), len(before), left_out)
    spares = iter(name for name in usable if name not in before)
    return [by_name[name if name in usable else next(spares)] for name in before]


def launch(
    hosts: Sequence[Host],
    validated: Mapping[str, Mapping[str, Any]],
    sent: project.Sent | None = None,
    earlier: Sequence[attempts.Attempt] = (),
) -> dict[str, Any]:
    """The ``record`` of the new run, the ``launches`` and ``files`` of its nodes, and all that as ``text``.

    With ``earlier`` attempts it is a restart.
    """
    candidates, left_out = placement.choose(hosts, validated)
    settings = hosts[0].settings
    sent = sent or project.gather(settings)
    if not earlier:
        placement.require_enough(len(candidates), settings["train_nodes"], left_out)
    before = earlier[-1]["nodes"] if earlier else ()
    candidates = placement.by_leaf(candidates, validated, settings["train_nodes"], before)
    nodes = _restart_nodes(candidates, left_out, earlier) if earlier else candidates[: settings["train_nodes"]]
    job, is_batch = commands.Job(nodes, os.urandom(8).hex()), batch.is_wanted(settings)
    taken = {*left_out, *(node.name for node in nodes)}
    spares = [node for node in candidates if node.name not in taken]
    spares = batch.spares(job, spares) if is_batch else spares
    names, first, launcher = [node.name for node in job.nodes], job.nodes[0], settings["train_launcher"]
    if job.is_primus:
        commands.check_tokenizer(job)
    size = f"{several(len(names), 'node')} with {several(first.gpus, 'rank')} each"
    lines = [f"{settings['train_name']}: {size}, on {fold_hosts(names)}"]
    lines += [f"Left out: {reason}" for reason in placement.reasons(left_out)]
    if launcher == "kubernetes":
        lines[0] = f"{settings['train_name']}: {size}, among {fold_hosts(node.name for node in candidates)}"
        return {"manifest": kubernetes.manifest(job, candidates), "text": "\n".join(lines)}
    if settings["train_restarts"]:
        lines.append(f"Spares: {fold_hosts(node.name for node in spares) or 'none, so the loss of a node ends it'}")
    launches, files = _launches(job, spares)
    if is_batch:
        lines.append(f"In a batch job: sbatch {shlex.join(launches[first.name]['batch']['options'])}")
    typed = {name: commands.as_typed(each) for name, each in launches.items()}
    lines += [f"\n{name}:\n  {command}" for name, command in typed.items()]
    lines += [f"\n{first.host.answer['work']}/{name}, on each node:\n{text.rstrip()}" for name, text in files.items()]
    if settings["__train_secret_names"]:
        lines.append(f"\nIn the environment too, and not shown: {', '.join(settings['__train_secret_names'])}")
    # The containers of Apptainer and Enroot are the job's own children, and no engine can be asked about them.
    engine = None if first.ready.get("engine_name") in FILE_FORMATS else first.ready.get("engine")
    record = {
        "id": job.id,
        "number": _next_number(hosts),
        "created": time.time(),
        "name": settings["train_name"],
        "unique": job.unique,
        "identity": settings["__train_identity"],
        "launcher": launcher,
        "slurm_engine": engine if launcher == "slurm" else None,
        "nodes": names,
        "supervised": list(launches),
        "gpus": first.gpus * len(names),
        "gpu_model": first.model,
        "labels": sorted({label for name in names for label in validated[name]["labels"]}),
        "command": typed[first.name],
        "left_out": placement.reasons(left_out),
        "price_per_gpu_hour": settings["train_price_per_gpu_hour"],
        "content": sent["content"] or first.ready.get("content"),
        # The variable by which a node finds the job's processes.
        "sign": f"SLURM_JOB_NAME={job.unique}" if launcher == "slurm" else f"{supervisor.MARK}={job.id}",
        "engine": engine,
        "patience": max(node.host.settings["train_patience"] for node in nodes),
        "restarts": settings["train_restarts"],
        "batch": list(launches[first.name]["batch"]["names"]) if is_batch else None,  # the nodes that it may get
        **({"from_login": True} if shared.folder(settings) else {}),
        **({"attempts": list(earlier)} if earlier else {}),
    }
    found: dict[str, Any] = {
        "record": record,
        "launches": launches,
        "files": {**sent["files"], **files},
        "text": "\n".join(lines),
    }
    if is_batch:
        found["files"].update(batch.instructions(record, launches[first.name], [*nodes, *spares]))
        found["keeper"] = batch.keeper()
    return found


def _next_number(hosts: Sequence[Host]) -> int:
    """The next run's number. A shared folder also shows the runs on nodes that -l leaves out."""
    known = [host.answer["record"] for host in hosts if host.answer.get("record")]
    if shared.folder(hosts[0].settings):
        known += shared.records(hosts[0].settings)
    return 1 + max((int(record["number"]) for record in known), default=0)


def _launches(job: commands.Job, spares: Sequence[placement.Node]) -> tuple[dict[str, commands.Launch], dict[str, str]]:
    files: dict[str, str] = {}
    if job.settings["train_launcher"] == "slurm":
        only, files = batch.plan(job, spares) if batch.is_wanted(job.settings) else slurm.plan(job)
        launches = {job.nodes[0].name: only}
    else:
        launches = {node.name: commands.launch(job, rank) for rank, node in enumerate(job.nodes)}
    return {name: {**each, "stall_s": job.settings["train_stall_seconds"]} for name, each in launches.items()}, files


def confirm(record: Mapping[str, Any], starts: Sequence[Host]) -> dict[str, Any]:
    """Which nodes to follow after the start. If one did not start, the others are stopped instead of waiting for it."""
    for host in (host for host in starts if host.name in record["nodes"]):
        if not host.reached or (host.answer["status"] or {}).get("state") == "halted":
            return {"watch": [], "stop": {"id": record["id"], "state": "halted", "why": f"{host.name} failed."}}
    return {"watch": _watched(record), "stop": {}}
