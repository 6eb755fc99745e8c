"""Each test needs its own ledger: lab hosts with the same name have the same machine id."""

import os
import subprocess
import sys

import pytest

from tests.support.ansible import CHECKOUT

FILE = """
import os, pathlib, pytest
import tests.support.ansible

def first_to_write():
    (pathlib.Path(os.environ["XDG_STATE_HOME"]) / "ledger").touch(exist_ok=False)

@pytest.fixture(scope="module")
def shared():
    first_to_write()

@pytest.mark.parametrize("number", [1, 2])
def test(shared, number):
    first_to_write()
"""


@pytest.mark.slow
def test_each_test_and_each_files_fixtures_start_with_an_empty_ledger(tmp_path):
    for name in ("test_one.py", "test_two.py"):
        (tmp_path / name).write_text(FILE)
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest"]
    env = {**os.environ, "PYTHONPATH": str(CHECKOUT)}
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "4 passed" in done.stdout) == (0, True), done.stdout + done.stderr
