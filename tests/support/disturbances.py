"""What can happen to a node under a training job, and a job that is quick to disturb."""

import contextlib
import re
import time

from tests.support.training import SCRIPT

PATIENCE = 8
FAULTS = {"stopped_rank": "hang", "dead_node": "machine", "lost_gpu": "machine"}


def job(name, steps=30):
    """The variables of a two-node job that saves a checkpoint at every 5th step."""
    arguments = f"--steps {steps} --pause 0.15 --checkpoint {name}.pt"
    limits = {"train_patience": PATIENCE, "train_stall_seconds": PATIENCE}
    return {**SCRIPT, **limits, "train_name": name, "train_args": arguments, "train_nodes": 2, "train_restarts": 1}


def await_step(host, name, run, step=r"\d+"):
    """Wait until this run's log has the step, and return the log. Under Slurm, ``host`` is the job's first node."""
    path = f"gpuops-jobs/{name}/nodes/{host.name}/{run}.log"
    wait = f"until grep -qsP 'step: +{step} ' {path}; do sleep 0.05; done; cat {path}"
    return host.run(f'timeout 150 sh -c "{wait}"', user="ops").stdout


def pid_of(log, rank):
    return int(re.search(rf"rank {rank} of \d+, pid (\d+)", log)[1])


@contextlib.contextmanager
def disturbed(host, kind, pid):
    """Cause the fault, and yield its time. The GPU comes back afterwards; a dead node stays dead."""
    gpu = max(host.node.glob("sys/**/kfd/topology/nodes/*"))
    began = time.time()
    if kind == "dead_node":
        host.stop()
    elif kind == "stopped_rank":
        host.run(f"kill -STOP {pid}")
    else:
        gpu.rename(host.node / "lost")
        host.run(f"kill -ABRT {pid}")  # as ROCm's runtime ends a process whose GPU is gone
    yield began
    if kind == "lost_gpu":
        (host.node / "lost").rename(gpu)
