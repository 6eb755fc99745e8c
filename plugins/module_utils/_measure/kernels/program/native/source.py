"""The kernels, for hiprtc and nvrtc. They are a Python string because Ansible ships only Python files to a node."""

from __future__ import annotations

import re

THREADS = 256  # in a block: a wave for each of a compute unit's four SIMDs, or two
UNIT_IDS = 4096

# Each target's matrix instructions, as the macro that selects them below.
FAMILIES = {
    "CDNA2": r"gfx90a",
    "CDNA3": r"gfx94\w",
    "CDNA4": r"gfx950",
    "RDNA3": r"gfx11[05]\w",
    "RDNA4": r"gfx120\w",
    "AMPERE": r"sm_8[0-7]",
    "ADA": r"sm_(89|9\d|1\d\d)",
}
PORTABLE = "PORTABLE"


def family(arch: str) -> str:
    return next((name for name, targets in FAMILIES.items() if re.fullmatch(targets, arch)), PORTABLE)


def unit_name(arch: str, unit: int) -> str | None:
    """The number that ``unit_id`` gives, in the vendor's terms."""
    kind, engine, array, place = family(arch), unit >> 5 & 7, unit >> 4 & 1, unit & 15
    if kind.startswith("RDNA"):
        return f"SE {engine}, SA {array}, WGP {place}"
    if kind.startswith("CDNA"):
        die = "" if kind == "CDNA2" else f"XCD {unit >> 8}, "
        return f"{die}SE {engine}, {'SH 1, ' if array else ''}CU {place}"
    return None if kind == PORTABLE else f"SM {unit}"


# The sweep has this too. The register fields follow HIP's amd_device_functions.h.
COMMON = r"""
typedef unsigned int u32;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ __launch_bounds__(256) void
#define INLINE static __device__ inline
#define THREAD ((u64)blockIdx.x * blockDim.x + threadIdx.x)
#define EACH(i, count) _Pragma("unroll 1") for (u64 i = THREAD; i < (count); i += (u64)gridDim.x * blockDim.x)
#define FIELD(reg, first, bits) __builtin_amdgcn_s_getreg((bits - 1) << 11 | first << 6 | reg)

// LANES lanes compute a tile of 16 by 16 together.
#if CDNA2 || CDNA3 || CDNA4
#define LANES 64
#else
#define LANES 32
#endif

INLINE u32 unit_id() {
#if CDNA2
  return FIELD(4, 8, 8);
#elif CDNA3 || CDNA4
  return FIELD(20, 0, 4) << 8 | FIELD(4, 8, 7);
#elif RDNA3 || RDNA4
  return FIELD(23, 18, 3) << 5 | FIELD(23, 16, 1) << 4 | FIELD(23, 10, 4);
#elif AMPERE || ADA
  u32 id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
#else
  return 0;
#endif
}

INLINE u64 scramble(u64 x) {
  x *= 0x9E3779B97F4A7C15ull;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ x >> 27) * 0x94D049BB133111EBull;
  return x ^ x >> 31;
}
struct __attribute__((aligned(16))) Words { u64 at[2]; };
"""

# The lanes' layouts follow AMD's matrix instruction calculator and NVIDIA's PTX manual. Both factors lie with their
# depth along a row. Which lane takes which part of that depth then does not matter, if it is the same for both.
SOURCE = (
    COMMON
    + r"""
// row_of and column_of say which elements of a tile each lane ends up with.
#define HELD (256 / LANES)

#if AMPERE || ADA
INLINE int row_of(int lane, int i) { return lane / 4 + i / 2 % 2 * 8; }
INLINE int column_of(int lane, int i) { return i / 4 * 8 + lane % 4 * 2 + i % 2; }
#else
#if RDNA3
INLINE int row_of(int lane, int i) { return 2 * i + lane / 16; }
#else
INLINE int row_of(int lane, int i) { return lane / 16 * HELD + i; }
#endif
INLINE int column_of(int lane, int i) { return lane % 16; }
#endif

struct __attribute__((aligned(16))) Floats { float at[4]; };
struct Unit { u32 tiles, wrong, row, column; float observed; };

#define MULTIPLY(name) INLINE void name(const char* a, const char* b, int row_bytes, int lane, float* sums)

MULTIPLY(multiply_float32) {
  _Pragma("unroll 1") for (int k = 0; k < row_bytes; k += sizeof(Floats))
    for (int i = 0; i < HELD; i++) {
      Floats left = *(const Floats*)(a + row_of(lane, i) * row_bytes + k);
      Floats right = *(const Floats*)(b + column_of(lane, i) * row_bytes + k);
      for (int j = 0; j < 4; j++) sums[i] += left.at[j] * right.at[j];
    }
}

#if AMPERE || ADA
struct __attribute__((aligned(8))) Pair { u32 low, high; };
#define MATRIX(name, shape) MULTIPLY(name) { \
  _Pragma("unroll 1") for (int k = lane / 4 * row_bytes + lane % 4 * 8, end = k + row_bytes; k < end; k += 32) { \
    Pair top = *(const Pair*)(a + k), bottom = *(const Pair*)(a + k + 8 * row_bytes); \
    for (int half = 0; half < 2; half++) { \
      Pair right = *(const Pair*)(b + k + half * 8 * row_bytes); \
      float* s = sums + 4 * half; \
      asm volatile("mma.sync.aligned." shape ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]) \
        : "r"(top.low), "r"(bottom.low), "r"(top.high), "r"(bottom.high), "r"(right.low), "r"(right.high)); \
    } \
  } \
}
MATRIX(multiply_bfloat16, "m16n8k16.row.col.f32.bf16.bf16")
MATRIX(multiply_float16, "m16n8k16.row.col.f32.f16.f16")
#if ADA
MATRIX(multiply_float8, "m16n8k32.row.col.f32.e4m3.e4m3")
#endif
#elif !PORTABLE
// Groups of 16 lanes share out the depth. On RDNA3 both groups hold all of it.
#if RDNA3
#define GROUPS 1
#else
#define GROUPS (LANES / 16)
#endif
#define OF(type, count) type __attribute__((vector_size(count * sizeof(type))))
#define MATRIX(name, type, instruction, ...) MULTIPLY(name) { \
  typedef type Part; \
  const Part* left = (const Part*)(a + lane % 16 * row_bytes); \
  const Part* right = (const Part*)(b + lane % 16 * row_bytes); \
  OF(float, HELD) held = {}; \
  for (int k = 0; k < row_bytes / (int)sizeof(Part); k += GROUPS) \
    held = __builtin_amdgcn_##instruction(left[k + lane / 16 % GROUPS], right[k + lane / 16 % GROUPS], __VA_ARGS__); \
  for (int i = 0; i < HELD; i++) sums[i] = held[i]; \
}
#if CDNA2 || CDNA3
MATRIX(multiply_bfloat16, OF(short, 4), mfma_f32_16x16x16bf16_1k, held, 0, 0, 0)
MATRIX(multiply_float16, OF(_Float16, 4), mfma_f32_16x16x16f16, held, 0, 0, 0)
#elif CDNA4
MATRIX(multiply_bfloat16, OF(__bf16, 8), mfma_f32_16x16x32_bf16, held, 0, 0, 0)
MATRIX(multiply_float16, OF(_Float16, 8), mfma_f32_16x16x32_f16, held, 0, 0, 0)
#elif RDNA3
MATRIX(multiply_bfloat16, OF(short, 16), wmma_f32_16x16x16_bf16_w32, held)
MATRIX(multiply_float16, OF(_Float16, 16), wmma_f32_16x16x16_f16_w32, held)
#elif RDNA4
MATRIX(multiply_bfloat16, OF(short, 8), wmma_f32_16x16x16_bf16_w32_gfx12, held)
MATRIX(multiply_float16, OF(_Float16, 8), wmma_f32_16x16x16_f16_w32_gfx12, held)
MATRIX(multiply_float8, OF(int, 2), wmma_f32_16x16x16_fp8_fp8_w32_gfx12, held)
#endif
#if CDNA3 || CDNA4
MATRIX(multiply_float8, long, mfma_f32_16x16x32_fp8_fp8, held, 0, 0, 0)
#endif
#endif

// Every wave computes the whole product, and compares it with the host's. The unit is read for each tile, since a wave
// that is preempted may go on elsewhere. The type is the element's size in bytes, or 3 for FP16.
KERNEL exact(const char* a, const char* b, const float* expected, int side, int row_bytes, int type, float slack,
             Unit* units) {
  int lane = threadIdx.x % LANES;
  _Pragma("unroll 1") for (int tile = 0; tile < side * side / 256; tile++) {
    int top = tile / (side / 16) * 16, left = tile % (side / 16) * 16;
    const char *rows = a + top * row_bytes, *columns = b + left * row_bytes;
    float sums[HELD] = {};
    if (type == 4) multiply_float32(rows, columns, row_bytes, lane, sums);
#if !PORTABLE
    if (type == 3) multiply_float16(rows, columns, row_bytes, lane, sums);
    if (type == 2) multiply_bfloat16(rows, columns, row_bytes, lane, sums);
#endif
#if CDNA3 || CDNA4 || RDNA4 || ADA
    if (type == 1) multiply_float8(rows, columns, row_bytes, lane, sums);
#endif
    Unit* unit = units + unit_id();
    for (int i = 0; i < HELD; i++) {
      int row = top + row_of(lane, i), column = left + column_of(lane, i);
      float error = sums[i] - expected[row * side + column];
      if (!(-slack <= error && error <= slack) && atomicAdd(&unit->wrong, 1u) == 0)
        unit->row = row, unit->column = column, unit->observed = sums[i];
    }
    if (lane == 0) atomicAdd(&unit->tiles, 1u);
  }
}

// Word i is first + i * step.
KERNEL fill_words(Words* pairs, u64 count, u64 first, u64 step) {
  EACH(i, count) pairs[i] = Words{{first + 2 * i * step, first + (2 * i + 1) * step}};
}

// wrong[0] counts. The byte offset and the flipped bits of the first eight follow.
KERNEL check_words(const Words* pairs, u64 count, u64 first, u64 step, u64 offset, u64* wrong) {
  EACH(i, count) {
    Words read = pairs[i];
    for (int j = 0; j < 2; j++)
      if (u64 flipped = read.at[j] ^ (first + (2 * i + j) * step)) {
        u64 place = atomicAdd(wrong, 1ull);
        if (place < 8) wrong[1 + 2 * place] = offset + (2 * i + j) * 8, wrong[2 + 2 * place] = flipped;
      }
  }
}

// Small whole numbers, so that FP32 holds the sum of 65,000 ranks exactly in any order. With `wrong`, it compares.
KERNEL ramp(float* values, u64 count, float factor, u64* wrong) {
  EACH(i, count) {
    float value = ((u32)i % 61 + 1) * factor;
    if (!wrong) values[i] = value;
    else if (values[i] != value) atomicAdd(wrong, 1ull);
  }
}

INLINE float bfloat16_at(u64 word, int i) { return __uint_as_float((u32)(word >> 16 * i) << 16); }

// BF16 values with a mean of 0 and a deviation of 1, each the sum of four even draws.
KERNEL normal(unsigned short* values, u64 count, u64 seed) {
  EACH(i, count) {
    u64 draws = scramble(seed + i);
    int sum = 0;
    for (int j = 0; j < 4; j++) sum += (int)(draws >> 16 * j & 0xFFFF);
    values[i] = (__float_as_uint((sum - 131070) * (1 / 37837.0f)) + 0x8000) >> 16;
  }
}

// For each row of a BF16 matrix: its product with a vector, and a digest of its bits.
KERNEL project(const u64* matrix, int side, const float* vector, float* products, u64* digests) {
  EACH(row, side) {
    float sum = 0;
    u64 digest = 0;
    _Pragma("unroll 1") for (int k = 0; k < side / 4; k++) {
      u64 word = matrix[row * (side / 4) + k];
      for (int j = 0; j < 4; j++) sum += bfloat16_at(word, j) * vector[4 * k + j];
      digest = scramble(digest + word);
    }
    products[row] = sum, digests[row] = digest;
  }
}

// Each row's greatest distance between two BF16 matrices, and never 0 where a bit differs. A NaN counts as greatest.
KERNEL compare(const u64* one, const u64* other, u64 count, u32 row_words, u32* apart) {
  EACH(i, count) {
    u64 left = one[i], right = other[i];
    if (left != right)
      _Pragma("unroll 1") for (int j = 0; j < 4; j++) {
        u32 distance = __float_as_uint(bfloat16_at(left, j) - bfloat16_at(right, j)) & 0x7FFFFFFF;
        atomicMax(apart + (u32)i / row_words, distance | 1);
      }
  }
}
"""
)
