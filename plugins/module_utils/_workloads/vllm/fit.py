"""Whether a model fits some GPUs, and over how many to spread it. No I/O."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._base.errors import InputError
from ..._containers.images.store import amount
from ..placement.devices import Gpu, name_gpus
from .model import Model
from .servers import Server, option

# Left for activations and graphs when we choose the size. A guess, so it never refuses a model.
RESERVE = 0.05


class Layout(NamedTuple):
    size: int  # tensor-parallel
    gpus: list[Gpu]
    warnings: list[str]


class Need:
    """What one server asks of each of its devices. A partition of a GPU is a device."""

    def __init__(self, server: Server, model: Model) -> None:
        self.server, self.model, self.shape = server, model, model.shape
        self.args = server["args"] or []
        self.stages = self._number("--pipeline-parallel-size", "-pp") or 1
        self.replicas = self._number("--data-parallel-size", "-dp") or 1
        self.context = 0 if server["max_model_len"] == "auto" else server["max_model_len"] or self.shape.context or 0

    def _number(self, *flags: str) -> int:
        found = re.fullmatch(r"([0-9]{1,6})(\.[0-9]*)?", option(self.args, *flags) or "")
        return int(found[1]) if found else 0

    def devices(self, size: int) -> int:
        return size * self.stages * self.replicas

    def divides(self, size: int) -> bool:
        heads, kv_heads = self.shape.heads or size, self.shape.kv_heads or size
        return heads % size == 0 and (kv_heads % size == 0 or size % kv_heads == 0)

    def weights(self, size: int) -> float:
        total: float = self.model.weight_bytes
        if self.shape.float32 and not self.shape.quantized and option(self.args, "--dtype") not in ("float32", "float"):
            total /= 2  # vLLM loads it in 16 bits
        method = option(self.args, "--quantization", "-q")
        if method and not self.shape.quantized:
            total /= 2 if "8" in method else 4
        spread = option(self.args, "--enable-expert-parallel", "-ep") is not None
        total /= self.devices(size) if spread else size * self.stages
        return max(0, total - (self._number("--cpu-offload-gb") << 30))

    def cache(self, size: int) -> float:
        """The KV cache that one request of the full length takes on each device. vLLM does not start with less."""
        value_bytes = 1 if "8" in (option(self.args, "--kv-cache-dtype") or "") else 2
        heads = max(1, (self.shape.kv_heads or 1) // size)
        return self.context * self.shape.cache_per_head * heads * value_bytes / self.stages

    def room(self, gpus: Sequence[Gpu]) -> float | None:
        sizes = [(gpu.vram_bytes or 0) / len(gpu.render_minors) for gpu in gpus]
        return min(sizes) * self.server["gpu_memory_utilization"] or None

    def is_roomy(self, size: int, gpus: Sequence[Gpu]) -> bool:
        room = self.room(gpus)
        return room is None or self.weights(size) + self.cache(size) <= room * (1 - RESERVE)


def _first(pool: Sequence[Gpu], devices: int) -> list[Gpu] | None:
    """The fewest GPUs from the front of the pool that make so many devices."""
    return next((list(pool[:n]) for n in range(1, len(pool) + 1) if _count(pool[:n]) >= devices), None)


def _count(gpus: Sequence[Gpu]) -> int:
    return sum(len(gpu.render_minors) for gpu in gpus)


def lay_out(server: Server, model: Model, pool: Sequence[Gpu], why_few: str = "") -> Layout:
    """Choose the tensor-parallel size and the GPUs.

    Of named devices, as many are used as the attention heads allow. From the free ones, the fewest that have room are
    taken.
    """
    need, who = Need(server, model), f"The server {server['name']}"
    options = _options(need, pool, f"{who} may use {name_gpus(pool)}{why_few}")
    roomy = (each for each in options if need.is_roomy(*each))
    size, gpus = options[-1] if server["devices"] else next(roomy, options[-1])
    room, warnings = need.room(gpus), []
    if room is not None and need.weights(size) >= room:
        raise InputError(
            f"{model.name} does not fit. At the tensor-parallel size {size}, its weights take "
            f"{amount(need.weights(size))} of each GPU, and {amount(room)} is available to vLLM. {who} may use "
            f"{name_gpus(pool)}{why_few}. Spread it over more GPUs, or use a quantized or smaller model."
        )
    # Arguments can shrink the cache in more ways than we know.
    if room and need.shape.plain and not need.args and need.weights(size) + need.cache(size) > room:
        raise InputError(
            f"{model.name} does not fit with requests of {need.context} tokens. On {name_gpus(gpus)}, one takes "
            f"{amount(need.cache(size))} of each GPU, and the weights leave {amount(room - need.weights(size))}. "
            "Lower max_model_len, set it to auto for the most that fits, or use more GPUs."
        )
    if room is None:
        warnings.append(
            f"The driver reports no memory size for {name_gpus(gpus)}: whether {model.name} fits is unknown."
        )
    elif not need.is_roomy(size, gpus):
        warnings.append(
            f"{who} may lack memory for a request of {need.context} tokens: that takes about "
            f"{amount(need.cache(size))} of each GPU, and the weights leave {amount(room - need.weights(size))}. If "
            "it does not start, lower max_model_len."
        )
    if not model.shape.heads and size > 1:
        warnings.append(f"The config of {model.name} names no heads: whether {size} divides them is unknown.")
    if server["devices"] and len(gpus) < len(pool):
        warnings.append(f"{who} uses only {name_gpus(gpus)} of its devices, at the tensor-parallel size {size}.")
    return Layout(size, sorted(gpus), warnings)


def _options(need: Need, pool: Sequence[Gpu], has: str) -> list[tuple[int, list[Gpu]]]:
    """The possible sizes with their GPUs, smallest first."""
    given, most = need.server["tensor_parallel_size"], _count(pool) // need.devices(1)
    if given and not need.divides(given):
        valid = ", ".join(str(size) for size in range(1, max(most, 8) + 1) if need.divides(size))
        raise InputError(
            f"tensor_parallel_size is {given}, which does not divide the {need.shape.heads} attention heads and "
            f"{need.shape.kv_heads} KV heads of {need.model.name}. Use one of {valid}, or leave it out."
        )
    # Other layers are split too, and their widths are powers of two far more often than multiples of three.
    sizes = [given] if given else sorted({*(1 << n for n in range(8)), *([most] if need.server["devices"] else [])})
    found = [(size, _first(pool, need.devices(size))) for size in sizes if 0 < size <= most and need.divides(size)]
    if not found:
        raise InputError(f"{has}, and needs {need.devices(given or 1)}. Free some, or name them in devices.")
    return [(size, gpus) for size, gpus in found if gpus]
