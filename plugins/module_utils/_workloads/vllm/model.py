"""A model's files and shape, from a hub or a folder."""

# To isinstance, JSON's true is an int.
# pylint: disable=unidiomatic-typecheck
from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._system.changes import SetupError, read
from .hub import Hub
from .servers import option

CONFIGS = ("config.json", "params.json")  # the second is Mistral's own format
_WEIGHTS = re.compile(r".*\.(safetensors|bin|pt|pth|ckpt|gguf|h5|msgpack|ot|onnx|onnx_data|tflite|mlmodel|nemo)")
_OTHER_COPIES = ("original/", "metal/", "onnx/", "openvino/", "coreml/", "runs/")
# vLLM loads one kind, and a repository often has several.
_PREFERRED = (r"(?!consolidated)[^/]*\.safetensors", r"[^/]*\.safetensors", r"pytorch_model[^/]*\.bin", r"[^/]*\.pt")
# What these values of --load-format read in their place.
_BY_FORMAT = {"mistral": r"consolidated[^/]*\.safetensors", "pt": r"[^/]*\.pt", "npcache": r"[^/]*\.bin"}

_PLAIN = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe")


class Shape(NamedTuple):
    """None stands for what the config does not say."""

    heads: int | None
    kv_heads: int | None
    context: int | None
    cache_per_head: int  # values that one token adds to the KV cache, for each KV head, over all layers
    float32: bool
    quantized: bool
    plain: bool  # every layer keeps every token, so cache_per_head is exact and no estimate


class Model(NamedTuple):
    name: str
    revision: str
    commit: str | None  # None for a folder
    files: dict[str, int]  # what is needed, with sizes
    weight_bytes: int
    shape: Shape
    load_format: str | None = None  # what the files were chosen for


def load_format(args: Sequence[str]) -> str | None:
    """The kind of weights that a server's own arguments ask for, if not the usual one.

    Mistral's config names the weights as they are in Mistral's own files.
    """
    implied = "mistral" if option(args, "--config-format") == "mistral" else None
    named = option(args, "--load-format")
    return named if named in _BY_FORMAT else implied if named in (None, "auto") else None


def suits(model: Model, kind: str | None) -> bool:
    """Whether its files are the ones for this kind of weights."""
    return kind == model.load_format or bool(kind and _matching(model.files, _BY_FORMAT[kind]))


def _matching(paths: Iterable[str], pattern: str) -> list[str]:
    return [path for path in paths if re.fullmatch(pattern, path)]


def from_hub(hub: Hub, name: str, revision: str, kind: str | None = None) -> Model:
    commit = hub.commit(name, revision)
    files, weight_bytes = needed(hub.files(name, commit), name, kind)
    config = hub.document(name, commit, next(each for each in CONFIGS if each in files))
    return Model(name, revision, commit, files, weight_bytes, shape_of(config, name), kind)


def from_folder(folder: str, kind: str | None = None) -> Model:
    if not os.path.isdir(folder):
        raise SetupError(f"The model {folder} is not a folder on the node. Is its drive mounted?")
    sizes = {path.name: path.stat().st_size for path in Path(folder).iterdir() if path.is_file()}
    files, weight_bytes = needed(sizes, folder, kind)
    path = Path(folder, next(each for each in CONFIGS if each in files))
    try:
        config = json.loads(read(path) or "")
    except ValueError as error:
        raise SetupError(f"{path} is not JSON: {error}. Copy the model again.") from None
    return Model(folder, "", None, files, weight_bytes, shape_of(config, folder), kind)


def needed(sizes: Mapping[str, int], name: str, kind: str | None = None) -> tuple[dict[str, int], int]:
    """The files to have, and the size of the weights among them."""
    kinds = (_matching(sizes, pattern) for pattern in ([_BY_FORMAT[kind]] if kind else _PREFERRED))
    weights = set(next(filter(None, kinds), ()))
    if kind and not weights:
        raise SetupError(f"{name} has no weights in the format {kind}. Remove the flags that ask for it from args.")
    if not weights or not any(config in sizes for config in CONFIGS):
        raise SetupError(
            f"{name} has no {'config.json' if weights else 'safetensors or PyTorch weights'}. Give a whole model in "
            "Hugging Face's format; GGUF files and adapters alone are not served."
        )

    def is_needed(path: str) -> bool:
        if path.startswith(("/", ".", *_OTHER_COPIES)) or ".." in path.split("/"):
            return False
        return path in weights or not _WEIGHTS.fullmatch(path) or ("/" in path and path.endswith(".safetensors"))

    return {path: size for path, size in sizes.items() if is_needed(path)}, sum(sizes[path] for path in weights)


def shape_of(config: Any, name: str) -> Shape:
    if not isinstance(config, dict):
        raise SetupError(f"The config of {name} is not a JSON object. Check the model.")
    inner = (config.get(key) for key in ("text_config", "llm_config", "language_config"))
    text = {**config, **next((each for each in inner if isinstance(each, dict)), {})}

    def number(*keys: str) -> int | None:
        return next((text[key] for key in keys if type(text.get(key)) is int and text[key] > 0), None)

    heads = number("num_attention_heads", "n_head", "n_heads")
    kv_heads = number("n_head_kv", "num_kv_heads", "num_key_value_heads", "multi_query_group_num", "n_kv_heads")
    width = number("head_dim") or (number("hidden_size", "n_embd", "dim") or 0) // (heads or 1)
    layers = number("num_hidden_layers", "n_layer", "n_layers", "num_layers") or 0
    if isinstance(text.get("layer_types"), list):  # the cache of a sliding or linear layer does not grow with the text
        layers = sum(not re.search("sliding|linear|mamba|conv|chunked", str(kind)) for kind in text["layer_types"])
    per_layer = 2 * width
    if latent := number("kv_lora_rank"):  # one compressed head, of which every GPU has a copy
        kv_heads, per_layer = 1, latent + (number("qk_rope_head_dim") or 0)
    windowed = text.get("sliding_window") and text.get("use_sliding_window") is not False
    return Shape(
        heads=heads,
        kv_heads=kv_heads or heads,
        context=number("max_position_embeddings", "n_positions", "seq_length", "max_seq_len"),
        cache_per_head=layers * per_layer,
        float32=(text.get("dtype") or text.get("torch_dtype")) == "float32",
        quantized=bool(text.get("quantization_config")),
        plain=text.get("model_type") in _PLAIN and not windowed and not text.get("quantization_config"),
    )
