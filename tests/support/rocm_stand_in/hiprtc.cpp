// The compiler. It takes only the sources that were built. Its code object only names a target, a family and kernels.
#include <hip/hiprtc.h>
#include <unistd.h>

#include <cstdlib>
#include <set>

#include "stand_in.h"

using namespace stand_in;
using std::string;

struct _hiprtcProgram { string source, log, code; };

// Each source, and its kernels.
static const std::map<string, string> BUILT = {
#include "programs.inc"
};
static const std::set<string> TARGETS = {"gfx908",  "gfx90a",  "gfx942",  "gfx950",  "gfx1030", "gfx1036", "gfx1100",
                                         "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201"};
static std::set<hiprtcProgram> programs;

#define NEED_PROGRAM if (!programs.count(program)) return HIPRTC_ERROR_INVALID_PROGRAM

const char* hiprtcGetErrorString(hiprtcResult result) {
#define NAMED(each) if (result == each) return #each;
  NAMED(HIPRTC_SUCCESS) NAMED(HIPRTC_ERROR_INVALID_INPUT) NAMED(HIPRTC_ERROR_INVALID_PROGRAM)
  NAMED(HIPRTC_ERROR_COMPILATION)
  return "Invalid HIPRTC error code";
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char*, int headers,
                                 const char* const*, const char* const*) {
  if (!source || headers) return HIPRTC_ERROR_INVALID_INPUT;
  programs.insert(*program = new _hiprtcProgram{source});
  return HIPRTC_SUCCESS;
}

// Returns the error message, or an empty string on success.
static string compile(hiprtcProgram program, const std::vector<string>& options) {
  string target, family;
  for (const string& option : options) {
    string macro;
    for (const auto& [name, kernels] : families())
      if (option == "-D" + name + "=1") macro = name;
    if (option.rfind("--offload-arch=", 0) == 0) target = option.substr(option.find('=') + 1);
    else if (!macro.empty() && family.empty()) family = macro;
    else if (option != "-O2" && option != "-O3") return "unknown argument: '" + option + "'";
  }
  if (!TARGETS.count(target)) return "invalid target ID '" + target + "'";
  if (!BUILT.count(program->source) || family.empty()) return "the stand-in was not built from this source";
  if (Call("compiling " + BUILT.at(program->source), nullptr).status) return "a planted fault";
  program->code = "stand-in " + target + " " + family + " " + BUILT.at(program->source);
  return "";
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char* const* options) {
  NEED_PROGRAM;
  // The real one works in a temporary folder, which a crash leaves behind.
  string folder = (variable("TMPDIR").empty() ? "/tmp" : variable("TMPDIR")) + "/comgr-XXXXXX";
  if (!mkdtemp(folder.data())) return HIPRTC_ERROR_COMPILATION;
  Call call(__func__, nullptr);
  rmdir(folder.c_str());
  if (call.status) return hiprtcResult(call.status);
  string error = compile(program, {options, options + count});
  program->log = error.empty() ? "" : "clang: error: " + error + "\n";
  return error.empty() ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) {
  NEED_PROGRAM;
  return *size = program->log.size(), HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  NEED_PROGRAM;
  return program->log.copy(log, string::npos), HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) {
  NEED_PROGRAM;
  return *size = program->code.size() + 1, HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  NEED_PROGRAM;
  return strcpy(code, program->code.c_str()), HIPRTC_SUCCESS;
}
