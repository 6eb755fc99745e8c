"""Run the post-install checklist's commands on one node, and keep what they said."""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._base import files, process
from ..._base.errors import InputError
from ..._containers import engines
from ..._system import busy
from ..training.survey import free_port
from . import images, upstream
from .setup import job_variables

OPEN_DEVICES = 'for each in /dev/kfd /dev/dri/renderD*; do : <> "$each" || exit; done'
GEMM = ("benchmark", "gemm", "--M", "4096", "--N", "4096", "--K", "4096", "--output-file", "-")
# Before v26.5 the benchmark creates no process group for one GPU, and then fails because it needs one.
ONE_GPU = """\
import runpy
import torch.distributed

torch.distributed.init_process_group("gloo")
runpy.run_path("primus/cli/main.py", run_name="__main__")
"""
# The preflight's timed tests fail unless it can make groups of 2, 4 and 8 GPUs. UNTIMED selects the other tests.
GROUP, UNTIMED = 8, ("--host", "--gpu", "--network")


class Outputs(NamedTuple):
    ranks: int
    image: str | None = None
    obstacle: str | None = None  # why nothing could be run
    container: process.Result | None = None
    gemm: process.Result | None = None
    preflight: process.Result | None = None
    report: str | None = None
    needs_image: bool = True
    timed: bool = True  # whether the preflight had its timed part


def run(arguments: Mapping[str, Any]) -> Outputs:
    root, env_dir, timeout = arguments["path"], arguments["env_dir"], arguments["timeout"]
    ran = Outputs(arguments["gpus"], needs_image=not env_dir)
    env = {**job_variables(arguments["gpu_model"]), "GPUS_PER_NODE": str(ran.ranks), "NNODES": "1", "NODE_RANK": "0"}
    if not env_dir:
        try:
            engine, image = images.find(arguments["engine"], images.on_node(arguments["images"])[0], engines.PULL_IT)
        except engines.UnavailableError as error:
            return ran._replace(obstacle=error.summary)
        except InputError as error:
            return ran._replace(obstacle=str(error))
        opened = engines.run(engine, image.reference, ["sh", "-c", OPEN_DEVICES], timeout)
        ran = ran._replace(image=image.reference, container=opened)

    def primus(argv: Sequence[str]) -> process.Result:
        own = {**env, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port(0))}
        if env_dir:
            return process.run(upstream.on_bare_metal(env_dir, own, argv), timeout, cwd=root)
        return engines.run(engine, image.reference, argv, timeout, env=own, folder=root)

    obstacle = busy.running() or (None if ran.ranks else "The node shows no GPU.")
    if ran.container and ran.container.rc != 0:
        obstacle = "The container does not work."
    if obstacle or arguments["backend"] != "pytorch":
        return ran._replace(obstacle=obstacle)
    folder = f"output/preflight/{socket.gethostname()}"  # nodes may share the checkout
    gemm = primus(upstream.direct(GEMM, _script_for_one_gpu(root) if ran.ranks == 1 else ()))
    parts = UNTIMED if ran.ranks % GROUP else ()
    preflight = primus(upstream.direct(["preflight", *parts, "--dump-path", folder, "--disable-pdf"]))
    return ran._replace(gemm=gemm, preflight=preflight, report=f"{root}/{folder}", timed=not parts)


def _script_for_one_gpu(root: str) -> list[str]:
    """Write the script for one GPU, and return the option that names it.

    It is not under output/, which a container may have created as root.
    """
    script = Path(root, ".gpuops-one-gpu.py")
    files.write(script, ONE_GPU)
    return ["--script", script.name]
