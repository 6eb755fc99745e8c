"""The stand-in ROCm refuses wrong calls, so the tests that rely on it can fail."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import rocm_stand_in
from tests.support.ansible import CHECKOUT

GPUS = [("0000:05:00.0", "gfx942"), ("0000:15:00.0", "gfx950")]
OPEN = """
import ctypes, os
from ctypes import c_float
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native import api, compiler, source
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native.gpu import Gpu

SUM, FLOAT, PLAIN, BF16, FP32 = (api.CONSTANTS[name] for name in (
    "ncclSum", "ncclFloat32", "rocblas_operation_none", "rocblas_datatype_bf16_r", "rocblas_datatype_f32_r"))
gpu, blas, rccl = Gpu("rocm", 0), api.load("rocm", "blas"), api.load("rocm", "collectives")
hip, host = gpu.runtime, ctypes.create_string_buffer(1024)
gpu.module, block = hip.get("load", compiler.build("gfx942")), hip.get("allocate", 512)

def gemm(operation=PLAIN, kind=BF16, leading=16):
    matrix = block, kind, leading
    shape = operation, PLAIN, 16, 16, 16
    blas.call("rocm_gemm", blas.get("create"), *shape, c_float(1), *matrix * 2, c_float(0), *matrix * 2, FP32, 0, 0, 0)

def add(ranks=1, rank=0, count=128, kind=FLOAT):
    group = rccl.get("join", ranks, rccl.get("unique_id"), rank)
    rccl.call("all_reduce", block, block, count, kind, SUM, group, None)

def fill(count=32):
    gpu.launch("fill_words", count, block, count, 0, 1)

def sweep_kernel(name):
    return hip.get("kernel", hip.get("load", compiler.build_sweep("gfx942", "scalar")), name)

sweep_kernel(b"sweep_scalar"), gpu.launch("fill_words", 1, block, 1, 0, 1, lds=gpu.lds_bytes)
gemm(), add(), fill(), gpu.read(block, 512)
"""
WRONG = {
    "hip.call('set_device', 2)": "hipErrorInvalidDevice",
    "hip.get('allocate', 4 << 20)": "hipErrorOutOfMemory",
    "gpu.read(block + 8, 512)": "hipErrorInvalidValue",
    "hip.call('free', block); gpu.read(block, 8)": "hipErrorInvalidValue",
    "hip.call('copy_to_gpu', host, block, 8, None)": "hipErrorInvalidValue",
    "hip.get('load', compiler.build('gfx950'))": "hipErrorNoBinaryForGpu",
    "hip.call('set_device', 1); fill()": "hipErrorInvalidDevice",
    "hip.call('free', block); fill()": "Memory access fault",
    "fill(33)": signal.strsignal(signal.SIGSEGV),
    "os.wait() if os.fork() else gpu.wait()": "hipErrorNotInitialized",
    "mark = hip.get('event', 0); hip.call('record', mark, None); hip.get('milliseconds', mark, mark)": "NotReady",
    "source.SOURCE += ' '; compiler.build('gfx942')": "not built from this source",
    "compiler.sweep_source.REGISTERS -= 1; compiler.build_sweep('gfx942', 'scalar')": "not built from this source",
    "sweep_kernel(b'sweep_floats')": "hipErrorNotFound",
    "gpu.launch('sweep_scalar', 1)": "hipErrorNotFound",
    "gpu.launch('fill_words', 1, block, 1, 0, 1, lds=(64 << 10) + 1)": "hipErrorInvalidValue",
    "source.family = lambda arch: 'CDNA9'; compiler.build('gfx942')": "unknown argument",
    "gemm(operation=0)": "invalid_value",
    "gemm(kind=14)": "not_implemented",
    "gemm(leading=8)": "invalid_size",
    "gemm(leading=32)": "Memory access fault",
    "add(rank=1)": "invalid argument",
    "add(count=129)": "invalid argument",
    "add(kind=8)": "invalid argument",
    "os.environ['NCCL_SOCKET_IFNAME'] = '=l'; add()": "internal error",
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    env = {**os.environ, **rocm_stand_in.environment(folder, gpus=GPUS), "PYTHONPATH": str(CHECKOUT / "collections")}

    def after_opening(code):
        argv = [sys.executable, "-S", "-c", OPEN + code]
        done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, timeout=60)
        return done.stderr + (signal.strsignal(-done.returncode) if done.returncode < 0 else "")

    assert after_opening("") == ""
    return after_opening


@pytest.mark.parametrize("code", WRONG)
def test_a_wrong_call_is_refused(outcome, code):
    assert WRONG[code] in outcome(code)
