#pragma once

// A Fourier transform whose length has only small prime factors. Its arithmetic is fixed by that
// length alone, so every device, layout and batch gives the same bits.
//
// A *pass* sees a transform's elements as (length, rest, done), transforms each column along the
// first of those axes, multiplies by twiddle factors, and writes (rest, length, done). That is
// Stockham's arrangement. A column is short enough for a cache, in which it goes through a *stage*
// of butterflies for each of its radices, in place and by decimation in frequency.

#include <cstdint>
#include <vector>

#include "frit/dtype.hpp"

namespace frit::runtime {

struct FftPass {
  std::int64_t length, rest, done;
  std::vector<int> radices;
  /// Where the stages leave each of a column's outputs: at its number with the digits reversed.
  std::vector<std::uint16_t> positions;
  /// Where the table has the `length` roots of unity.
  std::int64_t roots;

  /// Unless `rest` is 1, the table then has root `k * j` of order `length * rest` at (k, j).
  std::int64_t twiddles() const { return roots + length; }
};

struct FftPlan {
  /// A butterfly's time for each element grows with its radix. Past this, a convolution is quicker.
  static constexpr int kLargestPrime = 251;
  static constexpr std::int64_t kLongestColumn = 1024;

  /// Whether there is a plan for the length.
  static bool exists(std::int64_t length);
  explicit FftPlan(std::int64_t own_length);

  std::int64_t length;
  std::vector<FftPass> passes;
  /// For real data, the table goes on from here with `(1 - i w) / 2` for the roots w of order
  /// `2 * length`, from the 0th to the `length / 2`th.
  std::int64_t real_twiddles = 0;
};

/// Transforms the middle axis of (outer, length, inner) complex numbers. The second input is the
/// table. A result is never -0.
struct Fft {
  /// The dtype of the numbers' parts.
  DType dtype;
  FftPlan plan;
  std::int64_t outer, inner;
  bool is_inverse;
  /// Whether the signal is twice as many real numbers, in pairs. Its spectrum then has `length + 1`
  /// elements, and `inner` is 1.
  bool is_real;
  double scale;
};

}  // namespace frit::runtime
