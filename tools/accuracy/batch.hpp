#pragma once

// Float64 arithmetic on many numbers at once: the reference that is fast enough for 2^32 inputs.

#include <array>

namespace frit::accuracy {

/// Few enough numbers that all those of a formula stay in the first cache.
struct Batch {
  static constexpr int kSize = 256;

  Batch() = default;
  /// The same number in every lane.
  Batch(double value);

  alignas(64) std::array<double, kSize> lanes;
};

Batch operator-(const Batch& x);
Batch operator+(const Batch& a, const Batch& b);
Batch operator-(const Batch& a, const Batch& b);
Batch operator*(const Batch& a, const Batch& b);
Batch operator/(const Batch& a, const Batch& b);

/// `a` where `test` is above zero, and `b` elsewhere.
Batch if_positive(const Batch& test, const Batch& a, const Batch& b);
/// How many lanes are above zero.
int count_positive(const Batch& x);
/// Whether every lane is strictly between the two.
bool all_between(const Batch& x, double low, double high);

Batch copysign(const Batch& a, const Batch& b);
Batch abs(const Batch& x);
Batch rint(const Batch& x);
Batch sqrt(const Batch& x);
Batch cbrt(const Batch& x);
Batch exp(const Batch& x);
Batch exp2(const Batch& x);
Batch expm1(const Batch& x);
Batch log(const Batch& x);
Batch log2(const Batch& x);
Batch log10(const Batch& x);
Batch log1p(const Batch& x);
Batch asin(const Batch& x);
Batch acos(const Batch& x);
Batch atan(const Batch& x);
Batch sinh(const Batch& x);
Batch cosh(const Batch& x);
Batch tanh(const Batch& x);
Batch asinh(const Batch& x);
Batch acosh(const Batch& x);
Batch atanh(const Batch& x);
Batch erf(const Batch& x);
Batch erfc(const Batch& x);

/// From 2^10 on, these three take only numbers that float32 holds.
Batch sin(const Batch& x);
Batch cos(const Batch& x);
Batch tan(const Batch& x);

}  // namespace frit::accuracy
