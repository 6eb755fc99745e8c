// RCCL: a sum of FP32 over TCP, on the loopback or in the lab. The rank that made the id is the hub.
#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <rccl/rccl.h>
#include <unistd.h>

#include <set>

#include "stand_in.h"

using namespace stand_in;
using std::string;

constexpr double BUS_RATE = 380e9;  // a healthy node's bytes a second
constexpr timeval SOCKET_TIMEOUT = {300, 0};  // the real one may wait for ever

struct Id { char mark[16]; sockaddr_in hub; };
struct Hello { int ranks, rank; char gpu[300]; };
struct ncclComm { Gpu* gpu; int ranks; bool is_hub; std::vector<int> sockets; };

static const char MARK[16] = "stand-in";
static std::map<in_port_t, int> listeners;
static std::set<ncclComm_t> groups;

#define NEED(condition, error, words) if (!(condition)) return rccl_warns(words), error
#define NEED_PEER(condition) NEED(condition, ncclRemoteError, "Connection closed by remote peer")

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error (run with NCCL_DEBUG=INFO for details)";
    case ncclSystemError: return "unhandled system error (run with NCCL_DEBUG=INFO for details)";
    case ncclInternalError: return "internal error - please report this issue to the NCCL developers";
    case ncclInvalidArgument: return "invalid argument (run with NCCL_DEBUG=WARN for details)";
    case ncclInvalidUsage: return "invalid usage (run with NCCL_DEBUG=WARN for details)";
    case ncclRemoteError: return "remote process exited or there was a network error";
    default: return "unknown result code";
  }
}

static bool is_loopback(const sockaddr_in& place) { return ntohl(place.sin_addr.s_addr) >> 24 == 127; }

static bool is_ours(const sockaddr_in& place) {
  if (place.sin_family != AF_INET) return false;
  return is_loopback(place) || (ntohl(place.sin_addr.s_addr) & LAB_MASK) == LAB_NETWORK;
}

// NCCL_SOCKET_IFNAME is a list of prefixes. A leading = asks for whole names, and ^ excludes.
static bool selects(string setting, const string& name) {
  bool excludes = setting[0] == '^', whole = setting[excludes] == '=', named = false;
  for (const string& entry : split(setting.substr(excludes + whole), ','))
    named |= whole ? name == entry : name.rfind(entry, 0) == 0;
  return setting.empty() || named != excludes;
}

static sockaddr_in own_address() {
  sockaddr_in chosen = {};
  ifaddrs* all = nullptr;
  getifaddrs(&all);
  for (ifaddrs* each = all; each; each = each->ifa_next) {
    auto* place = (sockaddr_in*)each->ifa_addr;
    if (place && is_ours(*place) && selects(variable("NCCL_SOCKET_IFNAME"), each->ifa_name))
      if (!chosen.sin_family || is_loopback(chosen)) chosen = *place;
  }
  freeifaddrs(all);
  return chosen;
}

// An accepted socket inherits these options.
static int new_socket() {
  int handle = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
  setsockopt(handle, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  for (int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(handle, SOL_SOCKET, option, &SOCKET_TIMEOUT, sizeof SOCKET_TIMEOUT);
  return handle;
}

static bool put(int to, const void* data, ssize_t size) { return send(to, data, size, MSG_NOSIGNAL) == size; }
static bool get(int from, void* data, ssize_t size) { return recv(from, data, size, MSG_WAITALL) == size; }

// Whichever call comes first starts RCCL.
static ncclResult_t start(const Gpu* gpu) {
  bool old = gpu && gpu->firmware < (gpu->target == "gfx942" ? 177 : gpu->target == "gfx950" ? 24 : 0);
  NEED(!old || variable("HSA_NO_SCRATCH_RECLAIM") == "1", ncclSystemError, "HSA_NO_SCRATCH_RECLAIM=1 must be set");
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* unique) {
  if (int status = Call(__func__, current()).status) return ncclResult_t(status);
  if (ncclResult_t refusal = start(current())) return refusal;
  Id id = {{}, own_address()};
  NEED(id.hub.sin_family, ncclInternalError, "Bootstrap : no socket interface found");
  int listener = new_socket();
  socklen_t size = sizeof id.hub;
  NEED(!bind(listener, (sockaddr*)&id.hub, size) && !listen(listener, 4096), ncclSystemError, strerror(errno));
  getsockname(listener, (sockaddr*)&id.hub, &size);
  listeners[id.hub.sin_port] = listener;
  strcpy(id.mark, MARK);
  *unique = {};
  memcpy(unique, &id, sizeof id);
  return ncclSuccess;
}

static ncclResult_t gather(ncclComm& group, int listener, const Hello& own) {
  std::set<int> ranks = {own.rank};
  std::set<string> gpus = {own.gpu};
  while (int(ranks.size()) < own.ranks) {
    Hello other;
    group.sockets.push_back(accept(listener, nullptr, nullptr));
    NEED_PEER(get(group.sockets.back(), &other, sizeof other));
    NEED(other.ranks == own.ranks, ncclInvalidUsage, "Bootstrap Root : mismatch in rank count from procs");
    NEED(ranks.insert(other.rank).second, ncclInvalidUsage, "Bootstrap Root : a rank has already checked in");
    NEED(gpus.insert(other.gpu).second, ncclInvalidUsage, "Duplicate GPU detected");
  }
  for (int other : group.sockets) NEED_PEER(put(other, ".", 1));
  return ncclSuccess;
}

static ncclResult_t check_in(ncclComm& group, const sockaddr_in& hub, const Hello& own) {
  int handle = group.sockets.emplace_back(new_socket());
  char answer;
  NEED(!connect(handle, (const sockaddr*)&hub, sizeof hub), ncclSystemError, strerror(errno));
  NEED_PEER(put(handle, &own, sizeof own) && get(handle, &answer, 1));
  return ncclSuccess;
}

// Peers learn of a failure when its sockets close.
static ncclResult_t end_if_failed(ncclComm& group, ncclResult_t result) {
  if (result != ncclSuccess)
    for (int& each : group.sockets) close(each), each = -1;
  return result;
}

ncclResult_t ncclCommInitRank(ncclComm_t* group, int ranks, ncclUniqueId unique, int rank) {
  Gpu* gpu = current();
  NEED(gpu, ncclUnhandledCudaError, "HIP has no device in this process");
  if (int status = Call(__func__, gpu).status) return ncclResult_t(status);
  if (ncclResult_t refusal = start(gpu)) return refusal;
  NEED(0 <= rank && rank < ranks, ncclInvalidArgument, "Invalid rank requested");
  NEED(own_address().sin_family, ncclInternalError, "Bootstrap : no socket interface found");
  Id id;
  memcpy(&id, &unique, sizeof id);
  NEED(!memcmp(id.mark, MARK, sizeof MARK) && is_ours(id.hub), ncclInvalidArgument, "Invalid unique id");
  Hello own = {ranks, rank};
  gethostname(own.gpu, 256);
  strcat(own.gpu, gpu->address.c_str());
  auto listener = listeners.extract(id.hub.sin_port);
  auto* made = new ncclComm{gpu, ranks, bool(listener)};
  ncclResult_t result = listener ? gather(*made, listener.mapped(), own) : check_in(*made, id.hub, own);
  if (listener) close(listener.mapped());
  if (result == ncclSuccess) groups.insert(*group = made);
  return end_if_failed(*made, result);
}

static ncclResult_t add(const ncclComm& group, float* sums, size_t count) {
  size_t size = count * sizeof(float), theirs;
  if (!group.is_hub) {
    int hub = group.sockets[0];
    NEED_PEER(put(hub, &count, sizeof count) && put(hub, sums, size) && get(hub, sums, size));
    return ncclSuccess;
  }
  std::vector<float> values(count);
  for (int other : group.sockets) {
    NEED_PEER(get(other, &theirs, sizeof theirs));
    NEED(theirs == count, ncclInvalidUsage, "The ranks differ in their counts");
    NEED_PEER(get(other, values.data(), size));
    for (size_t i = 0; i < count; i++) sums[i] += values[i];
  }
  for (int other : group.sockets) NEED_PEER(put(other, sums, size));
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* values, void* sums, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t group, hipStream_t stream) {
  NEED(groups.count(group) && group->gpu == current() && !stream, ncclInvalidArgument, "AllReduce : invalid comm");
  Call call(__func__, group->gpu);
  if (call.status) return ncclResult_t(call.status);
  NEED(type == ncclFloat32 && operation == ncclSum, ncclInvalidArgument, "AllReduce : invalid type or operation");
  size_t size = count * sizeof(float);
  NEED(room(values) >= size && room(sums) >= size, ncclInvalidArgument, "AllReduce : not a valid pointer");
  Call sized("ncclAllReduce of " + std::to_string(size), group->gpu);  // for a hang or a flip at one size, in bytes
  memmove(sums, values, size);
  ncclResult_t result = add(*group, (float*)sums, count);
  call.wrote(sums, size);
  sized.wrote(sums, size);
  call.takes(size * 2.0 * (group->ranks - 1) / group->ranks / BUS_RATE);
  return end_if_failed(*group, result);
}
