#include "frit/creation.hpp"
#include "frit/dtype_info.hpp"
#include "frit/numerics.hpp"
#include "ops/elementwise/plain_numbers.hpp"
#include "ops/reductions/reduction.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

/// The operand in a dtype in which a tolerance does not vanish, and plain integers fit. A number
/// follows the other operand, and beside another number it has double precision.
Tensor for_comparing(const Operand& x, const Operand& other) {
  if (!ops::is_number(x)) {
    const DType dtype = x.tensor()->dtype();
    return astype(*x.tensor(), is_inexact(dtype) || dtype == uint64 ? widened(dtype) : int64);
  }
  const Scalar number = ops::number_of(x);
  if (ops::is_number(other))
    return asarray(number, {is_complex(number.held_as()) ? complex128 : float64, "cpu"});
  const Tensor beside = for_comparing(other, x);
  return asarray(number, {promote(beside.dtype(), number), beside.device()});
}

/// For integers it is exact, and does not wrap.
Tensor distance_between(const Tensor& a, const Tensor& b) {
  if (is_inexact(a.dtype()) || is_inexact(b.dtype())) return abs(a - b);
  return astype(maximum(a, b) - minimum(a, b), uint64);
}

}  // namespace

Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  const Tensor x = for_comparing(a, b), y = for_comparing(b, a);
  ops::check_same_device("isclose", x, y);
  ops::common_shape("isclose", x.shape(), y.shape());
  const Tensor size = abs(ops::as_wide_inexact(y));
  const Tensor allowed = options.atol.operand() + options.rtol.operand() * size;
  Tensor is_close = (distance_between(x, y) <= allowed && isfinite(y)) || x == y;
  if (options.equal_nan) is_close = is_close || (isnan(x) && isnan(y));
  return ops::is_number(a) && ops::is_number(b) ? is_close.to_device(default_device()) : is_close;
}

Tensor allclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return all(isclose(a, b, options));
}

Tensor array_equal(const Tensor& a, const Tensor& b, const ArrayEqualOptions& options) {
  ops::check_same_device("array_equal", a, b);
  if (a.shape() != b.shape()) return full({}, false, {.device = a.device()});
  return all(options.equal_nan ? a == b || (a != a && b != b) : a == b);
}

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  if (!is_inexact(x.dtype())) return internal::unchanged(x);
  if (is_complex(x.dtype()))
    return ops::from_parts(nan_to_num(real(x), options), nan_to_num(imag(x), options));
  const FloatInfo range = finfo(x.dtype());
  const Tensor high = where(x == highest_of(x.dtype()), options.posinf.value_or(range.max), x);
  const Tensor low = where(x == lowest_of(x.dtype()), options.neginf.value_or(range.min), high);
  return where(isnan(x), options.nan, low);
}

}  // namespace frit
