// The GPUs, the settings and the faults. __init__.py describes the settings.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "stand_in.h"

namespace stand_in {
using std::string;

static std::map<string, string> at_start;

std::vector<string> split(const string& text, char separator) {
  std::vector<string> parts;
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

static string read(const string& path) {
  string text;
  if (FILE* file = fopen(path.c_str(), "r")) {
    for (int each; (each = getc(file)) != EOF;) text += char(each);
    fclose(file);
  }
  return text;
}

static Line parse(const string& text, char between, char within) {
  Line line;
  for (const string& pair : split(text, between))
    line.fields[pair.substr(0, pair.find(within))] = pair.substr(pair.find(within) + 1);
  return line;
}

string Line::text(const string& key) const { return fields.count(key) ? fields.at(key) : ""; }

// strtod, since a newer glibc gives strtol and sscanf new symbols.
double Line::number(const string& key, double otherwise) const {
  return fields.count(key) ? strtod(fields.at(key).c_str(), nullptr) : otherwise;
}

// ROCr reads its variables once, as it starts.
string variable(const string& name) {
  if (name.rfind("HSA_", 0) == 0 && !at_start.empty()) return at_start[name];
  const char* value = getenv(name.c_str());
  return value ? value : "";
}

static const std::vector<Line>& settings() {
  static const auto lines = [] {
    std::vector<Line> found;
    string path = variable(SETTINGS_VARIABLE);
    for (const string& text : split(read(path.empty() ? SETTINGS_FILE : path), '\n'))
      found.push_back(parse(text, '\t', '='));
    return found;
  }();
  return lines;
}

static std::vector<Gpu> from_kfd(const string& root) {
  auto opens = [&](const string& device) { return access((root + device).c_str(), R_OK | W_OK) == 0; };
  std::vector<Gpu> gpus;
  for (int number = 0; opens("/dev/kfd"); number++) {
    string folder = root + "/sys/class/kfd/kfd/topology/nodes/" + std::to_string(number);
    if (access(folder.c_str(), F_OK)) break;
    Line node = parse(read(folder + "/properties"), '\n', ' ');
    if (!node.number("simd_count") || !opens("/dev/dri/renderD" + node.text("drm_render_minor"))) continue;
    int domain = node.number("domain"), place = node.number("location_id"), gfx = node.number("gfx_target_version");
    char address[32], target[32];
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", domain, place >> 8, place >> 3 & 31, place & 7);
    snprintf(target, sizeof target, "gfx%d%x%x", gfx / 10000, gfx / 100 % 100, gfx % 100);
    gpus.push_back({address, target, int(node.number("fw_version")) & 1023});
  }
  return gpus;
}

// Apply a *_VISIBLE_DEVICES list, by index only. The list ends at its first bad entry.
static std::vector<Gpu> visible(const std::vector<Gpu>& gpus, const string& list) {
  std::vector<Gpu> chosen;
  std::vector<bool> taken(gpus.size());
  for (const string& entry : split(list, ',')) {
    size_t number = 0;
    while (number < gpus.size() && std::to_string(number) != entry) number++;
    if (number == gpus.size()) break;
    if (!taken[number]) chosen.push_back(gpus[number]);
    taken[number] = true;
  }
  return chosen;
}

std::vector<Gpu> discover() {
  for (char** each = environ; *each; each++) at_start.merge(parse(*each, '\0', '=').fields);
  string root;
  std::vector<Gpu> gpus;
  for (const Line& line : settings()) {
    root += line.text("root");
    if (line.fields.count("address")) gpus.push_back({line.text("address"), line.text("target")});
  }
  if (gpus.empty()) gpus = from_kfd(root);
  auto device = [](const Gpu& gpu) { return gpu.address.substr(0, gpu.address.find('.')); };
  for (Gpu& gpu : gpus)
    for (const Gpu& other : gpus) gpu.partitions += &gpu != &other && device(gpu) == device(other);
  if (getenv("ROCR_VISIBLE_DEVICES")) gpus = visible(gpus, variable("ROCR_VISIBLE_DEVICES"));
  for (const char* name : {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"})
    if (!variable(name).empty()) return visible(gpus, variable(name));
  return gpus;
}

void die(const string& words) {
  fprintf(stderr, "%s\n", words.c_str());
  abort();
}

void rccl_warns(const string& words) {
  if (variable("NCCL_DEBUG") != "WARN" && variable("NCCL_DEBUG") != "INFO") return;
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  printf("\n%s:%d:%d [0] init.cc:1 NCCL WARN %s\n", host, getpid(), getpid(), words.c_str());  // as in RCCL, no flush
}

Call::Call(const string& name, Gpu* gpu) : name(name), gpu(gpu) {
  static std::map<const Line*, int> calls;
  for (const Line& line : settings()) {
    string on = line.text("on"), cure = line.text("unless"), setting = cure.substr(0, cure.find('='));
    if (line.text("in") != name || (!on.empty() && (!gpu || on != gpu->address))) continue;
    if (calls[&line]++ >= line.number("from") && cure != setting + "=" + variable(setting)) faults.push_back(&line);
  }
  while (fault("hang")) pause();
  if (const Line* crash = fault("crash")) die(crash->text("say"));
  if (const Line* error = fault("error")) {
    status = error->number("status", 1);
    if (name.rfind("nccl", 0) == 0) rccl_warns(error->text("say"));
    else fputs(error->text("say").c_str(), stderr);
  }
}

const Line* Call::fault(const char* kind) const {
  for (const Line* line : faults)
    if (line->text("do") == kind) return line;
  return nullptr;
}

void Call::takes(double seconds) const {
  gpu->clock += seconds * (fault("slow") ? fault("slow")->number("factor") : 1);
}

void Call::wrote(const void* output, size_t size) const {
  if (const Line* flip = fault("flip")) {
    size_t bit = flip->number("bit"), byte = flip->number("offset") + bit / 8;
    if (byte < size) ((char*)output)[byte] ^= 1 << bit % 8;
  }
}

}  // namespace stand_in
