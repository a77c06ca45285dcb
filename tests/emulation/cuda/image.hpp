#pragma once

// What the emulated NVRTC gives to the emulated driver.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulation/host_kernel.hpp"

namespace frit::emulation::cuda {

/// A cubin or PTX is a line that names its target, and then the source.
struct Image {
  int architecture = 0;
  bool is_virtual = false;
  std::string source{};

  std::string encode() const;
  static std::optional<Image> decode(std::string_view bytes);
};

/// The one `extern "C" __global__` function of a source.
struct Kernel {
  /// Throws `CompileError`, also for more parameters or workgroup memory than CUDA allows.
  explicit Kernel(std::string own_source);

  struct Parameter {
    int bytes;
    bool is_pointer;
  };

  std::string source, name;
  /// What `__launch_bounds__` allows.
  unsigned most_threads;
  /// Its arguments are an 8-byte word for each parameter.
  HostKernel code;
  std::int64_t most_extra_shared_bytes;
  std::vector<Parameter> parameters;
  /// Whether those are the words of its one real parameter.
  bool is_batch = false;
};

inline constexpr int kSharedBytes = 48 << 10;

}  // namespace frit::emulation::cuda
