#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace frit::runtime {

/// Memory that stays as it is while this lives, as a loop's captured tensors do, so that what a
/// back end derives from it stays valid too. A thread sees only the latest that it has made.
class Invariants {
 public:
  explicit Invariants(std::vector<std::span<const std::byte>> regions)
      : regions_(std::move(regions)), outer_(std::exchange(innermost, this)) {}
  ~Invariants() { innermost = outer_; }
  Invariants(const Invariants&) = delete;
  Invariants& operator=(const Invariants&) = delete;

  /// Null if the address may change.
  static Invariants* holding(const std::byte* address) {
    const auto holds = [&](std::span<const std::byte> region) {
      return !std::less()(address, region.data()) &&
             std::less()(address, region.data() + region.size());
    };
    return innermost != nullptr && std::ranges::any_of(innermost->regions_, holds) ? innermost
                                                                                   : nullptr;
  }

  /// The back end's own.
  std::shared_ptr<void> derived;

 private:
  static inline thread_local Invariants* innermost = nullptr;

  std::vector<std::span<const std::byte>> regions_;
  Invariants* outer_;
};

}  // namespace frit::runtime
