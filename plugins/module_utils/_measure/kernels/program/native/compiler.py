"""Compile the kernels. This runs in a process of its own: an old hiprtc crashes on a target that it does not know."""

from __future__ import annotations

import ctypes

from ..workers import UnableError
from . import api, source
from .sweep import source as sweep_source


def load(platform: str) -> None:
    api.load(platform, "compiler")


def build(arch: str) -> bytes:
    return compile_text(arch, source.SOURCE)


def build_sweep(arch: str, kernel: str) -> bytes:
    return compile_text(arch, sweep_source.text(kernel))


def compile_text(arch: str, text: str) -> bytes:
    platform = api.platform_of(arch)
    compiler = api.load(platform, "compiler")
    program = compiler.get("create", text.encode(), b"gpuops", 0, None, None)
    target = [f"--offload-arch={arch}", "-O3"] if platform == "rocm" else [f"--gpu-architecture={arch}"]
    options = [option.encode() for option in (*target, f"-D{source.family(arch)}=1")]
    try:
        compiler.call("compile", program, len(options), (ctypes.c_char_p * len(options))(*options))
    except api.StatusError as error:
        lines = _read(compiler, program, "log").rstrip(b"\0").decode(errors="replace").splitlines()
        raise UnableError(f"{error}: {next((line for line in lines if 'error' in line), ' '.join(lines))}") from None
    return _read(compiler, program, "code")


def _read(compiler: api.Library, program: int, what: str) -> bytes:
    size = ctypes.c_size_t()
    compiler.call(f"{what}_size", program, size)
    buffer = ctypes.create_string_buffer(size.value + 1)
    compiler.call(what, program, buffer)
    return buffer.raw[: size.value]
