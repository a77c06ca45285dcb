#include "backends/metal/compiler.hpp"

#include "base/error.hpp"
#include "runtime/counters.hpp"

namespace frit::metal {
namespace {

constexpr Word kLanguageVersion3 = 3 << 16;
constexpr Word kMathModeSafe = 0;
constexpr Word kMathFunctionsPrecise = 1;

Owned new_options() { return Owned(send<Id>(objc().find_class("MTLCompileOptions"), "new")); }

Owned exact_options() {
  Owned options = new_options();
  // The default depends on the SDK that the main program, perhaps Python, was built with.
  send(options.get(), "setLanguageVersion:", kLanguageVersion3);
  // macOS 15 split the one switch in two.
  if (has_macos_15()) {
    send(options.get(), "setMathMode:", kMathModeSafe);
    send(options.get(), "setMathFloatingPointFunctions:", kMathFunctionsPrecise);
  } else {
    send(options.get(), "setFastMathEnabled:", Flag{0});
  }
  return options;
}

}  // namespace

bool has_macos_15() { return responds_to(new_options().get(), "setMathMode:"); }

Owned compile(Id device, const gpu::Source& source, std::string_view name) {
  const AutoreleasePool pool;
  // Warnings set `error` too, so only a null result means failure.
  Id error = nullptr;
  const Owned library(send<Id>(device, "newLibraryWithSource:options:error:",
                               make_string(source.text.c_str()), exact_options().get(), &error));
  if (library == nullptr) {
    fail<DeviceError>("{}: a kernel does not compile:\n{}", name, description_of(error));
  }
  const Owned function(
      send<Id>(library.get(), "newFunctionWithName:", make_string(gpu::kEntryName)));
  internal_check(function != nullptr, "a kernel has no entry");
  error = nullptr;
  Owned pipeline(
      send<Id>(device, "newComputePipelineStateWithFunction:error:", function.get(), &error));
  if (pipeline == nullptr) {
    fail<DeviceError>("{}: a kernel does not fit the device:\n{}", name, description_of(error));
  }
  // Metal would silently skip a larger workgroup.
  const auto threads = send<Word>(pipeline.get(), "maxTotalThreadsPerThreadgroup");
  if (threads < static_cast<Word>(source.workgroups.size)) {
    fail<DeviceError>("{}: a kernel's workgroup can have only {} threads, and frit needs {}.", name,
                      threads, source.workgroups.size);
  }
  ++runtime::counters().native_compilations;
  return pipeline;
}

}  // namespace frit::metal
