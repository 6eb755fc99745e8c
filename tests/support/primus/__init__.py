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
SETUP = """#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/env.sh"
echo "[setup] Creating venv at $PRIMUS_BASE/venv, with $MAX_JOBS compilers"
echo built >> "$PRIMUS_BASE/builds"
[ ! -e "$PRIMUS_BASE/break" ] || { echo "[setup][ERROR] flash-attn install failed" >&2; exit 1; }
mkdir -p "$PRIMUS_BASE/venv/bin" && ln -sf "$(command -v python3)" "$PRIMUS_BASE/venv/bin/python"
"""
ENV = """[ -n "${PRIMUS_BASE:-}" ] || { echo "[env] ERROR: PRIMUS_BASE is not set." >&2; return 1; }
export PATH="$PRIMUS_BASE/venv/bin:$PATH" NVTE_CK_IS_V3_ATOMIC_FP32=0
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
