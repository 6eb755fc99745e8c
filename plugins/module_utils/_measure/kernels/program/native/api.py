"""The vendors' C functions, under one set of names. The tests compare the ROCm column with AMD's headers."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, c_char, c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_void_p
from typing import Any, NamedTuple

from ..workers import PartnerError, UnableError
from . import libraries


class Properties(ctypes.Structure):
    """hipDeviceProp_tR0600. Only the gfx target is read from it, since no other call gives that."""

    _fields_ = (("before", c_size_t * 145), ("gcnArchName", c_char * 256), ("after", c_size_t * 7))


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", c_ubyte * 128),)


class Function(NamedTuple):
    rocm: str | None
    cuda: str | None
    arguments: tuple[Any, ...]
    result: Any = c_int  # a status, which is 0 for success


HANDLE, OUT_HANDLE, OUT_INT, OUT_SIZE = c_void_p, POINTER(c_void_p), POINTER(c_int), POINTER(c_size_t)
_COPY = (c_void_p, c_void_p, c_size_t, HANDLE)
_MATRIX = (c_void_p, c_int, c_int)  # its address, type and leading dimension
_GEMM = (HANDLE, *[c_int] * 5, POINTER(c_float), *_MATRIX, *_MATRIX, POINTER(c_float), *_MATRIX)
_ALL_REDUCE = (c_void_p, c_void_p, c_size_t, c_int, c_int, HANDLE, HANDLE)
_LAUNCH = (HANDLE, *[c_uint] * 7, HANDLE, OUT_HANDLE, OUT_HANDLE)
_CREATE_PROGRAM = (OUT_HANDLE, c_char_p, c_char_p, c_int, POINTER(c_char_p), POINTER(c_char_p))

FUNCTIONS = {
    "runtime": {
        "error_name": Function("hipDrvGetErrorName", "cuGetErrorName", (c_int, POINTER(c_char_p))),
        "init": Function("hipInit", "cuInit", (c_uint,)),
        "version": Function("hipRuntimeGetVersion", "cuDriverGetVersion", (OUT_INT,)),
        "count": Function("hipGetDeviceCount", "cuDeviceGetCount", (OUT_INT,)),
        "name": Function("hipDeviceGetName", "cuDeviceGetName", (c_char_p, c_int, c_int)),
        "address": Function("hipDeviceGetPCIBusId", "cuDeviceGetPCIBusId", (c_char_p, c_int, c_int)),
        "total_bytes": Function("hipDeviceTotalMem", "cuDeviceTotalMem_v2", (OUT_SIZE, c_int)),
        "attribute": Function("hipDeviceGetAttribute", "cuDeviceGetAttribute", (OUT_INT, c_int, c_int)),
        "properties": Function("hipGetDevicePropertiesR0600", None, (POINTER(Properties), c_int)),
        "set_device": Function("hipSetDevice", None, (c_int,)),
        "context": Function(None, "cuDevicePrimaryCtxRetain", (OUT_HANDLE, c_int)),
        "set_context": Function(None, "cuCtxSetCurrent", (HANDLE,)),
        "synchronize": Function("hipDeviceSynchronize", "cuCtxSynchronize", ()),
        "memory": Function("hipMemGetInfo", "cuMemGetInfo_v2", (OUT_SIZE, OUT_SIZE)),
        "allocate": Function("hipMalloc", "cuMemAlloc_v2", (OUT_HANDLE, c_size_t)),
        "free": Function("hipFree", "cuMemFree_v2", (c_void_p,)),
        "allocate_pinned": Function("hipHostMalloc", "cuMemHostAlloc", (OUT_HANDLE, c_size_t, c_uint)),
        "free_pinned": Function("hipHostFree", "cuMemFreeHost", (c_void_p,)),
        "set_bytes": Function("hipMemsetD8", "cuMemsetD8_v2", (c_void_p, c_ubyte, c_size_t)),
        "copy_to_gpu": Function("hipMemcpyHtoDAsync", "cuMemcpyHtoDAsync_v2", _COPY),
        "copy_to_host": Function("hipMemcpyDtoHAsync", "cuMemcpyDtoHAsync_v2", _COPY),
        "copy": Function("hipMemcpyDtoDAsync", "cuMemcpyDtoDAsync_v2", _COPY),
        "can_reach": Function("hipDeviceCanAccessPeer", "cuDeviceCanAccessPeer", (OUT_INT, c_int, c_int)),
        "reach_device": Function("hipDeviceEnablePeerAccess", None, (c_int, c_uint)),
        "reach_context": Function(None, "cuCtxEnablePeerAccess", (HANDLE, c_uint)),
        "load": Function("hipModuleLoadData", "cuModuleLoadData", (OUT_HANDLE, c_void_p)),
        "kernel": Function("hipModuleGetFunction", "cuModuleGetFunction", (OUT_HANDLE, HANDLE, c_char_p)),
        "allow": Function(None, "cuFuncSetAttribute", (HANDLE, c_int, c_int)),
        "launch": Function("hipModuleLaunchKernel", "cuLaunchKernel", _LAUNCH),
        "event": Function("hipEventCreateWithFlags", "cuEventCreate", (OUT_HANDLE, c_uint)),
        "record": Function("hipEventRecord", "cuEventRecord", (HANDLE, HANDLE)),
        "milliseconds": Function("hipEventElapsedTime", "cuEventElapsedTime", (POINTER(c_float), HANDLE, HANDLE)),
    },
    "compiler": {
        "error_text": Function("hiprtcGetErrorString", "nvrtcGetErrorString", (c_int,), c_char_p),
        "create": Function("hiprtcCreateProgram", "nvrtcCreateProgram", _CREATE_PROGRAM),
        "compile": Function("hiprtcCompileProgram", "nvrtcCompileProgram", (HANDLE, c_int, POINTER(c_char_p))),
        "log_size": Function("hiprtcGetProgramLogSize", "nvrtcGetProgramLogSize", (HANDLE, OUT_SIZE)),
        "log": Function("hiprtcGetProgramLog", "nvrtcGetProgramLog", (HANDLE, c_char_p)),
        "code_size": Function("hiprtcGetCodeSize", "nvrtcGetCUBINSize", (HANDLE, OUT_SIZE)),
        "code": Function("hiprtcGetCode", "nvrtcGetCUBIN", (HANDLE, c_char_p)),
    },
    "blas": {
        "error_text": Function("rocblas_status_to_string", "cublasGetStatusName", (c_int,), c_char_p),
        "create": Function("rocblas_create_handle", "cublasCreate_v2", (OUT_HANDLE,)),
        "rocm_gemm": Function("rocblas_gemm_ex", None, (*_GEMM, *_MATRIX, c_int, c_int, c_int, c_uint)),
        "cuda_gemm": Function(None, "cublasGemmEx", (*_GEMM, c_int, c_int)),
    },
    "collectives": {
        "error_text": Function("ncclGetErrorString", "ncclGetErrorString", (c_int,), c_char_p),
        "unique_id": Function("ncclGetUniqueId", "ncclGetUniqueId", (POINTER(UniqueId),)),
        "join": Function("ncclCommInitRank", "ncclCommInitRank", (OUT_HANDLE, c_int, UniqueId, c_int)),
        "all_reduce": Function("ncclAllReduce", "ncclAllReduce", _ALL_REDUCE),
    },
}

# By their names in the vendors' headers. The runtimes' statuses have the same numbers under CUDA.
CONSTANTS = {
    "hipErrorOutOfMemory": 2,
    "hipErrorECCNotCorrectable": 214,
    "hipErrorIllegalAddress": 700,
    "hipErrorLaunchTimeOut": 702,
    "hipErrorPeerAccessAlreadyEnabled": 704,
    "hipErrorLaunchFailure": 719,
    "hipErrorUnknown": 999,
    "hipDeviceAttributeIntegrated": 16,
    "hipDeviceAttributeMultiprocessorCount": 63,
    "hipDeviceAttributeMaxSharedMemoryPerBlock": 74,
    "rocblas_operation_none": 111,
    "rocblas_datatype_f32_r": 151,
    "rocblas_datatype_bf16_r": 168,
    "rocblas_gemm_algo_standard": 0,
    "ncclRemoteError": 6,
    "ncclSum": 0,
    "ncclFloat32": 7,
    "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT": 16,
    "CU_DEVICE_ATTRIBUTE_INTEGRATED": 18,
    "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": 75,
    "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": 76,
    "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 97,
    "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": 8,
    "CUBLAS_OP_N": 0,
    "CUDA_R_16BF": 14,
    "CUBLAS_COMPUTE_32F": 68,
    "CUBLAS_GEMM_DEFAULT": -1,
}
# The statuses that count against the device. Any other only means that the work cannot be done here.
_FAULTS = [
    CONSTANTS[f"hipError{name}"]
    for name in ("ECCNotCorrectable", "IllegalAddress", "LaunchTimeOut", "LaunchFailure", "Unknown")
]


class StatusError(UnableError):
    """A call that was refused."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Library:
    def __init__(self, platform: str, part: str) -> None:
        self.platform, self.part = platform, part
        path = libraries.find(platform).get(part)
        if not path:
            raise UnableError(f"{libraries.NAMES[platform][part]} is missing")
        self._library = ctypes.CDLL(path)

    def _function(self, name: str) -> Any:
        entry = FUNCTIONS[self.part][name]
        function = getattr(self._library, getattr(entry, self.platform))
        if function.argtypes is None:
            function.argtypes, function.restype = entry.arguments, entry.result
        return function

    def call(self, name: str, *arguments: Any) -> None:
        function = self._function(name)
        status = function(*arguments)
        if status:
            message = f"{function.__name__} gave {self._describe(status)}"
            if self.part == "collectives" and status == CONSTANTS["ncclRemoteError"]:
                raise PartnerError(message)
            on_gpu = self.part == "collectives" and name != "unique_id"
            if on_gpu or (self.part == "runtime" and status in _FAULTS):
                raise RuntimeError(message)
            raise StatusError(message, status)

    def get(self, name: str, *arguments: Any) -> Any:
        """Call a function whose first argument takes its answer."""
        answer = FUNCTIONS[self.part][name].arguments[0]._type_()
        self.call(name, answer, *arguments)
        return getattr(answer, "value", answer)

    def _describe(self, status: int) -> str:
        text = c_char_p()
        if self.part == "runtime":
            self._function("error_name")(status, text)
        else:
            text.value = self._function("error_text")(status)
        return f"{(text.value or b'an error').decode(errors='replace')} ({status})"


@functools.cache
def load(platform: str, part: str) -> Library:
    os.environ.update(AMD_COMGR_CACHE="0", CUDA_CACHE_DISABLE="1")  # both would write into the home folder
    return Library(platform, part)


def platform_of(arch: str) -> str:
    return "rocm" if arch.startswith("gfx") else "cuda"
