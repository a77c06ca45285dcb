#include "backends/cpu/microkernels/emulated_fma.hpp"

#include <array>
#include <bit>
#include <cmath>

namespace frit::cpu {
namespace {

using FloatLanes = VectorOf<float, 16>;
using DoubleLanes = VectorOf<double, 16>;
using WordLanes = VectorOf<std::int32_t, 16>;

bool any_lane(auto mask) {
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  return (low | high) != 0;
}

template <typename Vector>
[[gnu::noinline]] Vector fma_of_each(Vector a, Vector b, Vector c) {
  for (std::size_t lane = 0; lane < sizeof(a) / sizeof(a[0]); ++lane)
    c[lane] = std::fma(a[lane], b[lane], c[lane]);
  return c;
}

/// Veltkamp's: the upper half of the significand.
DoubleLanes upper_half(DoubleLanes x) {
  const DoubleLanes scaled = x * (0x1p27 + 1);
  return scaled - (scaled - x);
}

}  // namespace

// In float64 the product is exact. A second rounding errs only if the first ends halfway between
// two floats, which shows in its low bits unless they are subnormal.
FloatLanes emulated_fma(FloatLanes a, FloatLanes b, FloatLanes c) {
  using Wide = VectorOf<double, 32>;
  const Wide sum = __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide) +
                   __builtin_convertvector(c, Wide);
  const FloatLanes result = __builtin_convertvector(sum, FloatLanes);
  const auto [first, second] = std::bit_cast<std::array<VectorHolder<std::int32_t, 16>, 2>>(sum);
  const WordLanes low_bits = __builtin_shufflevector(first.lanes, second.lanes, 0, 2, 4, 6);
  const WordLanes high_bits =
      __builtin_shufflevector(first.lanes, second.lanes, 1, 3, 5, 7) & 0x7fffffff;
  constexpr std::int32_t kLeastNormal = (1023 - 126) << 20;
  const WordLanes is_doubtful =
      ((low_bits & 0x1fffffff) == 0x10000000) | ((high_bits > 0) & (high_bits < kLeastNormal));
  return any_lane(is_doubtful) ? fma_of_each(a, b, c) : result;
}

// Dekker's product and Knuth's sum leave `sum` and two small terms, exactly. Rounding those two
// together matters only if it ends at a tie of the last addition, and a tie has very few bits.
DoubleLanes emulated_fma(DoubleLanes a, DoubleLanes b, DoubleLanes c) {
  const DoubleLanes a_high = upper_half(a), a_low = a - a_high;
  const DoubleLanes b_high = upper_half(b), b_low = b - b_high;
  const DoubleLanes product = a * b, sum = product + c, c_part = sum - product;
  const DoubleLanes product_error =
      a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
  const DoubleLanes sum_error = (product - (sum - c_part)) + (c - c_part);
  const DoubleLanes rest = sum_error + product_error, result = sum + rest;
  const auto may_be_tie = (upper_half(rest) == rest) & (product_error != 0) & (sum_error != 0);
  const auto may_underflow = (product < 0x1p-900) & (product > -0x1p-900) & (a != 0) & (b != 0);
  return any_lane(may_be_tie | may_underflow | (result * 0 != 0)) ? fma_of_each(a, b, c) : result;
}

}  // namespace frit::cpu
