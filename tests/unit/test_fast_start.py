"""The code that we add to Ansible's wrapper of a module, in a Python of its own."""

import subprocess
import sys
import zipfile

from ansible_collections.gpuops.rocm.plugins.plugin_utils._run.fast_start import with_fast_start

# Prints each file as it is compiled, and then what the two files define.
WRAPPER = b"""#!/usr/bin/python3
from __future__ import annotations
import sys

def _ansiballz_main():
    sys.addaudithook(lambda event, given: event == "compile" and ".zip" in str(given[1]) and print(given[1][-4:]))
    sys.path.insert(0, sys.argv[1])
    import a, b
    print(a.NAME, b.NAME)

_ansiballz_main()
"""


def test_each_file_of_a_zip_is_compiled_once(tmp_path):
    with zipfile.ZipFile(tmp_path / "module.zip", "w") as packed:
        packed.writestr("a.py", "NAME = 'first'")
        packed.writestr("b.py", "NAME = 'second'")
    command = [sys.executable, "-I", "-S", "-", tmp_path / "module.zip"]
    done = subprocess.run(command, input=with_fast_start(WRAPPER), capture_output=True, check=True, timeout=60)
    assert done.stdout.split() == [b"a.py", b"b.py", b"first", b"second"]


def test_data_that_is_not_a_module_is_left_unchanged():
    for data in (b"#!/bin/sh\ntrue\n", b"A text that quotes\ndef _ansiballz_main():\n"):
        assert with_fast_start(data) == data
