// Each group first gets its ideal scale and offset. Several guesses near the plain one each decide
// the integers, least squares then gives the best line through those, and the best of all is kept.
// The block's floats follow from the groups' extremes. Last, each group tries the multiples of
// those that lie around its ideal ones.

#include "ops/quantized/block_fitting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/half.hpp"

namespace frit::ops {
namespace {

using Four = float __attribute__((vector_size(16)));

constexpr float kNoError = std::numeric_limits<float>::infinity();
constexpr int kMostGroups = 16;

Four four_at(std::span<const float> x, std::size_t first) {
  Four four;
  std::memcpy(&four, &x[first], sizeof(four));
  return four;
}

double total_of(Four lanes) { return double{lanes[0] + lanes[2]} + double{lanes[1] + lanes[3]}; }

float inverse_or_zero(float x) { return std::isnormal(x) ? 1 / x : 0; }

float larger_in_magnitude(float a, float b) { return std::abs(b) > std::abs(a) ? b : a; }

void write_bits(const BitField& field, int item, int value, std::uint8_t* block) {
  if (field.bits == 0) return;
  const int position = field.position(item);
  block[position / 8] |= static_cast<std::uint8_t>((value & field.mask()) << position % 8);
}

void write_integer(const SmallIntegers& integers, int item, int value, std::uint8_t* block) {
  const int code =
      integers.has_table
          ? static_cast<int>(std::ranges::find(integers.table, value) - integers.table.begin())
          : value + integers.zero;
  write_bits(integers.low, item, code, block);
  write_bits(integers.high, item, code >> integers.low.bits, block);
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

/// The multiples of the unit to try for a factor.
std::array<int, 2> multiples_around(const GroupFactor& factor, float ideal, float unit) {
  const SmallIntegers& multiples = factor.multiples;
  if (!multiples.exist()) return {1, 1};
  const auto nearest = static_cast<int>(std::lrint(ideal * inverse_or_zero(unit)));
  return {std::clamp(nearest - 1, multiples.least(), multiples.most()),
          std::clamp(nearest + 1, multiples.least(), multiples.most())};
}

}  // namespace

/// Over a group, of the integers q that a guess gives and of what it leaves of each value.
struct BlockFitter::Sums {
  double q, q_squared, q_times_rest, rest, rest_squared;
};

// With -128, some programs' kernels overflow.
BlockFitter::BlockFitter(const BlockFormat& format)
    : format_(format),
      least_(static_cast<float>(std::max(format.integers.least(), -127))),
      most_(static_cast<float>(format.integers.most())),
      levels_(format.integers.table) {
  std::ranges::sort(levels_);
}

template <typename Floats>
Floats BlockFitter::nearest_integers(Floats scaled) const {
  if (format_.integers.has_table) {
    Floats nearest = Floats{} + least_;
    for (std::size_t i = 1; i < levels_.size(); ++i) {
      const float below = levels_[i - 1], level = levels_[i];
      nearest = scaled > (below + level) / 2 ? level : nearest;
    }
    return nearest;
  }
  constexpr float kRounder = 0x1.8p23F;
  scaled = scaled > least_ ? scaled : least_;
  return (scaled < most_ ? scaled : most_) + kRounder - kRounder;
}

BlockFitter::Sums BlockFitter::sums_for(Group x, const Line& line) const {
  const float inverse = inverse_or_zero(line.scale);
  Four q{}, q_squared{}, q_times_rest{}, rests{}, rest_squared{};
  for (std::size_t i = 0; i < x.size(); i += 4) {
    const Four shifted = four_at(x, i) - line.offset;
    const Four integers = nearest_integers(shifted * inverse);
    const Four rest = shifted - integers * line.scale;
    q += integers;
    q_squared += integers * integers;
    q_times_rest += integers * rest;
    rests += rest;
    rest_squared += rest * rest;
  }
  return {total_of(q), total_of(q_squared), total_of(q_times_rest), total_of(rests),
          total_of(rest_squared)};
}

float BlockFitter::squared_error(Group x, const Line& line) const {
  return static_cast<float>(sums_for(x, line).rest_squared);
}

BlockFitter::Line BlockFitter::best_line(Group x) const {
  const auto [smallest, largest] = std::ranges::minmax(x);
  const bool has_offset = format_.offset.exists();
  // The groups of a block share their offsets' sign.
  const float highest_offset = format_.offset.multiples.exist() ? 0 : kNoError;
  const auto count = static_cast<double>(x.size());
  Line best;
  double least_error = kNoError;
  const auto refine = [&](const Line& guess) {
    const Sums sums = sums_for(x, guess);
    const double determinant = count * sums.q_squared - sums.q * sums.q;
    double shift = 0;
    if (has_offset && determinant > 0) {
      shift = (sums.q_squared * sums.rest - sums.q * sums.q_times_rest) / determinant;
      shift = std::min<double>(shift, highest_offset - guess.offset);
    }
    const double left = sums.q_times_rest - shift * sums.q;
    const double stretch = sums.q_squared > 0 ? left / sums.q_squared : 0;
    const double error =
        sums.rest_squared - shift * (2 * sums.rest - count * shift) - stretch * left;
    if (error >= least_error) return;
    least_error = error;
    best = {static_cast<float>(guess.scale + stretch), static_cast<float>(guess.offset + shift)};
  };
  const float extreme = larger_in_magnitude(largest, smallest);
  const float offset = has_offset ? std::min(smallest, highest_offset) : 0;
  const auto try_end = [&](float level, float pace, int steps) {
    for (int step = 0; step <= 2 * steps; ++step) {
      // The plain guess comes first, and so wins a tie.
      const int away = step % 2 == 0 ? step / 2 : -(step + 1) / 2;
      const float reach = level + pace * static_cast<float>(away);
      refine({(has_offset ? largest - offset : extreme) / reach, offset});
    }
  };
  if (format_.integers.has_table) {
    try_end(least_, 3, 6);
    try_end(most_, 3, 4);
  } else {
    try_end(has_offset ? most_ : least_, 0.125F, 8);
  }
  for (int round = 0; round < 2; ++round) refine(Line(best));
  return best;
}

BlockFitter::Line BlockFitter::best_power_of_two(Group x) const {
  const auto [smallest, largest] = std::ranges::minmax(x);
  const int plain = std::max(std::ilogb(larger_in_magnitude(largest, smallest)), -123) - 3;
  // Scaled, the squares neither overflow nor vanish.
  std::array<float, kLargestBlock> scaled{};
  std::ranges::transform(x, scaled.begin(), [&](float each) { return std::ldexp(each, -plain); });
  const Group own(scaled.data(), x.size());
  const bool gains = plain < 124 && squared_error(own, {2}) < squared_error(own, {1});
  return {std::ldexp(1.0F, plain + (gains ? 1 : 0))};
}

void BlockFitter::write_group(Group x, int group, const Line& ideal, const Line& unit,
                              std::uint8_t* block) const {
  const auto line_of = [&](const std::array<int, 2>& multiples) {
    return Line{unit.scale * static_cast<float>(multiples[0]),
                unit.offset * static_cast<float>(multiples[1])};
  };
  const auto [least_scale, most_scale] = multiples_around(format_.scale, ideal.scale, unit.scale);
  const auto [least_offset, most_offset] =
      multiples_around(format_.offset, ideal.offset, unit.offset);
  std::array best{least_scale, least_offset};
  float least_error = kNoError;
  for (int scale = least_scale; scale <= most_scale; ++scale) {
    for (int offset = least_offset; offset <= most_offset; ++offset) {
      const float error = squared_error(x, line_of({scale, offset}));
      if (error >= least_error) continue;
      least_error = error;
      best = {scale, offset};
    }
  }
  write_integer(format_.scale.multiples, group, best[0], block);
  write_integer(format_.offset.multiples, group, best[1], block);
  const Line line = line_of(best);
  const float inverse = inverse_or_zero(line.scale);
  for (int i = 0; i < format_.group; i += 4) {
    const Four integers = nearest_integers((four_at(x, i) - line.offset) * inverse);
    for (int lane = 0; lane < 4; ++lane) {
      write_integer(format_.integers, group * format_.group + i + lane,
                    static_cast<int>(integers[lane]), block);
    }
  }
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
