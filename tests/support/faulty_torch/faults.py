"""Patches torch so that chosen calls go wrong. A fault is a mapping:

    do     flip (one bit of the result), halve (zero half of it), hang, crash, error, no_memory, slow
           (by ``seconds``) or write (``text`` into the file ``path``)
    in     the kernel, by its function's name: exact, dense, speed, burn, pattern, bandwidth, host, peer, all_reduce,
           first_use
    on     the device's key, or "A B" for a pair (default: any)
    call   which of the matching calls, from 0 (default: all)
    at     where in the result, from 0 to 1; and ``bit``, which bit there
    unless an environment variable that cures it

A flip records its index and bit, and the result's shape, under the fault's key ``struck``.
"""

import functools
import os
import signal
import sys
import time

import torch
import torch.distributed as dist

INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def install(faults):
    """``faults`` is read at each call, so the caller may go on changing the list."""
    products = ("exact", "dense", "speed", "burn")
    _patch(faults, torch, "mm", products)
    _patch(faults, torch, "_scaled_mm", products)
    _patch(faults, torch, "ones", ("first_use",))
    _patch(faults, torch, "add", ("pattern",))
    _patch(faults, torch.Tensor, "copy_", ("bandwidth", "host", "peer"))
    _patch(faults, dist, "all_reduce", ("all_reduce",))


def _patch(faults, owner, name, kernels):
    real = getattr(owner, name)

    @functools.wraps(real)
    def patched(*arguments, **options):
        result = real(*arguments, **options)
        kernel, on = _caller()
        for fault in faults:
            if (
                fault["in"] == kernel in kernels
                and fault.get("on", on) == on
                and fault.get("unless", "") not in os.environ
            ):
                fault["seen"] = fault.get("seen", -1) + 1
                if fault.get("call", fault["seen"]) == fault["seen"]:
                    _inject(fault, arguments[0] if result is None else result)
        return result

    setattr(owner, name, patched)


def _caller():
    """The outermost function of the kernels that was given a device, and that device."""
    found, frame = (None, None), sys._getframe()
    while frame:
        code = frame.f_code
        devices = [frame.f_locals[name] for name in code.co_varnames[: code.co_argcount] if name in frame.f_locals]
        keys = [device.key for device in devices if type(device).__name__ == "Device"]
        if keys and "kernels" in frame.f_globals["__name__"].partition("benchmarks")[0]:
            found = code.co_name, " ".join(keys)
        frame = frame.f_back
    return found


def _inject(fault, result):
    flat, action = result.view(-1), fault["do"]
    if action == "flip":
        width = 8 * flat.element_size()
        index, bit = int(fault.get("at", 0.5) * len(flat)), fault.get("bit", 0) % width
        flat.view(INTEGERS[width // 8])[index] ^= -(1 << bit) if bit == width - 1 else 1 << bit
        fault["struck"] = {"index": index, "bit": bit, "shape": list(result.shape)}
    elif action == "halve":
        flat[: len(flat) // 2] = 0
    elif action == "hang":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # as a call into a stuck driver does
        time.sleep(3600)
    elif action == "crash":
        os.write(2, b"Memory access fault by GPU node-2\n")
        os.abort()
    elif action == "error":
        raise RuntimeError("HIP error: an illegal memory access was encountered\nCompile with TORCH_USE_HIP_DSA")
    elif action == "no_memory":
        raise torch.OutOfMemoryError("HIP out of memory.")
    elif action == "slow":
        time.sleep(fault["seconds"])
    elif action == "write":
        with open(fault["path"], "w") as stream:
            stream.write(fault["text"])
    else:
        raise ValueError(action)
