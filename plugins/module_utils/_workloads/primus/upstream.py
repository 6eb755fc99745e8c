"""What Primus is called with. Source: AMD-AGI/Primus (runner/, primus/cli/, tools/installation/) at v26.2 to v26.5."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from ..._base import versions
from ..._base.errors import InputError, suggest

CLI = "runner/primus-cli"
SETUP, ENV = "tools/installation/setup.sh", "tools/installation/env.sh"
# env.sh ends with a search for the package z3-solver, and returns 1 until setup.sh has installed that.
ONLY_LACKS_Z3 = '[ -z "${_Z3_LIB-unset}" ]'
PYTHON = "venv/bin/python"  # under PRIMUS_BASE
IN_IMAGE = "/workspace/Primus"
TOKENIZERS = "torchtitan/*/tokenizer.json"  # under the data folder
MODELS = ("llama3.1_8B", "llama3.1_70B", "llama3.1_405B", "deepseek_v3_16b", "deepseek_v3_236b")
PRECISIONS = ("BF16", "FP8")
# The folders whose configs suit each GPU, the best first.
CONFIG_FOLDERS = {
    "MI300X": ("MI300X",),
    "MI325X": ("MI325X", "MI300X"),
    "MI350X": ("MI350X", "MI355X"),
    "MI355X": ("MI355X",),
}
# The first release that has SETUP, whose tag ends in .0, and whose launcher leaves its arguments as they are.
MODERN = "v26.4"
_MAXTEXT_TAGS = {"v26.3.1": "v26.3.1", "v26.3.2": "v26.3.2", "v26.4": "v26.4-jax0.9.1-te2.12.0"}
_FP32_ATOMICS = {"PRIMUS_TURBO_ATTN_V3_ATOMIC_FP32": "1", "NVTE_CK_IS_V3_ATOMIC_FP32": "1"}


def tag(release: str) -> str:
    """The tags are v26.2, v26.2.1, v26.3, v26.4.0 and v26.5.1."""
    patch, series = next(iter(versions.numbers(release)[2:]), 0), f"v{versions.series(release)}"
    return series if not patch and versions.older(release, MODERN) else f"{series}.{patch}"


def image(release: str, backend: str) -> str:
    """A release's patches share its image."""
    series = f"v{versions.series(release)}"
    if backend == "maxtext":
        name = _MAXTEXT_TAGS.get(tag(release)) or _MAXTEXT_TAGS.get(series, series)
        return f"docker.io/rocm/jax-training:maxtext-{name}"
    return f"docker.io/rocm/primus:{series}"


def model(given: str, variable: str) -> str:
    """Upstream's spelling of a name such as Llama-3.1-8B."""

    def fold(name: str) -> str:
        return re.sub(r"[^a-z0-9]", "", name.rpartition("/")[2].lower())

    known = {**{fold(name): name for name in MODELS}, "deepseek": "deepseek_v3_16b", "deepseekv3": "deepseek_v3_16b"}
    if fold(given) not in known:
        raise InputError(f"{variable} is {given!r}. {suggest(given, MODELS)} For another model, set train_config.")
    return known[fold(given)]


def config_path(folder: str, stem: str) -> str:
    """``stem`` is a model and its precision: llama3.1_8B-BF16."""
    return f"examples/torchtitan/configs/{folder}/{stem}-pretrain.yaml"


def gpu_variables(gpu_model: str | None) -> dict[str, str]:
    return dict(_FP32_ATOMICS) if gpu_model in ("MI300X", "MI325X") else {}


def as_text(arguments: Sequence[str], release: str) -> list[str]:
    """The arguments, quoted for releases before MODERN, which join them and pass them to the shell's eval."""
    return [*map(shlex.quote, arguments)] if versions.older(release, MODERN) else list(arguments)


def direct(arguments: Sequence[str], options: Sequence[str] = ()) -> list[str]:
    """The primus-cli command, to run in the checkout.

    Primus's own log is turned off, since it would keep any secret that the job prints.
    """
    return ["bash", CLI, "direct", "--log_file", "/dev/null", *options, "--", *arguments]


def on_bare_metal(env_dir: str, env: Mapping[str, str], argv: Sequence[str]) -> list[str]:
    """``argv`` in upstream's environment. Ours comes after, since env.sh resets NVTE_CK_IS_V3_ATOMIC_FP32."""
    script = f'export PRIMUS_BASE="$0" VENV_DIR="$0/venv" && {{ source {ENV} || {ONLY_LACKS_Z3}; }} && exec env "$@"'
    return ["bash", "-c", script, env_dir, *(f"{name}={value}" for name, value in env.items()), *argv]
