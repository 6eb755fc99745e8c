"""``rocm_expect``: what a node should have, read as people write it."""

import math
import re
from collections.abc import Mapping
from typing import Any, Callable, TypeVar

from .._base.errors import InputError, suggest
from .._catalog import gpus

UNLIMITED = -1
T = TypeVar("T")


def number(value: Any) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        result = math.nan
    if not 0 <= result < math.inf:
        raise ValueError("Give a number that is 0 or more.")
    return int(result) if result.is_integer() else result


def count(value: Any) -> int:
    result = number(value)
    if not isinstance(result, int):
        raise ValueError("Give a whole number.")
    return result


def flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("Use true or false.")
    return word in ("true", "yes", "on", "1")


def size(value: Any) -> int:
    """Bytes from ``8388608``, ``8M`` or ``8 MiB``. Units are powers of 1024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?", str(value).strip().upper())
    if not found:
        raise ValueError("Give a size such as 8MiB or 32GiB.")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))


def limit(value: Any) -> int:
    return UNLIMITED if str(value).strip().lower() in ("unlimited", "infinity", "-1") else size(value)


def version(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError('Put the version in quotes, as in "7.10": YAML reads 7.10 and 7.1 as the same number.')
    if not re.fullmatch(r"\d+(\.\d+)*", str(value).strip()):
        raise ValueError('Give a version such as "7.2.0".')
    return str(value).strip()


def _model(value: Any) -> str:
    """A catalog name, or the device id of a GPU that the catalog lacks."""
    text = hex(value) if isinstance(value, int) else str(value).strip().lower()
    is_id = re.fullmatch(r"0x[0-9a-f]{4}", text)
    model = gpus.by_id(text) if is_id else gpus.by_name(text)
    if model is None and not is_id:
        names = ", ".join(model.name for model in gpus.MODELS)
        raise ValueError(f"Use one of {names}, or a PCI device id such as 0x74a1.")
    return model.name if model else text


def _matching(pattern: str, advice: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if not re.fullmatch(pattern, str(value).strip().upper()):
            raise ValueError(advice)
        return str(value).strip().upper()

    return convert


_CATALOG_FLOOR = "By default, a GPU warns below the catalog's figure, and fails below half of it."
# key: (reader, meaning). The meanings become the table in docs/reference.md.
KEYS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "gpus": (count, "The number of physical GPUs. Default: what most similar nodes have."),
    "model": (_model, "The GPU model, such as `MI300X`, or a PCI device id."),
    "compute_partition": (_matching("[SDTQC]PX", "Use SPX, DPX, TPX, QPX or CPX."), "The compute mode, such as `SPX`."),
    "memory_partition": (_matching(r"NPS\d", "Use a mode such as NPS1 or NPS4."), "The memory mode, such as `NPS1`."),
    "pcie_width": (count, "The lanes that each GPU's slot has, where that is fewer than the GPU supports."),
    "power_cap_w": (number, "The minimum power cap of a GPU. Default: an Instinct GPU's own default."),
    "power_supply_watts": (number, "The rating of a workstation's power supply."),
    "driver_version": (version, "The start of `/sys/module/amdgpu/version`."),
    "rocm_version": (version, "The start of the host's ROCm version."),
    "docker_version": (version, "The minimum Docker version. Default: 24."),
    "host_memory": (size, "The minimum system memory."),
    "shm": (size, "The minimum size of `/dev/shm`. Default: 8GiB."),
    "disk_free": (size, "The minimum free space on `/`, `/tmp` and the engine's data root. Default: 10GiB."),
    "memlock": (limit, "The minimum locked-memory limit, or `unlimited`. Default: 32GiB on nodes with RDMA."),
    "rdma_ports": (count, "The number of active fabric ports. Default: what most similar nodes have."),
    "rdma_rate_gbit_s": (number, "The minimum rate of a fabric port."),
    "gpu_initiated_rdma": (
        flag,
        "Whether jobs need GPU-initiated RDMA, as MoRI does. Firmware that lacks it then fails.",
    ),
    "roce": (
        _matching("LOSSY|LOSSLESS", "Use lossy or lossless."),
        "`lossy` where the fabric has no [lossless class](roce.md) by design; `lossless` fails a node with none.",
    ),
    "mtu": (count, "The minimum MTU of the fabric's Ethernet interfaces."),
    "event_window_hours": (number, "How long a log event or a counter's growth counts as new. Default: 24."),
    "clock_skew_s": (number, "The most that a clock may differ from the fleet's. Default: 5."),
    "all_reduce_gb_s": (number, "The minimum bus bandwidth of rccl-tests. Default: the catalog's."),
    "bf16_tflops": (number, f"The minimum speed of the BF16 matrix product. {_CATALOG_FLOOR}"),
    "copy_gb_s": (number, f"The minimum speed of a copy within GPU memory. {_CATALOG_FLOOR}"),
    "host_gb_s": (number, f"The minimum speed of a copy between host and GPU. {_CATALOG_FLOOR}"),
    "peer_gb_s": (number, f"The minimum speed of a copy between two GPUs. {_CATALOG_FLOOR}"),
}


def read(reader: Callable[[Any], T], value: Any, name: str) -> T:
    """``reader(value)``, with the variable's name in the error."""
    try:
        return reader(value)
    except ValueError as error:
        raise InputError(f"{name} is {value!r}. {error}") from None


def parse(raw: Any, name: str = "expect") -> dict[str, Any]:
    """The stated keys with their values made uniform. Parsing the result again changes nothing."""
    if raw is None or raw == "":
        return {}
    if not isinstance(raw, Mapping):
        raise InputError(f"{name} is {raw!r}. Give a mapping, such as {{gpus: 8, model: MI300X}}.")
    result = {}
    for key, value in raw.items():
        if key not in KEYS:
            raise InputError(f"{name} has the unknown key {key!r}. {suggest(key, KEYS)}")
        if value is not None:
            result[str(key)] = read(KEYS[key][0], value, f"{name}.{key}")
    return result
