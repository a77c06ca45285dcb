#pragma once

// Random bits from a counter, and numbers of several distributions from those bits. What a seed
// gives is part of frit's interface, so no formula here may change.

#include <array>

#include "lang/value.hpp"

namespace frit::math {

using lang::Value;

/// 128 bits, as four uint32.
using Block = std::array<Value, 4>;

/// Philox4x32-10 of two uint64, low halves first. The rest of the counter is zero.
Block random_block(Value counter, Value seed);
/// For a draw that takes several blocks: the rest is these two uint32.
Block random_block(Value counter, Value seed, Value part, Value attempt);

/// In (0, 1], from two words. Small values have all their digits, since logarithms make tails of
/// them.
Value fine_fraction(Value high, Value low, DType dtype);

/// A uniform draw as its distance from the nearer end, so that both tails have all their digits.
struct Tail {
  Value is_upper;
  /// In (0, 1 / 2].
  Value share;
};
/// From the first two words.
Tail tail_from(const Block& bits, DType dtype);

/// In [0, 1), and exact in that floating dtype. Half types come as float32.
Value uniform_from(const Block& bits, DType dtype);

/// Of the standard normal distribution, out to 9.2 deviations.
Value normal_from(const Block& bits, DType dtype);

/// Of the standard exponential distribution, and always positive and finite.
Value exponential_from(const Block& bits, DType dtype);

/// Of the standard Gumbel distribution, and always finite.
Value gumbel_from(const Block& bits, DType dtype);

/// A uint64 from 0 up to and including `most`.
Value integer_from(const Block& bits, Value most);

}  // namespace frit::math
