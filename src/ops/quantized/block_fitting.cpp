// Each group first gets its ideal scale and offset. Several guesses near the plain one each decide
// the integers, least squares then gives the best line through those, and the best of all is kept.
// The block's floats follow from the groups' extremes. Last, each group tries the multiples of
// those that lie around its ideal ones. Guesses are tried four at a time, one on each lane.

#include "ops/quantized/block_fitting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/half.hpp"

namespace frit::ops {
namespace {

using Four = BlockFitter::Four;

constexpr float kNoError = std::numeric_limits<float>::infinity();
constexpr int kMostGroups = 16;

constexpr Four kLaneNumbers{0, 1, 2, 3};

Four inverse_or_zero(Four x) {
  constexpr float kLeast = std::numeric_limits<float>::min();
  return (x >= kLeast) | (x <= -kLeast) ? 1 / x : 0;
}

Four clamped(Four x, float least, float most) {
  x = x > least ? x : least;
  return x < most ? x : most;
}

/// For magnitudes below 2^22.
Four rounded(Four x) { return x + 0x1.8p23F - 0x1.8p23F; }

float larger_in_magnitude(float a, float b) { return std::abs(b) > std::abs(a) ? b : a; }

/// Of the items from `first` on.
void write_integers(const SmallIntegers& integers, int first, std::span<const float> values,
                    std::uint8_t* block) {
  const auto code_of = [&](int value) {
    if (!integers.has_table) return value + integers.zero;
    return static_cast<int>(std::ranges::find(integers.table, value) - integers.table.begin());
  };
  const auto write = [&](const BitField field, int skipped) {
    if (field.bits == 0) return;
    for (int item = first; const float value : values) {
      const int position = field.position(item++);
      const int bits = code_of(static_cast<int>(value)) >> skipped & field.mask();
      block[position >> 3] |= static_cast<std::uint8_t>(bits << (position & 7));
    }
  };
  write(integers.low, 0);
  write(integers.high, integers.low.bits);
}

/// Writes the block's float for the largest of its groups' factors, and returns it.
float write_unit(const GroupFactor& factor, float largest, std::uint8_t* block) {
  if (!factor.exists()) return 0;
  if (factor.kind == GroupFactor::kPowerOfTwo) {
    block[factor.byte] = static_cast<std::uint8_t>(std::ilogb(largest) + 128);
    return largest;
  }
  const SmallIntegers& multiples = factor.multiples;
  const int extreme = !multiples.exist()      ? 1
                      : multiples.least() < 0 ? multiples.least()
                                              : multiples.most();
  const float sign = factor.kind == GroupFactor::kNegatedHalf ? -1 : 1;
  const float wanted = sign * largest / static_cast<float>(extreme);
  std::uint16_t bits = narrow_to_float16(wanted);
  // Subnormal halves lie far apart, and to round one down would clip the largest values.
  if (std::abs(widen_float16(bits)) < 0.99F * std::abs(wanted)) ++bits;
  std::memcpy(block + factor.byte, &bits, sizeof(bits));
  return sign * widen_float16(bits);
}

/// The multiples of the unit to try for a factor, the nearest first.
Four multiples_around(const GroupFactor& factor, float ideal, float unit) {
  const SmallIntegers& multiples = factor.multiples;
  if (!multiples.exist()) return Four{} + 1;
  const Four exact = ideal * inverse_or_zero(Four{} + unit);
  return rounded(clamped(exact + Four{0, -1, 1, 2}, static_cast<float>(multiples.least()),
                         static_cast<float>(multiples.most())));
}

int lane_of_least(Four x) {
  int best = 0;
  for (int lane = 1; lane < 4; ++lane) best = x[lane] < x[best] ? lane : best;
  return best;
}

}  // namespace

/// Over a group, of the integers q that a guess gives and of what it leaves of each value.
struct BlockFitter::Sums {
  Four q, q_squared, q_times_rest, rest, rest_squared;
};

// With -128, some programs' kernels overflow.
BlockFitter::BlockFitter(const BlockFormat& format)
    : format_(format),
      least_(static_cast<float>(std::max(format.integers.least(), -127))),
      most_(static_cast<float>(format.integers.most())) {
  if (!format.integers.has_table) return;
  for (int place = 0; place <= 2 * static_cast<int>(most_ - least_); ++place) {
    const float middle = least_ + 0.5F * static_cast<float>(place) + 0.25F;
    const auto distance = [&](float level) { return std::abs(level - middle); };
    nearest_.push_back(std::ranges::min(format.integers.table, {}, distance));
  }
}

[[gnu::always_inline]] inline Four BlockFitter::nearest_integers(Four scaled) const {
  if (!format_.integers.has_table) return rounded(clamped(scaled, least_, most_));
  // Twice a midpoint between two integers is whole.
  using Places = int __attribute__((vector_size(16)));
  const Places at = __builtin_convertvector(2 * (clamped(scaled, least_, most_) - least_), Places);
  return Four{nearest_[at[0]], nearest_[at[1]], nearest_[at[2]], nearest_[at[3]]};
}

BlockFitter::Sums BlockFitter::sums_for(Group x, const Lines& lines) const {
  const Four inverse = inverse_or_zero(lines.scale);
  Sums sums{};
  for (const float value : x) {
    const Four shifted = value - lines.offset, q = nearest_integers(shifted * inverse);
    const Four rest = shifted - q * lines.scale;
    sums = {sums.q + q, sums.q_squared + q * q, sums.q_times_rest + q * rest, sums.rest + rest,
            sums.rest_squared + rest * rest};
  }
  return sums;
}

BlockFitter::Line BlockFitter::best_line(Group x) const {
  const auto [smallest, largest] = std::ranges::minmax(x);
  const bool has_offset = format_.offset.exists();
  // The groups of a block share their offsets' sign.
  const float highest_offset = format_.offset.multiples.exist() ? 0 : kNoError;
  const auto count = static_cast<float>(x.size());
  Lines best{};
  Four least_error = Four{} + kNoError;
  const auto refine = [&](const Lines guess) {
    const Sums sums = sums_for(x, guess);
    Four shift{};
    if (has_offset) {
      shift = (sums.q_squared * sums.rest - sums.q * sums.q_times_rest) *
              inverse_or_zero(count * sums.q_squared - sums.q * sums.q);
      shift = guess.offset + shift < highest_offset ? shift : highest_offset - guess.offset;
    }
    const Four left = sums.q_times_rest - shift * sums.q;
    const Four stretch = left * inverse_or_zero(sums.q_squared);
    const Four error = sums.rest_squared - shift * (2 * sums.rest - count * shift) - stretch * left;
    best = {error < least_error ? guess.scale + stretch : best.scale,
            error < least_error ? guess.offset + shift : best.offset};
    least_error = error < least_error ? error : least_error;
  };
  const float offset = has_offset ? std::min(smallest, highest_offset) : 0;
  const float extreme = has_offset ? largest - offset : larger_in_magnitude(largest, smallest);
  // The plain guess, which puts the extreme on that level, comes first and so wins a tie.
  const auto try_around = [&](float level, float pace, int steps) {
    for (int step = 0; step < steps; ++step) {
      const Four away = static_cast<float>(step % 2 == 0 ? 2 * step : -2 - 2 * step) + kLaneNumbers;
      refine({extreme / (level + pace * away), Four{} + offset});
    }
  };
  if (format_.integers.has_table) {
    try_around(least_, 3, 3);
    try_around(most_, -3, 2);
  } else {
    try_around(has_offset ? most_ : least_, has_offset ? -0.125F : 0.125F, 4);
  }
  for (int round = 0; round < (has_offset ? 2 : 1); ++round) refine(best);
  const int lane = lane_of_least(least_error);
  return {best.scale[lane], best.offset[lane]};
}

BlockFitter::Line BlockFitter::best_power_of_two(Group x) const {
  const auto [smallest, largest] = std::ranges::minmax(x);
  const int plain = std::max(std::ilogb(larger_in_magnitude(largest, smallest)), -123) - 3;
  // Scaled, the squares neither overflow nor vanish.
  const float scale = std::ldexp(1.0F, plain), inverse = 1 / scale;
  std::array<float, kLargestBlock> scaled;
  std::ranges::transform(x, scaled.begin(), [&](float each) { return each * inverse; });
  const Four errors = sums_for({scaled.data(), x.size()}, {kLaneNumbers + 1, Four{}}).rest_squared;
  return {errors[1] < errors[0] && plain < 124 ? 2 * scale : scale};
}

void BlockFitter::write_group(Group x, int group, Line line, const Line& unit,
                              std::uint8_t* block) const {
  if (format_.scale.multiples.exist()) {
    const Four scales = multiples_around(format_.scale, line.scale, unit.scale);
    const Four offsets = multiples_around(format_.offset, line.offset, unit.offset);
    float least_error = kNoError;
    for (int i = 0; i < (format_.offset.exists() ? 3 : 1); ++i) {
      const Four errors =
          sums_for(x, {scales * unit.scale, Four{} + offsets[i] * unit.offset}).rest_squared;
      const int lane = lane_of_least(errors);
      if (errors[lane] >= least_error) continue;
      least_error = errors[lane];
      line = {scales[lane], offsets[i]};
    }
    write_integers(format_.scale.multiples, group, {&line.scale, 1}, block);
    write_integers(format_.offset.multiples, group, {&line.offset, 1}, block);
    line = {line.scale * unit.scale, line.offset * unit.offset};
  } else {
    line = unit;
  }
  const Four inverse = inverse_or_zero(Four{} + line.scale);
  std::array<float, kLargestBlock> integers;
  for (std::size_t i = 0; i < x.size(); i += 4) {
    const Four own =
        nearest_integers((Four{x[i], x[i + 1], x[i + 2], x[i + 3]} - line.offset) * inverse);
    std::memcpy(&integers[i], &own, sizeof(own));
  }
  write_integers(format_.integers, group * format_.group, {integers.data(), x.size()}, block);
}

bool BlockFitter::fit(const float* values, std::uint8_t* block) const {
  const bool is_power = format_.scale.kind == GroupFactor::kPowerOfTwo;
  // No half is large enough from here on, and the squares still fit.
  const float limit = is_power ? std::numeric_limits<float>::max() : 0x1p40F;
  if (!std::all_of(values, values + format_.size, [&](float x) { return std::abs(x) <= limit; }))
    return false;
  const int groups = format_.size / format_.group;
  const auto group_at = [&](std::int64_t group) {
    return Group(values + group * format_.group, format_.group);
  };
  std::array<Line, kMostGroups> ideal;
  Line largest;
  for (int group = 0; group < groups; ++group) {
    ideal[group] = is_power ? best_power_of_two(group_at(group)) : best_line(group_at(group));
    largest = {larger_in_magnitude(largest.scale, ideal[group].scale),
               larger_in_magnitude(largest.offset, ideal[group].offset)};
  }
  std::fill_n(block, format_.bytes, 0);
  const Line unit{write_unit(format_.scale, largest.scale, block),
                  write_unit(format_.offset, largest.offset, block)};
  if (!std::isfinite(unit.scale) || !std::isfinite(unit.offset)) return false;
  for (int group = 0; group < groups; ++group)
    write_group(group_at(group), group, ideal[group], unit, block);
  return true;
}

}  // namespace frit::ops
