"""The launcher kubernetes: a manifest with an indexed Job, one pod on each of some fit nodes."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from ...module_utils._base.errors import InputError
from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._node.facts.software import FABRIC_ENV
from ...module_utils._workloads.primus import upstream
from . import commands
from .commands import Job
from .placement import Node
from .secrets import FROM_ENVIRONMENT

SCRIPTS = "/gpuops"
LABEL_VALUE = r"[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?"
# Each node has its own fabric file. What the manifest sets itself comes after, and wins.
ENTRY = f'set -a; [ ! -f /{FABRIC_ENV} ] || . /{FABRIC_ENV}; set +a; exec env "$@"'


def name_of(settings: Mapping[str, Any]) -> str:
    """A Service's name starts with a letter, and a pod's host name adds its index within 63 characters."""
    name = re.sub(r"[^a-z0-9]+", "-", settings["train_name"].lower())
    return (name if name[0].isalpha() else f"job-{name}")[:52].rstrip("-")


def manifest(job: Job, candidates: Sequence[Node]) -> str:
    name, files = name_of(job.settings), commands.sent_files(job.settings)
    labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/managed-by": "gpuops.rocm"}
    service = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels}
    spec = {
        "completionMode": "Indexed",
        "completions": len(job.nodes),
        "parallelism": len(job.nodes),
        "backoffLimit": 0,  # one pod's failure ends the others
        "template": {"metadata": {"labels": labels}, "spec": _pod(job, name, labels, candidates)},
    }
    objects: list[tuple[str, str, dict[str, Any]]] = [("v1", "Service", {"spec": service})]
    objects += [("v1", "ConfigMap", {"data": files})] if files else []
    documents = [
        {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}, **body}
        for version, kind, body in (*objects, ("batch/v1", "Job", {"spec": spec}))
    ]
    return str(yaml.safe_dump_all(json.loads(json.dumps(documents)), sort_keys=False, explicit_start=True))


def _pod(job: Job, name: str, labels: Mapping[str, str], candidates: Sequence[Node]) -> dict[str, Any]:
    settings, host_key = job.settings, "kubernetes.io/hostname"
    hosts = sorted({label for node in candidates for label in _host_labels(node)})
    on_fit_nodes = {"nodeSelectorTerms": [{"matchExpressions": [{"key": host_key, "operator": "In", "values": hosts}]}]}
    one_a_node = [{"labelSelector": {"matchLabels": labels}, "topologyKey": host_key}]
    volumes = _volumes(job, name, _has_fabric(candidates))
    secrets = dict.fromkeys([*FROM_ENVIRONMENT, *settings["__train_secret_names"]])
    container = {
        "name": "train",
        "image": settings["__train_needs"]["images"][0],
        "workingDir": upstream.IN_IMAGE if job.is_primus else posixpath.dirname(_script(job)),
        "command": ["sh", "-c", _literal(ENTRY), "sh", *_command(job, name)],
        "env": [
            _from(
                "NODE_RANK", fieldRef={"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            ),
            *(_from(key, secretKeyRef={"name": name, "key": key, "optional": True}) for key in secrets),
        ],
        "resources": {"limits": {"amd.com/gpu": job.nodes[0].gpus, **settings["train_kubernetes_resources"]}},
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}, "seccompProfile": {"type": "Unconfined"}},
        "volumeMounts": [{"name": f"v{number}", **place} for number, (_source, place) in enumerate(volumes)],
    }
    return {
        "restartPolicy": "Never",
        "subdomain": name,
        "hostNetwork": True,
        "hostIPC": True,
        "dnsPolicy": "ClusterFirstWithHostNet",
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": on_fit_nodes},
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": one_a_node},
        },
        "tolerations": [{"key": "amd.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "containers": [container],
        "volumes": [{"name": f"v{number}", **source} for number, (source, _place) in enumerate(volumes)],
    }


def _has_fabric(candidates: Sequence[Node]) -> bool:
    """Whether to mount the fabric's file.

    All pods have the same volumes, and a pod whose file is missing never starts.
    """
    lacking = [node.name for node in candidates if not node.ready["fabric_env"]]
    if 0 < len(lacking) < len(candidates):
        raise InputError(
            f"/{FABRIC_ENV} is missing or empty on {fold_hosts(lacking)}, so no pod could read it. Run the playbook "
            "cluster there, or choose other nodes with -l."
        )
    return not lacking


def _host_labels(node: Node) -> list[str]:
    """The hostname labels that the node may have.

    An invalid value, such as an IPv6 address, would get the Job rejected.
    """
    names = (node.name.lower(), node.ready["hostname"].lower())
    labels = [name for name in names if name != "localhost" and re.fullmatch(LABEL_VALUE, name)]
    if not labels:
        raise InputError(f"{node.name} has no name that Kubernetes could know. List it as `kubectl get nodes` does.")
    return labels


def _from(name: str, **source: Any) -> dict[str, Any]:
    return {"name": name, "valueFrom": source}


def _literal(word: str) -> str:
    """Escape a word, in which Kubernetes would otherwise expand $(NAME)."""
    return word.replace("$", "$$")


def _script(job: Job) -> str:
    return job.nodes[0].ready["paths"].get("script") or f"{SCRIPTS}/{commands.script_name(job.settings)}"


def _command(job: Job, name: str) -> list[str]:
    first, port = job.nodes[0], job.settings["fabric_rendezvous_port"]
    env, address = commands.variables(job, first), f"{name}-0.{name}" if len(job.nodes) > 1 else "127.0.0.1"
    if job.is_primus:
        env.update(NNODES=str(len(job.nodes)), MASTER_ADDR=address, MASTER_PORT=str(port))
        rank, argv = [], upstream.direct(commands.primus_arguments(first))
    else:
        rank = ["PET_NODE_RANK=$(NODE_RANK)"]
        argv = commands.torchrun(job, "python3", _script(job), f"--master_addr={address}", f"--master_port={port}")
    return [*rank, *map(_literal, [*(f"{key}={value}" for key, value in env.items()), *argv])]


def _volumes(job: Job, name: str, has_fabric: bool) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each volume's source, and its mount in the container."""
    first, found = job.nodes[0], []
    kinds = {f"/{FABRIC_ENV}": "File", first.ready["paths"].get("data"): "DirectoryOrCreate"}
    on_nodes = posixpath.dirname(first.ready["paths"].get("script", ""))
    for mount in commands.mounts(first, *([f"/{FABRIC_ENV}:ro"] if has_fabric else []), on_nodes):
        source, target, *mode = mount.split(":")
        kind = kinds.get(source, "Directory")
        found.append(({"hostPath": {"path": source, "type": kind}}, {"mountPath": target, "readOnly": mode == ["ro"]}))
    if job.settings["__train_script_file"]:
        found.append(({"configMap": {"name": name}}, {"mountPath": SCRIPTS}))
    return found
