#pragma once

#include <optional>

#include "autodiff/parts.hpp"

namespace frit::autodiff {

/// `total + term`, on the total's device; `total` may be undefined. Sums are never made in half
/// precision, where small terms would be lost.
Tensor accumulated(const Tensor& total, const Tensor& term);

/// The bits and the history that `accumulated` gives for each term in turn. But a term that is a
/// small part among zeros is added in place, so that a loop over rows takes linear time. In a
/// compiled loop's step, a -0 beside such a part stays one.
class CotangentSum {
 public:
  /// `origin` is the sum that a reverse rule made the term from, if there is one.
  void add(const Tensor& term, const CotangentSum* origin = nullptr);
  /// Ends the sum, by rounding it to its terms' dtype.
  void round();
  /// Undefined before the first term.
  const Tensor& total() const { return total_; }

 private:
  /// A region outside which a tensor has no -0, if one is known. The zeros around a part would turn
  /// each -0 into +0, so they can be left out only where there is none.
  using NegativeZeros = std::optional<Region>;

  static NegativeZeros in_both(const NegativeZeros& a, const NegativeZeros& b);

  Tensor total_;
  NegativeZeros negative_zeros_;
  DType dtype_ = float32;
};

}  // namespace frit::autodiff
