"""What the user asks of each server, checked before anything changes."""

from __future__ import annotations

import ipaddress
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ..._base.errors import InputError
from ..._node import expectations
from ..placement import devices, entries

Server = dict[str, Any]

DEFAULTS = {"host": "127.0.0.1", "port": 8000, "revision": "main", "gpu_memory_utilization": 0.9, "state": "present"}
_PROXY = "Put a reverse proxy in front of the server instead."
# Flags that would hide a setting from our checks, or put a secret on a command line.
RESERVED = {
    "--api-key": "Use vllm_api_key.",
    "--hf-token": "Use vllm_hf_token.",
    "--host": "Use host.",
    "--port": "Use port.",
    "--model": "Use model.",
    "--revision": "Use revision.",
    "--served-model-name": "Use served_name.",
    "--tensor-parallel-size": "Use tensor_parallel_size.",
    "-tp": "Use tensor_parallel_size.",
    "--max-model-len": "Use max_model_len.",
    "--gpu-memory-utilization": "Use gpu_memory_utilization.",
    "--device-memory-utilization": "Use gpu_memory_utilization.",
    "--config": "Give its settings as args.",
    "--uds": _PROXY,
    "--ssl-keyfile": _PROXY,
    "--ssl-certfile": _PROXY,
}


def _model(value: Any) -> str:
    text = re.sub(r"^https://(huggingface\.co|hf\.co)/", "", entries.text(value))
    if text.startswith("/"):
        return entries.folder(text)
    if not re.fullmatch(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}/?", text, re.ASCII) or ".." in text or "--" in text:
        raise ValueError("Give a name on the hub, such as Qwen/Qwen2.5-72B-Instruct, or a folder's absolute path.")
    return text.rstrip("/")


def _host(value: Any) -> str:
    text = entries.text(value).strip("[]").lower()
    try:
        return str(ipaddress.ip_address("127.0.0.1" if text == "localhost" else text))
    except ValueError:
        raise ValueError("Give an IP address of the node, or 0.0.0.0 for all of them.") from None


def _port(value: Any) -> int:
    if not 1 <= expectations.count(value) <= 65535:
        raise ValueError("Give a port from 1 to 65535.")
    return expectations.count(value)


def _fraction(value: Any) -> float:
    if not 0 < expectations.number(value) <= 1:
        raise ValueError("Give a fraction above 0 and up to 1, such as 0.9.")
    return expectations.number(value)


def _length(value: Any) -> int | str:
    """A context length, as vLLM reads it: 32k is 32,000 and 32K is 32,768."""
    if str(value).strip().lower() in ("auto", "-1"):
        return "auto"
    found = re.fullmatch(r"([0-9]+)([kKmM])", str(value).strip())
    scale = {"k": 1000, "K": 1 << 10, "m": 10**6, "M": 1 << 20}
    return entries.positive(int(found[1]) * scale[found[2]] if found else value)


def _gpus(value: Any) -> list[str]:
    names = devices.parse(value)
    if names == ["cpu"]:
        raise ValueError("A server needs GPUs.")
    return names


def _arguments(value: Any) -> list[str]:
    words: list[str] = []
    for item in entries.as_list(value):
        if isinstance(item, Mapping):
            words.append(json.dumps(item))
        elif isinstance(value, str) or re.match(r"--?[\w.-]+\s", str(item)):
            words += shlex.split(str(item))
        else:
            words.append(str(item))
    if any("\0" in word for word in words) or (words and not words[0].startswith("-")):
        raise ValueError("Give flags of `vllm serve`, such as [--enable-prefix-caching].")
    for flag in map(_flag, words):
        # vLLM also accepts an abbreviated flag.
        for reserved in (name for name in RESERVED if name == flag or (len(flag) > 4 and name.startswith(flag))):
            raise ValueError(f"{reserved} cannot be among them. {RESERVED[reserved]}")
    return words


def _flag(word: str) -> str:
    return word.partition("=")[0].replace("_", "-")


def option(words: Sequence[str], *flags: str) -> str | None:
    """The value that the user's own arguments give to one of these flags."""
    found = None
    for word, following in zip(words, [*words[1:], ""]):
        if _flag(word) in flags:
            found = word.partition("=")[2] or following
    return found


READERS: dict[str, entries.Reader] = {
    "name": entries.name,
    "model": _model,
    "revision": entries.matching(r"\w[\w./-]{0,199}", "Give a branch, a tag or a commit."),
    "served_name": entries.matching(r"[^-].{0,199}", "Give a name that does not start with a dash."),
    "image": entries.image,
    "host": _host,
    "port": _port,
    "devices": _gpus,
    "share": expectations.flag,
    "tensor_parallel_size": entries.positive,
    "max_model_len": _length,
    "gpu_memory_utilization": _fraction,
    "args": _arguments,
    "env": entries.variables,
    "volumes": entries.volumes,
    "state": entries.state,
}


def parse(raw: Any, variable: str, api_key: str | None, defaults: Mapping[str, Any] | None = None) -> list[Server]:
    if any(isinstance(item, Mapping) and {"api_key", "hf_token"} & set(item) for item in entries.as_list(raw)):
        raise InputError(f"{variable} has a secret, and logs show this list. Use vllm_api_key and vllm_hf_token.")
    servers = entries.read(raw, variable, READERS, {**DEFAULTS, **(defaults or {})})
    ports: dict[int, str] = {}
    for server in present(servers):
        name, port = server["name"], server["port"]
        for key in ("model", "image"):
            if not server[key]:
                raise InputError(f"The server {name} has no {key}. Give it one.")
        if is_public(server) and not api_key:
            raise InputError(
                f"The server {name} would listen on {server['host']}, where other machines can reach it, with no API "
                "key. Set vllm_api_key from Vault, or VLLM_API_KEY on the controller; or leave it on 127.0.0.1."
            )
        if ports.setdefault(port, name) != name:
            raise InputError(f"The servers {ports[port]} and {name} both have the port {port}. Give each its own.")
    return servers


def present(servers: Sequence[Server]) -> list[Server]:
    return [server for server in servers if server["state"] == "present"]


def is_public(server: Server) -> bool:
    return not ipaddress.ip_address(server["host"]).is_loopback


def secret(value: Any, variable: str) -> str | None:
    """A checked secret, without the line end that a file or a vault leaves on it."""
    text = str(value or "").strip("\ufeff \t\r\n")
    if isinstance(value, (list, dict, float)) or (text and not re.fullmatch(r"[!-~]{8,1024}", text)):
        raise InputError(
            f"{variable} must be text of 8 to 1024 ASCII characters and no space (it is secret, so not shown)."
        )
    return text or None
