"""The packer finds what Python would import, and what it packs runs with nothing else."""

import ast
import base64
import json
import subprocess
import sys

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import pack
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program import fabric, supervisor
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm.standalone import main
from ansible_collections.gpuops.rocm.plugins.plugin_utils._training import batch

from tests.support.ansible import CHECKOUT

NODE = CHECKOUT / "plugins/module_utils"


def python(*arguments, stdin=""):
    argv = [sys.executable, "-IS", *map(str, arguments)]
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def parsed_paths(path, text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.split("/")[: -node.level] + (node.module.split(".") if node.module else [])
            yield from ("/".join(parts) + ".py" for parts in (base, *([*base, each.name] for each in node.names)))


def test_the_pattern_finds_the_imports_that_pythons_parser_finds():
    unusual = "from . import (\n    a as b,  # c, d\n    e,\n)\nif f:\n    from ..g.h import i as j  # k\n"
    for path, text in {"a/b/c.py": unusual, **{str(each): each.read_text() for each in NODE.rglob("*.py")}}.items():
        assert set(pack.imported_paths(path, text)) == set(parsed_paths(path, text)), path


def test_no_package_has_code_of_its_own():
    """The packer writes each __init__.py empty."""
    assert [path for path in NODE.rglob("__init__.py") if path.read_text()] == []


def test_every_file_of_the_kernels_is_packed_and_none_of_their_checks():
    packed = {path.removeprefix(f"{pack.PACKAGE}/") for entry in (supervisor, fabric) for path in pack.sources(entry)}
    program = {str(path.relative_to(NODE)) for path in NODE.glob("_measure/kernels/program/**/*.py")}
    assert {path for path in packed if path.startswith("_measure/") and "__init__" not in path} <= program <= packed


@pytest.mark.parametrize("compiled", [False, True])
def test_an_archive_runs_and_can_itself_pack_the_kernels(tmp_path, compiled):
    files, program = pack.sources(main), tmp_path / "program"
    program.write_bytes(pack.archive(files, compiled=compiled, header=b"#!/usr/bin/python3\n"))
    assert "usage: gpuops-node-check" in python(program, "--help")
    again = (
        f"import json, sys; sys.path.insert(0, sys.argv[1]); import {pack.packed_name(pack)} as pack\n"
        f"import {pack.packed_name(supervisor)} as entry; print(json.dumps(pack.sources(entry)))"
    )
    assert json.loads(python("-c", again, program)) == pack.sources(supervisor)


def test_the_keeper_runs_from_its_archive(tmp_path):
    (tmp_path / "keeper.pyz").write_bytes(base64.b64decode(batch.keeper()))
    (tmp_path / "keeper.json").write_text(json.dumps({"directory": str(tmp_path), "record": {"name": "job"}}))
    (tmp_path / "job/nodes/a").mkdir(parents=True)
    assert python(tmp_path / "keeper.pyz", "note", stdin='{"host": "a", "record": {"number": 1}}') == "{}\n"
    assert list(tmp_path.glob("job/**/1.json"))
