#pragma once

#include <cstdint>
#include <vector>

namespace frit::emulation::metal {

enum class Model : std::uint8_t { kAppleSilicon, kDiscrete, kIntegrated, kBeforeMetal3, kVirtual };

/// How tests set up and watch the emulated Metal, which exports `frit_metal_controls` to give it.
struct Controls {
  /// What `MTLCopyAllDevices` finds.
  std::vector<Model> models{Model::kAppleSilicon};
  /// Whether that finds nothing, and only `MTLCreateSystemDefaultDevice` gives the first of them.
  bool hides_list = false;
  /// As from macOS 15 on.
  bool has_math_mode = true;
  /// Whether kernels take `float` subnormals as zero, and give zero for them, as Apple's GPUs do.
  bool flushes_subnormals = false;
  /// Of a device that is found from now on.
  std::int64_t working_set = std::int64_t{16} << 30;
  /// The bytes of all buffers beyond which a new one is refused.
  std::int64_t capacity = std::int64_t{32} << 30;
  /// If not 0, the `MTLCommandBufferError` with which the next command buffer to run fails.
  int next_error = 0;

  std::int64_t live_objects = 0;
  std::int64_t live_bytes = 0;
  std::int64_t commits = 0;
  std::int64_t dispatches_run = 0;
};

Controls& controls();

}  // namespace frit::emulation::metal
