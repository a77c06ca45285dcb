#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "autodiff/cotangent_sum.hpp"
#include "base/dtype.hpp"
#include "tensor/history.hpp"

namespace frit::autodiff {

inline void check_floating(std::string_view op, std::string_view what, const Tensor& x) {
  if (is_inexact(x.dtype())) return;
  fail<TypeError>("{}: {} must be floating-point, not {}. Convert it with astype.", op, what,
                  x.dtype());
}

inline void check_loss(std::string_view op, std::string_view what, const Tensor& loss) {
  check_floating(op, what, loss);
  if (is_complex(loss.dtype()))
    fail<TypeError>("{}: {} must be real, not {}. Take its real part or its abs.", op, what,
                    loss.dtype());
  if (loss.size() == 1) return;
  fail<ValueError>("{}: {} must have one element, not shape {}. Take its sum or mean.", op, what,
                   loss.shape());
}

/// Keyed by the serials of their autograd nodes.
using Cotangents = std::map<std::uint64_t, Tensor>;

/// Sees each term before it reaches its autograd node, and returns true to take it out of the pass.
using Interceptor = std::function<bool(const tensor::Contribution&)>;

/// Backpropagates through the range, and returns its leaves' cotangents. Other seeds are dropped.
Cotangents propagate(const tensor::TapeRange& range, std::vector<tensor::Contribution> seeds,
                     const Interceptor& intercept = nullptr);

}  // namespace frit::autodiff
