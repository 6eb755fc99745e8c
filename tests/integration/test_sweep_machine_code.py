"""The sweep as AMD's real hiprtc compiles it. Run with -s to see the times, and the opcodes that it lacks."""

import functools
import pickle
import re
from collections import Counter

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native import source
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.kernels.program.native.sweep import operations

from tests.support import amd_opcodes, amd_software

BUILD = """
import pickle, sys, time
from plugins.module_utils._measure.kernels.program.native import compiler
from plugins.module_utils._measure.kernels.program.native.sweep.source import KERNELS
target, code, seconds = sys.argv[1], {}, {}
for kernel in ("", *KERNELS):
    began = time.process_time()
    code[kernel] = compiler.build_sweep(target, kernel) if kernel else compiler.build(target)
    seconds[kernel or "the other kernels"] = round(time.process_time() - began, 2)
del code[""]
sys.stdout.buffer.write(pickle.dumps((code, seconds)))
"""
# Opcodes that the compiler must not optimise away: on every target, on the known targets, and on one target.
ON_EVERY_TARGET = {
    "floats": "v_add_f64 v_mul_f64 v_fmac?_f64 v_(dual_)?add_f32 v_(dual_)?mul_f32 v_div_fixup_f32 v_cvt_f32_f64",
    "integers": "v_mul_hi_u32 v_mul_lo_u32 v_bcnt_u32_b32 v_bfrev_b32 v_ashrrev_i64",
    "memory": "ds_(write|store)_b8 ds_(read|load)_b128 ds_add_u64 ds_add_f32 ds_cmpst global_atomic_xor",
}
ON_KNOWN_TARGETS = {
    "floats": "v_pk_fma_f16 v_exp_f32 v_log_f32 v_rsq_f64 v_sin_f32",
    "integers": "ds_bpermute_b32 _dpp",
    "scalar": "s_mul_(hi_u32|u64) s_bcnt1_i32_b32 s_ashr_i64",
}
TARGETS = {
    "gfx90a": "v_pk_fma_f32 v_mfma_f64_16x16x4f64 v_mfma_i32_32x32x8i8",
    "gfx942": "v_cvt_pk_bf8_f32 v_mfma_f32_32x32x4_xf32 v_mfma_f32_32x32x16_fp8_fp8",
    "gfx950": "v_cvt_pk_bf16_f32 v_mfma_scale_f32_32x32x64_f8f6f4.*cbsz:4 v_mfma_scale_f32_16x16x128_f8f6f4.*cbsz:2",
    "gfx1100": "v_wmma_i32_16x16x16_iu8",
    "gfx1151": "v_wmma_f32_16x16x16_bf16",
    "gfx1201": "v_wmma_f32_16x16x16_fp8_fp8 v_cvt_f32_fp8",
    "gfx1030": "",  # the portable kernels
}


@functools.cache
def compiled(target):
    done = amd_software.python(["-c", BUILD, target], stdin=b"", env={"PYTHONPATH": "/checkout"})
    assert done.returncode == 0, done.stderr.decode()
    code, seconds = pickle.loads(done.stdout)
    print(f"{target}, CPU seconds: {seconds}")
    return code


@pytest.mark.parametrize("target", TARGETS)
def test_the_machine_code_has_the_sweeps_operations(target):
    texts = {kernel: amd_software.disassemble(code) for kernel, code in compiled(target).items()}
    wanted = [*ON_EVERY_TARGET.items(), *(ON_KNOWN_TARGETS.items() if TARGETS[target] else ()), ("", TARGETS[target])]
    texts[""] = "".join(texts.values())
    assert [name for kernel, names in wanted for name in names.split() if not re.search(name, texts[kernel])] == []
    products = sum(len(kind.of(source.family(target))) for kind in operations.KINDS if kind.kernel == "matrix")
    assert len(re.findall(r"v_mfma|v_wmma", texts["matrix"])) >= products
    assert len(set(re.findall(r"\bv\d+", texts["registers"]))) >= operations.REGISTERS
    assert len(set(re.findall(r"\ba\d+", texts["registers"]))) >= operations.REGISTERS * target.startswith("gfx9")
    assert not re.search(r"scratch_|buffer_store", texts["registers"]), "The registers spill to memory."


@pytest.mark.parametrize("library", amd_opcodes.LIBRARIES)
def test_the_sweep_covers_95_percent_of_the_instructions_in_amds_libraries(library):
    ours = {amd_opcodes.counted(name) for code in compiled(amd_opcodes.GPU).values() for name in amd_opcodes.of(code)}
    theirs = Counter()
    for name, count in amd_opcodes.census()[library].items():
        theirs[amd_opcodes.counted(name)] += count
    del theirs[None]
    rest = {name: count / theirs.total() for name, count in theirs.most_common() if name not in ours}
    print(f"{library}: {1 - sum(rest.values()):.1%}; the rest:", *(f"{name} {n:.3%}" for name, n in rest.items()))
    assert sum(rest.values()) <= 0.05
