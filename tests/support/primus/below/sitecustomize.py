"""Stand-ins for the GPUs, RCCL and the trainer, for the real Primus in each of torchrun's workers.

A tensor on a GPU has a shape and no values, so every rate is made up. The trainer is small_model.py.
"""

import json
import os
import runpy
import sys
from types import SimpleNamespace
from unittest import mock

SHOWN = (
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "MASTER_ADDR",
    "NVTE_CK_IS_V3_ATOMIC_FP32",
    "GLOO_SOCKET_IFNAME",
)
COLLECTIVES = ("all_reduce", "all_to_all_single")


def train(overrides):
    given = {"overrides": overrides, "env": {name: os.environ.get(name) for name in SHOWN}}
    print(f"trainer: {json.dumps(given)}", flush=True)
    sys.argv[1:] = ["--steps", overrides[overrides.index("--training.steps") + 1]]
    runpy.run_module("small_model", run_name="__main__")


def stand_in_for_trainers():
    runtime = SimpleNamespace(run_train_module=lambda module_name, overrides: train(overrides))
    sys.modules["primus.core.runtime.train_runtime"] = SimpleNamespace(PrimusRuntime=lambda args: runtime)


def stand_in_for_gpus():
    import torch
    import torch.distributed as dist

    class OnNoDevice(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            moved = {"device": "meta"} if "cuda" in str((kwargs or {}).get("device")) else {}
            return function(*args, **{**(kwargs or {}), **moved})

    OnNoDevice().__enter__()
    gpu = SimpleNamespace(name="AMD Instinct MI300X", gcnArchName="gfx942", total_memory=192 << 30)
    answers = {
        "is_available": True,
        "device_count": len(os.environ["HIP_VISIBLE_DEVICES"].split(",")),
        "get_device_properties": gpu,
        "mem_get_info": (gpu.total_memory, gpu.total_memory),
        "current_device": int(os.environ["LOCAL_RANK"]),
        "Event": SimpleNamespace(record=lambda: None, elapsed_time=lambda _end: 10_000.0),
        **dict.fromkeys(("set_device", "synchronize", "empty_cache")),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_args, answer=answer, **_options: answer)
    begin, barrier = dist.init_process_group, dist.barrier
    dist.init_process_group = lambda *_args, **_options: begin("gloo")
    dist.barrier = lambda group=None, **_options: barrier(group)
    for name in COLLECTIVES:
        setattr(dist, name, lambda *_args, **_options: None)
    for name in ("matplotlib", "matplotlib.pyplot", "markdown2", "weasyprint"):
        sys.modules[name] = mock.MagicMock()


if "LOCAL_RANK" in os.environ:
    stand_in_for_trainers() if "train" in sys.orig_argv else stand_in_for_gpus()
