#pragma once

// The two 16-bit float formats, on the host. All round to nearest, ties to even.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace frit {

/// How much further float32's exponent is biased than float16's, in float32's bits.
inline constexpr std::uint32_t kHalfRebias = (127 - 15) << 23;

[[gnu::always_inline]] inline float widen_float16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  const auto subnormal =
      std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const std::uint32_t other =
      (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * kHalfRebias : kHalfRebias);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : other) | (bits & 0x8000U) << 16);
}

[[gnu::always_inline]] inline std::uint16_t narrow_to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  // The last place of a float32 near 0.5 is float16's least subnormal, so this addition rounds.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::fabs(value) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  const std::uint32_t normal = (magnitude - kHalfRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const std::uint32_t number =
      magnitude < kHalfRebias + (1U << 23) ? subnormal : std::min(normal, 0x7c00U);
  return static_cast<std::uint16_t>((magnitude > 0x7f800000U ? 0x7e00U : number) |
                                    (bits >> 16 & 0x8000U));
}

[[gnu::always_inline]] inline float widen_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

[[gnu::always_inline]] inline std::uint16_t narrow_to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>(std::isnan(value) ? bits >> 16 | 0x40
                                                      : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/// Rounds an inexact result to the neighbour whose last bit is 1. Rounding that to a narrower
/// format gives what rounding `value` to it directly would.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  return std::bit_cast<float>(
      (std::bit_cast<std::uint32_t>(nearest) - (std::fabs(nearest) > std::fabs(value) ? 1 : 0)) |
      1);
}

}  // namespace frit
