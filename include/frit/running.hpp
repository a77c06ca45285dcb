#pragma once

// Each element combined with all before it along an axis. Without an axis, the tensor is flattened.

#include <cstdint>
#include <optional>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of running sums and products.
struct CumsumOptions {
  std::optional<std::int64_t> axis{};
  /// As for `sum`.
  std::optional<DType> dtype{};
};

/// The running sum.
Tensor cumsum(const Tensor& x, const CumsumOptions& options = {});

/// The running product.
Tensor cumprod(const Tensor& x, const CumsumOptions& options = {});

/// The options of `cummax`, `cummin` and `logcumsumexp`.
struct RunningOptions {
  std::optional<std::int64_t> axis{};
  /// Whether to run from the end.
  bool reverse = false;
};

/// The running `maximum`. Of tied elements, the latest takes the gradient.
Tensor cummax(const Tensor& x, const RunningOptions& options = {});

/// The running `minimum`, likewise.
Tensor cummin(const Tensor& x, const RunningOptions& options = {});

/// `log(cumsum(exp(x)))`, without overflow or underflow on the way.
Tensor logcumsumexp(const Tensor& x, const RunningOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
