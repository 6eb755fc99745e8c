"""Every flag and variable that we give `vllm serve`, against vLLM's own source at the release that the role pins.

The wheel comes from PyPI once, as set-up. It is read, and never installed or run.
"""

import argparse
import ast
import importlib.util
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import fit, servers, unit
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm.model import Model, shape_of
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.errors.serving import SERVING_ERRORS
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import role_spec

from tests.support import serving
from tests.support.serving import vllm_stand_in

VERSION = role_spec("vllm")["vllm_image"]["default"].rpartition(":v")[2]
[SERVER] = servers.parse([{"name": "a", "model": "lab/a", "image": "a:1", "max_model_len": 8}], "servers", None)
MODEL = Model("lab/a", "main", "0" * 40, {}, 1, shape_of({}, "lab/a"))


@pytest.fixture(scope="module")
def source():
    folder = serving.CACHE / "vllm" / VERSION
    if not any(folder.glob("*.whl")):
        fetch = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder, f"vllm=={VERSION}"]
        subprocess.run([sys.executable, "-m", "pip", *fetch], check=True, timeout=800)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return {name: wheel.read(name).decode() for name in wheel.namelist() if re.fullmatch(r"vllm/.*\.py", name)}


@pytest.fixture(scope="module")
def flags(source):
    """The flags of `vllm serve`, from its add_argument calls and from the fields of FrontendArgs."""
    found = set()
    for name in ("vllm/engine/arg_utils.py", "vllm/entrypoints/common/cli_args.py"):
        for node in ast.walk(ast.parse(source[name])):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
                found |= {each.value for each in node.args if isinstance(each, ast.Constant)}
            if isinstance(node, ast.ClassDef) and node.name.endswith("FrontendArgs"):
                fields = (each.target.id for each in node.body if isinstance(each, ast.AnnAssign))
                found |= {f"--{field.replace('_', '-')}" for field in fields}
    assert "model_tag" in found and "--swap-space" not in found  # a flag of older releases
    return found


def test_every_flag_that_we_pass_exists(flags):
    passed = {word.partition("=")[0] for word in unit.command(SERVER, MODEL, 2, "/data/hf")[3:]}
    assert len(passed) == 6 and passed - flags == set()


def test_every_flag_that_we_refuse_read_or_stand_in_for_exists(flags):
    with open(fit.__file__) as stream:
        read = set(re.findall(r'"(--?[a-z][\w-]*)"', stream.read()))
    [commands] = [each for each in vllm_stand_in.parser()._actions if isinstance(each, argparse._SubParsersAction)]
    accepted = set(commands.choices["serve"]._option_string_actions) - {"-h", "--help"}
    assert "--quantization" in read and (set(servers.RESERVED) | read | accepted) - flags == set()


def test_max_model_len_accepts_auto(source):
    assert '"auto"' in source["vllm/utils/argparse_utils.py"].partition("def human_readable_int_or_auto")[2][:800]
    assert re.search(
        r'"max_model_len":\s+kwargs\[name\]\["type"\] = human_readable_int_or_auto', source["vllm/engine/arg_utils.py"]
    )


def test_no_vllm_flag_is_mistaken_for_an_abbreviation_of_a_reserved_one(flags):
    for flag in (flag for flag in flags - set(servers.RESERVED) if flag.startswith("-")):
        assert servers.READERS["args"]([flag]) == [flag]


def test_every_variable_that_we_set_is_read(source):
    from huggingface_hub import constants

    names = {unit.KEY_VARIABLE, *unit.variables(SERVER, "/data/hf", "https://mirror.example")}
    own, hub = ({name for name in names if name.startswith(start)} for start in ("VLLM_", "HF_"))
    assert own - set(re.findall(r'^    "(\w+)": ', source["vllm/envs.py"], re.M)) == set()
    with open(constants.__file__) as stream:
        assert hub - set(re.findall(r'getenv\(\s*"(\w+)"', stream.read())) == set()
    # These are for torch and RCCL, below vLLM.
    library = Path(importlib.util.find_spec("torch").origin).with_name("lib") / "libtorch_cpu.so"
    assert [name for name in names - own - hub if subprocess.run(["grep", "-qF", name, library]).returncode] == []


def test_the_api_key_comes_from_the_environment_and_guards_v1_but_not_the_other_routes(source):
    middleware = "vllm/entrypoints/serve/middleware"
    assert f"envs.{unit.KEY_VARIABLE}" in source[f"{middleware}/register.py"]
    guarded = ast.literal_eval(re.search(r"GUARDED_PREFIX = (.*)", source[f"{middleware}/authenticate.py"])[1])
    routes = "".join(text for name, text in source.items() if name.startswith("vllm/entrypoints/"))
    for path in ("/v1/models", "/v1/completions", "/invocations", "/tokenize", "/metrics"):
        assert f'"{path}"' in routes and path.startswith(guarded) == path.startswith("/v1")


@pytest.mark.parametrize("error", SERVING_ERRORS[:-1], ids=lambda error: error.id)  # the last is argparse's
def test_the_errors_that_we_explain_are_in_vllms_source(source, error):
    texts = (text.lower() for name, text in source.items() if "/models/" not in name or name.endswith("registry.py"))
    assert any(all(part in text for part in error.wordings[0].split(" & ")) for text in texts)
