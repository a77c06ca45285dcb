#pragma once

// Fourier transforms of any length along one axis, on which the public functions are built. They
// check nothing: the dtype has float32 or float64 parts, and the extent fits the length.

#include <cstddef>
#include <cstdint>

#include "frit/tensor.hpp"

namespace frit::ops {

/// Bluestein's algorithm squares a position.
inline constexpr std::int64_t kLongestTransform = std::int64_t{1} << 31;

enum class Direction : bool { kForward, kInverse };

Tensor complex_transform(const Tensor& x, std::size_t axis, Direction direction, double scale);

/// Half of a real signal's spectrum, and the signal of that length for such a half.
Tensor half_spectrum(const Tensor& x, std::size_t axis, double scale);
Tensor real_signal(const Tensor& half, std::size_t axis, std::int64_t length, double scale);

/// `x` cut, or padded with zeros, to that extent.
Tensor resized(const Tensor& x, std::size_t axis, std::int64_t extent);

}  // namespace frit::ops
