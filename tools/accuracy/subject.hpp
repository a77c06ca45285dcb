#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "accuracy/finding.hpp"
#include "accuracy/references.hpp"

namespace frit::accuracy {

/// One of the library's functions in one real dtype, beside its reference.
struct Subject {
  /// The operands that hold the points, rounded to the dtype.
  std::vector<Tensor> operands_at(std::span<const Point> points) const;
  /// The library's result.
  Tensor call(std::span<const Tensor> operands) const;
  /// The error by MPFR, where a quick reference gave `estimate`. It does not add to the count.
  Worst confirm(Point point, double result, double estimate) const;

  const ElementwiseOp& op;
  const Reference& reference;
  Format format;
};

/// The worst of `part(0)` to `part(count - 1)`, which run on all cores.
Worst worst_of(std::int64_t count, const std::function<Worst(std::int64_t)>& part);

}  // namespace frit::accuracy
