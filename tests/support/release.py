"""The collection as it is published, and what Ansible's own release checks need."""

import os
import shutil
import subprocess
import sys

from . import tools
from .ansible import CHECKOUT, ansible

NODES = ("3.9", "3.13")
# ansible-test takes its pip from a host of its own, unless it finds a script here. This one takes it from PyPI.
GET_PIP = ".ansible/test/cache/get_pip_24_2.py"
FROM_PYPI = """import subprocess, sys
subprocess.run([sys.executable, "-m", "ensurepip"], check=True)
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "pip==24.2"], check=True)
"""


def copy_of_checkout(folder):
    """The working tree as it is now, committed or not, without what git ignores."""
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=CHECKOUT, text=True)
    for name in listed.splitlines():
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    return folder


def build(source, folder):
    done = ansible("ansible-galaxy", "collection", "build", "--output-path", folder, cwd=source)
    assert done.returncode == 0, done.stdout
    (tarball,) = folder.glob("gpuops-rocm-*.tar.gz")
    return tarball


def install(source, folder):
    """Install under ``folder``, and return the environment that finds it there."""
    env = {"ANSIBLE_COLLECTIONS_PATH": str(folder / "installed"), "ANSIBLE_HOME": str(folder / "home")}
    done = ansible("ansible-galaxy", "collection", "install", "--offline", source, cwd=folder, env=env)
    assert done.returncode == 0, done.stdout
    return env


def sanity(collection, *options):
    """Run ``ansible-test sanity`` on an installed collection, for nodes with Python 3.9 and 3.13."""
    home = CHECKOUT / ".cache/ansible-test"
    (home / GET_PIP).parent.mkdir(parents=True, exist_ok=True)
    (home / GET_PIP).write_text(FROM_PYPI)
    (collection / "tests").mkdir(exist_ok=True)
    shutil.copy(CHECKOUT / "tests/config.yml", collection / "tests")
    shutil.copytree(CHECKOUT / "tests/sanity", collection / "tests/sanity")
    targets = [f"--target-python={version}" for version in NODES]
    path = [os.path.dirname(sys.executable), *(f"{tools.python(version)}/bin" for version in NODES), os.environ["PATH"]]
    command = ["ansible-test", "sanity", "--controller=origin:python=3.11", *targets, *options]
    return ansible(*command, cwd=collection, env={"HOME": str(home), "PATH": ":".join(path)}, timeout=1500)
