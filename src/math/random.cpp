#include "math/random.hpp"

#include <cmath>
#include <numbers>

#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/logarithm.hpp"

namespace frit::math {
namespace {

constexpr int kRounds = 10;
constexpr std::array<std::uint32_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
constexpr std::array<std::uint32_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};
constexpr std::uint64_t kLowHalf = 0xFFFFFFFF;

Value low_half(Value x) { return cast(x, uint32); }
Value high_half(Value x) { return cast(x >> 32, uint32); }

/// The bits of a significand, with the leading one.
int precision_of(DType dtype) { return fraction_bits(dtype) + 1; }

/// A word's highest bits, fewer than 32, as a float. Signed integers convert faster.
Value leading_bits(Value word, int count, DType dtype) {
  return cast(bitcast(word >> (32 - count), int32), dtype);
}

/// `count` bits behind the binary point, from one word or from two.
Value fraction(Value high, Value low, int count, DType dtype) {
  if (count <= 31) return leading_bits(high, count, dtype) * std::ldexp(1.0, -count);
  return fma(leading_bits(low, count - 31, dtype), std::ldexp(1.0, -count),
             fraction(high, low, 31, dtype));
}

/// Philox4x32-10, with a key of two uint32. See Salmon, Moraes, Dror and Shaw, "Parallel random
/// numbers: as easy as 1, 2, 3".
Block philox(Block counter, std::array<Value, 2> key) {
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0) key = {key[0] + kKeySteps[0], key[1] + kKeySteps[1]};
    const Value first = cast(counter[0], uint64) * kMultipliers[0];
    const Value second = cast(counter[2], uint64) * kMultipliers[1];
    counter = {high_half(second) ^ counter[1] ^ key[0], low_half(second),
               high_half(first) ^ counter[3] ^ key[1], low_half(first)};
  }
  return counter;
}

}  // namespace

Block random_block(Value counter, Value seed) {
  const Value zero = lang::constant(uint32, 0);
  return random_block(counter, seed, zero, zero);
}

Block random_block(Value counter, Value seed, Value part, Value attempt) {
  return philox({low_half(counter), high_half(counter), part, attempt},
                {low_half(seed), high_half(seed)});
}

Value fine_fraction(Value high, Value low, DType dtype) {
  return fraction(high, low | 2, 62, dtype);
}

// A fraction leaves out each word's last bit.
Tail tail_from(const Block& bits, DType dtype) {
  return {.is_upper = (bits[0] & 1) == 1, .share = 0.5 * fine_fraction(bits[0], bits[1], dtype)};
}

Value uniform_from(const Block& bits, DType dtype) {
  return fraction(bits[0], bits[1], precision_of(dtype), widened(dtype));
}

// The transform of Box and Muller.
Value normal_from(const Block& bits, DType dtype) {
  const DType wide = widened(dtype);
  const Value radius = sqrt(-2 * log(fine_fraction(bits[0], bits[1], wide)));
  return radius * cos(std::numbers::pi * fraction(bits[2], bits[3], precision_of(wide), wide));
}

Value exponential_from(const Block& bits, DType dtype) {
  const auto [is_upper, share] = tail_from(bits, dtype);
  return -select(is_upper, log(share), log1p_of_moderate(-share));
}

// The upper tail is the one that matters, so it is made of the small fractions.
Value gumbel_from(const Block& bits, DType dtype) {
  const double below_one = 1 - std::ldexp(1.0, -precision_of(dtype));
  return -log(-log1p(-min(fine_fraction(bits[0], bits[1], dtype), below_one)));
}

// The whole part of the block, read as a fraction, times the number of choices. No step of this
// long multiplication exceeds 64 bits, even for 2^64 choices.
Value integer_from(const Block& bits, Value most) {
  const Value low = (most & kLowHalf) + 1;
  const Value high = most >> 32;
  Value carry = lang::constant(uint64, 0);
  for (const Value& word : {bits[3], bits[2], bits[1], bits[0]}) {
    const Value digit = cast(word, uint64);
    carry = digit * high + (carry >> 32) + ((digit * low + (carry & kLowHalf)) >> 32);
  }
  return carry;
}

}  // namespace frit::math
