"""Run Ansible's commands and our modules as a user would."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from ..lab.system import SHORTCUTS
from .processes import marked, wait_for

CHECKOUT = Path(__file__).resolve().parents[2]
BRIEF = {"ANSIBLE_STDOUT_CALLBACK": "gpuops.rocm.brief"}
# Tests and benchmarks never write to the user's own ledger.
_STATE = tempfile.TemporaryDirectory(prefix="state-")
os.environ["XDG_STATE_HOME"] = _STATE.name


def _uses_checkout(cwd, *words):
    places = (f"{CHECKOUT}/playbooks", f"{CHECKOUT}/collections")
    return cwd == CHECKOUT or any(str(word).startswith(places) for word in words)


def _process_options(program, arguments, cwd, env):
    tools = Path(sys.executable).parent
    base = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    base.update(PATH=f"{tools}:{base['PATH']}", ANSIBLE_NOCOLOR="1", LC_ALL="C.UTF-8")
    base["ANSIBLE_STDOUT_CALLBACK"] = "default"  # tests read its recap. Give BRIEF for what a user sees.
    if "TEST_PACKED_MODULES" in base:
        base["PYTHONPATH"] = os.pathsep.join(filter(None, [base.get("PYTHONPATH"), f"{SHORTCUTS}/etc/python3.11"]))
        # Another release of Ansible, or an installed copy of the collection, has to pack its own.
        if (tools / program).parent == tools and _uses_checkout(cwd, *arguments, *(env or {}).values()):
            base["ANSIBLE_CALLBACK_PLUGINS"] = str(Path(__file__).with_name("callbacks"))
    command = [tools / program, *map(str, arguments)]
    return {"args": command, "cwd": cwd, "env": {**base, **(env or {})}, "stdin": subprocess.DEVNULL}


def ansible(program, *arguments, cwd=CHECKOUT, env=None, timeout=600, stderr=subprocess.STDOUT):
    """Run ``ansible-playbook`` or a sibling. By default, standard error is merged into ``stdout``."""
    options = _process_options(program, arguments, cwd, env)
    return subprocess.run(**options, stdout=subprocess.PIPE, stderr=stderr, text=True, timeout=timeout)


def kill_midway(*arguments, when, cwd=CHECKOUT):
    """Run ``ansible-playbook`` until ``when()``, and then kill it with its workers."""
    mark = f"killed-{uuid.uuid4().hex}"
    options = _process_options("ansible-playbook", arguments, cwd, {"TEST_MARK": mark})
    with tempfile.TemporaryFile("w+") as output, subprocess.Popen(**options, stdout=output, stderr=output) as run:
        try:
            wait_for(lambda: run.poll() is not None or when(), 300)
            assert run.poll() is None, (output.seek(0), output.read())[1]
        finally:
            run.kill()
            for pid in marked(mark):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def module(name, env=None, **arguments):
    """Run one of our modules in a process of its own, without the controller's start-up, and return its result."""
    libraries = os.pathsep.join([str(CHECKOUT / "collections"), *sys.path[1:]])
    done = subprocess.run(
        [sys.executable, "-m", f"ansible_collections.gpuops.rocm.plugins.modules.{name}"],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments}, default=str),
        env={**os.environ, "PYTHONPATH": libraries, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.stdout.strip(), done.stderr
    return json.loads(done.stdout)
