#pragma once

#include <string>
#include <vector>

#include "backends/cuda/api.hpp"

namespace frit::cuda {

/// What code is compiled for.
struct Target {
  /// Such as 90 for compute capability 9.0.
  int architecture;
  /// Whether it is PTX, which the driver translates, rather than machine code.
  bool is_virtual = false;
  /// Whether the code may use instructions that later architectures lack.
  bool is_specific = false;
};

/// NVRTC. Several threads may use it at once. It throws `DeviceError` with the cause, as a clause.
class Compiler {
 public:
  explicit Compiler(platform::Library library);

  /// Such as "13.0".
  const std::string& version() const { return version_; }
  const std::string& path() const { return api_.library.path(); }

  /// The device's own architecture if NVRTC knows it, and else PTX for the closest before it.
  Target target_for(int architecture) const;
  /// What `cuModuleLoadData` takes, from the disk cache if it is there.
  std::string load_or_compile(const std::string& source, Target target) const;

 private:
  std::string compile(const std::string& source, Target target) const;
  std::string read(ProgramHandle program, const Nvrtc::Output& output) const;
  void call(const auto& entry, auto... arguments) const;

  Nvrtc api_;
  std::string version_;
  std::vector<int> architectures_;
};

}  // namespace frit::cuda
