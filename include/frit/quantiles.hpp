#pragma once

// Elements by their rank in the order of `sort`. The CPU selects them in linear time.

#include <concepts>
#include <cstdint>
#include <optional>

#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The middle element, or the mean of the middle two. It is NaN if any is, or if there are none.
Tensor median(const Tensor& x, const ReduceOptions& options = {});
/// The median of the elements that are not NaN.
Tensor nanmedian(const Tensor& x, const ReduceOptions& options = {});

/// NumPy's ways to estimate a quantile. The first nine are Hyndman and Fan's, in their order.
enum class QuantileMethod : std::uint8_t {
  kInvertedCdf,
  kAveragedInvertedCdf,
  kClosestObservation,
  kInterpolatedInvertedCdf,
  kHazen,
  kWeibull,
  kLinear,
  kMedianUnbiased,
  kNormalUnbiased,
  kLower,
  kHigher,
  kMidpoint,
  kNearest,
};

/// The options of `quantile` and its kin.
struct QuantileOptions {
  Axes axis{};
  QuantileMethod method = QuantileMethod::kLinear;
  bool keepdims = false;
};

/// The value below which the share `q` of the elements lie, by the rules of `median`. The axes of
/// `q` come first in the result. A method that picks an element keeps an integer dtype.
Tensor quantile(const Tensor& x, const Operand& q, const QuantileOptions& options = {});
/// `quantile`, with `q` from 0 to 100.
Tensor percentile(const Tensor& x, const Operand& q, const QuantileOptions& options = {});
/// `quantile` of the elements that are not NaN.
Tensor nanquantile(const Tensor& x, const Operand& q, const QuantileOptions& options = {});
/// `percentile` of the elements that are not NaN.
Tensor nanpercentile(const Tensor& x, const Operand& q, const QuantileOptions& options = {});

/// The options of `partition` and `argpartition`.
struct PartitionOptions {
  /// With `std::nullopt`, `x` is flattened first.
  std::optional<std::int64_t> axis = -1;
};

/// `x` rearranged so that each position in `kth` holds what `sort` would put there, with nothing
/// larger before it and nothing smaller after it. Every device gives the same arrangement.
Tensor partition(const Tensor& x, const Shape& kth, const PartitionOptions& options = {});
/// `partition` at one position.
template <std::integral T>
Tensor partition(const Tensor& x, T kth, const PartitionOptions& options = {}) {
  return partition(x, Shape{kth}, options);
}

/// The `int64` positions along the axis from which `partition` takes its elements.
Tensor argpartition(const Tensor& x, const Shape& kth, const PartitionOptions& options = {});
/// `argpartition` at one position.
template <std::integral T>
Tensor argpartition(const Tensor& x, T kth, const PartitionOptions& options = {}) {
  return argpartition(x, Shape{kth}, options);
}

}  // namespace frit
#pragma GCC visibility pop
