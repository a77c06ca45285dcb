#pragma once

// A call of the driver takes longer than most of the kernels that decode a token. So a long run of
// launches is handed to a thread of its own, while the caller goes on to record the next.

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "base/dtype.hpp"

namespace frit::cuda {

class Context;

class Launcher {
 public:
  /// The room for a kernel's parameters on every device and driver.
  static constexpr std::int64_t kParameterBytes = 4096;

  struct Launch {
    FunctionHandle function = nullptr;
    unsigned groups = 0, group_size = 0, extra_shared_bytes = 0;
    /// Whether the kernel itself waits for earlier ones.
    bool overlaps = false;
  };

  explicit Launcher(Context& context) : context_(context) {}

  /// Only a function that the driver has taken before may be handed over. If that fails after all,
  /// the device is given up, since the caller has gone on.
  void launch(const Launch& launch, std::span<const Bits> values, bool was_taken_before);

  /// Gives the driver all that was handed over. It must come before any other use of the stream.
  void flush() noexcept;

  /// From now on, nothing is handed over. Another library could otherwise wait for the device, and
  /// then change memory that a launch has yet to read.
  void stop_handing_over();

 private:
  static constexpr std::size_t kCacheLine = 64;

  bool has_backlog() const { return written_.load(std::memory_order_acquire) != submitted_; }
  bool hand_over(const Launch& launch, std::span<const Bits> values);
  void serve();
  void submit_backlog() noexcept;
  int submit(const Launch& launch, std::span<const Bits> values) const;

  Context& context_;
  /// The launches since the last other use of the driver.
  std::atomic<int> run_ = 0;
  /// It is held to write to the ring, which is empty until the thread starts.
  std::mutex writing_;
  bool is_stopped_ = false;

  /// Each launch is followed by its values.
  alignas(kCacheLine) std::vector<Bits> ring_;
  /// In words, since the start. They wrap around.
  alignas(kCacheLine) std::atomic<std::uint32_t> written_ = 0;
  alignas(kCacheLine) std::atomic<std::uint32_t> submitted_ = 0;
  std::mutex submitting_;
};

}  // namespace frit::cuda
