// Sums of squares. One pass adds them at three scales, which are powers of two and so exact, and
// takes the total in which no square that matters has overflowed or underflowed.

#include <cmath>
#include <limits>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "math/float_format.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using lang::Value;
using ops::Reduction;

/// The largest float of that dtype to the power `fraction`, as a power of two.
double of_range(DType dtype, double fraction) {
  return std::exp2(fraction * (math::kFormat[dtype].exponent_bias + 1));
}

// Shrinking keeps any total finite, and growing makes the square of any subnormal a normal number.
constexpr double kShrinkExponent = -3.0 / 4;
constexpr double kGrow = 11.0 / 16;
/// A plain total below this may lack squares that underflowed.
constexpr double kLeastTotal = -1.0 / 2;

// The floor is far below a total that has overflowed. It keeps ordinary elements from becoming
// subnormal squares, which are slow.
const ops::Elementwise kShrunk = ops::Unary{
    .name = "shrunk",
    .accepts = ops::Accepts::kAsFloats,
    .formula =
        [](Value x) {
          return max(abs(x), 2 * of_range(x.dtype(), 1 + kShrinkExponent)) *
                 of_range(x.dtype(), kShrinkExponent);
        },
};

/// Applies `f` to each part. Complex arithmetic would round more, and turn infinity into NaN.
template <typename Function>
Tensor on_parts(const Tensor& x, const Function& f) {
  return is_complex(x.dtype()) ? ops::from_parts(f(real(x)), f(imag(x))) : f(x);
}

Tensor squared_size(const Tensor& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

Tensor times(const Tensor& x, const Operand& factor) {
  return on_parts(x, [&](const Tensor& part) { return part * factor; });
}

/// Whether squares that underflow count. They do if a root follows.
enum class Tiny : bool { kIgnored, kCounted };

/// For each row, `total` is the sum of the squares of `x * scale`. Neither has a derivative.
struct Squares {
  Squares(const Tensor& given, const Reduction& rows, Tiny tiny = Tiny::kCounted) {
    const Tensor x = tensor::detached(given);
    const DType dtype = real_of(x.dtype());
    const Tensor plain = rows.sum(squared_size(x));
    const Tensor is_large = isinf(plain);
    total = where(is_large, rows.sum(squared_size(on_parts(x, kShrunk))), plain);
    scale = where(is_large, of_range(dtype, kShrinkExponent), ones_like(plain));
    if (tiny == Tiny::kIgnored) return;
    const Tensor is_small = plain < of_range(dtype, kLeastTotal);
    total = where(is_small, rows.sum(squared_size(times(x, of_range(dtype, kGrow)))), total);
    scale = where(is_small, of_range(dtype, kGrow), scale);
  }

  Tensor total, scale;
};

Tensor direction(const Tensor& x, const Reduction& rows) {
  const Squares squares(x, rows);
  const Tensor scaled = times(x, squares.scale);
  const Tensor total =
      tensor::recorded(squares.total, {&scaled},
                       [](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
                         return ops::chain(2 * cotangent, self.input(0));
                       });
  const Tensor length = where(total == 0, std::numeric_limits<double>::infinity(), sqrt(total));
  return on_parts(scaled, [&](const Tensor& part) { return part / length; });
}

/// `sqrt(sum(abs(x)^2) / divisor)`, with its own rule: a scaled cotangent could overflow.
Tensor root_of_squares(const Tensor& x, const Reduction& rows, double divisor) {
  const Squares squares(x, rows);
  const auto rule = [rows, divisor](tensor::AutogradNode& self, std::size_t,
                                    const Tensor& cotangent) {
    return ops::chain(ops::chain_over(cotangent, std::sqrt(divisor)),
                      direction(self.input(0), rows));
  };
  return tensor::recorded(sqrt(squares.total / divisor) / squares.scale, {&x}, rule);
}

/// `sum(abs(x)^2) / divisor`, with a rule of its own for the same reason.
Tensor mean_of_squares(const Tensor& x, const Reduction& rows, double divisor) {
  const Squares squares(x, rows, Tiny::kIgnored);
  const auto rule = [divisor](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
    return ops::chain(ops::chain_over(cotangent, divisor / 2), self.input(0));
  };
  return tensor::recorded(squares.total / divisor / squares.scale / squares.scale, {&x}, rule);
}

/// Integers are measured from the least in their row, so that floats need hold only their spread.
Tensor as_floats_with_same_spread(const Tensor& x, const Reduction& rows) {
  if (!is_integer(x.dtype())) return ops::as_wide_inexact(x);
  const Tensor heights = x - rows.apply(x, ir::Op::kMin, 0);
  return astype(astype(heights, unsigned_of_size(size_of(x.dtype()))), default_dtype());
}

/// The rough deviations' mean is the mean's rounding error. It is ignored if their sum overflows.
Tensor deviations(const Tensor& x, const Reduction& rows) {
  return on_parts(as_floats_with_same_spread(x, rows), [&](const Tensor& part) {
    const Tensor rough = part - rows.mean(part);
    const Tensor error = rows.sum(tensor::detached(rough)) / rows.length;
    return rough - where(isfinite(error), error, 0);
  });
}

double degrees_of_freedom(const Reduction& rows, double correction) {
  const double count = static_cast<double>(rows.length) - correction;
  return rows.length > 0 && count > 0 ? count : std::numeric_limits<double>::quiet_NaN();
}

DType dtype_of_size(const Tensor& x) { return real_of(ops::inexact_for(x.dtype())); }

}  // namespace

Tensor var(const Tensor& x, const VarianceOptions& options) {
  const Reduction rows("var", x.shape(), options.axis, true);
  const Tensor result =
      mean_of_squares(deviations(x, rows), rows, degrees_of_freedom(rows, options.correction));
  return rows.shaped(astype(result, dtype_of_size(x)), options.keepdims);
}

Tensor std(const Tensor& x, const VarianceOptions& options) {
  const Reduction rows("std", x.shape(), options.axis, true);
  const Tensor result =
      root_of_squares(deviations(x, rows), rows, degrees_of_freedom(rows, options.correction));
  return rows.shaped(astype(result, dtype_of_size(x)), options.keepdims);
}

Tensor magnitude(const Tensor& x, const RowReduceOptions& options) {
  const Reduction rows("magnitude", x.shape(), options.axis, true);
  const Tensor result = root_of_squares(ops::as_wide_inexact(x), rows, 1);
  return rows.shaped(astype(result, dtype_of_size(x)), options.keepdims);
}

Tensor normalize(const Tensor& x, const RowOptions& options) {
  const Reduction rows("normalize", x.shape(), options.axis, true);
  return astype(direction(ops::as_wide_inexact(x), rows), ops::inexact_for(x.dtype()));
}

}  // namespace frit
