"""The rules of the roles pytorch and vllm."""

import os
from typing import Any

from ...module_utils._base.errors import InputError
from ...module_utils._containers.engines import check_keeps_containers
from ...module_utils._workloads.placement import entries
from ...module_utils._workloads.pytorch import workspaces
from ...module_utils._workloads.vllm import servers
from .images import for_pull

# Keys whose default, for every workspace or server, comes from a variable of the role.
FOR_ALL_WORKSPACES = ("method", "devices", "image", "python", "index_url", "version")
FOR_ALL_SERVERS = ("image", "host", "port", "devices", "tensor_parallel_size", "max_model_len", "args", "env")


def _pytorch(settings: dict[str, Any]) -> None:
    defaults = {
        key: entries.value_of(workspaces.READERS[key], settings[f"pytorch_{key}"], f"pytorch_{key}")
        for key in FOR_ALL_WORKSPACES
    }
    # The default workspace shares its GPUs, since the user has not asked to reserve any.
    listed = settings["pytorch_workspaces"] or [{"name": "default", "share": True}]
    settings["pytorch_workspaces"] = found = workspaces.parse(listed, "pytorch_workspaces", defaults)
    images = [each["image"] for each in workspaces.present(found) if each["method"] == "container"]
    if images:
        alternative = "Set pytorch_method to venv, or run the image as a job with the playbook train"
        check_keeps_containers(settings["rocm_container_engine"], "A workspace with the method container", alternative)
    settings["__pytorch_pull"] = for_pull(settings, images, "pytorch_image")


def _vllm(settings: dict[str, Any]) -> None:
    def read(key: str) -> Any:
        return entries.value_of(servers.READERS[key], settings[f"vllm_{key}"], f"vllm_{key}")

    api_key = servers.secret(settings["vllm_api_key"] or os.environ.get("VLLM_API_KEY"), "vllm_api_key")
    servers.secret(settings["vllm_hf_token"] or os.environ.get("HF_TOKEN"), "vllm_hf_token")
    for name, reader in (("hub_url", entries.url), ("cache_dir", entries.folder), ("start_timeout", entries.positive)):
        settings[f"vllm_{name}"] = entries.value_of(reader, settings[f"vllm_{name}"], f"vllm_{name}")
    defaults, listed, model = {key: read(key) for key in FOR_ALL_SERVERS}, settings["vllm_servers"], read("model")
    if model and listed:
        raise InputError("vllm_model and vllm_servers are both set. Put the model in the list, with a name.")
    found = servers.parse([{"name": "default", "model": model}] if model else listed, "vllm_servers", api_key, defaults)
    settings["vllm_servers"] = found
    if servers.present(found):
        alternative = "Run `vllm serve` from the image in a Slurm job"
        check_keeps_containers(settings["rocm_container_engine"], "A vLLM server", alternative)
    settings["__vllm_pull"] = for_pull(settings, [server["image"] for server in servers.present(found)], "vllm_image")


RULES = {"pytorch": _pytorch, "vllm": _vllm}
