// Compute units. A block's threads each have a stack, and take turns from one barrier, or instruction of a whole wave,
// to the next.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cmath>

#include "stand_in.h"

namespace stand_in {

Index threadIdx, blockIdx, blockDim, gridDim;
char* shared_memory;

struct Lane {
  jmp_buf place;
  const char* instruction;  // at which it waits; null when its thread has ended
  float a[16], b[16], *sums;  // no sums: it is not at a matrix instruction
  int depth;  // how much of a and b it holds
  unsigned word;  // its value in an exchange between lanes
  char stack[64 << 10];
};

static const char BARRIER[] = "s_barrier";
static Lane block[MOST_THREADS];
static std::vector<unsigned> exchanged;
static jmp_buf scheduler;
static int unit, width;
static const Call* call;
static const std::function<void()>* thread;

std::map<std::string, Kernels>& families() {
  static std::map<std::string, Kernels> built;
  return built;
}

static bool is(const char* prefix) { return call->gpu->target.rfind(prefix, 0) == 0; }

// swapcontext would make a system call each time, so contexts only start the lanes.
static void pass(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

static void wait_at(const char* instruction, float* sums = nullptr) {
  Lane& self = block[threadIdx.x];
  self.instruction = instruction, self.sums = sums;
  pass(self.place, scheduler);
}

static void live() {
  for (;; (*thread)()) wait_at(nullptr);
}

static void start_lanes() {
  static ucontext_t context;
  for (threadIdx.x = 0; threadIdx.x < MOST_THREADS; threadIdx.x++) {
    getcontext(&context);
    context.uc_stack = {block[threadIdx.x].stack, 0, sizeof block->stack};
    makecontext(&context, live, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
  }
}

// The fields are those of amd_device_functions.h. Each of the three that place a unit tells two units apart, and the
// others differ from wave to wave. A block's waves go round the four SIMDs.
unsigned hardware_register(unsigned field) {
  static_assert(UNITS == 8);
  unsigned place = unit & 1 ? 8 : 1, engine = unit & 2 ? 3 : 0, half = unit >> 2, number = field & 63, value;
  unsigned wave = threadIdx.x / width, simd = (unit + wave) % 4, rest = (blockIdx.x * 8 + wave) * 0x9E3779B9;
  bool has_xcds = is("gfx94") || is("gfx95");
  if (number == 4 && is("gfx9"))
    value = (rest & 0xFFFF00CF) | simd << 4 | place << 8 | engine << 13 | (has_xcds ? 0 : half << 15);
  else if (number == 20 && has_xcds) value = 7 * half;
  else if (number == 23 && !is("gfx9"))
    value = (rest & 0xE000001F) | simd << 8 | place << 10 | half << 16 | engine << 18;
  else die(call->gpu->target + " has no id in hardware register " + std::to_string(number));
  return value >> (field >> 6 & 31) & ((2ull << (field >> 11)) - 1);
}

float from_bf16(uint16_t bits) {
  float value;
  uint32_t word = uint32_t(bits) << 16;
  return memcpy(&value, &word, 4), value;
}

struct Layout { int exponent_bits, mantissa_bits, bias; bool fnuz; };

static Layout layout_of(Format format) {
  if (format == Format::bf16) return {8, 7, 127};
  if (format == Format::f16) return {5, 10, 15};
  bool fnuz = is("gfx94");
  return format == Format::fp8 ? Layout{4, 3, 7 + fnuz, fnuz} : Layout{5, 2, 15 + fnuz, fnuz};
}

// Here and in encode, all that is not finite is NaN.
float decode(Format format, const void* elements, int place) {
  if (format == Format::bf16) return from_bf16(((const uint16_t*)elements)[place]);
  unsigned bits = format == Format::f16 ? ((const uint16_t*)elements)[place] : ((const uint8_t*)elements)[place];
  auto [exponent_bits, mantissa_bits, bias, fnuz] = layout_of(format);
  unsigned one = 1 << mantissa_bits, sign = one << exponent_bits, rest = bits & (sign - 1);
  if (fnuz ? bits == sign : rest >= sign - (format == Format::fp8 ? 1 : one)) return NAN;
  unsigned mantissa = rest & (one - 1), exponent = rest >> mantissa_bits;
  float size = float(exponent ? one + mantissa : 2 * mantissa) * (1u << exponent) / (1u << (bias + mantissa_bits));
  return bits & sign ? -size : size;
}

unsigned encode(Format format, float value) {
  auto [exponent_bits, mantissa_bits, bias, fnuz] = layout_of(format);
  unsigned sign = 1 << (exponent_bits + mantissa_bits), nan = fnuz ? sign : sign - 1;
  if (!std::isfinite(value)) return nan;
  int exponent = std::max(ilogbf(value), 1 - bias);
  unsigned rest = ((exponent + bias - 1) << mantissa_bits) + lrintf(ldexpf(fabsf(value), mantissa_bits - exponent));
  return rest >= sign ? nan : std::signbit(value) && (rest || !fnuz) ? sign | rest : rest;
}

void require(const char* instruction, const char* targets) {
  if (!strstr(targets, call->gpu->target.c_str())) die(call->gpu->target + " has no instruction " + instruction);
}

void barrier() { wait_at(BARRIER); }

const std::vector<unsigned>& exchange(const char* instruction, unsigned word) {
  block[threadIdx.x].word = word;
  return wait_at(instruction), exchanged;
}

void matrix(const char* name, const char* targets, Format format, const void* a, const void* b, int bytes,
            float* sums) {
  require(name, targets);
  Lane& self = block[threadIdx.x];
  self.depth = format == Format::fp8 ? bytes : bytes / 2;
  for (int k = 0; k < self.depth; k++) self.a[k] = decode(format, a, k), self.b[k] = decode(format, b, k);
  wait_at(name, sums);
}

void stir(uint64_t& state, void* bytes, size_t size) {
  for (uint8_t* each = (uint8_t*)bytes; size--; each++)
    *each = (state = (state + *each + 1) * 0x9E3779B97F4A7C15) >> 56;
}

static bool is_wrong(const char* what) {
  const Line* wrong = call->fault("wrong");
  return wrong && wrong->number("unit", unit) == unit && strstr(what, wrong->text("only").c_str());
}

// Thread 37 is one of those whose results the host checks.
uint64_t result_of(const char* operation, uint64_t bits) { return bits ^ (threadIdx.x == 37 && is_wrong(operation)); }

// The layouts are those of AMD's matrix instruction calculator. Lane 16 g + i has part g of A's row i, and of B's
// column i. On RDNA3 there is one part, and the upper lanes must repeat it.
static void multiply(Lane* lanes) {
  bool rdna3 = is("gfx11");
  int parts = rdna3 ? 1 : width / 16, depth = lanes[0].depth, height = 256 / width;
  for (int each = 0; each < width; each++) {
    const Lane &one = lanes[each], &low = lanes[each % 16];
    if (rdna3 && (memcmp(one.a, low.a, sizeof one.a) || memcmp(one.b, low.b, sizeof one.b)))
      die("The halves of a wave hold different inputs");
  }
  for (int row = 0; row < 16; row++)
    for (int column = 0; column < 16; column++) {
      float sum = 0;
      for (int part = 0; part < parts; part++)
        for (int k = 0; k < depth; k++) sum += lanes[16 * part + row].a[k] * lanes[16 * part + column].b[k];
      float& held = lanes[16 * (rdna3 ? row % 2 : row / height) + column].sums[rdna3 ? row / 2 : row % height];
      held += sum;
      if (rdna3 && row == column) held = nextafterf(held, 0);  // RDNA3 loses the last bit
    }
  if (call->name == "exact" && is_wrong(lanes[0].instruction)) lanes[21].sums[2] += 1;
}

// Run a wave until it ends or reaches a barrier.
static void run_wave(unsigned first) {
  for (Lane* lanes = block + first;;) {
    for (int lane = 0; lane < width; lane++) {
      threadIdx.x = first + lane;
      pass(scheduler, lanes[lane].place);
      if (lanes[lane].instruction != lanes[0].instruction) die("The lanes of a wave are not at one instruction");
    }
    if (!lanes[0].instruction || lanes[0].instruction == BARRIER) return;
    if (lanes[0].sums) multiply(lanes);
    else for (int lane = 0; lane < width; lane++) exchanged[lane] = lanes[lane].word;
  }
}

// The LDS ends at a page that cannot be touched.
static char* end_of_lds() {
  char* pages = (char*)mmap(nullptr, MOST_LDS + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, MOST_LDS, PROT_READ | PROT_WRITE)) die("The stand-in has no room for LDS");
  return pages + MOST_LDS;
}

void run_grid(const Call& launch, unsigned blocks, unsigned threads, unsigned shared,
              const std::function<void()>& body) {
  static char* const end = (start_lanes(), end_of_lds());
  call = &launch, thread = &body, gridDim.x = blocks, blockDim.x = threads, shared_memory = end - shared;
  const Line* idle = launch.fault("idle");
  exchanged.resize(width = is("gfx9") ? 64 : 32);
  if (threads % width) die("The stand-in runs only whole waves");
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    do unit = (unit + 1) % UNITS;
    while (idle && idle->number("unit") == unit);
    memset(shared_memory, 0xA5 + unit, shared);  // junk, on which no two units agree
    do
      for (unsigned first = 0; first < threads; first += width) {
        run_wave(first);
        if (block[first].instruction != block[0].instruction) die("The waves of a block are not at one barrier");
      }
    while (block[0].instruction);
  }
}

}  // namespace stand_in
