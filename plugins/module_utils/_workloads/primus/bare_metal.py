"""Upstream's build of the whole stack on the host. It takes hours, so it runs as a job that outlives the controller."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from ..._parse.text import clean_lines
from ..._system.changes import Changes, SetupError, read
from ..training import supervisor
from ..training.link import Link
from ..training.runs import Run, node_folder
from . import upstream

STAMP = "gpuops-built"  # holds the commit whose setup.sh succeeded
WORKSPACE = "workspace"  # under PRIMUS_BASE; setup.sh deletes and clones folders there
# Nodes that share the folder take turns, and all but the first find the work done.
SCRIPT = f"""
exec 9>>"$PRIMUS_BASE/gpuops-lock"; flock 9
[ "$(cat "$PRIMUS_BASE/{STAMP}" 2>/dev/null)" = "$0" ] && [ -e "$PRIMUS_BASE/{upstream.PYTHON}" ] && exit
rm -f "$PRIMUS_BASE/{STAMP}" && bash -c "$1" 9>&- && echo "$0" > "$PRIMUS_BASE/{STAMP}"
"""
# Runs setup.sh with two commands overridden: it would delete /root/.cache, and exit whenever env.sh returns 1.
GUARDED_SETUP = f"""
rm() {{ case "$* " in *"/.cache "* | *"/.cache/ "*) ;; *) command rm "$@" ;; esac; }}
source() {{ . "$@" || {upstream.ONLY_LACKS_Z3}; }}
. {upstream.SETUP}
"""
MAX_COMPILERS = 128  # upstream's default, whatever the machine


def ensure(changes: Changes, checkout: Path, commit: str, env_dir: Path, wait_s: float, retry: bool) -> str | None:
    """Start or follow the build, and return its last line if it is still running after ``wait_s``.

    A failed build is started again only with ``retry``.
    """

    def is_built() -> bool:
        return read(env_dir / STAMP) == f"{commit}\n" and (env_dir / upstream.PYTHON).exists()

    if is_built():
        return None
    host = socket.gethostname()
    folder = node_folder(str(env_dir), "gpuops-logs", host)
    run = Run.latest(folder)
    if run is None or (retry and not run.is_running()):
        _check(checkout, env_dir, changes.check_mode)
        if not changes.record(f"build Primus's stack in {env_dir}, with {upstream.SETUP}"):
            return None
        run = Run(folder, run.number + 1 if run else 1)
        run.claim({"commit": commit})
        env = {
            "PRIMUS_BASE": str(env_dir),
            "VENV_DIR": str(env_dir / "venv"),  # env.sh would take these two from the login
            "WORKSPACE_DIR": str(env_dir / WORKSPACE),
            "MAX_JOBS": str(min(os.cpu_count() or 1, MAX_COMPILERS)),
        }
        argv = ["bash", "-c", SCRIPT, commit, GUARDED_SETUP]
        supervisor.start(run, {"argv": argv, "env": env, "cwd": str(checkout)}, {}, Link([host], 0, "", 0))
    run.wait(0 if changes.check_mode else wait_s)
    last = list(clean_lines(run.tail(1 << 14)))[-15:]
    if run.is_running():
        return last[-1][:200] if last else "starting, or waiting for another node that shares the folder"
    if not is_built():
        ending = "\n".join(last)
        raise SetupError(f"{upstream.SETUP} failed. Its log is {run.log}, and a rerun tries again. It ends:\n{ending}")
    return None


def _check(checkout: Path, env_dir: Path, check_mode: bool) -> None:
    if checkout.resolve().is_relative_to((env_dir / WORKSPACE).resolve()):
        raise SetupError(f"{upstream.SETUP} would delete {checkout}. Set primus_dir outside {env_dir / WORKSPACE}.")
    if not check_mode and not (checkout / upstream.SETUP).is_file():
        raise SetupError(f"{checkout} has no {upstream.SETUP}, which came in {upstream.MODERN}. Correct primus_ref.")
