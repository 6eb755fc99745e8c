// The HIP runtime. Work is done before its call returns, and only the default stream exists.
#include <hip/hip_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <set>

#include "stand_in.h"

using namespace stand_in;

// A healthy GPU's rates, in bytes a second.
constexpr double MEMORY_RATE = 4e12, HOST_RATE = 55e9, PEER_RATE = 48e9;

struct ihipModuleSymbol_t { std::string name; const Kernel* kernel; Gpu* gpu; };
struct ihipModule_t { std::map<std::string, ihipModuleSymbol_t> functions; };
struct ihipEvent_t { Gpu* gpu; double time = -1; bool done = false; };
struct Allocation { size_t size; Gpu* gpu; };  // no GPU: pinned memory of the host

static std::vector<Gpu> gpus;
static int ordinal;
static std::map<const char*, Allocation> allocations;
static std::set<hipModule_t> modules;
static std::set<hipFunction_t> functions;
static std::set<hipEvent_t> events;

static hipError_t start() {
  static pid_t starter = (gpus = discover(), getpid());
  return starter != getpid() ? hipErrorNotInitialized : gpus.empty() ? hipErrorNoDevice : hipSuccess;
}

#define NEED(condition, error) if (!(condition)) return error
#define ENTER \
  NEED(start() == hipSuccess, start()); \
  Call call(__func__, current()); \
  NEED(!call.status, hipError_t(call.status))
#define NEED_DEVICE(number) NEED(0 <= number && number < int(gpus.size()), hipErrorInvalidDevice)

// What is left of the allocation from this pointer on.
static Allocation find(const void* pointer) {
  auto after = allocations.upper_bound((const char*)pointer);
  if (after == allocations.begin()) return {};
  auto [base, whole] = *--after;
  size_t offset = (const char*)pointer - base;
  return offset < whole.size ? Allocation{whole.size - offset, whole.gpu} : Allocation{};
}

Gpu* stand_in::current() { return start() == hipSuccess ? &gpus[ordinal] : nullptr; }

size_t stand_in::room(const void* pointer) {
  auto [size, gpu] = find(pointer);
  return !gpu || gpu == current() || current()->peers >> (gpu - gpus.data()) & 1 ? size : 0;
}

hipError_t hipDrvGetErrorName(hipError_t error, const char** name) {
#define NAMED(each) if (error == each) return *name = #each, hipSuccess;
  NAMED(hipSuccess) NAMED(hipErrorInvalidValue) NAMED(hipErrorOutOfMemory) NAMED(hipErrorNotInitialized)
  NAMED(hipErrorNoDevice) NAMED(hipErrorInvalidDevice) NAMED(hipErrorInvalidImage) NAMED(hipErrorNoBinaryForGpu)
  NAMED(hipErrorInvalidConfiguration) NAMED(hipErrorInvalidHandle) NAMED(hipErrorNotFound) NAMED(hipErrorNotReady)
  NAMED(hipErrorECCNotCorrectable) NAMED(hipErrorIllegalAddress) NAMED(hipErrorLaunchTimeOut)
  NAMED(hipErrorPeerAccessAlreadyEnabled) NAMED(hipErrorContextIsDestroyed) NAMED(hipErrorLaunchFailure)
  NAMED(hipErrorUnknown)
  return *name = "hipErrorUnknown", hipErrorInvalidValue;
}

// Devices

hipError_t hipInit(unsigned flags) {
  ENTER;
  return flags ? hipErrorInvalidValue : hipSuccess;
}

hipError_t hipRuntimeGetVersion(int* version) { return *version = HIP_VERSION, hipSuccess; }

hipError_t hipGetDeviceCount(int* count) {
  ENTER;
  return *count = gpus.size(), hipSuccess;
}

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t device) {
  ENTER;
  NEED_DEVICE(device);
  return snprintf(name, length, "AMD stand-in") < length ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipDeviceGetPCIBusId(char* address, int length, int device) {
  ENTER;
  NEED_DEVICE(device);
  return snprintf(address, length, "%s", gpus[device].address.c_str()) < length ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  ENTER;
  NEED_DEVICE(device);
  return *bytes = MEMORY, hipSuccess;
}

static unsigned lds_bytes(const Gpu& gpu) { return gpu.target == "gfx950" ? MOST_LDS : 64 << 10; }

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  ENTER;
  NEED_DEVICE(device);
  if (attribute == hipDeviceAttributeMultiprocessorCount) return *value = UNITS, hipSuccess;
  if (attribute == hipDeviceAttributeMaxSharedMemoryPerBlock) return *value = lds_bytes(gpus[device]), hipSuccess;
  if (attribute == hipDeviceAttributeIntegrated) return *value = 0, hipSuccess;
  return hipErrorInvalidValue;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  ENTER;
  NEED_DEVICE(device);
  *properties = {};
  const std::string& target = gpus[device].target;
  strcpy(properties->gcnArchName, (target + (target[3] == '9' ? ":sramecc+:xnack-" : "")).c_str());
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  ENTER;
  NEED_DEVICE(device);
  return ordinal = device, hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int* can, int device, int peer) {
  ENTER;
  NEED_DEVICE(device);
  NEED_DEVICE(peer);
  return *can = device != peer, hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  ENTER;
  NEED(!flags, hipErrorInvalidValue);
  NEED_DEVICE(peer);
  NEED(peer != ordinal, hipErrorInvalidDevice);
  NEED(!(call.gpu->peers >> peer & 1), hipErrorPeerAccessAlreadyEnabled);
  return call.gpu->peers |= 1ul << peer, hipSuccess;
}

// Memory. An allocation starts full of junk, and ends at a page that cannot be touched. No address is given out twice.

static size_t round_up(size_t size, size_t grain) { return (size + grain - 1) / grain * grain; }

static hipError_t allocate(void** pointer, size_t size, Gpu* gpu) {
  if (!size) return *pointer = nullptr, hipSuccess;
  NEED(!gpu || size <= MEMORY - gpu->used, hipErrorOutOfMemory);
  size_t span = round_up(size, getpagesize());
  char* pages = (char*)mmap(nullptr, span + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  NEED(pages != MAP_FAILED && !mprotect(pages, span, PROT_READ | PROT_WRITE), hipErrorOutOfMemory);
  *pointer = memset(pages + span - round_up(size, 32), 0xA5, size);
  allocations[(char*)*pointer] = {size, gpu};
  if (gpu) gpu->used += size;
  return hipSuccess;
}

static hipError_t release(void* pointer, bool pinned) {
  if (!pointer) return hipSuccess;
  auto found = allocations.find((char*)pointer);
  NEED(found != allocations.end() && pinned == !found->second.gpu, hipErrorInvalidValue);
  auto [size, gpu] = found->second;
  allocations.erase(found);
  if (gpu) gpu->used -= size;
  void* pages = (char*)pointer - uintptr_t(pointer) % getpagesize();
  mmap(pages, round_up(size, getpagesize()), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  return hipSuccess;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  ENTER;
  return *free = MEMORY - call.gpu->used, *total = MEMORY, hipSuccess;
}

hipError_t hipMalloc(void** pointer, size_t size) {
  ENTER;
  return allocate(pointer, size, call.gpu);
}

hipError_t hipHostMalloc(void** pointer, size_t size, unsigned flags) {
  ENTER;
  return flags == hipHostMallocDefault ? allocate(pointer, size, nullptr) : hipErrorInvalidValue;
}

hipError_t hipFree(void* pointer) {
  ENTER;
  return release(pointer, false);
}

hipError_t hipHostFree(void* pointer) {
  ENTER;
  return release(pointer, true);
}

static bool on_gpu(const void* pointer, size_t size) { return find(pointer).gpu && find(pointer).size >= size; }

static bool on_host(const void* pointer, size_t size) {
  auto [left, gpu] = find(pointer);
  return pointer && !gpu && (!left || left >= size);
}

hipError_t hipMemsetD8(hipDeviceptr_t target, unsigned char value, size_t size) {
  ENTER;
  NEED(on_gpu(target, size), hipErrorInvalidValue);
  memset(target, value, size);
  call.takes(size / MEMORY_RATE);
  return hipSuccess;
}

static hipError_t copy(const Call& call, void* to, const void* from, size_t size, hipStream_t stream, double rate) {
  NEED(!stream, hipErrorContextIsDestroyed);
  memmove(to, from, size);
  call.wrote(to, size);
  call.takes(size / rate);
  return hipSuccess;
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, const void* from, size_t size, hipStream_t stream) {
  ENTER;
  NEED(on_gpu(to, size) && on_host(from, size), hipErrorInvalidValue);
  return copy(call, to, from, size, stream, HOST_RATE);
}

hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t size, hipStream_t stream) {
  ENTER;
  NEED(on_host(to, size) && on_gpu(from, size), hipErrorInvalidValue);
  return copy(call, to, from, size, stream, HOST_RATE);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size, hipStream_t stream) {
  ENTER;
  NEED(on_gpu(to, size) && on_gpu(from, size), hipErrorInvalidValue);
  bool within = find(to).gpu == find(from).gpu;
  return copy(call, to, from, size, stream, within ? MEMORY_RATE / 2 / call.gpu->partitions : PEER_RATE);
}

// Kernels. hiprtc.cpp writes the code object.

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  ENTER;
  NEED(image, hipErrorInvalidValue);
  auto words = split((const char*)image, ' ');
  NEED(words.size() == 4 && words[0] == "stand-in" && families().count(words[2]), hipErrorInvalidImage);
  NEED(words[1] == call.gpu->target, hipErrorNoBinaryForGpu);
  modules.insert(*module = new ihipModule_t);
  for (const std::string& name : split(words[3], ','))
    functions.insert(&((*module)->functions[name] = {name, &families()[words[2]].at(name), call.gpu}));
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  ENTER;
  NEED(modules.count(module), hipErrorInvalidHandle);
  NEED(module->functions.count(name), hipErrorNotFound);
  return *function = &module->functions[name], hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                                 unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                                 hipStream_t stream, void** parameters, void** extra) {
  ENTER;
  NEED(functions.count(function), hipErrorInvalidHandle);
  NEED(function->gpu == call.gpu, hipErrorInvalidDevice);
  NEED(!stream, hipErrorContextIsDestroyed);
  NEED(blocks && threads && parameters && !extra && shared <= lds_bytes(*call.gpu), hipErrorInvalidValue);
  NEED(blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1, hipErrorInvalidConfiguration);
  NEED(threads <= MOST_THREADS, hipErrorLaunchFailure);
  const Kernel& kernel = *function->kernel;
  void* first = nullptr;
  for (size_t place = 0; place < kernel.is_pointer.size(); place++) {
    void* array = kernel.is_pointer[place] ? *(void**)parameters[place] : nullptr;
    if (array && !room(array)) die("Memory access fault by GPU " + call.gpu->address + " in " + function->name);
    first = first ? first : array;
  }
  Call launch(function->name, call.gpu);
  NEED(!launch.status, hipError_t(launch.status));
  run_grid(launch, blocks, threads, shared, [&] { kernel.run(parameters); });
  launch.wrote(first, room(first));
  launch.takes(room(first) / MEMORY_RATE);
  return hipSuccess;
}

// Events. As on a GPU, an event's time cannot be read until the caller has synchronized.

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  ENTER;
  NEED(flags == hipEventDefault || flags == hipEventBlockingSync, hipErrorInvalidValue);
  events.insert(*event = new ihipEvent_t{call.gpu});
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  ENTER;
  NEED(!stream, hipErrorContextIsDestroyed);
  NEED(events.count(event) && event->gpu == call.gpu, hipErrorInvalidHandle);
  return *event = {call.gpu, call.gpu->clock}, hipSuccess;
}

hipError_t hipDeviceSynchronize() {
  ENTER;
  for (hipEvent_t event : events) event->done |= event->gpu == call.gpu;
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t from, hipEvent_t to) {
  ENTER;
  NEED(events.count(from) && events.count(to) && from->gpu == to->gpu, hipErrorInvalidHandle);
  NEED(from->time >= 0 && to->time >= 0, hipErrorInvalidHandle);
  NEED(from->done && to->done, hipErrorNotReady);
  return *milliseconds = (to->time - from->time) * 1e3, hipSuccess;
}
