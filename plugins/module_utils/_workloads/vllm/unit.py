"""A server's command line, and the systemd unit that runs it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..._containers.kinds.oci import OciEngine
from ..._measure.fabric.jobs import fabric_variables
from ..._system.changes import HEADER
from . import cache
from .fit import Layout
from .hub import DEFAULT_URL
from .model import Model
from .servers import Server

UNITS = Path("/etc/systemd/system")
PRIVATE = Path("/etc/gpuops/vllm")  # for root alone
KEY_VARIABLE = "VLLM_API_KEY"
STOP_S = 30
# A server that started before these would hold the GPUs, and keep them out of their partition mode.
GPU_UNITS = "gpuops-amdgpu.service gpuops-gpu-partition.service"


def name_of(server_name: str) -> str:
    return f"vllm-{server_name}.service"


def key_file(server_name: str) -> Path:
    return PRIVATE / f"{server_name}.env"


def command(server: Server, model: Model, size: int, folder: str) -> list[str]:
    """The `vllm serve` command. It names the downloaded folder, so a start needs neither the hub nor its token."""
    length = [f"--max-model-len={server['max_model_len']}"] if server["max_model_len"] else []
    return [
        "vllm", "serve", cache.snapshot(folder, model), f"--served-model-name={server['served_name'] or model.name}",
        f"--host={server['host']}", f"--port={server['port']}", f"--tensor-parallel-size={size}",
        f"--gpu-memory-utilization={server['gpu_memory_utilization']}", *length, *(server["args"] or ()),
    ]  # fmt: skip


def variables(server: Server, folder: str, hub_url: str) -> dict[str, str]:
    return {
        **fabric_variables(),
        "HF_HOME": folder,
        **({} if hub_url == DEFAULT_URL else {"HF_ENDPOINT": hub_url}),
        "VLLM_CACHE_ROOT": f"{folder}/vllm",  # compiled graphs, which take minutes to make again
        "VLLM_NO_USAGE_STATS": "1",
        # The workers talk to each other with no login, and the container is on the host's network.
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        **(server["env"] or {}),
    }


def _volumes(server: Server, model: Model, folder: str) -> list[str]:
    volumes = [f"{folder}:{folder}:rw", *(server["volumes"] or ())]
    if not model.commit:
        # A folder in a Hugging Face cache holds only links, to files further up.
        real = os.path.realpath(model.name)
        top = os.path.commonpath([real, *(os.path.realpath(f"{real}/{name}") for name in model.files)])
        source = top if real == model.name and top != "/" else model.name
        if not any(f"{source}/".startswith(f"{volume.split(':')[1]}/") for volume in volumes):
            volumes.append(f"{source}:{source}:ro")
    return volumes


def text(server: Server, model: Model, layout: Layout, engine: OciEngine, image: str, folder: str, hub_url: str) -> str:
    # The unit removes any container of this name, so the name is one that people are unlikely to use.
    container, volumes = f"gpuops-vllm-{server['name']}", _volumes(server, model, folder)
    flags = ["--rm", f"--env={KEY_VARIABLE}", *(f"--volume={volume}" for volume in volumes)]
    minors = [minor for gpu in layout.gpus for minor in gpu.render_minors]
    run, env = command(server, model, layout.size, folder), variables(server, folder, hub_url)
    argv, values = engine.run_arguments(container, image, run, env, flags, minors)
    needs = " ".join(["network-online.target", *engine.services])
    remove = _line(engine.removal(container))
    lines = [
        "[Unit]",
        f"Description=vLLM server {server['name']}",
        f"Wants={needs}",
        f"After={needs} {GPU_UNITS}",
        f"RequiresMountsFor={' '.join(quote(volume.split(':')[0]) for volume in volumes)}",
        "# At boot the GPUs may come late.",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        *(f"Environment={quote(f'{name}={value}')}" for name, value in values.items()),
        f"EnvironmentFile={key_file(server['name'])}",
        f"ExecStartPre=-{remove}",
        f"ExecStart={_line(argv)}",
        f"ExecStop=-{_line([engine.program, 'stop', '-t', str(STOP_S), container])}",
        f"ExecStopPost=-{remove}",
        f"TimeoutStopSec={STOP_S * 3}",
        "SuccessExitStatus=143",
        "Restart=always",
        "RestartSec=15",
        *(f"Limit{name}={value}" for name, value in _limits(argv).items()),
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return HEADER + "\n".join(lines) + "\n"


def _limits(argv: Sequence[str]) -> dict[str, str]:
    """The service's limits, copied from the container's flags: Podman cannot give a container more than it has."""
    found = (re.fullmatch(r"--ulimit=(\w+)=(-?\d+):-?\d+", word) for word in argv)
    return {each[1].upper(): each[2].replace("-1", "infinity") for each in found if each}


def key_text(api_key: str | None) -> str:
    escaped = re.sub(r'(["\\$`])', r"\\\1", api_key or "")
    return HEADER + (f'{KEY_VARIABLE}="{escaped}"\n' if api_key else "")


def quote(word: str) -> str:
    """One word of a unit file, by systemd.syntax(7)."""
    if re.fullmatch(r"[\w@+=:,./-]+", word, re.ASCII):
        return word
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", escaped) + '"'


def _line(argv: Sequence[str]) -> str:
    return " ".join(quote(word.replace("$", "$$")) for word in argv)
