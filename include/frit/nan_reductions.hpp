#pragma once

// Reductions that skip NaN. A skipped element gets no gradient.

#include <optional>

#include "frit/reduction.hpp"
#include "frit/running.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// `sum`, with NaN as 0.
Tensor nansum(const Tensor& x, const SumOptions& options = {});
/// `prod`, with NaN as 1.
Tensor nanprod(const Tensor& x, const SumOptions& options = {});
/// `cumsum`, with NaN as 0.
Tensor nancumsum(const Tensor& x, const CumsumOptions& options = {});
/// `cumprod`, with NaN as 1.
Tensor nancumprod(const Tensor& x, const CumsumOptions& options = {});

/// The mean of the elements that are not NaN, or NaN if there are none.
Tensor nanmean(const Tensor& x, const SumOptions& options = {});

/// The options of `nanvar` and `nanstd`.
struct NanVarianceOptions {
  Axes axis{};
  /// The floating-point dtype to work in.
  std::optional<DType> dtype{};
  /// Two names for what is taken from the number of elements to give the divisor; 0 by default.
  std::optional<double> ddof{}, correction{};
  bool keepdims = false;
};

/// The variance of the elements that are not NaN. It is NaN unless the divisor is positive.
Tensor nanvar(const Tensor& x, const NanVarianceOptions& options = {});
/// Their standard deviation, likewise.
Tensor nanstd(const Tensor& x, const NanVarianceOptions& options = {});

/// The largest element that is not NaN, or NaN if there is none.
Tensor nanmax(const Tensor& x, const ReduceOptions& options = {});
/// The smallest, likewise.
Tensor nanmin(const Tensor& x, const ReduceOptions& options = {});

/// The first position of `nanmax`. If all are NaN, it is a `ValueError` when it is evaluated.
Tensor nanargmax(const Tensor& x, const ReduceOptions& options = {});
/// The first position of `nanmin`, likewise.
Tensor nanargmin(const Tensor& x, const ReduceOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
