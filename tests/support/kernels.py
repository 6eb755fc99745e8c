"""Start gpu_verify, whose ``python`` and ``timeout`` are its own arguments, and read its findings."""

import json
import os
import subprocess
import sys

from .ansible import CHECKOUT


def start(env=None, **arguments):
    process = subprocess.Popen(
        [sys.executable, "-m", "ansible_collections.gpuops.rocm.plugins.modules.gpu_verify"],
        env={**os.environ, "PYTHONPATH": str(CHECKOUT / "collections"), **(env or {})},
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
    )  # fmt: skip
    with process.stdin:
        json.dump({"ANSIBLE_MODULE_ARGS": arguments}, process.stdin)
    return process


def gpu_verify(env=None, **arguments):
    with start(env, **arguments) as process:
        return json.load(process.stdout)


def problems(result):
    """The summary of each finding that did not pass, by check, status and subject."""
    return {(f["check"], f["status"], f["subject"]): f["summary"] for f in result["findings"] if f["status"] != "pass"}


def assert_problems(result, words):
    """The result has exactly the problems in ``words``, and each summary contains the text given for it."""
    found = problems(result)
    assert set(found) == set(words), found
    assert [found[key] for key in words if words[key] not in found[key]] == [], found
