"""Gives real torch's all-reduce the fault that /etc/collective-fault names on this host."""

import os
import time
from pathlib import Path

FAULT = Path("/etc/collective-fault")
STRUCK = Path("/tmp/collective-fault-struck")


def install(fault):
    import torch.distributed as dist

    real = dist.all_reduce

    def all_reduce(tensor):
        if fault == "slow":
            time.sleep(0.05)
        elif fault == "hang":  # which also gives a test the moment at which to cut the power
            STRUCK.touch()
            time.sleep(3600)
        elif fault == "crash":
            os.abort()
        elif fault == "wrong":  # before the sum, so that its partners get the wrong value too
            tensor[12345] += 1
        real(tensor)

    dist.all_reduce = all_reduce


if FAULT.exists():
    install(FAULT.read_text().strip())
