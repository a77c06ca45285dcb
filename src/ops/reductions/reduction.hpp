#pragma once

// What the operations that are built on reductions share.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/shape.hpp"
#include "frit/reduction.hpp"
#include "ir/core/program.hpp"

namespace frit::ops {

/// Which axes of a tensor are reduced, and the shapes that follow.
struct Reduction {
  Reduction(std::string_view op, const Shape& shape, const Axes& given, bool keepdims);

  /// The bare reduction, which has no derivative. The axes must hold an element.
  Tensor apply(const Tensor& x, ir::Op combine) const;
  /// The same for axes that may hold none.
  Tensor apply(const Tensor& x, ir::Op combine, Scalar if_empty) const;
  /// The sum in the dtype of `x`, with its derivative.
  Tensor sum(const Tensor& x) const;
  /// The mean of float32, float64 or complex elements, even if their sum overflows.
  Tensor mean(const Tensor& x) const;
  /// A value that has the shape `kept`, without the reduced axes unless they are to stay.
  Tensor shaped(const Tensor& x, bool keepdims) const;

  AxisSet axes;
  /// The result's shape with the reduced axes kept, and as asked for.
  Shape kept;
  Shape result;
  std::int64_t length = 1;
};

/// The dtype of a sum or a product of elements of dtype `own`, unless the user has given one.
DType dtype_of_total(std::string_view op, DType own, std::optional<DType> given);

/// The dtype of a mean, or of any other result that need not be whole.
inline DType inexact_for(DType dtype) { return is_inexact(dtype) ? dtype : default_dtype(); }

/// `x` in the dtype in which such a result is computed.
Tensor as_wide_inexact(const Tensor& x);

}  // namespace frit::ops
