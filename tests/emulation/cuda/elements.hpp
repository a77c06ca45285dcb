#pragma once

// Floating-point elements in memory, for the emulated libraries that compute.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace frit::emulation::cuda {

/// The values of `cudaDataType`.
inline constexpr int kFloat32 = 0, kFloat64 = 1, kFloat16 = 2, kBfloat16 = 14;

inline std::int64_t size_of(int type) { return type == kFloat64 ? 8 : type == kFloat32 ? 4 : 2; }

template <typename Value>
Value read(const void* place) {
  Value value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

inline void write(std::byte* place, auto value) { std::memcpy(place, &value, sizeof value); }

/// Rounds to nearest even, with that many of a float32's last bits cleared.
inline float shorten(float value, int dropped) {
  if (std::isnan(value)) return NAN;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::bit_cast<float>(rounded >> dropped << dropped);
}

inline double load(const std::byte* place, int type) {
  if (type == kFloat64) return read<double>(place);
  if (type == kFloat32) return read<float>(place);
  if (type == kFloat16) return read<_Float16>(place);
  return std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(place)} << 16);
}

inline void store(std::byte* place, int type, double value) {
  if (type == kFloat64) return write(place, value);
  const auto single = static_cast<float>(value);
  if (type == kFloat32) return write(place, single);
  if (type == kFloat16) return write(place, static_cast<_Float16>(single));
  write(place, static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(shorten(single, 16)) >> 16));
}

}  // namespace frit::emulation::cuda
