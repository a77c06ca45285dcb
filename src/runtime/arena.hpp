#pragma once

#include <cstddef>
#include <cstdint>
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
  /// `time` is by any clock of the caller's.
  void give_back(Span block, std::uint64_t time);

  /// Removes those that hold no block, unless a part was given back after that time.
  void remove_empty_regions(std::uint64_t time, const std::function<void(Span)>& release);
  /// The idle parts are those that are free and have held a block. It forgets those that were given
  /// back up to that time.
  void forget_idle_parts(std::uint64_t time, const std::function<void(Span)>& discard);
  /// Their size.
  std::size_t idle_bytes() const { return idle_; }

 private:
  struct IdlePart {
    std::size_t size;
    std::uint64_t freed_at;
  };
  struct Region {
    Span whole;
    /// Sizes by offset.
    std::map<std::size_t, std::size_t> gaps;
    /// By offset. Each lies within a gap.
    std::map<std::size_t, IdlePart> idle_parts{};
  };

  /// For a block that has been taken from the start of a gap.
  void reuse_idle_parts(Region& region, std::size_t offset, std::size_t end);

  std::vector<Region> regions_;
  std::size_t idle_ = 0;
};

}  // namespace frit::runtime
