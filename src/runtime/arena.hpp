#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <vector>

namespace frit::runtime {

/// Cuts blocks of any size from regions of addresses, and joins neighbours again when they are
/// freed. So memory that served one size serves the next, without fresh pages. A block takes the
/// first place that fits, which keeps those in use together and the regions' ends untouched.
class Arena {
 public:
  using Span = std::span<std::byte>;

  void add_region(Span region);
  /// Null if no region has room.
  std::byte* take(std::size_t bytes);
  void give_back(Span block);

  void remove_empty_regions(const std::function<void(Span)>& release);
  /// The idle parts are those that are free and have held a block.
  void forget_idle_parts(const std::function<void(Span)>& discard);
  /// Their size. It may be too low once some have been forgotten.
  std::size_t idle_bytes() const { return idle_; }

 private:
  struct Region {
    Span whole;
    /// Blocks have reached this far.
    std::size_t reached = 0;
    /// Sizes by offset.
    std::map<std::size_t, std::size_t> gaps;
  };

  std::vector<Region> regions_;
  std::size_t idle_ = 0;
};

}  // namespace frit::runtime
