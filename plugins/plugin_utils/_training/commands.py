"""What each node runs. Nothing here touches a node, so check mode prints exactly what a real run starts."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._catalog.engines import FILE_FORMATS
from ...module_utils._catalog.gpus import VISIBILITY
from ...module_utils._containers import engines
from ...module_utils._containers.kinds.base import Container, Engine
from ...module_utils._workloads.primus import upstream
from ...module_utils._workloads.training.supervisor import MARK
from .placement import Node

PRIMUS_GRACE_S = 2  # as a container's first process, primus-cli ignores SIGTERM
Launch = dict[str, Any]  # see supervisor.start


class Job(NamedTuple):
    nodes: Sequence[Node]
    id: str

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.nodes[0].host.settings

    @property
    def unique(self) -> str:
        """Its name among containers and in Slurm's queue."""
        return f"{self.settings['train_name']}-{self.id[:8]}"

    @property
    def is_primus(self) -> bool:
        return not self.settings["train_script"]


def script_name(settings: Mapping[str, Any]) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "_", Path(settings["__train_script_file"]).name)


def sent_files(settings: Mapping[str, Any]) -> dict[str, str]:
    path = settings["__train_script_file"]
    if not path:
        return {}
    try:
        return {script_name(settings): Path(path).read_text(encoding="utf-8-sig")}
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}. Save it as that.") from None


def config(node: Node) -> str | None:
    settings = node.host.settings
    if not settings["train_model"]:
        return node.ready["paths"].get("config")
    stem, folders = settings["__train_needs"]["config"], upstream.CONFIG_FOLDERS.get(node.model or "")
    if not folders:
        raise InputError(
            f"Primus has configs for {', '.join(upstream.CONFIG_FOLDERS)}, and {node.name} has "
            f"{node.model or 'no AMD GPU'}. Name a config in train_config."
        )
    there = node.ready.get("configs", [folder for folder in folders if folder != "MI350X"])
    folder = next((folder for folder in folders if folder in there), None)
    if not folder:
        raise InputError(f"This Primus has no {upstream.config_path(folders[0], stem)}. Name another in train_config.")
    return upstream.config_path(folder, stem)


def primus_arguments(node: Node) -> list[str]:
    settings, data = node.host.settings, node.ready["paths"].get("data")
    words = settings["train_command"] or [
        "train",
        "pretrain",
        "--config",
        config(node),
        *(["--data_path", data] if data else []),
    ]
    return upstream.as_text([*words, *settings["train_args"]], settings["primus_release"])


def check_tokenizer(job: Job) -> None:
    """Primus fetches it on the first node, and the others wait without end for the file to appear.

    It goes by the config alone: --model.hf_assets_path among the arguments changes nothing.
    """
    first = job.nodes[0].ready
    if "torchtitan" not in (config(job.nodes[0]) or ""):
        return
    if job.settings["train_launcher"] == "kubernetes":
        if len(job.nodes) > 1 and "data" not in first["paths"]:
            raise InputError(
                "The pods must share the tokenizer that the first fetches. Set train_data_dir to a shared folder."
            )
        return
    waiting = [
        node.name
        for node in job.nodes[1:]
        if node.ready["data_is_local"] and not (first["tokenizers"] and node.ready["tokenizers"] == first["tokenizers"])
    ]
    if waiting:
        raise InputError(
            f"Primus fetches the tokenizer into {first['data']} on the first node, and {fold_hosts(waiting)} would "
            "wait for it for ever, since that folder is not shared. Set train_data_dir to a shared folder, or copy its "
            "torchtitan/ to every node."
        )


def _check_choice_of_gpus(job: Job, node: Node) -> None:
    """Refuse a choice of GPUs that would be overridden.

    The job would land on the first GPUs, which may be another job's.
    """
    stated, launcher = node.host.settings["train_env"], job.settings["train_launcher"]
    for name in (name for name in VISIBILITY if stated.get(name)):
        numbers = stated[name].replace(" ", "").split(",")
        if numbers == [str(number) for number in range(len(numbers))]:
            continue
        if launcher == "kubernetes" or (launcher == "slurm" and node.ready["slurm_has_gpus"]):
            raise InputError(
                f"train_env sets {name}, and {launcher.title()} chooses a job's GPUs itself. Remove it; train_gpus "
                "says how many."
            )
        if job.is_primus and name != VISIBILITY[0]:
            raise InputError(
                f"train_env sets {name}, and Primus would still use the first GPUs. Choose them with "
                f"{VISIBILITY[0]} alone."
            )


def variables(job: Job, node: Node) -> dict[str, str]:
    """The job's variables, apart from the fabric's, the secrets, and the node's rank and rendezvous address."""
    _check_choice_of_gpus(job, node)
    own = {"PYTHONUNBUFFERED": "1"}
    if job.is_primus:
        own.update(upstream.gpu_variables(node.model), GPUS_PER_NODE=str(node.gpus))
        if "data" in node.ready["paths"]:
            own["DATA_PATH"] = node.ready["paths"]["data"]
    return {**own, **node.host.settings["train_env"]}


def torchrun(job: Job, python: str, script: str, *place: str) -> list[str]:
    shape = [f"--nnodes={len(job.nodes)}", f"--nproc_per_node={job.nodes[0].gpus}"]
    return [python, "-m", "torch.distributed.run", *shape, *place, script, *job.settings["train_args"]]


def script_path(node: Node) -> str:
    return node.ready["paths"].get("script") or f"{node.host.answer['work']}/{script_name(node.host.settings)}"


def folder(job: Job, node: Node) -> str:
    paths = node.ready["paths"]
    return str(paths["checkout"] if job.is_primus else paths.get("project") or posixpath.dirname(script_path(node)))


def mounts(node: Node, *folders: str) -> list[str]:
    paths = node.ready["paths"]
    own_config = posixpath.dirname(paths["config"]) if paths.get("config", "").startswith("/") else None
    return engines.full_mounts(filter(None, [*folders, own_config, paths.get("data"), *node.ready["mounts"]]))


def engine(node: Node) -> Engine:
    return engines.KINDS[node.ready["engine_name"]](node.ready["engine"])


def container(job: Job, node: Node, argv: Sequence[str], env: Mapping[str, str]) -> Container:
    place, secrets = folder(job, node), node.host.settings["__train_secret_names"]
    return Container(
        job.unique, node.ready["image"], argv, env, secrets, mounts(node, place), place, node.ready["gpu_flags"], True
    )


def meeting_address(node: Node) -> str:
    if not node.address:
        raise InputError(f"{node.name} has no address that the other nodes could connect to. Set fabric_address.")
    if ":" in node.address and not node.host.settings["train_script"]:
        raise InputError(f"Primus cannot use {node.address}. Set fabric_address of {node.name} to an IPv4 address.")
    return node.address


def launch(job: Job, rank: int) -> Launch:
    """One node's part, with the launchers single and ssh."""
    node, first = job.nodes[rank], job.nodes[0]
    address, port = meeting_address(first) if len(job.nodes) > 1 else "127.0.0.1", first.ready["port"]
    env = {**node.ready["fabric_env"], **variables(job, node)}
    if job.is_primus:
        env.update(NNODES=str(len(job.nodes)), NODE_RANK=str(rank), MASTER_ADDR=address, MASTER_PORT=str(port))
        argv = upstream.direct(primus_arguments(node))
    else:
        place = f"--node_rank={rank}", f"--master_addr={address}", f"--master_port={port}"
        argv = torchrun(job, node.ready.get("python", "python3"), script_path(node), *place)
    found = {**common(job, node), "address": address}
    if "image" in node.ready:
        wanted = container(job, node, argv, env)
        if node.ready["engine_name"] in FILE_FORMATS:  # only the mark finds ranks that have lost their parent
            wanted, found["mark"] = wanted._replace(passed=[*wanted.passed, MARK]), job.id
        argv, env = engine(node).command(wanted)
        found.update(argv=argv, env=env, clean_up=engine(node).removal(job.unique))
        return {**found, "grace_s": PRIMUS_GRACE_S} if job.is_primus else found
    if job.is_primus:
        argv, env = upstream.on_bare_metal(node.ready["paths"]["env_dir"], env, argv), {}
    return {**found, "argv": argv, "env": env, "mark": job.id}


def common(job: Job, node: Node) -> Launch:
    data = node.ready["paths"].get("data")
    return {"cwd": folder(job, node), "patience": job.settings["train_patience"], "folders": [data] if data else []}


def as_typed(launch: Launch) -> str:
    assignments = [f"{name}={shlex.quote(value)}" for name, value in launch["env"].items()]
    return " ".join(["cd", shlex.quote(launch["cwd"]), "&&", *assignments, shlex.join(launch["argv"])])
