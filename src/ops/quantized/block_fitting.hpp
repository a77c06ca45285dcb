#pragma once

// Chooses a block's scales and integers, for a small squared error.

#include <cstdint>
#include <span>
#include <vector>

#include "base/block_formats.hpp"

namespace frit::ops {

/// Its sums have a fixed order, so the bytes are the same on every processor.
class BlockFitter {
 public:
  using Four = float __attribute__((vector_size(16)));

  explicit BlockFitter(const BlockFormat& format);

  /// Writes the block for its values. False if one is not finite, or too large for the format.
  bool fit(const float* values, std::uint8_t* block) const;

 private:
  /// An element is `scale * integer + offset`.
  struct Line {
    float scale = 0, offset = 0;
  };
  struct Lines {
    Four scale, offset;
  };
  struct Sums;
  using Group = std::span<const float>;

  Four nearest_integers(Four scaled) const;
  Sums sums_for(Group x, const Lines& lines) const;
  Line best_line(Group x) const;
  Line best_power_of_two(Group x) const;
  void write_group(Group x, int group, Line line, const Line& unit, std::uint8_t* block) const;

  const BlockFormat& format_;
  float least_, most_;
  /// The entry of a table that is nearest, for each half of a unit from the least one on.
  std::vector<float> nearest_;
};

}  // namespace frit::ops
