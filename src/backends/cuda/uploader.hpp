#pragma once

// Copies from the host that do not wait for the device. The bytes go through a ring of pinned
// memory, so the caller's own are free at once. Only a copy that comes round to a part of the ring
// which the device has not read yet must wait.

#include <array>
#include <mutex>

#include "backends/cuda/context.hpp"

namespace frit::cuda {

/// Several threads may use it at once.
class Uploader {
 public:
  void upload(const Current& current, std::byte* target, const std::byte* host, std::int64_t bytes);

 private:
  static constexpr std::int64_t kPartBytes = std::int64_t{4} << 20;

  /// Both are made on first need.
  struct Part {
    void* memory = nullptr;
    /// Comes after the copies out of it, once it is full.
    EventHandle read = nullptr;
  };

  void move_on(const Current& current);

  std::mutex mutex_;
  std::array<Part, 16> parts_{};
  std::size_t current_ = 0;
  std::int64_t used_ = 0;
};

}  // namespace frit::cuda
