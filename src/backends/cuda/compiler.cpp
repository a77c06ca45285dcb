#include "backends/cuda/compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "platform/vendors.hpp"
#include "runtime/disk_cache.hpp"

namespace frit::cuda {
namespace {

std::vector<std::string> options_for(Target target) {
  return {fmt::format("--gpu-architecture={}_{}{}", target.is_virtual ? "compute" : "sm",
                      target.architecture, target.is_specific ? "a" : ""),
          "--std=c++17",
          // The same bits as the CPU.
          "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"};
}

}  // namespace

void Compiler::call(const auto& entry, auto... arguments) const {
  if (const int result = entry(arguments...); result != kSuccess)
    fail<DeviceError>("{} failed: {}", entry.name, api_.error_name(result));
}

Compiler::Compiler(platform::Library library) : api_{std::move(library)} {
  int major = 0, minor = 0, count = 0;
  call(api_.version, &major, &minor);
  version_ = fmt::format("{}.{}", major, minor);
  platform::preload_nvrtc_builtins(reinterpret_cast<void*>(api_.version.function), version_);
  call(api_.count_architectures, &count);
  architectures_.resize(static_cast<std::size_t>(count));
  call(api_.get_architectures, architectures_.data());
  std::ranges::sort(architectures_);
}

Target Compiler::target_for(int architecture) const {
  const auto later = std::ranges::upper_bound(architectures_, architecture);
  if (later == architectures_.begin()) {
    fail<DeviceError>("NVRTC {} is too new for sm_{}. Install an older CUDA toolkit", version_,
                      architecture);
  }
  return {.architecture = later[-1], .is_virtual = later[-1] != architecture};
}

std::string Compiler::load_or_compile(const std::string& source, Target target) const {
  const std::string key =
      fmt::format("NVRTC {} {}\n{}", version_, fmt::join(options_for(target), " "), source);
  return runtime::load_or_compile(key, [&] { return compile(source, target); });
}

std::string Compiler::compile(const std::string& source, Target target) const {
  ProgramHandle program = nullptr;
  call(api_.create, &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const std::unique_ptr<ProgramHandle, int (*)(ProgramHandle*)> owner(&program,
                                                                      api_.destroy.function);
  const std::vector<std::string> options = options_for(target);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const int result = api_.compile(program, static_cast<int>(pointers.size()), pointers.data());
  if (result != kSuccess) {
    std::string log = read(program, api_.log);
    log.erase(log.find_last_not_of(std::string_view("\n.\0", 3)) + 1);
    fail<DeviceError>("{} failed: {}. Its log:\n{}", api_.compile.name, api_.error_name(result),
                      log);
  }
  return read(program, target.is_virtual ? api_.ptx : api_.cubin);
}

std::string Compiler::read(ProgramHandle program, const Nvrtc::Output& output) const {
  std::size_t size = 0;
  call(output.size, program, &size);
  std::string content(size, '\0');
  call(output.get, program, content.data());
  return content;
}

}  // namespace frit::cuda
