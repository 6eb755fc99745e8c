"""Makes the CPU build of torch answer like a ROCm build, following torch/cuda/__init__.py. The arithmetic stays real.

This proves our handling of bus addresses, partitions, FP8 formats and memory shares. It proves nothing about ROCm.
"""

import os
import sys
import time
import types

import torch
import torch.distributed as dist

MEMORY = 4 << 20


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        return (end.time - self.time) * 1e3


def install(addresses, arch="gfx942", built_for=("gfx90a", "gfx942", "gfx950"), hip="7.2.26015", filled=()):
    """One device for each of ``addresses``, in torch's order. A repeated address is a partitioned GPU.

    The devices whose numbers are in ``filled`` have 192 GiB, nearly all of it taken by someone else.
    """

    def properties(ordinal):
        domain, bus, device = (int(part, 16) for part in addresses[ordinal].partition(".")[0].split(":"))
        return types.SimpleNamespace(
            name="AMD Instinct", gcnArchName=f"{arch}:sramecc+:xnack-", major=9, minor=4,
            total_memory=192 << 30 if ordinal in filled else MEMORY,
            pci_domain_id=domain, pci_bus_id=bus, pci_device_id=device, is_integrated=0,
        )  # fmt: skip

    def scaled_mm(left, right, scale_a, scale_b, out_dtype):
        if left.dtype != (torch.float8_e4m3fnuz if arch.startswith("gfx94") else torch.float8_e4m3fn):
            raise RuntimeError(f"{left.dtype} is not supported on {arch}")
        return (left.float() @ right.float() * scale_a * scale_b).to(out_dtype)

    real_device, real_empty, real_init = torch.device, torch.empty, dist.init_process_group

    def set_device(_ordinal):
        torch.set_num_threads(1)
        sys.modules["gpuops_node._measure.kernels.program.pytorch.device"].torch = Torch()

    class Torch:
        """torch as the kernels' device.py sees it: every device is the CPU."""

        def __getattr__(self, name):
            return (lambda *_: real_device("cpu")) if name == "device" else getattr(torch, name)

    def init_process_group(backend, **options):
        assert backend == "nccl" and os.environ["NCCL_SOCKET_IFNAME"] == "lo"
        real_init("gloo", **options)

    torch.version.hip, torch.version.cuda = (hip, None) if hip else (None, "13.0")
    torch._scaled_mm, dist.init_process_group = scaled_mm, init_process_group
    torch.empty = lambda *sizes, pin_memory=False, **options: real_empty(*sizes, **options)
    vars(torch.cuda).update(
        init=lambda: None, device_count=lambda: len(addresses), get_device_properties=properties, Event=Event,
        get_arch_list=lambda: list(built_for), set_device=set_device, mem_get_info=lambda _: (MEMORY, MEMORY),
        can_device_access_peer=lambda *_: True,
    )  # fmt: skip
