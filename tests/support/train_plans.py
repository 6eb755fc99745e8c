"""Hosts as the train role's controller sees them, without any node."""

from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import plan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training.hosts import Host

from tests.support.primus import upstream

ROLES = ["container_engine", "container_images", "fabric", "validate", "slurm_gpu", "primus", "train"]
GPU_FLAGS = ["--device=/dev/null", "--device=/dev/zero", "--group-add=44", "--group-add=992", "--ipc=host"]


LOST_GPU = {"check": "gpu.count", "status": "fail", "blame": "node", "summary": "A GPU is gone."}


def settings(**variables):
    return load(ROLES, {"train_secrets": {"HF_TOKEN": "", "WANDB_API_KEY": ""}, **variables}, lambda value: value)


def host(name, own, record=None, status=None, **changes):
    """A node that has all that the job needs. ``changes`` replace parts of its survey."""
    needs = own["__train_needs"]
    ready = needs and {
        "lack": None,
        "busy_with": [],
        "hostname": name,
        "interpreter": "/usr/bin/python3",
        "addresses": {"lo": "127.0.0.1", "eth0": f"10.0.0.{name[-1]}", "eth1": f"10.1.0.{name[-1]}"},
        "fabric_env": {"NCCL_SOCKET_IFNAME": "=eth1", "NCCL_IB_HCA": f"=mlx5_{name[-1]}:1"},
        "port": 29500,
        "paths": {key: path.replace("~", "/home/ada") for key, path in needs["paths"].items()},
        "mounts": needs["mounts"],
    }
    if needs and not needs["in_pod"]:
        configs = [gpu for gpu, stems in upstream.CONFIGS.items() if needs["config"] in stems]
        ready.update(configs=configs, data="/shared", data_is_local=False, tokenizers=[], commit="c0ffee")
        ready.update(slurm_name=name, slurm_has_gpus=True, slurm_cpus=192)
        if needs["images"]:
            ready.update(engine="/usr/bin/podman", engine_name="podman")
            ready.update(gpu_flags=GPU_FLAGS, image=needs["images"][0], image_id="1d")
        elif needs["python"]:
            ready.update(python=needs["python"])
    answer = {"record": record, "status": status, "work": "/home/ada/jobs/work", "ready": {**ready, **changes}}
    return Host(name, own, answer)


def validated(model="MI355X", count=8, findings=()):
    gpus = [{"model": model, "device_id": "0x75a3", "partitions": [{}]}] * count
    interfaces = [{"name": name, "up": True, "default_route": name == "eth0"} for name in ("eth0", "eth1")]
    entry = {"level": "quick", "fit": not findings, "findings": list(findings), "measurements": {}, "labels": []}
    return {**entry, "facts": {"gpus": gpus, "interfaces": interfaces, "hidden_kfd_nodes": 0}}


def launch(count=2, model="MI355X", **variables):
    own = settings(**variables)
    hosts = [host(f"node{number}", own) for number in range(1, count + 1)]
    return plan.launch(hosts, {each.name: validated(model) for each in hosts})
