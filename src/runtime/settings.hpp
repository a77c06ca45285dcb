#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "platform/machine.hpp"

namespace frit::runtime {

enum class Jit : std::uint8_t { kAuto, kOff, kAlways };

using platform::VectorUnit;

/// What the environment variables ask for. Only the choice of a GPU's libraries changes a result.
struct Settings {
  Jit jit = Jit::kAuto;                                                  // FRIT_JIT
  bool fuse = true;                                                      // FRIT_FUSE
  bool libraries = true;                                                 // FRIT_LIBRARIES
  VectorUnit widest_unit = VectorUnit::kAvx512;                          // FRIT_CPU
  std::int64_t memory_limit = std::numeric_limits<std::int64_t>::max();  // FRIT_MEMORY_LIMIT
  bool tf32 = false;                                                     // FRIT_TF32
  int threads = 1;                                                       // OMP_NUM_THREADS
  /// The first default device's name.
  std::string device = "cpu";  // FRIT_DEVICE
  /// Empty if there is nowhere to cache.
  std::string cache_directory;  // FRIT_CACHE_DIR
};

/// Reads the environment. Throws `ValueError` for a value that means nothing.
Settings settings_from_environment();

/// The settings, read on first use. Only tests change them, and only between evaluations.
Settings& settings();

}  // namespace frit::runtime
