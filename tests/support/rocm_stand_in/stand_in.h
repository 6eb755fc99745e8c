// What the four libraries share. All of it is in libamdhip64, to which the others link.
#pragma once
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "generated.h"

namespace stand_in {

// node.cpp: the GPUs, the settings and the faults.

struct Gpu {
  std::string address, target;
  int firmware = 1023, partitions = 1;
  double clock = 0;  // seconds of work so far
  size_t used = 0;
  unsigned long peers = 0;  // a bit for each device whose memory its kernels may touch
};

struct Line {
  std::map<std::string, std::string> fields;
  std::string text(const std::string& key) const;
  double number(const std::string& key, double otherwise = 0) const;
};

std::vector<std::string> split(const std::string& text, char separator);
std::string variable(const std::string& name);
std::vector<Gpu> discover();
[[noreturn]] void die(const std::string& words);
void rccl_warns(const std::string& words);

// One call of a function or a kernel. The constructor hangs or crashes if such a fault is planted.
struct Call {
  Call(const std::string& name, Gpu* gpu);
  const Line* fault(const char* kind) const;
  void takes(double seconds) const;
  void wrote(const void* output, size_t size) const;
  std::string name;
  Gpu* gpu;
  int status = 0;  // of a planted error
  std::vector<const Line*> faults;
};

// amdhip64.cpp

Gpu* current();  // null where there is no GPU, or in the fork of a process that had started the runtime
size_t room(const void* pointer);  // the bytes from here to the end of an allocation that the current GPU may touch

// waves.cpp

struct Kernel {
  std::function<void(void**)> run;  // one thread
  std::vector<bool> is_pointer;  // for each parameter
};
using Kernels = std::map<std::string, Kernel>;
std::map<std::string, Kernels>& families();
void run_grid(const Call& call, unsigned blocks, unsigned threads, unsigned shared,
              const std::function<void()>& thread);

struct Index { unsigned x; };
extern Index threadIdx, blockIdx, blockDim, gridDim;
constexpr unsigned MOST_LDS = 160 << 10;
extern char* shared_memory;
enum class Format { bf16, f16, fp8, bf8 };
float from_bf16(uint16_t bits);
float decode(Format format, const void* elements, int place);
unsigned encode(Format format, float value);
unsigned hardware_register(unsigned field);
void require(const char* instruction, const char* targets);
void barrier();
const std::vector<unsigned>& exchange(const char* instruction, unsigned word);  // gives the word of each lane
void matrix(const char* name, const char* targets, Format format, const void* a, const void* b, int bytes, float* sums);
void stir(uint64_t& state, void* bytes, size_t size);  // hashes the bytes into the state, and overwrites them
uint64_t result_of(const char* operation, uint64_t bits);  // flips a bit if a "wrong" fault is planted

}  // namespace stand_in
