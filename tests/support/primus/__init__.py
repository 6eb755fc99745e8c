"""A stand-in for the repository of Primus: python -m tests.support.primus ARCHIVE packs it, to unpack at /."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from . import upstream

HERE = Path(__file__).parent
REPOSITORY = "/srv/Primus.bundle"
# git refuses a submodule from a local path unless it is told otherwise.
GIT_CONFIG = '[protocol "file"]\n\tallow = always\n'
# Upstream's setup.sh deletes /root/.cache.
SETUP = """#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
[ $# = 0 ] || { echo "[setup][ERROR] unknown stage: $1" >&2; exit 1; }
echo "[setup] Creating venv at $VENV_DIR, with $MAX_JOBS compilers"
mkdir -p "$VENV_DIR/bin" && ln -sf /usr/bin/python3 "$VENV_DIR/bin/python"
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
rm -rf "$PRIMUS_BASE/root/.cache" 2>/dev/null || true
rm -rf "$WORKSPACE_DIR/Primus"
echo built >> "$PRIMUS_BASE/builds"
if [ -e "$PRIMUS_BASE/break" ]; then echo "[setup][ERROR] flash-attn install failed" >&2; false; fi
touch "$VENV_DIR/libz3.so"
"""
ENV = """export VENV_DIR="${VENV_DIR:-$PRIMUS_BASE/venv}" WORKSPACE_DIR="${WORKSPACE_DIR:-$PRIMUS_BASE/workspace}"
export PATH="$VENV_DIR/bin:$PATH" NVTE_CK_IS_V3_ATOMIC_FP32=0
if command -v python >/dev/null; then
    _Z3_LIB=$(find "$VENV_DIR" -name libz3.so 2>/dev/null || true)
    [ -n "$_Z3_LIB" ]
fi
"""


def files():
    return {
        "runner/primus-cli": '#!/bin/bash\nexec python3 -B "$(dirname "$0")/cli.py" "$@"\n',
        **{f"runner/{path.name}": path.read_text() for path in (HERE / "cli.py", HERE / "upstream.py")},
        "runner/small_model.py": (HERE.parent / "small_model.py").read_text(),
        "tools/installation/setup.sh": SETUP,
        "tools/installation/env.sh": ENV,
        **dict.fromkeys(upstream.CONFIG_PATHS, "work_group: amd\n"),
    }


def write(folder, texts=None):
    for name, text in (texts or files()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def git(folder, *words):
    """The dates are fixed, so that every copy has the same commits."""
    who = {"NAME": "Lab", "EMAIL": "lab@example.org", "DATE": "2026-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    env.update(PATH=os.environ["PATH"], GIT_CONFIG_GLOBAL=os.devnull)
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True, env=env).stdout


def bundles(target, seen_as):
    """Primus.bundle, with the tags v26.3.0 and v26.4.0 and a later commit, and its submodule. Nodes see ``seen_as``."""
    with tempfile.TemporaryDirectory() as name:
        titan = write(Path(name, "torchtitan"), {"train.py": ""})
        modules = f'[submodule "titan"]\n\tpath = third_party/torchtitan\n\turl = {seen_as}/torchtitan.bundle\n'
        primus = write(Path(name, "Primus"), {**files(), ".gitmodules": modules})
        for folder in (titan, primus):
            git(folder, "init", "-q", "-b", "main")
            git(folder, "add", ".")
            git(folder, "commit", "-qm", "Begin")
        link = f"160000,{git(titan, 'rev-parse', 'HEAD').strip()},third_party/torchtitan"
        git(primus, "update-index", "--add", "--cacheinfo", link)
        for version in ("v26.3.0", "v26.4.0", "later"):
            git(write(primus, {"VERSION": version}), "add", "VERSION")
            git(primus, "commit", "-qm", version)
            git(primus, "tag", version)
        for folder in (titan, primus):
            git(folder, "bundle", "create", target / f"{folder.name}.bundle", "--all")


def pack(archive):
    with tempfile.TemporaryDirectory() as name, tarfile.open(archive, "w") as packed:
        bundles(write(Path(name), {"gitconfig": GIT_CONFIG}), "/srv")
        for path in Path(name).iterdir():
            path.chmod(0o644)
            packed.add(path, f"{'etc' if path.name == 'gitconfig' else 'srv'}/{path.name}")
