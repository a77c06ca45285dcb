// Stands in for NVRTC, by compiling for the host. If FRIT_TEST_NVRTC is the path of the real one,
// each source must also pass through that, with the same options, for both emulated GPUs.

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <span>
#include <utility>

#include "emulation/cuda/machine.hpp"

namespace frit::emulation::cuda {
namespace {

namespace fs = std::filesystem;

enum Status : int {
  kOk = 0,
  kInvalidInput = 3,
  kInvalidProgram = 4,
  kInvalidOption = 5,
  kCompilation = 6
};

constexpr std::array kArchitectures{75, 80, 86, 89, 90};
constexpr std::string_view kTargetOption = "--gpu-architecture=";
constexpr std::array<std::string_view, 4> kExactOptions{"--fmad=false", "--prec-div=true",
                                                        "--prec-sqrt=true", "--ftz=false"};

struct Program {
  Image image;
  std::string log{}, cubin{}, ptx{};
};

struct OptionError : CompileError {
  using CompileError::CompileError;
};

/// Sets the image's target, and returns the other options.
std::vector<std::string> read_options(std::span<const char* const> options, Image& image) {
  std::vector<std::string> others;
  for (const std::string_view option : options) {
    if (!option.starts_with(kTargetOption)) {
      others.emplace_back(option);
      if (option == "--std=c++17" || std::ranges::count(kExactOptions, option) == 1) continue;
      throw OptionError(fmt::format("{} is not emulated", option));
    }
    if (option == fmt::format("{}sm_90a", kTargetOption)) image.architecture = 90;
    for (const int architecture : kArchitectures) {
      image.is_virtual = option == fmt::format("{}compute_{}", kTargetOption, architecture);
      if (!image.is_virtual && option != fmt::format("{}sm_{}", kTargetOption, architecture))
        continue;
      image.architecture = architecture;
      break;
    }
  }
  if (image.architecture == 0) throw OptionError("no known architecture was asked for");
  for (const std::string_view exact : kExactOptions) {
    if (std::ranges::count(others, exact) == 0)
      throw OptionError(fmt::format("only exact arithmetic is emulated: {} is missing", exact));
  }
  return others;
}

const char* real_path() {
  const char* path = std::getenv("FRIT_TEST_NVRTC");
  return path != nullptr && *path != '\0' ? path : nullptr;
}

class RealNvrtc {
 public:
  explicit RealNvrtc(const fs::path& path) : library_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw CompileError(fmt::format("FRIT_TEST_NVRTC: {}", dlerror()));
    int major = 0, minor = 0;
    call("nvrtcVersion", &major, &minor);
    version_ = fmt::format("{}.{}", major, minor);
    dlopen((path.parent_path() / ("libnvrtc-builtins.so." + version_)).c_str(), RTLD_LAZY);
  }

  /// Throws `CompileError` unless the source compiles to machine code now, or did before.
  void check(const std::string& source, std::vector<std::string> options,
             std::string_view architecture) const {
    options.push_back(fmt::format("{}sm_{}", kTargetOption, architecture));
    const fs::path stamp = cache_path(fmt::format("{} {} {}", version_, options, source), ".nvrtc");
    if (fs::exists(stamp)) return;
    std::vector<const char*> pointers;
    for (const std::string& option : options) pointers.push_back(option.c_str());
    void* program = nullptr;
    call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
    const int status =
        call("nvrtcCompileProgram", program, static_cast<int>(pointers.size()), pointers.data());
    std::size_t size = 0;
    call("nvrtcGetProgramLogSize", program, &size);
    std::string log(size, '\0');
    call("nvrtcGetProgramLog", program, log.data());
    call("nvrtcDestroyProgram", &program);
    if (status != kOk)
      throw CompileError(fmt::format("NVRTC {} for sm_{}: {}", version_, architecture, log));
    std::ofstream(stamp) << source;
  }

 private:
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) throw CompileError(fmt::format("FRIT_TEST_NVRTC has no {}", name));
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  void* library_;
  std::string version_;
};

void compile(Program& program, std::span<const char* const> options) {
  const std::vector<std::string> others = read_options(options, program.image);
  if (!machine().compile_failure.empty()) throw CompileError(machine().compile_failure);
  const bool is_specific =
      std::ranges::any_of(options, [](std::string_view each) { return each.ends_with("sm_90a"); });
  if (!is_specific && program.image.source.find("wgmma") != std::string::npos)
    throw CompileError("wgmma needs sm_90a");
  if (real_path() != nullptr) {
    const RealNvrtc real(real_path());
    for (const char* architecture : is_specific ? std::vector{"90a"} : std::vector{"80", "90"})
      real.check(program.image.source, others, architecture);
  }
  const Kernel checked(program.image.source);
  // As with the real one, a virtual architecture gives no cubin.
  if (!program.image.is_virtual) program.cubin = program.image.encode();
  program.ptx = Image{program.image.architecture, true, program.image.source}.encode();
}

Status get_size(const void* program, std::string Program::* part, std::size_t* size) {
  if (program == nullptr) return kInvalidProgram;
  *size = (static_cast<const Program*>(program)->*part).size();
  return kOk;
}

Status get(const void* program, std::string Program::* part, char* content) {
  if (program == nullptr) return kInvalidProgram;
  std::ranges::copy(static_cast<const Program*>(program)->*part, content);
  return kOk;
}

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(int status) {
  switch (status) {
    case kOk: return "NVRTC_SUCCESS";
    case kInvalidInput: return "NVRTC_ERROR_INVALID_INPUT";
    case kInvalidProgram: return "NVRTC_ERROR_INVALID_PROGRAM";
    case kInvalidOption: return "NVRTC_ERROR_INVALID_OPTION";
    case kCompilation: return "NVRTC_ERROR_COMPILATION";
    default: return "NVRTC_ERROR unknown";
  }
}

// The version is part of the key of frit's disk cache. These two keep emulated code apart from real
// code there, and code that the real NVRTC has passed apart from code that it has not seen.
int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = real_path() == nullptr ? 998 : 999;
  return kOk;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = std::ssize(kArchitectures);
  return kOk;
}

int nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return kOk;
}

int nvrtcCreateProgram(void** program, const char* source, const char*, int headers,
                       const char* const*, const char* const*) {
  if (source == nullptr || headers != 0) return kInvalidInput;
  *program = new Program{.image = {.source = source}};
  return kOk;
}

int nvrtcDestroyProgram(void** program) {
  if (*program == nullptr) return kInvalidProgram;
  delete static_cast<Program*>(std::exchange(*program, nullptr));
  return kOk;
}

int nvrtcCompileProgram(void* handle, int count, const char* const* options) {
  if (handle == nullptr) return kInvalidProgram;
  Program& program = *static_cast<Program*>(handle);
  Status status = kOk;
  try {
    compile(program, {options, static_cast<std::size_t>(count)});
  } catch (const CompileError& error) {
    program.log = error.what();
    status = dynamic_cast<const OptionError*>(&error) != nullptr ? kInvalidOption : kCompilation;
  }
  program.log += '\0';
  return status;
}

int nvrtcGetProgramLogSize(void* program, std::size_t* size) {
  return get_size(program, &Program::log, size);
}
int nvrtcGetProgramLog(void* program, char* log) { return get(program, &Program::log, log); }
int nvrtcGetCUBINSize(void* program, std::size_t* size) {
  return get_size(program, &Program::cubin, size);
}
int nvrtcGetCUBIN(void* program, char* cubin) { return get(program, &Program::cubin, cubin); }
int nvrtcGetPTXSize(void* program, std::size_t* size) {
  return get_size(program, &Program::ptx, size);
}
int nvrtcGetPTX(void* program, char* ptx) { return get(program, &Program::ptx, ptx); }

}  // extern "C"
}  // namespace frit::emulation::cuda
