"""The native back end against AMD's real compiler, headers and runtime. None of this needs a GPU."""

import ctypes
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.device import Device
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native import api, exact

from tests.lab.system import install_packages
from tests.support import amd_software, debian

ENV = {"PYTHONPATH": "/checkout"}
BUILD = """
import os, sys
from plugins.module_utils._measure.kernels.program.native import compiler
code = compiler.build(sys.argv[1])
assert os.listdir("/tmp") == [], "left in the home folder or the temporary one"
sys.stdout.buffer.write(code)
"""
CDNA, RDNA = {"HW_ID", "XCC_ID"}, {"HW_ID1"}
WMMA = {"v_wmma_f32_16x16x16_bf16", "v_wmma_f32_16x16x16_f16"}
FP8 = "v_mfma_f32_16x16x32_fp8_fp8"
TARGETS = {
    "gfx90a": ({"v_mfma_f32_16x16x16bf16_1k", "v_mfma_f32_16x16x16f16"}, {"HW_ID"}),
    "gfx942": ({"v_mfma_f32_16x16x16_bf16", "v_mfma_f32_16x16x16_f16", FP8}, CDNA),
    "gfx950": ({"v_mfma_f32_16x16x32_bf16", "v_mfma_f32_16x16x32_f16", FP8}, CDNA),
    "gfx1100": (WMMA, RDNA),
    "gfx1151": (WMMA, RDNA),
    "gfx1201": ({*WMMA, "v_wmma_f32_16x16x16_fp8_fp8"}, RDNA),
    "gfx1030": (set(), set()),  # the portable kernels
}


@pytest.mark.parametrize("target", TARGETS)
def test_hiprtc_compiles_the_kernels_with_their_matrix_instructions(target):
    done = amd_software.python(["-c", BUILD, target], stdin=b"", env=ENV)
    assert done.returncode == 0, done.stderr.decode()
    text, (instructions, registers) = amd_software.disassemble(done.stdout), TARGETS[target]
    assert set(re.findall(r"v_(?:mfma|wmma)\w+", text)) == instructions
    assert set(re.findall(r"HW_REG_(?:WAVE_)?(HW_ID1?|XCC_ID)\b", text)) == registers
    assert re.search(r"v_(pk_|dual_)?(fmac|fma)_f32", text.partition("exact:")[2].partition("fill_words:")[0])
    # The host asks for no type that the kernel lacks: one for each instruction, and FP32.
    assert len(exact.types(Device(0, "", "", target, 0))) == len(instructions) + 1


def test_the_sandboxs_tmp_stays_empty_when_the_checkout_is_under_tmp(monkeypatch):
    root = amd_software.include().with_name("root")
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="a clone") as clone:
        Path(clone, ".cache").mkdir()
        monkeypatch.setattr(debian, "CHECKOUT", Path(clone))
        done = debian.run(root, ["/usr/bin/python3", "-c", "import os; print(*map(os.listdir, ['/tmp', '/checkout']))"])
    assert done.stdout == "[] ['.cache']\n", done.stderr


def test_an_unknown_target_fails_with_hiprtcs_error():
    done = amd_software.python(["-c", BUILD, "gfx9999"], env=ENV)
    assert done.returncode and "hiprtcCompileProgram gave HIPRTC_ERROR" in done.stderr, done.stderr


def test_the_real_runtime_with_no_gpu_is_unknown():
    code = (
        "import json; from plugins.module_utils._measure.kernels.verify import verify\n"
        "print(json.dumps(verify({'backend': 'native'}, lambda: {'gpus': [], 'variables': {}})))"
    )
    done = amd_software.python(code, env=ENV)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    [finding] = result["findings"]
    assert (result["verdict"], finding["check"], result["measurements"]["backend"]) == (
        "unknown",
        "torch.build",
        "native",
    )
    assert finding["summary"] == "HIP sees no GPU: hipInit gave hipErrorNoDevice (100)."


def test_the_real_libraries_export_every_function():
    code = """from plugins.module_utils._measure.kernels.program.native import api
for part in ("runtime", "compiler"):
    print(*(api.load("rocm", part)._function(name).__name__ for name, f in api.FUNCTIONS[part].items() if f.rocm))"""
    done = amd_software.python(code, env=ENV)
    assert {"hipGetDevicePropertiesR0600", "hiprtcGetCode"} <= set(done.stdout.split()), done.stderr


# Two types agree if a call passes them alike, and a pointer's target agrees too where ctypes names one.
PRELUDE = """
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <rocblas/rocblas.h>
#include <rccl/rccl.h>
template <int size> struct Record { char bytes[size]; };
template <class Real, class Ours> constexpr bool agree() {
  using R = std::remove_cv_t<Real>;
  if constexpr (std::is_void_v<Ours> || std::is_void_v<R>) return true;
  else if constexpr (std::is_pointer_v<R> && std::is_pointer_v<Ours>)
    return agree<std::remove_pointer_t<R>, std::remove_pointer_t<Ours>>();
  else if constexpr (std::is_enum_v<R>) return std::is_same_v<Ours, int> && sizeof(R) == sizeof(int);
  else if constexpr (std::is_class_v<R>) return std::is_same_v<Ours, Record<sizeof(R)>>;
  else return std::is_same_v<R, Ours>;
}
template <class... Ours, class Result, class... Real> constexpr bool matches(Result (*)(Real...)) {
  if constexpr (sizeof...(Ours) != sizeof...(Real) + 1) return false;
  else return []<class OurResult, class... Arguments>(std::tuple<OurResult, Arguments...>*) {
    return agree<Result, OurResult>() && (agree<Real, Arguments>() && ...);
  }((std::tuple<Ours...>*)nullptr);
}
"""
C_TYPES = {
    ctypes.c_int: "int", ctypes.c_uint: "unsigned", ctypes.c_size_t: "size_t", ctypes.c_ubyte: "unsigned char",
    ctypes.c_float: "float", ctypes.c_void_p: "void*", ctypes.c_char_p: "char*",
}  # fmt: skip


def c_type(kind):
    if kind in C_TYPES:
        return C_TYPES[kind]
    return f"Record<{ctypes.sizeof(kind)}>" if issubclass(kind, ctypes.Structure) else f"{c_type(kind._type_)}*"


def signature(function):
    return f"matches<{', '.join(map(c_type, (function.result, *function.arguments)))}>(&{function.rocm})"


def false_claims(claims):
    install_packages({"/usr/bin/g++": "g++"})
    flags = ["-std=c++20", "-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__", "-D__HIP_DISABLE_CPP_FUNCTIONS__"]
    text = PRELUDE + "".join(f'static_assert({claim}, "claim {n}");\n' for n, claim in enumerate(claims))
    argv = ["g++", *flags, "-I", amd_software.include(), "-x", "c++", "-"]
    errors = subprocess.run(argv, input=text, capture_output=True, text=True, timeout=300).stderr
    numbers = re.findall(r"error: static assertion failed: claim (\d+)", errors)
    assert len(numbers) == errors.count("error:"), errors
    return [claims[int(number)] for number in numbers]


def test_every_signature_struct_and_constant_matches_the_headers():
    functions = [function for part in api.FUNCTIONS.values() for function in part.values() if function.rocm]
    constants = [f"{name} == {value}" for name, value in api.CONSTANTS.items() if not name.startswith("CU")]
    name = api.Properties.gcnArchName
    layout = [
        f"offsetof(hipDeviceProp_tR0600, gcnArchName) == {name.offset}",
        f"sizeof(hipDeviceProp_tR0600::gcnArchName) == {name.size}",
        "hipSuccess == 0 && HIPRTC_SUCCESS == 0 && rocblas_status_success == 0 && ncclSuccess == 0",
    ]
    allocate, join = api.FUNCTIONS["runtime"]["allocate"], api.FUNCTIONS["collectives"]["join"]
    wrong = [
        signature(allocate._replace(arguments=(api.OUT_HANDLE, ctypes.c_int))),
        signature(allocate._replace(arguments=(api.OUT_INT, ctypes.c_size_t))),
        signature(allocate._replace(arguments=allocate.arguments[:1])),
        signature(join._replace(arguments=(api.OUT_HANDLE, ctypes.c_int, ctypes.c_void_p, ctypes.c_int))),
    ]
    assert false_claims([*map(signature, functions), *constants, *layout, *wrong]) == wrong
