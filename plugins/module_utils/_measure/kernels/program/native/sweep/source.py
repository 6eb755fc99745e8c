"""The sweep's kernels, written out from the table of operations. One text serves hiprtc and nvrtc."""

from __future__ import annotations

from ...device import STRIDE
from ..source import COMMON
from .answers import TYPES
from .operands import ROWS
from .operations import KINDS, REGISTERS, Kind

# By kernel: the words that a thread draws in each round, and the number that makes them its own.
KERNELS = {
    "floats": (3, "threadIdx.x"),
    "integers": (3, "threadIdx.x"),
    "memory": (3, "threadIdx.x"),
    "registers": (1, "threadIdx.x"),
    "scalar": (3, "WAVE"),
    "matrix": (16, "MATRIX_THREAD"),
}
SAMPLE_WORDS = 64  # of each thread of the first block: its last three operands, and then each operation's result
CACHE_BYTES = {"rocm": 16 << 10, "cuda": 192 << 10}  # what is read twice, to come from the first level

_PLATFORMS = r"""
#define AMD (CDNA2 || CDNA3 || CDNA4 || RDNA3 || RDNA4)
#define NVIDIA (AMPERE || ADA)
#ifdef __CUDACC_RTC__
#define COPY memcpy
#else
#define COPY __builtin_memcpy
#endif
template <class T, class From> INLINE T as(const From* from) {
  T value;
  COPY(&value, from, sizeof value);
  return value;
}
#define AS(type, word) as<type>(x + word)
struct Two { u32 at[2]; };

#if AMD
#define VECTOR(name, type, count) typedef type name##count __attribute__((vector_size(count * sizeof(type))));
#define VECTORS(name, type) VECTOR(name, type, 2) VECTOR(name, type, 4) VECTOR(name, type, 8) VECTOR(name, type, 16)
VECTORS(Halves, _Float16) VECTORS(Shorts, short) VECTORS(Floats, float) VECTORS(Ints, int) VECTOR(Doubles, double, 4)
#define PACKED_FMA __builtin_elementwise_fma
INLINE Halves2 to_halves(Floats2 a) { return __builtin_convertvector(a, Halves2); }
INLINE Floats2 from_halves(Halves2 a) { return __builtin_convertvector(a, Floats2); }
#if CDNA4
VECTORS(Brains, __bf16)
INLINE u32 to_bf16(float a) { Brains2 pair = __builtin_convertvector((Floats2{a, 0}), Brains2); return as<u32>(&pair); }
#endif
#if CDNA3 || CDNA4 || RDNA4
#define SMALL(name, theirs) \
  INLINE u32 to_##name(float a) { return __builtin_amdgcn_cvt_pk_##theirs##_f32(a, 0.0f, 0, false) & 255; } \
  INLINE float from_##name(u32 a) { return __builtin_amdgcn_cvt_f32_##theirs(a, 0); }
SMALL(e4m3, fp8) SMALL(e5m2, bf8)
#endif
#define FROM_LANE(value, lane) (u32)__builtin_amdgcn_ds_bpermute(4 * (lane), value)
#define FROM_NEIGHBOUR(value) (u32)__builtin_amdgcn_mov_dpp((int)(value), 0xB1, 15, 15, true)
#define BALLOT(value) (u64)__ballot(value)
#define WAVE (u32)__builtin_amdgcn_readfirstlane(threadIdx.x / LANES)
INLINE u32 simd_id() { return LANES == 64 ? FIELD(4, 4, 2) : FIELD(23, 8, 2); }
#else
#define WAVE threadIdx.x / LANES
#endif

#if NVIDIA
struct Halves2 { u32 bits; };
struct Floats2 { float low, high; };
struct Doubles2 { double low, high; };
struct Four { u32 at[4]; };
#define FMA(name, type) INLINE u32 fma_##name(u32 a, u32 b, u32 c) { \
  asm("fma.rn." type " %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b)); return c; }
FMA(f16, "f16x2") FMA(bf16, "bf16x2")
#define PACKED_FMA(a, b, c) fma_f16((a).bits, (b).bits, (c).bits)
INLINE u32 to_halves(Floats2 a) {
  u32 pair; asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(a.high), "f"(a.low)); return pair; }
INLINE float from_half(unsigned short a) { float wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a)); return wide; }
INLINE Floats2 from_halves(Halves2 a) { return {from_half(a.bits), from_half(a.bits >> 16)}; }
INLINE u32 to_bf16(float a) { unsigned short one; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(one) : "f"(a)); return one; }
#define APPROXIMATE(name) INLINE float name##_approx(float a) { asm(#name ".approx.f32 %0, %0;" : "+f"(a)); return a; }
APPROXIMATE(ex2) APPROXIMATE(lg2) APPROXIMATE(sqrt) APPROXIMATE(rsqrt)
APPROXIMATE(rcp) APPROXIMATE(sin) APPROXIMATE(cos) APPROXIMATE(tanh)
#define FROM_LANE(value, lane) __shfl_sync(~0u, value, lane)
#define FROM_NEIGHBOUR(value) __shfl_xor_sync(~0u, value, 1)
#define BALLOT(value) __ballot_sync(~0u, value)
#define MMA(name, shape) INLINE Four mma_##name(Four a, Two b, Four c) { \
  asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
    : "+r"(c.at[0]), "+r"(c.at[1]), "+r"(c.at[2]), "+r"(c.at[3]) \
    : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[0]), "r"(b.at[1])); \
  return c; }
MMA(f16, "m16n8k16.row.col.f32.f16.f16.f32") MMA(bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(tf32, "m16n8k8.row.col.f32.tf32.tf32.f32") MMA(s8, "m16n8k32.row.col.s32.s8.s8.s32")
INLINE Doubles2 mma_f64(double a, double b, Doubles2 c) {
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
    : "+d"(c.low), "+d"(c.high) : "d"(a), "d"(b));
  return c; }
#if ADA
#define SMALL(name) MMA(name, "m16n8k32.row.col.f32." #name "." #name ".f32") \
  INLINE u32 to_##name(float a) { unsigned short pair; \
    asm("cvt.rn.satfinite." #name "x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(a)); return pair & 255; } \
  INLINE float from_##name(u32 a) { u32 pair; \
    asm("cvt.rn.f16x2." #name "x2 %0, %1;" : "=r"(pair) : "h"((unsigned short)a)); return from_half(pair); }
SMALL(e4m3) SMALL(e5m2)
#endif
INLINE u32 simd_id() { u32 id; asm volatile("mov.u32 %0, %%warpid;" : "=r"(id)); return id % 4; }
#elif !AMD
INLINE u32 simd_id() { return 0; }
#endif
#if AMD || NVIDIA
INLINE Halves2 HALVES(u32 bits) { return as<Halves2>(&bits); }
#endif
// On RDNA3 both halves of a wave must hold the same factors.
#if RDNA3
#define MATRIX_THREAD threadIdx.x & ~16u
#else
#define MATRIX_THREAD threadIdx.x
#endif
"""

_TOOLS = r"""
extern __shared__ Words lds[];
struct Wave { u64 digest; u32 first_place, last_place; };

template <class T> INLINE u64 bits(T value) {
  u64 words[(sizeof(T) + 7) / 8] = {}, folded = 0;
  COPY(words, &value, sizeof value);
  for (u64 word : words) folded = (folded << 7 | folded >> 57) ^ word;
  return folded;
}

// A thread's cell, which is another in each round, and no other thread's.
INLINE u32 cell_of(u32 thread, u32 turn) { return (thread * (2 * turn + 1) + turn) % 256; }

// Each thread writes its cell, and reads the next thread's.
template <class T> INLINE T pass_on(Words* place, u32 turn, T value) {
  ((T*)place)[cell_of(threadIdx.x, turn)] = value;
  __syncthreads();
  value = ((T*)place)[cell_of(threadIdx.x + 1, turn)];
  __syncthreads();
  return value;
}

// Each thread sets its cell, and the next thread changes that. With one change to a cell, no order can differ.
template <class T, class Change> INLINE T atomically(Words* place, u32 turn, T first, T given, Change change) {
  T* own = (T*)place + cell_of(threadIdx.x, turn);
  *own = first;
  __syncthreads();
  change((T*)place + cell_of(threadIdx.x + 255, turn), given);
  __syncthreads();
  first = *(volatile T*)own;
  __syncthreads();
  return first;
}
#define CHANGE(name, how) struct name { template <class T> __device__ void operator()(T* cell, T given) { how; } };
CHANGE(Add, atomicAdd(cell, given)) CHANGE(Max, atomicMax(cell, given)) CHANGE(Xor, atomicXor(cell, given))
CHANGE(Swap, atomicCAS(cell, *cell ^ (given & 1), given))

// All of it is written before any is read, so that a write to the wrong address shows. These give the wrong bits.
INLINE u64 lds_pattern(u64 word, u32 pairs) {
  u64 wrong = 0;
  _Pragma("unroll 1") for (u32 i = threadIdx.x; i < pairs; i += 256) lds[i] = Words{{word + i * STRIDE, ~word - i}};
  __syncthreads();
  _Pragma("unroll 1") for (u32 i = threadIdx.x; i < pairs; i += 256) {
    Words read = lds[i];
    wrong |= (read.at[0] ^ (word + i * STRIDE)) | (read.at[1] ^ (~word - i));
  }
  __syncthreads();
  return wrong;
}

INLINE u64 read_cached(const Words* cached, u32 turn, u64 seed) {
  u64 wrong = 0;
  _Pragma("unroll 1") for (u32 i = threadIdx.x; i < 2 * CACHE_PAIRS; i += 256) {
    u64 place = turn * CACHE_PAIRS + i % CACHE_PAIRS;
    Words read = cached[place];
    wrong |= (read.at[0] ^ (seed + 2 * place * STRIDE)) | (read.at[1] ^ (seed + (2 * place + 1) * STRIDE));
  }
  return wrong;
}

// The compiler does not know the number of passes, so it must keep every value in a register of its own.
// CDNA has as many again for the sums of matrix products. There a pattern waits, and adds its wrong bits.
INLINE u32 registers(u32 word, u32 passes) {
  u32 held[REGISTERS], digest = 0;
#if LANES == 64 && __AMDGCN__
  u32 sums[REGISTERS];
  _Pragma("unroll") for (u32 i = 0; i < REGISTERS; i++) asm volatile("" : "=a"(sums[i]) : "0"(word + i * 0x85EBCA6Bu));
#endif
  _Pragma("unroll") for (u32 i = 0; i < REGISTERS; i++) held[i] = word ^ i * 0x9E3779B9u;
  _Pragma("unroll 1") do {
    _Pragma("unroll") for (u32 i = 0; i < REGISTERS; i++) held[i] += held[(i + 1) % REGISTERS] ^ word;
  } while (--passes);
  _Pragma("unroll") for (u32 i = 0; i < REGISTERS; i++) digest = (digest << 7 | digest >> 25) + held[i];
#if LANES == 64 && __AMDGCN__
  u32 wrong = 0;
  _Pragma("unroll") for (u32 i = 0; i < REGISTERS; i++) {
    asm volatile("" : "+a"(sums[i]) : "v"(digest));
    wrong |= (sums[i] - word) ^ i * 0x85EBCA6Bu;
  }
  digest += wrong;
#endif
  return digest;
}

#define OPERATION(number, ...) const u64 result##number = bits(__VA_ARGS__);
#define FOLD(number) digest = (digest << 23 | digest >> 41) * STRIDE + result##number;
#define KEEP(number) sample[3 + number] = result##number;
"""

# Every block does the very same work, so each of its waves can be compared with that wave of all other blocks.
_KERNEL = r"""
KERNEL sweep_{name}(Wave* waves, const Words* __restrict__ masks, u64* samples, Words* scratches, const Words* cached,
                    u64 seed, u32 kind, u32 rounds, u32 lds_pairs, u32 passes) {{
  const u32 thread = {thread}, first_place = unit_id() << 2 | simd_id();
  Words* scratch = scratches + 256 * blockIdx.x;
  u64 digest = 0, *sample = samples + {sample_words} * threadIdx.x;
  _Pragma("unroll 1") for (u32 turn = 0; turn < rounds; turn++) {{
    const bool is_kept = turn + 1 == rounds && !blockIdx.x;
    u64 x[{words}];
    _Pragma("unroll") for (u32 i = 0; i < {words}; i++) {{
      Words mask = masks[(turn + {row}) % {rows} * 3 + {operand}];
      x[i] = (scramble(seed + ((u64)turn << 12 | thread << 4 | i)) & mask.at[0]) | mask.at[1];
      if (i < 3 && is_kept) sample[i] = x[i];
    }}
{kinds}  }}
  Wave* wave = waves + THREAD / LANES;
  atomicAdd(&wave->digest, scramble(digest + threadIdx.x));
  if (threadIdx.x % LANES == 0) wave->first_place = first_place, wave->last_place = unit_id() << 2 | simd_id();
}}
"""


def _kind(number: int, kind: Kind) -> str:
    def each(line: str) -> str:
        return "".join(
            f"#if {' || '.join(operation.families) or 1}\n      {line.format(place, operation.code)}\n#endif\n"
            for place, operation in enumerate(kind.operations)
        )

    kept = f"      if (is_kept) {{\n{each('KEEP({0})')}      }}\n"
    return f"    if (kind == {number}) {{\n{each('OPERATION({0}, {1}) FOLD({0})')}{kept}    }}\n"


def _kernel(name: str, words: int, thread: str) -> str:
    """A matrix instruction mixes a wave's lanes, so they share a row: one lane's NaN would hide all the others."""
    row, operand = ("threadIdx.x / LANES * 37", "(i < 8 ? i / 4 : 2)") if name == "matrix" else ("thread", "i")
    kinds = "".join(_kind(number, kind) for number, kind in enumerate(KINDS) if kind.kernel == name)
    sizes = {"words": words, "rows": ROWS, "sample_words": SAMPLE_WORDS}
    return _KERNEL.format(name=name, thread=thread, row=row, operand=operand, kinds=kinds, **sizes)


def text(*kernels: str) -> str:
    """Each kernel can be compiled alone, so that all are compiled at once."""
    constants = (
        f"#define STRIDE {STRIDE}ull\n#define REGISTERS {REGISTERS}\n"
        f"#if NVIDIA\n#define CACHE_PAIRS {CACHE_BYTES['cuda'] // 16}\n"
        f"#else\n#define CACHE_PAIRS {CACHE_BYTES['rocm'] // 16}\n#endif\n"
    )
    readers = "".join(f"#define {letter}(word) AS({name}, word)\n" for letter, (name, _form) in TYPES.items())
    return (
        COMMON + _PLATFORMS + constants + _TOOLS + readers + "".join(_kernel(name, *KERNELS[name]) for name in kernels)
    )
