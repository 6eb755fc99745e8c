// The product's kernel sources, as C++ for the CPU. This is compiled once for each FAMILY.
#include <math.h>

#include <tuple>
#include <type_traits>
#include <utility>

#include "stand_in.h"

using stand_in::blockDim, stand_in::blockIdx, stand_in::gridDim, stand_in::threadIdx, stand_in::Format;

namespace {

// "int unused" absorbs the extern "C" before it, so that each family can have kernels of the same names.
#define __global__ int unused; static
#define __launch_bounds__(threads)
#define __device__
#define __shared__
#define __syncthreads stand_in::barrier
#define __bf16 unsigned short  // an older g++ lacks it

// One lane runs at a time.
template <class T> T atomicAdd(T* place, T value) { return std::exchange(*place, *place + value); }
template <class T> T atomicMax(T* place, T value) { return std::exchange(*place, std::max(*place, value)); }
template <class T> T atomicXor(T* place, T value) { return std::exchange(*place, *place ^ value); }
template <class T> T atomicCAS(T* place, T old, T next) { return std::exchange(*place, *place == old ? next : *place); }
inline float __uint_as_float(unsigned bits) { return *(float*)&bits; }
inline unsigned __float_as_uint(float value) { return *(unsigned*)&value; }
#define __builtin_amdgcn_s_getreg stand_in::hardware_register

// A matrix instruction takes `bytes` bytes each of A and B from a lane, and gives it `count` sums.
#define INSTRUCTION(name, format, bytes, count, targets) \
  template <class Part, class Sums> Sums __builtin_amdgcn_##name(Part a, Part b, Sums sums, ...) { \
    static_assert(sizeof(Part) == bytes && sizeof(Sums) == count * sizeof(float)); \
    stand_in::matrix(#name, targets, Format::format, &a, &b, bytes, (float*)&sums); \
    return sums; \
  }
#define GFX11 "gfx1100 gfx1101 gfx1102 gfx1150 gfx1151"
#define GFX12 "gfx1200 gfx1201"
INSTRUCTION(mfma_f32_16x16x16bf16_1k, bf16, 8, 4, "gfx90a gfx942 gfx950")
INSTRUCTION(mfma_f32_16x16x16f16, f16, 8, 4, "gfx908 gfx90a gfx942 gfx950")
INSTRUCTION(mfma_f32_16x16x32_fp8_fp8, fp8, 8, 4, "gfx942 gfx950")
INSTRUCTION(mfma_f32_16x16x32_bf16, bf16, 16, 4, "gfx950")
INSTRUCTION(mfma_f32_16x16x32_f16, f16, 16, 4, "gfx950")
INSTRUCTION(wmma_f32_16x16x16_bf16_w32, bf16, 32, 8, GFX11)
INSTRUCTION(wmma_f32_16x16x16_f16_w32, f16, 32, 8, GFX11)
INSTRUCTION(wmma_f32_16x16x16_bf16_w32_gfx12, bf16, 16, 8, GFX12)
INSTRUCTION(wmma_f32_16x16x16_f16_w32_gfx12, f16, 16, 8, GFX12)
INSTRUCTION(wmma_f32_16x16x16_fp8_fp8_w32_gfx12, fp8, 8, 8, GFX12)

// The sweep's other matrix instructions and its approximations are only voted on, so one cheap form serves for all: a
// hash of the lane's operands, in the type of the operand at this place.
#define VOTED(name, place, targets) template <class... Given> auto __builtin_amdgcn_##name(Given... given) { \
    stand_in::require(#name, targets); \
    uint64_t state = 0; \
    std::tuple_element_t<place, std::tuple<Given...>> result = {}; \
    (stand_in::stir(state, &given, sizeof given), ..., stand_in::stir(state, &result, sizeof result)); \
    return result; \
  }
#define MFMA(shape, targets) VOTED(mfma_##shape, 2, targets)
#define GFX9 "gfx908 gfx90a gfx942 gfx950"
#define ANY GFX9 " " GFX11 " " GFX12
MFMA(f32_32x32x8f16, GFX9) MFMA(f32_16x16x4f32, GFX9) MFMA(f32_32x32x2f32, GFX9)
MFMA(f32_32x32x8bf16_1k, "gfx90a gfx942 gfx950") MFMA(f64_16x16x4f64, "gfx90a gfx942 gfx950")
MFMA(i32_16x16x16i8, "gfx908 gfx90a") MFMA(i32_32x32x8i8, "gfx908 gfx90a")
MFMA(f32_16x16x8_xf32, "gfx942") MFMA(f32_32x32x4_xf32, "gfx942")
MFMA(i32_16x16x32_i8, "gfx942 gfx950") MFMA(i32_32x32x16_i8, "gfx942 gfx950")
MFMA(f32_32x32x16_fp8_fp8, "gfx942 gfx950") MFMA(f32_16x16x32_bf8_bf8, "gfx942 gfx950")
MFMA(f32_32x32x16_f16, "gfx950") MFMA(f32_32x32x16_bf16, "gfx950")
MFMA(i32_16x16x64_i8, "gfx950") MFMA(i32_32x32x32_i8, "gfx950")
MFMA(scale_f32_16x16x128_f8f6f4, "gfx950") MFMA(scale_f32_32x32x64_f8f6f4, "gfx950")
VOTED(wmma_i32_16x16x16_iu8_w32, 4, GFX11) VOTED(wmma_i32_16x16x16_iu8_w32_gfx12, 4, GFX12)
VOTED(exp2f, 0, ANY) VOTED(logf, 0, ANY) VOTED(sqrtf, 0, ANY) VOTED(sinf, 0, ANY) VOTED(cosf, 0, ANY)
VOTED(rsqf, 0, ANY) VOTED(rcpf, 0, ANY) VOTED(rsq, 0, ANY) VOTED(rcp, 0, ANY) VOTED(perm, 0, ANY) VOTED(classf, 1, ANY)

// The host checks the results of the instructions below, so they compute real values.
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline unsigned __brev(unsigned a) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; bit++) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
}
inline float __builtin_amdgcn_fmed3f(float a, float b, float c) { return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c)); }

template <class Pair> Pair __builtin_elementwise_fma(Pair a, Pair b, Pair c) {
  for (int i = 0; i < 2; i++)
    c[i] = sizeof c[i] == 2 ? fma(double(a[i]), double(b[i]), double(c[i])) : fmaf(a[i], b[i], c[i]);
  return c;
}

template <class To, class From> To convert(From from) {
  To to = {};
  for (int i = 0; i < 2; i++)
    if constexpr (std::is_same_v<std::decay_t<decltype(to[i])>, __bf16>)
      to[i] = stand_in::encode(Format::bf16, from[i]);
    else to[i] = from[i];
  return to;
}
#define __builtin_convertvector(from, To) convert<To>(from)

typedef float FloatPair __attribute__((vector_size(8)));
#define EIGHT_BITS(name) \
  inline float __builtin_amdgcn_cvt_f32_##name(int word, int place) { \
    stand_in::require("cvt_f32_" #name, "gfx942 gfx950 " GFX12); \
    return stand_in::decode(Format::name, &word, place); \
  } \
  inline FloatPair __builtin_amdgcn_cvt_pk_f32_##name(int word, bool high) { \
    return FloatPair{__builtin_amdgcn_cvt_f32_##name(word, 2 * high), \
                     __builtin_amdgcn_cvt_f32_##name(word, 2 * high + 1)}; \
  } \
  inline int __builtin_amdgcn_cvt_pk_##name##_f32(float a, float b, int word, bool high) { \
    stand_in::require("cvt_pk_" #name "_f32", "gfx942 gfx950 " GFX12); \
    ((uint16_t*)&word)[high] = stand_in::encode(Format::name, a) | stand_in::encode(Format::name, b) << 8; \
    return word; \
  }
EIGHT_BITS(fp8) EIGHT_BITS(bf8)

inline int __builtin_amdgcn_readlane(int word, int lane) { return stand_in::exchange("readlane", word)[lane]; }
inline int __builtin_amdgcn_readfirstlane(int word) { return stand_in::exchange("readfirstlane", word)[0]; }

inline int __builtin_amdgcn_ds_bpermute(unsigned byte, int word) {
  const auto& words = stand_in::exchange("ds_bpermute", word);
  return words[byte / 4 % words.size()];
}

inline int __builtin_amdgcn_mov_dpp(int word, int control, int rows, int banks, bool) {
  if (control > 0xFF || rows != 15 || banks != 15) stand_in::die("The stand-in's DPP only permutes within four lanes");
  const auto& words = stand_in::exchange("mov_dpp", word);
  return words[threadIdx.x % words.size() / 4 * 4 + (control >> threadIdx.x % 4 * 2 & 3)];
}

inline uint64_t __ballot(int holds) {
  uint64_t mask = 0, lane = 0;
  for (uint64_t each : stand_in::exchange("ballot", holds != 0)) mask |= each << lane++;
  return mask;
}

#include "source.inc"

// This turns the declaration of the LDS into a function's, since each launch has its own LDS.
#define lds (*lds_of_launch())
namespace sweep {
#include "sweep.inc"
Words lds[] { return (Words(*)[])stand_in::shared_memory; }
}  // namespace sweep

template <class... Parameters, size_t... places>
void unpack(void (*kernel)(Parameters...), void** values, std::index_sequence<places...>) {
  kernel(*(Parameters*)values[places]...);
}

template <class... Parameters> stand_in::Kernel describe(void (*kernel)(Parameters...)) {
  auto run = [kernel](void** values) { unpack(kernel, values, std::index_sequence_for<Parameters...>()); };
  return {run, {std::is_pointer_v<Parameters>...}};
}

#define DESCRIBE(name) {#name, describe(name)},
#define DESCRIBE_SWEEP(name) {#name, describe(sweep::name)},
const auto& registered = stand_in::families()[FAMILY] = {EACH_KERNEL(DESCRIBE) EACH_SWEEP_KERNEL(DESCRIBE_SWEEP)};

}  // namespace
