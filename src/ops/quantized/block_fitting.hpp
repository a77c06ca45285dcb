#pragma once

// Chooses a block's scales and integers, for a small squared error.

#include <cstdint>
#include <span>

#include "base/block_formats.hpp"

namespace frit::ops {

/// Its sums have a fixed order, so the bytes are the same on every processor.
class BlockFitter {
 public:
  explicit BlockFitter(const BlockFormat& format);

  /// Writes the block for its values. False if one is not finite, or too large for the format.
  bool fit(const float* values, std::uint8_t* block) const;

 private:
  /// An element is `scale * integer + offset`.
  struct Line {
    float scale = 0, offset = 0;
  };
  struct Sums;
  using Group = std::span<const float>;

  template <typename Floats>
  Floats nearest_integers(Floats scaled) const;
  Sums sums_for(Group x, const Line& line) const;
  float squared_error(Group x, const Line& line) const;
  Line best_line(Group x) const;
  Line best_power_of_two(Group x) const;
  void write_group(Group x, int group, const Line& ideal, const Line& unit,
                   std::uint8_t* block) const;

  const BlockFormat& format_;
  float least_, most_;
  /// A table's integers, in rising order.
  CodeTable levels_;
};

}  // namespace frit::ops
