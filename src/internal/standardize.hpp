#pragma once

// What the norms of `nn` are made of.

#include "frit/tensor.hpp"

namespace frit::internal {

/// Whether the mean is subtracted first.
enum class Centering : bool { kNo, kYes };

/// Rows of float32 or float64 along some axes, divided by the root of `eps` plus their mean square.
class Standardized {
 public:
  Standardized(const Tensor& x, const Shape& axes, double eps, Centering centering);

  const Tensor& values() const { return values_; }

  // Of each row that was centred, with the axes kept and without a derivative.
  const Tensor& mean() const { return mean_; }
  Tensor variance() const;

 private:
  double eps_, scale_;
  Tensor mean_, scaled_power_, values_;
};

}  // namespace frit::internal
